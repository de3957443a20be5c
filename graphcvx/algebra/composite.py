"""Functions that are made from other functions, with the prox that follows from theirs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Array
from .functions import Function
from .linear_views import flat, shape_of, unstacked
from .program import Term
from .roots import multiplier_where_zero
from .space import Space
from .support import Support
from .views import View, is_edges, multiply


@dataclass(frozen=True, eq=False)
class OfAffine(Function):
    """``inner(scale * x + offset)``, with x in the given shape. ``scale`` is a number."""

    inner: Function
    scale: float = 1.0
    offset: Any = 0.0
    shape: tuple[int, ...] = (-1,)

    def _argument(self, x: Any) -> Any:
        return self.scale * x.reshape(self.shape, order="C") + self.offset

    def value(self, x: Array) -> float:
        return self.inner.value(self._argument(x))

    def to_cvxpy(self, x: Any) -> Any:
        return self.inner.to_cvxpy(self._argument(x))

    def prox(self, v: Array, step: float) -> Array:
        moved = self.inner.prox(self._argument(v), step * self.scale**2)
        return ((moved - self.offset) / self.scale).reshape(v.shape)

    def violation(self, x: Array, typical: Array) -> float:
        return self.inner.violation(self._argument(x), self._argument(typical))

    def size(self, x: Array) -> float:
        return self.inner.size(self._argument(x))

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        if self.scale < 0 or np.any(self.offset):
            return None
        return 0.0 if self.inner.slope_at_zero(support, typical) == 0 else None

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        return self.inner.multiplier(
            self._argument(x), subgradient.reshape(self.shape) / self.scale
        )

    @property
    def is_barrier(self) -> bool:
        return self.inner.is_barrier

    def cone_order(self, n: int) -> int:
        return self.inner.cone_order(self.shape[0])


@dataclass(frozen=True, eq=False)
class OfTriangle(Function):
    """A function of a symmetric matrix of order n, which is stored as ``triangle`` describes."""

    inner: Function
    n: int

    def _matrix(self, x: Any) -> Any:
        places, factors = triangle(self.n)
        return multiply(factors, x[places])

    def value(self, x: Array) -> float:
        return self.inner.value(self._matrix(x))

    def to_cvxpy(self, x: Any) -> Any:
        return self.inner.to_cvxpy(self._matrix(x))

    def prox(self, v: Array, step: float) -> Array:
        places, factors = triangle(self.n)
        return np.bincount(
            places.ravel(), (factors * self.inner.prox(self._matrix(v), step)).ravel()
        )

    def violation(self, x: Array, typical: Array) -> float:
        return self.inner.violation(self._matrix(x), self._matrix(typical))

    def size(self, x: Array) -> float:
        return self.inner.size(self._matrix(x))

    def cone_order(self, n: int) -> int:
        return self.inner.cone_order(self.n)


@lru_cache(2)
def triangle(n: int) -> tuple[Array, Array]:
    """Return where each entry of a symmetric matrix is stored, and the factor on what is stored.

    Entries off the diagonal are stored once, times the root of 2, which preserves distances.
    """
    places, upper = np.empty((n, n), np.intp), np.triu_indices(n)
    places[upper] = places.T[upper] = np.arange(upper[0].size)
    return places, np.where(np.eye(n, dtype=bool), 1.0, 0.5**0.5)


@dataclass(frozen=True, eq=False)
class OfSpectrum(Function):
    """A symmetric function of a symmetric matrix's eigenvalues, or of singular values.

    Its prox acts on those values alone (Lewis, 1996). ``written`` is its CVXPY form.
    """

    inner: Function
    written: Callable[[Any], Any]
    is_singular: bool = False

    def _decomposed(self, x: Array) -> tuple[Array, Array, Array]:
        if self.is_singular:
            return np.linalg.svd(x, full_matrices=False)
        values, vectors = np.linalg.eigh((x + x.T) / 2)
        return vectors, values, vectors.T

    def _values(self, x: Array) -> Array:
        return np.linalg.svdvals(x) if self.is_singular else np.linalg.eigvalsh(x)

    def value(self, x: Array) -> float:
        return self.inner.value(self._values(x))

    def to_cvxpy(self, x: Any) -> Any:
        return self.written(x)

    def prox(self, v: Array, step: float) -> Array:
        left, values, right = self._decomposed(v)
        return (left * self.inner.prox(values, step)) @ right

    def violation(self, x: Array, typical: Array) -> float:
        if not self.inner.defines("violation"):
            return 0.0
        return self.inner.violation(self._values(x), self._values(typical))

    def size(self, x: Array) -> float:
        return self.inner.size(self._values(x))

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        left, _, right = self._decomposed(x + subgradient)  # they share their vectors
        return self.inner.multiplier(*(np.sum(left * (m @ right.T), 0) for m in (x, subgradient)))

    @property
    def is_barrier(self) -> bool:
        return self.inner.is_barrier

    def cone_order(self, n: int) -> int:
        return 2 * n if self.is_singular else n


@dataclass(frozen=True, eq=False)
class SumOfTerms(Function):
    """The sum of some terms, as one function of their ``Stacked`` views."""

    terms: tuple[Term, ...]
    shapes: tuple[tuple[int, ...], ...] = ()

    def restricted(self, space: Space, view: View) -> SumOfTerms:
        shapes = tuple(shape_of(term.view, space) for term in self.terms)
        return SumOfTerms(tuple(term.at(space) for term in self.terms), shapes)

    def _each(self, x: Any) -> list[tuple[float, Function, Any]]:
        pieces = zip(self.terms, unstacked(x, list(self.shapes)), strict=True)
        return [(term.weight, term.function, piece) for term, piece in pieces]

    def value(self, x: Array) -> float:
        return sum(weight * f.value(piece) for weight, f, piece in self._each(x))

    def to_cvxpy(self, x: Any) -> Any:
        forms = [(weight, f.to_cvxpy(piece)) for weight, f, piece in self._each(x)]
        return sum(
            weight * (sum(form) if isinstance(form, list) else form) for weight, form in forms
        )

    def prox(self, v: Array, step: float) -> Array:
        return np.concatenate([flat(f.prox(x, step * weight)) for weight, f, x in self._each(v)])

    def size(self, x: Array) -> float:
        return sum(weight * f.size(piece) for weight, f, piece in self._each(x))

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        slopes = (
            t.function.slope_at_zero(support, typical) for t in self.terms if is_edges(t.view)
        )
        return 0.0 if all(isinstance(slope, float) and slope >= 0 for slope in slopes) else None

    def cone_order(self, n: int) -> int:
        return max(term.function.cone_order(n) for term in self.terms)


@dataclass(frozen=True, eq=False)
class AtMost(Function):
    """The constraint ``inner(x) <= level``.

    The projection onto it is a prox of ``inner``, whose step is the projection's multiplier.
    """

    inner: Function
    level: float
    _last: list[float] = field(default_factory=lambda: [1.0])

    def restricted(self, space: Space, view: View) -> AtMost:
        return replace(self, inner=self.inner.restricted(space, view))

    def value(self, x: Array) -> float:
        return 0.0

    def to_cvxpy(self, x: Any) -> Any:
        form = self.inner.to_cvxpy(x)
        return (sum(form) if isinstance(form, list) else form) <= self.level

    def prox(self, v: Array, step: float) -> Array:
        return self.inner.prox(v, t) if (t := self._step(v)) else v

    def _step(self, v: Array) -> float:
        if self.inner.value(v) <= self.level:
            return 0.0

        def excess(t: float) -> float:
            return self.inner.value(self.inner.prox(v, t)) - self.level

        self._last[0] = float(np.clip(multiplier_where_zero(excess, self._last[0]), 1e-100, 1e100))
        return self._last[0]

    def violation(self, x: Array, typical: Array) -> float:
        excess = self.inner.value(x) - self.level
        if not 0 < excess < np.inf:
            return max(excess, 0.0)
        return excess / max(min(abs(self.level) or np.inf, self.inner.size(typical)), excess)

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        slope = self.inner.slope_at_zero(support, typical)
        return 0.0 if isinstance(slope, float) and slope >= 0 else None

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        if not (length := np.linalg.norm(subgradient)):
            return 0.0
        t = float((np.linalg.norm(x) or 1.0) / length)
        return self._step(x + t * subgradient) / t if self._is_active(x) else 0.0

    def _is_active(self, x: Array) -> bool:
        return self.level - self.inner.value(x) <= 1e-3 * self.inner.size(x)

    def cone_order(self, n: int) -> int:
        return self.inner.cone_order(n)
