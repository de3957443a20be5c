"""Draws a graph: edges by weight, nodes by a value or a class."""

from __future__ import annotations

from functools import reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import is_color_like, to_hex, to_rgba_array
from matplotlib.figure import Figure
from scipy import sparse

from ..algebra.support import Array
from ..data.graphs import read_classes
from ..data.labels import Nodes
from ..errors import InputError
from ..model.saving import replacing
from .layout import Placement, automatic_placement, given_placement

if TYPE_CHECKING:
    from ..model.result import Result

_POSITIVE, _MUTED, _NEGATIVE, _NODE = "#2b6cb0", "#8d99a8", "#d1495b", "#1a202c"
_MOST_NAMED, _MOST_IN_LEGEND, _MOST_EDGES = 40, 20, 100_000


def plot_graphs(result: Result, positions: Any, color: Any, ax: Any) -> Any:
    """Draw each graph of ``result`` at the same positions and on one scale of weights."""
    graphs, nodes = result.graphs, Nodes(result.nodes)
    if positions is None:
        placement = automatic_placement(reduce(add, (abs(graph.adjacency) for graph in graphs)))
    else:
        placement = given_placement(positions, nodes)
    if isinstance(color, (str, tuple)) and is_color_like(color):
        color = to_hex(color)
    elif color is not None:
        if isinstance(color, str):
            raise InputError(f"color must be a colour, or one value per node, not {color!r}.")
        color = nodes.pick(read_classes(color, "color"))
    axes = _new_axes(len(graphs), placement) if ax is None else np.ravel(ax)
    if len(axes) != len(graphs):
        raise InputError(f"ax must hold one Axes per graph: {len(graphs)}, not {len(axes)}.")
    sizes = np.abs(np.concatenate([graph.adjacency.data for graph in graphs]))
    heavy = float(np.quantile(sizes, 0.98)) if sizes.size else 1.0
    for key, graph, panel in zip(result.keys, graphs, axes, strict=True):
        title = f"{len(nodes):,} nodes, {graph.n_edges:,} edges"
        if graph.n_edges > _MOST_EDGES:
            title += f" (the heaviest {_MOST_EDGES:,} shown)"
        panel.set_title(
            title if graph is result else f"{key}: {title}", parse_math=False, fontsize=11
        )
        _draw_edges(
            panel, graph.adjacency, placement.xy, heavy, _POSITIVE if color is None else _MUTED
        )
        _draw_nodes(panel, placement.xy, color, has_key=panel is axes[-1])
        _frame(panel, placement)
        if len(nodes) <= _MOST_NAMED:
            _name_nodes(panel, nodes, placement.xy)
    return axes[0] if graphs[0] is result else np.array(axes)


def save_picture(result: Result, positions: Any, path: Path) -> None:
    """Draw to a file, with no need for a display."""
    figure = Figure(figsize=(10, 6.5), dpi=150, layout="constrained")
    result.plot(positions, ax=figure.subplots(1, len(result.graphs)))
    with replacing(path) as draft:
        figure.savefig(draft, bbox_inches="tight")


def _new_axes(count: int, placement: Placement) -> list[Any]:
    import matplotlib.pyplot as plt

    across = min(count, 3)
    down, width = -(-count // across), 8 if count == 1 else 6
    spans = np.ptp(placement.xy, axis=0)
    shape = np.clip(spans[1] * _aspect(placement) / (spans[0] or 1), 0.4, 0.9)
    figure = plt.figure(
        figsize=(across * width, down * (width * shape + 0.6)), layout="constrained"
    )
    return [figure.add_subplot(down, across, k + 1) for k in range(count)]


def _draw_edges(
    ax: Any, adjacency: sparse.csr_array, xy: Array, heavy: float, positive: str
) -> None:
    upper = sparse.triu(adjacency, 1, format="coo")
    order = np.argsort(np.abs(upper.data))[-_MOST_EDGES:]
    strength = np.minimum(np.abs(upper.data[order]) / heavy, 1.0)
    colors = to_rgba_array([positive, _NEGATIVE])[(upper.data[order] < 0).astype(int)]
    colors[:, 3] = 0.25 + 0.65 * strength
    widths = (0.4 + 2.2 * strength) * np.clip((500 / max(order.size, 1)) ** 0.4, 0.12, 1.0)
    segments: Any = np.stack([xy[upper.row[order]], xy[upper.col[order]]], axis=1)
    ax.add_collection(LineCollection(segments, colors=colors, linewidths=widths, zorder=1))


def _draw_nodes(ax: Any, xy: Array, color: Any, has_key: bool) -> None:
    size = np.clip((2000 if color is None else 6000) / len(xy), 0.5, 60)
    style = {"s": size, "zorder": 2, "edgecolors": "white", "linewidths": 0.5 * (size > 10)}
    if color is None or isinstance(color, str):
        ax.scatter(*xy.T, color=color or _NODE, **style)
    elif color.dtype.kind == "f" or (color.dtype.kind in "iu" and np.unique(color).size > 10):
        shades = colormaps["viridis"].with_extremes(bad="lightgrey")
        dots = ax.scatter(*xy.T, c=color, cmap=shades, plotnonfinite=True, **style)
        if has_key:
            ax.figure.colorbar(dots, ax=ax, shrink=0.7)
    elif all(
        isinstance(c, str) and len(c) > 2 and is_color_like(c) and not c[0].isdigit()
        for c in set(color)
    ):
        ax.scatter(*xy.T, color=list(color), **style)
    else:
        classes, which = np.unique(
            color if color.dtype.kind in "iu" else color.astype(str), return_inverse=True
        )
        palette = colormaps["tab10" if classes.size <= 10 else "tab20"]
        dots = [
            ax.scatter(*xy[which == k].T, color=palette(k % palette.N), **style)
            for k in range(classes.size)
        ]
        if has_key and classes.size <= _MOST_IN_LEGEND:
            place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
            legend = ax.legend(dots, [""] * len(dots), markerscale=(40 / size) ** 0.5, **place)
            for text, name in zip(legend.get_texts(), classes, strict=True):
                text.set(text=str(name), parse_math=False)


def _name_nodes(ax: Any, nodes: Nodes, xy: Array) -> None:
    """Put each label on the side of its node where it covers the least."""
    ax.apply_aspect()
    centres = ax.transData.transform(xy) * 72 / ax.figure.dpi
    boxes = [np.r_[centre - 3, centre + 3] for centre in centres]
    sides = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
    for label, place, centre in zip(nodes.labels, xy, centres, strict=True):
        half, taken = np.array([2.4 * len(str(label)), 4.5]), np.array(boxes)
        offsets = sides * (half + 3)
        choices = np.c_[centre + offsets - half, centre + offsets + half][:, None]
        shared = np.minimum(choices[..., 2:], taken[:, 2:]) - np.maximum(
            choices[..., :2], taken[:, :2]
        )
        best = np.maximum(shared, 0).prod(axis=2).sum(axis=1).argmin()
        boxes.append(choices[best, 0])
        style = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
        ax.annotate(str(label), place, offsets[best], textcoords="offset points", **style)


def _frame(ax: Any, placement: Placement) -> None:
    ax.set_aspect(_aspect(placement))
    ax.autoscale_view()
    if placement.is_map:
        ax.set(xlabel="longitude", ylabel="latitude")
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
    else:
        ax.set_axis_off()


def _aspect(placement: Placement) -> float:
    """On a map, a degree of longitude shrinks away from the equator."""
    return 1 / max(np.cos(np.radians(placement.xy[:, 1].mean())), 0.1) if placement.is_map else 1.0
