"""Chooses a tolerance a little above the smallest that any graph meets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...algebra.functions import Ball, SumSquares
from ...algebra.support import Array
from ...algebra.views import Matrix
from ...atoms.base import Constraint, Sum
from ...model.lowering import Lowering, Statement
from ...model.search import Trials
from ...solvers import router
from ...solvers.base import Budget
from ...solvers.templates import SOLVERS, nearest, structure


class Fit(NamedTuple):
    """The graph of least residual. ``is_settled`` is False if no solver got there."""

    residual: float
    adjacency: Array
    is_settled: bool
    #: The residual of an error of 1 in every entry, if all had the median weight.
    sensitivity: float


def best_fit(
    statement: Statement, more: tuple[Constraint, ...], solver: str, budget: Budget
) -> Fit | None:
    """Minimise the residual of the first bound, under the other constraints and ``more``."""
    constraints = (*statement.constraints, *more)
    lowering = Lowering([replace(statement, objective=Sum(), constraints=constraints)], Sum())
    program = lowering.program(lowering.placeholders)
    bound = next(t for t in structure.mismatches(program) if isinstance(t.function, Ball))
    squares = nearest.residual_program(program, bound, SumSquares())
    found = None
    if router.vet(squares, solver)[0] in SOLVERS:
        _, residual, found = nearest.nearest(program, bound, budget)
    if found is None or not (found.gap <= nearest.ACCURACY or found.cut_short):
        if (found := router.solve(squares, solver, budget, {})) is None:
            return None
        residual = found.objective**0.5
    weights = structure.rotation(bound.view, program).weights
    used = weights[weights > 0]
    sensitivity = float(used.size * np.median(used)) ** 0.5 if used.size else 1.0
    is_settled = found.gap <= max(nearest.ACCURACY, budget.tol)
    return Fit(residual, Matrix().apply(found.point), is_settled, sensitivity)


@dataclass(frozen=True, eq=False)
class NearSmallest:
    """``factor`` times the least residual of any graph, and at least ``floor``.

    ``scale`` keeps the graph from vanishing, where the problem's own constraints do not.
    """

    factor: float
    floor: float = 0.0
    scale: tuple[Constraint, ...] = ()

    def __str__(self) -> str:
        return f"{self.factor:.3g} times the smallest residual that any graph has"

    def above(self, fit: Fit | None) -> float:
        return max(self.factor * fit.residual if fit else 0.0, self.floor)

    def first_guess(self, trials: Trials) -> float:
        return 1.0

    def choose(self, trials: Trials, guess: float) -> float:
        if "chosen" not in trials.memory:
            statement = trials.search.lowering.statements[trials.graphs[0]]
            fit = best_fit(statement, self.scale, trials.search.solver, trials.budget)
            trials.memory["chosen"] = self.above(fit)
        return trials.memory["chosen"]

    def remark(self, trials: Trials, value: float) -> str | None:
        return None
