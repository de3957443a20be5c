"""Numerics of the diffusion models: estimates of filters and eigenvectors, and the polytope."""

from .polytope import Polytope

SOLVERS = (Polytope(),)
