"""Prunes and refits the graph of bandlimited signals."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..arrays import Array
from ..atoms.constraints import DegreeBounds
from ..atoms.templates import SpectralTemplate
from ..errors import InfeasibleError
from ..heuristics.strong_edges import strong_edges
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..solvers.base import COLD
from ..tuning.tolerance import ROOM, best_fit
from .steps import restricted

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
        if not draft.converged:
            return draft, "a limit was reached"
        kept = strong_edges(W := draft.adjacency.toarray(), self._prune)
        strong = W * kept
        # Left free, the closest fit may put all the weight on a few nodes.
        near = DegreeBounds(lower=strong.sum(axis=1) / _LEEWAY, upper=W.sum(axis=1) * _LEEWAY)
        pruned = restricted(self._problem, kept).subject_to(near)
        with suppress(InfeasibleError):
            fit = best_fit(pruned._statement, 0.0, solve.solver, solve.budget, COLD)
            if fit and fit.is_feasible:
                least = ROOM * fit.residual
                # Where true edges are missing, a closer fit only piles weight on a few others.
                if _unevenness(fit.adjacency) > _PILED * _unevenness(strong):
                    least = max(least, _residual(pruned, strong))
                return solve(_loosened(pruned, least)), "the edges were refitted"
        whole = self._problem.noting("weak edges are kept, as the constraints need some of them")
        return solve(whole), "no edge could be pruned"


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
