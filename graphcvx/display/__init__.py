"""Pictures of any graph: a ``Result``, a matrix, a NetworkX or a PyGSP graph.

Each plot returns its Matplotlib axes; for a result with several graphs, an array of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .convergence import plot_convergence
    from .graph import node_positions, plot_against, plot_graph
    from .matrix import plot_adjacency
    from .widgets import slider

__all__ = [
    "node_positions",
    "plot_adjacency",
    "plot_against",
    "plot_convergence",
    "plot_graph",
    "slider",
]

_HOMES = {"plot_adjacency": "matrix", "plot_convergence": "convergence", "slider": "widgets"}


def __getattr__(name: str) -> Any:
    """Import Matplotlib only when something is drawn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'graph')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
