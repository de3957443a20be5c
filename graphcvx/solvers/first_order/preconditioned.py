"""Variable-metric proximal gradient steps, whose metric is a reconstruction loss on the data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.functions import SumSquares
from ...algebra.program import Program, Term
from ...algebra.space import Point, Space
from ...algebra.views import LaplacianProduct, View, edges
from ...arrays import Array
from ..interior_point.reconstruction.solver import ReconstructionInteriorPoint
from ..structure import Structure
from .proximal_steps import Descent, Proximal, Step

_LEAST_ORDER = 1.6  # of the power of the Laplacian; the metric is exact at 2
_FEW_DIRECTIONS = 8  # the data counts as dominated if so many principal directions
_DOMINANT_SHARE = 0.99  # hold this share of its energy


def preconditioned(descent: Descent[Any], proximal: Proximal, rest: Program) -> Descent[Any]:
    """Switch to preconditioned steps, which cost far more, if a few directions dominate the data.

    Under low powers the curvature varies too much with the eigenvalues for this metric to help.
    """
    terms, distances = descent.smooth.terms, descent.smooth.distances
    X = np.vstack([term.weight**0.5 * term.function.X for term in terms])
    view, energies = LaplacianProduct(X, terms[0].view), np.linalg.svdvals(X) ** 2
    if (
        min(term.function.order for term in terms) < _LEAST_ORDER
        or energies[:_FEW_DIRECTIONS].sum() <= _DOMINANT_SHARE * energies.sum()
        or ReconstructionInteriorPoint().refusals(
            Structure(replace(rest, terms=(*rest.terms, Term(SumSquares(), view))))
        )
    ):
        return descent
    z = np.array([term.weight for term in terms]) @ distances
    return PreconditionedDescent(proximal, descent, view, z)


class PreconditionedDescent(Descent[Any]):
    """Takes the curvature of tr(X g(L) X') to be a multiple of that of |X L|**2, plus a diagonal.

    When groups of nodes lie far apart or nodes differ in level, many changes of the weights
    cancel, and a diagonal alone misjudges them by orders of magnitude.
    """

    def __init__(self, proximal: Proximal, plain: Descent[Any], view: View, z: Array) -> None:
        super().__init__(proximal, plain.smooth, plain.weights)
        self._plain, self._view, self._z, self._space = plain, view, z, Space((proximal.support,))
        self.cost, self._next = plain.cost, 2.0
        self._recent.append(self.objective)

    def plain(self) -> Descent[Any]:
        """Return the descent that this one took over from, at the present weights."""
        for name in ("weights", "cost", "evaluation", "smooth"):
            setattr(self._plain, name, getattr(self, name))
        return self._plain

    def _proposal(self, curvature: float) -> Step | None:
        factor, diagonal = self._metric(curvature)
        product = self._view.adjoint(self._space, self._product(self.weights))[edges().block]
        linear = self.evaluation.gradient - factor * product - diagonal * self.weights
        return self._proximal.minimise(
            linear, diagonal / 2, Term(SumSquares(), self._view, factor / 2)
        )

    def _length(self, move: Array) -> float:
        factor, diagonal = self._metric()
        return float(factor * np.square(self._product(move)).sum() + diagonal * move @ move)

    def _estimate_curvature(self, move: Array, change: Array) -> float:
        return max(float(move @ change), 0.0) / (self._length(move) or 1.0)

    def _metric(self, curvature: float = 1.0) -> tuple[float, Array]:
        factor = float((self.evaluation.metric / self._z).min())
        return curvature * factor / 2, curvature * np.maximum(
            self.evaluation.metric - factor * self._z, 0.0
        )

    def _product(self, weights: Array) -> Array:
        return self._view.apply(Point(self._space, {edges().block: weights}))
