"""Methods that are a short sequence of convex problems."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import closing
from copy import copy
from dataclasses import replace
from math import inf
from typing import Any, NoReturn, Self

from ..errors import UnsupportedError
from ..solvers.base import Budget
from .explanation import Explanation
from .problem import JointProblem, Problem, checked_budget
from .result import Result
from .typesetting import captioned


class Solve:
    """Solves the steps of a procedure with the caller's settings, each from the one before."""

    def __init__(
        self, solver: str, budget: Budget, warm_start: Result | None, progress: bool | str
    ) -> None:
        self.solver, self.budget, self.warm_start = solver, budget, warm_start
        self.n_rounds, self._progress = 0, progress

    def __call__(self, problem: Problem | JointProblem) -> Result:
        budget = self.budget
        left = max(budget.seconds_left, 1e-9) if budget.seconds_left < inf else None
        settings = self.solver, budget.tol, budget.max_iter, left, self.warm_start, self._progress
        return self.record(problem.solve(*settings))

    def record(self, result: Result) -> Result:
        """Count ``result`` as a round, and start the next from it."""
        self.warm_start, self.n_rounds = result, self.n_rounds + 1
        self.budget.history.extend({**step, "round": self.n_rounds} for step in result.history)
        return result


class Procedure(ABC):
    """It solves and explains like a ``Problem``. Added atoms apply to every graph step."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @property
    def problem(self) -> Problem:
        """The graph step of the first round."""
        return self._problem

    @abstractmethod
    def _describe(self) -> str:
        """Say what is done around the graph step."""

    @abstractmethod
    def _run(self, solve: Solve) -> tuple[Result, str]:
        """Return the last step's result, and why it was the last."""

    def solve(
        self,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        warm_start: Result | None = None,
        progress: bool | str = "auto",
    ) -> Result:
        """Run the rounds, with the settings of ``Problem.solve``. ``gap`` is the last step's."""
        solve = Solve(
            solver, checked_budget(tol, max_iter, time_limit, progress), warm_start, progress
        )
        with closing(solve.budget):
            result, reason = self._run(solve)
        reason = reason if result.converged else "a limit was reached"
        ending = {"round": solve.n_rounds, "stopped": reason}
        return replace(result, history=[*solve.budget.history, ending])

    def explain(self, solver: str = "auto") -> Explanation:
        """Say what the procedure does, and explain its graph step."""
        return Explanation(f"{self._describe()}\n{self._problem.explain(solver)}")

    def to_cvxpy(self) -> NoReturn:
        raise UnsupportedError(f"{self!r} is not one convex program. Use its .problem.to_cvxpy().")

    def __add__(self, objective: Any) -> Self:
        return self._around(self._problem + objective)

    def subject_to(self, *constraints: Any) -> Self:
        """Return this procedure with more constraints on its graph step."""
        return self._around(self._problem.subject_to(*constraints))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._problem!r})"

    def _repr_latex_(self) -> str:
        return captioned(self._describe(), self._problem._repr_latex_())

    def _around(self, problem: Problem) -> Self:
        procedure = copy(self)
        procedure._problem = problem
        return procedure
