"""Proximal gradient descent, for smooth functions of the Laplacian plus any other terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...algebra.matrix_functions import SpectralTrace
from ...algebra.program import Program, Term
from ...algebra.space import Point, Space
from ...algebra.views import edges, total_weight
from ...arrays import Array
from ...runtime.budget import Budget, Effort
from ...runtime.threads import blas_for
from ..base import Need, Solution, Solver, Subsolver, WarmStart
from ..certificate import CANCELLED_SHARE, assess
from ..separable.program import why_not_separable
from ..structure import ALL_KINDS, Kind, Structure
from .preconditioned import PreconditionedDescent, preconditioned
from .proximal_steps import Descent, Evaluation, Proximal

_BYTES_PER_ENTRY = 300  # of the n x n Laplacian, for its eigenvectors and the prox
_MOST_STEPS = 20_000  # a safe cap
_STEPS_PER_STALL_CHECK = 250  # the descent ends if so many hardly lower the objective
_LINE_SEARCH_MEMORY = 10  # the usual value for a non-monotone line search
_PLAIN_STEPS = 70  # before preconditioned ones are tried, and then as many of those at most
_RETRY_ENERGY_FACTOR = 1e3  # on the energies that set the shifts, after a stall
_FIRST_SHIFT = 1e-7  # in mean degrees: under the default tolerance, and lowered if need be
_ROUND_OFF = 1e-14  # of the largest squared distance; nodes that are nearer count as identical
_ROUGH_ERROR = 1e-2  # enough for the first trials of a default parameter


class ProximalGradient(Solver):
    """The certificate is the Frank-Wolfe gap: how far the linearised objective can still fall.

    For convex terms that bounds the distance from the optimum. For others it shows stationarity.
    """

    name, method = "proximal_gradient", "proximal gradient descent"
    takes, needs = ALL_KINDS, Kind.SMOOTH

    def limits(self, structure: Structure) -> Iterator[str]:
        if structure.program.space.others:
            yield "it solves for the weights of one graph, and nothing else"
        # A conic solve at every step is worthwhile only where a single one cannot do the job.
        if _is_convex(structure[Kind.SMOOTH]):
            refusals = why_not_separable(_split(structure.program)[1])
            yield from (refusal.text for refusal in refusals if not refusal.too_large)

    def memory(self, structure: Structure) -> Need:
        return Need(_BYTES_PER_ENTRY * structure.n_nodes**2, "finding the Laplacian's eigenvectors")

    def describe(self, structure: Structure) -> str:
        goal = "" if _is_convex(structure[Kind.SMOOTH]) else ", to a local optimum"
        return f"{self.name} ({self.method}{goal})"

    def __init__(self, solve: Subsolver) -> None:
        self._solve = solve

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        with blas_for(program.space.n):
            return _Run(program, budget, start.point, self._solve).solve()


@dataclass(frozen=True)
class _Shifted:
    """The smooth terms at L + shift * I. ``found`` is how far the shift lifts their tangent.

    Without a shift, a power under 2 has unbounded curvature where the graph is about to split.
    """

    terms: list[Term]
    distances: list[Array]
    #: For each term, the most energy that is usual in one eigenvector.
    energies: list[float]
    space: Space
    shift: float

    def __call__(self, weights: Array, found: float | None = None) -> Evaluation:
        point, parts = Point(self.space, {edges().block: weights}), []
        for term, z, most in zip(self.terms, self.distances, self.energies, strict=True):
            assert isinstance(term.function, SpectralTrace)
            at = term.function.expansion(term.view.apply(point), self.shift, most)
            gradient, root = (
                term.view.adjoint(self.space, m)[edges().block]
                for m in (at.gradient, at.root_curvature)
            )
            part = at.value, gradient, at.lift, root**2 + at.bend * z
            parts.append([term.weight * each for each in part])
        return Evaluation._make(map(sum, zip(*parts, strict=True)))


class _Run:
    """One descent, from the uniform graph or, if the optimum is unique, from an earlier answer."""

    def __init__(
        self, program: Program, budget: Budget, start: Point | None, solve: Subsolver
    ) -> None:
        (terms, rest), space = _split(program), program.space
        total = max(program.form(total_weight()).lower, 0.0) or space.n
        weights = np.full(size := len(space.supports[0]), total / (2 * size))
        self.program, self.budget, self.is_convex = program, budget, _is_convex(terms)
        z = [distances(term, space) for term in terms]
        energies = [10 * space.n * float(np.quantile(each, 1 / space.n)) for each in z]
        smooth = _Shifted(terms, z, energies, space, _FIRST_SHIFT * total / space.n)
        self.proximal = Proximal(rest, budget, solve)
        self._rest, self._done = rest, 0
        if start is not None and self.is_convex and edges().apply(start).any():
            # A trace of the uniform graph keeps the first step from being one of repair alone.
            weights = edges().apply(start.on(space)).clip(0) + 1e-6 * weights
        self.descent = Descent(self.proximal, smooth, weights, _LINE_SEARCH_MEMORY)
        # Identical nodes can bring the terms to 0. An edge between the closest others sets a scale.
        self.least = self.descent.evaluation.metric.min() * (total / space.n) ** 2

    def solve(self) -> Solution | None:
        found, budget = self._descend(), self.budget
        if found is None or found.gap <= budget.tol or found.is_rough or found.cut_short:
            return found
        if not self.is_convex or self._done >= _MOST_STEPS:
            return found
        # Eigenvalues between far groups can stall at round-off. Larger shifts of theirs cover that.
        smooth = self.descent.smooth
        smooth = replace(smooth, energies=[_RETRY_ENERGY_FACTOR * most for most in smooth.energies])
        self.descent = Descent(self.proximal, smooth, self.descent.weights, _LINE_SEARCH_MEMORY)
        again = self._descend() or found
        is_better = again.is_rough or again.gap < found.gap  # a rough one has met its own goal
        return again if is_better else replace(found, cut_short=again.cut_short)

    def _descend(self) -> Solution | None:
        descent, budget = self.descent, self.budget
        worth_checking, earlier, done = np.sqrt(budget.tol), np.inf, self._done
        rough = {Effort.LIKELY_PAIRS: _ROUGH_ERROR, Effort.FEW_DIGITS: 0.3 * worth_checking}.get(
            budget.effort, -1
        )
        while True:
            if done == _PLAIN_STEPS and self.is_convex:
                self.descent = descent = preconditioned(descent, self.proximal, self._rest)
            is_over = not descent.step()
            self._done = done = done + 1
            if isinstance(descent, PreconditionedDescent) and (is_over or done > 2 * _PLAIN_STEPS):
                self.descent = descent = descent.plain()
                is_over = False
            if descent.cost == np.inf:
                return None
            size = abs(descent.evaluation.value) + abs(descent.cost) + CANCELLED_SHARE * self.least
            error, cut_short = descent.residual / size, budget.iterations_left(done) <= 0
            if done % _STEPS_PER_STALL_CHECK == 0:
                is_over |= earlier - descent.objective < 1e-3 * budget.tol * size
                earlier = descent.objective
            is_over |= cut_short or not error or done == _MOST_STEPS
            if done % 10 == 0 or is_over or error <= worth_checking:
                budget.record(ProximalGradient.name, done, error)
            if (
                self.is_convex
                and error <= rough
                and done > (3 if budget.effort == Effort.LIKELY_PAIRS else 1)
            ):
                return self._uncertified(is_rough=True)
            if not is_over and error > worth_checking:
                continue
            found = self._certified(2.0)
            if is_over and found.gap > budget.tol and self.is_convex:
                found = min(found, self._certified(8.0), key=lambda solution: solution.gap)
            if found.gap <= budget.tol or cut_short:
                return replace(found, cut_short=cut_short)
            if self._lower_the_shift(size):
                continue
            if is_over:
                return found
            worth_checking = error * np.clip((budget.tol / found.gap) ** 0.75, 0.01, 0.5)

    def _lower_the_shift(self, size: float) -> bool:
        """Lower the shift if it weakens the bound by much of the tolerance; tell if it fell."""
        excess = self.descent.evaluation.found / (self.budget.tol * size)
        if not self.is_convex or excess <= 0.1:
            return False
        smooth = self.descent.smooth
        return self.descent.switch_if_lower(replace(smooth, shift=0.03 * smooth.shift / excess))

    def _uncertified(self, **more: Any) -> Solution:
        weights = self.descent.weights
        # No eigenvalue can tell these weights from 0.
        weights = weights * (weights > np.finfo(float).eps * weights.max(initial=0.0))
        point = Point(self.program.space, {edges().block: weights})
        return Solution(
            point, np.nan, np.inf, ProximalGradient.name, WarmStart(point=point), **more
        )

    def _certified(self, shift_factor: float) -> Solution:
        notes = [] if self.is_convex else ["a local optimum, as the objective is not convex"]
        found, smooth = self._uncertified(notes=notes), self.descent.smooth
        point, weights = found.point, edges().apply(found.point)
        exact = sum(t.weight * t.function.value(t.view.apply(point)) for t in smooth.terms)
        # The descent's cost counts the opaque terms too.
        found = replace(found, objective=exact + self.descent.cost)
        if self.budget.seconds_left <= 0:  # the bound would take several more eigendecompositions
            return found
        whole = replace(assess(self.program, point), objective=found.objective)
        whole = replace(whole, uncancelled=max(whole.uncancelled, self.least))
        height, gradient = exact, self.descent.evaluation.gradient
        if self.is_convex:
            # Any tangent is a lower bound. One at a larger shift is less sensitive to errors in the
            # weights of highest curvature.
            value, gradient, lift, _ = replace(smooth, shift=shift_factor * smooth.shift)(weights)
            height = value - lift
        if (tangent := self.proximal.solution(gradient, 0.0)) is None:
            return found
        doubt = tangent.gap * (np.abs(gradient) @ weights + whole.size)
        gap = whole.gap(height - gradient @ weights + tangent.objective, doubt)
        return replace(found, gap=gap, extras=tangent.extras)


def distances(term: Term, space: Space) -> Array:
    """Return a smooth term's squared distances. Identical nodes count as the closest others."""
    assert isinstance(term.function, SpectralTrace)
    z = term.view.adjoint(space, term.function.X.T @ term.function.X)[edges().block]
    return np.maximum(z, z[z > _ROUND_OFF * z.max()].min()) if z.max() > 0 else np.ones(z.size)


def _split(program: Program) -> tuple[list[Term], Program]:
    smooth = [term for term in program.terms if isinstance(term.function, SpectralTrace)]
    others = tuple(term for term in program.terms if not isinstance(term.function, SpectralTrace))
    return smooth, replace(program, terms=others)


def _is_convex(terms: list[Term]) -> bool:
    return all(term.function.is_convex for term in terms)
