"""The alternation between a graph and the smooth signals that lie behind the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..atoms.base import Summand
from ..atoms.objectives import Smoothness
from ..data.numbers import count
from ..data.signals import Signals
from ..linalg.smoothing import smoothed
from ..model import rounds
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..neighbors.points import Points
from ..signal.domain import Domain
from ..signal.strength import best_gamma

_COPIES = 8


class Denoising(Procedure):
    """Minimises ||X - Y||**2 + strength * tr(Y L Y') + the rest of the graph step, in proportion.

    The step's first atom is the smoothness of ``signals``, which are ``raw`` or standardized.
    Unless ``joint``, the values that fill gaps are kept from the graph. The signals that are
    returned are denoised on the last graph with the strength ``gamma``, which is chosen if it is
    None.
    """

    kind = "local"

    def __init__(
        self,
        problem: Problem,
        raw: Signals,
        strength: float,
        n_rounds: int,
        joint: bool,
        gamma: float | None,
    ) -> None:
        super().__init__(problem)
        self._raw, self._strength, self._joint = raw, strength, joint
        self._n_rounds = count(n_rounds, "n_rounds", 1)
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

    def _graph_step(self, solve: Solve, problem: Problem) -> Result:
        return solve(problem)

    def _run(self, solve: Solve) -> tuple[Result, str]:
        first_summand = self._problem.objective.summands[0]
        signals: Signals = first_summand.atom.data
        rounds.require_room(_COPIES * np.prod(signals.values.shape, dtype=float), "Denoising")
        first = result = self._graph_step(solve, self._problem)
        # What was chosen in the first round stays, so that every round lowers one objective.
        fit, *others = (s.settled(first._chosen) for s in self._problem.objective.summands)
        X = shown = signals.dense()
        hidden = np.isnan(X) if signals.has_gaps and not self._joint else None
        objective, reason, step = np.inf, rounds.OUT_OF_ROUNDS, first
        for done in range(1, self._n_rounds + 1):
            signal = smoothed(X, self._strength * step.adjacency)
            rest = step.objective / fit.weight - _roughness(shown, step.adjacency)
            smoothness = self._strength * _roughness(signal, step.adjacency)
            misfit = np.nansum(np.square(X - signal)) + smoothness
            fall = objective - (value := float(misfit + self._strength * rest))
            if fall < 0 and hidden is None:  # only round-off or rounding can raise it
                reason = rounds.SETTLED
                break
            result, Y, objective = step, signal, value
            rounds.record(solve, objective, done / self._n_rounds)
            if abs(fall) <= solve.budget.tol * misfit:
                reason = rounds.SETTLED
            elif solve.budget.seconds_left <= 0:
                reason = rounds.OUT_OF_TIME
            if reason != rounds.OUT_OF_ROUNDS or done == self._n_rounds or not step.converged:
                break
            shown = Y if hidden is None else np.where(hidden, np.nan, Y)
            data = replace(signals, values=shown, has_gaps=hidden is not None)
            summands = [Summand(Smoothness(data), fit.weight), *others]
            step = self._graph_step(solve, self._problem.with_summands(summands))
            if not step.converged:  # a step that was cut short is worse than the one before
                result = replace(result, converged=False)
                break
        gamma, params = self._gamma, first.params
        if gamma is None:
            gamma = best_gamma(Domain(result.adjacency), np.where(np.isnan(X), Y, X).T)
        if gamma != self._strength:
            Y, params = smoothed(X, gamma * result.adjacency), {**params, "gamma": gamma}
        return rounds.finished(
            result,
            reason,
            objective=float(objective),
            params=params,
            notes=list(dict.fromkeys([*first.notes, *result.notes])),
            variables={**result.variables, "signals": rounds.like_data(self._raw, signals, Y)},
            _attacher=None,
        )


def _roughness(values: Array, adjacency: sparse.csr_array) -> float:
    """Return tr(Y L Y'), with gaps handled as ``Smoothness`` handles them."""
    rows = np.repeat(np.arange(len(values)), np.diff(adjacency.indptr))
    once = rows < adjacency.indices
    points = Points(np.ascontiguousarray(values), bool(np.isnan(values).any()))
    ends = rows[once], adjacency.indices[once].astype(np.int64)
    return float(points.distances(*ends) @ adjacency.data[once])
