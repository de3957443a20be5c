"""Views of a directed graph."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .space import DIAGONAL, REVERSED, WEIGHTS, Block, Point, Space
from .support import Array
from .views import Gradient, View, scatter


@dataclass(frozen=True)
class Coefficients(View):
    """The matrix of a directed graph, whose diagonal is a block if ``has_diagonal``, or else 0."""

    graph: int = 0
    has_diagonal: bool = False

    def apply(self, point: Point) -> Any:
        n, places = point.space.n, self._places(point.space)
        flat = reduce(add, (scatter(n * n, [at], [1.0]) @ point[b] for b, at in places.items()))
        return flat.reshape((n, n), order="C")

    def adjoint(self, space: Space, y: Array) -> Gradient:
        return {block: y.take(at) for block, at in self._places(space).items()}

    def nonzeros(self, space: Space) -> int:
        return space.n**3  # the losses on it multiply it by a dense matrix

    def _places(self, space: Space) -> dict[Block, Array]:
        n, (rows, cols) = space.n, space.supports[self.graph].pairs
        places = {WEIGHTS: rows * n + cols, REVERSED: cols * n + rows}
        places |= {DIAGONAL: np.arange(n) * (n + 1)} if self.has_diagonal else {}
        return {Block(name, self.graph): at for name, at in places.items()}
