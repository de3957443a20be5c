"""Accelerated dual ascent for joint problems, with one multiplier per node and graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.columns import OfColumns
from ...algebra.pairdata import read
from ...algebra.program import Program
from ...algebra.support import Support, sorted_unique
from ...algebra.views import Degrees, View, total_weight
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget, Effort
from ..base import Solution, Solver, WarmStart
from ..certificate import assess
from ..separable.program import SeparableProgram, SeparableScope, with_coverage
from ..structure import ENTRYWISE, Kind, Structure

_MOST_STEPS = 50_000  # a safe cap, for when no other solver can take over
_MOST_STEPS_WITH_FALLBACK = 3000  # easy problems take a few dozen
_STEPS_PER_ROUND = 100  # between looks for violated pairs
_NEARLY_LINEAR = 0.5  # the imbalance below which extrapolation helps
_NARROWING_MARGIN = 0.1  # in mean weights; pairs further from being edges are skipped for a round
_ROUGH_IMBALANCES = (1e-1, 3e-3)  # at which to add candidates, and then to search for more


class CoupledAscent(SeparableScope, Solver):
    """For separable problems that share their allowed pairs, edge bounds and squared term."""

    name, method = (
        "coupled_ascent",
        "accelerated dual ascent, with the coupling's prox on each pair",
    )
    takes, graphs = ENTRYWISE | {Kind.COUPLING}, "several"
    reports_multipliers = True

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

        parts, coupling = _parts(program), next(iter(Structure(program)[Kind.COUPLING]), None)
        starts, working_sets = zip(*(part.start(start, budget) for part in parts), strict=True)
        multipliers, done = np.array(starts), 0
        is_rough = budget.effort < Effort.CERTIFIED
        most = _MOST_STEPS_WITH_FALLBACK if budget.has_fallback else _MOST_STEPS

        def working_pairs() -> Support:
            # A pair that is violated in no graph alone stays at 0 under any coupling.
            keys = sorted_unique(np.concatenate([working.pairs.keys for working in working_sets]))
            return Support(program.space.n, keys)

        dual = Dual(parts, coupling, working_pairs())

        def balance_to(target: float) -> bool:
            """Step and add pairs until balanced to ``target``; tell whether that happened."""
            nonlocal dual, multipliers, done
            tried = None
            while True:
                multipliers = dual.rebase(multipliers)
                active, anderson = dual, None
                for _ in range(_STEPS_PER_ROUND):
                    (after, imbalance), done = active.step(multipliers), done + 1
                    if budget.iterations_left(done) <= 0 or not imbalance > target:
                        break
                    if imbalance < _NEARLY_LINEAR:
                        if anderson is None:
                            active = dual.narrowed(
                                multipliers, _NARROWING_MARGIN + imbalance, tried
                            )
                            tried, anderson = active.pairs, Anderson(multipliers.size, active.value)
                        after = anderson.next_input(multipliers.ravel(), after.ravel())
                    multipliers = after.reshape(multipliers.shape)
                imbalance = imbalance if active is dual else dual.step(multipliers)[1]
                is_over = not imbalance > target
                budget.record(self.name, done, imbalance)
                node_duals = map(SeparableProgram.node_duals, dual.origin + multipliers)
                grown = [
                    w.grow(c, target < _ROUGH_IMBALANCES[0])
                    for w, c in zip(working_sets, node_duals, strict=True)
                ]
                if has_grown := any(grown) and len(pairs := working_pairs()) > len(dual.pairs):
                    multipliers = dual.origin + multipliers
                    del dual, active  # their memory serves the next
                    dual = Dual(parts, coupling, pairs)
                if budget.iterations_left(done) <= 0 or done >= most:
                    return False
                if is_over and not has_grown:
                    return True

        is_moving = all(map(balance_to, _ROUGH_IMBALANCES))
        for target in budget.tol * np.array([1.0, 1e-2, 1e-5]):
            is_moving = is_moving and not is_rough and balance_to(target)
            solution = Solution(
                dual.point(multipliers), np.nan, np.inf, self.name, is_rough=is_rough
            )
            if not is_rough:
                assessment = assess(program, solution.point)
                gap = assessment.gap(dual.value(multipliers))
                solution = replace(solution, objective=assessment.objective, gap=gap)
            if solution.gap <= budget.tol or not is_moving:
                break
        by_view: dict[View, Any] = {}
        for graph, row in enumerate(dual.origin + multipliers):
            by_view |= {Degrees(graph): row[:-1], total_weight(graph): row[-1:]}
        least_covered = min(
            (working.candidates for working in working_sets),
            key=lambda candidates: candidates.is_exact,
        )
        solution = replace(solution, restart=WarmStart(by_view))
        return with_coverage(solution, least_covered, budget, done)


def _parts(program: Program) -> list[SeparableProgram]:
    return [SeparableProgram.of(program, graph) for graph in range(len(program.space.supports))]


def _are_alike(first: SeparableProgram, other: SeparableProgram) -> bool:
    support = first.support
    return len(support) == len(other.support) == len(support & other.support) and all(
        np.array_equal(*(read(getattr(part.edge, name), support) for part in (first, other)))
        for name in ("quadratic", "lower", "upper")
    )
