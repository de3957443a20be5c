"""The graphical lasso of Friedman et al. (2008): ascent on the covariance, a column at a time."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np

from ...algebra.columns import only_signs
from ...algebra.pairdata import read, square_table
from ...algebra.program import Program
from ...algebra.space import DIAGONAL, Block
from ...algebra.spectral import log_determinant
from ...algebra.support import Array, Support
from ...algebra.views import View, edges
from ...threads import slices
from ..base import LAST_POINT, Budget, Refusal, Solution
from ..certificate import assess
from . import structure
from .structure import LikelihoodProgram

_MOST_SWEEPS, _CACHED_NODES = 2000, 400
# A lasso's error, over a sweep's change. A rough one can leave a nearly singular dual indefinite.
_ROUGH, _FINE = 3e-3, 1e-8
_LAST_DUAL: Any = "last covariance of the column sweep"


class ColumnSweep:
    """For a free diagonal, with l1 penalties, masks and constraints on signs."""

    name = "column_sweep"

    def is_relevant(self, program: Program) -> bool:
        return bool(structure.likelihoods(program))

    def refusals(self, program: Program) -> list[Refusal]:
        if reasons := structure.refusals(program):
            return reasons
        problem = LikelihoodProgram.of(program)
        if problem.is_combinatorial or problem.self_loops:
            return [Refusal("it needs a set whose diagonal is free")]
        bounds = (problem.edge.lower, problem.edge.upper)
        if problem.edge.has("quadratic") or not all(
            only_signs(read(b, problem.support)) for b in bounds
        ):
            return [Refusal("it takes neither squared terms nor bounds other than 0")]
        return []

    def describe(self, program: Program) -> str:
        return f"{self.name} (a lasso per column of the covariance)"

    def solve(self, program: Program, budget: Budget, start: Mapping[View, Any]) -> Solution | None:
        from ..regression.kernels import sweep_columns
        from .kernels import move_inside, precision_entries

        problem = LikelihoodProgram.of(program)
        C, n = np.ascontiguousarray(problem.covariance), problem.support.n
        box, variances = _box(problem), np.diag(C)
        # A sweep is bound by memory, so large problems start in single precision.
        is_single = n > _CACHED_NODES and variances.min() > 1e-10 and variances.max() < 1e10
        dual, betas = _first_dual(C, box, start, np.float32 if is_single else float)
        change, rate, target, done, solution = 1.0, 0.0, 3 * budget.tol, 0, None
        slack = _ROUGH
        while done < _MOST_SWEEPS:
            if change < 4e-6 or (rate > 0.5 and done > 2):
                dual = dual.astype(float, copy=False)
            inner, before, change = max(change * slack, 1e-15), change or 1.0, 0.0
            for part in slices(n, 2**20 // n):
                change = max(change, sweep_columns(dual, C, *box, part, inner, betas))
                if budget.seconds_left <= 0:
                    break
            if not np.isfinite(change):
                if slack == _FINE:  # a singular covariance left no room to start
                    return solution
                slack, change, (dual, betas) = _FINE, 1.0, _eased_dual(C, box, budget)
                continue
            done += 1
            budget.record(self.name, done, change)
            is_over = budget.iterations_left(done) <= 0
            can_go_on = not is_over and done < _MOST_SWEEPS
            rate, change = min(change / before, 0.9), min(change, 1.0)
            to_come = change * rate / (1 - rate)
            if to_come > target and can_go_on:
                continue

            pairs = Support.of(n, *np.divmod(np.flatnonzero(betas != 0), n))
            weights, diagonal = np.empty(len(pairs)), np.empty(n)
            precision_entries(dual, betas, *pairs.pairs, weights, diagonal)
            # The gap is of second order in the error, and would let correlated data stop early.
            mismatch = _mismatch(dual, pairs, weights, diagonal)
            if mismatch > 30 * budget.tol and to_come > 1e-14 and can_go_on:
                target = to_come * max(10 * budget.tol / mismatch, 1e-3)
                continue
            point = problem.point(pairs, weights, diagonal)
            assessment = assess(program, point)
            if not np.isfinite(assessment.objective):  # early columns disagree; keep it definite
                point = problem.point(pairs, weights, diagonal + pairs.node_sums(np.abs(weights)))
                assessment = assess(program, point)
            move_inside(C, *box, dual, feasible := np.zeros((n, n)))
            bound = log_determinant(feasible, overwrite=True) + n + problem.edge.constant
            gap, kept = (
                assessment.gap(problem.weight * bound),
                {LAST_POINT: point, _LAST_DUAL: dual},
            )
            solution = Solution(
                point, assessment.objective, gap, self.name, kept, cut_short=is_over
            )
            if gap <= budget.tol or is_over or target < 1e-14:
                break
            target = to_come * max(min(0.3, budget.tol / gap), 1e-2)
        return solution


def _first_dual(
    C: Array, box: tuple[Array, Array], start: Mapping[View, Any], dtype: Any
) -> tuple[Array, Array]:
    """Return a definite covariance in the box, and regressions to start from."""
    from .kernels import feasible_start, pull_inside

    dual, betas, earlier = np.empty(C.shape, dtype), np.zeros(C.shape), start.get(_LAST_DUAL, C)
    is_same_data = earlier is not C and np.allclose(np.diag(earlier), np.diag(C), 1e-6, 0)
    if not (is_same_data and pull_inside(C, *box, earlier.astype(dtype, copy=False), dual) > 0.3):
        feasible_start(C, *box, dual)
    if earlier is not C:
        point = start[LAST_POINT]
        for here, there in permutations(point.space.supports[0].pairs):
            betas[here, there] = edges().apply(point) / point[Block(DIAGONAL)][here]
    return dual, betas


def _eased_dual(C: Array, box: tuple[Array, Array], budget: Budget) -> tuple[Array, Array]:
    """Approach a tiny penalty from larger ones, as its lassos are too ill-conditioned to start."""
    from ..regression.kernels import sweep_columns
    from .kernels import pull_inside

    n, sizes = len(C), box[0][np.isfinite(box[0]) & (box[0] > 0)]
    shortfall = 1e-2 * np.trace(C) / n / np.median(sizes) if sizes.size else 1.0
    stages = int(np.clip(np.log2(shortfall), 0, 40))
    wide = (box[0] * 2.0**stages, box[1] * 2.0**stages)
    dual, betas = _first_dual(C, wide, {}, float)
    for _ in range(stages):
        for part in [*slices(n, 2**16 // n + 1)] * 3:
            if budget.seconds_left <= 0 or sweep_columns(dual, C, *wide, part, _FINE, betas) > 1e9:
                return _first_dual(C, box, {}, float)
        wide = (wide[0] / 2, wide[1] / 2)
        pull_inside(C, *wide, dual.copy(), dual)
    return dual, betas


def _mismatch(dual: Array, pairs: Support, weights: Array, diagonal: Array) -> float:
    """Estimate, by random probes, the largest row of correlations in dual - inverse(precision)."""
    scales = np.sqrt(np.diag(dual))[:, None]
    x = dual @ (_probes(len(dual)) / scales).astype(dual.dtype)
    rows, cols = pairs.pairs
    image = diagonal[:, None] * x
    for column, probe in zip(image.T, x.T, strict=True):
        for here, there in ((rows, cols), (cols, rows)):
            column -= np.bincount(here, weights * probe[there], len(dual))
    errors = (dual @ image.astype(dual.dtype) - x) / scales
    return float(np.sqrt((errors**2).mean(axis=1).max()))


@lru_cache(1)
def _probes(n: int) -> Array:
    return np.random.default_rng(0).standard_normal((n, 3))


def _box(problem: LikelihoodProgram) -> tuple[Array, Array]:
    """Return how far each entry of the dual may lie below the covariance, and above it."""
    edge, support = problem.edge.at(problem.support), problem.support
    below = np.where(edge.upper <= 0, np.inf, edge.absolute + edge.linear) / 2
    above = np.where(edge.lower >= 0, np.inf, edge.absolute - edge.linear) / 2
    first = square_table(below[()], support, np.inf)
    if np.array_equal(below, above):
        return first, first
    return first, square_table(above[()], support, np.inf)
