"""Random graphs, and signals drawn from the models that the methods assume."""

from . import dictionaries, diffusion, directed
from .dictionaries import *  # noqa: F403
from .diffusion import *  # noqa: F403
from .directed import *  # noqa: F403
from .graphs import barabasi_albert, erdos_renyi, grid, path, random_geometric, stochastic_block
from .signals import gmrf_signals, smooth_signals, stationary_signals

__all__ = [
    "barabasi_albert",
    "erdos_renyi",
    "gmrf_signals",
    "grid",
    "path",
    "random_geometric",
    "smooth_signals",
    "stationary_signals",
    "stochastic_block",
]
__all__ += diffusion.__all__
__all__ += dictionaries.__all__
__all__ += directed.__all__
