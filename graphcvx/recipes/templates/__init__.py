"""Graphs that share the eigenvectors of stationary signals."""
