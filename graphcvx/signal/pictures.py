"""Signals drawn on their graph."""

from __future__ import annotations

from typing import Any

from ..model.pictures import drawing
from .domain import Domain
from .layout import read_signals


def plot(
    graph: Any, x: Any, positions: Any = None, ax: Any = None, *, nodes: str = "columns"
) -> Any:
    """Colour the nodes by a signal, and return the axes. Several signals get a panel each.

    ``positions`` and ``ax`` are as in ``Result.plot``. Gaps are grey.
    """
    domain = Domain(graph)
    signals, layout = read_signals(domain, x, nodes, gaps=True)
    names = range(len(signals)) if layout.samples is None else layout.samples
    if layout.is_single:
        names = ["" if layout.samples is None else layout.samples]
    titles = [str(name).removesuffix(" 00:00:00") for name in names]
    return drawing("plot_signals")(domain, signals, titles, positions, ax, None)
