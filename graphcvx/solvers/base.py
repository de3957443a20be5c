"""What every solver takes and returns."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..algebra.program import Program
from ..algebra.space import Point
from ..algebra.support import Array
from ..algebra.views import View
from ..runtime import memory_shortfall
from ..threads import stop_if_abandoned

_QUIET_SECONDS = 2.0
#: Among the multipliers, the key of the ``Point`` itself, for the solvers that can start from one.
LAST_POINT: Any = "last point"


@dataclass(frozen=True)
class Solution:
    """A solver's best point, with its certificate. Its support may leave out pairs at 0."""

    point: Point
    objective: float
    gap: float
    solver: str
    #: The price of each entry of a view: minus the slope of the terms on it.
    multipliers: Mapping[View, Any] = field(default_factory=dict)
    #: The values of the variables that opaque terms added, by graph and name.
    extras: Mapping[tuple[int, str], Any] = field(default_factory=dict)
    exact: bool = True
    #: Whether the caller's ``max_iter`` or ``time_limit`` ended the solve.
    cut_short: bool = False
    #: Whether this is only an estimate, made at a low effort. It has no certificate.
    is_rough: bool = False
    notes: Sequence[str] = ()


class Finding(NamedTuple):
    """A reason in words, with ``{}`` where the labels of ``nodes`` belong."""

    text: str
    nodes: tuple[Any, ...] = ()
    graph: int | None = None


class Infeasible(Exception):
    """Raised with a ``Finding``; the model layer adds the labels and the atoms to blame."""


class Unbounded(Exception):
    """Raised with a ``Finding``; the model layer adds the labels."""


class Effort(IntEnum):
    """How good an answer is wanted. Below a proof, a solver may return a rough one to save time."""

    GLANCE = 0  # likely pairs suffice
    SURVEY = 1  # all pairs count, but few digits do
    PROOF = 2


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
        self.effort = Effort.PROOF
        #: Whether another solver waits to take over, so that this one should give up early.
        self.has_fallback = False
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


class Refusal(NamedTuple):
    """One reason why a solver cannot take a program."""

    text: str
    too_large: bool = False


def if_too_large(n_bytes: float, what: str) -> list[Refusal]:
    """Refuse ``what`` if it needs too much memory."""
    shortfall = memory_shortfall(n_bytes)
    return [Refusal(f"{what} {shortfall}", too_large=True)] if shortfall else []


class Solver(Protocol):
    """A method for the programs of some structure."""

    @property
    def name(self) -> str:
        """What ``solve(solver=)`` and ``Result.solver`` call it."""

    def is_relevant(self, program: Program) -> bool:
        """Tell whether ``program`` is of this solver's family, which makes a refusal matter."""

    def refusals(self, program: Program) -> list[Refusal]:
        """Say why this solver cannot take ``program``, without allocating anything large."""

    def describe(self, program: Program) -> str:
        """Name this solver, and how it would go about ``program``."""

    def solve(
        self, program: Program, budget: Budget, start: Mapping[View, Array]
    ) -> Solution | None:
        """Return the best point found, converged or not. ``start`` holds earlier multipliers."""


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
