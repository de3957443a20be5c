"""The extended BIC (EBIC) of Chen and Chen (2008), and the rule that chooses a penalty by it.

Foygel and Drton (2010) give its form for Gaussian graphical models. The directed models pair it
with the weights of the adaptive lasso (Zou, 2006).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.losses import SquaredLoss
from ..algebra.space import Point
from ..arrays import Array
from ..atoms.base import Deferred, Sum
from ..atoms.directed import ArcSparsity
from ..data.labels import PerNode
from ..data.numbers import number
from ..data.preparation.series import PreparedSeries
from ..model.search import ChosenOnce, Trials
from ..solvers.base import Solution
from ..solvers.regression.program import degrees_of_freedom

# The grid of penalties has 8 values for each factor of 10.
_LOG_STEP = np.log(10) / 8
# A safe cap on the grid: four factors of 10 each way.
_MOST_STEPS = 32
# The EBIC is not smooth in the penalty, so the search goes this many steps beyond its best value.
_PATIENCE = 3
# A smaller fall in the EBIC is within the solvers' error.
_LEAST_GAIN = 1e-3
# The value that Foygel and Drton suggest.
_GAMMA = 0.5
# A node's regression counts as at most this many times more precise than the median node's.
_MOST_PRECISE = 50
# The weight, over the median, of an arc that the pilot fit left out. Larger ones stall Clarabel.
_EXCLUDED_WEIGHT = 1e3
#: The fewest samples from which a penalty is chosen.
FEWEST_TO_CHOOSE = 10


def complexity(
    n_edges: Any, n_samples: float, n_nodes: int, gamma: float, directed: bool, freedom: Any = None
) -> Any:
    """Return the term that the EBIC adds to the deviance.

    Each degree of freedom costs log m, as in the BIC. Each edge also costs 2 gamma log p for being
    chosen among p candidates (Chen and Chen, 2008). An arc is one of the n candidates of its
    target's regression. An undirected edge is one of about n**2, which gives the 4 gamma log n of
    Foygel and Drton (2010). ``freedom`` is needed only if an edge has several coefficients.
    """
    log_candidates = np.log(n_nodes) * (1 if directed else 2)
    freedom = n_edges if freedom is None else freedom
    return freedom * np.log(n_samples) + n_edges * (2 * gamma * log_candidates)


@dataclass(frozen=True, eq=False)
class ExtendedBic:
    """Searches a geometric grid from ``start``, each way until the EBIC stops falling."""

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
                if score(step) == np.inf:  # the solvers failed, and would further on
                    break
                if score(step) < score(best) - _LEAST_GAIN:
                    best = step
                elif abs(step - (best if best * direction > 0 else 0)) >= _PATIENCE:
                    is_level = abs(score(step) - score(step - direction)) < _LEAST_GAIN
                    if direction < 0 or is_level or score(step) >= score(best):
                        break
        return self._value(best)

    def remark(self, trials: Trials, value: float) -> str | None:
        return None

    def _value(self, step: int) -> float:
        return float(self.start * np.exp(_LOG_STEP * step))

    def _criterion(self, trials: Trials, solution: Solution) -> float:
        point, total = solution.point, 0.0
        for graph in trials.graphs:
            total += self._complexity(trials, point, trials.search.lowering.graphs[graph])
            for term in trials.terms(graph):
                if deviance := getattr(term.function, "deviance", None):
                    x = term.view.apply(point)
                    total += self.n_samples * (deviance(x) + _excess_fit(term.function, x))
        return total

    def _complexity(self, trials: Trials, point: Point, graph: Any) -> float:
        m, n = self.n_samples, point.space.n
        if not graph.directed:
            n_edges = np.count_nonzero(graph.edges.apply(point))
            return float(complexity(n_edges, m, n, _GAMMA, directed=False))
        # Each node has a regression of its own, so these counts are by target.
        sizes = graph.coefficients.layers(graph.coefficients.apply(point))
        freedom = n_arcs = (graph.arcs & (sizes != 0)).sum(axis=(0, 1))
        if graph.coefficients.widths is not None:
            program = trials.search.lowering.program(trials.search.values)
            freedom = degrees_of_freedom(program, sizes)
        by_target = complexity(n_arcs, m, n, _GAMMA, directed=True, freedom=freedom)
        return float(by_target @ self._small_sample_factor(freedom))

    def _small_sample_factor(self, freedom: Array) -> Array:
        """As in the corrected AIC (AICc), the cost grows as the coefficients near the samples."""
        return self.n_samples / np.maximum(self.n_samples - freedom - 2, 0.1)


def _excess_fit(loss: Any, x: Array) -> float:
    """Return the deviance saved by regressions that fit almost exactly, as a column's copy does.

    The caller adds it back. Otherwise each lower penalty would save as much again on these few
    nodes, and the EBIC would accept false edges at all the others.
    """
    if type(loss) is not SquaredLoss:
        return 0.0
    ratios = loss.variances / loss.noise(x)
    most = _MOST_PRECISE * max(float(np.median(ratios)), 1.0)
    return float(np.log(np.maximum(ratios / most, 1.0)).sum())


@dataclass(frozen=True, eq=False)
class ArcWeights(ChosenOnce):
    """The weights of the adaptive lasso (Zou, 2006), from a pilot fit with a small penalty.

    An arc's weight is its target's noise variance over its size in the pilot fit. The arc then
    stays if its squared effect, relative to that noise, exceeds the penalty.
    """

    penalty: Deferred
    #: The penalty of the pilot fit.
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
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1
        weights = 1 / np.maximum(sizes, typical / _EXCLUDED_WEIGHT)
        # The EBIC overrates implausible arcs, and would lower the penalty until they entered.
        weights *= np.where(is_plausible, 1.0, _EXCLUDED_WEIGHT)
        return tuple(
            PerNode(layer, graph.nodes.labels, "weights", square=True) for layer in weights
        )


def arc_penalty(
    alpha: float | None,
    weights: Any,
    standardize: bool | None,
    deviations: PerNode,
    n_rows: float,
    prepared: PreparedSeries,
    n_features: float,
    is_grouped: bool = False,
) -> tuple[Sum, dict[str, Any]]:
    """Return ``alpha * ArcSparsity(weights)`` and its params; an alpha of None is chosen by EBIC.

    The pilot fit that sets the weights has a small penalty. That grows with ``n_features`` per
    sample, since many features can fit the samples by chance.
    """
    is_scaled = alpha is None if standardize is None else bool(standardize)
    scales = deviations if is_scaled else None
    params: dict[str, Any] = {"standardize": is_scaled}
    params |= {} if weights is None else {"weights": weights}
    factor: Deferred | float
    if alpha is not None:
        factor = params["alpha"] = number(alpha, "alpha", least=0)
    else:
        m, n = max(round(n_rows * prepared.efficiency), 2), len(deviations)
        noise = np.sqrt(np.log(n) / m) * (1 if is_scaled else np.median(deviations.values) ** 2)
        start = np.log(m * n) / m / 2 if weights is None else noise
        factor = Deferred("alpha", ExtendedBic(m, float(start)))
        if weights is None:
            pilot = noise * (0.04 + 0.5 * min(n_features / m, 1))
            weights = Deferred(
                "weights", ArcWeights(factor, float(pilot), scales, prepared.is_plausible)
            )
    atom = ArcSparsity(weights, scales, is_grouped)
    return (atom.standardizing_couplings(deviations) if alpha is None else atom) * factor, params
