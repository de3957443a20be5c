"""The pairs that have been examined. For distances, a few stand for all: the rest are too far."""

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

_LIKELY_NEIGHBOURS = 16
_MARGIN = 0.1
#: The degrees that some nodes ask for, at a credit each.
Demand = Callable[[Array, Array], Array | float]


class Pool:
    """All allowed pairs, listed outright."""

    #: Whether the listed costs are only estimates.
    is_guess = False

    def __init__(self, allowed: Support) -> None:
        self.listed = allowed
        #: Whether every allowed pair is listed, or known not to enter at the last prices.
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

    def extend(self, credit: Array, surplus: Array) -> bool:
        """List pairs that may enter at ``credit``; ``surplus`` is each node's largest so far."""
        return False

    def widen(self) -> bool:
        """List more likely neighbours, since too many of the present ones are edges."""
        return False


class DistancePool(Pool):
    """Pairs whose cost of entry is at least ``slope * distance + floor``, but for a listed few."""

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
        self._slope, self._table, self._floor = _cost_bound(edge)  # type: ignore[misc]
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
        return self._budget.effort == Effort.GLANCE and not self._finder.scans_cheaply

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

    def extend(self, credit: Array, surplus: Array) -> bool:
        finder = self._finder
        if self.is_waiting:
            return False
        radii = (credit - self._floor / 2) / self._slope
        radii += 1e-9 * np.abs(radii)
        # Surplus far beyond the cap on a weight says nothing of how far the multipliers may move.
        usual = _usual(self._edge)
        quadratic, cap = extent(usual.quadratic)[1], extent(usual.upper)[1]
        surplus = np.minimum(surplus, 4 * quadratic * cap) if quadratic and cap > 0 else surplus
        margins = _MARGIN * np.maximum(surplus, 0) / self._slope + 1e-4 * np.abs(radii)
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
        """Balance a sample of nodes, each as if all had its credit, and count their edges."""
        n, rng = self._allowed.n, np.random.default_rng(0)
        # Twins are left out: the finder counts their pairs itself.
        leaders = self._finder.twins.leaders
        sample = rng.choice(leaders, min(leaders.size, 4096), replace=False)
        rows, cols = sample[:16], sample[16:]
        if not cols.size:
            return 0
        scales = np.outer(self._scales[rows], self._scales[cols])
        cost = self._slope * self._table.points.tile(rows, cols) / scales + self._floor
        rest = replace(_usual(self._edge), linear=0.0)
        if not all(map(np.isscalar, vars(rest).values())):
            return 0
        low, step = np.full(rows.size, -700.0), 1400.0
        for _ in range(60):  # bisection, on a scale that reaches any credit
            step /= 2
            credit = np.sinh(low + step)
            weights = rest.minimiser(2 * credit[:, None] - cost)
            low += step * (np.minimum(weights, 1e200).mean(axis=1) * n < demand(rows, credit))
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


def pool_of(
    allowed: Support,
    edge: Separable,
    budget: Budget,
    count: int = 0,
    demand: Demand | None = None,
    may_guess: bool = False,
) -> Pool:
    """Return the pool for these pairs and costs, with at least ``count`` neighbours per node.

    With ``demand``, it can refuse an optimum that is too dense before it takes the memory. With
    ``may_guess``, the listed costs may change at the first ``extend``.
    """
    if not is_searchable(allowed, edge):
        return Pool(allowed)
    return DistancePool(allowed, edge, budget, max(count, _LIKELY_NEIGHBOURS), demand, may_guess)


def is_searchable(allowed: Support, edge: Separable) -> bool:
    """Tell whether most pairs are allowed, and cost more the farther apart their points are."""
    # Among so few nodes, even a clique of twins is listed outright.
    is_large = allowed.n > LARGEST_CLIQUE and allowed.complement
    return is_large and 16 * allowed.listed.size < allowed.n**2 and bool(_cost_bound(edge))


def _usual(edge: Separable) -> Separable:
    return replace(edge, **{name: without_exceptions(value) for name, value in vars(edge).items()})


def _cost_bound(edge: Separable) -> tuple[float, Distances, float] | None:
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
    slope = sum(weight for weight, table in parts if table is chosen[1])
    assert isinstance(chosen[1], Distances)
    return (slope, chosen[1], floor) if np.isfinite(floor) else None
