"""Graphs whose filters make a dictionary in which the signals are sparse."""

from .sparse_sources import heat_diffusion, polynomial_dictionary

__all__ = ["heat_diffusion", "polynomial_dictionary"]
