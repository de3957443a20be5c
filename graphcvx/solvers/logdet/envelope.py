"""Terms on the degrees and their total, smoothed by an augmented Lagrangian for Newton's method."""

from __future__ import annotations

import numpy as np

from ...algebra.space import Point, Space
from ...algebra.support import Support
from ...algebra.views import Degrees, View, edges
from ...arrays import Array
from ..base import WarmStart
from .program import LikelihoodProgram

_STIFFNESS = 4.0  # against the likelihood's own curvature


class Envelope:
    """The least, over copies z of the views v, of f(z) - price (v - z) + (v - z)**2 / (2 step)."""

    def __init__(self, problem: LikelihoodProgram, start: WarmStart) -> None:
        self._forms = problem.on_nodes
        self.prices = {view: start.multipliers.get(view, 0.0) for view in self._forms}
        self._steps: dict[View, Array] = {}
        self._bends: dict[View, Array] = {}
        self._next_prices = dict(self.prices)

    def renew(self, diagonal: Array) -> None:
        """Adopt the prices last found, with steps that suit a precision of this diagonal."""
        self.prices = dict(self._next_prices)
        for view in self._forms:
            squares = diagonal**2 if isinstance(view, Degrees) else np.array([diagonal @ diagonal])
            self._steps[view] = squares / _STIFFNESS

    def value(self, pairs: Support, weights: Array) -> float:
        total = 0.0
        for view, form in self._forms.items():
            v, z = self._copy(view, pairs, weights)
            total += form.value(z) + (v - z) @ (
                (v - z) / (2 * self._steps[view]) - self.prices[view]
            )
        return total

    def expand(self, pairs: Support, weights: Array) -> tuple[Array | float, float]:
        """Return the slope in each weight, and how far the copies are off, relatively."""
        slopes: Array | float = 0.0
        mismatch = 0.0
        for view, form in self._forms.items():
            (v, z), step = self._copy(view, pairs, weights), self._steps[view]
            self._next_prices[view] = self.prices[view] - (v - z) / step
            slopes -= _spread(view, pairs, self._next_prices[view])
            nudge = 1e-7 * (np.abs(v) + np.sqrt(step))
            moved = form.prox(v + nudge - step * self.prices[view], step)
            self._bends[view] = np.clip(1 - (moved - z) / nudge, 0, 1) / step
            size = np.clip(np.abs(z), 1e-2 * np.sqrt(step), np.sqrt(_STIFFNESS * step))
            mismatch = max(mismatch, float((np.abs(v - z) / size).max()))
        return slopes, mismatch

    def hessian(self, pairs: Support, x: Array) -> Array | float:
        """Multiply by the second derivative at the last expansion."""
        bends = self._bends.items()
        return sum(_spread(view, pairs, bend * _read(view, pairs, x)) for view, bend in bends)

    def _copy(self, view: View, pairs: Support, weights: Array) -> tuple[Array, Array]:
        v, step = _read(view, pairs, weights), self._steps[view]
        return v, self._forms[view].prox(v - step * self.prices[view], step)


def _read(view: View, pairs: Support, weights: Array) -> Array:
    return view.apply(Point(Space((pairs,)), {edges().block: weights}))


def _spread(view: View, pairs: Support, y: Array) -> Array:
    return view.adjoint(Space((pairs,)), y)[edges().block]
