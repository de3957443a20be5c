"""Smooth functions of the Laplacian."""
