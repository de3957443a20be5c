"""The working set: the few pairs that a solver looks at, grown until no other would enter."""

from __future__ import annotations

import numpy as np

from ...algebra.separable import Separable
from ...algebra.support import Array, Support
from ...neighbors.lowest import lowest_pairs

BYTES_PER_LISTED_PAIR = 80
_SEEDS_PER_NODE = 16
_MOST_RANKED = 128


class WorkingSet:
    """Pairs chosen from ``allowed``. One left out stays at 0 while its cost covers its credit."""

    def __init__(self, allowed: Support, edge: Separable, credit: Array) -> None:
        self._listed, self._edge = allowed, edge.at(allowed)
        self._cost = entry_cost(self._edge, len(allowed))
        self._chosen = np.isneginf(self._cost)
        self._per_node = _SEEDS_PER_NODE
        reduced = self._choose_lowest(credit, np.inf)
        #: Each node's lowest cost of entry, less the credit that the set was seeded with.
        self.cheapest = np.nan_to_num(reduced[:, 0], posinf=0.0)
        self._refresh()

    def grow(self, credit: Array) -> bool:
        """Add pairs that would enter at ``credit``, the keenest first; tell if there were any."""
        from .sweeps import flag_entering

        entering = np.empty(len(self._listed), bool)
        count = flag_entering(*self._listed.pairs, self._cost, credit, self._chosen, entering)
        if not count:
            return False
        # Early prices overshoot, and would let in far more pairs than the optimum has.
        if count > self._listed.n * self._per_node and self._per_node <= _MOST_RANKED:
            self._choose_lowest(credit, 0.0)
            self._per_node *= 2
        else:
            self._chosen |= entering
        self._refresh()
        return True

    def _choose_lowest(self, credit: Array, below: float) -> Array:
        reduced, positions = lowest_pairs(
            self._listed, self._cost, self._per_node, credit, below, self._chosen
        )
        self._chosen[positions[positions >= 0]] = True
        return reduced

    def _refresh(self) -> None:
        positions = np.flatnonzero(self._chosen)
        self.pairs, self.edge = self._listed.subset(positions), self._edge.take(positions)


def entry_cost(edge: Separable, size: int) -> Array:
    """Return each pair's slope at weight 0: the credit that it needs to become an edge."""
    cost = edge.linear
    if edge.has("absolute"):
        cost = cost + np.where(edge.centre > 0, -edge.absolute, edge.absolute)
    if np.any(forced := (edge.lower > 0) | (edge.entropy > 0) | (edge.log > 0)):
        cost = np.where(forced, -np.inf, cost)
    if np.any(barred := edge.upper <= 0):
        cost = np.where(barred, np.inf, cost)
    return cost if np.ndim(cost) else np.full(size, cost, float)
