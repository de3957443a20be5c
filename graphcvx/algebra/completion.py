"""Supplies what a function leaves out: a prox from its gradient, and a price for weights at 0."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array
from .functions import Function, ProxFailed
from .roots import entrywise_prox, prox_by_gradient
from .support import Support

_LONGEST_TRIAL = 2**18  # a few milliseconds of work


@dataclass(frozen=True, eq=False)
class Completed(Function):
    """``given``, less ``baseline`` for each entry, on arguments that never fall below ``lower``."""

    given: Function
    lower: float = -np.inf
    #: Whether it is a sum of one scalar function over the entries, however many there are.
    is_entrywise: bool = False
    baseline: float = 0.0
    #: The last prox, from which the next iteration starts.
    _last: list[Array] = field(default_factory=list)

    def defines(self, method: str) -> bool:
        return method == "prox" or self.given.defines(method)

    def value(self, x: Array) -> float:
        with np.errstate(all="ignore"):
            value = float(self.given.value(np.maximum(x, self.lower))) if x.size else 0.0
        return np.inf if np.isnan(value) else value - self.baseline * x.size

    def gradient(self, x: Array) -> Array:
        return self.given.gradient(x)

    def to_cvxpy(self, x: Any) -> Any:
        return self.to_scaled_cvxpy(x, 1.0)

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        form = self.given.to_scaled_cvxpy(x, unit)
        if not self.baseline:
            return form
        return [*(form if isinstance(form, (list, tuple)) else [form]), -self.baseline * x.size]

    def prox(self, v: Array, step: float) -> Array:
        if self.given.defines("prox"):
            # For one entry, the prox within a bound is the prox, moved to the bound.
            return np.maximum(self.given.prox(v, step), self.lower)
        if self.is_entrywise:
            x = entrywise_prox(lambda x, _: self.gradient(x), v.ravel(), step, self.lower, np.inf)
            return x.reshape(v.shape)
        with np.errstate(all="ignore"):
            self._last[:] = [prox_by_gradient(self, v, step, self._start(v), self.lower)]
        return self._last[0].copy()

    def _start(self, v: Array) -> Array:
        """Return a point of the domain, which is often that of positive entries or eigenvalues."""
        size = float(np.abs(v).max(initial=0.0)) or 1.0
        guesses = [x for x in self._last if x.shape == v.shape]
        guesses += [np.maximum(v, self.lower), np.full(v.shape, size)]
        guesses += [size * np.eye(*v.shape)] if v.ndim == 2 else []
        for x in guesses:
            if self.value(x) < np.inf and np.isfinite(self.gradient(x)).all():
                return x
        raise ProxFailed

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        if not self.is_entrywise or self.value(np.zeros(1)) != 0:
            return None
        if self.defines("gradient"):
            with np.errstate(all="ignore"):
                is_finite = np.isfinite(self.gradient(np.zeros(1))[0])
            return float(self.gradient(np.array([1e-12 * typical]))[0]) if is_finite else None
        # A difference quotient. Its step balances round-off against curvature.
        near = 1e-8 * typical
        return self.value(np.array([near])) / near

    def size(self, x: Array) -> float:
        return abs(self.value(x)) if self.is_entrywise else self.given.size(x)

    @property
    def is_barrier(self) -> bool:
        return self.given.is_barrier

    def unit(self, typical: Array) -> Any:
        return self.given.unit(typical)

    def growth(self, direction: Array) -> float:
        return self.given.growth(direction)

    def cone_order(self, n: int) -> int:
        return self.given.cone_order(n)


def is_entrywise(f: Function, length: int) -> bool:
    """Tell by trials whether f, on vectors of about this length, adds up one scalar function.

    Short vectors of sizes from 1e-6 to 1e6 are cut into single entries, and a long one in three.
    """
    rng, n_telling = np.random.default_rng(0), 0
    trials = [(10.0**power * rng.uniform(0.1, 10, 5), 5) for power in range(-6, 7, 2)]
    trials.append((rng.uniform(0.1, 10, np.clip(length, 5, _LONGEST_TRIAL)), 3))
    for x, n_pieces in trials:
        try:
            with np.errstate(all="ignore"):
                whole = float(f.value(x))
                each = [float(f.value(x[first::n_pieces][::-1])) for first in range(n_pieces)]
        except Exception:  # it holds arrays of its argument's length, or needs a matrix
            return False
        if np.isfinite([whole, *each]).all():
            n_telling += any(each)
            if abs(whole - sum(each)) > 1e-12 * np.abs(each).sum():
                return False
    return n_telling > 0
