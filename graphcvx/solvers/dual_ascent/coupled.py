"""Accelerated dual ascent for joint problems: one price per node and graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.columns import OfColumns
from ...algebra.pairdata import read
from ...algebra.program import Program, Term
from ...algebra.support import Support, sorted_unique
from ...algebra.views import Degrees, View, total_weight
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget, Effort
from ..base import Solution, Solver, WarmStart
from ..certificate import assess
from ..separable.program import SeparableProgram, SeparableScope, with_coverage
from ..structure import ENTRYWISE, Kind, Structure

_MOST_STEPS, _PATIENCE, _STRETCH = 50_000, 3000, 100
_NEARLY_LINEAR = 0.5  # the imbalance below which extrapolation helps
_MARGIN = 0.1  # in mean weights
_ROUGH = (1e-1, 3e-3)  # imbalances at which to look for more pairs


class CoupledAscent(SeparableScope, Solver):
    """For separable problems that share their allowed pairs, edge bounds and squared term."""

    name, method = (
        "coupled_ascent",
        "accelerated dual ascent, with the coupling's prox on each pair",
    )
    takes, graphs = ENTRYWISE | {Kind.COUPLING}, "several"

    def limits(self, structure: Structure) -> Iterator[str]:
        yield from super().limits(structure)
        couplings = structure[Kind.COUPLING]
        first, *others = parts = _parts(structure.program)
        if len(couplings) > 1 or not all(isinstance(t.function, OfColumns) for t in couplings):
            yield "it takes one coupling, which must be built in"
        if any(p.edge.has(name) for p in parts for name in ("absolute", "log", "entropy")):
            yield "it takes only linear and squared terms on the weights"
        if not (np.isscalar(first.edge.quadratic) and first.is_strictly_convex):
            yield "it needs SquaredFrobenius or PriorGraph on the weights"
        if not all(_are_alike(first, other) for other in others):
            yield "the graphs differ in allowed pairs, edge bounds or squared terms"

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        from .coupled_dual import Dual

        parts, coupling = _parts(program), next(iter(_couplings(program)), None)
        starts, workings = zip(*(part.start(start, budget) for part in parts), strict=True)
        prices, done = np.array(starts), 0
        is_rough = budget.effort < Effort.PROOF
        most = _PATIENCE if budget.has_fallback else _MOST_STEPS

        def working_pairs() -> Support:
            # A pair that would not enter any graph alone stays out under any coupling.
            keys = sorted_unique(np.concatenate([working.pairs.keys for working in workings]))
            return Support(program.space.n, keys)

        dual = Dual(parts, coupling, working_pairs())

        def reach(target: float) -> bool:
            """Step and add pairs until balanced to ``target``; tell whether that happened."""
            nonlocal dual, prices, done
            tried = None
            while True:
                prices = dual.rebase(prices)
                active, anderson = dual, None
                for _ in range(_STRETCH):
                    (after, imbalance), done = active.step(prices), done + 1
                    if budget.iterations_left(done) <= 0 or not imbalance > target:
                        break
                    if imbalance < _NEARLY_LINEAR:
                        if anderson is None:
                            active = dual.narrowed(prices, _MARGIN + imbalance, tried)
                            tried, anderson = active.pairs, Anderson(prices.size, active.value)
                        after = anderson.next_input(prices.ravel(), after.ravel())
                    prices = after.reshape(prices.shape)
                imbalance = imbalance if active is dual else dual.step(prices)[1]
                is_over = not imbalance > target
                budget.record(self.name, done, imbalance)
                credits = map(SeparableProgram.credit, dual.origin + prices)
                grown = [
                    w.grow(c, target < _ROUGH[0]) for w, c in zip(workings, credits, strict=True)
                ]
                if has_grown := any(grown) and len(pairs := working_pairs()) > len(dual.pairs):
                    prices = dual.origin + prices
                    del dual, active  # their memory serves the next
                    dual = Dual(parts, coupling, pairs)
                if budget.iterations_left(done) <= 0 or done >= most:
                    return False
                if is_over and not has_grown:
                    return True

        is_moving = all(map(reach, _ROUGH))
        for target in budget.tol * np.array([1.0, 1e-2, 1e-5]):
            is_moving = is_moving and not is_rough and reach(target)
            solution = Solution(dual.point(prices), np.nan, np.inf, self.name, is_rough=is_rough)
            if not is_rough:
                assessment = assess(program, solution.point)
                gap = assessment.gap(dual.value(prices))
                solution = replace(solution, objective=assessment.objective, gap=gap)
            if solution.gap <= budget.tol or not is_moving:
                break
        multipliers: dict[View, Any] = {}
        for graph, row in enumerate(dual.origin + prices):
            multipliers |= {Degrees(graph): row[:-1], total_weight(graph): row[-1:]}
        least_covered = min((working.pool for working in workings), key=lambda pool: pool.is_exact)
        solution = replace(solution, restart=WarmStart(multipliers))
        return with_coverage(solution, least_covered, budget, done)


def _parts(program: Program) -> list[SeparableProgram]:
    return [SeparableProgram.of(program, graph) for graph in range(len(program.space.supports))]


def _couplings(program: Program) -> list[Term]:
    return [term for term in program.terms if isinstance(term.function, OfColumns)]


def _are_alike(first: SeparableProgram, other: SeparableProgram) -> bool:
    support = first.support
    return len(support) == len(other.support) == len(support & other.support) and all(
        np.array_equal(*(read(getattr(part.edge, name), support) for part in (first, other)))
        for name in ("quadratic", "lower", "upper")
    )
