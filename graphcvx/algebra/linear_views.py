"""General linear maps of other views, into which a user's CVXPY code is read.

None of them depends on which pairs a point lists, so column generation can leave pairs out.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import reduce
from math import prod
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array
from .pairdata import PairData, SparsePairs
from .space import Point, Space
from .support import Support
from .views import Costs, Degrees, Gradient, View, is_edges, summed


@dataclass(frozen=True, eq=False)
class Functionals(View):
    """A few linear functionals, such as the total weight between two groups of nodes."""

    rows: tuple[Costs, ...]

    def apply(self, point: Point) -> Any:
        values = {view: flat(view.apply(point)) for row in self.rows for view in row}
        sums = [
            sum((flat(self._read(k, view, point.space)) @ values[view] for view in row), 0.0)
            for k, row in enumerate(self.rows)
        ]
        if point.is_numeric:
            return np.array(sums)
        import cvxpy as cp

        return cp.hstack(sums)

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return summed(
            view.adjoint(space, y[k] * self._read(k, view, space))
            for k, row in enumerate(self.rows)
            for view in row
        )

    def nonzeros(self, space: Space) -> int:
        return sum(view.nonzeros(space) for row in self.rows for view in row)

    def costs(self, space: Space, y: Array) -> Costs:
        return summed(
            {view: factor * cost} if is_edges(view) else view.costs(space, factor * cost)
            for factor, row in zip(y.tolist(), self.rows, strict=True)
            for view, cost in row.items()
        )

    def _read(self, k: int, view: View, space: Space) -> Array:
        """Return one row's coefficients on a view. Those on the edges are kept with their pairs."""
        cost = self.rows[k][view]
        if not is_edges(view):
            return cost
        support = space.supports[view.block.graph]
        if not isinstance(cost, PairData):
            return np.full(len(support), cost)
        if cost not in support.memo:
            support.memo[cost] = cost.at(support)
        return support.memo[cost]


class Triplets(NamedTuple):
    """A sparse matrix that multiplies a flattened view. On edges, a column is a pair's key."""

    rows: Array
    cols: Array
    values: Array


class _Built(NamedTuple):
    """The matrix on one view, of this shape, for the pairs that were last used."""

    supports: tuple[Support, ...]
    shape: tuple[int, ...]
    matrix: Any
    transposed: Any


@dataclass(frozen=True, eq=False)
class SparseMap(View):
    """A sum of sparse matrices times flattened views, in a given shape."""

    parts: dict[View, Triplets]
    shape: tuple[int, ...]
    _built: dict[View, _Built] = field(default_factory=dict)

    def apply(self, point: Point) -> Any:
        images = (
            self._matrices(view, point.space).matrix @ flat(view.apply(point))
            for view in self.parts
        )
        return reduce(add, images).reshape(self.shape, order="C")

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return summed(view.adjoint(space, self._pulled(view, space, y)) for view in self.parts)

    def nonzeros(self, space: Space) -> int:
        inner = (view.nonzeros(space) for view in self.parts if not is_edges(view))
        return prod(self.shape) + sum(part.rows.size for part in self.parts.values()) + sum(inner)

    def costs(self, space: Space, y: Array) -> Costs:
        return summed(
            {view: pair_sums(space.n, cols, values * y.ravel()[rows])}
            if is_edges(view)
            else view.costs(space, self._pulled(view, space, y))
            for view, (rows, cols, values) in self.parts.items()
        )

    def _pulled(self, view: View, space: Space, y: Array) -> Array:
        built = self._matrices(view, space)
        return (built.transposed @ y.ravel()).reshape(built.shape)

    def _matrices(self, view: View, space: Space) -> _Built:
        built = self._built.get(view)
        if built is None or (is_edges(view) and built.supports != space.supports):
            (rows, cols, values), shape = self.parts[view], shape_of(view, space)
            if is_edges(view):
                cols, found = space.supports[view.block.graph].locate(Support(space.n, cols))
                rows, values = rows[found], values[found]
            matrix = sparse.csr_array((values, (rows, cols)), (prod(self.shape), prod(shape)))
            built = self._built[view] = _Built(space.supports, shape, matrix, matrix.T.tocsr())
        return built


@dataclass(frozen=True)
class Stacked(View):
    """Multiples of views, flattened and joined into one vector."""

    parts: tuple[tuple[float, View], ...]

    def apply(self, point: Point) -> Any:
        values = [factor * flat(view.apply(point)) for factor, view in self.parts]
        if point.is_numeric:
            return np.concatenate(values)
        import cvxpy as cp

        return cp.hstack(values)

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return summed(view.adjoint(space, factor * x) for factor, view, x in self.split(space, y))

    def nonzeros(self, space: Space) -> int:
        return sum(view.nonzeros(space) for _, view in self.parts)

    def split(self, space: Space, y: Array) -> list[tuple[float, View, Array]]:
        """Return each factor and view, with its share of ``y``."""
        shares = unstacked(y, [shape_of(view, space) for _, view in self.parts])
        return [(factor, view, x) for (factor, view), x in zip(self.parts, shares, strict=True)]


def parts_of(view: View) -> tuple[tuple[float, View], ...]:
    """Return what a stacked view is made of. Any other is its own one part."""
    return view.parts if isinstance(view, Stacked) else ((1.0, view),)


def shape_of(view: View, space: Space) -> tuple[int, ...]:
    if is_edges(view):
        return (len(space.supports[view.block.graph]),)
    if isinstance(view, Degrees):
        return (space.n,)
    if isinstance(view, Stacked):
        return (sum(prod(shape_of(part, space)) for _, part in view.parts),)
    return view.apply(_without_pairs(space).zeros()).shape


def _without_pairs(space: Space) -> Space:
    return Space(tuple(~Support.complete(space.n) for _ in space.supports), space.others)


def flat(x: Any) -> Any:
    """Flatten an array or a CVXPY expression, row by row."""
    return x if x.ndim == 1 else x.reshape((x.size,), order="C")


def unstacked(x: Any, shapes: list[tuple[int, ...]]) -> list[Any]:
    """Cut a vector, or a CVXPY expression, into consecutive pieces of these shapes."""
    pieces, start = [], 0
    for shape in shapes:
        pieces.append(x[start : (start := start + prod(shape))].reshape(shape, order="C"))
    return pieces


def pair_sums(n: int, keys: Array, values: Array) -> SparsePairs:
    """Return the table that adds up the values given for each pair's key."""
    distinct, which = np.unique(keys, return_inverse=True)
    return SparsePairs(Support(n, distinct), np.bincount(which, values, distinct.size))
