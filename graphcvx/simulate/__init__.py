"""Random graphs, and signals drawn from the models that the methods assume."""

from .dictionaries import heat_signals, polynomial_signals
from .diffusion import (
    bandlimited_signals,
    diffused_signals,
    graph_filter,
    nonstationary_signals,
    product_adjacency,
    product_filter,
    product_signals,
)
from .directed import (
    causal_process_signals,
    kernel_sem_signals,
    random_digraph,
    sem_signals,
    switched_sem_signals,
)
from .graphs import barabasi_albert, erdos_renyi, grid, path, random_geometric, stochastic_block
from .signals import gmrf_signals, smooth_signals, stationary_signals

__all__ = [
    "bandlimited_signals",
    "barabasi_albert",
    "causal_process_signals",
    "diffused_signals",
    "erdos_renyi",
    "gmrf_signals",
    "graph_filter",
    "grid",
    "heat_signals",
    "kernel_sem_signals",
    "nonstationary_signals",
    "path",
    "polynomial_signals",
    "product_adjacency",
    "product_filter",
    "product_signals",
    "random_digraph",
    "random_geometric",
    "sem_signals",
    "smooth_signals",
    "stationary_signals",
    "stochastic_block",
    "switched_sem_signals",
]
