"""One number per pair of nodes, computed only for the pairs that are read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from .support import Support


class PairData(ABC):
    """A symmetric table over pairs. Tables add, and scale by numbers, without being read."""

    __array_ufunc__ = None  # so that NumPy scalars defer to the operators below

    @abstractmethod
    def at(self, support: Support) -> Array:
        """Return the values at the pairs of ``support``."""

    @abstractmethod
    def extent(self) -> tuple[float, float]:
        """Return cheap bounds on the least and the greatest value."""

    def _as_sum(self) -> WeightedSum:
        return WeightedSum(0.0, ((1.0, self),))

    def __add__(self, other: PairData | float) -> PairData:
        mine = self._as_sum()
        if not isinstance(other, PairData):
            return WeightedSum(mine.constant + other, mine.parts)
        theirs = other._as_sum()
        return WeightedSum(mine.constant + theirs.constant, mine.parts + theirs.parts)

    def __mul__(self, factor: float) -> PairData | float:
        if factor == 0:
            return 0.0
        mine = self._as_sum()
        return WeightedSum(factor * mine.constant, tuple((factor * w, p) for w, p in mine.parts))

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True, eq=False)
class DensePairs(PairData):
    """The upper triangle of a square array."""

    matrix: Array

    def at(self, support: Support) -> Array:
        return self.matrix[support.pairs]

    def extent(self) -> tuple[float, float]:
        return self._extent

    @cached_property
    def _extent(self) -> tuple[float, float]:
        values = self.matrix[~np.tri(len(self.matrix), dtype=bool)]
        return values.min(), values.max()


@dataclass(frozen=True, eq=False)
class SparsePairs(PairData):
    """``values`` on ``support``, and one number elsewhere."""

    support: Support
    values: Array
    elsewhere: float = 0.0

    def at(self, support: Support) -> Array:
        if support is self.support:
            return self.values
        if self in support.memo:
            return support.memo[self]
        values = np.full(len(support), self.elsewhere)
        wanted, stored = support.locate(self.support)
        values[wanted] = self.values[stored]
        return values

    def extent(self) -> tuple[float, float]:
        return self._extent

    @cached_property
    def _extent(self) -> tuple[float, float]:
        other = self.values[0] if self.support.is_complete else self.elsewhere
        return self.values.min(initial=other), self.values.max(initial=other)


@dataclass(frozen=True, eq=False)
class OuterPairs(PairData):
    """The sum of u_i v_j + u_j v_i, over the rows u of ``left`` and v of ``right``."""

    left: Array
    right: Array

    def at(self, support: Support) -> Array:
        (rows, cols), values = support.pairs, np.zeros(len(support))
        for u, v in zip(self.left, self.right, strict=True):
            values += u[rows] * v[cols] + u[cols] * v[rows]
        return values

    def extent(self) -> tuple[float, float]:
        return self._extent

    @cached_property
    def _extent(self) -> tuple[float, float]:
        u, v = (np.array([x.min(axis=1), x.max(axis=1)]) for x in (self.left, self.right))
        corners = 2 * (u[:, None] * v).reshape(4, -1)
        return corners.min(axis=0).sum(), corners.max(axis=0).sum()


@dataclass(frozen=True, eq=False)
class WeightedSum(PairData):
    """A constant plus multiples of other tables."""

    constant: float
    parts: tuple[tuple[float, PairData], ...]

    def at(self, support: Support) -> Array:
        (weight, first), *others = self.parts
        total = weight * first.at(support)
        for weight, part in others:
            total += weight * part.at(support)
        if self.constant:
            total += self.constant
        return total

    def extent(self) -> tuple[float, float]:
        ends = np.sort([weight * np.array(part.extent()) for weight, part in self.parts])
        low, high = self.constant + ends.sum(axis=0)
        return low, high

    def _as_sum(self) -> WeightedSum:
        return self


@dataclass(frozen=True, eq=False)
class _Extreme(PairData):
    pick: np.ufunc
    first: Any
    second: Any

    def at(self, support: Support) -> Array:
        return self.pick(read(self.first, support), read(self.second, support))

    def extent(self) -> tuple[float, float]:
        low, high = self.pick(extent(self.first), extent(self.second))
        return low, high


def extreme(pick: np.ufunc, first: Any, second: Any) -> Any:
    """Apply ``np.maximum`` or ``np.minimum`` to numbers, arrays or tables."""
    if not isinstance(first, PairData) and not isinstance(second, PairData):
        return pick(first, second)
    for one, other in ((first, second), (second, first)):
        worst = -pick.reduce(np.negative(extent(one)))
        if pick.reduce([worst, *extent(other)]) == worst:
            return one
    return _Extreme(pick, first, second)


def read(data: Any, support: Support) -> Any:
    """Read a table at ``support``; numbers and arrays pass through."""
    return data.at(support) if isinstance(data, PairData) else data


def on_all_of(support: Support, values: Array) -> SparsePairs:
    """Return the table of a value for each allowed pair. Its extent is that of the values."""
    return SparsePairs(support, values, values[0] if values.size else 0.0)


def square_table(data: Any, support: Support, outside: float) -> Array:
    """Return the symmetric matrix of ``data``; for one number on all pairs, a 1 x 1 matrix."""
    values = read(data, support)
    if np.ndim(values) == 0 and support.is_complete:
        return np.full((1, 1), values, float)
    matrix, (rows, cols) = np.full((support.n, support.n), outside), support.pairs
    matrix[rows, cols] = matrix[cols, rows] = values
    return matrix


def extent(data: Any) -> tuple[float, float]:
    """Bound the values of a number, an array or a table."""
    if isinstance(data, PairData):
        return data.extent()
    if isinstance(data, np.ndarray):
        return data.min(initial=np.inf), data.max(initial=-np.inf)
    return data, data


def summands(data: Any) -> tuple[float, tuple[tuple[float, PairData], ...]]:
    """Split a number or a table into a constant and multiples of other tables."""
    if not isinstance(data, PairData):
        return data, ()
    total = data._as_sum()
    return total.constant, total.parts


def exceptions(data: Any, n: int) -> Support:
    """Return the pairs at which the sparse parts of a table have entries."""
    if isinstance(data, SparsePairs):
        return data.support
    inner = [part for _, part in data.parts] if isinstance(data, WeightedSum) else []
    inner += [data.first, data.second] if isinstance(data, _Extreme) else []
    return reduce(or_, (exceptions(part, n) for part in inner), ~Support.complete(n))


def without_exceptions(data: Any) -> Any:
    """Return what a table is at all other pairs."""
    if isinstance(data, WeightedSum):
        return sum((w * without_exceptions(part) for w, part in data.parts), data.constant)
    if isinstance(data, _Extreme):
        return extreme(data.pick, without_exceptions(data.first), without_exceptions(data.second))
    return data.elsewhere if isinstance(data, SparsePairs) else data


def pair_table(matrix: Any, combine: np.ufunc) -> PairData:
    """Make a table of ``combine(matrix[i, j], matrix[j, i])`` from a dense or sparse matrix."""
    if not sparse.issparse(matrix):
        with np.errstate(invalid="ignore"):  # the diagonal is never read, and may be anything
            return DensePairs(combine(matrix, matrix.T))
    support = Support.of(matrix.shape[0], *matrix.nonzero())
    rows, cols = support.pairs
    values = combine(matrix[rows, cols], matrix[cols, rows]) if len(support) else np.empty(0)
    return SparsePairs(support, values)
