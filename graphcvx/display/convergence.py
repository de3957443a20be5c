"""Draws how a solve went."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..data.numbers import choice
from ..errors import InputError
from ..model.result import Result
from . import marks
from .panels import open_charts

# An error of 0 is drawn at round-off, since the axis is logarithmic.
_SMALLEST = 1e-16


def plot_convergence(result: Result, ax: Any = None, of: str = "auto") -> Any:
    """Draw each solver's own error against the iterations so far, and the certified gap.

    The line breaks wherever a solver starts again: in a new round, or while a recipe tries
    another value of a number that it chooses.

    Parameters
    ----------
    result : Result
    ax : Axes, optional
    of : {"auto", "error", "objective"}
        A method that alternates also records its objective after each round. ``"auto"`` draws
        that where there is one.
    """
    if not isinstance(result, Result):
        raise InputError(f"plot_convergence needs the Result of solve(), not {result!r}.")
    choice(of, "of", ("auto", "error", "objective"))
    (ax,) = open_charts(ax)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    objectives = [step["objective"] for step in result.history if "objective" in step]
    if of == "objective" and not objectives:
        raise InputError('This method records no objective by round. Use of="error".')
    if of == "objective" or (of == "auto" and len(objectives) > 1):
        ax.plot(range(1, len(objectives) + 1), objectives, ".-")
        ax.set(xlabel="round", ylabel="objective")
    elif lines := _lines(result.history):
        for solver, points in lines.items():
            ax.semilogy(*np.transpose(points), ".-", label=solver)
        if result.gap > 0:
            label = f"certified gap, {result.gap:.0e}"
            ax.axhline(max(result.gap, _SMALLEST), color=marks.MUTED, linestyle="--", label=label)
        ax.set(xlabel="iterations so far", ylabel="error")
        ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=9)
    else:
        ax.text(0.5, 0.5, "No iterations were recorded.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
    return ax


def _lines(history: list[dict[str, Any]]) -> dict[str, list[tuple[float, float]]]:
    """Return each solver's points, with NaN between its runs."""
    lines: dict[str, list[tuple[float, float]]] = {}
    before, last, run = 0, 0, None
    for step in (step for step in history if "error" in step):
        points, iteration = lines.setdefault(step["solver"], []), step["iteration"]
        setting = {k: v for k, v in step.items() if k not in ("iteration", "error")}
        if iteration <= last or setting != run:
            before += last
            points.append((np.nan, np.nan))
        points.append((before + iteration, max(step["error"], _SMALLEST)))
        last, run = iteration, setting
    return lines
