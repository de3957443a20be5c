"""Published methods, each a function that returns an unsolved problem made of atoms."""

from . import dictionaries, diffusion, directed, smoothness, templates
from .dictionaries import *  # noqa: F403
from .diffusion import *  # noqa: F403
from .directed import *  # noqa: F403
from .graphical.correlation import correlation, partial_correlation
from .graphical.kernel import rbf_graph
from .graphical.laplacian import lake_tenenbaum, laplacian_mle, m_matrix
from .graphical.neighborhoods import ising, neighborhood_lasso
from .graphical.precision import covariance_selection, graphical_lasso, latent_graphical_lasso
from .smoothness import *  # noqa: F403
from .smoothness.daitch import daitch
from .smoothness.degree_models import l2_degree, log_degree
from .smoothness.points import neighbor_graph
from .smoothness.windows import time_varying
from .templates import *  # noqa: F403

__all__ = [
    "correlation",
    "covariance_selection",
    "daitch",
    "graphical_lasso",
    "ising",
    "l2_degree",
    "lake_tenenbaum",
    "laplacian_mle",
    "latent_graphical_lasso",
    "log_degree",
    "m_matrix",
    "neighbor_graph",
    "neighborhood_lasso",
    "partial_correlation",
    "rbf_graph",
    "time_varying",
]
__all__ += templates.__all__
__all__ += diffusion.__all__
__all__ += dictionaries.__all__
__all__ += directed.__all__
__all__ += smoothness.__all__
