"""What the diffusion recipes share: the steps from templates, or from an estimate, to a graph."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...algebra.support import Array
from ...atoms.base import Deferred
from ...atoms.constraints import AllowedEdges
from ...data.labels import Nodes, PerNode, Role
from ...errors import InfeasibleError, InputError
from ...model.problem import Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from ..templates.spectral import spectral_templates
from ..templates.spectrum import eigenvalue_gaps

Step = Problem | Procedure


def refuse_unused(method: str, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None:
            raise InputError(f"method={method!r} has no use for {name}. Leave it out.")


def template_step(
    V: Array, labels: Any, gaps: Array, n_samples: int | None, settings: Mapping[str, Any]
) -> Step:
    """Return ``spectral_templates`` for estimated templates, with these weights on the residual."""
    given = {name: value for name, value in settings.items() if value is not None}
    templates = PerNode(V, labels, "templates", Role.DATA)
    weights = "equal" if given.get("published") else gaps + np.eye(len(gaps))
    return spectral_templates(templates=templates, weights=weights, n_samples=n_samples, **given)


def absolute_gaps(eigenvalues: Array) -> Array:
    """Return |a - b| over twice the spectral radius, for errors that are alike everywhere."""
    return eigenvalue_gaps(eigenvalues) / (2 * np.abs(eigenvalues).max())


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
