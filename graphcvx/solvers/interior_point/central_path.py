"""Mehrotra's predictor-corrector steps for a separable program on a fixed set of pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...algebra.separable import Separable
from ...algebra.space import Space
from ...algebra.support import Support
from ...algebra.views import edges
from ...arrays import Array
from ...linalg.conjugate_gradient import GraphSystem
from ..scaling import Scaling
from ..separable.program import SeparableProgram

_MOST_CG_STEPS = 1000  # a safe cap for each linear system


@dataclass
class _Barrier:
    """The perturbed complementarity condition slack * dual = floor + mu.

    The slack is sign * (x - bound) at the entries ``where``. A bound has no floor.
    A logarithm is a bound at 0 whose floor is its coefficient.
    """

    where: Any
    sign: float
    floor: Any
    slack: Array
    dual: Array


class _Variables:
    """One block of unknowns, kept strictly inside its bounds."""

    def __init__(self, form: Separable, guess: Array) -> None:
        self.form, zeros = form, np.zeros(guess.size)
        lower, upper = form.lower + zeros, form.upper + zeros
        self.is_free = lower < upper
        has_log = (form.log > 0) & self.is_free
        inner = np.where(has_log, np.maximum(lower, 0), lower)
        room = np.minimum(guess, (upper - inner) / 2)
        self.x = np.where(self.is_free, np.clip(guess, inner + room / 2, upper - room / 2), lower)
        self.barriers = []
        for flags, sign, bound, floor in (
            (self.is_free & (lower > np.where(has_log, 0, -np.inf)), 1.0, lower, zeros),
            (self.is_free & np.isfinite(upper), -1.0, upper, zeros),
            (has_log, 1.0, zeros, form.log + zeros),
        ):
            if flags.any():
                where = slice(None) if flags.all() else np.flatnonzero(flags)
                slack = sign * (self.x - bound)[where]
                self.barriers.append(
                    _Barrier(where, sign, floor[where] if floor.any() else 0.0, slack, 0 * slack)
                )

    def inverse_curvature(self) -> Array:
        """Return the inverse of the Hessian's diagonal, barriers included."""
        curvature = 2 * self.form.quadratic + np.zeros(self.x.size)
        for barrier in self.barriers:
            curvature[barrier.where] += barrier.dual / barrier.slack
        return np.divide(1.0, curvature, out=np.zeros(self.x.size), where=self.is_free)

    def dual_residual(self, multiplier: Array, targets: list[Any]) -> Array:
        """Return minus the Lagrangian's gradient, with each barrier's product at its target."""
        residual = multiplier - self.form.linear - 2 * self.form.quadratic * self.x
        for barrier, target in zip(self.barriers, targets, strict=True):
            residual[barrier.where] += barrier.sign * target / barrier.slack
        return residual


class CentralPath:
    """The weights, degrees and total are separate unknowns, tied by the multipliers."""

    def __init__(self, problem: SeparableProgram, pairs: Support, edge: Separable) -> None:
        self.pairs, self.edge, self._has_total = pairs, edge, problem.has_total
        scaling = Scaling.guess(replace(problem.program, space=Space((pairs,))), lambda point: [])
        guess = scaling.typical[edges().block]
        # A far node's weights are guessed tiny, which its degree's lower bound may not allow.
        shortfall = np.maximum(problem.degree.lower / np.maximum(pairs.node_sums(guess), 1e-300), 1)
        weights = _Variables(edge, guess * np.maximum(*(shortfall[ends] for ends in pairs.pairs)))
        sums = self._sums(weights.x)
        sums = np.where(sums > 0, sums, sums[:-1].mean() or 1.0)
        self._blocks = (weights, _Variables(_stacked(problem, sums), sums))
        self._barriers = [barrier for block in self._blocks for barrier in block.barriers]
        self._bounds = [barrier for barrier in self._barriers if not np.any(barrier.floor)]
        self._count = max(sum(barrier.slack.size for barrier in self._bounds), 1)
        size = scaling.objective_size or 1.0
        self._mu = max(size, float(np.sum(np.abs(edge.linear) * weights.x))) / self._count
        for barrier in self._barriers:
            barrier.dual = (barrier.floor + self._mu) / barrier.slack
        self.multipliers = np.zeros(pairs.n + 1)
        self.steps, self.error, self.is_moving, self._infeasibility = 0, np.inf, True, 1.0
        self._size, self.least_size = size, 1e-6 * size
        self._shrinks: list[Array] = []

    def step(self) -> None:
        weights, sums = self._blocks
        inverses = [block.inverse_curvature() for block in self._blocks]
        system = self._normal_equations(*inverses)
        mismatch = sums.x - self._sums(weights.x)
        mismatch[-1] *= self._has_total
        multipliers = self._adjoint(self.multipliers)
        scale = np.abs(sums.x) + np.where(sums.form.log > 0, 0.0, np.abs(sums.x[:-1]).mean())
        accuracy = scale * np.clip(1e-2 * self.error, 1e-14, 1e-2)

        def direction(targets: list[list[Any]], guess: Array | None) -> tuple[Array, list[Array]]:
            moves = [
                m * b.dual_residual(p, t)
                for m, b, p, t in zip(inverses, self._blocks, multipliers, targets, strict=True)
            ]
            right = mismatch + moves[1] - self._sums(moves[0])
            right[-1] *= self._has_total
            change = system.solve(right, accuracy, _MOST_CG_STEPS, guess)
            return change, [
                move + m * p
                for move, m, p in zip(moves, inverses, self._adjoint(change), strict=True)
            ]

        targets = [[barrier.floor for barrier in block.barriers] for block in self._blocks]
        change, moves = direction(targets, None)
        steps = self._barrier_steps(moves, targets)
        length = self._longest(steps)
        predicted = sum(
            (b.slack + length * ds) @ (b.dual + length * dz)
            for b, ds, dz in steps
            if not np.any(b.floor)
        )
        goal = self._mu * np.clip(predicted / self._count / self._mu, 0.03, 1) ** 3
        corrections = iter(steps)
        targets = [
            [
                b.floor + goal - length * ds * dz
                for b, ds, dz in (next(corrections) for _ in block.barriers)
            ]
            for block in self._blocks
        ]
        change, moves = direction(targets, change)
        steps = self._barrier_steps(moves, targets)
        length = 0.99 * self._longest(steps, 1 / 0.99)
        self.is_moving = bool(length > 1e-8 and np.isfinite(change).all())
        self.steps += 1
        if not self.is_moving:
            return
        self._shrinks = [ds / b.slack < dz / b.dual for b, ds, dz in steps]
        for barrier, ds, dz in steps:
            barrier.slack, barrier.dual = barrier.slack + length * ds, barrier.dual + length * dz
        for block, move in zip(self._blocks, moves, strict=True):
            block.x = block.x + length * move
        self.multipliers = self.multipliers + length * change
        self._mu = max(sum(b.slack @ b.dual for b in self._bounds) / self._count, 1e-300)
        self._infeasibility *= 1 - length
        if self.error > 1e-2:  # later it hardly changes
            self._size = max(
                sum(block.form.size(block.x) for block in self._blocks), self.least_size
            )
        self.error = max(self._mu * self._count / self._size, self._infeasibility)

    def weights(self) -> Array:
        """Return the weights, set exactly to each bound whose slack falls faster than its dual."""
        block = self._blocks[0]
        weights = block.x.copy()
        for barrier, shrinks in zip(block.barriers, self._shrinks, strict=False):
            if not np.any(barrier.floor):
                bound = block.form.lower if barrier.sign > 0 else block.form.upper
                bound = (bound + np.zeros(weights.size))[barrier.where]
                weights[barrier.where] = np.where(shrinks, bound, weights[barrier.where])
        return np.clip(weights, block.form.lower, block.form.upper)

    def _normal_equations(self, of_weights: Array, of_sums: Array) -> GraphSystem:
        """Return how the mismatch of the sums responds to the multipliers."""
        through_pairs, (rows, cols) = (
            self._sums(of_weights) * np.r_[np.ones(self.pairs.n), 2],
            self.pairs.pairs,
        )
        # The ridge matters where every degree is fixed, which leaves the multipliers free to shift.
        diagonal = of_sums + (1 + 1e-14) * through_pairs + 1e-300
        # Pairs that hardly move act through the diagonal alone.
        kept = np.flatnonzero(of_weights > 1e-5 * np.minimum(of_sums[rows], of_sums[cols]))
        border = 2 * through_pairs[:-1] if self._has_total else None
        return GraphSystem(rows[kept], cols[kept], of_weights[kept], diagonal, border)

    def _sums(self, weights: Array) -> Array:
        return np.r_[self.pairs.node_sums(weights), 2 * weights.sum()]

    def _adjoint(self, multipliers: Array) -> list[Array]:
        """Return the multipliers as they act on the weights, and on the sums."""
        node_duals = multipliers[:-1] + multipliers[-1]
        return [node_duals[self.pairs.pairs[0]] + node_duals[self.pairs.pairs[1]], -multipliers]

    def _barrier_steps(
        self, moves: list[Array], targets: list[list[Any]]
    ) -> list[tuple[_Barrier, Array, Array]]:
        steps = []
        for block, move, its_targets in zip(self._blocks, moves, targets, strict=True):
            for barrier, target in zip(block.barriers, its_targets, strict=True):
                ds = barrier.sign * move[barrier.where]
                steps.append(
                    (barrier, ds, (target - barrier.dual * ds) / barrier.slack - barrier.dual)
                )
        return steps

    @staticmethod
    def _longest(steps: list[tuple[_Barrier, Array, Array]], most: float = 1.0) -> float:
        falls = [min((ds / b.slack).min(), (dz / b.dual).min()) for b, ds, dz in steps]
        return float(-1 / np.min([*falls, -1 / most]))


def _stacked(problem: SeparableProgram, typical: Array) -> Separable:
    """Join the degrees' function and the total's. A bound far below 0 keeps each curved."""
    n = problem.support.n
    columns = {
        name: np.r_[getattr(problem.degree, name) + np.zeros(n), getattr(problem.total, name)]
        for name in ("linear", "quadratic", "log", "lower", "upper")
    }
    is_unbounded = (columns["lower"] <= 0) & (columns["upper"] > 0) & (columns["log"] == 0)
    columns["lower"] = np.where(is_unbounded, -typical, columns["lower"])
    return Separable(**columns)
