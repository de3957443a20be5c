"""Chooses a penalty by the extended BIC (Foygel and Drton, 2010), with adaptive weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.losses import SquaredLoss
from ..algebra.space import Point
from ..arrays import Array
from ..atoms.base import Deferred
from ..data.labels import PerNode
from ..model.search import ChosenOnce, Trials
from ..solvers.base import Solution
from ..solvers.regression.program import degrees_of_freedom

_STEP = np.log(10) / 8
_PATIENCE = 3
_GAMMA = 0.5
_MOST_PRECISE = 50  # how many times better than the median node's a fit may count
_SHUT = 1e3  # the weight, over the median, of a pair that the pilot left out; more stalls Clarabel


@dataclass(frozen=True, eq=False)
class ExtendedBic:
    """Walks along a geometric grid from ``start``, each way until the criterion stops falling."""

    n_samples: int
    start: float
    #: The rise that the walk crosses towards fewer edges, as one fits worse before it leaves.
    hump = 0.0
    most_steps = 32

    def __str__(self) -> str:
        return "the lowest extended BIC"

    def first_guess(self, trials: Trials) -> float:
        return self.start

    def choose(self, trials: Trials, guess: float) -> float:
        def score(step: int) -> float:
            if str(step) not in trials.memory:
                solution = trials.solve(self._value(step))
                trials.memory[str(step)] = self._criterion(trials, solution) if solution else np.inf
            return trials.memory[str(step)]

        best = 0
        for direction in (1, -1):
            for step in range(direction, direction * self.most_steps, direction):
                if score(step) == np.inf:  # the solvers failed, and would further on
                    break
                if score(step) < score(best) - 1e-3:
                    best = step
                elif abs(step - (best if best * direction > 0 else 0)) >= _PATIENCE:
                    is_level = abs(score(step) - score(step - direction)) < 1e-3
                    if direction < 0 or is_level or score(step) >= score(best) + self.hump:
                        break
        return self._value(best)

    def remark(self, trials: Trials, value: float) -> str | None:
        return None

    def _value(self, step: int) -> float:
        return float(self.start * np.exp(_STEP * step))

    def _criterion(self, trials: Trials, solution: Solution) -> float:
        point, total = solution.point, 0.0
        for graph in trials.graphs:
            total += self._complexity(trials, point, trials.search.lowering.graphs[graph])
            for term in trials.terms(graph):
                if deviance := getattr(term.function, "deviance", None):
                    x = term.view.apply(point)
                    total += self.n_samples * (deviance(x) + _windfall(term.function, x))
        return total

    def _complexity(self, trials: Trials, point: Point, graph: Any) -> float:
        """Price the coefficients. An arc is one of n candidates, and an edge one of about n**2."""
        price, choice = np.log(self.n_samples), 2 * _GAMMA * np.log(point.space.n)
        if not graph.directed:
            return float(np.count_nonzero(graph.edges.apply(point)) * (price + 2 * choice))
        sizes = graph.coefficients.layers(graph.coefficients.apply(point))
        freedom = count = (graph.arcs & (sizes != 0)).sum(axis=(0, 1))
        if graph.coefficients.widths is not None:
            program = trials.search.lowering.program(trials.search.values)
            freedom = degrees_of_freedom(program, sizes)
        return float((freedom * price + count * choice) @ self._crowding(freedom))

    def _crowding(self, freedom: Array) -> Array:
        """As in the corrected AIC, a regression that nears a perfect fit pays ever more."""
        return self.n_samples / np.maximum(self.n_samples - freedom - 2, 0.1)


def _windfall(loss: Any, x: Array) -> float:
    """Return the deviance saved by the few regressions, as of copies, that fit almost exactly.

    Each lower penalty saves as much again on them, which would pay for false edges everywhere.
    """
    if type(loss) is not SquaredLoss:
        return 0.0
    ratios = loss.variances / loss.noise(x)
    most = _MOST_PRECISE * max(float(np.median(ratios)), 1.0)
    return float(np.log(np.maximum(ratios / most, 1.0)).sum())


@dataclass(frozen=True, eq=False)
class ArcWeights(ChosenOnce):
    """Weights each arc by its target's noise over its size in a pilot fit (Zou, 2006).

    An arc then stays if its squared effect, relative to that noise, tops the penalty.
    """

    penalty: Deferred
    pilot: float
    #: Each node's deviation, if the penalty is on standardized weights.
    deviations: PerNode | None
    #: Flags the arcs that may stay, by lag.
    is_plausible: Array | bool

    def __str__(self) -> str:
        return "one over each weight of a pilot fit"

    def first_guess(self, trials: Trials) -> Any:
        solution, (index,) = trials.solve(1.0, also={self.penalty: self.pilot}), trials.graphs
        if solution is None:
            return 1.0
        graph: Any = trials.search.lowering.graphs[index]
        x, terms = graph.coefficients.apply(solution.point), trials.terms(index)
        loss = next(term.function for term in terms if isinstance(term.function, SquaredLoss))
        noise = loss.noise(x)
        sizes = (graph.arcs * np.abs(graph.coefficients.layers(x)) / noise)[: graph.n_layers]
        is_plausible = self.is_plausible
        if isinstance(is_plausible, np.ndarray):  # each lag has a layer for each kernel
            is_plausible = is_plausible.repeat(len(sizes) // len(is_plausible), axis=0)
        sizes *= is_plausible
        if graph.coefficients.widths is None:
            sizes[1:] *= 2  # or the graph would take on the weak effects that later lags lose
        if self.deviations is not None:
            sizes *= np.outer(*[graph.nodes.align(self.deviations)] * 2)
        weights = 1 / np.maximum(sizes, (np.median(sizes[sizes > 0]) if sizes.any() else 1) / _SHUT)
        # The BIC overrates these arcs, and would lower the penalty until they came in after all.
        weights *= np.where(is_plausible, 1.0, _SHUT)
        return tuple(
            PerNode(layer, graph.nodes.labels, "weights", square=True) for layer in weights
        )
