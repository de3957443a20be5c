"""What every solver takes and returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..algebra.program import Program
from ..algebra.space import Point
from ..algebra.views import View
from ..arrays import Array
from ..runtime.budget import Budget
from ..runtime.memory import memory_shortfall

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


class Refusal(NamedTuple):
    """One reason why a solver cannot take a program."""

    text: str
    too_large: bool = False


def if_too_large(n_bytes: float, what: str) -> list[Refusal]:
    """Refuse ``what`` if it needs too much memory."""
    shortfall = memory_shortfall(n_bytes)
    return [Refusal(f"{what} {shortfall}", too_large=True)] if shortfall else []


#: The router's ``solve``, for the solvers that solve smaller programs on the way.
Subsolver = Callable[[Program, str, Budget, Mapping[View, Any]], "Solution | None"]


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
