"""Proximal steps on the weights and degrees, each by semismooth Newton steps on its dual."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...algebra.functions import Function, Shortfall
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.support import Array, Support
from ...algebra.views import Total
from ..base import Budget
from .kernels import gather, scatter
from .system import Systems, inner

_MOST_NEWTON_STEPS = 40


@dataclass
class _Copy:
    """A term on the degrees or on their sum, with its own copy of them."""

    function: Function
    is_of_sum: bool
    degrees: Array

    def value(self) -> float:
        return self.function.value(
            self.degrees.sum(keepdims=True) if self.is_of_sum else self.degrees
        )

    def prox(self, v: Array, steps: Any) -> Array:
        if not self.is_of_sum:
            return self.function.prox(v, steps)
        total = v.sum(keepdims=True)
        return v + (self.function.prox(total, steps.sum()) - total) * steps / steps.sum()

    def slopes(self, v: Array, steps: Array) -> tuple[Array, Array]:
        """Return the derivative of ``prox`` in the price: a diagonal, less one outer product."""
        if self.is_of_sum:
            stiffness = 1 - _slopes(self.function, v.sum(keepdims=True), steps.sum())
            return steps, steps * np.sqrt(np.maximum(stiffness, 0) / steps.sum())
        if not isinstance(self.function, Shortfall):
            return steps * _slopes(self.function, v, steps), 0 * v
        lack = np.maximum(1 - v, 0)
        if (length := np.linalg.norm(lack)) <= self.function.radius:
            return steps, 0 * v
        kept = steps * self.function.radius / length
        return np.where(lack > 0, kept, steps), np.sqrt(kept) * lack / length


class Iterate:
    """Minimises |L points|**2 / 2 + edge(w) + the terms on the degrees, over ``pairs``."""

    def __init__(self, points: Array, edge: Separable, terms: list[Term], pairs: Support) -> None:
        (n, self._m), self._lazy_edge = points.shape, edge
        self.points, self._systems = points, Systems(points)
        self._copies = [_Copy(t.function, isinstance(t.view, Total), np.zeros(n)) for t in terms]
        self.y = np.zeros((n, self._m + len(terms)))
        self.pairs, self.weights = pairs, np.zeros(len(pairs))
        lengths = gather(points, *pairs.pairs, points)
        #: Each node's squared distance to its neighbours, which is the unit of its price.
        self.areas = pairs.node_sums(lengths) / np.maximum(pairs.node_sums(1.0), 1)
        self.areas = np.maximum(
            self.areas, 1e-6 * np.median(self.areas[self.areas > 0].tolist() or 1)
        )
        self._norm = np.column_stack([np.ones(points.shape), *[self.areas] * len(terms)])

    def add(self, more: Support) -> None:
        pairs = self.pairs | more
        weights = np.zeros(len(pairs))
        weights[pairs.locate(self.pairs)[0]] = self.weights
        self.pairs, self.weights = pairs, weights

    def step(self, length: float, budget: Budget) -> Array:
        """Take a step; return by how much each pair's slope still differs from an optimal one."""
        (rows, cols), m = self.pairs.pairs, self._m
        self._edge = edge = self._lazy_edge.at(self.pairs)
        areas = np.minimum(self.areas[rows], self.areas[cols])
        steps = length / (gather(self.points, rows, cols, self.points) + areas)
        usual = np.full(len(self.areas), np.median(self.areas))
        node_steps = [
            0.3 * length / (usual if isinstance(copy.function, Shortfall) else self.areas)
            for copy in self._copies
        ]
        for attempt in range(_MOST_NEWTON_STEPS + 1):
            u = self.weights - steps * gather(self.points, rows, cols, self.y)
            parts = list(zip(self._copies, node_steps, self.y.T[m:], strict=True))
            vs = [copy.degrees + s * prices for copy, s, prices in parts]
            weights = edge.prox(u, steps)
            degrees = [copy.prox(v, s) for (copy, s, _), v in zip(parts, vs, strict=True)]
            self._excess = -np.column_stack([self.y[:, :m], *degrees])
            scatter(self.points, rows, cols, weights, self._excess)
            moves = [(weights - self.weights, steps)]
            moves += [(d - copy.degrees, s) for (copy, s, _), d in zip(parts, degrees, strict=True)]
            error = inner(self._excess, self._norm * self._excess)
            allowed = 0.25 * sum(inner(move, move / s) for move, s in moves) / length
            if (
                (attempt and error <= allowed)
                or attempt == _MOST_NEWTON_STEPS
                or budget.seconds_left <= 0
            ):
                break
            self._newton_step(u, steps, vs, node_steps, weights, error)
        self.weights = weights
        self._drift = sum(
            inner(np.abs(x), d / s) for (x, s), d in zip(moves[1:], degrees, strict=True)
        )
        for copy, d in zip(self._copies, degrees, strict=True):
            copy.degrees = d
        return np.abs(moves[0][0]) / steps

    def bound(self) -> tuple[float, float]:
        """Return the Lagrangian, and how far the copies' slopes may put it above the optimum."""
        residuals = self.y[:, : self._m]
        value = inner(residuals, residuals) / 2 + inner(self.y, self._excess)
        value += self._edge.value(self.weights) + sum(copy.value() for copy in self._copies)
        return value, abs(self._drift)

    def _newton_step(
        self,
        u: Array,
        steps: Array,
        vs: list[Array],
        node_steps: list[Array],
        weights: Array,
        error: float,
    ) -> None:
        m, nodes = self._m, list(zip(self._copies, vs, node_steps, strict=True))
        rates = steps * _slopes(self._edge, u, steps)
        active = np.flatnonzero(rates)
        own, less = np.ones_like(self.y), []
        size = inner(weights, weights) * np.median(self.areas) / len(own) + error
        for column, (copy, v, s) in enumerate(nodes, m):
            diagonal, vector = copy.slopes(v, s)
            own[:, column] = diagonal + (1e-2 * np.sqrt(error / (size or 1.0)) + 1e-9) / self.areas
            if vector.any():
                less.append(np.zeros_like(own))
                less[-1][:, column] = vector
        ends = [side[active] for side in self.pairs.pairs]
        change = self._systems.solve(ends, rates[active], own, less, self._excess, self._norm)

        pull, first = gather(self.points, *self.pairs.pairs, change), -inner(self._excess, change)
        base, square = (inner(x[:, :m], change[:, :m]) for x in (self.y, change))

        def slope(t: float) -> float:
            total = base + t * square - inner(self._edge.prox(u - t * steps * pull, steps), pull)
            for (copy, v, s), rise in zip(nodes, change.T[m:], strict=True):
                total += inner(copy.prox(v + t * s * rise, s), rise)
            return total

        # The slope is piecewise linear and rises, so false position soon finds where it is flat.
        low, high, t, here = (0.0, first), (1.0, 0.0), 1.0, slope(1.0)
        for _ in range(30 if here > 0 else 0):
            if abs(here) <= -0.2 * first:
                break
            low, high = (low, (t, here)) if here > 0 else ((t, here), high)
            t = low[0] + (high[0] - low[0]) * np.clip(low[1] / (low[1] - high[1]), 0.2, 0.8)
            here = slope(t)
        self.y += t * change


def _slopes(function: Function, v: Array, steps: Any) -> Array:
    """Return the derivative of an entrywise prox, which lies between 0 and 1."""
    nudge = 1e-6 * np.abs(v) + 1e-200
    return np.clip((function.prox(v + nudge, steps) - function.prox(v, steps)) / nudge, 0, 1)
