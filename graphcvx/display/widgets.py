"""A slider over a recipe's parameter, for Jupyter."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from matplotlib.figure import Figure

from ..errors import GraphCVXError, InputError, UnsupportedError
from .graph import node_positions, plot_graph
from .panels import png


def slider(
    recipe: Callable[..., Any],
    X: Any,
    param: str,
    values: Iterable[float],
    positions: Any = None,
    color: Any = None,
) -> Any:
    """Return a widget that solves ``recipe(X, param=value)`` and redraws it as a slider moves.

    ``positions`` and ``color`` are as in ``plot_graph``. Without positions, the nodes stay where
    the first graph put them. The widget's children are the slider, the picture and the summary.
    """
    try:
        import ipywidgets
    except ImportError:
        raise UnsupportedError("slider() needs ipywidgets: pip install ipywidgets") from None
    options = [(f"{value:.3g}", value) for value in values]
    if not options:
        raise InputError(f"values must hold at least one value of {param}.")
    handle = ipywidgets.SelectionSlider(options=options, index=len(options) // 3, description=param)
    picture, summary = ipywidgets.Image(layout={"max_width": "720px"}), ipywidgets.HTML()
    last = recipe(X, **{param: handle.value}).solve()
    positions = node_positions(last) if positions is None else positions
    figure = Figure(figsize=(8, 5), dpi=90)

    def draw() -> None:
        # A layout engine and tick labels would take longer than the solve.
        figure.clear()
        figure.subplots_adjust(0.01, 0.01, 0.99 if color is None else 0.85, 0.93)
        plot_graph(last, positions, color, figure)
        for ax in figure.axes[: len(last.graphs)]:
            ax.set_axis_off()
        picture.value = png(figure, pil_kwargs={"compress_level": 1})
        summary.value = escape(last.summary())

    def move(change: Any) -> None:
        nonlocal last
        try:
            last = recipe(X, **{param: change.new}).solve(warm_start=last, progress=False)
        except GraphCVXError as error:  # Jupyter would hide it in a log
            summary.value = escape(f"{type(error).__name__}: {error}")
        else:
            draw()

    draw()
    handle.observe(move, "value")
    return ipywidgets.VBox([handle, picture, summary])
