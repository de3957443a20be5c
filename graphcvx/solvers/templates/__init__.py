"""Template and commutator terms."""

from ..base import Solver
from .solver import TemplateSplitting

SOLVERS: tuple[Solver, ...] = (TemplateSplitting(),)
