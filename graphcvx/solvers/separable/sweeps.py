"""Compiled loops of the dual coordinate ascent."""

from __future__ import annotations

import math

import numpy as np

from ...algebra.scalar import ENTROPY, LOWER, QUADRATIC, UPPER, minimise
from ...algebra.support import Array
from ...runtime import kernel, vector_kernel

# Numba's cache does not notice a change in a kernel called from another file. A test ties this
# digest to algebra/scalar.py, so that a change there changes this file too.
SCALAR_DIGEST = ""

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
    offsets: Array, count: int, price: float, table: Array, first: int, plain: bool
) -> tuple[float, float]:
    """Return the summed weights of some pairs at ``price``, and its derivative."""
    total, slope = 0.0, 0.0
    if plain:
        rate, lower, upper = 0.5 / table[0, QUADRATIC], table[0, LOWER], table[0, UPPER]
        for k in range(count):
            weight = (offsets[k] + price) * rate
            total += min(max(weight, lower), upper)
            slope += rate if (weight > lower) & (weight < upper) else 0.0
        return total, slope
    stride = int(len(table) > 1)
    for k in range(count):
        weight, _, curvature = minimise(-(offsets[k] + price), 0.0, table, (first + k) * stride)
        total += weight
        slope += 1 / curvature
    return total, slope


@kernel
def _balance(
    offsets: Array,
    count: int,
    first: int,
    edge_table: Array,
    plain: bool,
    gain: float,
    price: float,
    linear: float,
    table: Array,
    row: int,
) -> tuple[float, float, float]:
    """Find the price at which the weights supplied sum to what the function in ``row`` demands.

    A pair earns ``offsets + gain * price``. This is Newton's method on the supply, with the
    demand kept exact, inside a bracket. Returns the price, the sum, and the initial imbalance.
    """
    low, high = -math.inf, math.inf
    edge_row = first if len(edge_table) > 1 and count > 0 else 0
    entropy = edge_table[edge_row, ENTROPY]
    flat_slope = gain / (2 * edge_table[edge_row, QUADRATIC] + entropy)
    reach = 8 * entropy if entropy > 0 else math.inf  # an exponential outruns its tangent
    supply, slope = _supply(offsets, count, gain * price, edge_table, first, plain)
    demand, imbalance = supply, 0.0
    for attempt in range(100):
        flat = not slope > 0
        slope = flat_slope if flat else gain * slope
        demand, marginal, _ = minimise(linear + price - supply / slope, 0.5 / slope, table, row)
        # The slope gives the same price without cancellation, and exactly feasible.
        step = (demand - supply) / slope
        target = price + step if math.isnan(marginal) else -(linear + marginal)
        if attempt == 0:
            noise = 0.0 if flat else 4 * _EPSILON * abs(price) * slope
            imbalance = max(abs(demand - supply) - noise, 0.0)
        if target == price:
            break
        low, high = (price, high) if target > price else (low, price)
        bracketed = math.isfinite(high - low)
        exact = low < target < high and not (bracketed and attempt > 8 and attempt % 2 == 0)
        if not exact:
            target = (low + high) / 2 if bracketed else price + 2 * step
        if not abs(target - price) <= reach:
            exact, target, reach = False, price + math.copysign(reach, target - price), 4 * reach
        if not low < target < high:
            break
        before, price = supply, target
        supply, slope = _supply(offsets, count, gain * price, edge_table, first, plain)
        if exact and abs(supply - demand) <= 1e-3 * imbalance + 8 * _EPSILON * demand:
            break
        if flat:
            flat_slope /= 16
            if (
                supply == before
                and math.isnan(marginal)
                and _is_stuck(offsets, count, step, edge_table, first, plain, supply)
            ):
                break  # these pairs cannot meet the demand; the higher price will draw in others
    return price, supply, imbalance


@kernel
def _is_stuck(
    offsets: Array, count: int, step: float, table: Array, first: int, plain: bool, supply: float
) -> bool:
    """Tell whether no price in the direction of ``step`` would change the supply."""
    return _supply(offsets, count, math.copysign(1e300, step), table, first, plain)[0] == supply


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
    offsets: Array,
    sums: Array,
    imbalances: Array,
) -> None:
    """Balance the total, then each degree in turn. The total is the last node in every array."""
    n = starts.size - 1
    for turn in range(0 if has_total else 1, n + 1):
        node = n if turn == 0 else turn - 1
        if node == n:
            first, count, gain = 0, others.size, 2.0
            for i in range(n):
                for k in range(starts[i], starts[i + 1]):
                    offsets[k] = prices[i] + prices[others[k]] - edge_linear[k]
        else:
            first, count, gain = starts[node], starts[node + 1] - starts[node], 1.0
            shared = 2 * prices[n]
            for k in range(count):
                offsets[k] = prices[others[first + k]] + shared - edge_linear[first + k]
        prices[node], sums[node], imbalances[node] = _balance(
            offsets, count, np.int64(first), edge_table, plain, gain,
            prices[node], node_linear[node], node_table, node,
        )  # fmt: skip
