"""The caller's limits on a solve, and the record of its progress."""

from __future__ import annotations

import sys
import time
from enum import IntEnum
from typing import Any

import numpy as np

from .threads import stop_if_abandoned

_QUIET_SECONDS = 2.0


class Effort(IntEnum):
    """How good an answer is wanted. Unless certified, it may be a rough one, to save time."""

    LIKELY_PAIRS = 0  # likely pairs suffice
    FEW_DIGITS = 1  # all pairs count, but few digits do
    CERTIFIED = 2


class Budget:
    """The caller's limits for one ``solve()``, and the record of its progress."""

    def __init__(
        self,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        progress: bool | str = False,
    ) -> None:
        self.tol, self.max_iter = tol, max_iter
        self.is_limited = max_iter is not None or time_limit is not None
        self.effort = Effort.CERTIFIED
        #: Whether another solver waits to take over, so that this one should give up early.
        self.has_fallback = False
        #: Whether a solver must report its multipliers, even if that takes it longer.
        self.needs_multipliers = False
        self.history: list[dict[str, Any]] = []
        self._started = time.monotonic()
        self._deadline = self._started + (np.inf if time_limit is None else time_limit)
        watched = progress == "auto" and (_is_terminal() or "ipykernel" in sys.modules)
        self._quiet_for = 0.0 if progress is True else _QUIET_SECONDS if watched else np.inf
        self._bar: Any = None

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def iterations_left(self, done: int) -> float:
        """Return how many more iterations a solver that has done some may run."""
        if self.seconds_left <= 0:
            return 0
        return np.inf if self.max_iter is None else self.max_iter - done

    def record(self, solver: str, iteration: int, error: float) -> None:
        """Add a step to the history. ``error`` is the solver's own measure of progress."""
        self.history.append({"solver": solver, "iteration": iteration, "error": float(error)})
        self.show(solver, np.log(np.clip(error, self.tol, 1.0)) / np.log(self.tol))

    def watch(self, stage: str, share: float) -> bool:
        """Show the progress of a search among the pairs, and tell whether it may go on."""
        self.show(stage, share)
        return self.seconds_left > 0

    def show(self, stage: str, share: float) -> None:
        """Move the progress bar, which appears once a solve has taken a while."""
        stop_if_abandoned()
        if self._bar is None and time.monotonic() - self._started >= self._quiet_for:
            from tqdm import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(total=1.0, desc=stage, leave=False, bar_format=layout, miniters=0)
        if self._bar is not None:
            self._bar.set_description_str(stage, refresh=False)
            self._bar.n = float(np.nan_to_num(share))
            self._bar.update(0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
