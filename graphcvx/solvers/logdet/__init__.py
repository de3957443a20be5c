"""Solvers for programs with a Gaussian likelihood."""
