"""Compiled loops between the nodes and the pairs. Every array has one row per graph."""

from __future__ import annotations

from ...arrays import Array
from ...runtime.jit import leaf_kernel


@leaf_kernel
def fill_surplus(
    rows: Array, cols: Array, cost: Array, credit: Array, out: Array, is_keen: Array
) -> None:
    """Find what each pair earns over its cost, and flag those that earn in some graph."""
    for graph in range(len(cost)):
        own, costs, surplus = credit[graph], cost[graph], out[graph]
        for k in range(rows.size):
            surplus[k] = own[rows[k]] + own[cols[k]] - costs[k]
            is_keen[k] |= surplus[k] > 0


@leaf_kernel
def add_to_ends(rows: Array, cols: Array, weights: Array, sums: Array, counts: Array) -> None:
    """Add up and count each node's edges."""
    for graph in range(len(weights)):
        own, degrees, numbers = weights[graph], sums[graph], counts[graph]
        for k in range(rows.size):
            if own[k] != 0:
                for end in (rows[k], cols[k]):
                    degrees[end] += own[k]
                    numbers[end] += 1


@leaf_kernel
def raise_to_best(rows: Array, cols: Array, surplus: Array, out: Array) -> None:
    """Raise each node's entry to the most that one of its pairs earns."""
    for graph in range(len(surplus)):
        own, best = surplus[graph], out[graph]
        for k in range(rows.size):
            for end in (rows[k], cols[k]):
                if own[k] > best[end]:
                    best[end] = own[k]
