"""A procedure whose first step is too long to take before the time limit is known."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, Self

from ..model.drivers import OUT_OF_TIME, finished
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..runtime.budget import Budget


class Postponed(Procedure):
    """``make`` returns the procedure itself, once it is solved or its graph step is looked at."""

    kind = "local"  # the long step is a search

    def __init__(self, make: Callable[[Budget], Procedure]) -> None:
        self._make = make
        self._made: list[Procedure] = []  # shared with the copies that have more atoms
        self._objectives: tuple[Any, ...] = ()
        self._constraints: tuple[Any, ...] = ()

    def _whole(self, budget: Budget) -> Procedure:
        whole = self._made[0] if self._made else self._make(budget)
        if budget.seconds_left > 0:  # else it may be unfinished
            self._made[:] = [whole]
        return sum(self._objectives, whole).subject_to(*self._constraints)

    @property
    def _problem(self) -> Any:  # type: ignore[override]
        return self._whole(Budget()).problem

    def _describe(self) -> str:
        return self._whole(Budget())._describe()

    def _run(self, solve: Solve) -> tuple[Result, str]:
        result, reason = self._whole(solve.budget)._run(solve)
        if self._made or not result.converged:
            return result, reason
        return finished(result, OUT_OF_TIME)

    def __add__(self, objective: Any) -> Self:
        procedure = copy(self)
        procedure._objectives += (objective,)
        return procedure

    def subject_to(self, *constraints: Any) -> Self:
        procedure = copy(self)
        procedure._constraints += constraints
        return procedure
