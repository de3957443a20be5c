"""Coupled regressions, by the three-operator splitting of Davis and Yin (2017)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ...algebra.directed_views import Coefficients, StackedArcs, placed
from ...algebra.losses import LogisticLoss, SquaredLoss, observed, spin_margins
from ...algebra.program import Program
from ...algebra.separable import Separable
from ...arrays import Array
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget
from ...runtime.threads import blas_for
from ..base import Need, Solution, Solver, WarmStart
from ..certificate import Certificate, assess
from ..structure import Kind, Structure

_MOST_STEPS, _PATIENCE = 100_000, 5000
_BYTES_PER_COEFFICIENT = 350


class CoupledRegressions(Solver):
    """Its gap is the largest violation of the optimality conditions, in correlations."""

    name = "coupled_regression"
    method = "three-operator splitting between the coupling, the penalties and the losses"
    takes = frozenset({Kind.REGRESSION, Kind.COEFFICIENTS, Kind.COUPLING})
    needs, graphs, certificate = Kind.REGRESSION, "several", Certificate.KKT_RESIDUAL

    def limits(self, structure: Structure) -> Iterator[str]:
        losses, couplings = structure[Kind.REGRESSION], structure[Kind.COUPLING]
        if [term.view.graph for term in losses] != list(range(structure.n_graphs)):
            yield "it needs one loss of regressions per graph"
        if len(couplings) > 1:
            yield "it takes one coupling"
        functions = (term.function for term in structure[Kind.COEFFICIENTS])
        if structure.has_two_centres or not all(isinstance(f, Separable) for f in functions):
            yield "it takes only penalties and bounds on single coefficients"
        kept = {layer.kept.tobytes() for term in couplings for layer in term.view.graphs}
        if len(kept) > 1 or len({term.view.free.shape for term in losses}) > 1:
            yield "the graphs differ in their features"

    def memory(self, structure: Structure) -> Need:
        size = sum(term.view.free.size for term in structure[Kind.REGRESSION])
        return Need(_BYTES_PER_COEFFICIENT * size, f"working on {size:,} coefficients")

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        point = program.space.zeros() if start.point is None else start.point.on(program.space)
        splitting = _Splitting(program)
        z = np.array([view.apply(point).T for view in splitting.views]) / splitting.units
        anderson = Anderson(z.size, lambda x: -float(np.square(splitting.step(x)[1]).sum()))
        z, most = z.ravel(), _PATIENCE if budget.has_fallback else _MOST_STEPS
        with blas_for(program.space.n):
            for done in range(1, most + 1):
                x, move = splitting.step(z)
                gap, is_over = splitting.violation(move), budget.iterations_left(done) <= 0
                if (is_last := is_over or done == most or not gap > budget.tol) or done % 20 == 0:
                    budget.record(self.name, done, gap)
                if is_last:
                    break
                z = anderson.next_input(z, z + move.ravel())
        x = splitting.with_shared_zeros(x)
        values = {v.entries.block: own[v.free] for v, own in zip(splitting.views, x, strict=True)}
        assessment = assess(program, point := point.updated(values))
        gap = max(gap, assessment.violation) if np.isfinite(gap) else np.inf
        return Solution(
            point, assessment.objective, gap, self.name, WarmStart(point=point), cut_short=is_over
        )


class _Splitting:
    """Coefficients are arrays [graph, node, feature], in units that make the steps equal."""

    def __init__(self, program: Program) -> None:
        self._losses = _terms_on(program, Coefficients)
        self._coupling = next(iter(_terms_on(program, StackedArcs)), None)
        self.views = [term.view for term in self._losses]
        self._form = _stacked(program, self.views)
        grams, variances = zip(*map(_curvature, self._losses), strict=True)
        sizes, variance = (np.max(x, axis=0) for x in ([g.diagonal() for g in grams], variances))
        sizes, variance = (np.sqrt(np.where(x > 0, x, 1.0)) for x in (sizes, variance))
        self._steepest = max(np.linalg.eigvalsh(g / sizes / sizes[:, None])[-1] for g in grams) or 1
        self.units = variance[:, None] / sizes
        self._steps = np.broadcast_to(1.5 / self._steepest / sizes**2, self.units.shape)

    def step(self, z: Array) -> tuple[Array, Array]:
        """Return coefficients that meet the bounds, and the move of ``z``."""
        z = z.reshape(-1, *self.units.shape) * self.units
        self._tied = tied = z.copy()
        if term := self._coupling:
            nodes, sources = np.nonzero(term.view.graphs[0].kept.T)
            steps = term.weight * self._steps[nodes, sources]
            factors = np.broadcast_to(term.function.factors, len(self.units) ** 2)
            coupling = replace(term.function, factors=factors[sources * len(self.units) + nodes])
            tied[:, nodes, sources] = coupling.prox(z[:, nodes, sources], steps)
        slopes = np.array([_gradient(*each) for each in zip(self._losses, tied, strict=True)])
        x = self._form.prox(2 * tied - z - self._steps * slopes, self._steps)
        return x, (x - tied) / self.units

    def with_shared_zeros(self, x: Array) -> Array:
        """Give the last step's coefficients the exact zeros that its coupling found."""
        return np.where(self._tied == 0, np.clip(0.0, self._form.lower, self._form.upper), x)

    def violation(self, move: Array) -> float:
        return float(np.abs(move).max() * self._steepest)


def _terms_on(program: Program, kind: type) -> list[Any]:
    return [term for term in program.terms if isinstance(term.view, kind)]


def _stacked(program: Program, views: list[Coefficients]) -> Separable:
    """Return all graphs' terms on single coefficients as one form, which holds the rest at 0."""
    forms = [(program.form(view.entries), view.free) for view in views]
    names = [f.name for f in fields(Separable) if any(form.has(f.name) for form, _ in forms)]
    tables = {
        name: np.array([placed(free, getattr(form, name), 0.0) for form, free in forms])
        for name in {*names, "lower", "upper"} - {"constant"}
    }
    return Separable(**tables)


def _curvature(term: Any) -> tuple[Array, Array]:
    """Return a bound on the loss's Hessian for any node, and each node's variance."""
    if isinstance(loss := term.function, SquaredLoss):
        return term.weight * loss.gram, term.weight * loss.variances
    spins, shares = loss.distinct
    gram = spins * shares @ spins.T + np.eye(len(spins))  # the identity allows for the field
    return term.weight * gram, np.full(len(spins), term.weight / 2)


def _gradient(term: Any, betas: Array) -> Array:
    if not isinstance(loss := term.function, LogisticLoss):
        return term.weight * (betas @ loss.gram - loss.cross)
    spins, shares = loss.distinct
    margins = spin_margins(spins, np.arange(len(spins)), betas)
    pulls = (np.tanh(margins / 2) - 1) * shares * observed(spins)
    gradient = pulls @ spins.T
    np.fill_diagonal(gradient, pulls.sum(axis=1))
    return term.weight * gradient
