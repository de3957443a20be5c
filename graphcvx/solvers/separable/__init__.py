"""Solvers for programs whose terms are on single edges, single degrees and the total weight."""
