"""The objective whose optimum has Gaussian weights on the nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.pairdata import SparsePairs
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.support import Support
from ..arrays import Array
from ..data.labels import Nodes, PerNode
from ..data.signals import Signals
from ..neighbors.nearest import nearest_neighbours
from ..neighbors.points import Points
from ..runtime.memory import require_memory
from ..runtime.threads import slices
from .base import Objective, Terms
from .graph import GraphSpace

_SAMPLED = 2048
_TILE = 2**20  # distances held at once


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The search, run once when first needed. It is also the rule that chooses sigma."""

    signals: Signals
    k: int
    symmetrize: str
    threshold: float | None
    sigma: float | None
    #: The pairs to pick from, numbered as in ``signals``, unless all are allowed.
    allowed: Support | None = None
    _last_masked: list[Neighbours] = field(default_factory=list)

    def among(self, nodes: Nodes, allowed: Support | None) -> Neighbours:
        """Return the search among the ``allowed`` pairs of ``nodes``."""
        if allowed is None or allowed.is_complete:
            return self
        n, order = len(nodes), self._order(nodes)
        listed = Support.of(n, *(order[end] for end in np.divmod(allowed.listed, n)))
        own = ~listed if allowed.complement else listed
        for known in self._last_masked:
            pairs = known.allowed
            assert pairs is not None
            if pairs.complement == own.complement and np.array_equal(pairs.listed, own.listed):
                return known
        self._last_masked[:] = [masked := replace(self, allowed=own, _last_masked=[])]
        return masked

    def _order(self, nodes: Nodes) -> Array:
        """Return where each of ``nodes`` is in the data."""
        signals = self.signals
        return nodes.align(PerNode(np.arange(len(signals)), signals.labels, signals.name))

    def _nearest(self, k: int) -> tuple[Array, Array]:
        if self.allowed is None:
            return nearest_neighbours(self._points, k)
        return _nearest_allowed(self._points, k, self.allowed)

    @cached_property
    def _found(self) -> tuple[Array, Array]:
        return self._nearest(self.k)

    @cached_property
    def _points(self) -> Points:
        return Points(self.signals.values, self.signals.has_gaps)

    def _within(self, reach: Array | float) -> tuple[Array, Array]:
        """List neighbours until each node's last is beyond its squared ``reach``."""
        n = len(self.signals)
        # A few nodes tell how many pairs there will be, long before the search.
        if n > _SAMPLED and (self.allowed is None or self.allowed.complement):
            some = np.random.default_rng(0).choice(n, _SAMPLED, replace=False)
            few, limits = some[:16], np.broadcast_to(reach, (n, 1))
            share = np.mean(self._points.tile(few, some[16:]) <= limits[few])
            what = f"Keeping about {share * n:,.0f} neighbours for each of {n:,} nodes"
            require_memory(100 * share * n**2, what, "Raise threshold, or lower sigma.")
        (others, squares), most = self._found, n - 1
        while others.shape[1] < most and np.any(squares[:, -1] <= reach):
            others, squares = self._nearest(min(2 * others.shape[1], most))
        return others, squares

    @property
    def radii(self) -> Array:
        """Each node's distance to its k-th neighbour; where that is 0, the mean of the others'."""
        squares = self._found[1]
        radii = np.sqrt(np.where(np.isfinite(squares), squares, 0.0).max(axis=1))
        return np.where(radii > 0, radii, radii[radii > 0].mean() if radii.any() else 1.0)

    def pairs(self, nodes: Nodes, local: bool) -> tuple[Support, Array]:
        """Return the pairs of ``nodes`` that are picked, and their squared distances."""
        (others, squares), limit, place = self._found, np.inf, np.argsort(self._order(nodes))
        if self.threshold is not None:
            width = 1.0 if local else 2 * (self.sigma or self.radii.mean()) ** 2
            limit = -np.log(self.threshold) * width
            # Under local scaling, the wider end of a pair is sure to list it.
            others, squares = self._within(limit * self.radii**2 if local else limit)
        rows, ranks = np.nonzero(others >= 0)
        cols, squares = others[rows, ranks], squares[rows, ranks]
        if local:
            squares = squares / self.radii[rows] / self.radii[cols]
        ends = place[rows], place[cols]
        support, squares = Support.with_values(place.size, *ends, squares)
        if self.threshold is not None:
            return support.subset(squares <= limit), squares[squares <= limit]
        if self.symmetrize == "union":
            return support, squares
        upward, downward = (
            Support.of(place.size, *(e[side] for e in ends)) for side in (rows < cols, rows > cols)
        )
        is_mutual = (upward & downward).contains(support)
        return support.subset(is_mutual), squares[is_mutual]

    def __str__(self) -> str:
        return "the mean distance to the k-th neighbour"

    def first_guess(self, trials: Any) -> float:
        graph = trials.search.lowering.graphs[trials.graphs[0]]
        return float(self.among(graph.nodes, graph.candidates).radii.mean())

    def choose(self, trials: Any, guess: float) -> float:
        return guess

    def remark(self, trials: Any, value: float) -> None:
        return None


def _nearest_allowed(points: Points, k: int, allowed: Support) -> tuple[Array, Array]:
    """Do as ``nearest_neighbours``, among the ``allowed`` pairs."""
    n = len(points)
    if allowed.complement:
        allowed = _shortlist(points, k, ~allowed)
    rows, cols = np.concatenate(allowed.pairs), np.concatenate(allowed.pairs[::-1])
    distances = np.tile(points.distances(*allowed.pairs), 2)
    order = np.lexsort((cols, distances, rows))
    rows, cols, distances = rows[order], cols[order], distances[order]
    ranks = np.arange(rows.size) - np.searchsorted(rows, rows)
    kept = (ranks < k) & np.isfinite(distances)
    others, squares = np.full((n, k), -1), np.full((n, k), np.inf)
    others[rows[kept], ranks[kept]], squares[rows[kept], ranks[kept]] = cols[kept], distances[kept]
    return others, squares


def _shortlist(points: Points, k: int, forbidden: Support) -> Support:
    """Return some pairs that are not forbidden, with each node's ``k`` nearest among them."""
    n, nodes = len(points), np.arange(len(points))
    others, _ = nearest_neighbours(points, k)
    ends = nodes.repeat(k), np.where(others < 0, nodes[:, None], others).ravel()
    nearest = Support.of(n, *ends)
    # Only the nodes that lost a neighbour are compared with all the others.
    deprived = np.unique(np.concatenate((nearest & forbidden).pairs))
    barred, rows, cols = forbidden.matrix(np.ones(len(forbidden))), [ends[0]], [ends[1]]
    for part in slices(deprived.size, max(_TILE // n, 1)):
        tile = points.tile(some := deprived[part], nodes)
        tile[barred[some].nonzero()] = tile[np.arange(some.size), some] = np.inf
        rows.append(some.repeat(k))
        cols.append(np.argpartition(tile, k - 1, axis=1)[:, :k].ravel())
    return Support.of(n, np.concatenate(rows), np.concatenate(cols)) & ~forbidden


class NeighbourDistances(Objective):
    """The kernel's exponents as costs, on the pairs of nearest neighbours alone."""

    formula = "sum_ij W_ij ||x_i - x_j||^2 / width_ij, over nearest neighbours"
    latex = r"\textstyle\sum_{\text{neighbours}} W_{ij} \|x_i - x_j\|^2 / \text{width}_{ij}"

    def __init__(self, neighbours: Neighbours, sigma: Any) -> None:
        self.data, self.k, self.sigma = neighbours.signals, neighbours.k, sigma
        self._neighbours = neighbours

    def picked_pairs(self, nodes: Nodes, allowed: Support) -> Support:
        return self._pairs(nodes, allowed)[0]

    def terms(self, graph: GraphSpace) -> Terms:
        factor = 2.0 if self.sigma is None else self.sigma**-2
        costs = SparsePairs(*self._pairs(graph.nodes, graph.candidates))
        return [Term(Separable(linear=costs), graph.edges, factor)]

    def _pairs(self, nodes: Nodes, allowed: Support | None) -> tuple[Support, Array]:
        return self._neighbours.among(nodes, allowed).pairs(nodes, self.sigma is None)
