"""How a ``Result`` shows itself. The drawing code is imported when it is called."""

from __future__ import annotations

from typing import Any


class Pictures:
    def plot(self, positions: Any = None, color: Any = None, ax: Any = None) -> Any:
        """Draw the graph and return the axes; see :func:`graphcvx.display.plot_graph`.

        Parameters
        ----------
        positions : DataFrame, dict or array, optional
            Two coordinates per node. Columns named longitude and latitude are drawn as a map.
        color : Series, dict, array or a colour, optional
            A number or a class for each node.
        ax : Axes, an array of them, or an empty Figure, optional
        """
        from ..display import plot_graph

        return plot_graph(self, positions, color, ax)

    def plot_adjacency(self, order: Any = "auto", ax: Any = None) -> Any:
        """Draw the weights as a matrix; see :func:`graphcvx.display.plot_adjacency`."""
        from ..display import plot_adjacency

        return plot_adjacency(self, order, ax)

    def plot_against(self, truth: Any, positions: Any = None, ax: Any = None) -> Any:
        """Draw true, false and missed edges; see :func:`graphcvx.display.plot_against`."""
        from ..display import plot_against

        return plot_against(self, truth, positions, ax)

    def plot_convergence(self: Any, ax: Any = None, of: str = "auto") -> Any:
        """Draw the solver's progress; see :func:`graphcvx.display.plot_convergence`."""
        from ..display import plot_convergence

        return plot_convergence(self, ax, of)

    def _repr_html_(self: Any) -> str:
        from ..display.card import card

        return card(self)
