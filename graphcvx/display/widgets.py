"""A slider over a recipe's parameter, for Jupyter."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

from matplotlib.figure import Figure

from ..errors import GraphCVXError, InputError, UnsupportedError
from ..select.method import Method
from .graph import node_positions, plot_graph
from .panels import png


def slider(
    recipe: Any,
    X: Any,
    param: str,
    values: Iterable[Any],
    positions: Any = None,
    color: Any = None,
    **settings: Any,
) -> Any:
    """Return a widget that solves ``recipe(X, param=value)`` and redraws it as a slider moves.

    ``recipe`` and its other ``settings`` are as in ``gc.select.path``, and ``positions`` and
    ``color`` as in ``plot_graph``. Without positions, the nodes stay where the first graph put
    them. The widget's children are the slider, the picture and the summary.
    """
    try:
        import ipywidgets
    except ImportError:
        raise UnsupportedError("slider() needs ipywidgets: pip install ipywidgets") from None
    method = Method.of(recipe, settings).variations(param)[0]
    options = [(f"{v:.3g}" if isinstance(v, float) else str(v), v) for v in values]
    if not options:
        raise InputError(f"values must hold at least one value of {param}.")
    handle = ipywidgets.SelectionSlider(options=options, index=len(options) // 3, description=param)
    picture, summary = ipywidgets.Image(layout={"max_width": "720px"}), ipywidgets.HTML()
    last = method.at(handle.value).solve(X)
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
            last = method.at(change.new).solve(X, last)
        except GraphCVXError as error:  # Jupyter would hide it in a log
            summary.value = escape(f"{type(error).__name__}: {error}")
        else:
            draw()

    draw()
    handle.observe(move, "value")
    return ipywidgets.VBox([handle, picture, summary])
