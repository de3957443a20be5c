"""Linear maps from the blocks to the arguments of functions.

``apply`` takes a point of arrays or of CVXPY expressions, so it is the CVXPY form too.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Literal, TypeGuard

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.memory import require_memory
from .pairdata import on_all_of
from .space import DIAGONAL, WEIGHTS, Block, Point, Space

Gradient = dict[Block, Array]
#: A linear function, as a coefficient on each entry of some views: a number, an array or, on the
#: edges, a ``PairData``.
Costs = dict["View", Any]


class View(ABC):
    """A linear map of the variable (affine only for a matrix with a unit diagonal)."""

    @abstractmethod
    def apply(self, point: Point) -> Any:
        """Return the view of ``point``."""

    @abstractmethod
    def adjoint(self, space: Space, y: Array) -> Gradient:
        """Return the gradient of ``<y, apply(point)>``, for the blocks that the view reads."""

    @abstractmethod
    def nonzeros(self, space: Space) -> int:
        """Estimate the entries of this map as a sparse matrix, without building it."""

    def costs(self, space: Space, y: Array) -> Costs:
        """Return the adjoint, as costs. Where it can, a view does so without listing the pairs."""
        return {
            Entries(block): on_all_of(space.supports[block.graph], x)
            if block.name == WEIGHTS
            else x
            for block, x in self.adjoint(space, y).items()
        }


@dataclass(frozen=True)
class Entries(View):
    """One block as it is."""

    block: Block

    def apply(self, point: Point) -> Any:
        return point[self.block]

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return {self.block: y}

    def nonzeros(self, space: Space) -> int:
        return space.sizes[self.block]


def edges(graph: int = 0) -> Entries:
    """The weight of each allowed pair i < j."""
    return Entries(Block(WEIGHTS, graph))


def is_edges(view: View | None) -> TypeGuard[Entries]:
    """Tell whether a view is the weights of some graph."""
    return isinstance(view, Entries) and view.block.name == WEIGHTS


@dataclass(frozen=True)
class Degrees(View):
    """Each node's summed weights."""

    graph: int = 0

    def apply(self, point: Point) -> Any:
        support, weights = point.space.supports[self.graph], edges(self.graph).apply(point)
        if isinstance(weights, np.ndarray):
            return support.node_sums(weights)
        return scatter(support.n, support.pairs, (1.0, 1.0)) @ weights

    def adjoint(self, space: Space, y: Array) -> Gradient:
        rows, cols = space.supports[self.graph].pairs
        return {Block(WEIGHTS, self.graph): y[rows] + y[cols]}

    def nonzeros(self, space: Space) -> int:
        return 2 * len(space.supports[self.graph])

    def costs(self, space: Space, y: Array) -> Costs:
        return {self: y}


@dataclass(frozen=True)
class Total(View):
    """A multiple of the sum of a block, as a vector of length one."""

    block: Block
    factor: float = 1.0

    def apply(self, point: Point) -> Any:
        return np.full((1, self.nonzeros(point.space)), self.factor) @ point[self.block]

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return {self.block: np.full(self.nonzeros(space), self.factor * y[0])}

    def nonzeros(self, space: Space) -> int:
        return space.sizes[self.block]

    def costs(self, space: Space, y: Array) -> Costs:
        return {Entries(self.block): self.factor * float(y[0])}


def total_weight(graph: int = 0) -> Total:
    """The sum of all entries of W, which counts each pair twice."""
    return Total(Block(WEIGHTS, graph), 2.0)


@dataclass(frozen=True)
class Matrix(View):
    """W if the diagonal is "zero"; otherwise that diagonal minus W."""

    graph: int = 0
    diagonal: Literal["zero", "degrees", "unit", "free"] = "zero"

    def apply(self, point: Point) -> Any:
        n, support = point.space.n, point.space.supports[self.graph]
        remedy = "Use fewer nodes; in Custom, use g.weights or g.degrees."
        require_memory(16 * n**2, f"A matrix on {n:,} nodes", remedy)
        if point.is_numeric:  # far quicker than building the sparse lifts
            weights = point[Block(WEIGHTS, self.graph)]
            matrix, (rows, cols) = np.zeros((n, n)), support.pairs
            matrix[rows, cols] = matrix[cols, rows] = (
                weights if self.diagonal == "zero" else -weights
            )
            if self.diagonal == "free":
                np.fill_diagonal(matrix, point[Block(DIAGONAL, self.graph)])
            elif self.diagonal != "zero":
                np.fill_diagonal(
                    matrix, 1.0 if self.diagonal == "unit" else support.node_sums(weights)
                )
            return matrix
        flat = reduce(add, (lift @ point[b] for b, lift in self._lifts(point.space).items()))
        matrix = flat.reshape((n, n), order="C")
        return matrix + np.eye(n) if self.diagonal == "unit" else matrix

    def adjoint(self, space: Space, y: Array) -> Gradient:
        support, on = space.supports[self.graph], y.diagonal()
        off = (y + y.T).take(support.keys) * (1 if self.diagonal == "zero" else -1)
        if self.diagonal == "degrees":
            off += on[support.pairs[0]] + on[support.pairs[1]]
        gradient = {Block(WEIGHTS, self.graph): off}
        return gradient | ({Block(DIAGONAL, self.graph): on} if self.diagonal == "free" else {})

    def nonzeros(self, space: Space) -> int:
        return space.n**2 + 2 * len(space.supports[self.graph])

    def _lifts(self, space: Space) -> dict[Block, sparse.csc_array]:
        """Return the sparse matrices that map each block to the flattened matrix."""
        n, (rows, cols) = space.n, space.supports[self.graph].pairs
        places = [rows * n + cols, cols * n + rows]
        signs = [1.0, 1.0] if self.diagonal == "zero" else [-1.0, -1.0]
        if self.diagonal == "degrees":
            places += [rows * (n + 1), cols * (n + 1)]
            signs += [1.0, 1.0]
        lifts = {Block(WEIGHTS, self.graph): scatter(n * n, places, signs)}
        if self.diagonal == "free":
            lifts[Block(DIAGONAL, self.graph)] = scatter(n * n, [np.arange(n) * (n + 1)], [1.0])
        return lifts


@dataclass(frozen=True)
class SelfLoops(View):
    """What a free diagonal has beyond the degrees, and beyond any shared ``ridge``."""

    graph: int = 0
    ridge: Block | None = None

    def apply(self, point: Point) -> Any:
        loops = point[Block(DIAGONAL, self.graph)] - Degrees(self.graph).apply(point)
        return loops - point[self.ridge][0] if self.ridge else loops

    def adjoint(self, space: Space, y: Array) -> Gradient:
        gradient = {**Degrees(self.graph).adjoint(space, -y), Block(DIAGONAL, self.graph): y}
        return gradient | ({self.ridge: -y.sum(keepdims=True)} if self.ridge else {})

    def nonzeros(self, space: Space) -> int:
        return 2 * space.n + Degrees(self.graph).nonzeros(space)


@dataclass(frozen=True)
class Symmetric(View):
    """A block of n * n numbers as a matrix, averaged with its transpose."""

    block: Block

    def apply(self, point: Point) -> Any:
        matrix = point[self.block].reshape((point.space.n,) * 2, order="C")
        return (matrix + matrix.T) / 2

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return {self.block: (y + y.T).ravel() / 2}

    def nonzeros(self, space: Space) -> int:
        return 2 * space.n**2


@dataclass(frozen=True, eq=False)
class Combination(View):
    """A sum of multiples of views."""

    parts: tuple[tuple[float, View], ...]

    def apply(self, point: Point) -> Any:
        return reduce(add, (factor * view.apply(point) for factor, view in self.parts))

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return summed([view.adjoint(space, factor * y) for factor, view in self.parts])

    def nonzeros(self, space: Space) -> int:
        return sum(view.nonzeros(space) for _, view in self.parts)


@dataclass(frozen=True, eq=False)
class LeftProduct(View):
    """A constant matrix times a matrix view."""

    left: Any
    inner: View

    def apply(self, point: Point) -> Any:
        return self.left @ self.inner.apply(point)

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return self.inner.adjoint(space, self.left.T @ y)

    def nonzeros(self, space: Space) -> int:
        return self.inner.nonzeros(space) * max(1, self.left.size // self.left.shape[1])


@dataclass(frozen=True, eq=False)
class LaplacianProduct(LeftProduct):
    """X L, which few pairs give without an n x n matrix."""

    inner: Matrix

    def apply(self, point: Point) -> Any:
        support = point.space.supports[self.inner.graph]
        if not point.is_numeric or 16 * len(support) > support.n**2:
            return super().apply(point)
        weights = edges(self.inner.graph).apply(point)
        return self.left * support.node_sums(weights) - self.left @ support.matrix(weights)


@dataclass(frozen=True)
class StackedEdges(View):
    """A matrix with one row per graph and one column per pair that any graph allows."""

    def apply(self, point: Point) -> Any:
        union, places = point.space.union
        weights = [point[Block(WEIGHTS, graph)] for graph in range(len(places))]
        if point.is_numeric:
            stacked = np.zeros((len(places), len(union)))
            for row, at, x in zip(stacked, places, weights, strict=True):
                row[at] = x
            return stacked
        import cvxpy as cp

        lifts = (scatter(len(union), [at], [1.0]) for at in places)
        return cp.vstack([lift @ x for lift, x in zip(lifts, weights, strict=True)])

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return {Block(WEIGHTS, graph): y[graph, at] for graph, at in enumerate(space.union[1])}

    def nonzeros(self, space: Space) -> int:
        return sum(map(len, space.supports))


def multiply(constant: Any, x: Any) -> Any:
    """Multiply entry by entry, whether ``x`` is an array or a CVXPY expression."""
    if isinstance(x, np.ndarray) or np.ndim(constant) == 0:
        return constant * x
    import cvxpy as cp

    return cp.multiply(constant, x)


def scatter(size: int, places: Any, signs: Any) -> sparse.csc_array:
    """Build the matrix whose column k has ``signs[t]`` in row ``places[t][k]``."""
    count = len(places[0])
    entries = (np.tile(signs, count), np.ravel(places, "F"), len(signs) * np.arange(count + 1))
    return sparse.csc_array(entries, shape=(size, count))


def summed(parts: Iterable[Mapping[Any, Any]]) -> dict[Any, Any]:
    """Add up gradients, or costs."""
    total: dict[Any, Any] = {}
    for part in parts:
        for key, values in part.items():
            total[key] = total[key] + values if key in total else values
    return total
