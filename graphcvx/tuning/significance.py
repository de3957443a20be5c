"""The default penalty of undirected graphs: an adaptive lasso, set by a false discovery rate.

A pilot fit with a light penalty gives each pair a size. A test on these sizes gives each pair a
threshold, and the pair is then penalised by threshold * (threshold / size)**4. So a pair well above
its threshold is hardly shrunk, and one well below it stays out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..algebra.space import Point
from ..algebra.support import Array, Support
from ..atoms.arcs import ArcSpace
from ..atoms.base import Deferred
from ..atoms.graph import GraphSpace
from ..data.effective_rows import between_nodes, root_of_freedom, z_scores
from ..data.labels import PerNode
from ..model.search import ChosenOnce, Trials

_FALSE_DISCOVERY_RATE = 0.1
# A lone edge has no others to vouch for it. Counted as this many, it appears in 1% of null tables.
_NO_OTHER_EDGE = 0.1
# A correlation below this explains under a quarter of a percent of a variance.
_SMALLEST_EFFECT = 0.05
# An edge this much weaker than the strongest at both of its ends only mends the model's misfit.
_NEGLIGIBLE = 0.1
# The pilot's penalty over sqrt(log n / m). At 1 it would already lose edges that the test keeps.
_PILOT = 0.75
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


@dataclass(frozen=True, eq=False)
class SignificanceWeights(ChosenOnce):
    """Chooses each pair's share of ``penalty``."""

    penalty: Deferred
    #: Each pair's effective rows.
    counts: PerNode | float
    #: The penalty that would offset a correlation of 1, for each pair.
    units: PerNode | float
    #: For regressions, each node's deviation, and whether the nodes are spins.
    deviations: PerNode | None = None
    is_logistic: bool = False
    #: If the nodes' variances can force edges too, the correlations, which no edge may exceed.
    ceilings: PerNode | None = None
    #: How much of the usual penalty the pilot gets.
    pilot_share: float = 1.0

    def __str__(self) -> str:
        return "each pair's significance in a pilot fit"

    def first_guess(self, trials: Trials) -> PerNode:
        graph = trials.search.lowering.graphs[trials.graphs[0]]
        nodes, n, factor = graph.nodes, len(graph.nodes), self.penalty.rule.value
        counts, units = nodes.align(self.counts), nodes.align(self.units)

        def setting(penalties: Array) -> PerNode:
            weights = penalties * units / factor + np.zeros((n, n))
            np.fill_diagonal(weights, 0.0)
            return PerNode(weights, nodes.labels, "weights", square=True)

        shrinkage = self.pilot_share * noise_level(n, counts)
        light = np.maximum(shrinkage, self.pilot_share * _SMALLEST_EFFECT)
        pilot = trials.solve(setting(light), also={self.penalty: factor})
        edges, shrunk = ~Support.complete(n), np.empty(0)
        if pilot is not None:
            edges, shrunk = _without_negligible(*self._edges(pilot.point, graph))
        # An edge has lost the pilot's penalty from its size. Any other pair is as large as noise.
        sizes = edges.matrix(shrunk).toarray()
        sizes = np.minimum(np.where(sizes > 0, sizes + light, shrinkage), 1.0)
        edge_counts = counts[edges.pairs] if np.ndim(counts) else counts
        critical = _critical_scores(edges, z_scores(sizes[edges.pairs], edge_counts), graph.support)
        thresholds = np.tanh(np.minimum.outer(critical, critical) / root_of_freedom(counts))
        thresholds = np.maximum(thresholds, _SMALLEST_EFFECT)
        penalties = thresholds * (thresholds / sizes) ** _STEEPNESS
        if self.ceilings is not None:
            penalties[nodes.align(self.ceilings) < thresholds] = np.inf
        usual = np.median(between_nodes(thresholds))
        return setting(np.clip(penalties, _LIGHTEST * usual, _HEAVIEST * usual))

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
        sizes = np.abs(weights[weights != 0]) / roots[rows] / roots[cols]
        if self.ceilings is not None:
            sizes = np.clip(graph.nodes.align(self.ceilings)[pairs.pairs], 0, sizes)
        return pairs, sizes


def _without_negligible(pairs: Support, sizes: Array) -> tuple[Support, Array]:
    """Drop the pairs that are negligible beside the strongest at both of their ends."""
    strongest = np.zeros(pairs.n)
    for end in pairs.pairs:
        np.maximum.at(strongest, end, sizes)
    is_kept = sizes >= _NEGLIGIBLE * np.minimum(*(strongest[end] for end in pairs.pairs))
    return pairs.subset(is_kept), sizes[is_kept]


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
