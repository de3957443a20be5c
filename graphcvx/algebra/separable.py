"""The normal form of functions that act on each entry alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from .functions import Function
from .pairdata import PairData, extent, extreme
from .space import Space
from .support import Support
from .views import View, is_edges

_FACTORS = ("linear", "quadratic", "absolute", "log", "entropy", "constant")
_TABLE = ("quadratic", "absolute", "centre", "log", "entropy", "lower", "upper")


@dataclass(frozen=True, eq=False)
class Separable(Function):
    """``constant`` plus the sum, over the entries x in [``lower``, ``upper``], of::

        linear x + quadratic x**2 + absolute (|x - centre| - |centre|) - log ln x + entropy x ln x

    Each coefficient is a number, an array, or (on edges) a ``PairData``. But for ``log``, an
    entry at 0 adds nothing, so the pairs outside a support can be left out of the sum.
    """

    linear: Any = 0.0
    quadratic: Any = 0.0
    absolute: Any = 0.0
    centre: Any = 0.0
    log: Any = 0.0
    entropy: Any = 0.0
    lower: Any = -np.inf
    upper: Any = np.inf
    constant: Any = 0.0

    takes_steps = True

    def has(self, name: str) -> bool:
        """Tell whether a coefficient differs from its default anywhere."""
        if isinstance(value := getattr(self, name), float):
            return bool(value != getattr(Separable, name))
        low, high = extent(value)
        return bool(low < getattr(Separable, name) or high > getattr(Separable, name))

    @property
    def is_linear(self) -> bool:
        return not any(map(self.has, _TABLE))

    def at(self, support: Support) -> Separable:
        """Read the per-pair coefficients at ``support``."""
        tables = {k: v.at(support) for k, v in vars(self).items() if isinstance(v, PairData)}
        return replace(self, **tables) if tables else self

    def restricted(self, space: Space, view: View) -> Separable:
        return self.at(space.supports[view.block.graph]) if is_edges(view) else self

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        if self.has("log") or self.has("entropy") or extent(self.lower)[1] > 0:
            return None
        return self.linear + (-1 if extent(self.centre)[1] > 0 else 1) * self.absolute

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        return float(np.abs(subgradient).sum())  # that of all the bounds, moved together

    def take(self, which: Any) -> Separable:
        """Keep some of the entries."""
        arrays = {k: v[which] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    def times(self, factor: float) -> Separable:
        if factor == 1:
            return self
        return replace(self, **{name: factor * getattr(self, name) for name in _FACTORS})

    def plus(self, other: Separable) -> Separable | None:
        """Return the sum, or None if it would need two centres."""
        both_kinked = self.has("absolute") and other.has("absolute")
        if both_kinked and (self.has("centre") or other.has("centre")):
            return None
        return Separable(
            **{name: getattr(self, name) + getattr(other, name) for name in _FACTORS},
            centre=self.centre if self.has("absolute") else other.centre,
            lower=extreme(np.maximum, self.lower, other.lower),
            upper=extreme(np.minimum, self.upper, other.upper),
        )

    def value(self, x: Array) -> float:
        total = self.constant + _dot(self.linear, x) + _dot(self.quadratic, x * x)
        if self.has("absolute"):
            total += _dot(self.absolute, np.abs(x - self.centre) - np.abs(self.centre))
        if self.has("log") or self.has("entropy"):
            if np.any((x <= 0) & (self.log > 0)) or np.any((x < 0) & (self.entropy > 0)):
                return np.inf
            logs = np.log(np.where(x > 0, x, 1.0))
            total += _dot(self.entropy, x * logs) - _dot(self.log, logs)
        return float(total)

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        def entries(flags: Any) -> tuple[Any, Separable]:
            return (x, self) if np.all(flags) else (x[flags], self.take(flags))

        def weighted(factors: Any, values: Any) -> Any:
            if values.ndim == 1:  # one product compiles faster than a multiple of a sum
                return (factors + np.zeros(values.shape)) @ values
            return cp.sum(cp.multiply(factors, values))

        parts: list[Any] = [self.constant]
        if self.has("linear"):
            parts.append(weighted(self.linear, x))
        if self.has("quadratic") and np.ndim(self.quadratic):
            parts.append(weighted(self.quadratic, cp.square(x)))
        elif self.has("quadratic"):
            parts.append(self.quadratic * cp.sum_squares(x))
        if self.has("absolute"):
            u, f = entries(self.absolute > 0)
            parts.append(weighted(f.absolute, cp.abs(u - f.centre if f.has("centre") else u)))
            parts.append(-_dot(f.absolute, np.abs(f.centre) + np.zeros(u.shape)))
        if self.has("log"):
            u, f = entries(self.log > 0)
            parts.append(weighted(-f.log, cp.log(u)))
        if self.has("entropy"):
            u, f = entries(self.entropy > 0)
            parts.append(weighted(-f.entropy, cp.entr(u)))

        # Two opposed inequalities would leave an interior-point solver no interior.
        fixed = np.equal(self.lower, self.upper)
        if np.any(fixed):
            u, f = entries(fixed)
            parts.append(u == f.lower)
        if np.any(bounded := np.isfinite(self.lower) & ~fixed):
            u, f = entries(bounded)
            parts.append(u >= f.lower)
        if np.any(bounded := np.isfinite(self.upper) & ~fixed):
            u, f = entries(bounded)
            parts.append(u <= f.upper)
        return parts

    def prox(self, v: Array, step: Any) -> Array:
        """Return the prox, which also takes one step per entry."""
        if not any(map(self.has, ("centre", "log", "entropy"))):
            shifted = v - step * self.linear
            shrunk = shifted - np.clip(shifted, -step * self.absolute, step * self.absolute)
            return np.clip(shrunk / (1 + 2 * step * self.quadratic), self.lower, self.upper)
        return replace(self, quadratic=self.quadratic + 0.5 / step).minimiser(v / step)

    def minimiser(self, multiplier: Array) -> Array:
        """Return the x that minimises ``f(x) - <multiplier, x>``."""
        from .separable_jit import minimise_each

        linear = np.ravel(self.linear - multiplier)
        x = np.empty(linear.size)
        minimise_each(linear, self.table(), x)
        return x.reshape(multiplier.shape)

    def least_value(self, multiplier: Array) -> float:
        """Return the minimum of ``f(x) - <multiplier, x>``, which is minus the conjugate."""
        x = self.minimiser(multiplier)
        if not np.isfinite(x).all():
            return -np.inf
        return replace(self, linear=self.linear - multiplier).value(x)

    def table(self) -> Array:
        """Lay out the nonlinear coefficients for compiled loops: one row, or one per entry."""
        columns = [getattr(self, name) for name in _TABLE]
        if not any(isinstance(column, np.ndarray) for column in columns):
            return np.array([columns], float)
        return np.column_stack([c.ravel() for c in np.broadcast_arrays(*columns)]).astype(float)

    def violation(self, x: Array, typical: Array) -> float:
        if not ((x < self.lower).any() or (x > self.upper).any()):
            return 0.0
        excess = np.maximum(self.lower - x, x - self.upper)
        broken = excess > 0
        bound = np.clip(x, self.lower, self.upper)[broken]
        return float((excess[broken] / np.maximum(np.abs(bound), np.abs(typical).mean())).max())

    def size(self, x: Array) -> float:
        rates, amounts = np.abs(self.linear) + self.absolute + self.entropy, np.abs(x)
        linear_part = _dot(rates, amounts)
        if np.ndim(rates) and linear_part:
            # A far node that is forced to have an edge costs more than all others together, and
            # would hide their errors. It counts only for its round-off.
            some = np.flatnonzero((rates > 0) & (amounts > 0))
            some = some[:: 1 + some.size // 50_000]
            usual = np.exp(np.average(np.log(rates.flat[some]), weights=amounts.flat[some]))
            linear_part = max(_dot(np.minimum(rates, 100 * usual), amounts), 1e-8 * linear_part)
        # A logarithm counts by its coefficient: its value shifts with the unit.
        logs = _dot(self.log, np.ones(x.shape)) if self.has("log") else 0.0
        return linear_part + _dot(self.quadratic, x * x) + logs

    @property
    def is_barrier(self) -> bool:
        return self.has("log")

    def unit(self, typical: Array) -> Any:
        if self.has("log") and np.all(typical > 0):
            return typical
        return float(np.abs(typical).sum() / max(typical.size, 1)) or 1.0

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        def scaled(name: str, factor: Any) -> Any:
            return factor * getattr(self, name) if self.has(name) else 0.0

        log_unit = np.log(unit)
        return Separable(
            linear=scaled("linear", unit) + scaled("entropy", unit * log_unit),
            quadratic=scaled("quadratic", unit**2),
            absolute=scaled("absolute", unit),
            centre=scaled("centre", 1 / unit),
            log=self.log,
            entropy=scaled("entropy", unit),
            lower=self.lower / unit if self.has("lower") else -np.inf,
            upper=self.upper / unit if self.has("upper") else np.inf,
            constant=self.constant - _dot(self.log, log_unit + np.zeros(x.shape)),
        ).to_cvxpy(x)

    def scale_range(self, x: Array) -> tuple[float, float]:
        def ratio(bound: Any, otherwise: float) -> float:
            used = (bound > 0) & np.isfinite(bound) & (x > 0)
            return (
                float(np.where(used, bound, 0).sum() / x[used].sum()) if used.any() else otherwise
            )

        return ratio(self.lower, 0.0), ratio(self.upper, np.inf)

    def growth(self, direction: Array) -> float:
        moved = direction != 0
        f, step = self.take(moved), direction[moved]
        blocked = np.where(step > 0, np.isfinite(f.upper), np.isfinite(f.lower) | (f.log > 0))
        if np.any(blocked | (f.quadratic > 0) | (f.entropy > 0)):
            return 1.0
        derivative = _dot(f.linear, step) + _dot(f.absolute, np.abs(step))
        return derivative or -float(step.size > 0 and f.has("log"))


def _dot(factors: Any, x: Array) -> float:
    if isinstance(factors, np.ndarray):
        return float(np.vdot(factors, x))
    return float(factors * x.sum()) if factors else 0.0
