"""The parts from which new atoms are made. See docs/extending.md."""

from .algebra.functions import Function
from .algebra.program import Term
from .algebra.separable import Separable
from .atoms.base import Constraint, Objective
from .atoms.graph import GraphSpace

__all__ = ["Constraint", "Function", "GraphSpace", "Objective", "Separable", "Term"]
