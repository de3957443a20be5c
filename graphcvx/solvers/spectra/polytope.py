"""Linear programs over a diffusion polytope, solved in the n eigenvalues alone.

Each of the n^2 / 2 entries of the matrix is a constraint, but n of them fix a vertex. So the
simplex method runs on a few, and the most violated are added until none is left.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...algebra.polytope_views import DiffusionExcess
from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.space import Point
from ...algebra.support import Array
from ...algebra.views import Degrees, Entries, View, edges, total_weight
from ..base import Budget, Finding, Infeasible, Refusal, Solution
from ..certificate import assess

_ROUND_OFF = 1e-9
_ALL_AT_ONCE = 16  # nodes, up to which another round costs more than all the entries


class Polytope:
    """Takes linear costs and bounds on the weights, the degrees and the total."""

    name = "polytope"

    def is_relevant(self, program: Program) -> bool:
        return any(isinstance(term.view, DiffusionExcess) for term in program.terms)

    def refusals(self, program: Program) -> list[Refusal]:
        if not self.is_relevant(program) or len(program.space.supports) > 1:
            return [Refusal("it takes one graph in a diffusion polytope")]
        excess = _excess(program)
        views = (excess, Entries(excess.eigenvalues), edges(), Degrees(), total_weight())
        odd = [t.source for t in program.terms if t.view not in views or not _is_linear(t.function)]
        return [
            Refusal(f"{source} is not a linear cost or a bound on weights or degrees")
            for source in odd + [term.source for term in program.opaque]
        ]

    def describe(self, program: Program) -> str:
        return "polytope (the simplex method on the eigenvalues, adding entries as they bind)"

    def solve(
        self, program: Program, budget: Budget, start: Mapping[View, Array]
    ) -> Solution | None:
        from scipy.optimize import linprog

        lp, n = _InEigenvalues(program), program.space.n
        # With T = I no entry is violated, which leaves a point to return whatever the limits.
        values, bound, rounds = np.ones(lp.cost.size), -np.inf, 0
        held = np.flatnonzero((lp.rows == lp.cols) | (n <= _ALL_AT_ONCE))
        while budget.iterations_left(rounds) > 0:
            A, b = lp.inequalities(held)
            options = {"presolve": False, "time_limit": min(max(budget.seconds_left, 0), 1e9)}
            options |= {f"{side}_feasibility_tolerance": 1e-10 for side in ("primal", "dual")}
            # HiGHS drops tiny coefficients. Measured from T = I, that cannot cut this point off.
            room = b - A.sum(axis=1)
            found = linprog(lp.cost / lp.unit, A, room, bounds=lp.box - 1, options=options)
            if found.status == 2:
                raise Infeasible(Finding("no graph satisfies them all"))
            if found.status != 0:
                break
            prices = np.maximum(-found.ineqlin.marginals, 0) * lp.unit
            slopes = lp.cost + prices @ A
            bound = lp.constant - prices @ b + (slopes[:, None] * lp.box).min(axis=1).sum()
            values, rounds = found.x + 1, rounds + 1
            excess = lp.violations(values)
            budget.record(self.name, rounds, max(excess.max(), 0.0))
            excess[held] = 0
            worst = np.argsort(-excess)[: 2 * n]
            if excess[worst[0]] <= _ROUND_OFF / 10:
                break
            held = np.r_[held, worst[excess[worst] > _ROUND_OFF / 10]]
        point = lp.point(values)
        assessment = assess(program, point)
        gap, is_out = assessment.gap(bound, 0.0, lp.unit), budget.iterations_left(rounds) <= 0
        return Solution(point, assessment.objective, gap, self.name, cut_short=is_out)


class _InEigenvalues:
    """The program, with the weights written as functions of the eigenvalues."""

    def __init__(self, program: Program) -> None:
        self._space, excess = program.space, _excess(program)
        V, support = excess.templates, program.space.supports[0]
        self._V, self._block, n = V, excess.eigenvalues, len(V)
        self._edge, own = program.form(edges()).at(support), program.form(Entries(self._block))
        self.rows, self.cols = np.triu_indices(n)
        lower, upper = np.zeros((n, n)), np.diag(np.full(n, np.inf))
        lower[support.pairs], upper[support.pairs] = self._edge.lower, self._edge.upper
        self._lower, self._upper = lower[self.rows, self.cols], upper[self.rows, self.cols]
        self.box = np.column_stack(np.broadcast_arrays(own.lower, own.upper))

        degrees = V * V.sum(axis=0) - V**2
        sums = [(program.form(Degrees()), degrees)]
        sums += [(program.form(total_weight()), degrees.sum(axis=0, keepdims=True))]
        self._on_sums = [_one_sided(A, form.lower, form.upper) for form, A in sums]
        costs = support.matrix(self._edge.linear + np.zeros(len(support)))
        self.cost = own.linear + (costs @ V * V).sum(axis=0) / 2
        self.cost += sum((form.linear + np.zeros(len(A))) @ A for form, A in sums)
        self.constant = sum(term.function.constant for term in program.merged)  # type: ignore[attr-defined]
        self.unit = float(np.abs(self.cost).max()) or 1.0

    def inequalities(self, held: Array) -> tuple[Array, Array]:
        entries = self._V[self.rows[held]] * self._V[self.cols[held]]
        parts = [_one_sided(entries, self._lower[held], self._upper[held]), *self._on_sums]
        return np.vstack([A for A, _ in parts]), np.concatenate([b for _, b in parts])

    def violations(self, values: Array) -> Array:
        entries = ((self._V * values) @ self._V.T)[self.rows, self.cols]
        return np.maximum(self._lower - entries, entries - self._upper)

    def point(self, values: Array) -> Point:
        weights = ((self._V * values) @ self._V.T)[self._space.supports[0].pairs]
        weights = np.clip(weights * (weights > _ROUND_OFF), self._edge.lower, self._edge.upper)
        return Point(self._space, {edges().block: weights, self._block: values})


def _excess(program: Program) -> DiffusionExcess:
    return next(term.view for term in program.terms if isinstance(term.view, DiffusionExcess))


def _is_linear(function: Any) -> bool:
    curved = ("quadratic", "absolute", "log", "entropy")
    return isinstance(function, Separable) and not any(map(function.has, curved))


def _one_sided(A: Array, lower: Any, upper: Any) -> tuple[Array, Array]:
    """Write lower <= A x <= upper as A' x <= b."""
    b = np.r_[upper + np.zeros(len(A)), np.zeros(len(A)) - lower]
    return np.vstack([A, -A])[np.isfinite(b)], b[np.isfinite(b)]
