"""Chooses a tolerance a little above the smallest that any graph meets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...algebra.functions import Ball, SumSquares
from ...algebra.program import Program
from ...algebra.support import Array
from ...algebra.views import Matrix, View
from ...atoms.base import Constraint, Sum
from ...model.lowering import Lowering, Statement
from ...model.search import Trials
from ...solvers import router
from ...solvers.base import Budget
from ...solvers.certificate import assess
from ...solvers.templates import structure
from ...solvers.templates.nearest import nearest, residual_program

#: A tolerance this far above the smallest leaves the solvers, and other terms, some room.
ROOM = 1.05
_ROUGH = 1e-4


class Fit(NamedTuple):
    """A graph of about the least residual."""

    residual: float
    adjacency: Array
    #: Whether it meets the constraints. If not, perhaps no graph does.
    is_feasible: bool
    #: The residual of an error of 1 in every entry, if all had the median weight.
    sensitivity: float
    multipliers: Mapping[View, Any]

    @property
    def misfit(self) -> float:
        """The residual, over that of an unrelated graph of the same size."""
        unrelated = np.linalg.norm(self.adjacency) * self.sensitivity / len(self.adjacency)
        return float(self.residual / (unrelated or 1.0))


@contextmanager
def roughly(budget: Budget, program: Program, solver: str) -> Iterator[bool]:
    """Loosen ``budget`` for a step that only guides later ones. Tells if the splitting takes it.

    Near the smallest tolerance the last digits of a large dense graph come very slowly, and
    change nothing about which edges stand out.
    """
    is_dedicated = router.vet(program, solver)[0].name == structure.NAME
    kept = budget.tol, budget.max_iter
    budget.tol = max(budget.tol, _ROUGH)
    if is_dedicated:
        budget.max_iter = min(budget.max_iter or 2000, max(60, 60_000 // program.space.n))
    try:
        yield is_dedicated
    finally:
        budget.tol, budget.max_iter = kept


def best_fit(
    statement: Statement,
    more: tuple[Constraint, ...],
    solver: str,
    budget: Budget,
    start: Mapping[View, Any],
) -> Fit | None:
    """Minimise the residual of the first bound, under the other constraints and ``more``."""
    constraints = (*statement.constraints, *more)
    lowering = Lowering([replace(statement, objective=Sum(), constraints=constraints)], Sum())
    program = lowering.program(lowering.placeholders)
    bound = next(t for t in structure.mismatches(program) if isinstance(t.function, Ball))
    squares = residual_program(program, bound, SumSquares())
    with roughly(budget, squares, solver) as is_dedicated:
        if is_dedicated:
            _, residual, found = nearest(program, bound, budget, start)
        elif (general := router.solve(squares, solver, budget, start)) is None:
            return None
        else:
            residual, found = general.objective**0.5, general
        is_feasible = assess(squares, found.point).violation <= 10 * budget.tol
    weights = structure.rotation(bound.view, program).weights
    used = weights[weights > 0]
    sensitivity = float(used.size * np.median(used)) ** 0.5 if used.size else 1.0
    return Fit(residual, Matrix().apply(found.point), is_feasible, sensitivity, found.multipliers)


@dataclass(frozen=True, eq=False)
class NearSmallest:
    """``factor`` times the least residual of any graph, kept between ``floor`` and ``ceiling``.

    ``scale`` keeps the graph from vanishing, where the problem's own constraints do not.
    """

    factor: float
    floor: float = 0.0
    ceiling: float = np.inf
    scale: tuple[Constraint, ...] = ()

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
            fit = best_fit(statement, self.scale, trials.search.solver, trials.budget, {})
            trials.memory["chosen"] = self.above(fit)
        return trials.memory["chosen"]

    def remark(self, trials: Trials, value: float) -> str | None:
        return None
