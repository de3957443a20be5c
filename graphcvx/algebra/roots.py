"""Proximal operators that have no closed form, found by iteration."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from .functions import Function, ProxFailed

# The certificates trust a prox, so its relative error must be far below any tolerance.
_ACCURACY = 1e-12
# Every third step halves the floats that are left in a bracket, and a float has 64 bits.
_MOST_ROOT_STEPS = 200
_MOST_GRADIENT_STEPS = 2000  # a safe cap
_LINE_SEARCH_MEMORY = 10  # the usual value for a non-monotone line search
_LARGEST = 1e300  # stands in for an infinite derivative, so that differences stay numbers


def entrywise_prox(
    derivative: Callable[[Array, Any], Array], v: Array, step: Any, lower: Any, upper: Any
) -> Array:
    """Solve ``x + step * derivative(x) = v`` within the bounds, for each entry of a vector.

    ``derivative(x, which)`` is asked about the entries at the positions ``which``. The method is
    regula falsi (Anderson and Björck, 1973), with bisection as a guard.
    """
    v, step, lower, upper = np.broadcast_arrays(v, step, lower, upper)

    def excess(x: Array, which: Any) -> Array:
        with np.errstate(all="ignore"):
            return np.clip(x - v[which] + step[which] * derivative(x, which), -_LARGEST, _LARGEST)

    # The excess rises at least as fast as x, so one step against it crosses the root.
    a = np.clip(v, lower, upper)
    at_a = excess(a, slice(None))
    root = b = np.clip(a - at_a, lower, upper)
    at_b = excess(b, slice(None))
    if np.isnan(at_a).any() or np.isnan(at_b).any():
        raise ProxFailed
    which = np.flatnonzero(np.sign(at_a) * np.sign(at_b) < 0)
    a, b, at_a, at_b = (x[which] for x in (a, b, at_a, at_b))
    for done in range(1, _MOST_ROOT_STEPS):
        if not which.size:
            break
        x = b - (b - a) * (at_b / (at_b - at_a))
        is_stuck = (x == a) | (x == b) | (done > 6 and done % 3 == 0)
        x = np.where(is_stuck, _middle_float(a, b), x) if is_stuck.any() else x
        root[which], at_x = x, excess(x, which)
        has_crossed = (at_x > 0) != (at_b > 0)
        with np.errstate(all="ignore"):
            shrink = 1 - at_x / at_b
        at_a = np.where(has_crossed, at_b, at_a * np.where(shrink > 0, shrink, 0.5))
        a, b, at_b = np.where(has_crossed, b, a), x, at_x
        is_open = np.abs(at_b) > _ACCURACY * (np.abs(b) + np.abs(v[which]))
        is_open &= np.abs(b - a) > _ACCURACY * np.abs(b) + 1 / _LARGEST
        if not is_open.all():
            which, a, b, at_a, at_b = (x[is_open] for x in (which, a, b, at_a, at_b))
    return root


def _middle_float(a: Array, b: Array) -> Array:
    """Return the float that has as many floats between it and a as between it and b."""
    ranks = sum(np.sign(x).astype(np.int64) * (np.abs(x).view(np.int64) // 2) for x in (a, b))
    return np.sign(ranks) * np.abs(ranks).view(float)


def prox_by_gradient(f: Function, v: Array, step: float, start: Array, lower: float) -> Array:
    """Minimise over x >= ``lower`` by projected Barzilai-Borwein steps, from where f is finite."""

    def cost(x: Array) -> float:
        return step * f.value(x) + float(np.vdot(x - v, x - v)) / 2

    x, length, recent = start, 1.0, deque([cost(start)], _LINE_SEARCH_MEMORY)
    gradient = x - v + step * f.gradient(x)
    for _ in range(_MOST_GRADIENT_STEPS):
        residual = np.linalg.norm(np.maximum(x - gradient, lower) - x)
        # The residual bounds the error, but holds the round-off of the largest curvature.
        if residual <= 100 * _ACCURACY * (np.linalg.norm(x) + np.linalg.norm(v)):
            return x
        allowed = max(recent) + _ACCURACY * (abs(max(recent)) + np.vdot(v, v))
        while not (reached := cost(new := np.maximum(x - length * gradient, lower))) <= allowed:
            if not (length := length / 4):
                raise ProxFailed
        move, change = new - x, new - v + step * f.gradient(new) - gradient
        if not np.vdot(move, change) > 0:
            break
        x, gradient = new, gradient + change
        length = float(np.vdot(move, change) / np.vdot(change, change))
        recent.append(reached)
    raise ProxFailed


def multiplier_where_zero(falling: Callable[[float], float], guess: float) -> float:
    """Return the positive root of a falling function, or a huge value if it stays positive."""
    from scipy.optimize import brentq

    known: dict[float, float] = {}

    def at(logarithm: float) -> float:
        if logarithm not in known:
            known[logarithm] = float(np.clip(falling(np.exp(logarithm)), -_LARGEST, _LARGEST))
        return known[logarithm]

    # The guess is usually the last root, so the first bracket is narrow.
    near = float(np.log(guess))
    stride = 0.05 if at(near) > 0 else -0.05
    while at(near + stride) * stride > 0:
        if abs(stride) > 50:
            return float(np.exp(near))
        near, stride = near + stride, 4 * stride
    return float(np.exp(brentq(at, near, near + stride, xtol=_ACCURACY, disp=False)))
