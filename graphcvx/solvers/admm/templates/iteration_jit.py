"""The compiled inner loops of the template splitting."""

from __future__ import annotations

import math

import numpy as np

from ....algebra.separable_jit import minimise
from ....arrays import Array
from ....runtime.jit import vector_kernel

# Rows of the per-node work array.
PRICE, DEGREE, LINEAR = range(3)
# Layers of the per-pair table, in which w = clip((pull + price_i + price_j) * give, lower, upper).
PULL, GIVE, LOWER, UPPER = range(4)


@vector_kernel
def balance(
    pairs: Array, nodes: Array, table: Array, quadratic: float, accuracy: float, n_sweeps: int
) -> float:
    """Set each node's price in turn, until the weights' sums are the degrees that it asks for.

    A degree d costs ``nodes[LINEAR] * d + quadratic * d**2`` plus the function in ``table``.
    Returns the sum of the degrees.
    """
    n, prices = nodes.shape[1], nodes[PRICE]
    stride = int(len(table) > 1)
    is_full, idle = True, 1e-12 * np.abs(prices).max()
    for sweep in range(n_sweeps):
        worst = 0.0
        for i in range(n):
            # A node without a price rarely gains one, so only the full sweeps look at it.
            if not is_full and abs(prices[i] + nodes[LINEAR, i]) <= idle:
                continue
            pull, give = pairs[PULL, i], pairs[GIVE, i]
            lower, upper = pairs[LOWER, i], pairs[UPPER, i]
            price, low, high, reach = prices[i], -math.inf, math.inf, 1.0
            target = price
            for attempt in range(60):
                degree = slope = 0.0
                for j in range(n):
                    free = (pull[j] + price + prices[j]) * give[j]
                    weight = min(max(free, lower[j]), upper[j])
                    degree += weight
                    slope += give[j] if weight == free else 0.0
                is_flat = slope == 0
                if is_flat:  # no edge responds, so take ever longer steps
                    slope, reach = give.max() / reach + 1e-300, 4 * reach
                # Newton's method: the degree's cost, against the tangent of the weights' sum.
                linear = nodes[LINEAR, i] + price - degree / slope
                wanted = minimise(linear, quadratic + 0.5 / slope, table, i * stride)[0]
                target, nodes[DEGREE, i] = price + (wanted - degree) / slope, wanted
                miss = abs(wanted - degree)
                worst = max(worst, miss) if attempt == 0 else worst
                if miss <= accuracy:
                    break
                low, high = (price, high) if wanted > degree else (low, price)
                if target == price:
                    break
                price = target if low < target < high else (low + high) / 2
            prices[i] = target
        if worst <= accuracy and is_full:
            break
        is_full = worst <= accuracy or sweep == n_sweeps - 2
    return float(nodes[DEGREE].sum())


@vector_kernel
def weights_at(pairs: Array, prices: Array, out: Array) -> None:
    """Fill ``out`` with the weights that the prices give."""
    for i in range(prices.size):
        pull, give, lower, upper = pairs[PULL, i], pairs[GIVE, i], pairs[LOWER, i], pairs[UPPER, i]
        for j in range(prices.size):
            out[i, j] = min(max((pull[j] + (prices[i] + prices[j])) * give[j], lower[j]), upper[j])


@vector_kernel
def shrink_into_ball(x: Array, weights: Array, radius: float, shrinkage: float) -> float:
    """Project x, in place, on sum(weights * x**2) <= radius**2.

    The result is ``x / (1 + t * weights)``. Returns t, of which ``shrinkage`` is a guess.
    """
    t = shrinkage
    for _ in range(100):
        squares = slope = 0.0
        for k in range(x.size):
            factor = 1 / (1 + t * weights[k])
            square = weights[k] * (x[k] * factor) ** 2
            squares += square
            slope += square * factor * weights[k]
        if squares == 0:
            return 0.0
        # Newton's method on 1 / norm, which is nearly linear in t.
        before, t = t, max(t + (math.sqrt(squares) / radius - 1) * squares / slope, 0.0)
        if abs(t - before) <= 1e-6 * t:
            break
    for k in range(x.size):
        x[k] /= 1 + t * weights[k]
    return t
