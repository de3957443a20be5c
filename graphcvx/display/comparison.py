"""Draws the graphs of several recipes side by side."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.labels import Nodes
from ..select.comparison import as_one_graph
from ..select.reports import Comparison
from .graph import node_positions, plot_against, plot_graph
from .layout import given_placement
from .panels import Panels, as_result


def plot_comparison(comparison: Comparison, positions: Any, color: Any, ax: Any) -> Any:
    graphs: dict[Any, Any] = {
        name: as_one_graph(result) for name, result in comparison.results.items()
    }
    truth, first = comparison.truth, next(iter(graphs.values()))
    if positions is None:
        sparsest = min(graphs.values(), key=lambda graph: graph.n_edges or np.inf)
        positions = node_positions(sparsest if truth is None else as_result(truth, "truth"))
    panels = Panels(first.with_graphs(graphs), graphs, ax)
    axes = panels.open(5.5, given_placement(positions, Nodes(first.nodes)).shape)
    for (name, graph), panel in zip(graphs.items(), axes, strict=True):
        places = positions if set(graph.nodes) == set(first.nodes) else None
        if truth is None or color is not None:
            plot_graph(graph, places, color, panel)
            panels.name(panel, name, f"{graph.n_edges:,} edges")
        else:
            plot_against(graph, truth, places, panel)
            panels.name(panel, name, panel.get_title())
    return np.array(axes)
