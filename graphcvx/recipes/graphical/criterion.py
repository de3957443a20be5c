"""How an undirected graph's default penalty is chosen: each pair's share of it, and its size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...algebra.space import Point
from ...algebra.spectral import LogDetLoss
from ...algebra.support import Array, Support
from ...atoms.arcs import ArcSpace
from ...atoms.graph import GraphSpace
from ...data.statistics import correlations, distances_from_covariance
from ...model.search import Trials
from ...solvers.base import Solution
from ...tuning.bic import AdaptiveWeights, ExtendedBic

_NEAR = 0.03  # a copy's distance from its original, relative to a usual node's from its nearest
_LEAST_ODDS = 12  # against one more edge, however dense the graph is


@dataclass(frozen=True, eq=False)
class PairWeights(AdaptiveWeights):
    """Also favours the pairs that stand out of the noise, and those of hubs."""

    n_samples: int

    def __str__(self) -> str:
        return "each pair's size and significance in a pilot fit"

    def _sizes(self, trials: Trials, point: Point, graph: GraphSpace) -> Array:
        sizes, (pairs, partial) = super()._sizes(trials, point, graph), _edges(trials, point, graph)
        scores = pairs.matrix(np.sqrt(self.n_samples) * partial / 2).toarray()
        # A hub's edges are each too weak to tell from noise, but not all together.
        evidence = (np.clip(scores - np.quantile(scores, 0.8), 0, 1) ** 2).sum(axis=1)
        boost = np.maximum(evidence / (1.5 * np.median(evidence) + 0.5), 1) ** 2
        return sizes * scores * np.outer(boost, boost)


class GraphBic(ExtendedBic):
    """Prices a graph by how many are like it, and its edges by how well they are measured."""

    #: What an edge costs beyond that.
    surcharge = 0.0
    hump, most_steps = 15.0, 25

    def remark(self, trials: Trials, value: float) -> str | None:
        if not 0 < value <= self._value(1 - self.most_steps):
            return None
        return (
            "The BIC still fell at the lowest value tried, so the model fits the data poorly. "
            "If the nodes are in different units, pass standardize=True."
        )

    def _complexity(self, trials: Trials, point: Point, graph: Any) -> float:
        pairs, partial = _edges(trials, point, graph)
        shares, factor = np.ones(len(pairs)), 1.0
        if isinstance(graph, ArcSpace):  # two regressions each fit, and each pay for, an edge
            used = graph.adjacency.apply(point) != 0
            shares, counts = (used / 2 + used.T / 2)[pairs.pairs], used.sum(axis=0)
            factor = 2 * counts @ self._crowding(counts) / max(counts.sum(), 1)
        # Occam's factor is that of the edges' own sizes (George and Foster, 2000).
        price = np.log1p(self.n_samples * (partial @ partial) / max(len(pairs), 1)) + self.surcharge
        return float(factor * (price * shares.sum() + 2 * _surprise(pairs.node_sums(shares))))

    def _criterion(self, trials: Trials, solution: Solution) -> float:
        """Count only the marginal likelihood of the nodes that do not nearly copy another.

        A copy gains from each fall of the penalty, however many false edges enter meanwhile.
        """
        total = super()._criterion(trials, solution)
        for term in (term for graph in trials.graphs for term in _likelihoods(trials, graph)):
            memory: dict[Any, Any] = trials.memory
            if (loss := term.function) not in memory:
                memory[loss] = _copies(loss)
            if (is_copy := memory[loss]).any():
                S, kept = term.view.apply(solution.point), np.ix_(~is_copy, ~is_copy)
                links = S[np.ix_(is_copy, ~is_copy)]
                marginal = S[kept] - links.T @ np.linalg.solve(S[np.ix_(is_copy, is_copy)], links)
                rest = LogDetLoss(loss.covariance[kept], loss.laplacian)
                total += self.n_samples * (rest.deviance(marginal) - loss.deviance(S))
        return total


def _edges(trials: Trials, point: Point, graph: GraphSpace) -> tuple[Support, Array]:
    """Return the edges, and the sizes of their partial correlations or mean coefficients."""
    if isinstance(graph, ArcSpace):
        sizes = np.abs(graph.adjacency.apply(point))
        pairs = Support.of(len(sizes), *np.nonzero(sizes))
        return pairs, np.minimum(sizes[pairs.pairs] + sizes.T[pairs.pairs], 2) / 2
    weights = graph.edges.apply(point)
    pairs = point.space.supports[graph.index].subset(weights != 0)
    diagonal = (graph.diagonal if graph.diagonal_kind == "free" else graph.degrees).apply(point)
    # A near copy would make its original's other edges look weak.
    for term in _likelihoods(trials, graph.index):
        variances = np.diag(term.function.covariance) + 1e-300
        diagonal = np.minimum(diagonal, 3 * np.median(diagonal * variances) / variances)
    roots, (rows, cols) = np.sqrt(np.abs(diagonal)), pairs.pairs
    return pairs, np.minimum(np.abs(weights[weights != 0]) / roots[rows] / roots[cols], 1)


def _likelihoods(trials: Trials, graph: int) -> list[Any]:
    return [term for term in trials.terms(graph) if isinstance(term.function, LogDetLoss)]


def _surprise(degrees: Array) -> float:
    """Return minus the log of a graph's prior.

    Either graphs of one size are alike (Chen and Chen, 2008), or ends are drawn from a Polya urn.
    """
    from scipy.special import gammaln

    n, ends = degrees.size, degrees.sum()
    pairs = n * (n - 1) / 2
    cheap = min(ends / 2, pairs / (1 + _LEAST_ODDS))
    even = gammaln(pairs + 1) - gammaln(cheap + 1) - gammaln(pairs - cheap + 1)
    even += (ends / 2 - cheap) * np.log(_LEAST_ODDS) + 2 * np.log1p(ends / 2)
    seeds = 2.0 ** np.arange(-2, 8)
    uneven = gammaln(seeds[:, None] + degrees).sum(axis=1) - n * gammaln(seeds)
    uneven += gammaln(n * seeds) - gammaln(n * seeds + ends) + ends * np.log(n)
    return float(even - max(uneven.max(), 0.0))


def _copies(loss: LogDetLoss) -> Array:
    """Mark all but one of each set of nodes that are far more alike than is usual."""
    C = loss.covariance
    apart = distances_from_covariance(C) if loss.laplacian else 1 - np.abs(correlations(C))
    ranks = np.argsort(np.argsort(-apart.sum(axis=1)))  # whatever the order of the nodes
    distances = np.where(ranks < ranks[:, None], apart, apart.max()).min(axis=1)
    return distances < _NEAR * np.quantile(distances, 0.75)
