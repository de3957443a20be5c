"""The dual of coupled separable problems. Prices have a row per graph; the total's comes last."""

from __future__ import annotations

from copy import copy
from dataclasses import fields, replace

import numpy as np

from ...algebra.columns import OfColumns
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.space import Point, Space
from ...algebra.support import Support
from ...algebra.views import edges
from ...arrays import Array
from ...runtime.threads import in_threads, slices
from ..separable.program import SeparableProgram, attach_far_nodes, with_finite_dual
from .coupled_jit import add_to_ends, fill_surplus, raise_to_best

_ENTRIES_AT_ONCE = 2**17
_FAR = 0.1  # of the mean degree


class Dual:
    """At given prices, each of ``pairs`` finds its weights in all graphs by the coupling's prox.

    Prices count from ``origin``, so that a far node's huge one does not swallow its last digits.
    """

    def __init__(
        self, parts: list[SeparableProgram], coupling: Term | None, pairs: Support
    ) -> None:
        self.pairs, self._coupling = pairs, coupling
        self._has_total = any(part.has_total for part in parts)
        self._cost, self._surplus = np.empty((2, len(parts), len(pairs)))
        for part, cost in zip(parts, self._cost, strict=True):
            self._edge = part.edge.at(pairs)  # all but the linear part is shared
            cost[:] = self._edge.linear
            pairs.memo.clear()
        self._constant = sum(part.edge.constant for part in parts)
        self._nodes = _stacked(parts)
        self._caution: Array | float = 1.0
        self.origin = np.zeros((len(parts), pairs.n + 1))

    def rebase(self, prices: Array) -> Array:
        """Move the origin to ``prices``, and return them as they now read."""
        self._keen(prices)
        np.negative(self._surplus, out=self._cost)
        self._nodes = replace(self._nodes, linear=self._nodes.linear + prices)
        self.origin += prices
        return np.zeros_like(prices)

    def narrowed(self, prices: Array, margin: float, earlier: Support | None) -> Dual:
        """Keep the pairs that would be edges if they earned ``margin`` times a mean edge more.

        Noise lets many pairs earn in some graph, of which the coupling leaves few any weight.
        The ``earlier`` ones stay, or the ascent could go round among narrow sets forever.
        """
        keen, weights, _ = self._respond(prices)
        supply, (rows, cols) = self._sums(keen, weights)[0][:, :-1], self.pairs.pairs
        rise = margin * self._edge.quadratic * weights.sum() / max(np.count_nonzero(weights), 1)
        # A node of tiny degree has a high price, which moves by much more than the margin.
        is_far = (supply <= _FAR * supply.mean()).any(axis=0)
        is_kept = is_far[rows] | is_far[cols]
        if earlier is not None:
            is_kept |= earlier.contains(self.pairs)
        is_kept[self._respond(prices + rise / 2)[0]] = True
        narrow, kept = copy(self), np.flatnonzero(is_kept)
        narrow.pairs, narrow._edge = self.pairs.subset(kept), self._edge.take(kept)
        narrow._cost = self._cost.take(kept, axis=1)
        narrow._surplus = np.empty_like(narrow._cost)
        return narrow

    def step(self, prices: Array) -> tuple[Array, float]:
        """Raise the dual by a scaled proximal step; also return the largest relative imbalance."""
        supply, counts = self._sums(*self._respond(prices)[:2])
        # Row sums of the Hessian bound it: each edge answers to two degrees, and twice to a total.
        slopes = np.maximum(counts, self._caution) * (1 + self._has_total) / self._edge.quadratic
        shortage = self._nodes.prox(supply - slopes * prices, slopes) - supply
        # A node that waits for its first edge would creep. So it leaps to where its best pair
        # breaks even, and from there, while the coupling holds the pair back, its steps grow.
        leaps = is_waiting = (counts == 0) & (shortage > 0)
        if is_waiting.any():
            best = np.full(prices.shape, -1e300)
            raise_to_best(*self.pairs.pairs, self._surplus, best)
            best[:, -1] = best.max(axis=1)
            leaps = is_waiting & (best * slopes < -shortage)
            slopes[leaps] = shortage[leaps] / -best[leaps]
            shortage = self._nodes.prox(supply - slopes * prices, slopes) - supply
        self._caution = np.where(is_waiting & ~leaps, self._caution / 2 + 1e-30, 1.0)
        scale = np.maximum(supply, supply[:, -1:] / self.pairs.n)
        imbalance = np.abs(shortage) / np.maximum(scale, np.abs(shortage) + 1e-300)
        return prices + shortage / slopes, float(imbalance.max())

    def value(self, prices: Array) -> float:
        """Return a lower bound on the optimum, provided that no pair left out would enter."""
        nodes, prices = with_finite_dual(self._nodes, prices.reshape(len(self._cost), -1))
        _, weights, earned = self._respond(prices)
        total = self._edge.quadratic * np.einsum("ij,ij", weights, weights) - earned
        if self._coupling:
            total += self._coupling.weight * self._coupling.function.value(weights)
        return float(total + self._constant + nodes.least_value(-prices))

    def point(self, prices: Array) -> Point:
        keen, found, _ = self._respond(prices)
        weights = np.zeros_like(self._cost)
        weights[:, keen] = found
        for graph, row in enumerate(weights):
            degree = self._nodes.take((graph, slice(-1)))
            attach_far_nodes(self.pairs, row, self._surplus[graph], degree, prices[graph, :-1])
        used = np.flatnonzero(weights.any(axis=0))
        space = Space((self.pairs.subset(used),) * len(weights))
        return Point(space, {edges(graph).block: row[used] for graph, row in enumerate(weights)})

    def _sums(self, keen: Array, weights: Array) -> tuple[Array, Array]:
        """Return each node's degree and count of edges, and their totals."""
        supply, counts = np.zeros((2, *self.origin.shape))
        add_to_ends(*(ends[keen] for ends in self.pairs.pairs), weights, supply, counts)
        supply[:, -1], counts[:, -1] = supply.sum(axis=1), counts.sum(axis=1)
        return supply, counts

    def _keen(self, prices: Array) -> Array:
        """Find every surplus; return the positions of the pairs that may have weight."""
        is_keen = np.zeros(len(self.pairs), bool) | (self._edge.lower > 0)
        credit = prices[:, :-1] + prices[:, -1:]
        fill_surplus(*self.pairs.pairs, self._cost, credit, self._surplus, is_keen)
        return np.flatnonzero(is_keen)

    def _respond(self, prices: Array) -> tuple[Array, Array, float]:
        """Return the positions of the pairs that have weight, their weights, and what they earn."""

        def respond(part: slice) -> tuple[Array, Array, float]:
            edge, surplus = self._edge.take(keen[part]), self._surplus.take(keen[part], axis=1)
            rate, bounds = 0.5 / edge.quadratic, (edge.lower, edge.upper)
            if self._coupling is None:
                weights = np.clip(rate * surplus, *bounds)
            else:
                function, step = self._coupling.function, rate * self._coupling.weight
                assert isinstance(function, OfColumns)
                weights = function.prox_within(rate * surplus, step, *bounds)
            used = np.flatnonzero(weights.any(axis=0))
            return (
                keen[part][used],
                weights.take(used, axis=1),
                np.einsum("ij,ij", weights, surplus),
            )

        keen = self._keen(prices)
        parts = slices(max(keen.size, 1), _ENTRIES_AT_ONCE // len(prices))
        positions, weights, earned = zip(*in_threads(respond, parts), strict=True)
        return np.concatenate(positions), np.concatenate(weights, axis=1), sum(earned)


def _stacked(parts: list[SeparableProgram]) -> Separable:
    """Return the terms on all degrees and totals as one form, shaped like the prices."""
    zeros, tables = np.zeros(parts[0].support.n), {}
    for name in (field.name for field in fields(Separable) if field.name != "constant"):
        if any(part.degree.has(name) or part.total.has(name) for part in parts):
            rows = [
                np.append(getattr(p.degree, name) + zeros, getattr(p.total, name)) for p in parts
            ]
            tables[name] = np.array(rows)
    return Separable(**tables, constant=sum(p.degree.constant + p.total.constant for p in parts))
