"""Template and commutator terms."""

from ..base import Solver

SOLVERS: tuple[Solver, ...] = ()
