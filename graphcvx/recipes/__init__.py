"""Published methods, each a function that returns an unsolved problem made of atoms."""

from .graphical.kernel import rbf_graph
from .smoothness.degree_models import l2_degree, log_degree
from .smoothness.points import neighbor_graph

__all__ = ["l2_degree", "log_degree", "neighbor_graph", "rbf_graph"]
