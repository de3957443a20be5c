"""Dual coordinate ascent: one price per node, each solved for in turn.

The prices give the whole graph, with exact zeros. See docs/solvers.md.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.support import Array, Support
from ...algebra.views import Degrees, View, total_weight
from ...runtime import memory_shortfall
from ..acceleration import Anderson
from ..base import Budget, Refusal, Solution
from . import structure
from .pricing import BYTES_PER_LISTED_PAIR, WorkingSet
from .structure import SeparableProgram

_ROUGH = 3e-2  # the imbalance at which prices are good enough to choose pairs
_MOST_SWEEPS = 20_000
_SLOW = 0.5  # the rate per sweep at which extrapolation starts to pay
_TINY_DEGREE = 1e-3


class DualAscent:
    """For separable programs that are strictly convex in every weight."""

    name = "dual_ascent"

    def refusals(self, program: Program) -> list[Refusal]:
        if reasons := structure.refusals(program):
            return reasons
        problem = SeparableProgram.of(program)
        if not problem.is_strictly_convex:
            return [Refusal("it needs SquaredFrobenius, PriorGraph or Entropy on the weights")]
        if shortfall := memory_shortfall(BYTES_PER_LISTED_PAIR * len(problem.support)):
            return [Refusal(f"listing {len(problem.support):,} pairs {shortfall}", too_large=True)]
        return []

    def describe(self, program: Program) -> str:
        return f"{self.name} (dual coordinate ascent)"

    def solve(self, program: Program, budget: Budget, start: Mapping[View, Array]) -> Solution:
        problem = SeparableProgram.of(program)
        prices = np.r_[start.get(Degrees(), np.zeros(program.space.n)), 0.0]
        if problem.has_total:
            prices[-1:] = start.get(total_weight(), 0.0)
        working = WorkingSet(problem.support, problem.edge, problem.credit(prices))
        if not start and problem.degree.has("log"):
            prices[:-1] = np.maximum(working.cheapest, 0) / 2

        ascent = _Ascent(problem, working.pairs, working.edge)
        fine = budget.tol / 10
        target, done, stretch, previous = max(_ROUGH, fine), 0, 16, np.inf
        while True:
            imbalance, sweeps = ascent.run(prices, target, stretch, budget, done)
            done += sweeps
            budget.record(self.name, done, imbalance)
            cut_short = budget.iterations_left(done) <= 0
            if working.grow(problem.credit(prices)):
                if cut_short:
                    solution = ascent.solution(prices, self.name, working)
                    return replace(solution, cut_short=True)
                ascent, previous = _Ascent(problem, working.pairs, working.edge), np.inf
                continue
            if imbalance <= target and target > fine and not cut_short:
                target = fine
                continue
            stalled = imbalance > target and _would_not_finish(
                previous, imbalance, fine, sweeps, done
            )
            if imbalance <= target or stalled or cut_short:
                return replace(ascent.solution(prices, self.name), cut_short=cut_short)
            previous, stretch = imbalance, 2 * stretch


def _would_not_finish(before: float, after: float, target: float, sweeps: int, done: int) -> bool:
    """Tell whether the rate over the last ``sweeps`` is too slow to reach ``target``."""
    if not np.isfinite(after) or done >= _MOST_SWEEPS:
        return True
    return (
        sweeps >= 1000 and np.log(before / after) * _MOST_SWEEPS < np.log(after / target) * sweeps
    )


class _Ascent:
    """Sweeps over one set of pairs."""

    def __init__(self, problem: SeparableProgram, pairs: Support, edge: Separable) -> None:
        from .sweeps import list_by_node

        self.problem, self.pairs, self.edge = problem, pairs, edge
        n = pairs.n
        self.starts = np.r_[0, np.cumsum(pairs.node_sums(1.0))].astype(np.int64)
        others, self.positions = np.empty((2, 2 * len(pairs)), np.int64)
        list_by_node(*pairs.pairs, self.starts, others, self.positions)
        table = edge.table()
        table = table[self.positions] if len(table) > 1 else table
        table = table if len(table) else Separable(quadratic=1.0).table()
        plain = len(table) == 1 and not any(map(edge.has, ("absolute", "log", "entropy")))
        degree, total = problem.degree, problem.total
        self.arguments = (
            self.starts,
            others,
            (edge.linear + np.zeros(len(pairs)))[self.positions],
            table,
            plain,
            np.r_[degree.linear + np.zeros(n), total.linear],
            np.vstack([np.broadcast_to(degree.table(), (n, table.shape[1])), total.table()]),
            problem.has_total,
        )
        self.scratch = np.empty(others.size if problem.has_total else n)
        self.sums, self.imbalances, self.before = np.zeros((3, n + 1))
        self.anderson: Anderson | None = None
        # A barrier makes even a tiny degree matter.
        self.floor = np.r_[np.where(degree.log > 0, _TINY_DEGREE, 1.0) + np.zeros(n), 1.0]

    def sweep(self, prices: Array) -> float:
        """Improve ``prices`` in place; return the largest relative imbalance that was met."""
        from .sweeps import sweep

        sweep(*self.arguments, prices, self.scratch, self.sums, self.imbalances)
        scale = np.maximum(self.sums, self.floor * (self.sums[:-1].mean() or 1.0))
        return float((self.imbalances / scale).max())

    def run(
        self, prices: Array, target: float, most: int, budget: Budget, done: int
    ) -> tuple[float, int]:
        """Sweep until the imbalance is under ``target``, or ``most`` sweeps have run."""
        imbalance, sweeps = np.inf, 0
        while imbalance > target and sweeps < min(most, max(1, budget.iterations_left(done))):
            if self.anderson is not None:
                prices[:] = self.anderson.next_input(self.before, prices)
            self.before[:], earlier = prices, imbalance
            imbalance = self.sweep(prices)
            sweeps += 1
            if self.anderson is None and sweeps > 3 and imbalance > _SLOW * earlier:
                self.anderson = Anderson(
                    prices.size, partial(self.problem.dual_value, self.pairs, self.edge)
                )
        return imbalance, sweeps

    def solution(self, prices: Array, solver: str, working: WorkingSet | None = None) -> Solution:
        problem = self.problem
        surplus = problem.surplus(self.pairs, self.edge, prices)
        weights = replace(self.edge, linear=0.0).minimiser(surplus)
        self._restore_far_nodes(weights, surplus, prices)
        bound = problem.dual_value(self.pairs, self.edge, prices) if working is None else -np.inf
        return problem.solution(self.pairs, weights, prices, bound, solver)

    def _restore_far_nodes(self, weights: Array, surplus: Array, prices: Array) -> None:
        """Give tiny degrees their due: as differences of huge prices, their weights are lost."""
        wanted = self.problem.degree.minimiser(-prices[:-1])
        is_far = (self.problem.degree.log > 0) & (wanted < _TINY_DEGREE * self.sums[:-1].mean())
        for node in np.flatnonzero(is_far & (np.diff(self.starts) > 0)):
            own = self.positions[self.starts[node] : self.starts[node + 1]]
            if not weights[own].any():
                weights[own[surplus[own].argmax()]] = wanted[node]
            weights[own] *= wanted[node] / weights[own].sum()
