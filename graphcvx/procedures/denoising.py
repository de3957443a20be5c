"""The alternation between a graph and the smooth signals that lie behind the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..atoms.base import Summand
from ..atoms.objectives import Smoothness
from ..data.numbers import count
from ..data.signals import Signals, like_data
from ..linalg.tikhonov import smoothed
from ..model.drivers import Alternate, Update
from ..model.problem import Problem
from ..model.procedure import Solve
from ..model.result import Result
from ..neighbors.points import Points
from ..runtime.memory import require_room
from ..signal.domain import Domain
from ..signal.strength import best_gamma

_COPIES = 8  # of the data, held at once


class Denoising(Alternate):
    """Minimises ||X - Y||**2 + strength * tr(Y L Y') + the rest of the graph step, in proportion.

    The step's first atom is the smoothness of ``signals``, which are ``raw`` or standardized.
    Unless ``joint``, the values that fill gaps are kept from the graph. The signals that are
    returned are denoised on the last graph with the strength ``gamma``, which is chosen if it is
    None.
    """

    def __init__(
        self,
        problem: Problem,
        raw: Signals,
        strength: float,
        n_rounds: int,
        joint: bool,
        gamma: float | None,
    ) -> None:
        super().__init__(problem, count(n_rounds, "n_rounds", 1))
        self._raw, self._strength, self._joint = raw, strength, joint
        self._gamma = gamma

    def _describe(self) -> str:
        fit = "the observed entries of X" if self._raw.has_gaps else "X"
        how = "chosen for the noise" if self._gamma is None else f"of {self._gamma:g}"
        last = f" The last Y is made with a strength {how}." * (self._gamma != self._strength)
        return (
            f"Up to {self._n_rounds} rounds. After each graph step, Y minimises its squared "
            f"distance to {fit} plus {self._strength:g} tr(Y L Y'), and stands for X in the next."
            f"{last}"
        )

    def _update(self, solve: Solve, first: Result) -> Update:
        # What was chosen in the first round stays, so that every round lowers one objective.
        return _SignalStep(self, solve, self._problem.with_values(first._chosen))


class _SignalStep(Update):
    """Smooths the data on the latest graph, and keeps the last round that lowered the objective."""

    def __init__(self, settings: Denoising, solve: Solve, problem: Problem) -> None:
        self._settings, self._solve, self._problem = settings, solve, problem
        self._signals: Signals = problem.objective.summands[0].atom.data
        require_room(_COPIES * np.prod(self._signals.values.shape, dtype=float), "Denoising")
        #: The data, and the signals that the latest graph step saw.
        self._X = self._seen = self._signals.dense()
        self._hides_gaps = self._signals.has_gaps and not settings._joint
        self._objective = np.inf

    def after(self, result: Result) -> Problem | None:
        X, strength, W = self._X, self._settings._strength, result.adjacency
        fit, *others = self._problem.objective.summands
        Y = smoothed(X, strength * W)
        other_terms = result.objective / fit.weight - _roughness(self._seen, W)
        misfit = np.nansum(np.square(X - Y)) + strength * _roughness(Y, W)
        fall = self._objective - (objective := float(misfit + strength * other_terms))
        if fall < 0 and not self._hides_gaps:  # only round-off or rounding can raise it
            return None
        self._graph, self._Y, self._objective = result, Y, objective
        self._solve.record_objective(objective)
        if abs(fall) <= self._solve.budget.tol * misfit:
            return None
        self._seen = np.where(np.isnan(X), np.nan, Y) if self._hides_gaps else Y
        data = replace(self._signals, values=self._seen, has_gaps=self._hides_gaps)
        return self._problem.with_summands([Summand(Smoothness(data), fit.weight), *others])

    def answer(self, last: Result) -> Result:
        X, Y, graph, gamma = self._X, self._Y, self._graph, self._settings._gamma
        params = graph.params
        if gamma is None:
            gamma = best_gamma(Domain(graph.adjacency), np.where(np.isnan(X), Y, X).T)
        if gamma != self._settings._strength:
            Y, params = smoothed(X, gamma * graph.adjacency), {**params, "gamma": gamma}
        signals = like_data(self._settings._raw, self._signals, Y)
        return replace(
            graph,
            objective=self._objective,
            converged=last.converged,
            params=params,
            variables={**graph.variables, "signals": signals},
            _attacher=None,
        )


def _roughness(values: Array, adjacency: sparse.csr_array) -> float:
    """Return tr(Y L Y'), with gaps handled as ``Smoothness`` handles them."""
    rows = np.repeat(np.arange(len(values)), np.diff(adjacency.indptr))
    once = rows < adjacency.indices
    points = Points(np.ascontiguousarray(values), bool(np.isnan(values).any()))
    ends = rows[once], adjacency.indices[once].astype(np.int64)
    return float(points.distances(*ends) @ adjacency.data[once])
