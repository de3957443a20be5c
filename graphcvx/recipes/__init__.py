"""Published methods, each a function that returns an unsolved problem made of atoms."""

from .smoothness.degree_models import l2_degree, log_degree

__all__ = ["l2_degree", "log_degree"]
