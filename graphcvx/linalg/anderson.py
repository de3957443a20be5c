"""Anderson acceleration (Anderson 1965; Walker and Ni 2011), with a safeguard.

It speeds up a fixed-point iteration whose plain steps raise a concave merit function.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..arrays import Array


class Anderson:
    """Extrapolates from the last ``memory`` steps, and restarts when that lowers ``merit``."""

    def __init__(self, size: int, merit: Callable[[Array], float], memory: int = 8) -> None:
        self._outputs, self._steps = np.empty((2, memory, size))
        self._gram = np.zeros((memory, memory))
        self._merit = merit
        self._best: tuple[Array, float] | None = None
        self._last: tuple[Array, Array] | None = None
        self._calls, self._stored = 0, 0
        # A trust region: the longest extrapolation, in plain steps. If the steps are all alike, it
        # would otherwise be unbounded. It doubles after a success, and shrinks after a restart.
        self._radius = 64.0

    def next_input(self, before: Array, after: Array) -> Array:
        """Given that the iteration took ``before`` to ``after``, return where to apply it next."""
        if self._calls % len(self._gram) == 0 and (restart := self._checkpoint(after)) is not None:
            return restart
        self._calls += 1
        step = after - before
        last, self._last = self._last, (after.copy(), step)
        if last is None or not (length := step @ step):
            return after
        slot, used = self._stored % len(self._gram), min(self._stored + 1, len(self._gram))
        self._stored += 1
        self._outputs[slot], self._steps[slot] = after - last[0], step - last[1]
        self._gram[slot, :used] = self._gram[:used, slot] = self._steps[:used] @ self._steps[slot]
        gram = self._gram[:used, :used]
        ridge = 1e-10 * (np.trace(gram) + length) * np.eye(used)
        jump = -np.linalg.solve(gram + ridge, self._steps[:used] @ step) @ self._outputs[:used]
        return after + jump / max(1.0, np.sqrt(jump @ jump / length) / self._radius)

    def _checkpoint(self, point: Array) -> Array | None:
        """Keep ``point`` if it is no worse than the last one kept; else return that one."""
        merit = self._merit(point)
        if self._best is None or merit >= self._best[1] - 1e-13 * abs(self._best[1]):
            self._best, self._radius = (point.copy(), merit), min(2 * self._radius, 1e6)
            return None
        # Plain steps cannot lower the merit, so after enough restarts only round-off does.
        point, merit = self._best
        self._best = (point, merit if self._radius > 1 else -np.inf)
        self._calls, self._stored, self._last, self._radius = 1, 0, None, self._radius / 8
        return point
