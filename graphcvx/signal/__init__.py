"""Putting a graph to work on signals and labels."""

from .labels import propagate_labels

__all__ = ["propagate_labels"]
