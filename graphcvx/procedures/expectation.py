"""Likelihoods with gaps, by expectation-maximisation."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..atoms.likelihood import GaussianLikelihood
from ..data.labels import PerNode, Role
from ..data.numbers import choice
from ..data.sample import Sample
from ..data.signals import Signals
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result

_MOST_ROUNDS, _SETTLED = 100, 1e-4


class ExpectationMaximisation(Procedure):
    """Alternates a graph step with the covariance that the gaps are expected to complete."""

    kind = "local"

    def __init__(self, problem: Problem, signals: Signals) -> None:
        super().__init__(problem)
        self._signals = signals

    def _describe(self) -> str:
        return (
            "Expectation-maximisation: after each graph step, the gaps' expected moments refill C."
        )

    def _run(self, solve: Solve) -> tuple[Result, str]:
        first = result = solve(self._problem)
        # What was chosen in the first round stays, so that every round lowers one objective.
        problem = self._problem.with_values(first._chosen)
        fit, *others = problem.objective.summands
        nodes, reason = self._problem._lower().nodes, "100 rounds were reached"
        values, before = nodes.align(self._signals.densified()).T, None
        mean = np.nanmean(values, axis=0)
        for _ in range(_MOST_ROUNDS):
            if not result.converged:
                break
            assert result.precision is not None
            mean, covariance = _expected_moments(values, mean, result.precision)
            scale = np.sqrt(np.diag(covariance))
            if (
                before is not None
                and np.abs((covariance - before) / np.outer(scale, scale)).max() < _SETTLED
            ):
                reason = "the covariance settled"
                break
            atom: GaussianLikelihood = copy(fit.atom)
            atom.covariance = PerNode(
                before := covariance, nodes.labels, "covariance", Role.DATA, True
            )
            atom._mean = PerNode(mean, nodes.labels, "mean")
            if atom._unit is not None:
                atom = atom.standardized(PerNode(nodes.align(atom._unit), nodes.labels, "unit"))
            result = solve(problem.with_summands([replace(fit, atom=atom), *others]))
        return replace(result, params={**first.params, "gaps": "em"}), reason


def _expected_moments(values: Array, mean: Array, precision: Array) -> tuple[Array, Array]:
    """Fill each gap with its conditional mean, and add its conditional covariance."""
    is_gap = np.isnan(values)
    rows = np.nan_to_num(values - mean)[~is_gap.all(axis=1)]
    patterns, which = np.unique(is_gap[~is_gap.all(axis=1)], axis=0, return_inverse=True)
    spread = np.zeros(precision.shape)
    for index, pattern in enumerate(patterns):
        alike, gaps = np.flatnonzero(which.ravel() == index), np.flatnonzero(pattern)
        conditional = np.linalg.inv(precision[np.ix_(gaps, gaps)])
        rows[np.ix_(alike, gaps)] = -rows[alike] @ precision[:, gaps] @ conditional
        spread[np.ix_(gaps, gaps)] += alike.size * conditional
    shift = rows.mean(axis=0)
    covariance = (rows.T @ rows + spread) / len(rows) - np.outer(shift, shift)
    return mean + shift, (covariance + covariance.T) / 2


def around_gaps(problem: Problem, sample: Sample, gaps: str) -> Problem | Procedure:
    """Return ``problem``, whose first atom is the likelihood of ``sample``, or EM around it."""
    problem, signals = problem.reporting(**sample.params).noting(*sample.notes), sample.signals
    if choice(gaps, "gaps", ("pairwise", "em")) == "em" and signals and signals.has_gaps:
        return ExpectationMaximisation(problem, signals)
    return problem
