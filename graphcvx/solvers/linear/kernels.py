"""Compiled loops of ``GraphSystem``: the spanning forest, and the product."""

from __future__ import annotations

import numpy as np

from ...algebra.support import Array
from ...runtime import kernel


@kernel
def _root(links: Array, node: int) -> int:
    while links[node] != node:
        links[node] = links[links[node]]
        node = links[node]
    return node


@kernel
def factor_forest(
    rows: Array,
    cols: Array,
    values: Array,
    diagonal: Array,
    ranked: Array,
    order: Array,
    parents: Array,
    ratios: Array,
    pivots: Array,
) -> None:
    """Pick a forest greedily from the ``ranked`` pairs, and eliminate it from the leaves in."""
    n = diagonal.size
    links, counts, incident = np.arange(n), np.zeros(n, np.int64), np.zeros(n, np.int64)
    for k in ranked:
        first, second = _root(links, rows[k]), _root(links, cols[k])
        if first != second:
            links[first] = second
            for end in (rows[k], cols[k]):
                counts[end] += 1
                incident[end] ^= k  # once a node is a leaf, this is its one pair
    pivots[:], parents[:], ratios[:], done = diagonal, np.arange(n), 0.0, 0
    for start in range(n):
        node = start
        while counts[node] == 1:
            k = incident[node]
            parent = rows[k] + cols[k] - node
            parents[node], ratios[node] = parent, values[k] / pivots[node]
            pivots[parent] = max(
                pivots[parent] - ratios[node] * values[k], 1e-15 * diagonal[parent]
            )
            counts[node], order[done], done = -1, node, done + 1
            counts[parent] -= 1
            incident[parent] ^= k
            node = parent
    for node in range(n):
        if counts[node] == 0:
            order[done], done = node, done + 1


@kernel
def precondition(order: Array, parents: Array, ratios: Array, pivots: Array, x: Array) -> None:
    """Solve the forest's system in place."""
    for node in order:
        x[parents[node]] -= ratios[node] * x[node]
    for node in order[::-1]:
        x[node] = x[node] / pivots[node] - ratios[node] * x[parents[node]]


@kernel
def multiply(
    rows: Array, cols: Array, values: Array, diagonal: Array, x: Array, out: Array
) -> None:
    for i in range(diagonal.size):
        out[i] = diagonal[i] * x[i]
    for k in range(rows.size):
        out[rows[k]] += values[k] * x[cols[k]]
        out[cols[k]] += values[k] * x[rows[k]]
