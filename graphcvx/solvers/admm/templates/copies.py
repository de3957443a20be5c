"""The terms that get a copy of a shift matrix each, and act on it through their prox."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....algebra.functions import Ball, Function
from ....algebra.program import Program, Term
from ....algebra.separable import Separable
from ....algebra.template_views import Mismatch, RayleighQuotients, quotients
from ....algebra.views import Entries, Matrix, StackedEdges, is_edges
from ....arrays import Array
from ...structure import Kind, Structure
from .iteration_jit import shrink_into_ball
from .program import is_in_graph_step, rotation, split_edge_form


class Copy(ABC):
    """A term as a function of a stack of n x n matrices, one for each of ``matrices``."""

    def __init__(self, term: Term, matrices: list[Matrix]) -> None:
        self.function, self.weight, self.matrices = term.function, term.weight, matrices

    @abstractmethod
    def prox(self, v: Array, step: float) -> Array:
        """Return the prox of the weighted term."""

    @abstractmethod
    def value(self, z: Array) -> float:
        """Return the weighted term's value, at a result of ``prox``."""

    def gradient(self, z: Array) -> Array | float:
        """Return the weighted term's gradient, or 0 if it has none, to warm-start a multiplier."""
        return 0.0


class Rotated(Copy):
    """A template or commutator term, which is entrywise in the basis of the templates."""

    def __init__(self, term: Term, view: Mismatch, program: Program) -> None:
        super().__init__(term, [view.shift])
        self.basis, self.weights = rotation(view, program)
        self.radius = term.function.radius if isinstance(term.function, Ball) else None
        #: By how much the last prox shrank an entry of weight 1.
        self.shrinkage = 0.0
        if self.radius == 0:
            self.weights = 1.0 * (self.weights > 0)
        off_diagonal = self.weights[~np.eye(len(self.basis), dtype=bool)]
        diagonal = self.weights.diagonal()
        #: Whether all entries weigh alike, but for the eigenvalues of the templates in ``free``.
        self.is_plain = (off_diagonal == 1).all() and ((diagonal == 0) | (diagonal == 1)).all()
        self.free = np.ascontiguousarray(self.basis[:, diagonal == 0])

    def prox(self, v: Array, step: float) -> Array:
        V = self.basis
        if not self.is_plain:
            return V @ self._shrunk(V.T @ v[0] @ V, self.weights, step) @ V.T
        # Without weights only the diagonal is special, which halves the products.
        fitted = (self.free * quotients(v[0], self.free)) @ self.free.T
        if self.radius == 0:
            return fitted
        rest = v[0] - fitted
        length = np.sqrt(np.vdot(rest, rest)) + 1e-300
        rest *= self._shrunk(np.array([length]), np.ones(1), step)[0] / length
        return fitted + rest

    def value(self, z: Array) -> float:
        if self.radius is not None:
            return 0.0
        return self.weight * float(np.vdot(self.weights, (self.basis.T @ z[0] @ self.basis) ** 2))

    def gradient(self, z: Array) -> Array | float:
        if self.radius is not None:
            return 0.0
        V = self.basis
        return 2 * self.weight * V @ (self.weights * (V.T @ z[0] @ V)) @ V.T

    def _shrunk(self, x: Array, weights: Array, step: float) -> Array:
        if self.radius is None:
            self.shrinkage = 2 * self.weight * step
            x /= 1 + self.shrinkage * weights
        elif self.radius == 0:
            x -= weights * x
        else:
            self.shrinkage = shrink_into_ball(
                x.ravel(), weights.ravel(), self.radius, self.shrinkage
            )
        return x


class OfQuotients(Copy):
    """A function of v'Sv for orthonormal v, which leaves the rest of S alone."""

    def __init__(self, term: Term, view: RayleighQuotients) -> None:
        super().__init__(term, [view.shift])
        self._templates = view.templates

    def prox(self, v: Array, step: float) -> Array:
        V = self._templates
        before = quotients(v[0], V)
        return v[0] + (V * (self.function.prox(before, self.weight * step) - before)) @ V.T

    def value(self, z: Array) -> float:
        return self.weight * self.function.value(quotients(z[0], self._templates))


class OfMatrix(Copy):
    """A function of the whole matrix."""

    def prox(self, v: Array, step: float) -> Array:
        return self.function.prox(v[0], self.weight * step)

    def value(self, z: Array) -> float:
        return self.weight * self.function.value(z[0])


class OfEdges(Copy):
    """An entrywise function of the weights. The matrix holds each of them twice."""

    def __init__(self, term: Term, graph: int, program: Program) -> None:
        super().__init__(term, [Matrix(graph)])
        self._pairs = program.space.supports[graph].pairs

    def prox(self, v: Array, step: float) -> Array:
        z, (rows, cols) = v[0].copy(), self._pairs
        z[rows, cols] = z[cols, rows] = self.function.prox(z[rows, cols], step / 2)
        return z

    def value(self, z: Array) -> float:
        return self.function.value(z[0][self._pairs])


class Coupled(Copy):
    """A coupling of the weights of all the graphs. The matrices hold each of them twice."""

    def prox(self, v: Array, step: float) -> Array:
        return self.function.prox(v.reshape(len(v), -1), self.weight * step / 2).reshape(v.shape)

    def value(self, z: Array) -> float:
        return self.weight * self.function.value(z.reshape(len(z), -1)) / 2


def copies_of(program: Program) -> Iterator[Copy]:
    """Yield a copy for each term that the graph step leaves out."""
    for term in (term.at(program.space) for term in program.merged):
        view = term.view
        if isinstance(view, Mismatch):
            yield Rotated(term, view, program)
        elif isinstance(view, RayleighQuotients):
            yield OfQuotients(term, view)
        elif isinstance(view, Matrix):
            yield OfMatrix(term, [view])
        elif isinstance(view, StackedEdges):
            yield Coupled(term, [Matrix(g) for g in range(len(program.space.supports))])
    for term in (term for term in program.merged if is_edges(term.view)):
        assert isinstance(term.view, Entries)
        rest: Function | None = term.function
        if isinstance(rest, Separable) and is_in_graph_step(term, program):
            rest = split_edge_form(rest)[1]
        if rest is not None:
            graph = term.view.block.graph
            yield OfEdges(replace(term, function=rest).at(program.space), graph, program)
    # The graph step needs something to stay near.
    rotated = {term.view.shift.graph for term in Structure(program)[Kind.TEMPLATE]}
    for graph in set(range(len(program.space.supports))) - rotated:
        yield OfMatrix(Term(Separable(), Matrix(graph)), [Matrix(graph)])
