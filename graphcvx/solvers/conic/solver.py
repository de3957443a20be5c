"""The general solver: checks that a cone program fits in memory, and chooses its back end."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...algebra.program import Program
from ...runtime.budget import Budget
from ...runtime.memory import memory_shortfall, require_memory
from ..audit import users_terms
from ..base import Need, Solution, Solver, WarmStart
from ..structure import ALL_KINDS, Structure

# An estimate for the whole route: CVXPY's compilation, and the back end's copies and factor.
_BYTES_PER_NONZERO = 300
# Clarabel's memory grows as the fourth power of a semidefinite cone's order. Above, SCS goes first.
_LARGEST_CLARABEL_CONE = 20


@dataclass(frozen=True)
class Conic(Solver):
    """``name`` is a back end, or "cvxpy" to choose one by the cones."""

    name: str

    takes, graphs = ALL_KINDS, "any"
    is_general = reports_multipliers = True

    def limits(self, structure: Structure) -> Iterator[str]:
        terms = structure.program.terms
        yield from (f"{term.source} is not convex" for term in terms if not term.function.is_convex)
        yield from (
            f"{t.source} has no to_cvxpy" for t in terms if not t.function.defines("to_cvxpy")
        )

    def memory(self, structure: Structure) -> Need:
        needed = _BYTES_PER_NONZERO * _nonzeros(structure.program)
        if self.name == "clarabel":
            needed += _clarabel_bytes(_cone_order(structure.program))
        return Need(needed, "its cone program")

    def describe(self, structure: Structure) -> str:
        program = structure.program.as_written()
        if (program.opaque or users_terms(program)) and self.name == "cvxpy":
            return "cvxpy (the conic route, to clarabel or scs by the cones that your code needs)"
        return f"cvxpy (the conic route, to {self._backends(_cone_order(program))[0]})"

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        from .attempts import Attempts

        # The user's own code cannot have been misread.
        program = program.as_written()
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
