"""The conic route as the router sees it: what fits, and which back end suits the cones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...algebra.program import Program
from ...algebra.views import View
from ...arrays import Array
from ...runtime.budget import Budget
from ...runtime.memory import memory_shortfall, require_memory
from ..audit import users_terms
from ..base import Refusal, Solution, if_too_large

_BYTES_PER_NONZERO = 300
_LARGEST_CLARABEL_CONE = 20


@dataclass(frozen=True)
class Conic:
    """``name`` is a back end, or "cvxpy" to choose one by the cones."""

    name: str

    def is_relevant(self, program: Program) -> bool:
        return True

    def refusals(self, program: Program) -> list[Refusal]:
        if curved := [term.source for term in program.terms if not term.function.is_convex]:
            return [Refusal(f"{source} is not convex") for source in curved]
        needed = _BYTES_PER_NONZERO * _nonzeros(program)
        if self.name == "clarabel":
            needed += _clarabel_bytes(_cone_order(program))
        return if_too_large(needed, "its cone program")

    def describe(self, program: Program) -> str:
        if (program.opaque or users_terms(program)) and self.name == "cvxpy":
            return "cvxpy (the conic route, to clarabel or scs by the cones that your code needs)"
        return f"cvxpy (the conic route, to {self._backends(_cone_order(program))[0]})"

    def solve(
        self, program: Program, budget: Budget, start: Mapping[View, Array]
    ) -> Solution | None:
        from .attempts import Attempts

        attempts = Attempts(program, budget)
        size = attempts.users_size()
        order = max(_cone_order(program), size.cone_order)
        if size.nonzeros:
            sources = [t.source for t in program.opaque] + [t.source for t in users_terms(program)]
            require_memory(
                _BYTES_PER_NONZERO * (_nonzeros(program) + size.nonzeros),
                f"The cone program of {' and '.join(dict.fromkeys(sources))}",
                "Use fewer nodes, or fewer pairs through AllowedEdges, or a built-in atom.",
            )
        if self.name == "clarabel":
            require_memory(_clarabel_bytes(order), "On this cone, Clarabel", 'Use solver="scs".')
        return attempts.run(self._backends(order))

    def _backends(self, order: int) -> list[str]:
        """Return the back ends to try in turn, given the largest semidefinite cone."""
        if self.name != "cvxpy":
            return [self.name]
        if order <= _LARGEST_CLARABEL_CONE:
            return ["clarabel", "scs"]
        return ["scs"] if memory_shortfall(4 * _clarabel_bytes(order)) else ["scs", "clarabel"]


def _clarabel_bytes(order: int) -> int:
    """Clarabel holds a dense block for each semidefinite cone."""
    return 5 * order**4


def _nonzeros(program: Program) -> int:
    """Estimate the size of the cone program, as far as the terms themselves tell it."""
    nonzeros = sum(term.view.nonzeros(program.space) for term in program.merged)
    return nonzeros + _cone_order(program) ** 2


def _cone_order(program: Program) -> int:
    return max((term.function.cone_order(program.space.n) for term in program.merged), default=0)
