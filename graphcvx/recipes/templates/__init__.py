"""Graphs that share the eigenvectors of stationary signals."""

__all__: list[str] = []
