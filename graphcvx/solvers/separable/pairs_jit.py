"""Compiled loops that compare the pairs' costs with their ends' dual variables.

A pair's violation is the sum of those two variables less its cost: minus its reduced cost.
"""

from __future__ import annotations

import math

from ...arrays import Array
from ...runtime.jit import kernel, leaf_kernel


@leaf_kernel
def violation_of(first: float, second: float, of_total: float, cost: float) -> float:
    """Return a pair's violation. A far node's multiplier must cancel with the cost first."""
    return (max(first, second) - cost) + (min(first, second) + 2 * of_total)


@kernel
def violated_pairs(
    rows: Array,
    cols: Array,
    linear: Array,
    needed: Array,
    multipliers: Array,
    positions: Array,
    out: Array,
) -> int:
    """List the pairs whose violation is at least ``needed`` (one or each), up to round-off."""
    count, stride = 0, int(needed.size > 1)
    for k in range(rows.size):
        violation = violation_of(
            multipliers[rows[k]], multipliers[cols[k]], multipliers[-1], linear[k]
        )
        positions[count], out[count] = k, violation
        count += not violation < needed[k * stride] - 1e-12 * abs(linear[k])
    return count


@kernel
def flag_entering(
    rows: Array, cols: Array, cost: Array, node_duals: Array, skip: Array, out: Array
) -> int:
    """Flag and count the violated pairs, but for those to ``skip``."""
    count = 0
    for k in range(rows.size):
        out[k] = cost[k] - node_duals[rows[k]] - node_duals[cols[k]] < 0 and not skip[k]
        count += out[k]
    return count


@kernel
def largest_violations(rows: Array, cols: Array, cost: Array, node_duals: Array, out: Array) -> int:
    """Raise each node's ``out`` to its pairs' largest violation; count the violated pairs."""
    count = 0
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        violation = node_duals[i] + node_duals[j] - cost[k]
        if 0 < violation < math.inf:
            out[i], out[j] = max(out[i], violation), max(out[j], violation)
            count += 1
    return count


@kernel
def flag_members(keys: Array, members: Array, out: Array) -> None:
    """Set ``out`` where ``keys`` has one of ``members``. Both ascend."""
    k = 0
    for member in members:
        while k < keys.size and keys[k] < member:
            k += 1
        if k < keys.size and keys[k] == member:
            out[k] = True


# In the loops below, for joint problems, every array but the ends has one row per graph.


@leaf_kernel
def fill_violations(
    rows: Array, cols: Array, cost: Array, node_duals: Array, out: Array, is_violated: Array
) -> None:
    """Find every violation, and flag the pairs that are violated in some graph."""
    for graph in range(len(cost)):
        own, costs, violation = node_duals[graph], cost[graph], out[graph]
        for k in range(rows.size):
            violation[k] = own[rows[k]] + own[cols[k]] - costs[k]
            is_violated[k] |= violation[k] > 0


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
def raise_to_best(rows: Array, cols: Array, violation: Array, out: Array) -> None:
    """Raise each node's entry to the largest violation among its pairs, which may be negative."""
    for graph in range(len(violation)):
        own, best = violation[graph], out[graph]
        for k in range(rows.size):
            for end in (rows[k], cols[k]):
                if own[k] > best[end]:
                    best[end] = own[k]
