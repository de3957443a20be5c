"""Predictor-corrector steps along the central path, while pairs enter and leave.

The correctors are those of Mehrotra (1992) and Gondzio (1996).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....algebra.separable import Separable
from ....algebra.support import Support
from ....arrays import Array
from ....runtime.budget import Budget
from . import unknowns
from .formulation import Formulation
from .products_jit import gather, inner
from .system import NormalEquations
from .unknowns import CURVATURE, DUAL, LINEAR, LOG, LOWER, QUADRATIC, SHARE, SLACK, UPPER, X

_LONG_ENOUGH = 0.9  # a step of this length needs no further corrector


class _Direction(NamedTuple):
    y: Array
    multipliers: Array
    x: Array
    duals: Array
    #: How far it can be followed before a slack or a dual reaches 0.
    length: float


class Path:
    """The unknowns, with the multipliers of the nodes' rows (y) and of the sums."""

    def __init__(self, problem: Formulation, pairs: Support, budget: Budget) -> None:
        self._problem, self._table, self._tol = problem, problem.table, budget.tol
        self._systems = NormalEquations(problem.points, problem.norm, budget)
        self.y, self._multipliers = np.zeros(problem.norm.shape), np.zeros(problem.n_sums)
        self.y[:, problem.m :] = -self._table[DUAL, : problem.n, None]
        self._dropped, self._damping, self._level = ~Support.complete(problem.n), 1e-2, 1.0
        #: Estimates of the relative gap, and of the relative error in the equations.
        self.error = self.infeasibility = np.inf
        self._use(pairs)

    def step(self) -> float:
        """Take a step, and return its length."""
        problem, table, m = self._problem, self._table, self._problem.m
        products = unknowns.products_after(table, table[X], table[DUAL:], 0.0)
        excess = problem.forward(table[X], self._ends)
        size = problem.least_size + inner(excess[:, :m], excess[:, :m]) / 2 + unknowns.size(table)
        excess[:, :m] -= self.y[:, :m]
        total, missed = np.abs(products).sum() / size, inner(excess, problem.norm * excess) / size
        self._linearise(excess, 1e-2 * size * max(total * min(total, 1.0), missed))
        # A barrier that vanished before the equations hold would leave no room to mend them.
        least = max(1e-8 * self._tol, min(total, 1e-2 * min(missed, self.infeasibility**2)))
        way = self._corrected(products, least * size)
        if not np.isfinite(way.x).all():
            return 0.0
        length = min((0.99 if way.length > _LONG_ENOUGH else 0.95) * way.length, 1.0)
        total = np.abs(self._after(way, length)).sum() / size
        unknowns.advance(table, way.x, way.duals, length)
        self.y, self._multipliers = (
            self.y + length * way.y,
            self._multipliers + length * way.multipliers,
        )
        self._settled = unknowns.settled(
            table, way.x, way.duals, *self._ends, self._caps, problem.n
        )

        # The proximal term keeps the systems easy, but its bias must fall with the barrier.
        bias = self._damping * np.abs(table[CURVATURE] * way.x * table[X]).sum() / size
        share, sharpest = (0.01, 0.01) if self._systems.is_factored else (1.0, 0.25)
        if bias > (allowed := share * max(total, 1e-3 * self._tol)):
            self._damping = max(self._damping * max(allowed / bias / 2, sharpest), 1e-24)
        self._level = total * size / self._shares.sum()
        self.error, self.infeasibility = max(total, bias), (1 - length) * np.sqrt(missed)
        return length

    def exchange(self, entering: Support) -> None:
        """Add pairs, and drop those that are on their way to 0, unless they were dropped before."""
        problem, first = self._problem, self._problem.first_pair
        leaves = self._settled[0, len(problem.held) :]
        if not (len(entering) or leaves.any()):
            return
        leaves = leaves & ~self._dropped.contains(self.pairs)
        self._dropped |= Support(problem.n, self.pairs.keys[leaves])
        tables, keys = [self._table], np.concatenate([self.pairs.keys, entering.keys])
        if len(entering):
            gradient = gather(problem.points, *entering.pairs, self.y)
            tables.append(problem.weights_table(entering, self._level, gradient=gradient))
        order = np.argsort(keys, kind="stable")
        order = order[np.concatenate([~leaves, np.ones(len(entering), bool)])[order]]
        self._table = np.hstack(tables).take(np.concatenate([np.arange(first), first + order]), 1)
        self._use(Support(problem.n, keys[order]))

    def graph(self) -> tuple[Support, Array]:
        """Return the edges and their weights, set exactly to the bounds that they have reached."""
        n, (rows, cols), (at_lower, at_upper) = self._problem.n, self._ends, self._settled
        x, lower, upper = self._table[[X, LOWER, UPPER], self._problem.first_weight :]
        x = np.where(at_lower, lower, np.where(at_upper, upper, x.clip(lower, upper)))
        # Round-off in the loss grows with the weights that cost nothing.
        is_free = ~self._table[[LINEAR, QUADRATIC], self._problem.first_weight :].any(axis=0)
        x = np.where(is_free, np.minimum(x, np.maximum(n * self._caps, lower)), x)
        if not lower.any() and x.max(initial=0.0) < 1e-5 * self._problem.degrees.min():
            x[:] = 0.0  # nothing asks for an edge
        keys, which = np.unique((rows * n + cols)[x > 0], return_inverse=True)
        return Support(n, keys), np.bincount(which, x[x > 0], keys.size).astype(float)

    def bound(self, degrees: Array) -> float:
        """Return the least Lagrangian over the graphs whose degrees are about these."""
        problem, table, residuals = self._problem, self._table, self.y[:, : self._problem.m]
        value = problem.constant - inner(residuals, residuals) / 2
        gradients, quadratic = problem.sums(table)[1], table[QUADRATIC].copy()
        if problem.radius:
            gradients[-1, problem.shortfalls], quadratic[problem.shortfalls] = (
                0.0,
                abs(self._multipliers[-1]) / 2,
            )
            value -= abs(self._multipliers[-1]) * problem.radius**2 / 2
        room = np.full(quadratic.size, 2 * degrees.sum() + problem.radius**2)
        room[: problem.first_sum] = np.resize(2 * degrees, problem.first_sum)
        room[problem.first_weight :] = np.minimum(*(degrees[ends] for ends in self._ends))
        upper = np.minimum(table[UPPER], np.maximum(room, 2 * table[X]))
        form = Separable(table[LINEAR], quadratic, log=table[LOG], lower=table[LOWER], upper=upper)
        gradient = problem.backward(self.y, self._ends) + self._multipliers @ gradients
        return value + form.least_value(-gradient)

    def _use(self, pairs: Support) -> None:
        self.pairs, self._ends = pairs, self._problem.ends(pairs)
        self._settled = np.zeros((2, self._ends[0].size), bool)
        # Between repeated points a weight is free to run away, and must not make others look faint.
        points, degrees = self._problem.points, self._problem.degrees[self._ends[0]]
        self._caps: Array = np.where(gather(points, *self._ends, points) > 0, np.inf, degrees)
        self._shares: Array = (self._table[SLACK:DUAL] > 0) * self._table[SHARE]

    def _linearise(self, excess: Array, enough: float) -> None:
        """Set up the Newton system, from which the equations for the sums are eliminated."""
        problem, table, ends = self._problem, self._table, self._ends
        self._excess, self._enough = excess, enough
        self._gradient = problem.backward(self.y, ends)
        self._rates = rates = unknowns.inverse_curvatures(table, self._damping)
        if problem.radius:  # the ball's multiplier is the dual of its slack
            rates[problem.shortfalls] = 1 / table[DUAL, problem.first_weight - 1]
        less = np.empty((problem.n_sums, *excess.shape))
        if problem.n_sums:
            self._errors, self._gradients = problem.sums(table)
            self._gradient += self._multipliers @ self._gradients
            self._schur = self._gradients**2 @ rates + 1e-300
            for out, gradient, schur in zip(less, self._gradients, self._schur, strict=True):
                out[:] = problem.forward(rates * gradient, ends) / np.sqrt(schur)
        self._systems.set(ends, rates[problem.first_weight :], problem.diagonal(rates), less)

    def _corrected(self, products: Array, least: float) -> _Direction:
        """Aim at products that add up to as little as seems within reach, but ``least`` or more."""
        way = self._towards(np.zeros(products.shape), None)
        reached, total = self._after(way, length := min(way.length, 1.0)), np.abs(products).sum()
        kept = min(max(np.abs(reached).sum() / total, 0.1), 1.0) ** 3
        goals = max(kept * total, least) / self._shares.sum() * self._shares
        targets = goals - (reached - (1 - length) * products) / length
        way = self._towards(targets, way.y)
        for _ in range(2 if self._systems.is_factored else 1):
            if way.length > _LONG_ENOUGH:
                break
            reached = self._after(way, min(1.5 * way.length + 0.2, 1.0))
            targets += np.maximum(reached.clip(goals / 10, 10 * goals) - reached, -10 * goals)
            if (other := self._towards(targets, way.y)).length < 1.02 * way.length:
                break
            way = other
        return way

    def _towards(self, targets: Array, guess: Array | None) -> _Direction:
        """Return Newton's direction to these products of the slacks and the duals."""
        problem, ends, duals = self._problem, self._ends, np.zeros(targets.shape)
        moves = self._rates * unknowns.dual_residuals(self._table, self._gradient, targets)
        right = self._excess + problem.forward(self._balanced(moves)[0], ends)
        y = self._systems.solve(right, self._enough * (10 if guess is None else 1), guess)
        moves, multipliers = self._balanced(moves - self._rates * problem.backward(y, ends))
        length = unknowns.dual_step(self._table, moves, targets, duals)
        return _Direction(y, multipliers, moves, duals, length)

    def _balanced(self, moves: Array) -> tuple[Array, Array]:
        """Make ``moves`` meet the equations for the sums; also return their multipliers."""
        if not self._problem.n_sums:
            return moves, self._multipliers
        multipliers = (self._gradients @ moves + self._errors) / self._schur
        return moves - self._rates * (multipliers @ self._gradients), multipliers

    def _after(self, way: _Direction, length: float) -> Array:
        return unknowns.products_after(self._table, way.x, way.duals, length)
