"""Views of the coefficients of one regression per node."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from .space import Block, Point, Space
from .views import Entries, Gradient, View, multiply, scatter

#: The free coefficients of the first graph, node after node.
COEFFICIENTS = Entries(Block("coefficients"))


@dataclass(frozen=True, eq=False)
class Coefficients(View):
    """The matrix with one row per feature and one column per node that is regressed.

    Features come in layers, such as lags, and each layer has one group of features per node.
    ``allowed[l, i, j]`` tells whether node j may use node i's group in layer l.
    """

    allowed: Array
    #: The number of features in each group, layer after layer, unless all have one.
    widths: Array | None = None
    graph: int = 0

    @property
    def entries(self) -> Entries:
        return Entries(COEFFICIENTS.block._replace(graph=self.graph))

    @cached_property
    def used(self) -> Array:
        """Flags the groups that each node uses, one row per node."""
        return _by_node(self.allowed).copy()

    @cached_property
    def free(self) -> Array:
        """Flags the features that each node uses, one row per node."""
        return self.used if self.widths is None else np.repeat(self.used, self.widths, axis=1)

    def listed(self, table: Array) -> Array:
        """Return one number per allowed group, from a table shaped like ``allowed``."""
        return _by_node(table)[self.used]

    def layers(self, x: Array) -> Array:
        """Shape this view's matrix like ``allowed``, with the length of each group."""
        lengths = x if self.widths is None else group_lengths(x.T, self.widths).T
        return lengths.reshape(self.allowed.shape)

    def apply(self, point: Point) -> Any:
        values = self.entries.apply(point)
        if isinstance(values, np.ndarray):
            return placed(self.free, values, 0.0).T
        lift = scatter(self.free.size, [np.flatnonzero(self.free)], [1.0])
        return (lift @ values).reshape(self.free.shape, order="C").T

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return {self.entries.block: y.T[self.free]}

    def nonzeros(self, space: Space) -> int:
        return int(self.free.size * self.free.shape[1])  # a loss multiplies it by a dense matrix


@dataclass(frozen=True, eq=False)
class FirstLayer(View):
    """The square matrix of the first layer's coefficients, where ``kept``."""

    coefficients: Coefficients
    kept: Array

    def apply(self, point: Point) -> Any:
        return multiply(1.0 * self.kept, self.coefficients.apply(point)[: len(self.kept)])

    def adjoint(self, space: Space, y: Array) -> Gradient:
        padded = np.zeros(self.coefficients.free.T.shape)
        padded[: len(y)] = self.kept * y
        return self.coefficients.adjoint(space, padded)

    def nonzeros(self, space: Space) -> int:
        return int(self.kept.size)


@dataclass(frozen=True, eq=False)
class StackedArcs(View):
    """A matrix with one row per graph and one column per ordered pair."""

    graphs: tuple[FirstLayer, ...]

    def apply(self, point: Point) -> Any:
        rows = [graph.apply(point).flatten(order="C") for graph in self.graphs]
        if point.is_numeric:
            return np.array(rows)
        import cvxpy as cp

        return cp.vstack(rows)

    def adjoint(self, space: Space, y: Array) -> Gradient:
        squares = zip(self.graphs, y.reshape(-1, space.n, space.n), strict=True)
        return {b: x for graph, part in squares for b, x in graph.adjoint(space, part).items()}

    def nonzeros(self, space: Space) -> int:
        return len(self.graphs) * space.n**2


def placed(flags: Array, values: Any, elsewhere: float) -> Array:
    """Return an array like ``flags`` that holds ``values`` where they are set."""
    table = np.full(flags.shape, elsewhere)
    table[flags] = values
    return table


def group_lengths(x: Array, widths: Array) -> Array:
    """Return the Euclidean norms of consecutive groups along the last axis."""
    return np.sqrt(np.add.reduceat(x * x, np.cumsum(widths) - widths, axis=-1))


def _by_node(table: Array) -> Array:
    return table.reshape(-1, table.shape[-1]).T
