"""Methods that are a short sequence of convex problems."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NoReturn, Self

from ..errors import UnsupportedError
from .explanation import Explanation
from .problem import Problem
from .result import Result

#: Solves one step with the caller's settings, and what is left of the caller's time.
Solve = Callable[[Problem], Result]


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
        started, last, n_rounds = time.monotonic(), warm_start, 0
        history: list[dict[str, Any]] = []

        def solve(problem: Problem) -> Result:
            nonlocal last, n_rounds
            left = time_limit
            if time_limit is not None and n_rounds:
                left = max(time_limit - (time.monotonic() - started), 1e-9)
            last, n_rounds = (
                problem.solve(solver, tol, max_iter, left, last, progress),
                n_rounds + 1,
            )
            history.extend({**step, "round": n_rounds} for step in last.history)
            return last

        result, reason = self._run(solve)
        reason = reason if result.converged else "a limit was reached"
        return replace(result, history=[*history, {"round": n_rounds, "stopped": reason}])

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

    def _repr_html_(self) -> str:
        return Explanation(self._describe())._repr_html_() + self._problem._repr_html_()

    def _around(self, problem: Problem) -> Self:
        procedure = copy(self)
        procedure._problem = problem
        return procedure
