"""Views of how far the shift is from having given eigenvectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .space import Block, Point, Space
from .support import Array
from .views import Gradient, Matrix, View, multiply, scatter


@dataclass(frozen=True, eq=False)
class CommutatorEntries(View):
    """The entries of CS - SC above the diagonal; those below are their negatives."""

    covariance: Array
    shift: Matrix

    def apply(self, point: Point) -> Any:
        product = self.covariance @ self.shift.apply(point)
        return (product - product.T)[np.triu_indices(point.space.n, 1)]

    def adjoint(self, space: Space, y: Array) -> Gradient:
        upper = np.zeros((space.n, space.n))
        upper[np.triu_indices(space.n, 1)] = y
        return self.shift.adjoint(space, self.covariance @ (upper - upper.T))

    def nonzeros(self, space: Space) -> int:
        return space.n * self.shift.nonzeros(space)


@dataclass(frozen=True, eq=False)
class TemplateResidual(View):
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


@dataclass(frozen=True, eq=False)
class SpectrumResidual(View):
    """S - V diag(eigenvalues) V', for a full basis V: its upper triangle, with the same norm.

    It is a rotation of the unweighted ``TemplateResidual``, and far sparser as a linear map.
    """

    templates: Array
    shift: Matrix
    eigenvalues: Block

    def apply(self, point: Point) -> Any:
        upper, scale, outer = self._parts()
        shift = self.shift.apply(point)[upper]
        return multiply(scale, shift) - outer @ point[self.eigenvalues]

    def adjoint(self, space: Space, y: Array) -> Gradient:
        upper, scale, outer = self._parts()
        matrix = np.zeros((space.n, space.n))
        matrix[upper] = scale * y
        return {**self.shift.adjoint(space, matrix), self.eigenvalues: -outer.T @ y}

    def nonzeros(self, space: Space) -> int:
        return space.n**3 // 2 + self.shift.nonzeros(space)

    def _parts(self) -> tuple[tuple[Array, Array], Array, Array]:
        rows, cols = np.triu_indices(len(self.templates))
        scale = np.where(rows == cols, 1.0, np.sqrt(2))
        return (rows, cols), scale, scale[:, None] * self.templates[rows] * self.templates[cols]
