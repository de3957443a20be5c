"""Compiled loops of the dual coordinate ascent.

At given multipliers, a node's *supply* is the sum of its pairs' weights, and its *demand* is the
degree that its own term asks for. Their difference is the dual's partial derivative. Supply rises
with the node's multiplier and demand falls; to *balance* a node is to make them equal.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ...algebra.separable_jit import ENTROPY, LOWER, QUADRATIC, UPPER, minimise
from ...arrays import Array
from ...runtime.jit import kernel, leaf_kernel, vector_kernel
from ..separable.pairs_jit import violation_of

_EPSILON = 2.0**-52


@kernel
def list_by_node(
    rows: Array, cols: Array, values: Array, starts: Array, others: Array, out: Array
) -> None:
    """List each pair under both its ends: the other end, and the pair's value."""
    free = starts[:-1].copy()
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        others[free[i]], out[free[i]] = j, values[k]
        others[free[j]], out[free[j]] = i, values[k]
        free[i] += 1
        free[j] += 1


@partial(vector_kernel, _nrt=False)
def _supply(
    violation: Array, count: int, change: float, table: Array, first: int, plain: bool
) -> tuple[float, float]:
    """Return the supply once each violation has risen by ``change``, and its derivative.

    ``plain`` says that all pairs share one quadratic with bounds, and have no other term.
    """
    total, derivative = 0.0, 0.0
    if plain:
        rate, lower, upper = 0.5 / table[0, QUADRATIC], table[0, LOWER], table[0, UPPER]
        for k in range(count):
            weight = (violation[k] + change) * rate
            total += min(max(weight, lower), upper)
            derivative += rate if (weight > lower) & (weight < upper) else 0.0
        return total, derivative
    stride = int(len(table) > 1)
    for k in range(count):
        weight, curvature = minimise(-(violation[k] + change), 0.0, table, (first + k) * stride)
        total += weight
        derivative += 1 / curvature
    return total, derivative


@leaf_kernel
def balance(
    violation: Array,
    count: int,
    first: int,
    edge_table: Array,
    plain: bool,
    gain: float,
    linear: float,
    table: Array,
    row: int,
) -> tuple[float, float, float]:
    """Find the rise in a multiplier at which the supply of some pairs meets the demand.

    Each pair's violation becomes ``violation + gain * rise``. The demand comes from the function
    ``table[row]``, whose ``linear`` part includes the present multiplier. This is Newton's method
    on the supply, with the demand kept exact, safeguarded by bisection. Returns the rise, the
    supply, and the initial imbalance.
    """
    edge_row = first if len(edge_table) > 1 and count > 0 else 0
    entropy = edge_table[edge_row, ENTROPY]
    flat_derivative = gain / (2 * edge_table[edge_row, QUADRATIC] + entropy)
    longest_step = 8 * entropy if entropy > 0 else math.inf  # an exponential outruns its tangent
    rise, low, high, imbalance = 0.0, -math.inf, math.inf, 0.0
    supply, derivative = _supply(violation, count, 0.0, edge_table, first, plain)
    for attempt in range(100):
        is_flat = not derivative > 0
        derivative = flat_derivative if is_flat else gain * derivative
        demand, curvature = minimise(
            linear + rise - supply / derivative, 0.5 / derivative, table, row
        )
        step = (demand - supply) / derivative
        if attempt == 0:
            round_off = 0.0 if is_flat else 4 * _EPSILON * abs(linear) * derivative
            imbalance = max(abs(demand - supply) - round_off, 0.0)
        low, high = (rise, high) if step > 0 else (low, rise)
        target, is_newton = rise + step, True
        if math.isfinite(high - low) and (not low < target < high or attempt % 8 == 7):
            target, is_newton = (low + high) / 2, False
        if abs(target - rise) > longest_step:
            target, is_newton, longest_step = (
                rise + math.copysign(longest_step, step),
                False,
                4 * longest_step,
            )
        if rise + step == rise or not low < target < high:
            break
        before, rise = supply, target
        supply, derivative = _supply(violation, count, gain * rise, edge_table, first, plain)
        if is_newton and abs(supply - demand) <= 1e-3 * imbalance + 8 * _EPSILON * demand:
            break
        if is_flat:
            flat_derivative /= 16
            limit = _supply(violation, count, math.copysign(1e300, step), edge_table, first, plain)
            if before == supply == limit[0] and math.isinf(curvature):
                break  # these pairs cannot meet the demand; the new multiplier draws in others
    return rise, supply, imbalance


@leaf_kernel
def sweep(
    starts: Array,
    others: Array,
    edge_linear: Array,
    edge_table: Array,
    plain: bool,
    node_linear: Array,
    node_table: Array,
    has_total: bool,
    multipliers: Array,
    violation: Array,
    sums: Array,
    imbalances: Array,
) -> None:
    """Balance the total, then each degree in turn. The total is the last node in every array."""
    n = starts.size - 1
    for turn in range(0 if has_total else 1, n + 1):
        node = turn - 1 if turn else n
        begin, end = (node, node + 1) if turn else (0, n)
        first, count = starts[begin], starts[end] - starts[begin]
        for i in range(begin, end):
            own, of_total = multipliers[i], multipliers[n]
            ends, costs = others[starts[i] : starts[i + 1]], edge_linear[starts[i] : starts[i + 1]]
            out = violation[starts[i] - first :]
            for k in range(costs.size):
                out[k] = violation_of(own, multipliers[ends[k]], of_total, costs[k])
        multiplier, gain = multipliers[node], 1.0 if turn else 2.0
        rise, sums[node], imbalances[node] = balance(
            violation,
            count,
            first,
            edge_table,
            plain,
            gain,
            node_linear[node] + multiplier,
            node_table,
            node,
        )
        # Round down: one digit too many in a far node's multiplier would give it a heavy edge.
        multipliers[node] = multiplier + rise
        if multipliers[node] - multiplier > rise:
            multipliers[node] = np.nextafter(multipliers[node], -math.inf)


@kernel
def attach_rows(
    distances: Array,
    likely: Array,
    by_row: Array,
    by_column: Array,
    node_duals: Array,
    edge_table: Array,
    linear: float,
    node_table: Array,
) -> tuple[Array, Array]:
    """Balance each row's new node, whose pairs cost its distances times two factors.

    The violations of the pairs that may have weight move to the front of their row. Returns their
    counts and their columns. ``likely`` has some columns of each row to begin with.
    """
    counts, columns = np.zeros(len(distances), np.int64), np.empty(distances.shape, np.int32)
    kept, zero = np.empty(node_duals.size), np.int64(0)
    for r, row in enumerate(distances):
        for j in range(row.size):
            row[j] = node_duals[j] - by_row[r] * by_column[j] * row[j]
        best, count = row.max(), 0
        # More pairs can only lower the multiplier, so the best show which others may count.
        depth = math.inf if max(edge_table[0, LOWER], node_table[0, LOWER]) > 0 else 0.0
        if edge_table[0, UPPER] < math.inf:  # under a cap, one pair alone would rule out no other
            for j in likely[r]:
                depth = max(depth, best - row[j] if row[j] > -math.inf else 0.0)
        for _ in range(2):
            count = 0
            for j in range(row.size):
                if row[j] - best >= -depth:
                    kept[count], columns[r, count] = row[j] - best, j
                    count += 1
            rise = 0.0
            for _ in range(4):  # each gains three digits
                multiplier = linear + rise - best
                more = balance(
                    kept, count, zero, edge_table, count > 0, 1.0, multiplier, node_table, zero
                )[0]
                kept[:count] += more
                rise += more
            if rise <= depth:
                break
            depth = rise
        counts[r] = count
        for k in range(count):
            row[k] = kept[k]
    return counts, columns
