"""Draws a bank's kernels, and signals side by side on a graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Array
from ..model.result import Result
from . import marks
from .graph import node_positions, plot_graph
from .layout import given_placement
from .panels import open_axes, open_charts

# Matplotlib's colours repeat after this many lines.
_MOST_IN_LEGEND = 10


def plot_kernels(
    frequencies: Array, applied: Array, designed: Array, eigenvalues: Array | None, ax: Any
) -> Any:
    """Draw the gains that are applied. Where the designed kernel differs visibly, add it dotted."""
    (ax,) = open_charts(ax, width=7)
    for j, (gain, wanted) in enumerate(zip(applied, designed, strict=True)):
        label = f"band {j}" if j < _MOST_IN_LEGEND else None
        (line,) = ax.plot(frequencies, gain, label=label)
        if np.abs(gain - wanted).max() > 0.01 * np.abs(designed).max():
            ax.plot(frequencies, wanted, ":", color=line.get_color(), linewidth=1)
    if len(applied) > 1:
        energy = np.square(applied).sum(axis=0)
        ax.plot(frequencies, energy, color=marks.DARK, linewidth=1, label="sum of squares")
    if eigenvalues is not None:
        style = {"color": marks.MUTED, "transform": ax.get_xaxis_transform()}
        ax.plot(eigenvalues, np.full(eigenvalues.size, 0.015), "|", label="eigenvalues", **style)
    ax.set(xlabel="frequency", ylabel="gain")
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    return ax


def plot_signals(
    domain: Any, signals: Array, titles: list[str], positions: Any, ax: Any, centre: int | None
) -> Any:
    """Draw each signal in a panel of its own, with a ring round the node ``centre``."""
    graph, count = Result(domain.adjacency, list(domain.nodes.labels)), len(signals)
    positions = node_positions(graph) if positions is None else positions
    placement = given_placement(positions, domain.nodes)
    axes = open_axes(ax, count, 8, placement.shape)
    for signal, title, panel in zip(signals, titles, axes, strict=True):
        plot_graph(graph, positions, signal, panel)
        if title:
            panel.set_title(title, parse_math=False, fontsize=11)
        if centre is not None:
            panel.scatter(*placement.xy[centre], s=130, color="none", edgecolors=marks.DARK)
        if count > 1:
            panel.set_axis_off()
    return np.array(axes) if count > 1 else axes[0]
