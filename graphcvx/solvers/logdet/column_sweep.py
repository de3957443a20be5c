"""The graphical lasso of Friedman, Hastie and Tibshirani (2008).

It is block coordinate ascent on the dual, whose unknown is a covariance matrix. Each column is
updated by solving a lasso.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...algebra.columns import only_signs
from ...algebra.pairdata import PairData, read, square_table
from ...algebra.program import Program
from ...algebra.space import Point
from ...algebra.views import edges
from ...arrays import Array
from ...runtime.budget import Budget
from ...runtime.memory import memory_shortfall
from ..base import Need, Solution, Solver, WarmStart
from ..certificate import assess
from ..structure import Structure
from .dual import Dual, Primal
from .program import LikelihoodProgram, LikelihoodScope, dense_matrices

_MAX_SWEEPS = 2000  # a safe cap
# The error allowed in a lasso, over the last sweep's change. The rough value is tried first. It can
# leave a nearly singular dual indefinite, and the solve then starts again with the fine one.
_ROUGH_ACCURACY = 3e-3
_FINE_ACCURACY = 1e-8
# A change this small is near the round-off of single precision, which is 1e-7 in each entry.
_MIN_SINGLE_CHANGE = 2e-6


class ColumnSweep(LikelihoodScope, Solver):
    """For a free diagonal, with l1 penalties, masks and constraints on signs."""

    name, method = "column_sweep", "block coordinate ascent: a lasso per column of the covariance"

    def limits(self, structure: Structure) -> Iterator[str]:
        yield from super().limits(structure)
        problem = LikelihoodProgram.of(structure.program)
        if problem.is_combinatorial or problem.self_loops:
            yield "it needs a set whose diagonal is free"
        if memory_shortfall(self.memory(structure).n_bytes):
            return  # reading the bounds would itself take that memory
        bounds = (read(side, problem.support) for side in (problem.edge.lower, problem.edge.upper))
        if problem.edge.has("quadratic") or not all(map(only_signs, bounds)):
            yield "it takes neither squared terms nor bounds other than 0"

    def memory(self, structure: Structure) -> Need:
        program = structure.program
        has_tables = any(isinstance(x, PairData) for x in vars(program.form(edges())).values())
        is_plain = program.space.supports[0].is_complete and not has_tables
        return dense_matrices(structure, 6 if is_plain else 16)

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        problem = LikelihoodProgram.of(program)
        dual = Dual(np.ascontiguousarray(problem.covariance), _box(problem))
        dual.resume(start.states.get(self.name), start.point)
        change, rate, target, done, solution = 1.0, 0.0, 3 * budget.tol, 0, None
        accuracy = _ROUGH_ACCURACY
        while done < _MAX_SWEEPS:
            if change < _MIN_SINGLE_CHANGE or (rate > 0.5 and done > 2):
                dual.use_double_precision()
            before, change = change or 1.0, dual.sweep(max(change * accuracy, 1e-15), budget)
            if not np.isfinite(change):
                if accuracy == _FINE_ACCURACY:  # a singular covariance left no room to start
                    return solution
                accuracy, change = _FINE_ACCURACY, 1.0
                dual.restart_by_continuation(accuracy, budget)
                continue
            done += 1
            budget.record(self.name, done, change)
            is_over = budget.iterations_left(done) <= 0
            can_go_on = not is_over and done < _MAX_SWEEPS
            rate, change = min(change / before, 0.9), min(change, 1.0)
            # If the changes go on shrinking at this rate, this is the sum of those still to come.
            remaining = change * rate / (1 - rate)
            if remaining > target and can_go_on:
                continue

            primal = dual.primal()
            # The gap is of second order in the error, and would let correlated data stop early.
            if primal.mismatch > 30 * budget.tol and remaining > 1e-14 and can_go_on:
                target = remaining * max(10 * budget.tol / primal.mismatch, 1e-3)
                continue
            point, objective, gap = _certified(problem, dual, primal, budget.tol)
            restart = WarmStart(point=point, states={self.name: dual.matrix})
            size = 2 * problem.weight * program.space.n  # tr(CS) and the penalty add up to n
            solution = Solution(
                point, objective, gap, self.name, restart, size=size, cut_short=is_over
            )
            if gap <= budget.tol or is_over or target < 1e-14:
                break
            target = remaining * max(min(0.3, budget.tol / gap), 1e-2)
        return solution


def _certified(
    problem: LikelihoodProgram, dual: Dual, primal: Primal, tol: float
) -> tuple[Point, float, float]:
    """Return a definite point, its objective and its duality gap."""
    pairs, weights, diagonal = primal.pairs, primal.weights, primal.diagonal
    assessment = assess(problem.program, point := problem.point(pairs, weights, diagonal))
    C, edge = problem.covariance, problem.edge.at(pairs)
    if np.isfinite(assessment.objective):  # then the dual's determinant follows from the primal's
        distance = np.diag(C) @ diagonal - 2 * C[pairs.pairs] @ weights - pairs.n
        distance += edge.value(weights) - edge.constant - primal.least_log_det
        gap = assessment.gap(assessment.objective - problem.weight * distance)
        if gap <= tol:
            return point, assessment.objective, gap
    else:  # the columns' lassos still disagree, so make the precision diagonally dominant
        point = problem.point(pairs, weights, diagonal + pairs.node_sums(np.abs(weights)))
        assessment = assess(problem.program, point)
    bound = dual.log_determinant() + pairs.n + edge.constant
    return point, assessment.objective, assessment.gap(problem.weight * bound)


def _box(problem: LikelihoodProgram) -> tuple[Array, Array]:
    """Return how far each entry of the dual may lie below the covariance, and above it."""
    edge, support = problem.edge.at(problem.support), problem.support
    below = np.where(edge.upper <= 0, np.inf, edge.absolute + edge.linear) / 2
    above = np.where(edge.lower >= 0, np.inf, edge.absolute - edge.linear) / 2
    first = square_table(below[()], support, np.inf)
    if np.array_equal(below, above):
        return first, first
    return first, square_table(above[()], support, np.inf)
