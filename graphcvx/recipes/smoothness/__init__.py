"""Graphs on which the data is smooth."""

from .noisy_signals import fill_gaps, sigrep
from .regression import graph_regression
from .selection import edge_selection

__all__ = ["edge_selection", "fill_gaps", "graph_regression", "sigrep"]
