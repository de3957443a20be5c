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
from ..model.drivers import OUT_OF_ROUNDS, Update, alternate
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result

_MOST_ROUNDS = 5000  # a safe cap; a heavy commutator needs many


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

        def descend(start: Result, covariance: Array, moves_all: bool) -> tuple[Result, str]:
            update = _ProximalStep(self, problem, solve, start, units, covariance, moves_all)
            return alternate(solve, start, update, _MOST_ROUNDS, solve)

        result, reason = descend(first, self._covariance, True)
        if self._project and result.converged and reason != OUT_OF_ROUNDS:
            fit = {name: result.variables[name] for name in ("lags", "intercepts")}
            nearest, reason = descend(result, _pull(fit["lags"], units), False)
            result = replace(nearest, objective=result.objective, variables=nearest.variables | fit)
        if reason == OUT_OF_ROUNDS and result.converged:
            reason = f"The lags had not settled after {_MOST_ROUNDS} rounds. Lower commutator."
            warnings.warn(reason, ConvergenceWarning, stacklevel=3)
            result = replace(result, converged=False)
        return replace(result, params=first.params), reason


class _ProximalStep(Update):
    """FISTA with backtracking and restarts, on the loss of ``covariance`` plus the commutators.

    The lags are in the ``units`` of the penalty. All of them move, or only the first.
    """

    settled = "the lags settled"

    def __init__(
        self,
        settings: CommutingLags,
        problem: Problem,
        solve: Solve,
        start: Result,
        units: Array,
        covariance: Array,
        moves_all: bool,
    ) -> None:
        self._settings, self._problem, self._tol = settings, problem, solve.budget.tol
        self._units, self._ratios = units, units[:, None] / units
        self._start, self._covariance, self._moves_all = start, covariance, moves_all
        self._lags = self._extrapolated = start.variables["lags"] * self._ratios
        self._variance = float(np.mean(np.diag(covariance)[: len(units)] / units**2))
        self._curvature, self._since_restart = self._variance / 100, 0
        self._objective: float | None = None

    def after(self, result: Result) -> Problem | None:
        if result is not self._start and self._has_settled(result):
            return None
        self._value, self._gradient = self._commutators(self._extrapolated)
        self._goal = (self._extrapolated - self._gradient / self._curvature) / self._ratios
        covariance = self._covariance + self._curvature * _pull(self._goal, self._units)
        loss = ProcessLoss(self._settings._deviations, covariance)
        return self._problem.with_summands([Summand(loss), *self._problem.objective.summands[1:]])

    def answer(self, last: Result) -> Result:
        return last if self._objective is None else replace(last, objective=self._objective)

    def _has_settled(self, result: Result) -> bool:
        """Accept the step to ``result``, or raise the curvature if the line search rejects it."""
        moving, found = slice(None if self._moves_all else 1), self._lags.copy()
        found[moving] = result.variables["lags"][moving] * self._ratios
        step, (reached, _) = found - self._extrapolated, self._commutators(found)
        bound = self._value + np.vdot(self._gradient + self._curvature * step / 2, step)
        if reached > bound + 1e-14 * (self._value + self._variance):
            self._curvature *= 3
            return False
        error = np.abs(step).max() * (1 + self._curvature / self._variance)
        if error <= 10 * self._tol * np.abs(found).max():
            off = (result.variables["lags"] - self._goal) * self._units[:, None]
            pull = self._curvature * np.vdot(off, off) / 2
            self._objective = float(result.objective - pull + reached)
            return True
        is_uphill = np.vdot(step, found - self._lags) < 0
        self._since_restart = 0 if is_uphill else self._since_restart + 1
        momentum = self._since_restart / (self._since_restart + 3)
        self._lags, self._extrapolated = found, found + momentum * (found - self._lags)
        return False

    def _commutators(self, lags: Array) -> tuple[float, Array]:
        """Return the penalty on the commutators that hold a moving lag, and its gradient."""
        value, gradient = 0.0, np.zeros_like(lags)
        for s, r in combinations(range(len(lags)), 2):
            if self._moves_all or s == 0:
                commutator = lags[s] @ lags[r] - lags[r] @ lags[s]
                value += float(np.vdot(commutator, commutator))
                gradient[s] += commutator @ lags[r].T - lags[r].T @ commutator
                gradient[r] += self._moves_all * (lags[s].T @ commutator - commutator @ lags[s].T)
        return self._settings._weight * value, 2 * self._settings._weight * gradient


def _pull(lags: Array, units: Array) -> Array:
    """Return the covariance of samples whose loss is half the squared distance to ``lags``."""
    stacked = lags.reshape(-1, len(units))
    samples = np.hstack([np.eye(len(stacked)), stacked]) * np.tile(units, len(lags))[:, None]
    return samples.T @ samples
