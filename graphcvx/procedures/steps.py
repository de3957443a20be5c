"""What procedures share: steps that are problems or procedures themselves."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Self

from ..arrays import Array
from ..atoms.base import Deferred
from ..atoms.constraints import AllowedEdges
from ..data.labels import Nodes, PerNode
from ..errors import InfeasibleError
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result

Step = Problem | Procedure


def restricted(problem: Problem, kept: Array) -> Problem:
    """Allow only the pairs in ``kept``, which follows the problem's nodes, and those required."""
    nodes, kept = problem._statement.nodes(), kept.copy()
    for constraint in problem.constraints:
        kept[constraint.required_pairs(nodes).pairs] = True
    return problem.subject_to(AllowedEdges(PerNode(kept, nodes.labels, "edges", square=True)))


def on_own_edges(problem: Problem, estimate: PerNode, solve: Solve) -> Result:
    """Solve for the graph nearest to a sparse estimate, which bounds alone should not fill in."""
    if len(problem.objective.summands) == 1:
        with suppress(InfeasibleError):
            return solve(restricted(problem, problem._statement.nodes().align(estimate) != 0))
    return solve(problem)


def first_problem(step: Step) -> Problem:
    return step if isinstance(step, Problem) else step.problem


def run(step: Step, solve: Solve) -> tuple[Result, str]:
    return (solve(step), "one pass suffices") if isinstance(step, Problem) else step._run(solve)


def describe(step: Step) -> str:
    return "" if isinstance(step, Problem) else " " + step._describe()


class AfterEstimate(Procedure):
    """A graph step on something estimated beforehand, which the result then shows."""

    def __init__(
        self,
        step: Step,
        text: str,
        params: Mapping[str, Any],
        variables: Mapping[str, PerNode],
        notes: tuple[str, ...] = (),
    ) -> None:
        super().__init__(first_problem(step))
        self._step, self._text, self._notes = step, text, notes
        self._params, self._variables = params, variables

    def _describe(self) -> str:
        return self._text + describe(self._step)

    def _run(self, solve: Solve) -> tuple[Result, str]:
        result, reason = run(self._step, solve)
        # The recipe's own settings that were left open are those that the step chose.
        params = {k: result.params.get(k) if v is None else v for k, v in self._params.items()}
        params = {k: result._chosen[v] if isinstance(v, Deferred) else v for k, v in params.items()}
        shown = {k: Nodes(result.nodes).align(v).copy() for k, v in self._variables.items()}
        return replace(
            result,
            params={name: value for name, value in params.items() if value is not None},
            variables={**result.variables, **shown},
            notes=[*self._notes, *result.notes],
        ), reason

    def _around(self, problem: Problem) -> Self:
        procedure, step = copy(self), self._step
        procedure._problem = problem
        procedure._step = problem if isinstance(step, Problem) else step._around(problem)
        return procedure
