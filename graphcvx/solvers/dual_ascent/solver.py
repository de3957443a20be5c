"""Dual coordinate ascent: maximise the dual over one node's multiplier at a time.

The multipliers give every weight in closed form, with exact zeros. Progress is measured by the
*imbalance*: the largest relative difference between a node's degree and the degree that its
multiplier asks for. Pairs are added by column generation. See docs/solvers.md.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.support import Support
from ...arrays import Array
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget, Effort
from ..base import Solution, Solver, WarmStart
from ..separable.program import (
    TINY_DEGREE,
    SeparableProgram,
    SeparableScope,
    attach_far_nodes,
    with_coverage,
)
from ..separable.working_set import per_pair
from ..structure import Structure
from .relaxation import Relaxation, can_relax

_ROUGH_IMBALANCE = 3e-2  # small enough to choose among the candidates
_SETTLED_IMBALANCE = 2e-3  # small enough to search for more candidates, which costs far more
_MOST_SWEEPS = 20_000  # a safe cap, for when no other solver can take over
_MOST_SWEEPS_WITH_FALLBACK = 600  # the interior-point method is then the better bet
_MOST_ROUGH_SWEEPS = 16  # in a trial of a default parameter, which needs few digits
_ENTRIES_PER_CHECK = 4000  # with fewer entries, sweeps are repeated between checks
_SLOW_RATE = 0.5  # a sweep that leaves more of the imbalance turns on Anderson acceleration


class DualAscent(SeparableScope, Solver):
    """For separable programs that are strictly convex in every weight."""

    name, method = "dual_ascent", "dual coordinate ascent"
    reports_multipliers = True

    def limits(self, structure: Structure) -> Iterator[str]:
        yield from super().limits(structure)
        if not SeparableProgram.of(structure.program).is_strictly_convex:
            yield "it needs SquaredFrobenius, PriorGraph or Entropy on the weights"

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        problem = SeparableProgram.of(program)
        multipliers, working = problem.start(start, budget, may_guess=True)
        is_rough = budget.effort < Effort.CERTIFIED and not working.candidates.is_closed
        most = _MOST_SWEEPS_WITH_FALLBACK if budget.has_fallback else _MOST_SWEEPS
        most = _MOST_ROUGH_SWEEPS if is_rough else most
        ascent, done = Ascent(problem, working.pairs, working.edge), 0

        def balance_to(target: float) -> bool:
            """Sweep and add pairs until balanced to ``target``; tell whether that happened."""
            nonlocal ascent, done
            batch, previous = 16, np.inf
            while True:
                imbalance, sweeps = ascent.run(multipliers, target, batch, budget, done)
                done += sweeps
                budget.record(self.name, done, imbalance)
                if budget.iterations_left(done) <= 0:
                    return False
                is_met = imbalance <= target
                # Rough multipliers are not worth a search for more candidates, unless missing pairs
                # keep them from settling.
                if working.grow(
                    problem.node_duals(multipliers),
                    may_scan=target < _ROUGH_IMBALANCE or not is_met,
                ):
                    del ascent  # its memory serves the next
                    ascent, previous = Ascent(problem, working.pairs, working.edge), np.inf
                elif is_met or _would_not_finish(previous, imbalance, sweeps, most - done):
                    return is_met
                else:
                    previous, batch = imbalance, 2 * batch

        is_complete = working.candidates.is_closed and len(working.pairs) == len(working.listed)
        is_moving = is_complete or balance_to(_ROUGH_IMBALANCE)
        if is_moving and not (is_complete or (is_rough and working.candidates.is_waiting)):
            is_moving = balance_to(_SETTLED_IMBALANCE)
        # A large multiplier magnifies a small imbalance, so the certificate may ask for more.
        for target in budget.tol * np.array([1e-1, 1e-4, 1e-7]):
            is_moving = is_moving and not is_rough and balance_to(min(target, _SETTLED_IMBALANCE))
            examined = ascent.pairs, ascent.edge
            if budget.iterations_left(done) <= 0:  # violated pairs may have been left out
                working.grow(problem.node_duals(multipliers))
                examined = working.listed, working.listed_edge
            bound = None if is_rough else problem.dual_value(*examined, multipliers)
            solution = problem.solution(*ascent.graph(multipliers), multipliers, self.name, bound)
            if solution.gap <= budget.tol or not is_moving:
                break
        return with_coverage(solution, working.candidates, budget, done)


def _would_not_finish(before: float, after: float, sweeps: int, left: int) -> bool:
    """Tell whether the rate over the last ``sweeps`` is too slow for those that are left."""
    # Degrees still off by a multiple of themselves mark a problem that is nearly a matching.
    if not np.isfinite(after) or left <= 0 or (after > 3 and left <= _MOST_SWEEPS_WITH_FALLBACK):
        return True
    is_fair_trial = 20 * sweeps >= left
    return is_fair_trial and np.log(before / after) * left < np.log(1e7 * after) * sweeps


class Ascent:
    """Sweeps over the nodes, on a fixed set of pairs. A ``Relaxation`` may go first."""

    def __init__(self, problem: SeparableProgram, pairs: Support, edge: Separable) -> None:
        from .sweeps_jit import list_by_node

        self.problem, self.pairs, self.edge = problem, pairs, edge
        n = pairs.n
        self.starts = np.r_[0, np.cumsum(pairs.node_sums(1.0))].astype(np.int64)
        others, linear = np.empty(2 * len(pairs), np.uint32), np.empty(2 * len(pairs))
        if len(table := edge.table()) > 1:
            list_by_node(
                *pairs.pairs, np.arange(len(pairs), dtype=float), self.starts, others, linear
            )
            table = table[linear.astype(int)]
        list_by_node(*pairs.pairs, per_pair(edge.linear, len(pairs)), self.starts, others, linear)
        table = table if len(table) else Separable(quadratic=1.0).table()
        plain = len(table) == 1 and not any(map(edge.has, ("absolute", "log", "entropy")))
        degree, total = problem.degree, problem.total
        self.arguments = (
            self.starts,
            others,
            linear,
            table,
            plain,
            np.r_[degree.linear + np.zeros(n), total.linear],
            np.vstack([np.broadcast_to(degree.table(), (n, table.shape[1])), total.table()]),
            problem.has_total,
        )
        self.scratch = np.empty(others.size if problem.has_total else n)
        self.sums, self.imbalances, self.before = np.zeros((3, n + 1))
        self.anderson: Anderson | None = None
        self.relaxation: Relaxation | None = None
        self.may_relax = plain and can_relax(problem, edge) and np.diff(self.starts).all()
        # A barrier makes even a tiny degree matter.
        self.floor = np.r_[np.where(degree.log > 0, TINY_DEGREE, 1.0) + np.zeros(n), 1.0]

    def sweep(self, multipliers: Array, repeats: int = 1) -> float:
        """Improve ``multipliers`` in place; return the largest relative imbalance that was met."""
        from .sweeps_jit import sweep

        for _ in range(repeats):
            sweep(*self.arguments, multipliers, self.scratch, self.sums, self.imbalances)
        scale = np.maximum(self.sums, self.floor * (self.sums[:-1].mean() or 1.0))
        return float((self.imbalances / scale).max())

    def run(
        self, multipliers: Array, target: float, most: int, budget: Budget, done: int
    ) -> tuple[float, int]:
        """Sweep until the imbalance is under ``target``, or ``most`` sweeps have run."""
        imbalance, sweeps = np.inf, 0
        if self.may_relax:
            if self.relaxation is None:
                if not np.isfinite(self.problem.degree.minimiser(-multipliers[:-1])).all():
                    self.sweep(multipliers)
                self.relaxation = Relaxation(self.arguments, multipliers)
            imbalance, sweeps = self.relaxation.run(multipliers, target, budget, done)
            if imbalance <= target or self.relaxation.has_far_nodes:
                return imbalance, sweeps
            self.may_relax, self.relaxation, most = False, None, most + sweeps
        # On a tiny problem, several sweeps cost less than one check or extrapolation.
        repeats = min(1 + _ENTRIES_PER_CHECK // (1 + 2 * len(self.pairs)), 8)
        repeats = repeats if budget.max_iter is None else 1
        while imbalance > target and sweeps < min(most, max(1, budget.iterations_left(done))):
            if self.anderson is not None:
                multipliers[:] = self.anderson.next_input(self.before, multipliers)
            self.before[:], earlier = multipliers, imbalance
            imbalance = self.sweep(multipliers, repeats)
            sweeps += 1
            if self.anderson is None and sweeps > 3 and imbalance > _SLOW_RATE * earlier:
                self.anderson = Anderson(
                    multipliers.size, partial(self.problem.dual_value, self.pairs, self.edge)
                )
        return imbalance, sweeps

    def graph(self, multipliers: Array) -> tuple[Support, Array]:
        """Return the pairs that may have weight at ``multipliers``, and their weights."""
        if self.relaxation is not None:
            return self.pairs, self.relaxation.weights(self.pairs)
        positions, rest, violation = self.problem.violated(self.pairs, self.edge, multipliers)
        pairs, weights = self.pairs.subset(positions), rest.minimiser(violation)
        attach_far_nodes(pairs, weights, violation, self.problem.degree, multipliers[:-1])
        return pairs, weights
