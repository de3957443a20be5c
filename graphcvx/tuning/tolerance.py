"""Chooses a tolerance a little above the smallest that any graph meets."""

from __future__ import annotations

from contextlib import closing, suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..algebra.functions import Ball, SumSquares
from ..algebra.program import Program, Term
from ..algebra.views import Matrix
from ..arrays import Array
from ..atoms.base import Sum
from ..atoms.constraints import DegreeBounds
from ..model.lowering import Lowering, Statement
from ..model.search import Trials
from ..runtime.budget import Budget
from ..solvers import router
from ..solvers.admm.templates.nearest import nearest, residual_program
from ..solvers.admm.templates.program import NAME, rotation
from ..solvers.admm.templates.solver import TemplateADMM
from ..solvers.base import COLD, Infeasible, WarmStart
from ..solvers.certificate import assess
from ..solvers.structure import Kind, Structure

#: A tolerance this far above the smallest leaves the solvers, and other terms, some room.
ROOM = 1.05
# The solver's tolerance in a step that only guides later ones; see ``rough``.
_ROUGH = 1e-4


class Fit(NamedTuple):
    """A graph of about the least residual."""

    residual: float
    adjacency: Array
    #: Whether it meets the constraints. If not, perhaps no graph does.
    is_feasible: bool


def rough(budget: Budget, program: Program, solver: str) -> tuple[str, Budget]:
    """Return the solver and the budget for a step that only guides later ones.

    Near the smallest tolerance the last digits of a large dense graph come very slowly, and
    change nothing about which edges stand out. Nor is a stalled step worth a cone program.
    """
    loose = copy(budget)
    loose.tol = max(budget.tol, _ROUGH)
    if not isinstance(router.vet(program, solver).solvers[0], TemplateADMM):
        return solver, loose
    loose.max_iter = min(budget.max_iter or 2000, max(60, 60_000 // program.space.n))
    return NAME, loose


def best_fit(
    statement: Statement,
    least_degree: float,
    solver: str,
    budget: Budget,
    start: WarmStart,
) -> Fit | None:
    """Minimise the residual of the first bound under the other constraints.

    ``least_degree`` keeps the graph from vanishing. It gives way to the constraints.
    """
    fit = None
    for share in (1, 0.1, 1e-3) if least_degree else (0,):
        floor = [DegreeBounds(lower=share * least_degree)] if share else []
        fitting = replace(statement, objective=Sum(), constraints=(*statement.constraints, *floor))
        with suppress(Infeasible):
            fit = _fitted(Lowering([fitting], Sum()), solver, budget, start)
        if fit and fit.is_feasible:
            break
    return fit


def _fitted(lowering: Lowering, solver: str, budget: Budget, start: WarmStart) -> Fit | None:
    program, bound = _bounded(lowering)
    squares = residual_program(program, bound, SumSquares())
    solver, budget = rough(budget, squares, solver)
    with closing(budget):
        if isinstance(router.route(squares, solver).solvers[0], TemplateADMM):
            _, residual, found = nearest(program, bound, budget, start)
        elif (general := router.solve(squares, solver, budget, start)) is None:
            return None
        else:
            residual, found = general.objective**0.5, general
    is_feasible = assess(squares, found.point).violation <= 10 * budget.tol
    return Fit(residual, Matrix().apply(found.point), is_feasible)


def sensitivity(lowering: Lowering) -> float:
    """Return the residual of an error of 1 in every entry, if all had the median weight."""
    program, bound = _bounded(lowering)
    weights = rotation(bound.view, program).weights
    used = weights[weights > 0]
    return float(used.size * np.median(used)) ** 0.5 if used.size else 1.0


def _bounded(lowering: Lowering) -> tuple[Program, Term]:
    program = lowering.program(lowering.placeholders)
    return program, next(
        t for t in Structure(program)[Kind.TEMPLATE] if isinstance(t.function, Ball)
    )


@dataclass(frozen=True, eq=False)
class NearSmallest:
    """``factor`` times the least residual of any graph, kept between ``floor`` and ``ceiling``.

    ``least_degree`` keeps the graph from vanishing, where the problem's own constraints do not.
    """

    factor: float
    floor: float = 0.0
    ceiling: float = np.inf
    least_degree: float = 0.0

    def __str__(self) -> str:
        return f"{self.factor:.3g} times the smallest residual that any graph has"

    def above(self, fit: Fit | None) -> float:
        least = fit.residual if fit else 0.0
        return max(min(max(self.factor * least, self.floor), self.ceiling), ROOM * least)

    def first_guess(self, trials: Trials) -> float:
        return 1.0

    def choose(self, trials: Trials, guess: float) -> float:
        if "chosen" not in trials.memory:
            statement = trials.search.lowering.statements[trials.graphs[0]]
            fit = best_fit(statement, self.least_degree, trials.search.solver, trials.budget, COLD)
            trials.memory["chosen"] = self.above(fit)
        return trials.memory["chosen"]

    def remark(self, trials: Trials, value: float) -> str | None:
        return None
