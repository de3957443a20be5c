"""The augmented Lagrangian method (method of multipliers), for terms on degrees and their total.

It replaces each such term by a smooth one, a Moreau envelope, which Newton's method can minimise.
Between minimisations the multipliers are updated.
"""

from __future__ import annotations

import numpy as np

from ...algebra.space import Point, Space
from ...algebra.support import Support
from ...algebra.views import Degrees, View, edges
from ...arrays import Array
from ..base import WarmStart
from .program import LikelihoodProgram

# The penalty parameter, over the likelihood's own curvature. A larger one needs fewer updates of
# the multipliers, and makes Newton's systems harder.
_RELATIVE_RHO = 4.0


class AugmentedLagrangian:
    """The least, over copies z of the views v, of f(z) - y (v - z) + (v - z)**2 / (2 step).

    Here y is the multiplier, and ``step`` is one over the penalty parameter rho.
    """

    def __init__(self, problem: LikelihoodProgram, start: WarmStart) -> None:
        self._forms = problem.on_nodes
        self.multipliers = {view: start.multipliers.get(view, 0.0) for view in self._forms}
        self._steps: dict[View, Array] = {}
        self._curvatures: dict[View, Array] = {}
        self._next_multipliers = dict(self.multipliers)

    def update_multipliers(self, diagonal: Array) -> None:
        """Adopt the multipliers last found, with steps that suit a precision of this diagonal."""
        self.multipliers = dict(self._next_multipliers)
        for view in self._forms:
            squares = diagonal**2 if isinstance(view, Degrees) else np.array([diagonal @ diagonal])
            self._steps[view] = squares / _RELATIVE_RHO

    def value(self, pairs: Support, weights: Array) -> float:
        total = 0.0
        for view, form in self._forms.items():
            v, z = self._copy(view, pairs, weights)
            total += form.value(z) + (v - z) @ (
                (v - z) / (2 * self._steps[view]) - self.multipliers[view]
            )
        return total

    def linearise(self, pairs: Support, weights: Array) -> tuple[Array | float, float]:
        """Return the gradient in the weights, and the largest relative difference of v and z."""
        gradient: Array | float = 0.0
        mismatch = 0.0
        for view, form in self._forms.items():
            (v, z), step = self._copy(view, pairs, weights), self._steps[view]
            self._next_multipliers[view] = self.multipliers[view] - (v - z) / step
            gradient -= _adjoint(view, pairs, self._next_multipliers[view])
            # The second derivative comes from a finite difference of the prox.
            nudge = 1e-7 * (np.abs(v) + np.sqrt(step))
            moved = form.prox(v + nudge - step * self.multipliers[view], step)
            self._curvatures[view] = np.clip(1 - (moved - z) / nudge, 0, 1) / step
            size = np.clip(np.abs(z), 1e-2 * np.sqrt(step), np.sqrt(_RELATIVE_RHO * step))
            mismatch = max(mismatch, float((np.abs(v - z) / size).max()))
        return gradient, mismatch

    def hessian(self, pairs: Support, x: Array) -> Array | float:
        """Multiply by the second derivative at the last linearisation."""
        curvatures = self._curvatures.items()
        return sum(
            _adjoint(view, pairs, curvature * _apply(view, pairs, x))
            for view, curvature in curvatures
        )

    def _copy(self, view: View, pairs: Support, weights: Array) -> tuple[Array, Array]:
        v, step = _apply(view, pairs, weights), self._steps[view]
        return v, self._forms[view].prox(v - step * self.multipliers[view], step)


def _apply(view: View, pairs: Support, weights: Array) -> Array:
    return view.apply(Point(Space((pairs,)), {edges().block: weights}))


def _adjoint(view: View, pairs: Support, y: Array) -> Array:
    return view.adjoint(Space((pairs,)), y)[edges().block]
