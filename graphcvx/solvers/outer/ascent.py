"""Proximal gradient ascent on the side terms' multipliers, with Anderson acceleration.

Without squares this is Tseng's alternating minimisation (1991), which needs a strictly convex rest.
Its steps follow the dual's curvature, as Barzilai and Borwein's do.
"""

from __future__ import annotations

from collections import deque
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...runtime.budget import Budget
from ..admm.loop import OVER_RELAXATION
from ..base import Solution
from .lagrangian import Iterate, Lagrangian

_MOST_STEPS = 1000  # a safe cap
_PATIENCE = 60  # steps in which the residual must halve, or the next solver is the better bet
_MOST_FAILURES = 12  # in a row. Each shortens the step 4 times, so that these cover 7 digits
_RUNAWAY = 1e3  # the multipliers then outweigh the objective a million times, as if infeasible
ROUGH_TOL = 1e-3  # for the first solves, whose multipliers are far off anyway
# An error of the solver disturbs the extrapolation, so it must be well below the residual.
_INNER_SHARE = 0.02
# Some solvers' points are off by the root of their gap. So if the residual has not halved in this
# many steps, the share falls ten times.
_TIGHTEN_AFTER, _LEAST_INNER_SHARE = 6, 2e-5
# The gap is of second order in the residual. This keeps the weights within 1e-4 by default.
_RESIDUAL_PER_TOL = 30
_MOST_GROWTH = 4.0  # of the steps at once, as where the arguments do not respond at all
_BALANCE_EVERY = 10  # a new step for an augmented term discards the past iterates
_MEMORY, _MEMORY_IF_LONG, _LONG = 10, 2, 100_000  # past iterates, and the state's length for fewer


class Ascent:
    """One run, from a first iterate."""

    def __init__(self, lagrangian: Lagrangian, budget: Budget, name: str) -> None:
        self._lagrangian, self._budget, self._name = lagrangian, budget, name
        self._is_plain = np.zeros(lagrangian.size, bool)
        for side in lagrangian.sides:
            self._is_plain[side.at] = not side.is_augmented
        self._has_squares = not self._is_plain.all()
        self._relaxation = np.where(self._is_plain, 1.0, OVER_RELAXATION)
        memory = _MEMORY if lagrangian.size < _LONG else _MEMORY_IF_LONG
        #: For each past iterate: z plus its relaxed residual, y, and the residual.
        self._past: deque[tuple[Array, Array, Array]] = deque(maxlen=memory + 1)
        #: The y and z at which the augmented steps were last balanced.
        self._anchor: tuple[Array, Array]
        self._steps, self._radius = lagrangian.steps, 8.0

    def run(self, at: Iterate) -> Solution:
        """Return the first certified solution, or else the last one."""
        lagrangian, budget = self._lagrangian, self._budget
        self._anchor, failures, halved = (at.y, at.z), 0, (0, np.inf)
        target, share = _RESIDUAL_PER_TOL * budget.tol, _INNER_SHARE
        self._remember(at)
        for done in range(1, _MOST_STEPS):
            residual = self._residual(at) / (np.sqrt(at.size) or 1.0)
            budget.record(self._name, done, residual)
            halved = (done, residual) if residual < halved[1] / 2 else halved
            if budget.iterations_left(done) <= 0:
                return replace(lagrangian.solution(at), cut_short=True)
            if done - halved[0] > _PATIENCE or failures > _MOST_FAILURES or residual > _RUNAWAY:
                break
            if residual <= target and at.inner.gap <= budget.tol / 2:
                if (solution := lagrangian.solution(at)).gap <= budget.tol:
                    return solution
                target = residual * np.clip(0.5 * budget.tol / solution.gap, 1e-3, 0.5)
            if self._has_squares and done % _BALANCE_EVERY == 0:
                at = self._balanced(at)
                self._anchor = at.y, at.z
            if done > halved[0] and (done - halved[0]) % _TIGHTEN_AFTER == 0:
                share = max(share / 10, _LEAST_INNER_SHARE)
            tol = np.clip(share * residual, min(share * target, budget.tol / 4), ROUGH_TOL)
            is_extrapolated = len(self._past) > 1
            new = lagrangian.evaluate(self._next_state(), max(float(tol), 1e-12))
            is_better = new is not None and self._is_better(new, at, is_extrapolated)
            self._adapt_steps(at, new, is_better or is_extrapolated)
            if new is not None and is_better:
                at, failures, self._radius = new, 0, min(2 * self._radius, 1e4)
            else:  # take a plain step from the last good iterate
                failures, self._radius = failures + 1, max(self._radius / 8, 1.0)
                self._past.clear()
            self._remember(at)
        return lagrangian.solution(at)

    def _residual(self, at: Iterate) -> float:
        difference = at.ax - at.z
        return float(np.sqrt(difference @ (self._steps * difference)))

    def _remember(self, at: Iterate) -> None:
        difference = at.ax - at.z
        self._past.append((at.z + self._relaxation * difference, at.y, difference))

    def _is_better(self, new: Iterate, old: Iterate, is_extrapolated: bool) -> bool:
        if self._has_squares:  # there is no dual value, but plain steps shorten the residual
            return not is_extrapolated or self._residual(new) <= 1.5 * self._residual(old)
        # The values are only as accurate as the solves.
        noise = (new.inner.gap + old.inner.gap + 1e-13) * old.size
        return new.value >= old.value - noise

    def _next_state(self) -> Array:
        """Combine the past steps so that their residuals cancel, within a trust region."""
        *earlier, (moved, y, last) = self._past
        state = moved + y / self._steps
        if not earlier:
            return state
        roots = np.sqrt(self._steps)
        changes = np.array([difference for _, _, difference in earlier])
        changes -= last
        changes *= roots
        gram, length = changes @ changes.T, float(last @ (self._steps * last))
        ridge = 1e-8 * np.diag(np.diag(gram) + length + 1e-300)
        shares = np.linalg.solve(gram + ridge, -(changes @ (roots * last)))
        jump = -shares.sum() * state
        for share, (moved, y, _) in zip(shares, earlier, strict=True):
            jump += share * (moved + y / self._steps)
        excess = np.linalg.norm(roots * jump) / (self._radius * np.sqrt(length) or 1.0)
        return state + jump / max(excess, 1.0)

    def _adapt_steps(self, old: Iterate, new: Iterate | None, may_grow: bool) -> None:
        """Scale the steps without squares by one over the dual's curvature between two iterates."""
        factor = 1 / _MOST_GROWTH
        if new is not None:
            which = self._is_plain if self._has_squares else slice(None)
            dy, da, steps = (new.y - old.y)[which], (new.ax - old.ax)[which], self._steps[which]
            if not (length := dy @ (dy / steps)):
                return
            # The geometric mean of the two Barzilai-Borwein lengths.
            curvature = np.sqrt(da @ (steps * da) / length)
            largest = _MOST_GROWTH if may_grow else 0.5
            factor = float(np.clip(1 / (curvature or 1e-300), 0.1, largest))
        for side in self._lagrangian.sides:
            side.steps = side.steps * (1.0 if side.is_augmented else factor)
        self._steps = self._lagrangian.steps

    def _balanced(self, at: Iterate) -> Iterate:
        """Move each augmented step towards the ratio of how far y and z have moved lately."""
        lagrangian, before = self._lagrangian, [side.steps for side in self._lagrangian.sides]
        for side in (side for side in lagrangian.sides if side.is_augmented):
            dy, dz = (
                np.linalg.norm(a[side.at] - b[side.at])
                for a, b in zip((at.y, at.z), self._anchor, strict=True)
            )
            factor = float(np.clip(dy / (side.steps * dz or 1e-300), 1e-2, 1e2)) ** 0.5
            side.steps *= 1.0 if 0.5 < factor < 2 else factor
        if all(
            np.all(side.steps == steps)
            for side, steps in zip(lagrangian.sides, before, strict=True)
        ):
            return at
        again = lagrangian.evaluate(
            at.z + at.y / lagrangian.steps, max(at.inner.gap, self._budget.tol / 4)
        )
        if again is None:
            for side, steps in zip(lagrangian.sides, before, strict=True):
                side.steps = steps
            return at
        self._steps = lagrangian.steps
        self._past.clear()
        self._remember(again)
        return again
