"""Numerics of the diffusion models: estimates of filters and eigenvectors, and the polytope."""
