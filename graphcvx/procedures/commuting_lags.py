"""The procedure of ``causal_graph_process`` whose lags are asked to commute."""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..arrays import Array
from ..atoms.base import Summand
from ..atoms.directed import ProcessLoss
from ..data.labels import PerNode
from ..errors import ConvergenceWarning
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..model.rounds import OUT_OF_TIME, finished

_MOST_ROUNDS = 5000


class CommutingLags(Procedure):
    """Descends on the loss plus the lags' commutators, by accelerated proximal steps.

    Each step is the convex problem, with a pull towards a gradient step on the commutators.
    """

    kind = "local"

    def __init__(
        self, problem: Problem, covariance: Array, deviations: PerNode, weight: float, project: bool
    ) -> None:
        super().__init__(problem)
        self._covariance, self._deviations = covariance, deviations
        self._weight, self._project = weight, project

    def _describe(self) -> str:
        then = " The graph is then a sparse matrix near W_1 that commutes with the other lags."
        return (
            f"{self._weight:g} sum_(s<r) ||W_s W_r - W_r W_s||^2 is added, by solving this problem "
            f"with a pull towards lags that commute, until they settle.{then * self._project}"
        )

    def _run(self, solve: Solve) -> tuple[Result, str]:
        first = solve(self._problem)
        problem = self._problem.with_values(first._chosen)
        units = self._deviations.values ** bool(first.params["standardize"])
        result, reason = self._descend(solve, problem, first, units, self._covariance, True)
        if self._project and result.converged:
            fit = {name: result.variables[name] for name in ("lags", "intercepts")}
            nearness = _pull(fit["lags"], units)
            nearest, reason = self._descend(solve, problem, result, units, nearness, False)
            result = replace(nearest, objective=result.objective, variables=nearest.variables | fit)
        return finished(result, reason, params=first.params)

    def _descend(
        self,
        solve: Solve,
        problem: Problem,
        result: Result,
        units: Array,
        covariance: Array,
        of_all: bool,
    ) -> tuple[Result, str]:
        """Start at ``result``, on the loss of ``covariance``. It moves all lags, or the first."""
        ratios, others = units[:, None] / units, problem.objective.summands[1:]
        lags = ahead = result.variables["lags"] * ratios
        free = slice(None if of_all else 1)
        usual = float(np.mean(np.diag(covariance)[: len(units)] / units**2))
        curvature, run = usual / 100, 0
        for _ in range(_MOST_ROUNDS):
            if not result.converged or solve.budget.seconds_left <= 0:
                return result, OUT_OF_TIME
            value, slope = self._penalty(ahead, of_all)
            goal = (ahead - slope / curvature) / ratios
            loss = ProcessLoss(self._deviations, covariance + curvature * _pull(goal, units))
            result = solve(problem.with_summands([Summand(loss), *others]))
            found = lags.copy()
            found[free] = result.variables["lags"][free] * ratios
            step, (reached, _) = found - ahead, self._penalty(found, of_all)
            bound = value + np.vdot(slope + curvature * step / 2, step)
            if reached > bound + 1e-14 * (value + usual):  # the pull was too weak to trust
                curvature *= 3
                continue
            error = np.abs(step).max() * (1 + curvature / usual)
            if error <= 10 * solve.budget.tol * np.abs(found).max():
                off = (result.variables["lags"] - goal) * units[:, None]
                objective = result.objective - curvature * np.vdot(off, off) / 2 + reached
                return replace(result, objective=float(objective)), "the lags settled"
            run = 0 if np.vdot(step, found - lags) < 0 else run + 1
            lags, ahead = found, found + run / (run + 3) * (found - lags)
        message = f"The lags had not settled after {_MOST_ROUNDS} rounds. Lower commutator."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return replace(result, converged=False), message

    def _penalty(self, lags: Array, of_all: bool) -> tuple[float, Array]:
        """Return the weighted squares of the commutators, of all lags or with the first."""
        value, slope = 0.0, np.zeros_like(lags)
        for s, r in combinations(range(len(lags)), 2):
            if of_all or s == 0:
                gap = lags[s] @ lags[r] - lags[r] @ lags[s]
                value += float(np.vdot(gap, gap))
                slope[s] += gap @ lags[r].T - lags[r].T @ gap
                slope[r] += of_all * (lags[s].T @ gap - gap @ lags[s].T)
        return self._weight * value, 2 * self._weight * slope


def _pull(lags: Array, units: Array) -> Array:
    """Return the covariance of samples whose loss is half the squared distance to ``lags``."""
    stacked = lags.reshape(-1, len(units))
    samples = np.hstack([np.eye(len(stacked)), stacked]) * np.tile(units, len(lags))[:, None]
    return samples.T @ samples
