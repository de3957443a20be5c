"""The compiled inner loops of the template solver."""

from __future__ import annotations

import math

import numpy as np

from ....algebra.separable_jit import minimise
from ....arrays import Array
from ....runtime.jit import vector_kernel

# Rows of the per-node work array.
MULTIPLIER, DEGREE, LINEAR = range(3)
# Layers of the per-pair table. With multipliers m on the degrees, a pair's weight is
# clip((offset + m_i + m_j) * scale, lower, upper).
OFFSET, SCALE, LOWER, UPPER = range(4)
# Safe caps on the two scalar Newton methods below.
_MAX_STEPS_PER_NODE = 60
_MAX_PROJECTION_STEPS = 100


@vector_kernel
def ascend_degrees(
    pairs: Array, nodes: Array, table: Array, quadratic: float, accuracy: float, n_sweeps: int
) -> float:
    """Dual coordinate ascent: set each node's multiplier in turn, so that its degree is optimal.

    A degree d costs ``nodes[LINEAR] * d + quadratic * d**2`` plus the function in ``table``.
    Returns the sum of the degrees.
    """
    n, multipliers = nodes.shape[1], nodes[MULTIPLIER]
    stride = int(len(table) > 1)
    is_full, negligible = True, 1e-12 * np.abs(multipliers).max()
    for sweep in range(n_sweeps):
        worst = 0.0
        for i in range(n):
            # An inactive constraint rarely becomes active, so only full sweeps look at it.
            if not is_full and abs(multipliers[i] + nodes[LINEAR, i]) <= negligible:
                continue
            offset, scale = pairs[OFFSET, i], pairs[SCALE, i]
            lower, upper = pairs[LOWER, i], pairs[UPPER, i]
            multiplier, low, high, stretch = multipliers[i], -math.inf, math.inf, 1.0
            target = multiplier
            for attempt in range(_MAX_STEPS_PER_NODE):
                degree = derivative = 0.0
                for j in range(n):
                    free = (offset[j] + multiplier + multipliers[j]) * scale[j]
                    weight = min(max(free, lower[j]), upper[j])
                    degree += weight
                    derivative += scale[j] if weight == free else 0.0
                is_flat = derivative == 0
                if is_flat:  # no edge responds, so take ever longer steps
                    derivative, stretch = scale.max() / stretch + 1e-300, 4 * stretch
                # Newton's method: the degree's cost, against the tangent of the weights' sum.
                linear = nodes[LINEAR, i] + multiplier - degree / derivative
                optimal = minimise(linear, quadratic + 0.5 / derivative, table, i * stride)[0]
                target, nodes[DEGREE, i] = multiplier + (optimal - degree) / derivative, optimal
                error = abs(optimal - degree)
                worst = max(worst, error) if attempt == 0 else worst
                if error <= accuracy:
                    break
                low, high = (multiplier, high) if optimal > degree else (low, multiplier)
                if target == multiplier:
                    break
                multiplier = target if low < target < high else (low + high) / 2
            multipliers[i] = target
        if worst <= accuracy and is_full:
            break
        is_full = worst <= accuracy or sweep == n_sweeps - 2
    return float(nodes[DEGREE].sum())


@vector_kernel
def weights_at(pairs: Array, multipliers: Array, out: Array) -> None:
    """Fill ``out`` with the weights that the multipliers scale."""
    for i in range(multipliers.size):
        offset, scale, lower, upper = (
            pairs[OFFSET, i],
            pairs[SCALE, i],
            pairs[LOWER, i],
            pairs[UPPER, i],
        )
        for j in range(multipliers.size):
            out[i, j] = min(
                max((offset[j] + (multipliers[i] + multipliers[j])) * scale[j], lower[j]), upper[j]
            )


@vector_kernel
def shrink_into_ball(x: Array, weights: Array, radius: float, shrinkage: float) -> float:
    """Project x, in place, on sum(weights * x**2) <= radius**2.

    The result is ``x / (1 + t * weights)``. Returns t, of which ``shrinkage`` is a guess.
    """
    t = shrinkage
    for _ in range(_MAX_PROJECTION_STEPS):
        squares = derivative = 0.0
        for k in range(x.size):
            factor = 1 / (1 + t * weights[k])
            square = weights[k] * (x[k] * factor) ** 2
            squares += square
            derivative += square * factor * weights[k]
        if squares == 0:
            return 0.0
        # Newton's method on 1 / norm, which is nearly linear in t.
        before, t = t, max(t + (math.sqrt(squares) / radius - 1) * squares / derivative, 0.0)
        if abs(t - before) <= 1e-6 * t:
            break
    for k in range(x.size):
        x[k] /= 1 + t * weights[k]
    return t
