"""Compiled loops of the dual coordinate ascent."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ...algebra.separable_jit import ENTROPY, LOWER, QUADRATIC, UPPER, minimise
from ...arrays import Array
from ...runtime.jit import kernel, leaf_kernel, vector_kernel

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


@leaf_kernel
def surplus_of(first: float, second: float, of_total: float, cost: float) -> float:
    """A far node's price nearly equals its cost, so these two must cancel first."""
    return (max(first, second) - cost) + (min(first, second) + 2 * of_total)


@kernel
def keen_pairs(
    rows: Array,
    cols: Array,
    linear: Array,
    needed: Array,
    prices: Array,
    positions: Array,
    out: Array,
) -> int:
    """List the pairs whose surplus is ``needed`` (one for all, or each), up to round-off."""
    count, stride = 0, int(needed.size > 1)
    for k in range(rows.size):
        surplus = surplus_of(prices[rows[k]], prices[cols[k]], prices[-1], linear[k])
        positions[count], out[count] = k, surplus
        count += not surplus < needed[k * stride] - 1e-12 * abs(linear[k])
    return count


@partial(vector_kernel, _nrt=False)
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


@leaf_kernel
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
            own, of_total = prices[i], prices[n]
            ends, costs = others[starts[i] : starts[i + 1]], edge_linear[starts[i] : starts[i + 1]]
            out = surplus[starts[i] - first :]
            for k in range(costs.size):
                out[k] = surplus_of(own, prices[ends[k]], of_total, costs[k])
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
def attach_rows(
    distances: Array,
    likely: Array,
    by_row: Array,
    by_column: Array,
    credit: Array,
    edge_table: Array,
    linear: float,
    node_table: Array,
) -> tuple[Array, Array]:
    """Balance each row's new node, whose pairs cost its distances times two factors.

    The pairs that may have weight move to the front of their row, as their surplus. Returns their
    counts and their columns. ``likely`` has some columns of each row to begin with.
    """
    counts, columns = np.zeros(len(distances), np.int64), np.empty(distances.shape, np.int32)
    kept, zero = np.empty(credit.size), np.int64(0)
    for r, row in enumerate(distances):
        for j in range(row.size):
            row[j] = credit[j] - by_row[r] * by_column[j] * row[j]
        best, count = row.max(), 0
        # More pairs can only lower the price, so the best alone show which others may count.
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
                price = linear + rise - best
                more = balance(
                    kept, count, zero, edge_table, count > 0, 1.0, price, node_table, zero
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


@kernel
def flag_members(keys: Array, members: Array, out: Array) -> None:
    """Set ``out`` where ``keys`` has one of ``members``. Both ascend."""
    k = 0
    for member in members:
        while k < keys.size and keys[k] < member:
            k += 1
        if k < keys.size and keys[k] == member:
            out[k] = True
