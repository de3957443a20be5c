"""The dual of coupled separable programs.

The multipliers have a row per graph: one for each degree, and a last one for the total.
"""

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
from ..separable.pairs_jit import add_to_ends, fill_violations, raise_to_best
from ..separable.program import SeparableProgram, attach_far_nodes, with_finite_dual

_ENTRIES_PER_TASK = 2**17  # 1 MB of weights for each thread, which fits its cache
_FAR_DEGREE = 0.1  # under this share of the mean degree, a node keeps all its pairs


class Dual:
    """At given multipliers, each pair finds its weights in all graphs by the coupling's prox.

    Multipliers count from ``origin``, so that a far node's huge one keeps its last digits.
    """

    def __init__(
        self, parts: list[SeparableProgram], coupling: Term | None, pairs: Support
    ) -> None:
        self.pairs, self._coupling = pairs, coupling
        self._has_total = any(part.has_total for part in parts)
        self._cost, self._violation = np.empty((2, len(parts), len(pairs)))
        for part, cost in zip(parts, self._cost, strict=True):
            self._edge = part.edge.at(pairs)  # all but the linear part is shared
            cost[:] = self._edge.linear
            pairs.memo.clear()
        self._constant = sum(part.edge.constant for part in parts)
        self._nodes = _stacked(parts)
        self._least_count: Array | float = 1.0
        self.origin = np.zeros((len(parts), pairs.n + 1))

    def rebase(self, multipliers: Array) -> Array:
        """Move the origin to ``multipliers``, and return them as they now read."""
        self._violated(multipliers)
        np.negative(self._violation, out=self._cost)
        self._nodes = replace(self._nodes, linear=self._nodes.linear + multipliers)
        self.origin += multipliers
        return np.zeros_like(multipliers)

    def narrowed(self, multipliers: Array, margin: float, earlier: Support | None) -> Dual:
        """Keep the pairs that would be edges if each violation rose by ``margin`` mean weights.

        With noise, many pairs are violated in some graph, but the coupling leaves few any weight.
        The ``earlier`` ones stay, or the ascent could cycle among narrow sets forever.
        """
        positions, weights, _ = self._minimise(multipliers)
        supply, (rows, cols) = self._sums(positions, weights)[0][:, :-1], self.pairs.pairs
        rise = margin * self._edge.quadratic * weights.sum() / max(np.count_nonzero(weights), 1)
        # A node of tiny degree has a large multiplier, which moves by much more than the margin.
        is_far = (supply <= _FAR_DEGREE * supply.mean()).any(axis=0)
        is_kept = is_far[rows] | is_far[cols]
        if earlier is not None:
            is_kept |= earlier.contains(self.pairs)
        is_kept[self._minimise(multipliers + rise / 2)[0]] = True
        narrow, kept = copy(self), np.flatnonzero(is_kept)
        narrow.pairs, narrow._edge = self.pairs.subset(kept), self._edge.take(kept)
        narrow._cost = self._cost.take(kept, axis=1)
        narrow._violation = np.empty_like(narrow._cost)
        return narrow

    def step(self, multipliers: Array) -> tuple[Array, float]:
        """Take a diagonally scaled proximal gradient step; also return the largest imbalance."""
        supply, counts = self._sums(*self._minimise(multipliers)[:2])
        # Row sums bound the Hessian (Gershgorin). An edge counts in two degrees, twice in a total.
        curvature = (
            np.maximum(counts, self._least_count) * (1 + self._has_total) / self._edge.quadratic
        )
        shortage = self._nodes.prox(supply - curvature * multipliers, curvature) - supply
        # A node without an edge would move very slowly. So it jumps to where its best pair's
        # violation is 0, and from there its steps double while the coupling holds that pair at 0.
        jumps = is_waiting = (counts == 0) & (shortage > 0)
        if is_waiting.any():
            best = np.full(multipliers.shape, -1e300)
            raise_to_best(*self.pairs.pairs, self._violation, best)
            best[:, -1] = best.max(axis=1)
            jumps = is_waiting & (best * curvature < -shortage)
            curvature[jumps] = shortage[jumps] / -best[jumps]
            shortage = self._nodes.prox(supply - curvature * multipliers, curvature) - supply
        self._least_count = np.where(is_waiting & ~jumps, self._least_count / 2 + 1e-30, 1.0)
        scale = np.maximum(supply, supply[:, -1:] / self.pairs.n)
        imbalance = np.abs(shortage) / np.maximum(scale, np.abs(shortage) + 1e-300)
        return multipliers + shortage / curvature, float(imbalance.max())

    def value(self, multipliers: Array) -> float:
        """Return a lower bound on the optimum, provided that no pair left out is violated."""
        nodes, multipliers = with_finite_dual(self._nodes, multipliers.reshape(len(self._cost), -1))
        _, weights, product = self._minimise(multipliers)
        total = self._edge.quadratic * np.einsum("ij,ij", weights, weights) - product
        if self._coupling:
            total += self._coupling.weight * self._coupling.function.value(weights)
        return float(total + self._constant + nodes.least_value(-multipliers))

    def point(self, multipliers: Array) -> Point:
        positions, found, _ = self._minimise(multipliers)
        weights = np.zeros_like(self._cost)
        weights[:, positions] = found
        for graph, row in enumerate(weights):
            degree = self._nodes.take((graph, slice(-1)))
            attach_far_nodes(
                self.pairs, row, self._violation[graph], degree, multipliers[graph, :-1]
            )
        used = np.flatnonzero(weights.any(axis=0))
        space = Space((self.pairs.subset(used),) * len(weights))
        return Point(space, {edges(graph).block: row[used] for graph, row in enumerate(weights)})

    def _sums(self, positions: Array, weights: Array) -> tuple[Array, Array]:
        """Return each node's degree and count of edges, and their totals."""
        supply, counts = np.zeros((2, *self.origin.shape))
        add_to_ends(*(ends[positions] for ends in self.pairs.pairs), weights, supply, counts)
        supply[:, -1], counts[:, -1] = supply.sum(axis=1), counts.sum(axis=1)
        return supply, counts

    def _violated(self, multipliers: Array) -> Array:
        """Find every violation; return the positions of the pairs that may have weight."""
        is_violated = np.zeros(len(self.pairs), bool) | (self._edge.lower > 0)
        node_duals = multipliers[:, :-1] + multipliers[:, -1:]
        fill_violations(*self.pairs.pairs, self._cost, node_duals, self._violation, is_violated)
        return np.flatnonzero(is_violated)

    def _minimise(self, multipliers: Array) -> tuple[Array, Array, float]:
        """Return the positions of the edges, their weights, and weights @ violations."""

        def minimise(part: slice) -> tuple[Array, Array, float]:
            edge, violation = (
                self._edge.take(positions[part]),
                self._violation.take(positions[part], axis=1),
            )
            rate, bounds = 0.5 / edge.quadratic, (edge.lower, edge.upper)
            if self._coupling is None:
                weights = np.clip(rate * violation, *bounds)
            else:
                function, step = self._coupling.function, rate * self._coupling.weight
                assert isinstance(function, OfColumns)
                weights = function.prox_within(rate * violation, step, *bounds)
            used = np.flatnonzero(weights.any(axis=0))
            return (
                positions[part][used],
                weights.take(used, axis=1),
                np.einsum("ij,ij", weights, violation),
            )

        positions = self._violated(multipliers)
        parts = slices(max(positions.size, 1), _ENTRIES_PER_TASK // len(multipliers))
        found, weights, products = zip(*in_threads(minimise, parts), strict=True)
        return np.concatenate(found), np.concatenate(weights, axis=1), sum(products)


def _stacked(parts: list[SeparableProgram]) -> Separable:
    """Return the terms on all degrees and totals as one form, shaped like the multipliers."""
    zeros, tables = np.zeros(parts[0].support.n), {}
    for name in (field.name for field in fields(Separable) if field.name != "constant"):
        if any(part.degree.has(name) or part.total.has(name) for part in parts):
            rows = [
                np.append(getattr(p.degree, name) + zeros, getattr(p.total, name)) for p in parts
            ]
            tables[name] = np.array(rows)
    return Separable(**tables, constant=sum(p.degree.constant + p.total.constant for p in parts))
