"""The candidates of column generation: the pairs whose costs have been looked at so far.

Pair (i, j) violates the KKT conditions at weight 0 if its cost is under ``node_duals[i] +
node_duals[j]``. Where costs grow with distance, only near pairs can do so. Then a few neighbours
per node are listed, and a range search around each node proves that no other pair is needed.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from ...algebra.pairdata import PairData, exceptions, extent, summands, without_exceptions
from ...algebra.separable import Separable
from ...algebra.support import Support
from ...arrays import Array
from ...neighbors.distances import Distances, LocalDistances
from ...neighbors.finder import BYTES_PER_LISTED_PAIR, require_pair_room
from ...neighbors.reach import Reach
from ...neighbors.twins import LARGEST_CLIQUE
from ...runtime.budget import Budget, Effort
from ...runtime.memory import memory_shortfall

_LIKELY_NEIGHBOURS = 16  # listed per node at first; doubled whenever most of them become edges
# The share of a node's largest violation that is added to its search radius, so that a small rise
# of its multiplier needs no new search.
_SEARCH_MARGIN = 0.1
#: Given some nodes and their dual variables, the degrees that their terms ask for.
Demand = Callable[[Array, Array], Array | float]


class Candidates:
    """All allowed pairs, listed outright."""

    #: Whether the listed costs are only estimates.
    is_guess = False

    def __init__(self, allowed: Support) -> None:
        self.listed = allowed
        #: Whether every allowed pair is listed, or meets the KKT conditions at the last
        #: multipliers.
        self.is_exact = True

    @property
    def is_waiting(self) -> bool:
        """Whether the search for more pairs is put off until a better answer is wanted."""
        return False

    @property
    def is_closed(self) -> bool:
        """Whether there is nothing more to list."""
        return True

    @property
    def notes(self) -> list[str]:
        """What the user should know about the pairs that were left out."""
        return []

    def extend(self, node_duals: Array, violation: Array) -> bool:
        """List the pairs that may be violated at ``node_duals``; tell whether any are new.

        ``violation`` holds each node's largest so far, which hints at how far its dual may move.
        """
        return False

    def widen(self) -> bool:
        """List more likely neighbours, since too many of the present ones are edges."""
        return False


class NearCandidates(Candidates):
    """Lists near pairs only. Any other costs at least ``distance_factor * distance + floor``."""

    def __init__(
        self,
        allowed: Support,
        edge: Separable,
        budget: Budget,
        count: int,
        demand: Demand | None,
        may_guess: bool,
    ) -> None:
        self._edge, self._demand = edge, demand
        bound = _cost_bound(edge)
        assert bound is not None
        self._distance_factor, self._table, self._floor = bound
        self._allowed, self._budget, self._finder = allowed, budget, self._table.finder
        self._special = ~Support.complete(allowed.n)
        for coefficient in vars(edge).values():
            self._special |= exceptions(coefficient, allowed.n)
        # Local scales need a scan of their own, unless a guess serves until the first one here.
        self._may_guess = may_guess and not (budget.is_limited or len(self._special))
        barred = np.quantile((~allowed).node_sums(1.0), 0.99) if not allowed.is_complete else 0
        self._finder.add_likely(count + int(min(barred, 200)), budget.watch)
        self._read_scales()
        self._source: Support | None = None
        self._relist()
        self.is_exact = self._finder.has_everything and not self._finder.twins.n_in_crowds

    @property
    def is_waiting(self) -> bool:
        return self._budget.effort == Effort.LIKELY_PAIRS and not self._finder.scans_cheaply

    @property
    def is_closed(self) -> bool:
        return self._finder.has_everything or self._budget.seconds_left <= 0

    @property
    def notes(self) -> list[str]:
        notes, proof = [], 'for the proven optimum, pass search="exact"'
        if self._finder.skips_proof and not self.is_exact:
            notes.append(f"approximate, as only likely neighbours were examined ({proof})")
        if count := self._finder.twins.n_in_crowds:
            notes.append(f"{count:,} repeated points are joined in rings, not cliques ({proof})")
        return notes

    def extend(self, node_duals: Array, violation: Array) -> bool:
        finder = self._finder
        if self.is_waiting:
            return False
        radii = (node_duals - self._floor / 2) / self._distance_factor
        radii += 1e-9 * np.abs(radii)
        # A violation far beyond what brings a weight to its cap says nothing of how far the
        # multipliers may move.
        usual = _usual(self._edge)
        quadratic, cap = extent(usual.quadratic)[1], extent(usual.upper)[1]
        violation = (
            np.minimum(violation, 4 * quadratic * cap) if quadratic and cap > 0 else violation
        )
        margins = _SEARCH_MARGIN * np.maximum(violation, 0) / self._distance_factor + 1e-4 * np.abs(
            radii
        )
        is_covered = finder.cover(Reach(radii, self._scales), margins, self._budget.watch)
        self.is_exact = is_covered and not finder.skips_proof and not finder.twins.n_in_crowds
        if self.is_guess:
            self._read_scales()
            self._source = self._source if self.is_guess else None
        return self._relist()

    def widen(self) -> bool:
        if self._demand and memory_shortfall(BYTES_PER_LISTED_PAIR * len(self._allowed)):
            require_pair_room(self._likely_edges(self._demand) // 2)  # half, as it is only a guess
            self._demand = None
        self._finder.add_likely(2 * self._finder.count, self._budget.watch)
        return self._relist()

    def _likely_edges(self, demand: Demand) -> int:
        """Estimate the number of edges, by solving for a sample of nodes one at a time.

        Each is solved as if all other nodes had the same dual variable as it has.
        """
        n, rng = self._allowed.n, np.random.default_rng(0)
        # Identical points (twins) are left out: the finder counts their pairs itself.
        leaders = self._finder.twins.leaders
        sample = rng.choice(leaders, min(leaders.size, 4096), replace=False)
        rows, cols = sample[:16], sample[16:]
        if not cols.size:
            return 0
        scales = np.outer(self._scales[rows], self._scales[cols])
        cost = self._distance_factor * self._table.points.tile(rows, cols) / scales + self._floor
        rest = replace(_usual(self._edge), linear=0.0)
        if not all(map(np.isscalar, vars(rest).values())):
            return 0
        low, step = np.full(rows.size, -700.0), 1400.0
        for _ in range(60):  # bisection on asinh of the dual, which covers all floats
            step /= 2
            node_duals = np.sinh(low + step)
            weights = rest.minimiser(2 * node_duals[:, None] - cost)
            low += step * (np.minimum(weights, 1e200).mean(axis=1) * n < demand(rows, node_duals))
        # One pair in a row is what the sample resolves, so it says nothing.
        counts = np.maximum((2 * np.sinh(low)[:, None] > cost).sum(axis=1) - 1, 0)
        return int(counts.mean() / cols.size * leaders.size**2 / 2)

    def _read_scales(self) -> None:
        guess = self._table.guessed_scales(self._budget.watch) if self._may_guess else None
        self.is_guess = guess is not None
        self._scales = self._table.scales(self._budget.watch) if guess is None else guess

    def _relist(self) -> bool:
        if self._finder.listed is self._source:
            return False
        self._source = listed = self._finder.listed
        if self.is_guess:  # in a copy, which keeps the guess from those who share the finder
            assert isinstance(self._table, LocalDistances)
            listed = copy(listed)
            vars(listed)["memo"] = {
                **listed.memo,
                self._table: self._table.scaled(self._source, is_guess=True),
            }
        if len(self._special):
            listed = listed | self._special
        self.listed = (
            listed if self._allowed.is_complete else listed.subset(self._allowed.contains(listed))
        )
        return True


def candidates_for(
    allowed: Support,
    edge: Separable,
    budget: Budget,
    count: int = 0,
    demand: Demand | None = None,
    may_guess: bool = False,
) -> Candidates:
    """Return the candidates for these costs, with at least ``count`` neighbours per node.

    With ``demand``, they can refuse an optimum that is too dense before it takes the memory. With
    ``may_guess``, the listed costs may change at the first ``extend``.
    """
    if not is_searchable(allowed, edge):
        return Candidates(allowed)
    return NearCandidates(allowed, edge, budget, max(count, _LIKELY_NEIGHBOURS), demand, may_guess)


def is_searchable(allowed: Support, edge: Separable) -> bool:
    """Tell whether most pairs are allowed, and cost more the farther apart their points are."""
    # Among so few nodes, even a clique of twins is listed outright.
    is_large = allowed.n > LARGEST_CLIQUE and allowed.complement
    return is_large and 16 * allowed.listed.size < allowed.n**2 and bool(_cost_bound(edge))


def _usual(edge: Separable) -> Separable:
    """Return the function of an ordinary pair, one with no coefficient of its own."""
    return replace(edge, **{name: without_exceptions(value) for name, value in vars(edge).items()})


def _cost_bound(edge: Separable) -> tuple[float, Distances, float] | None:
    """Return a factor, a table and a floor such that cost >= factor * distance + floor."""
    usual = _usual(edge)
    if extent(usual.lower)[1] > 0 or usual.has("entropy") or usual.has("log"):
        return None
    constant, parts = summands(usual.linear)
    chosen = next((part for part in parts if part[0] > 0 and isinstance(part[1], Distances)), None)
    if chosen is None:
        return None
    others: list[PairData | float] = [
        weight * table for weight, table in parts if table is not chosen[1]
    ]
    floor = constant + sum(extent(other)[0] for other in others)
    floor += (
        extent(usual.absolute)[0] if extent(usual.centre)[1] <= 0 else -extent(usual.absolute)[1]
    )
    factor = sum(weight for weight, table in parts if table is chosen[1])
    assert isinstance(chosen[1], Distances)
    return (factor, chosen[1], floor) if np.isfinite(floor) else None
