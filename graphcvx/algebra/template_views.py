"""Views of how far the graph shift operator S is from having given eigenvectors (templates)."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .space import Block, Point, Space
from .views import Gradient, Matrix, View, multiply, scatter


class Rotation(NamedTuple):
    """A squared norm written as the sum of ``weights * (basis' S basis)**2``."""

    basis: Array
    #: Symmetric. Its diagonal counts only for eigenvalues that are held at 0.
    weights: Array


class Mismatch(View):
    """Base of the views that vanish when the shift has certain eigenvectors."""

    shift: Matrix

    @abstractmethod
    def rotation(self) -> Rotation:
        """Return the squared norm of this view, in a full orthonormal basis."""


@dataclass(frozen=True, eq=False)
class CommutatorEntries(Mismatch):
    """The entries of CS - SC above the diagonal, scaled to have the norm of the whole."""

    covariance: Array
    shift: Matrix

    def apply(self, point: Point) -> Any:
        product = np.sqrt(2) * self.covariance @ self.shift.apply(point)
        return (product - product.T)[np.triu_indices(point.space.n, 1)]

    def adjoint(self, space: Space, y: Array) -> Gradient:
        upper = np.zeros((space.n, space.n))
        upper[np.triu_indices(space.n, 1)] = np.sqrt(2) * y
        return self.shift.adjoint(space, self.covariance @ (upper - upper.T))

    def rotation(self) -> Rotation:
        values, vectors = np.linalg.eigh(self.covariance)
        return Rotation(vectors, (values[:, None] - values) ** 2)

    def nonzeros(self, space: Space) -> int:
        return space.n * self.shift.nonzeros(space)


@dataclass(frozen=True, eq=False)
class TemplateResidual(Mismatch):
    """SV - V diag(eigenvalues), whose part within the span of V may be weighted."""

    templates: Array
    weights: Array | None
    shift: Matrix
    eigenvalues: Block

    def apply(self, point: Point) -> Any:
        V, (n, k) = self.templates, self.templates.shape
        spread = scatter(k * k, [np.arange(k) * (k + 1)], [1.0]) @ point[self.eigenvalues]
        moved = self.shift.apply(point) @ V
        if self.weights is None:
            return moved - V @ spread.reshape((k, k), order="C")
        inside = V.T @ moved
        weighted = multiply(self.weights, inside - spread.reshape((k, k), order="C"))
        return V @ weighted if k == n else moved + V @ (weighted - inside)

    def adjoint(self, space: Space, y: Array) -> Gradient:
        V = self.templates
        inside = V.T @ y
        weighted = inside if self.weights is None else self.weights * inside
        of_shift = self.shift.adjoint(space, (y + V @ (weighted - inside)) @ V.T)
        return {**of_shift, self.eigenvalues: -np.diag(weighted)}

    def nonzeros(self, space: Space) -> int:
        per_entry = self.templates.shape[1] if self.weights is None else self.templates.size
        return per_entry * self.shift.nonzeros(space)

    def rotation(self) -> Rotation:
        V, (n, k) = self.templates, self.templates.shape
        weights = np.zeros((n, n))
        weights[:, :k] = 1.0
        if self.weights is not None:
            weights[:k, :k] = self.weights**2
        basis = V if k == n else np.hstack([V, np.linalg.qr(V, "complete").Q[:, k:]])
        return Rotation(basis, (weights + weights.T) / 2)


@dataclass(frozen=True, eq=False)
class SpectrumResidual(Mismatch):
    """S - V diag(eigenvalues) V', for a full basis V: its upper triangle, with the same norm.

    It is a rotation of the unweighted ``TemplateResidual``, and far sparser as a linear map.
    """

    templates: Array
    shift: Matrix
    eigenvalues: Block

    def apply(self, point: Point) -> Any:
        V, spectrum, (upper, scale) = self.templates, point[self.eigenvalues], self._triangle()
        if point.is_numeric:  # the table of outer products has n**3 / 2 entries
            return scale * (self.shift.apply(point) - (V * spectrum) @ V.T)[upper]
        outer = scale[:, None] * V[upper[0]] * V[upper[1]]
        return multiply(scale, self.shift.apply(point)[upper]) - outer @ spectrum

    def adjoint(self, space: Space, y: Array) -> Gradient:
        V, (upper, scale) = self.templates, self._triangle()
        matrix = np.zeros((space.n, space.n))
        matrix[upper] = scale * y
        return {**self.shift.adjoint(space, matrix), self.eigenvalues: -quotients(matrix, V)}

    def nonzeros(self, space: Space) -> int:
        return space.n**3 // 2 + self.shift.nonzeros(space)

    def rotation(self) -> Rotation:
        return Rotation(self.templates, np.ones(self.templates.shape))

    def _triangle(self) -> tuple[tuple[Array, Array], Array]:
        rows, cols = np.triu_indices(len(self.templates))
        return (rows, cols), np.where(rows == cols, 1.0, np.sqrt(2))


@dataclass(frozen=True, eq=False)
class RayleighQuotients(View):
    """v'Sv for each template v: its eigenvalue, if it is an eigenvector."""

    templates: Array
    shift: Matrix

    def apply(self, point: Point) -> Any:
        return quotients(self.shift.apply(point), self.templates)

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return self.shift.adjoint(space, (self.templates * y) @ self.templates.T)

    def nonzeros(self, space: Space) -> int:
        return self.templates.shape[1] * self.shift.nonzeros(space)


def quotients(matrix: Any, vectors: Array) -> Any:
    """Return the diagonal of ``vectors' matrix vectors``."""
    return np.ones(len(vectors)) @ multiply(vectors, matrix @ vectors)
