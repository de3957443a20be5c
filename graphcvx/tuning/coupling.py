"""Chooses how strongly graphs over time are coupled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..algebra.program import Program
from ..algebra.space import Block, Point, Space
from ..arrays import Array
from ..atoms.directed import ArcSparsity
from ..atoms.objectives import L1Sparsity
from ..model.search import Trials
from ..solvers.certificate import assess

_PENALTIES = (L1Sparsity, ArcSparsity)
# In sizes of a window's whole objective. A change of the graph costs a few; a wild value, millions.
_MOST_REGRET_PER_TERM = 100.0


@dataclass(frozen=True)
class Regret:
    """Sets the coupling term equal to the loss from giving each window its neighbour's graph.

    That loss is the regret. It and the coupling term are both evaluated at the uncoupled fits, so
    their ratio suits any model in any unit, and needs no search.
    """

    def __str__(self) -> str:
        return "a coupling that costs as much as using the next window's graph"

    def first_guess(self, trials: Trials) -> float:
        return 0.0

    def choose(self, trials: Trials, guess: float) -> float:
        if guess or (solution := trials.solve(0.0)) is None:
            return guess
        # The sparsity penalties are left out. Equal ones would cancel, and adaptive ones would all
        # but forbid the other windows' edges.
        lowering, values, point = trials.search.lowering, trials.search.values, solution.point
        penalties = [p for p in lowering.pieces if isinstance(p.summand.atom, _PENALTIES)]
        uncoupled, coupled = (
            lowering.program({**values, trials.deferred: strength}, penalties)
            for strength in (0, 1)
        )
        if not np.isfinite(own := assess(uncoupled, point).objective):
            return 0.0
        coupling = assess(coupled, point).objective - own
        swapped = [assess(uncoupled, _shifted(point, by)).objective for by in (-1, 1)]
        regret = _without_outliers(np.mean(swapped) - own, uncoupled, point)
        return float(regret / coupling) if coupling > 0 and 0 < regret < np.inf else 0.0

    def remark(self, trials: Trials, value: float) -> str | None:
        return None if value else "the windows are not coupled, as no strength could be measured"


def _without_outliers(regret: float, program: Program, point: Point) -> float:
    """Leave out the terms whose regret is so large that it must come from a wild value.

    A window's own graph all but isolates a node with such a value. Its neighbour's does not, at a
    cost that would make all the graphs equal.
    """
    most = _MOST_REGRET_PER_TERM * assess(program, point).size / len(point.space.supports)
    if not most < 2 * regret < np.inf:
        return regret

    def values(at: Point) -> Array:
        terms = (term.at(at.space) for term in program.merged)
        return np.array([t.weight * t.function.value(t.view.apply(at)) for t in terms])

    rises = np.array([values(_shifted(point, by)) for by in (-1, 1)]) - values(point)
    return float(rises[rises <= most].sum() / 2) if rises.max() > most else regret


def _shifted(point: Point, by: int) -> Point:
    """Give each graph the values of the one ``by`` places on. The one at the end keeps its own."""
    supports = point.space.supports
    sources = np.clip(np.arange(len(supports)) + by, 0, len(supports) - 1).tolist()
    values = {block: point[Block(block.name, sources[block.graph])] for block in point.values}
    return Point(Space(tuple(supports[source] for source in sources), point.space.others), values)
