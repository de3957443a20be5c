"""Chooses a penalty by the extended BIC (Foygel and Drton, 2010), with adaptive weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.space import REVERSED, WEIGHTS, Block
from ..algebra.support import Array
from ..atoms.base import Deferred
from ..data.labels import PerNode
from ..model.search import Trials
from ..solvers.base import Solution

_STEP = np.log(10) / 8
_PATIENCE, _MOST_STEPS = 3, 40
_GAMMA = 0.5
_SHUT = 1e6  # the weight, relative to the least, of a pair that the pilot left out


@dataclass(frozen=True, eq=False)
class ExtendedBic:
    """Walks along a geometric grid from ``start``, each way until the criterion stops falling."""

    n_samples: int
    start: float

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
            for step in range(direction, direction * _MOST_STEPS, direction):
                if score(step) < score(best) - 1e-3:
                    best = step
                elif abs(step - (best if best * direction > 0 else 0)) >= _PATIENCE:
                    break
        return self._value(best)

    def remark(self, trials: Trials, value: float) -> None:
        return None

    def _value(self, step: int) -> float:
        return float(self.start * np.exp(_STEP * step))

    def _criterion(self, trials: Trials, solution: Solution) -> float:
        point, total = solution.point, 0.0
        for graph in trials.graphs:
            counts = [
                np.count_nonzero(x)
                for b, x in point.values.items()
                if b in (Block(WEIGHTS, graph), Block(REVERSED, graph))
            ]
            # An undirected edge is one of n**2 / 2 candidates; a coefficient, one of n.
            total += sum(counts) * (
                np.log(self.n_samples) + 4 * _GAMMA * np.log(point.space.n) / len(counts)
            )
            for term in trials.terms(graph):
                if deviance := getattr(term.function, "deviance", None):
                    total += self.n_samples * deviance(term.view.apply(point))
        return total


@dataclass(frozen=True, eq=False)
class AdaptiveWeights:
    """Weights each pair by one over its size in a lightly penalised pilot fit (Zou, 2006)."""

    penalty: Deferred
    pilot: float
    #: Each node's deviation, if the penalty is on standardized weights.
    deviations: PerNode | None

    def __str__(self) -> str:
        return "one over each weight of a pilot fit"

    def first_guess(self, trials: Trials) -> Any:
        solution, (graph,) = trials.solve(1.0, also={self.penalty: self.pilot}), trials.graphs
        if solution is None:
            return 1.0
        point, nodes = solution.point, trials.search.lowering.graphs[graph].nodes
        arcs = [
            np.abs(x)
            for b, x in point.values.items()
            if b in (Block(WEIGHTS, graph), Block(REVERSED, graph))
        ]
        sizes: Array = point.space.supports[graph].matrix(np.mean(arcs, axis=0)).toarray()
        if self.deviations is not None:
            sizes *= np.outer(*[nodes.align(self.deviations)] * 2)
        if not sizes.any():
            return _SHUT
        weights = 1 / np.maximum(sizes, np.median(sizes[sizes > 0]) / _SHUT)
        np.fill_diagonal(weights, 0.0)
        return PerNode(weights, nodes.labels, "weights", square=True)

    def choose(self, trials: Trials, guess: Any) -> Any:
        return guess

    def remark(self, trials: Trials, value: Any) -> None:
        return None
