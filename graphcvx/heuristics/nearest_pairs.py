"""The pairs that a Gaussian kernel graph keeps: nearest neighbours, or all above a threshold."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..algebra.support import Support
from ..arrays import Array
from ..data.labels import Nodes, PerNode
from ..data.signals import Signals
from ..neighbors.masked import nearest_allowed
from ..neighbors.nearest import nearest_neighbours
from ..neighbors.points import Points
from ..runtime.memory import require_memory

# To forecast the memory that a threshold needs, _PROBES nodes are compared with the rest of a
# sample of _SAMPLED nodes. Only the order of magnitude matters.
_SAMPLED = 2048
_PROBES = 16


@dataclass(frozen=True, eq=False)
class NearestPairs:
    """The settings of ``rbf_graph``, and its neighbour search, which runs when first needed."""

    signals: Signals
    k: int
    symmetrize: str
    threshold: float | None
    sigma: float | None
    #: The pairs to pick from, numbered as in ``signals``, unless all are allowed.
    allowed: Support | None = None
    _last_masked: list[NearestPairs] = field(default_factory=list)

    def among(self, nodes: Nodes, allowed: Support | None) -> NearestPairs:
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
        return nearest_allowed(self._points, k, self.allowed)

    @cached_property
    def _found(self) -> tuple[Array, Array]:
        return self._nearest(self.k)

    @cached_property
    def _points(self) -> Points:
        return Points(self.signals.values, self.signals.has_gaps)

    def _within(self, squared_radius: Array | float) -> tuple[Array, Array]:
        """List neighbours until each node's last is beyond its ``squared_radius``."""
        n = len(self.signals)
        # A few nodes tell how many pairs there will be, long before the search.
        if n > _SAMPLED and (self.allowed is None or self.allowed.complement):
            some = np.random.default_rng(0).choice(n, _SAMPLED, replace=False)
            few, limits = some[:_PROBES], np.broadcast_to(squared_radius, (n, 1))
            share = np.mean(self._points.tile(few, some[_PROBES:]) <= limits[few])
            what = f"Keeping about {share * n:,.0f} neighbours for each of {n:,} nodes"
            require_memory(100 * share * n**2, what, "Raise threshold, or lower sigma.")
        (others, squares), most = self._found, n - 1
        while others.shape[1] < most and np.any(squares[:, -1] <= squared_radius):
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
