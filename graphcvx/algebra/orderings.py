"""Convex functions of the order of a vector's entries."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from .functions import Function


@dataclass(frozen=True)
class Rising(Function):
    """The constraint that ``x[k + lag] >= x[k] + gap`` for every k."""

    gap: float
    lag: int

    def value(self, x: Array) -> float:
        return 0.0

    def to_cvxpy(self, x: Any) -> Any:
        return self.to_scaled_cvxpy(x, 1.0)

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        return x[self.lag :] - x[: -self.lag] >= self.gap / unit

    def prox(self, v: Array, step: float) -> Array:
        from scipy.optimize import isotonic_regression

        ramp = self.gap * (np.arange(v.size) // self.lag)
        x = v - ramp
        for chain in range(self.lag):
            x[chain :: self.lag] = isotonic_regression(x[chain :: self.lag]).x
        return x + ramp

    def violation(self, x: Array, typical: Array) -> float:
        excess = float(np.max(x[: -self.lag] + self.gap - x[self.lag :]))
        return excess / max(self.gap, np.abs(typical).max()) if excess > 0 else 0.0


@dataclass(frozen=True)
class NegativeMinimum(Function):
    """Minus the smallest entry."""

    def value(self, x: Array) -> float:
        return -float(x.min())

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return -cp.min(x)

    def prox(self, v: Array, step: float) -> Array:
        # Water-filling: raise the lowest entries to one level, by `step` in all.
        levels = (np.cumsum(np.sort(v)) + step) / np.arange(1, v.size + 1)
        return np.maximum(v, levels.min())

    def growth(self, direction: Array) -> float:
        return self.value(direction)
