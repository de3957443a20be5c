"""Drops the edges that noise explains, refitting the others until none is left to drop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...algebra.support import Array
from ...algebra.views import Degrees, View, edges
from ...atoms.base import Constraint, Sum
from ...atoms.constraints import AllowedEdges
from ...data.labels import Nodes, PerNode
from ...model.lowering import Lowering, Statement
from ...model.procedure import Solve
from ...solvers.base import LAST_POINT, Infeasible
from .tolerance import Fit, best_fit

_MOST_REFITS = 12
# An edge stays, however light, if it is this many times the noise that the residual implies.
_CLEAR = 20
# Mean degrees at which to give up a graph that pruning hardly thins out: the first if another
# start has led to a fair fit, as dense graphs fit by chance; the second as refits get slow.
_DENSE, _SLOW = 30, 100
# A residual this far below the tolerance is no sampling error.
_EXACT = 1e-3
#: Levels of ``Fit.misfit``: below the first it is all noise, and above the second it is not.
_SOUND, POOR = 0.15, 0.6


class Pruner:
    """Prunes graphs of one problem. Its refits meet the problem's constraints and ``scale``."""

    def __init__(
        self, statement: Statement, scale: tuple[Constraint, ...], share: float, solve: Solve
    ) -> None:
        self._statement, self._scale, self._share, self._solve = statement, scale, share, solve
        lowering = Lowering([statement], Sum())
        self.nodes, self._space, n = lowering.nodes, lowering.space, len(lowering.nodes)
        degree = lowering.program(lowering.placeholders).form(Degrees())
        self._attached = np.flatnonzero(np.broadcast_to((degree.lower > 0) | (degree.log > 0), n))
        self._required = np.zeros((n, n), bool)
        for atom in statement.constraints:
            self._required[atom.required_pairs(self.nodes).pairs] = True

    def best(self, starts: list[Array], tolerance: float, sensitivity: float) -> Fit | None:
        """Prune each start, and return the fit that the BIC prefers, if any can be pruned.

        The first start is the likeliest, so it wins at once if it fits exactly.
        """
        fits: list[Fit] = []
        for start in starts:
            fit = self._pruned(start, tolerance, sensitivity, fits)
            if fit and start is starts[0] and fit.residual <= _EXACT * tolerance:
                return fit
            fits += [fit] if fit else []
        # The BIC takes every residual for noise, so it judges only the fair fits.
        if fair := [fit for fit in fits if fit.misfit <= POOR]:
            return min(fair, key=lambda fit: _bic(fit, tolerance / 2))
        return min(fits, key=lambda fit: fit.misfit, default=None)

    def heavy(self, weights: Array, clear: float = np.inf) -> Array:
        """Return the weights that are heavy, at least ``clear``, or that a constraint needs."""
        kept = weights >= min(self._share * weights.max(), clear)
        kept[self._attached, weights[self._attached].argmax(axis=1)] = True
        kept |= self._required
        return np.where(kept | kept.T, weights, 0.0)

    def _pruned(
        self, weights: Array, tolerance: float, sensitivity: float, rivals: list[Fit]
    ) -> Fit | None:
        fit: Fit | None = None
        limit = _DENSE if any(rival.misfit <= POOR for rival in rivals) else _SLOW
        on_pairs = {edges().block: weights[self._space.supports[0].pairs]}
        start: Mapping[View, Any] = {LAST_POINT: self._space.zeros().updated(on_pairs)}
        for _ in range(_MOST_REFITS):
            # A sparse fit shows the noise better than the tolerance does, unless it shows misfit.
            shown = fit.residual if fit and fit.misfit < _SOUND else 0.0
            noise = max(tolerance, shown) / sensitivity
            kept = self.heavy(weights, _CLEAR * noise)
            # A barrier spreads weight over all pairs, whose close fit understates the noise.
            if self._scale and np.count_nonzero(kept) > 2 / 3 * kept.size:
                kept = self.heavy(weights)
            before, after = np.count_nonzero(weights), np.count_nonzero(kept)
            is_stuck = after > max(limit * len(kept), 0.7 * before) and bool(fit or rivals)
            if not after or is_stuck or (fit and after == before):
                break
            more, solve = (*self._scale, only(kept, self.nodes)), self._solve
            try:
                refit = best_fit(self._statement, more, solve.solver, solve.budget, start)
            except Infeasible:  # the user's constraints need some of the light edges
                break
            if refit is None or not refit.is_feasible:
                break
            fit, weights, start = refit, refit.adjacency, refit.multipliers
        return fit


def only(matrix: Array, nodes: Nodes) -> AllowedEdges:
    """Allow the pairs at which a matrix in the order of ``nodes`` is not 0."""
    return AllowedEdges(labelled(1.0 * (matrix != 0), nodes))


def labelled(matrix: Array, nodes: Nodes) -> PerNode:
    return PerNode(matrix, nodes.labels, "weights", square=True)


def _bic(fit: Fit, floor: float) -> float:
    """Score a fit as a regression with one observation per pair, whatever the graph's scale.

    A residual below ``floor`` earns nothing more, as enough edges fit a few templates exactly.
    """
    n_pairs = len(fit.adjacency) * (len(fit.adjacency) - 1) / 2
    misfit = max(fit.residual, floor) / (float(np.linalg.norm(fit.adjacency)) or floor)
    return float(
        2 * n_pairs * np.log(misfit) + np.log(n_pairs) * np.count_nonzero(fit.adjacency) / 2
    )
