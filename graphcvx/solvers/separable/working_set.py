"""Column generation: solve on a few pairs, add those that violate the KKT conditions, repeat."""

from __future__ import annotations

import numpy as np

from ...algebra.separable import Separable
from ...algebra.support import Support
from ...arrays import Array
from ...neighbors.lowest import lowest_pairs
from .candidates import Candidates

_SEEDS_PER_NODE = 16  # pairs in the first working set; doubled with each ranked addition
_SEEDS_WITH_OUTLIERS = 4  # with 16, tables of 20 columns and 0.1% wild cells still stalled
FEW_PER_NODE = 32  # so few candidates are cheaper to sweep than to choose among
_MOST_RANKED_PER_NODE = 128  # beyond this many, all violated pairs are added without ranking
_SATURATED_SHARE = 0.75  # if this share of the candidates are edges, more neighbours are listed


class WorkingSet:
    """The candidates that are being solved on. The others are held at weight 0.

    That is optimal for a pair as long as its cost is at least the sum of its ends' dual variables.
    If it ``is_frugal``, as where each pair costs a solver much, it takes no pair just to save time.
    """

    def __init__(
        self,
        candidates: Candidates,
        edge: Separable,
        node_duals: Array,
        has_outliers: bool = False,
        is_frugal: bool = False,
    ) -> None:
        self.candidates, self._lazy_edge, self._per_node = candidates, edge, _SEEDS_PER_NODE
        self._may_be_saturated, self._is_frugal = True, is_frugal or has_outliers
        self._read_candidates()
        if has_outliers:
            # An outlier's multiplier from another solve can be off by more than all ordinary
            # costs, so that every node would rank its pairs with outliers first. And pairs of two
            # outliers tie up to round-off, which stalls the ascent. So take only the cheapest.
            self._per_node = _SEEDS_WITH_OUTLIERS
            self._choose_lowest(np.zeros_like(node_duals), np.inf)
        elif len(self.listed) <= FEW_PER_NODE * self.listed.n and not is_frugal:
            self._chosen[:] = True
        else:
            self._choose_lowest(node_duals, np.inf)
        self._refresh()

    def cheapest(self) -> Array:
        """Return each node's lowest ``entry_cost``, or 0 if that is not positive and finite."""
        lowest = lowest_pairs(self.pairs, entry_cost(self.edge, len(self.pairs)), 1)[0][:, 0]
        return np.where(np.isfinite(lowest) & (lowest > 0), lowest, 0.0)

    def keep(self, pairs: Support) -> None:
        """Add those of ``pairs`` that are candidates."""
        from .pairs_jit import flag_members

        before = np.count_nonzero(self._chosen)
        flag_members(self.listed.keys, pairs.keys, self._chosen)
        if np.count_nonzero(self._chosen) > before:
            self._refresh()

    def reprice(self, candidates: Candidates, edge: Separable) -> None:
        """Keep the same pairs, under other costs."""
        from .pairs_jit import flag_members

        self.candidates, self._lazy_edge = candidates, edge
        self._read_candidates()
        flag_members(self.listed.keys, self.pairs.keys, self._chosen)

    def widen(self) -> None:
        """Add each node's next cheapest pairs, about as many as it has."""
        self.candidates.widen()
        self.reprice(self.candidates, self._lazy_edge)
        self._choose_lowest(np.zeros(self.listed.n), np.inf)
        self._per_node *= 2
        self._refresh()

    def largest_violations(self, node_duals: Array) -> Array:
        """Return each node's largest violation among the candidates, or 0."""
        from .pairs_jit import largest_violations

        largest_violations(
            *self.listed.pairs, self._cost, node_duals, out := np.zeros(node_duals.size)
        )
        return out

    def grow(self, node_duals: Array, may_scan: bool = True) -> bool:
        """Add violated pairs, the most violated first; tell whether there were any.

        If no candidate is violated and ``may_scan`` is set, search for more candidates.
        """
        from .pairs_jit import flag_members, largest_violations

        while not self._add_entering(node_duals):
            if self.candidates.is_closed or not (may_scan or self._may_be_saturated):
                return False
            violation = np.zeros(node_duals.size)
            n_edges = largest_violations(*self.listed.pairs, self._cost, node_duals, violation)
            self._may_be_saturated = n_edges > _SATURATED_SHARE * len(self.listed)
            was_guess = self.candidates.is_guess
            has_widened = self._may_be_saturated and self.candidates.widen()
            if not (has_widened or (may_scan and self.candidates.extend(node_duals, violation))):
                return False
            self._read_candidates()
            flag_members(self.listed.keys, self.pairs.keys, self._chosen)
            if was_guess and not self.candidates.is_guess:  # the chosen pairs' costs have changed
                self._add_entering(node_duals)
                self._refresh()
                break
        return True

    def _read_candidates(self) -> None:
        self.listed = self.candidates.listed
        self.listed_edge = self._lazy_edge.at(self.listed)
        self._cost = entry_cost(self.listed_edge, len(self.listed))
        self._chosen = np.isneginf(self._cost)

    def _add_entering(self, node_duals: Array) -> bool:
        from .pairs_jit import flag_entering

        if len(self.pairs) == len(self.listed):
            return False
        entering = np.empty(len(self.listed), bool)
        count = flag_entering(*self.listed.pairs, self._cost, node_duals, self._chosen, entering)
        if not count:
            return False
        # Early multipliers overshoot, and would let in far more pairs than the optimum has.
        if count > self.listed.n * self._per_node and self._per_node <= _MOST_RANKED_PER_NODE:
            self._choose_lowest(node_duals, 0.0)
            self._per_node *= 2
        elif len(self.listed) < 1.5 * len(self.pairs) and not self._is_frugal:
            self._chosen[:] = True  # cheaper than another round
        else:
            self._chosen |= entering
        self._refresh()
        return True

    def _choose_lowest(self, node_duals: Array, below: float) -> None:
        count, skip = self._per_node, self._chosen
        positions = lowest_pairs(self.listed, self._cost, count, node_duals, below, skip)[1]
        self._chosen[positions[positions >= 0]] = True

    def _refresh(self) -> None:
        self.pairs, self.edge = self.listed, self.listed_edge
        if not self._chosen.all():
            positions = np.flatnonzero(self._chosen)
            self.pairs, self.edge = self.listed.subset(positions), self.listed_edge.take(positions)


def entry_cost(edge: Separable, size: int) -> Array:
    """Return each pair's derivative at weight 0, which its ends' duals must exceed for an edge."""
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
