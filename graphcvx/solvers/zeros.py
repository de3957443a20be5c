"""Exact zeros for the answers of solvers that only approach them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.program import Program
from ..algebra.space import DIAGONAL, Block, Point
from ..algebra.views import edges
from ..arrays import Array
from .base import Solution
from .certificate import assess

#: Entries below these multiples of their unit are tried as zeros, the largest first.
ZERO_LEVELS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 0.0)
#: Up to this level, entries are tried as zeros even if no clear gap parts them from the rest.
NOISE = 1e-5

Zeros = dict[Block, Array]


def likely_zeros(point: Point, units: Mapping[Block, Any], noise: float) -> Iterator[Zeros]:
    """Flag ever fewer of the small entries in the blocks that have units, down to none."""
    sizes = {block: np.abs(point[block]) / unit for block, unit in units.items()}
    small, last_count = np.concatenate(list(sizes.values())), -1
    ranked = np.sort(small[small <= 100 * ZERO_LEVELS[0]])
    for level in sorted({*ZERO_LEVELS, noise}, reverse=True):
        count = int(np.searchsorted(ranked, level, "right"))
        # A zero weight whose multiplier is also 0 is off by the square root of the gap. It
        # shows as noise far below every true weight.
        stands_apart = count > 0 and (
            count == ranked.size or 100 * ranked[count - 1] < ranked[count]
        )
        if count != last_count and (level <= noise or stands_apart):
            last_count = count
            yield {block: x <= level for block, x in sizes.items()}


def without_round_off(program: Program, solution: Solution, tol: float) -> Solution:
    """Zero as many small weights as the certificate allows."""
    point, graphs = solution.point, range(len(program.space.supports))
    for zeros in likely_zeros(point, {edges(g).block: _unit(point, g) for g in graphs}, NOISE):
        if not any(point[block][flags].any() for block, flags in zeros.items()):
            break
        zeroed = point.updated({b: np.where(flags, 0.0, point[b]) for b, flags in zeros.items()})
        found = assess(program, zeroed)
        rise = max(found.objective - solution.objective, 0.0) / (found.scale or 1.0)
        if (gap := max(solution.gap + rise, found.violation)) <= tol:
            return replace(solution, point=zeroed, objective=found.objective, gap=gap)
    return solution


def _unit(point: Point, graph: int) -> Any:
    """Return the size of the weights: for a precision, that of each pair's diagonal entries."""
    diagonal = point.values.get(Block(DIAGONAL, graph))
    if diagonal is not None and (diagonal > 0).all():
        rows, cols = point.space.supports[graph].pairs
        return np.sqrt(diagonal[rows] * diagonal[cols])
    return np.abs(edges(graph).apply(point)).max(initial=0.0) or 1.0
