"""The view that ties a graph to a diffusion matrix with known eigenvectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from .space import Block, Point, Space
from .views import Gradient, Matrix, View


@dataclass(frozen=True, eq=False)
class DiffusionExcess(View):
    """The upper triangle of V diag(eigenvalues) V' - W. Its diagonal holds the self-loops."""

    templates: Array
    eigenvalues: Block

    def apply(self, point: Point) -> Any:
        V, values, upper = self.templates, point[self.eigenvalues], np.triu_indices(point.space.n)
        W = Matrix(self.eigenvalues.graph).apply(point)
        if point.is_numeric:
            return ((V * values) @ V.T - W)[upper]
        return (V[upper[0]] * V[upper[1]]) @ values - W[upper]

    def adjoint(self, space: Space, y: Array) -> Gradient:
        V, matrix = self.templates, np.zeros((space.n, space.n))
        matrix[np.triu_indices(space.n)] = y
        of_weights = Matrix(self.eigenvalues.graph).adjoint(space, -matrix)
        return {**of_weights, self.eigenvalues: (matrix @ V * V).sum(axis=0)}

    def nonzeros(self, space: Space) -> int:
        return space.n**3 // 2
