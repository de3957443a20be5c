"""Units in which a program's variables, arguments and objective are all near 1.

The back ends report "optimal" on badly scaled problems while far from the optimum.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import DIAGONAL, WEIGHTS, Block, Point
from ...algebra.spectral import LogDetLoss
from ...algebra.support import Array, Support
from ...algebra.views import edges


@dataclass(frozen=True)
class Scaling:
    """A point of the size expected at the optimum, and the units taken from it."""

    typical: Point
    units: dict[Block, Any]
    objective_size: float

    @classmethod
    def guess(cls, program: Program) -> Scaling:
        """Estimate the scale before any solve."""
        space = program.space
        terms = [term.at(space) for term in program.merged]
        shapes = [_shape(program, terms, graph) for graph in range(len(space.supports))]
        values = {}
        for shape in shapes:
            ray = space.zeros().updated(shape)
            factor = _best_multiple(terms, ray)
            values.update({block: factor * x for block, x in shape.items()})
        return cls._around(program, space.zeros().updated(values))

    @classmethod
    def from_answer(cls, program: Program, answer: Point) -> Scaling:
        """Take the scale from a rough solution."""
        values = {}
        for graph, support in enumerate(answer.space.supports):
            degrees = support.node_sums(np.abs(answer[Block(WEIGHTS, graph)]))
            if (diagonal := Block(DIAGONAL, graph)) in answer.values:
                degrees = values[diagonal] = np.maximum(np.abs(answer[diagonal]), 1e-300)
            degrees = np.maximum(degrees, 1e-6 * degrees.max() or 1.0)
            values[Block(WEIGHTS, graph)] = _weights_under(degrees, support)
        return cls._around(program, answer.updated(values))

    @classmethod
    def _around(cls, program: Program, typical: Point) -> Scaling:
        space, units, values = program.space, {}, {}
        for block, size in space.sizes.items():
            support, weights = space.supports[block.graph], typical[Block(WEIGHTS, block.graph)]
            degrees = typical.values.get(Block(DIAGONAL, block.graph), support.node_sums(weights))
            if block.name == WEIGHTS:
                # The typical point spreads each degree over all pairs; an optimum, over a few.
                units[block] = weights * max(1.0, 2 * size / space.n / 4)
            elif block.name == DIAGONAL:
                units[block] = degrees
            else:
                units[block] = values[block] = np.full(size, degrees.mean() or 1.0)
        typical = typical.updated(values)
        rough = typical.jittered()
        sizes = (t.weight * t.at(space).function.size(t.view.apply(rough)) for t in program.merged)
        return cls(rough, units, sum(sizes))


def _shape(program: Program, terms: list[Term], graph: int) -> dict[Block, Array]:
    """Guess a graph's blocks up to a factor: under a barrier, the inverses of their costs."""
    space, support = program.space, program.space.supports[graph]
    weights, diagonal = Block(WEIGHTS, graph), Block(DIAGONAL, graph)
    costs = {
        block: np.zeros(space.sizes[block]) for block in (weights, diagonal) if block in space.sizes
    }
    for term in terms:
        if isinstance(term.function, LogDetLoss):
            for block, slope in term.view.adjoint(space, term.function.covariance).items():
                if block in costs:
                    costs[block] += term.weight * slope
        elif isinstance(term.function, Separable) and term.view == edges(graph):
            costs[weights] += term.function.linear
    if diagonal in costs:
        sizes = _inverse(costs[diagonal], 0.0)
        return {diagonal: sizes, weights: _weights_under(sizes, support)}
    cost = np.maximum(costs[weights], 0.0)
    return {weights: _inverse(cost, np.median(cost) if cost.size else 0.0) / space.n}


def _inverse(cost: Array, floor: float) -> Array:
    cost = cost + floor
    return 1 / np.where(cost > 0, cost, cost.max(initial=0.0) or 1.0)


def _weights_under(sizes: Array, support: Support) -> Array:
    """Return weights small enough that the diagonal ``sizes`` keeps the matrix definite."""
    rows, cols = support.pairs
    return np.sqrt(sizes[rows]) * np.sqrt(sizes[cols]) / (2 * support.node_sums(1.0).max() or 1)


def _best_multiple(terms: list[Term], ray: Point) -> float:
    """Return, to within a factor of 2, the best multiple of ``ray`` that the bounds allow."""
    origin, lines = ray.space.zeros(), []
    rough = ray.jittered()
    for term in terms:
        base = term.view.apply(origin)
        if (direction := term.view.apply(rough) - base).any():
            lines.append((term, base, direction))
    ranges = np.array([(0, np.inf)] + [t.function.scale_range(x) for t, _, x in lines])
    least, most = ranges[:, 0].max(), ranges[:, 1].min()
    if least >= most:
        return float(np.sqrt(least * most))

    def rises(exponent: float) -> bool:
        t = 2.0**exponent
        with np.errstate(all="ignore"):
            change = sum(
                term.weight
                * (term.function.value(base + 2 * t * x) - term.function.value(base + t * x))
                for term, base, x in lines
            )
        return not change < 0

    # Gallop out from 1 to bracket the minimum, then bisect.
    low, high = (np.log2(np.clip(end, 1e-300, 1e300)) for end in (least, most))
    probe, step = float(np.clip(0.0, low, high)), 1.0
    while high - low > 1:
        if rises(probe):
            high, probe = probe, max(probe - step, (low + probe) / 2)
        else:
            low, probe = probe, min(probe + step, (high + probe) / 2)
        step *= 4
    if -900 < high < 900:
        return float(np.clip(2.0**high, least, most))
    return _fallback_multiple(lines, most)


def _fallback_multiple(lines: list[tuple[Term, Array, Array]], most: float) -> float:
    """Scale a ray along which the objective has no interior minimum, such as for a sparse prior."""
    for term, _, x in lines:
        f = term.function
        if isinstance(f, Separable) and f.has("quadratic") and f.has("linear"):
            wanted = np.maximum(-f.linear, 0) / np.maximum(2 * f.quadratic, 1e-300) + 0 * x
            if wanted.any():
                return float(min(wanted.sum() / np.abs(x).sum(), most))
    return most if np.isfinite(most) else 1.0
