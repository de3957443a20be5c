"""Drops the edges that noise explains, refitting the others until none is left to drop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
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
# An edge stays, however light, if it is this many times the noise that the tolerance implies.
_CLEAR = 20


@dataclass(frozen=True)
class Pruner:
    """Prunes graphs of one problem. Its refits meet the problem's constraints and ``scale``."""

    statement: Statement
    scale: tuple[Constraint, ...]
    share: float
    solve: Solve

    def best(self, starts: list[Array], noise: float) -> Fit | None:
        """Prune each start, and return the fit that the BIC prefers, if any can be pruned."""
        fits = [fit for start in starts if (fit := self._pruned(start, _CLEAR * noise))]
        return min(fits, key=_bic, default=None)

    def _pruned(self, weights: Array, clear: float) -> Fit | None:
        lowering = Lowering([self.statement], Sum())
        nodes, degree = lowering.nodes, lowering.program(lowering.placeholders).form(Degrees())
        attached = np.flatnonzero(
            np.broadcast_to((degree.lower > 0) | (degree.log > 0), len(nodes))
        )
        required = np.zeros(weights.shape, bool)
        for atom in self.statement.constraints:
            required[atom.required_pairs(nodes).pairs] = True
        fit, solve = None, self.solve
        point = lowering.space.zeros().updated(
            {edges().block: weights[lowering.space.supports[0].pairs]}
        )
        start: Mapping[View, Any] = {LAST_POINT: point}
        for _ in range(_MOST_REFITS):
            kept = required | (weights >= min(self.share * weights.max(), clear))
            kept[attached, weights[attached].argmax(axis=1)] = True
            kept = (kept | kept.T) & (weights > 0)
            if not kept.any() or (fit and np.array_equal(kept, weights > 0)):
                break
            more = (*self.scale, only(kept, nodes))
            try:
                refit = best_fit(self.statement, more, solve.solver, solve.budget, start)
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


def _bic(fit: Fit) -> float:
    """Score a fit as a regression with one observation per pair, whatever the graph's scale."""
    n_pairs = len(fit.adjacency) * (len(fit.adjacency) - 1) / 2
    misfit = max(fit.residual / float(np.linalg.norm(fit.adjacency)), 1e-300)
    return float(
        2 * n_pairs * np.log(misfit) + np.log(n_pairs) * np.count_nonzero(fit.adjacency) / 2
    )
