"""A result in Jupyter: its summary, a picture and its strongest edges."""

from __future__ import annotations

from base64 import b64encode
from html import escape

import numpy as np
from matplotlib.figure import Figure

from ..model.result import Result
from .graph import plot_graph
from .matrix import plot_adjacency
from .panels import Panels, png

# A larger graph needs the compiled force-directed layout, which is too slow for a repr.
_MOST_LAID_OUT = 300
# The graphs, and the rows of the table of edges, that fit a notebook's cell.
_MOST_PANELS = 3
_MOST_ROWS = 5


def summary_card(result: Result) -> str:
    """Return HTML. A graph that would take a while to lay out is shown as a matrix."""
    count = min(len(result.graphs), _MOST_PANELS)
    size = (5, 3.8) if count == 1 else (3.2 * count, 3)
    figure = Figure(figsize=size, dpi=80, layout="constrained")
    axes = figure.subplots(1, count)
    is_small = all(len(graph.nodes) <= _MOST_LAID_OUT for graph in result.graphs)
    (plot_graph if is_small else plot_adjacency)(result, ax=axes)
    source = "data:image/png;base64," + b64encode(png(figure, bbox_inches="tight")).decode()
    # MathJax skips <code>, so that a label between dollar signs stays text.
    rows = "".join(
        "<tr>" + "".join(f"<td><code>{escape(cell)}</code></td>" for cell in row) + "</tr>"
        for row in _strongest(result, axes)
    )
    heads = ["graph"] * (result.graphs[0] is not result) + ["source", "target", "weight"]
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(result.summary())}</p>'
        '<div style="display:flex; flex-wrap:wrap; align-items:center; gap:1em">'
        f'<img src="{source}" alt="The graph" style="max-width:100%">'
        '<table style="width:auto"><caption>Strongest edges</caption>'
        f"<thead><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr></thead>"
        f"<tbody>{rows}</tbody></table></div></div>"
    )


def _strongest(result: Result, axes: object) -> list[list[str]]:
    panels, edges = Panels.of(result, axes), []
    for key, graph in panels.graphs.items():
        rows, cols, weights = graph._edge_list()
        sizes = np.abs(weights) * (rows != cols)
        for k in np.argsort(-sizes, kind="stable")[: min(_MOST_ROWS, np.count_nonzero(sizes))]:
            names = [key] * (not panels.is_single) + [graph.nodes[rows[k]], graph.nodes[cols[k]]]
            edges.append((-sizes[k], [*map(str, names), f"{weights[k]:.3g}"]))
    return [row for _, row in sorted(edges)[:_MOST_ROWS]]
