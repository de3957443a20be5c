"""The default penalty of undirected graphs: an adaptive lasso, set by a false discovery rate.

A pilot fit with a light penalty gives each pair a size. A test on these sizes gives each pair a
threshold, and the pair is then penalised by threshold * (threshold / size)**4. So a pair well above
its threshold is hardly shrunk, and one well below it stays out.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.space import Point
from ..algebra.support import Support
from ..arrays import Array
from ..atoms.arcs import ArcSpace
from ..atoms.base import Deferred
from ..atoms.graph import GraphSpace
from ..data.labels import PerNode
from ..data.preparation.effective_rows import root_of_freedom, z_scores
from ..data.statistics import correlations
from ..model.search import ChosenOnce, Trials

_FALSE_DISCOVERY_RATE = 0.1
# The test needs the number of other edges. If there is none it takes this, so that 1% of the
# tables with no graph get an edge.
_NO_OTHER_EDGE = 0.1
# A correlation below this explains under a quarter of a percent of a variance.
_SMALLEST_EFFECT = 0.05
# An edge this much weaker than the strongest at both of its ends only mends the model's misfit.
_NEGLIGIBLE = 0.1
# The pilot's penalty over sqrt(log n / m). At 1 it would already lose edges that the test keeps.
_PILOT = 0.75
# Under a tied diagonal a penalty makes the pilot denser, so it gets next to none.
_TIED_PILOT = 0.02
# There an edge also shows in the variances of its ends, which doubles its Fisher information.
_TIED_GAIN = 2**0.5
# The adaptive lasso's exponent: a pair at twice its threshold is shrunk by 3% of its size.
_STEEPNESS = 4
# Lighter penalties leave copies of a column all but unbounded, and heavier ones stall Clarabel.
_LIGHTEST, _HEAVIEST = 1e-3, 1e3


@dataclass(frozen=True, eq=False)
class NoiseLevel(ChosenOnce):
    """A penalty that is known from the table's shape. The weights then adapt it to each pair."""

    value: float

    def __str__(self) -> str:
        return "the size of a chance correlation"

    def first_guess(self, trials: Trials) -> float:
        return self.value


def noise_level(n_nodes: int, counts: Array | float) -> Array:
    """Return the pilot's penalty on a correlation that has ``counts`` rows behind it."""
    return _PILOT * np.sqrt(np.log(n_nodes) / np.maximum(counts, 1))


def most_useful_rows(n_nodes: int) -> float:
    """Return the rows at which the noise level reaches the smallest effect that is kept."""
    return float(noise_level(n_nodes, 1) / _SMALLEST_EFFECT) ** 2


@dataclass(frozen=True, eq=False)
class SignificanceWeights(ChosenOnce):
    """Chooses each pair's share of ``penalty``."""

    penalty: Deferred
    covariance: PerNode
    #: Each pair's effective rows.
    counts: PerNode | float
    #: The penalty that would offset a correlation of 1, for each pair.
    units: PerNode | float
    #: Whether edges are all that can explain a correlation. Hidden nodes could too.
    explains_correlations: bool = True
    #: Whether the precision's diagonal is tied to the degrees, as a Laplacian's is.
    is_tied: bool = False
    #: Whether the variances then tell of the edges too. Once standardized, they do not.
    uses_variances: bool = False
    #: Whether an edge implies a correlation. Under a tied diagonal, unequal variances would
    #: otherwise force edges between unrelated nodes.
    needs_correlation: bool = False
    #: For regressions, each node's deviation, and whether the nodes are spins.
    deviations: PerNode | None = None
    is_logistic: bool = False

    def __str__(self) -> str:
        return "each pair's significance in a pilot fit"

    def first_guess(self, trials: Trials) -> Any:
        graph = trials.search.lowering.graphs[trials.graphs[0]]
        nodes, n, factor = graph.nodes, len(graph.nodes), self.penalty.rule.value
        counts, units = nodes.align(self.counts), nodes.align(self.units)
        marginal = correlations(nodes.align(self.covariance))

        def as_weights(penalties: Array) -> Any:
            weights = penalties * units / factor + np.zeros((n, n))
            np.fill_diagonal(weights, 0.0)
            return PerNode(weights, nodes.labels, "weights", square=True)

        share = _TIED_PILOT if self.is_tied else 1.0
        noise = share * noise_level(n, counts)
        light = np.maximum(noise, share * _SMALLEST_EFFECT)
        pilot = trials.solve(as_weights(light), also={self.penalty: factor})
        edges, sizes = ~Support.complete(n), np.empty(0)
        if pilot is not None:
            edges, sizes = self._edges(pilot.point, graph)
        sizes = sizes * (gain := _TIED_GAIN if self.uses_variances else 1.0)
        if self.needs_correlation:
            sizes = np.clip(marginal[edges.pairs], 0, sizes)
        edges, sizes = _without_negligible(edges, sizes)
        sizes = np.minimum(sizes + _at(light, edges), 1.0)  # what the pilot's penalty took
        if self.explains_correlations:
            sizes = _with_best_partners(edges, sizes, np.abs(marginal[edges.pairs]))

        critical = _critical_scores(edges, z_scores(sizes, _at(counts, edges)), graph.support)
        thresholds = np.tanh(np.minimum.outer(critical, critical) / root_of_freedom(counts))
        thresholds = np.maximum(thresholds, _SMALLEST_EFFECT)
        # A pair that the pilot left out is taken to be as large as noise.
        all_sizes = edges.matrix(sizes).toarray()
        all_sizes = np.where(all_sizes > 0, all_sizes, np.minimum(noise, 1.0))
        penalties = thresholds * (thresholds / all_sizes) ** _STEEPNESS
        if self.needs_correlation:
            penalties[gain * marginal < thresholds] = np.inf
        usual = thresholds.mean()
        return as_weights(np.clip(penalties, _LIGHTEST * usual, _HEAVIEST * usual))

    def _edges(self, point: Point, graph: GraphSpace) -> tuple[Support, Array]:
        """Return the edges, and the sizes of their partial correlations."""
        if isinstance(graph, ArcSpace):
            scales = graph.nodes.align(self.deviations)
            slopes = np.abs(graph.adjacency.apply(point)) * scales[:, None]
            # Two balanced spins correlate at the tanh of their coupling.
            slopes = np.tanh(slopes * scales) if self.is_logistic else slopes / scales
            pairs = Support.of(len(slopes), *np.nonzero(slopes))
            return pairs, (slopes[pairs.pairs] + slopes.T[pairs.pairs]) / 2
        weights = graph.edges.apply(point)
        pairs = point.space.supports[graph.index].subset(weights != 0)
        diagonal = (graph.diagonal if graph.diagonal_kind == "free" else graph.degrees).apply(point)
        roots, (rows, cols) = np.sqrt(np.abs(diagonal)), pairs.pairs
        return pairs, np.abs(weights[weights != 0]) / roots[rows] / roots[cols]


def _at(values: Array | float, pairs: Support) -> Array | float:
    return values[pairs.pairs] if np.ndim(values) else values  # type: ignore[index]


def _largest_at_ends(pairs: Support, values: Array) -> Array:
    """Return, for each pair, the lesser of the largest values at its two ends."""
    largest = np.zeros(pairs.n)
    for end in pairs.pairs:
        np.maximum.at(largest, end, values)
    return np.minimum(*(largest[end] for end in pairs.pairs))


def _without_negligible(pairs: Support, sizes: Array) -> tuple[Support, Array]:
    """Drop the pairs that are negligible beside the strongest at both of their ends."""
    is_kept = sizes > _NEGLIGIBLE * _largest_at_ends(pairs, sizes)
    return pairs.subset(is_kept), sizes[is_kept]


def _with_best_partners(pairs: Support, sizes: Array, marginal: Array) -> Array:
    """Raise the size of each node's most correlated edge to that correlation.

    Among many nodes that are alike, the pilot spreads a strong dependence over edges that are each
    insignificant. Yet one of them must carry it, as it does in the tree of Chow and Liu (1968).
    """
    is_best = marginal >= (1 - 1e-9) * _largest_at_ends(pairs, marginal)
    return np.maximum(sizes, is_best * marginal)


def _critical_scores(pairs: Support, scores: Array, allowed: Support) -> Array:
    """Return, for each node, the z-score from which a pair that touches it is an edge.

    This is the adaptive step-up test of Benjamini, Krieger and Yekutieli (2006): a pair passes if
    its p-value is at most the rate times the odds that another pair has passed. A hub's pairs
    are a class of their own (Efron, 2008), whose odds are the hub's. Chance alone gives some node
    about log n edges, so only those beyond count.
    """
    from scipy.special import ndtri

    n, n_pairs, (rows, cols) = pairs.n, len(allowed), pairs.pairs
    room = n - 1 if n_pairs == n * (n - 1) // 2 else allowed.node_sums(np.ones(n_pairs))
    passes = np.ones(len(pairs), dtype=bool)
    while True:
        others = max(passes.sum() - 1, _NO_OTHER_EDGE)
        own = np.maximum(pairs.node_sums(1.0 * passes) - np.log(n), 0)
        odds = np.maximum(others / max(n_pairs - others, 0.5), own / np.maximum(room - own, 0.5))
        critical = -ndtri(np.minimum(_FALSE_DISCOVERY_RATE * odds, 0.5) / 2)
        still = passes & (scores >= np.minimum(critical[rows], critical[cols]))
        if still.sum() == passes.sum():
            return critical
        passes = still
