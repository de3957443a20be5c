"""Draws a graph: its edges by weight, or against the true ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import is_color_like, to_hex, to_rgba_array
from matplotlib.figure import Figure
from scipy import sparse

from ..data.graphs import off_diagonal, read_graph
from ..data.labels import Nodes, pandas_index
from ..errors import InputError
from ..metrics import f_score
from ..model.result import Result
from ..model.saving import replacing
from . import marks
from .layout import Placement, automatic_placement, given_placement
from .panels import Panels, as_result, counts, node_values, read_per_graph

_VERDICTS: dict[str, tuple[str, dict[str, Any]]] = {
    "true": ("#5f6b7a", {"zorder": 1.2}),
    "false": (marks.NEGATIVE, {"alpha": 0.7}),
    "missed": ("#3182ce", {"linestyles": (0, (3, 2))}),
}


def plot_graph(graph: Any, positions: Any = None, color: Any = None, ax: Any = None) -> Any:
    """Draw a graph. Heavier edges are thicker, negative ones red, and directed ones are arrows.

    Parameters
    ----------
    graph : Result, matrix, NetworkX or PyGSP graph
        Of several graphs, at most 12 are drawn, evenly spaced, unless ``ax`` holds more.
    positions : DataFrame, dict or array, optional
        Two coordinates per node. Columns named longitude and latitude are drawn as a map.
    color : Series, dict, array or a colour, optional
        A number or a class for each node.
    ax : Axes, an array of them, or an empty Figure, optional
    """
    panels = Panels.of(graph, ax)
    graphs = list(panels.graphs.values())
    placements, colors = _placements(graphs, positions), _colors(graphs, color)
    axes = panels.open(8 if len(graphs[0].nodes) > marks.MOST_NAMED else 6, placements[0].shape)
    thickest, is_shared = _thickest_weight(graphs), all(g.nodes == graphs[0].nodes for g in graphs)
    for (key, one), placement, shades, panel in zip(
        panels.graphs.items(), placements, colors, axes, strict=True
    ):
        remark = f" (the heaviest {marks.MOST_EDGES:,} drawn)" * (one.n_edges > marks.MOST_EDGES)
        panels.name(panel, key, counts(one) + remark)
        positive = marks.POSITIVE if shades is None else marks.PALE
        _draw_weights(
            panel, one, placement, thickest if is_shared else _thickest_weight([one]), positive
        )
        legend_axes = (axes if panel is axes[-1] else []) if is_shared else [panel]
        marks.draw_nodes(panel, placement.xy, shades, legend_axes, getattr(color, "name", None))
        _finish(panel, one, placement)
    return panels.returned(axes)


def plot_against(found: Any, truth: Any, positions: Any = None, ax: Any = None) -> Any:
    """Draw the true edges that were found, the false ones, and those that were missed.

    For several graphs, ``truth`` is one graph, or a list, dict or Result with one for each.
    ``positions`` and ``ax`` are as in ``plot_graph``; the default layout is that of ``truth``.
    """
    panels = Panels.of(found, ax)
    given = _truths(panels, truth)
    truths = [_on_nodes_of(one, given[key]) for key, one in panels.graphs.items()]
    placements = _placements(truths, positions)
    axes = panels.open(6.5, placements[0].shape + 0.05)
    for (key, one), true, placement, panel in zip(
        panels.graphs.items(), truths, placements, axes, strict=True
    ):
        ours, theirs = (off_diagonal(g.adjacency) != 0 for g in (one, true))
        directed = one.directed or true.directed
        kinds = [
            sparse.coo_array(kind) if directed else sparse.triu(kind, format="coo")
            for kind in (ours.multiply(theirs), ours > theirs, theirs > ours)
        ]
        total = sum(kind.nnz for kind in kinds)
        width, stride = 1.5 * marks.thinning(total), -(-total // marks.MOST_EDGES) or 1
        for kind, (name, (color, look)) in zip(kinds, _VERDICTS.items(), strict=True):
            ends = kind.row[::stride], kind.col[::stride]
            style = {**look, "label": f"{kind.nnz:,} {name}"}
            marks.draw_edges(panel, placement, ends, color, width, directed, **style)
        marks.draw_nodes(panel, placement.xy)
        legend = panel.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=3,
            frameon=False,
            fontsize=9,
            columnspacing=1,
            handlelength=1.6,
        )
        for line in legend.get_lines():
            line.set_linewidth(1.5)
        remark = f" (one edge in {stride} drawn)" * (stride > 1)
        panels.name(panel, key, f"F-score {f_score(one, true):.2f}{remark}")
        _finish(panel, one, placement, has_axes=False)
    return panels.returned(axes)


def node_positions(graph: Any) -> Any:
    """Return the automatic layout as a DataFrame, to draw other graphs at the same positions."""
    import pandas as pd

    graphs = as_result(graph).graphs
    labels = pandas_index(graphs[0].nodes)
    return pd.DataFrame(_placements(graphs, None)[0].xy, labels, ["x", "y"])


def save_picture(result: Result, positions: Any, path: Path) -> None:
    """Draw to a file, with no need for a display."""
    height = 6.5 if len(result.graphs) <= 6 else 10
    figure = Figure(figsize=(10, height), dpi=150, layout="constrained")
    plot_graph(result, positions, ax=figure)
    with replacing(path) as draft:
        figure.savefig(draft, bbox_inches="tight")


def _placements(graphs: list[Result], positions: Any) -> list[Placement]:
    """Place the nodes. Graphs on the same nodes share one layout."""
    placements = read_per_graph(graphs, positions, given_placement)
    for k, graph in enumerate(graphs):
        if placements[k] is None:
            alike = [j for j, other in enumerate(graphs) if other.nodes == graph.nodes]
            shared = automatic_placement(sum(abs(graphs[j].adjacency) for j in alike))
            for j in alike:
                placements[j] = shared
    return placements


def _colors(graphs: list[Result], color: Any) -> list[Any]:
    if isinstance(color, (str, tuple)) and is_color_like(color):
        return [to_hex(color)] * len(graphs)
    if isinstance(color, str):
        raise InputError(f"color must be a colour, or one value per node, not {color!r}.")
    return read_per_graph(graphs, color, partial(node_values, name="color"))


def _thickest_weight(graphs: list[Result]) -> float:
    """Return the weight that gets the thickest line."""
    sizes = np.abs(np.concatenate([off_diagonal(graph.adjacency).data for graph in graphs]))
    return float(np.quantile(sizes, 0.98)) if sizes.size else 1.0


def _draw_weights(ax: Any, graph: Result, place: Placement, thickest: float, positive: str) -> None:
    rows, cols, weights = graph._edge_list()
    shuffled = np.random.default_rng(0).permutation(weights.size)  # or ties favour one region
    order = shuffled[np.argsort(np.abs(weights[shuffled]))]
    order = order[(rows != cols)[order]][-marks.MOST_EDGES :]
    strength = np.minimum(np.abs(weights[order]) / thickest, 1.0) ** 0.7
    colors = to_rgba_array([positive, marks.NEGATIVE])[(weights[order] < 0).astype(int)]
    colors[:, 3] = 0.3 + 0.6 * strength
    room = min(ax.bbox.width / ax.figure.dpi / 5, 1.0) ** 0.5
    widths = (0.5 + 2.0 * strength) * marks.thinning(order.size * (1 + 5 * graph.directed)) * room
    marks.draw_edges(ax, place, (rows[order], cols[order]), colors, widths, graph.directed)
    if (looped := rows[rows == cols]).size:
        size = np.clip(5000 * room / len(graph.nodes), 3, 200)
        ax.scatter(*place.xy[looped].T, s=size, facecolors="none", edgecolors=marks.MUTED)


def _finish(ax: Any, graph: Result, placement: Placement, has_axes: bool = True) -> None:
    inches = ax.bbox.width / ax.figure.dpi
    marks.frame(ax, placement, has_axes and inches > 4.5)
    n = len(graph.nodes)
    if n <= min(marks.MOST_NAMED, 9 * inches) and (n <= 15 or graph.nodes != list(range(n))):
        marks.name_nodes(ax, graph.nodes, placement.xy, graph.adjacency)


def _truths(panels: Panels, truth: Any) -> Mapping[Any, Any]:
    keys = panels.result.keys
    if isinstance(truth, Result) and len(truth.graphs) > 1:
        truth = truth.graphs
    elif panels.is_single or not isinstance(truth, (list, tuple, Mapping)):
        truth = [truth] * len(keys)
    if len(truth) != len(keys) or (isinstance(truth, Mapping) and set(truth) != set(keys)):
        raise InputError(f"truth must be one graph, or one for each of the {len(keys)} found.")
    return truth if isinstance(truth, Mapping) else dict(zip(keys, truth, strict=True))


def _on_nodes_of(found: Result, truth: Any) -> Result:
    aligned = Nodes(found.nodes).align(read_graph(truth, "truth"))
    return replace(as_result(aligned), nodes=found.nodes)
