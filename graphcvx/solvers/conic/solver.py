"""Chooses a back end, and turns its answer into a certified graph with exact zeros."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...algebra.program import Program
from ...algebra.space import Point
from ...algebra.support import Array
from ...algebra.views import View, edges
from ...errors import TooLargeError
from ...runtime import memory_shortfall
from ..base import Budget, Finding, Infeasible, Refusal, Solution, Unbounded
from ..certificate import CANCELLED_SHARE, assess
from .scaling import Scaling

if TYPE_CHECKING:
    from .backends import ConeProgram, Iterate
    from .model import ConicModel

_BYTES_PER_NONZERO = 300
_LARGEST_CLARABEL_CONE = 20
# Weights below these multiples of their unit are tried as zeros, the boldest first.
_ZERO_LEVELS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 0.0)


@dataclass(frozen=True)
class Conic:
    """``name`` is a back end, or "cvxpy" to choose one by the cones."""

    name: str

    def refusals(self, program: Program) -> list[Refusal]:
        order = _cone_order(program)
        nonzeros = sum(term.view.nonzeros(program.space) for term in program.merged)
        needed = _BYTES_PER_NONZERO * (nonzeros + order**2)
        if self.name == "clarabel":
            needed += _clarabel_bytes(order)
        shortfall = memory_shortfall(needed)
        return [Refusal(f"its cone program {shortfall}", too_large=True)] if shortfall else []

    def describe(self, program: Program) -> str:
        if program.opaque and self.name == "cvxpy":
            return "cvxpy (the conic route, to clarabel or scs by the cones that Custom needs)"
        return f"cvxpy (the conic route, to {self.backends(_cone_order(program))[0]})"

    def backends(self, order: int) -> list[str]:
        """Return the back ends to try in turn, given the largest semidefinite cone."""
        if self.name != "cvxpy":
            return [self.name]
        if order <= _LARGEST_CLARABEL_CONE:
            return ["clarabel", "scs"]
        fits = not memory_shortfall(4 * _clarabel_bytes(order))
        return ["scs", "clarabel"] if fits else ["scs"]

    def solve(
        self, program: Program, budget: Budget, start: Mapping[View, Array]
    ) -> Solution | None:
        from .model import ConicModel

        scaling = Scaling.guess(program)
        model = ConicModel(program, scaling)
        order = max(_cone_order(program), model.opaque_cone_order())
        if self.name == "clarabel" and (shortfall := memory_shortfall(_clarabel_bytes(order))):
            raise TooLargeError(f'Clarabel {shortfall} for this cone. Use solver="scs".')
        best = None
        for backend in self.backends(order):
            for _ in range(2):
                solution = _solve_model(program, model, scaling, backend, budget)
                if solution is None:
                    break
                if solution.gap <= budget.tol or solution.cut_short:
                    return solution
                if best is not None and solution.gap >= best.gap:
                    break
                # A rough answer shows the scale better than the guess did.
                best, scaling = solution, Scaling.from_answer(program, solution.point)
                model = ConicModel(program, scaling)
        return best


def _clarabel_bytes(order: int) -> int:
    """Clarabel holds a dense block for each semidefinite cone."""
    return 5 * order**4


def _cone_order(program: Program) -> int:
    return max((term.function.cone_order(program.space.n) for term in program.merged), default=0)


def _solve_model(
    program: Program, model: ConicModel, scaling: Scaling, backend: str, budget: Budget
) -> Solution | None:
    from .backends import ConeProgram

    if not model.problem.variables():
        origin = program.space.zeros()
        assessment = assess(program, origin) + model.assess_opaque(origin)
        if assessment.violation > budget.tol:
            raise Infeasible(Finding("no pair may be an edge"))
        return Solution(origin, assessment.objective, assessment.gap(assessment.objective), backend)
    cones = ConeProgram(model.problem, backend)
    best, iterate, done = None, None, 0
    # SCS resumes from its last iterate, so asking it for more accuracy in steps wastes nothing.
    for accuracy in (1e-3,) if backend == "clarabel" else (1e-1, 1e-2, 1e-3, 1e-4):
        iterate = cones.run(accuracy * budget.tol, budget, done, iterate)
        done += iterate.iterations
        cut_short = budget.iterations_left(done) <= 0
        if iterate.status == "infeasible":
            raise Infeasible(Finding("no graph satisfies them all"))
        if iterate.status == "unbounded":
            raise Unbounded(Finding("the objective falls without limit"))
        if iterate.status or not np.isfinite(iterate.x).all():
            break
        solution = _certified(program, model, scaling, cones, iterate, budget.tol)
        budget.record(backend, done, solution.gap)
        if best is None or solution.gap < best.gap:
            best = replace(solution, cut_short=cut_short)
        if best.gap <= budget.tol or cut_short or iterate.exhausted:
            break
    return best


def _certified(
    program: Program,
    model: ConicModel,
    scaling: Scaling,
    cones: ConeProgram,
    iterate: Iterate,
    tol: float,
) -> Solution:
    """Zero as many small weights as the certificate allows."""
    cones.assign(iterate)
    bound, doubt = (model.objective_unit * value for value in cones.lower_bound(iterate))
    extras = {
        key: np.array(variable.value)
        for key, variable in model.extras.items()
        if variable.value is not None
    }
    solutions = []
    for point in _with_exact_zeros(program, model.read(), scaling):
        assessment = assess(program, point) + model.assess_opaque(point)
        # Where every term vanishes at the optimum, only their size elsewhere is left to go by.
        least_size = 0.0 if assessment.size else CANCELLED_SHARE * model.size
        gap = assessment.gap(bound, doubt, least_size)
        solutions.append(Solution(point, assessment.objective, gap, cones.backend, extras=extras))
        if gap <= tol:
            break
    return min(solutions, key=lambda solution: solution.gap)


def _with_exact_zeros(program: Program, point: Point, scaling: Scaling) -> Iterator[Point]:
    """Yield ``point`` inside its edge bounds, with ever fewer of its small weights set to 0."""
    for level in _ZERO_LEVELS:
        values = {}
        for graph, support in enumerate(program.space.supports):
            block, form = edges(graph).block, program.form(edges(graph)).at(support)
            small = np.abs(point[block]) <= level * scaling.units[block]
            values[block] = np.clip(np.where(small, 0.0, point[block]), form.lower, form.upper)
        yield point.updated(values)
