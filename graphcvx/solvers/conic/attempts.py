"""Runs back ends and scalings until an answer, with exact zeros, passes the certificate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...algebra.program import Program
from ...algebra.space import Point
from ...algebra.views import edges
from ..base import Budget, Finding, Infeasible, Solution, Unbounded
from ..certificate import CANCELLED_SHARE, assess
from .backends import ConeProgram, Iterate
from .model import ConicModel
from .scaling import Scaling

# What to ask of a back end, in multiples of tol. SCS resumes, so asking in steps wastes nothing.
_ACCURACIES = {"clarabel": (2e-3, 1e-5), "scs": (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)}
# Entries below these multiples of their unit are tried as zeros, the boldest first.
_ZERO_LEVELS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 0.0)
_SCALINGS_PER_BACKEND = 3


class Attempts:
    """The conic solves of one program."""

    def __init__(self, program: Program, budget: Budget) -> None:
        self._program, self._budget = program, budget
        self._best: Solution | None = None
        self._opaque = (
            ConicModel(replace(program, terms=())).opaque_values if program.opaque else _none
        )
        self._use(Scaling.guess(program, self._opaque))

    @property
    def opaque_cone_order(self) -> int:
        return self._model.opaque_cone_order()

    def run(self, backends: list[str]) -> Solution | None:
        """Return the first certified solution, or else the best one."""
        if not self._model.problem.variables():
            return self._empty_graph(backends[0])
        claim: Exception | None = None
        for backend in backends:
            for _ in range(_SCALINGS_PER_BACKEND):
                before = self._best
                try:
                    self._solve(backend)
                except (Infeasible, Unbounded) as failure:
                    # Units that are far off can fake either verdict, so it must come twice.
                    if claim is not None:
                        raise
                    claim, answer = failure, self._program.space.zeros()
                else:
                    if self._best and (self._best.gap <= self._budget.tol or self._best.cut_short):
                        return self._best
                    if self._best is None or self._best is before:
                        break
                    answer = self._best.point  # it shows the scale better than the guess did
                self._use(Scaling.from_answer(self._program, self._opaque, answer))
        if claim is not None:
            raise claim
        return self._best

    def _use(self, scaling: Scaling) -> None:
        self._scaling, self._model = scaling, ConicModel(self._program, scaling)

    def _solve(self, backend: str) -> None:
        model, budget = self._model, self._budget
        cones = ConeProgram(model.problem, backend, model.size / model.objective_unit)
        iterate, done = None, 0
        for accuracy in _ACCURACIES[backend]:
            iterate = cones.run(accuracy * budget.tol, budget, done, iterate)
            done += iterate.iterations
            if iterate.verdict == "infeasible":
                raise Infeasible(Finding("no graph satisfies them all"))
            if iterate.verdict == "unbounded":
                raise Unbounded(Finding("it falls without limit"))
            if not np.isfinite(iterate.x).all():
                return
            solution = self._certified(cones, iterate)
            budget.record(backend, done, solution.gap)
            if self._best is None or solution.gap < self._best.gap:
                self._best = solution
            if budget.iterations_left(done) <= 0:
                self._best = replace(self._best, cut_short=True)
            if solution.gap <= budget.tol or self._best.cut_short or iterate.exhausted:
                return

    def _certified(self, cones: ConeProgram, iterate: Iterate) -> Solution:
        """Zero as many small weights as the certificate allows."""
        model, solutions = self._model, []
        cones.assign(iterate)
        bound, doubt = (model.objective_unit * value for value in cones.lower_bound(iterate))
        extras = {key: np.array(x.value) for key, x in model.extras.items() if x.value is not None}
        for point in self._with_exact_zeros(model.read()):
            assessment, least_size = assess(self._program, point) + model.assess_opaque(point), 0.0
            if not assessment.size:
                # Every term may vanish at the empty graph, which leaves only their size elsewhere.
                least_size = abs(assessment.objective) or CANCELLED_SHARE * model.size
            gap = assessment.gap(bound, doubt, least_size)
            solutions.append(Solution(point, assessment.objective, gap, cones.backend, {}, extras))
            if gap <= self._budget.tol:
                break
        return min(solutions, key=lambda solution: solution.gap)

    def _with_exact_zeros(self, point: Point) -> Iterator[Point]:
        """Yield ``point`` inside its edge bounds, with ever fewer of its small entries set to 0."""
        for level in _ZERO_LEVELS:
            values = {
                block: np.where(np.abs(x) <= level * self._scaling.units[block], 0.0, x)
                for block, x in point.values.items()
            }
            for graph, support in enumerate(point.space.supports):
                block, form = edges(graph).block, self._program.form(edges(graph)).at(support)
                values[block] = np.clip(values[block], form.lower, form.upper)
            yield point.updated(values)

    def _empty_graph(self, backend: str) -> Solution:
        origin = self._program.space.zeros()
        assessment = assess(self._program, origin) + self._model.assess_opaque(origin)
        if assessment.violation > self._budget.tol:
            raise Infeasible(Finding("no pair may be an edge"))
        return Solution(origin, assessment.objective, assessment.violation, backend)


def _none(point: Point) -> list[float]:
    return []
