"""The nearest graph with weights of either sign, by accelerated dual ascent.

Only terms on the degrees or the total have multipliers. Without any, the first point is the answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from ...algebra.pairdata import extent
from ...algebra.program import Program
from ...algebra.space import Point
from ...algebra.views import Degrees, edges, total_weight
from ...arrays import Array
from ...runtime.budget import Budget
from ..base import Need, Solution, Solver, WarmStart
from ..certificate import CANCELLED_SHARE, assess
from ..structure import ENTRYWISE, Structure

_MOST_STEPS, _PATIENCE = 50_000, 2_000
_BYTES_PER_PAIR = 100


class Projection(Solver):
    """For a square on each signed weight, and entrywise terms on the degrees and the total."""

    name, method = "projection", "accelerated ascent on the multipliers of the degrees"
    takes = ENTRYWISE

    def is_relevant(self, structure: Structure) -> bool:
        program = structure.program
        return not program.space.others and extent(program.form(edges()).lower)[0] < 0

    def limits(self, structure: Structure) -> Iterator[str]:
        if structure.has_two_centres:
            yield "it has absolute values about two different centres"
        if extent(structure.program.form(edges()).quadratic)[0] <= 0:
            yield "it needs SquaredFrobenius or PriorGraph on the weights"

    def memory(self, structure: Structure) -> Need:
        size = structure.n_unknowns
        return Need(_BYTES_PER_PAIR * size, f"listing {size:,} pairs")

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        dual = _Dual(program)
        most = _PATIENCE if budget.has_fallback else _MOST_STEPS
        multipliers = ahead = np.zeros(dual.steps.size)
        momentum, wanted = 0, budget.tol / 10
        for done in count(1):
            sums, targets = dual.sums_and_targets(ahead)
            before, multipliers = multipliers, ahead + dual.steps * (sums - targets)
            imbalance = np.abs(sums - targets).max() / (np.abs(sums[:-1]).mean() or 1.0)
            is_over = budget.iterations_left(done) <= 0
            if (is_last := is_over or done == most or not imbalance) or imbalance <= wanted:
                solution = dual.certified(multipliers, targets)
                budget.record(self.name, done, solution.gap)
                if solution.gap <= budget.tol or is_last:
                    break
                wanted = imbalance / 10
            momentum = momentum + 1 if (sums - targets) @ (multipliers - before) > 0 else 0
            ahead = multipliers + max(momentum - 1, 0) / (momentum + 2) * (multipliers - before)
        return replace(solution, cut_short=is_over)


class _Dual:
    """One multiplier for each degree, and a last one for the total."""

    def __init__(self, program: Program) -> None:
        self._program, self._support = program, program.space.supports[0]
        self._edge = edge = program.form(edges()).at(self._support)
        self._rest, self._softness = replace(edge, quadratic=0.0), 0.5 / edge.quadratic
        self._degree, self._total = program.form(Degrees()), program.form(total_weight())
        views = [term.view for term in program.merged]
        # By Gershgorin's bound, each may move as if all multipliers on its pairs moved alike.
        reach = 2 * max((Degrees() in views) + (total_weight() in views), 1)
        curvature = self._sums(reach * self._softness + np.zeros(len(self._support)))
        self.steps = 1 / np.where(curvature > 0, curvature, curvature.max() or 1.0)

    def sums_and_targets(self, multipliers: Array) -> tuple[Array, Array]:
        """Return the sums at these multipliers, and where their own terms would have them."""
        sums = self._sums(self._weights(multipliers))
        pulled, slack = sums + multipliers / self.steps, 1 / self.steps
        degrees = self._degree.prox(pulled[:-1], slack[:-1])
        return sums, np.append(degrees, self._total.prox(pulled[-1:], slack[-1:]))

    def certified(self, multipliers: Array, targets: Array) -> Solution:
        """Bound the optimum. The multipliers are gradients of the sums' terms at ``targets``."""
        weights = self._weights(multipliers)
        bound = self._edge.value(weights) + multipliers @ (self._sums(weights) - targets)
        bound += self._degree.value(targets[:-1]) + self._total.value(targets[-1:])
        point = Point(self._program.space, {edges().block: weights})
        assessment = assess(self._program, point)
        gap = assessment.gap(bound, 0.0, CANCELLED_SHARE * abs(assessment.objective))
        by_view = {Degrees(): -multipliers[:-1], total_weight(): -multipliers[-1:]}
        return Solution(point, assessment.objective, gap, Projection.name, WarmStart(by_view))

    def _weights(self, multipliers: Array) -> Array:
        (rows, cols), charge = self._support.pairs, multipliers[:-1] + multipliers[-1]
        return self._rest.prox(-self._softness * (charge[rows] + charge[cols]), self._softness)

    def _sums(self, weights: Array) -> Array:
        degrees = self._support.node_sums(weights)
        return np.append(degrees, degrees.sum())
