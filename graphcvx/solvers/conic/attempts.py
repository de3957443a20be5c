"""Runs back ends and scalings until an answer, with exact zeros, passes the certificate."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import Point
from ...algebra.views import edges
from ...runtime.budget import Budget
from ..base import Finding, Infeasible, Solution, Unbounded, WarmStart
from ..certificate import CANCELLED_SHARE, assess
from ..scaling import Scaling
from ..zeros import NOISE, ZERO_LEVELS, Zeros, likely_zeros
from .backends import ConeProgram, Iterate
from .model import ConicModel, dense
from .size import Size

# What to ask of a back end, in multiples of tol. SCS resumes, so asking in steps wastes nothing.
_ACCURACIES = {"clarabel": (2e-3, 1e-5), "scs": (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)}
# The guessed scaling, and a safe cap of two more that are taken from the answers.
_SCALINGS_PER_BACKEND = 3


class Attempts:
    """The conic solves of one program."""

    def __init__(self, program: Program, budget: Budget) -> None:
        self._program, self._budget = program, budget
        self._best: Solution | None = None
        self._opaque = (
            ConicModel(replace(program, terms=())).opaque_values
            if program.opaque
            else _no_opaque_values
        )
        self._use(Scaling.guess(program, self._opaque))

    def users_size(self) -> Size:
        return self._model.users_size()

    def run(self, backends: list[str]) -> Solution | None:
        """Return the first certified solution, or else the best one."""
        if not self._model.problem.variables():
            return self._empty_graph(backends[0])
        first_verdict: Exception | None = None
        for backend in backends:
            for _ in range(_SCALINGS_PER_BACKEND):
                before = self._best
                try:
                    self._solve(backend)
                except (Infeasible, Unbounded) as failure:
                    # Units that are far off can give a false verdict, so it must come twice.
                    if first_verdict is not None:
                        raise
                    first_verdict, answer = failure, self._program.space.zeros()
                else:
                    if self._best and (self._best.gap <= self._budget.tol or self._best.cut_short):
                        return self._best
                    if self._best is None or self._best is before:
                        break
                    answer = self._best.point  # it shows the scale better than the guess did
                self._use(Scaling.from_answer(self._program, self._opaque, answer))
        if first_verdict is not None:
            raise first_verdict
        return self._best

    def _use(self, scaling: Scaling) -> None:
        self._scaling = scaling
        self._model = ConicModel(self._program, scaling, self._budget.needs_multipliers)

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
        model, tol = self._model, self._budget.tol
        duals = cones.assign(iterate)
        restart, of_code = WarmStart(model.multipliers(duals)), model.code_multipliers(duals)
        bound, bound_error = (model.objective_unit * value for value in cones.lower_bound(iterate))

        def certify(model: ConicModel, point: Point, zeros: Zeros) -> Solution:
            point = self._zeroed(point, zeros)
            assessment = assess(self._program, point) + model.assess_opaque(point)
            least_size = abs(assessment.objective) or CANCELLED_SHARE * model.size
            extras = {key: dense(x.value) for key, x in model.extras.items() if x.value is not None}
            gap = assessment.gap(bound, bound_error, least_size)
            return Solution(
                point, assessment.objective, gap, cones.backend, restart, extras, of_code
            )

        point, solutions = model.read(), []
        # If an interior-point method stalls, entries below the square root of its barrier
        # parameter cannot be told from 0.
        resolution = (
            10 * np.sqrt(abs(iterate.s @ iterate.y) / (iterate.s.size or 1)) * iterate.exhausted
        )
        noise = float(np.clip(resolution, NOISE, ZERO_LEVELS[0]))
        choices = list(likely_zeros(point, self._scaling.units, noise))
        for zeros in choices:
            solutions.append(certify(model, point, zeros))
            if solutions[-1].gap <= tol:
                break
        if len(solutions) > 1 and solutions[-1].gap <= tol and self._budget.seconds_left > 0:
            # Zeroing upset a constraint. Held at 0 from the start, those entries may not.
            refit = self._refit(choices[0], cones.backend)
            solutions.insert(0, certify(refit, refit.read(), choices[0]))
            return solutions[0] if solutions[0].gap <= tol else solutions[-1]
        return min(solutions, key=lambda solution: solution.gap)

    def _zeroed(self, point: Point, zeros: Zeros) -> Point:
        """Return ``point`` with the flagged entries at 0, and inside its edge bounds."""
        values = {block: np.where(zeros[block], 0.0, x) for block, x in point.values.items()}
        for graph, support in enumerate(point.space.supports):
            block, form = edges(graph).block, self._program.form(edges(graph)).at(support)
            values[block] = np.clip(values[block], form.lower, form.upper)
        return point.updated(values)

    def _refit(self, zeros: Zeros, backend: str) -> ConicModel:
        """Solve again with the flagged weights held at 0."""
        terms = list(self._program.terms)
        for view in map(edges, range(len(self._program.space.supports))):
            room = np.where(zeros[view.block], 0.0, np.inf)
            terms.append(Term(Separable(lower=-room, upper=room), view))
        space = self._program.space
        program = replace(self._program, terms=tuple(term.at(space) for term in terms))
        model = ConicModel(program, self._scaling)
        cones = ConeProgram(model.problem, backend, model.size / model.objective_unit)
        iterate = cones.run(1e-3 * self._budget.tol, self._budget, 0, None)
        cones.assign(replace(iterate, x=np.nan_to_num(iterate.x)))
        return model

    def _empty_graph(self, backend: str) -> Solution:
        origin = self._program.space.zeros()
        assessment = assess(self._program, origin) + self._model.assess_opaque(origin)
        if assessment.violation > self._budget.tol:
            raise Infeasible(Finding("no pair may be an edge"))
        return Solution(origin, assessment.objective, assessment.violation, backend)


def _no_opaque_values(point: Point) -> list[float]:
    return []
