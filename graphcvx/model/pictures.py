"""How a ``Result`` shows itself. The drawing code is imported when it is called."""

from __future__ import annotations

from html import escape
from typing import Any


class Pictures:
    def plot(self: Any, positions: Any = None, color: Any = None, ax: Any = None) -> Any:
        """Draw the graph and return the Matplotlib axes (an array of them for several graphs).

        Parameters
        ----------
        positions : DataFrame, dict or array, optional
            Two coordinates per node. Columns named longitude and latitude are drawn as a map.
        color : Series, dict, array or a colour, optional
            A number or a class for each node.
        ax : Axes, optional
        """
        from ..display.graph import plot_graphs

        return plot_graphs(self, positions, color, ax)

    def _repr_html_(self: Any) -> str:
        edges = self.edges()
        strongest = edges.loc[edges["weight"].abs().nlargest(5).index]
        return f"<p>{escape(self.summary())}. Strongest edges:</p>{strongest.to_html(index=False)}"
