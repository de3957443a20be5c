"""Smooth functions of the Laplacian."""

from ..base import Solver
from .solver import ProximalGradient

SOLVERS: tuple[Solver, ...] = (ProximalGradient(),)
