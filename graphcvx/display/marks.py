"""The marks of a drawn graph: lines, arrows, dots, names and the frame."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize, is_color_like
from matplotlib.transforms import IdentityTransform

from ..arrays import Array
from .layout import Placement

POSITIVE = "#2b6cb0"
NEGATIVE = "#d1495b"
MUTED = "#8d99a8"
DARK = "#1a202c"
PALE = "#aeb7c2"  # edges that must not outshine coloured nodes
#: More labels than this would overlap.
MOST_NAMED = 40
#: More lines than this are slow to draw, and cannot be told apart.
MOST_EDGES = 50_000
# The palette has this many colours.
_MOST_IN_LEGEND = 20
# More arcs than this are drawn as straight lines, without heads.
_MOST_ARROWS = 3000
# More lines or dots than this are rasterized, which keeps a PDF or an SVG small.
_MOST_VECTORS = 5000


def thinning(n_edges: int) -> float:
    """Return the factor on the widths of lines that keeps a crowded picture legible."""
    return float(np.clip((400 / max(n_edges, 1)) ** 0.4, 0.12, 1.0))


def draw_edges(
    ax: Any, placement: Placement, ends: Any, colors: Any, widths: Any, directed: bool, **style: Any
) -> None:
    """Draw lines, or arcs that bend so that the two of a pair stay apart."""
    start, stop = placement.xy[ends[0]], placement.xy[ends[1]]
    lines: Any = np.stack([start, stop], axis=1)
    if directed and 0 < len(lines) <= _MOST_ARROWS:
        stretch, t = np.array([1, placement.aspect]), np.linspace(0, 1, 13)[:, None]
        step = (stop - start)[:, None]
        normal = (step * stretch)[..., ::-1] * (1, -1) / stretch
        lines = start[:, None] + t * step + 0.3 * t * (1 - t) * normal
        heading = ((lines[:, 9] - lines[:, 7]) * stretch) @ (1, 1j)
        corners = np.exp(1j * np.angle(heading))[:, None] * [0.6, -0.5 + 0.4j, -0.25, -0.5 - 0.4j]
        heads = PolyCollection(
            list(np.stack([corners.real, corners.imag], axis=2)),
            sizes=np.broadcast_to((5.5 + 2.5 * widths) ** 2, len(lines)),
            offsets=lines[:, 8],
            offset_transform=ax.transData,
            transform=IdentityTransform(),
            facecolors=colors,
            linewidths=0,
            zorder=1.5,
        )
        ax.add_collection(heads, autolim=False)
    style = {"zorder": 1, "rasterized": len(lines) > _MOST_VECTORS, **style}
    ax.add_collection(LineCollection(lines, colors=colors, linewidths=widths, **style), False)


def shading(values: Array) -> dict[str, Any]:
    """Return a colour scale, which diverges from 0 if the values have both signs."""
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if known.size else (0, 1)
    name = "viridis"
    if min(-low, high) > 1e-6 * (size := max(-low, high)):
        name, low, high = "coolwarm", -size, size
    return {"cmap": colormaps[name].with_extremes(bad="lightgrey"), "norm": Normalize(low, high)}


def is_quantity(values: Array) -> bool:
    """Tell numbers on a scale from classes."""
    return values.dtype.kind == "f" or (values.dtype.kind in "iu" and np.unique(values).size > 10)


def classes_of(values: Array) -> tuple[Array, Array]:
    """Return the distinct values, and the place of each value among them."""
    numeric = values.dtype.kind in "iuf"
    return np.unique(values if numeric else values.astype(str), return_inverse=True)


def draw_nodes(
    ax: Any, xy: Array, color: Any = None, legend_axes: Any = (), title: Any = None
) -> None:
    """Draw dots, with a colour bar or a legend beside ``legend_axes``."""
    room = min(ax.bbox.width / ax.figure.dpi / 6, 1.0)
    size = np.clip(room * (2000 if color is None else 7000) / len(xy), 0.6, 70)
    style = {"s": size, "zorder": 2, "edgecolors": "white", "linewidths": 0.5 * (size > 10)}
    style["rasterized"] = len(xy) > _MOST_VECTORS
    if color is None or isinstance(color, str):
        ax.scatter(*xy.T, color=color or DARK, **style)
    elif is_quantity(color):
        style["edgecolors"] = "0.4"
        dots = ax.scatter(*xy.T, c=color, plotnonfinite=True, **shading(color), **style)
        if len(legend_axes):
            bar = ax.figure.colorbar(dots, ax=legend_axes, shrink=0.7)
            bar.set_label(title or "", parse_math=False)
    elif all(
        isinstance(c, str) and len(c) > 2 and is_color_like(c) and not c[0].isdigit()
        for c in set(color)
    ):
        ax.scatter(*xy.T, color=list(color), **style)
    else:
        classes, which = classes_of(color)
        palette = colormaps["tab10" if classes.size <= 10 else "tab20"]
        ax.scatter(*xy.T, c=palette(which % palette.N), **style)
        if len(legend_axes) and classes.size <= _MOST_IN_LEGEND:
            dots = [ax.plot([], [], "o", color=palette(k))[0] for k in range(classes.size)]
            place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
            legend = ax.legend(dots, [""] * len(dots), **place)
            for text, name in zip(legend.get_texts(), classes, strict=True):
                text.set(text=short(name), parse_math=False)


def short(label: Any) -> str:
    """Write a label, cut if it would crowd out the picture."""
    name = str(label)
    return name if len(name) <= 24 else name[:23] + "…"


def name_nodes(ax: Any, labels: Any, xy: Array, adjacency: Any) -> None:
    """Put each label on the side of its node where it covers the least, away from its edges."""
    ax.apply_aspect()
    centres = ax.transData.transform(xy) * 72 / ax.figure.dpi
    boxes = [np.r_[centre - 3, centre + 3] for centre in centres]
    sides = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
    z = centres @ (1, 1j)
    turns = np.angle(z - z[:, None])[..., None] - np.angle(sides @ (1, 1j))
    linked = (abs(adjacency) + abs(adjacency.T)).toarray() > 0
    crossings = (linked[..., None] * np.maximum(np.cos(turns), 0) ** 4).sum(axis=1)
    for name, place, centre, crossed in zip(
        map(short, labels), xy, centres, crossings, strict=True
    ):
        half, taken = np.array([2.4 * len(name), 4.5]), np.array(boxes)
        offsets = sides * (half + 3)
        choices = np.c_[centre + offsets - half, centre + offsets + half][:, None]
        shared = np.minimum(choices[..., 2:], taken[:, 2:]) - np.maximum(
            choices[..., :2], taken[:, :2]
        )
        best = np.argmin(np.maximum(shared, 0).prod(axis=2).sum(axis=1) + 5 * crossed)
        boxes.append(choices[best, 0])
        style = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
        ax.annotate(name, place, offsets[best], textcoords="offset points", **style)


def frame(ax: Any, placement: Placement, has_axes: bool) -> None:
    ax.set_aspect(placement.aspect)
    ax.margins(0.04 if len(placement.xy) > MOST_NAMED else 0.1)
    ax.autoscale_view()
    if placement.is_map and has_axes:
        ax.set(xlabel="longitude", ylabel="latitude")
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
    else:
        ax.set_axis_off()
