"""Compiled loops of the dual coordinate ascent."""

from __future__ import annotations

import math

import numpy as np

from ...algebra.scalar import ENTROPY, LOWER, QUADRATIC, UPPER, minimise
from ...algebra.support import Array
from ...runtime import kernel, vector_kernel

# Numba's cache does not notice a change in a kernel called from another file. A test ties this
# digest to algebra/scalar.py, so that a change there changes this file too.
SCALAR_DIGEST = "ea782aed63f4281d"

_EPSILON = 2.0**-52


@kernel
def flag_entering(
    rows: Array, cols: Array, cost: Array, credit: Array, skip: Array, out: Array
) -> int:
    """Flag and count the pairs whose credit exceeds their cost."""
    count = 0
    for k in range(rows.size):
        out[k] = cost[k] - credit[rows[k]] - credit[cols[k]] < 0 and not skip[k]
        count += out[k]
    return count


@kernel
def largest_surplus(rows: Array, cols: Array, cost: Array, credit: Array, out: Array) -> int:
    """Raise each node's ``out`` to the most that its pairs earn; count the pairs that earn."""
    count = 0
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        surplus = credit[i] + credit[j] - cost[k]
        if 0 < surplus < math.inf:
            out[i], out[j] = max(out[i], surplus), max(out[j], surplus)
            count += 1
    return count


@kernel
def list_by_node(rows: Array, cols: Array, starts: Array, others: Array, positions: Array) -> None:
    """List each pair under both its ends: the other end, and the position of the pair."""
    free = starts[:-1].copy()
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        others[free[i]], positions[free[i]] = j, k
        others[free[j]], positions[free[j]] = i, k
        free[i] += 1
        free[j] += 1


@vector_kernel
def _supply(
    surplus: Array, count: int, change: float, table: Array, first: int, plain: bool
) -> tuple[float, float]:
    """Return the summed weights of some pairs once each earns ``change`` more, and its slope."""
    total, slope = 0.0, 0.0
    if plain:
        rate, lower, upper = 0.5 / table[0, QUADRATIC], table[0, LOWER], table[0, UPPER]
        for k in range(count):
            weight = (surplus[k] + change) * rate
            total += min(max(weight, lower), upper)
            slope += rate if (weight > lower) & (weight < upper) else 0.0
        return total, slope
    stride = int(len(table) > 1)
    for k in range(count):
        weight, curvature = minimise(-(surplus[k] + change), 0.0, table, (first + k) * stride)
        total += weight
        slope += 1 / curvature
    return total, slope


@kernel
def balance(
    surplus: Array,
    count: int,
    first: int,
    edge_table: Array,
    plain: bool,
    gain: float,
    linear: float,
    table: Array,
    row: int,
) -> tuple[float, float, float]:
    """Find the rise in price at which some pairs supply the sum that a function demands.

    Each pair then earns ``surplus + gain * rise`` over its cost. The function is ``table[row]``,
    with ``linear`` holding the present price. This is Newton's method on the supply, with the
    demand kept exact, inside a bracket. Returns the rise, the sum, and the initial imbalance.
    """
    edge_row = first if len(edge_table) > 1 and count > 0 else 0
    entropy = edge_table[edge_row, ENTROPY]
    flat_slope = gain / (2 * edge_table[edge_row, QUADRATIC] + entropy)
    reach = 8 * entropy if entropy > 0 else math.inf  # an exponential outruns its tangent
    rise, low, high, imbalance = 0.0, -math.inf, math.inf, 0.0
    supply, slope = _supply(surplus, count, 0.0, edge_table, first, plain)
    for attempt in range(100):
        is_flat = not slope > 0
        slope = flat_slope if is_flat else gain * slope
        demand, curvature = minimise(linear + rise - supply / slope, 0.5 / slope, table, row)
        step = (demand - supply) / slope
        if attempt == 0:
            round_off = 0.0 if is_flat else 4 * _EPSILON * abs(linear) * slope
            imbalance = max(abs(demand - supply) - round_off, 0.0)
        low, high = (rise, high) if step > 0 else (low, rise)
        target, is_newton = rise + step, True
        if math.isfinite(high - low) and (not low < target < high or attempt % 8 == 7):
            target, is_newton = (low + high) / 2, False
        if abs(target - rise) > reach:
            target, is_newton, reach = rise + math.copysign(reach, step), False, 4 * reach
        if rise + step == rise or not low < target < high:
            break
        before, rise = supply, target
        supply, slope = _supply(surplus, count, gain * rise, edge_table, first, plain)
        if is_newton and abs(supply - demand) <= 1e-3 * imbalance + 8 * _EPSILON * demand:
            break
        if is_flat:
            flat_slope /= 16
            utmost = _supply(surplus, count, math.copysign(1e300, step), edge_table, first, plain)
            if before == supply == utmost[0] and math.isinf(curvature):
                break  # these pairs cannot meet the demand; the new price will draw in others
    return rise, supply, imbalance


@kernel
def sweep(
    starts: Array,
    others: Array,
    edge_linear: Array,
    edge_table: Array,
    plain: bool,
    node_linear: Array,
    node_table: Array,
    has_total: bool,
    prices: Array,
    surplus: Array,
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
            own, shared = prices[i], 2 * prices[n]
            for k in range(starts[i], starts[i + 1]):
                # A far node's price nearly equals its cost, so these two must cancel first.
                other = prices[others[k]]
                surplus[k - first] = (max(own, other) - edge_linear[k]) + (min(own, other) + shared)
        price, gain = prices[node], 1.0 if turn else 2.0
        rise, sums[node], imbalances[node] = balance(
            surplus,
            count,
            first,
            edge_table,
            plain,
            gain,
            node_linear[node] + price,
            node_table,
            node,
        )
        # Round down: one digit too many in a far node's price would give it a heavy edge.
        prices[node] = price + rise
        if prices[node] - price > rise:
            prices[node] = np.nextafter(prices[node], -math.inf)


@kernel
def rescale_nodes(
    nodes: Array, degrees: Array, starts: Array, positions: Array, surplus: Array, weights: Array
) -> None:
    """Scale each node's weights to its degree; one without any gets its best pair."""
    for node in nodes:
        total, best = 0.0, -1
        for k in positions[starts[node] : starts[node + 1]]:
            total += weights[k]
            best = k if best < 0 or surplus[k] > surplus[best] else best
        if total > 0:
            for k in positions[starts[node] : starts[node + 1]]:
                weights[k] *= degrees[node] / total
        elif best >= 0:
            weights[best] = degrees[node]


@kernel
def attach_rows(surplus: Array, edge_table: Array, linear: float, node_table: Array) -> None:
    """Raise each row of ``surplus`` by the price that balances a new node with those pairs."""
    for row in surplus:
        price = -row.max()
        row += price
        for _ in range(4):  # each gains three digits
            first = np.int64(0)
            rise = balance(
                row,
                row.size,
                first,
                edge_table,
                row.size > 0,
                1.0,
                linear + price,
                node_table,
                first,
            )[0]
            row += rise
            price += rise
