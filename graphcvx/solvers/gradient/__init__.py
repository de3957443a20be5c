"""Smooth functions of the Laplacian."""

from ..base import Solver

SOLVERS: tuple[Solver, ...] = ()
