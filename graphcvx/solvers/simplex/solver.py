"""The dual simplex method with constraint generation, over a diffusion polytope.

The unknowns are the n eigenvalues alone. Each of the n^2 / 2 entries of the matrix is a constraint,
but n of them fix a vertex. So the method runs on a few, and the most violated are added until none
is left.

The rows are dense, which suits a dense tableau. HiGHS, warm-started in the same loop, took 5 times
as long at 50 nodes and 9 times as long at 100 and 200.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.space import Point
from ...algebra.views import Degrees, Entries, edges, total_weight
from ...arrays import Array
from ...runtime.budget import Budget
from ...runtime.threads import blas_for, slices
from ..base import Finding, Infeasible, Need, Solution, Solver, WarmStart
from ..certificate import assess
from ..structure import ENTRYWISE, Kind, Structure

_BYTES_PER_ENTRY = 400  # of the n x n matrix; the tableau grows to several times that size
_ROUND_OFF = 1e-9  # smaller weights are 0; the eigenvalues, and so the entries, are at most 1
_FEWEST_NEW_ROWS = 128  # as another round costs more than these
_MOST_ROUNDS = 50  # a safe cap; a solve usually takes under 10
_MOST_PIVOTS_PER_NODE = 50  # a safe cap for one round, against cycling
_WORK_PER_CALL = 2**29  # multiplications between checks of the time limit


class Polytope(Solver):
    """Takes linear costs and bounds on the weights, the degrees and the total."""

    name = "polytope"
    method = "the dual simplex method on the eigenvalues, adding entries as they bind"
    takes, needs = ENTRYWISE | {Kind.POLYTOPE, Kind.EIGENVALUES}, Kind.POLYTOPE

    def limits(self, structure: Structure) -> Iterator[str]:
        excess = structure[Kind.POLYTOPE][0].view
        views = (excess, Entries(excess.eigenvalues), edges(), Degrees(), total_weight())
        for term in structure.program.terms:
            if term.view not in views or not _is_linear(term.function):
                yield f"{term.source} is not a linear cost or a bound on weights or degrees"

    def memory(self, structure: Structure) -> Need:
        return Need(_BYTES_PER_ENTRY * structure.n_nodes**2, "its tableau")

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        lp, rounds = _InEigenvalues(program), 0
        values, bound = np.ones(lp.cost.size), -np.inf
        with blas_for(program.space.n):
            for vertex, bound, excess in _vertices(lp, budget):  # noqa: B007
                values, rounds = vertex, rounds + 1
                budget.record(self.name, rounds, max(excess, 0.0))
                if budget.iterations_left(rounds) <= 0 or rounds == _MOST_ROUNDS:
                    break
        point = lp.point(values)
        assessment = assess(program, point)
        gap, is_out = assessment.gap(bound, 0.0, lp.unit), budget.iterations_left(rounds) <= 0
        return Solution(point, assessment.objective, gap, self.name, cut_short=is_out)


def _vertices(lp: _InEigenvalues, budget: Budget) -> Iterator[tuple[Array, float, float]]:
    """Yield a vertex after each round, with its bound on the optimum and its worst violation."""
    from .pivots_jit import pivot

    k = lp.cost.size
    # A small uneven perturbation breaks the ties, which abound once the trace has reached 0.
    cost = lp.cost / lp.unit + 1e-9 * np.sin(np.arange(k) ** 2.0)
    basis = np.arange(k) + k * (cost < 0)  # the best corner of the box
    seen = basis[:0]
    while True:
        inverse = np.linalg.inv(lp.matrix(basis))
        vertex, multipliers = inverse @ lp.limits[basis], np.maximum(-cost @ inverse, 0.0)
        slacks = lp.slacks(vertex)
        slacks[basis] = np.inf
        unperturbed = np.maximum(-lp.cost @ inverse, 0.0)
        bound = max(
            lp.lower_bound(lp.cost, basis, each) for each in (unperturbed, multipliers * lp.unit)
        )
        yield vertex, lp.constant + bound, -slacks.min()
        if slacks.min() >= -_ROUND_OFF / 10:
            return
        seen = np.union1d(
            seen, np.argsort(slacks)[: min(max(2 * k, _FEWEST_NEW_ROWS), slacks.size - k)]
        )
        tableau, slacks = lp.matrix(seen) @ inverse, slacks[seen]
        for part in slices(_MOST_PIVOTS_PER_NODE * k, _WORK_PER_CALL // tableau.size):
            stuck = pivot(tableau, slacks, multipliers, seen, basis, part.stop - part.start)
            if stuck >= 0:
                mixture = np.r_[1.0, np.maximum(-tableau[stuck], 0.0)]
                if lp.lower_bound(0.0, np.r_[seen[stuck], basis], mixture / mixture.sum()) > 1e-13:
                    raise Infeasible(Finding("no graph satisfies them all"))
                return
            if slacks.min() >= -_ROUND_OFF / 10 or budget.seconds_left <= 0:
                break


class _InEigenvalues:
    """The program as rows ``a @ eigenvalues <= limit``, in which no weight appears.

    The first rows are the box, from below and then from above; then come the sums and the entries.
    """

    def __init__(self, program: Program) -> None:
        self._space, excess = program.space, Structure(program)[Kind.POLYTOPE][0].view
        V, support = excess.templates, program.space.supports[0]
        self._V, self._block, n = V, excess.eigenvalues, len(V)
        self._edge, own = program.form(edges()).at(support), program.form(Entries(self._block))
        lower, upper = np.zeros((n, n)), np.diag(np.full(n, np.inf))
        lower[support.pairs], upper[support.pairs] = self._edge.lower, self._edge.upper
        is_upper = ~np.tri(n, k=-1, dtype=bool)
        below, above = np.flatnonzero(is_upper), np.flatnonzero(is_upper & (upper < np.inf))
        self._entries = np.concatenate([below, above])
        self._signs = np.repeat([-1.0, 1.0], [below.size, above.size])

        degrees = V * V.sum(axis=0) - V**2
        sums = [(program.form(Degrees()), degrees)]
        sums += [(program.form(total_weight()), degrees.sum(axis=0, keepdims=True))]
        sides = [_one_sided(A, form) for form, A in [(own, np.eye(V.shape[1])), *sums]]
        self._listed, self._own = np.vstack([A for A, _ in sides]), own
        limits = [b for _, b in sides] + [-lower.ravel()[below], upper.ravel()[above]]
        self.limits = np.concatenate(limits)
        costs = support.matrix(self._edge.linear + np.zeros(len(support)))
        self.cost = own.linear + (costs @ V * V).sum(axis=0) / 2
        self.cost += sum((form.linear + np.zeros(len(A))) @ A for form, A in sums)
        self.constant = sum(program.form(term.view).constant for term in program.merged)
        self.unit = float(np.abs(self.cost).max()) or 1.0

    def matrix(self, rows: Array) -> Array:
        places = rows - len(self._listed)
        is_listed, places = places < 0, np.maximum(places, 0)
        first, second = np.divmod(self._entries[places], len(self._V))
        A = self._V[first] * self._V[second] * self._signs[places, None]
        A[is_listed] = self._listed[rows[is_listed]]
        return A

    def slacks(self, values: Array) -> Array:
        entries = self._signs * ((self._V * values) @ self._V.T).ravel()[self._entries]
        return self.limits - np.concatenate([self._listed @ values, entries])

    def lower_bound(self, cost: Any, rows: Array, multipliers: Array) -> float:
        """Bound a cost from below, given any non-negative multipliers for some rows."""
        reduced_costs = cost + multipliers @ self.matrix(rows)
        in_box = np.minimum(reduced_costs * self._own.lower, reduced_costs * self._own.upper)
        return float(in_box.sum() - multipliers @ self.limits[rows])

    def point(self, values: Array) -> Point:
        weights = ((self._V * values) @ self._V.T)[self._space.supports[0].pairs]
        weights = np.clip(weights * (weights > _ROUND_OFF), self._edge.lower, self._edge.upper)
        return Point(self._space, {edges().block: weights, self._block: values})


def _is_linear(function: Any) -> bool:
    curved = ("quadratic", "absolute", "log", "entropy")
    return isinstance(function, Separable) and not any(map(function.has, curved))


def _one_sided(A: Array, form: Separable) -> tuple[Array, Array]:
    """Write the bounds of ``form`` on A x as A' x <= b."""
    b = np.concatenate([np.zeros(len(A)) - form.lower, np.zeros(len(A)) + form.upper])
    return np.concatenate([-A, A])[np.isfinite(b)], b[np.isfinite(b)]
