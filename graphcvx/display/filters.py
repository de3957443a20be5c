"""Draws a bank's kernels, and signals side by side on a graph."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import FigureBase

from ..algebra.support import Array
from ..errors import InputError
from ..model.result import Result
from . import marks
from .graph import node_positions, plot_graph
from .layout import given_placement
from .panels import new_figure

_MOST_PANELS, _MOST_IN_LEGEND = 12, 10


def plot_kernels(
    frequencies: Array, applied: Array, designed: Array, eigenvalues: Array | None, ax: Any
) -> Any:
    """Draw the gains that are applied, and dotted, those of kernels that they visibly miss."""
    ax = new_figure(7, 3.4).subplots() if ax is None else ax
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
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    return ax


def plot_signals(
    domain: Any, signals: Array, titles: list[str], positions: Any, ax: Any, centre: int | None
) -> Any:
    """Draw each signal in a panel of its own, with a ring round the node ``centre``."""
    graph, count = Result(domain.adjacency, list(domain.nodes.labels)), len(signals)
    positions = node_positions(graph) if positions is None else positions
    placement = given_placement(positions, domain.nodes)
    if ax is None or isinstance(ax, FigureBase):
        if count > _MOST_PANELS:
            raise InputError(f"{count} signals are too many to draw. Pick up to {_MOST_PANELS}.")
        across = {1: 1, 2: 2, 4: 2}.get(count, 3)
        down, width = -(-count // across), min(8, 13 / across)
        figure = ax or new_figure(across * width, down * (width * placement.shape + 0.5))
        ax = [figure.add_subplot(down, across, k + 1) for k in range(count)]
    axes = np.ravel(ax)
    if len(axes) != count:
        raise InputError(f"ax must hold one Axes per signal: {count}, not {len(axes)}.")
    for signal, title, panel in zip(signals, titles, axes, strict=True):
        plot_graph(graph, positions, signal, panel)
        if title:
            panel.set_title(title, parse_math=False, fontsize=11)
        if centre is not None:
            panel.scatter(*placement.xy[centre], s=130, color="none", edgecolors=marks.DARK)
        if count > 1:
            panel.set_axis_off()
    return axes if count > 1 else axes[0]
