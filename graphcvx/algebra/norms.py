"""Norms and their kin: convex functions of all the entries together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..arrays import Array
from .columns import ColumnNorms
from .entrywise import Entrywise, Link
from .functions import Function
from .linear_views import flat
from .roots import multiplier_where_zero
from .support import Support


class _Homogeneous(Function):
    """Doubling the argument doubles the value, and raising an entry from 0 cannot lower it."""

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        return 0.0

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        return unit * self.to_cvxpy(x)


@dataclass(frozen=True)
class Norm(_Homogeneous):
    """The p-norm of all the entries, for 1 < p < infinity."""

    p: float = 2.0

    def value(self, x: Array) -> float:
        return float(np.linalg.norm(x.ravel(), self.p))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.pnorm(flat(x), self.p)

    def prox(self, v: Array, step: float) -> Array:
        dual_norm = Norm(self.p / (self.p - 1)).value(v)
        if dual_norm <= step:
            return np.zeros(v.shape)
        if self.p == 2:
            return v * (1 - step / dual_norm)
        # It is also a prox of the p-th power, at the step that moves v as far in the dual norm.
        power, unit = Entrywise((Link("even_power", self.p),)), v / dual_norm

        def shortfall(t: float) -> float:
            return step / dual_norm - Norm(self.p / (self.p - 1)).value(unit - power.prox(unit, t))

        return dual_norm * power.prox(unit, multiplier_where_zero(shortfall, step / dual_norm))


@dataclass(frozen=True)
class SumLargest(_Homogeneous):
    """The sum of the k largest entries. A fractional k counts a share of the next one."""

    k: float = 1.0

    def value(self, x: Array) -> float:
        count = min(int(np.ceil(self.k)), x.size)
        largest = -np.sort(np.partition(-x.ravel(), count - 1)[:count]) if count else x.ravel()
        return float(np.minimum(self.k - np.arange(count), 1) @ largest)

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.max(x) if self.k == 1 else cp.sum_largest(flat(x), min(self.k, x.size))

    def prox(self, v: Array, step: float) -> Array:
        if self.k >= v.size:
            return v - step
        # Entries above a level fall towards it, by at most step each and k * step in all.
        # That total is piecewise linear in the level, and bends where an entry starts or stops.
        ascending = np.sort(v, axis=None)
        tails = np.r_[np.cumsum(ascending[::-1])[::-1], 0.0]

        def above(levels: Array) -> Array:
            first = np.searchsorted(ascending, levels)
            return tails[first] - (v.size - first) * levels

        bends = np.sort(np.r_[ascending, ascending - step], kind="stable")
        level = np.interp(-self.k * step, above(bends + step) - above(bends), bends)
        return v - np.clip(v - level, 0, step)

    def size(self, x: Array) -> float:
        return self.value(np.abs(x))


@dataclass(frozen=True)
class OfMagnitudes(_Homogeneous):
    """A ``Norm`` or ``SumLargest`` of the entries' absolute values, or of their positive parts."""

    inner: Function
    kind: Literal["abs", "pos"]

    def value(self, x: Array) -> float:
        return self.inner.value(np.abs(x) if self.kind == "abs" else np.maximum(x, 0))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return self.inner.to_cvxpy(cp.abs(x) if self.kind == "abs" else cp.pos(x))

    def prox(self, v: Array, step: float) -> Array:
        sizes = np.abs(v) if self.kind == "abs" else np.maximum(v, 0)
        return v - np.sign(v) * (sizes - np.maximum(self.inner.prox(sizes, step), 0))


@dataclass(frozen=True, eq=False)
class ColumnBalls(Function):
    """The constraint that each column's Euclidean norm is at most its radius."""

    radii: Any

    def value(self, x: Array) -> float:
        return 0.0

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.norm(x, 2, axis=0) <= self.radii

    def prox(self, v: Array, step: float) -> Array:
        return v - ColumnNorms(factors=self.radii).prox(v, 1.0)  # Moreau's decomposition

    def violation(self, x: Array, typical: Array) -> float:
        return float(np.max(np.linalg.norm(x, axis=0) / self.radii - 1, initial=0.0))

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        return np.linalg.norm(subgradient, axis=0)


@dataclass(frozen=True)
class LogSumExp(Function):
    """The logarithm of the sum of the exponentials: a smooth maximum."""

    def value(self, x: Array) -> float:
        return float(x.max() + np.log(np.exp(x - x.max()).sum()))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.log_sum_exp(x)

    def gradient(self, x: Array) -> Array:
        return np.exp(x - self.value(x))
