"""The working set: the few pairs that a solver looks at, grown until no other would enter."""

from __future__ import annotations

import numpy as np

from ...algebra.separable import Separable
from ...arrays import Array
from ...neighbors.lowest import lowest_pairs
from .candidates import Pool

_SEEDS_PER_NODE = 16
_SEEDS_WITH_OUTLIERS = 4
_FEW_PER_NODE = 32  # so few are cheaper to sweep than to choose among
_MOST_RANKED = 128
_SATURATED = 0.75


class WorkingSet:
    """Pairs chosen from a pool. One left out stays at 0 while its cost covers its credit."""

    def __init__(
        self, pool: Pool, edge: Separable, credit: Array, has_outliers: bool = False
    ) -> None:
        self.pool, self._lazy_edge, self._per_node = pool, edge, _SEEDS_PER_NODE
        self._may_be_saturated, self._has_outliers = True, has_outliers
        self._read_pool()
        if has_outliers:
            # An outlier's multiplier from another solve can be off by more than all ordinary
            # costs, so that every node would rank its pairs with outliers first. And pairs of two
            # outliers tie up to round-off, which stalls the ascent. So take only the cheapest.
            self._per_node = _SEEDS_WITH_OUTLIERS
            self._choose_lowest(np.zeros_like(credit), np.inf)
        elif len(self.listed) <= _FEW_PER_NODE * self.listed.n:
            self._chosen[:] = True
        else:
            self._choose_lowest(credit, np.inf)
        self._refresh()

    def cheapest(self) -> Array:
        """Return each node's lowest cost of entry, or 0 if that is not positive and finite."""
        lowest = lowest_pairs(self.pairs, entry_cost(self.edge, len(self.pairs)), 1)[0][:, 0]
        return np.where(np.isfinite(lowest) & (lowest > 0), lowest, 0.0)

    def grow(self, credit: Array, may_scan: bool = True) -> bool:
        """Add pairs that would enter at ``credit``, the keenest first; tell if there were any."""
        from ..dual_ascent.sweeps_jit import flag_members, largest_surplus

        while not self._add_entering(credit):
            if self.pool.is_closed or not (may_scan or self._may_be_saturated):
                return False
            surplus = np.zeros(credit.size)
            n_edges = largest_surplus(*self.listed.pairs, self._cost, credit, surplus)
            self._may_be_saturated = n_edges > _SATURATED * len(self.listed)
            was_guess = self.pool.is_guess
            has_widened = self._may_be_saturated and self.pool.widen()
            if not (has_widened or (may_scan and self.pool.extend(credit, surplus))):
                return False
            self._read_pool()
            flag_members(self.listed.keys, self.pairs.keys, self._chosen)
            if was_guess and not self.pool.is_guess:  # the chosen pairs' costs have changed
                self._add_entering(credit)
                self._refresh()
                break
        return True

    def _read_pool(self) -> None:
        self.listed = self.pool.listed
        self.listed_edge = self._lazy_edge.at(self.listed)
        self._cost = entry_cost(self.listed_edge, len(self.listed))
        self._chosen = np.isneginf(self._cost)

    def _add_entering(self, credit: Array) -> bool:
        from ..dual_ascent.sweeps_jit import flag_entering

        if len(self.pairs) == len(self.listed):
            return False
        entering = np.empty(len(self.listed), bool)
        count = flag_entering(*self.listed.pairs, self._cost, credit, self._chosen, entering)
        if not count:
            return False
        # Early prices overshoot, and would let in far more pairs than the optimum has.
        if count > self.listed.n * self._per_node and self._per_node <= _MOST_RANKED:
            self._choose_lowest(credit, 0.0)
            self._per_node *= 2
        elif len(self.listed) < 1.5 * len(self.pairs) and not self._has_outliers:
            self._chosen[:] = True  # cheaper than another round
        else:
            self._chosen |= entering
        self._refresh()
        return True

    def _choose_lowest(self, credit: Array, below: float) -> None:
        count, skip = self._per_node, self._chosen
        positions = lowest_pairs(self.listed, self._cost, count, credit, below, skip)[1]
        self._chosen[positions[positions >= 0]] = True

    def _refresh(self) -> None:
        self.pairs, self.edge = self.listed, self.listed_edge
        if not self._chosen.all():
            positions = np.flatnonzero(self._chosen)
            self.pairs, self.edge = self.listed.subset(positions), self.listed_edge.take(positions)


def entry_cost(edge: Separable, size: int) -> Array:
    """Return each pair's slope at weight 0: the credit that it needs to become an edge."""
    cost = edge.linear
    if edge.has("absolute"):
        cost = cost + np.where(edge.centre > 0, -edge.absolute, edge.absolute)
    if np.any(forced := (edge.lower > 0) | (edge.entropy > 0) | (edge.log > 0)):
        cost = np.where(forced, -np.inf, cost)
    if np.any(barred := edge.upper <= 0):
        cost = np.where(barred, np.inf, cost)
    return per_pair(cost, size)


def per_pair(values: Array | float, size: int) -> Array:
    return (
        values if isinstance(values, np.ndarray) and values.ndim else np.full(size, values, float)
    )
