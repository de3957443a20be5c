"""Prunes and refits the graph of bandlimited signals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..atoms.constraints import DegreeBounds
from ..atoms.templates import SpectralTemplate
from ..errors import InfeasibleError
from ..heuristics.strong_edges import strong_edges
from ..model.drivers import ONE_PASS, UNPRUNED, PruneAndRefit
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..solvers.base import COLD
from ..tuning.tolerance import ROOM, best_fit

_LEEWAY, _PILED = 1.5, 1.05
_DRAFT_TOLERANCE, _DRAFT_GAP = 1e-2, 1e-3  # tighter ones are slow to meet, and show the same edges


class Refitted(Procedure):
    """Solves, drops the weak edges and solves again. The second constraint is the template."""

    def __init__(self, problem: Problem, prune: float) -> None:
        super().__init__(problem)
        self._prune = prune

    def _describe(self) -> str:
        return "Solves the problem below, drops the weak edges and refits the others."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        tol, solve.budget.tol = solve.budget.tol, max(solve.budget.tol, _DRAFT_GAP)
        draft = solve(_loosened(self._problem, _DRAFT_TOLERANCE))
        solve.budget.tol = tol
        return _Refit(self._problem, self._prune, solve).run(self._problem, draft), ONE_PASS


@dataclass
class _Refit(PruneAndRefit):
    problem: Problem
    share: float
    solve: Solve

    def strong_edges(self, result: Result) -> Array:
        return strong_edges(result.adjacency.toarray(), self.share)

    def refit(self, pruned: Problem, earlier: Result) -> Result:
        W, solve = earlier.adjacency.toarray(), self.solve
        strong = W * self.strong_edges(earlier)
        # Left free, the closest fit may put all the weight on a few nodes.
        near = DegreeBounds(lower=strong.sum(axis=1) / _LEEWAY, upper=W.sum(axis=1) * _LEEWAY)
        pruned = pruned.subject_to(near)
        fit = best_fit(pruned._statement, 0.0, solve.solver, solve.budget, COLD)
        if not (fit and fit.is_feasible):
            raise InfeasibleError("No graph on the strong edges meets the constraints.")
        least = ROOM * fit.residual
        # Where true edges are missing, a closer fit only piles weight on a few others.
        if _unevenness(fit.adjacency) > _PILED * _unevenness(strong):
            least = max(least, _residual(pruned, strong))
        return solve(_loosened(pruned, least))

    def unpruned(self, earlier: Result) -> Result:
        return self.solve(self.problem.noting(UNPRUNED))  # since the draft was only rough


def _loosened(problem: Problem, least: float) -> Problem:
    graphs, bound, *others = problem.constraints
    assert isinstance(bound, SpectralTemplate)
    return problem._with(constraints=(graphs, bound.within(max(bound.tolerance, least)), *others))


def _unevenness(W: Array) -> float:
    return float(np.linalg.norm(W) / W.sum())


def _residual(problem: Problem, W: Array) -> float:
    """Return how far a graph, at mean degree 1, is from meeting the template."""
    bound = problem.constraints[1]
    assert isinstance(bound, SpectralTemplate)
    U = problem._statement.nodes().align(bound.templates)
    image = (W.sum(axis=1)[:, None] * U - W @ U) * len(W) / W.sum()
    return float(np.linalg.norm(image - U @ (U.T @ image)))
