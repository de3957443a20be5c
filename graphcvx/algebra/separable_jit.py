"""The compiled minimiser of one entry of a ``Separable``."""

from __future__ import annotations

import math

from ..arrays import Array
from ..runtime.jit import leaf_kernel

# Columns of a table of coefficients, as `Separable.table` lays them out.
QUADRATIC, ABSOLUTE, CENTRE, LOG, ENTROPY, LOWER, UPPER = range(7)


@leaf_kernel
def _stationary_point(linear: float, quadratic: float, log: float, entropy: float) -> float:
    """Solve linear + 2 quadratic x - log / x + entropy (1 + ln x) = 0; infinite if no x does."""
    if entropy > 0:
        # Newton's method on t = ln x, kept inside a bracket.
        low, high = -700.0, 700.0
        t = min(-linear / entropy - 1, high)
        if quadratic == 0 and log == 0:
            return math.exp(t)
        t = max(t, low)
        if quadratic > 0 and t > 0:
            t = min(t, math.log(1 - linear / (2 * quadratic)))
        for _ in range(200):
            x = math.exp(t)
            derivative = linear + 2 * quadratic * x - log / x + entropy * (1 + t)
            step = derivative / (2 * quadratic * x + log / x + entropy)
            if abs(step) <= 1e-14 * (1 + abs(t)):
                break
            low, high = (low, t) if derivative > 0 else (t, high)
            # A step near 1 creeps down an exponential, and bisection is quicker.
            t = t - step if low < t - step < high and abs(step) < 0.9 else (low + high) / 2
        return math.exp(t)
    if log > 0:
        root = math.sqrt(linear * linear + 8 * quadratic * log)
        if not 1e-140 < root < 1e140:  # the slow way, which cannot overflow
            root = math.hypot(linear, math.sqrt(8 * quadratic) * math.sqrt(log))
        if linear > 0:
            return 2 * log / (linear + root)
        return (root - linear) / (4 * quadratic) if quadratic > 0 else math.inf
    if quadratic > 0:
        return -linear / (2 * quadratic)
    return 0.0 if linear == 0 else math.copysign(math.inf, -linear)


@leaf_kernel
def minimise(linear: float, more_quadratic: float, table: Array, row: int) -> tuple[float, float]:
    """Minimise linear x + more_quadratic x**2 plus the function in ``table[row]``.

    Returns x, and the curvature of the table's function there: infinite at a kink or a bound.
    """
    quadratic, absolute, centre = table[row, QUADRATIC], table[row, ABSOLUTE], table[row, CENTRE]
    log, entropy = table[row, LOG], table[row, ENTROPY]
    lower, upper = table[row, LOWER], table[row, UPPER]
    x = _stationary_point(linear + absolute, quadratic + more_quadratic, log, entropy)
    if absolute > 0 and x <= centre:
        x = _stationary_point(linear - absolute, quadratic + more_quadratic, log, entropy)
        if x >= centre:
            return min(max(centre, lower), upper), math.inf
    if x <= lower or x >= upper:
        return min(max(x, lower), upper), math.inf
    curvature = 2 * quadratic
    if log > 0 or entropy > 0:
        curvature += (log / x + entropy) / x
    return x, curvature


@leaf_kernel
def minimise_each(linear: Array, table: Array, out: Array) -> None:
    """Fill ``out`` with the minimisers; ``table`` has one row in all, or one per entry."""
    stride = int(len(table) > 1)
    for k in range(linear.size):
        out[k] = minimise(linear[k], 0.0, table, k * stride)[0]
