"""A primal-dual interior-point method, for separable programs that are nearly linear.

There the optimum is almost a matching. One multiplier can rise and another fall with no change in
the dual, so first-order methods stall. Weights come from the primal side, so a far node keeps its
edge. Pairs are added by column generation.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...algebra.program import Program
from ...runtime.budget import Budget
from ..base import Solution, Solver, WarmStart
from ..separable.program import SeparableProgram, SeparableScope, with_coverage
from ..separable.working_set import WorkingSet
from ..structure import Structure
from .central_path import CentralPath

_MOST_STEPS = 100  # a safe cap for one working set, which usually takes 15 to 30
_SETTLED_ERROR = 1e-3  # at which the multipliers are good enough to choose pairs


class InteriorPoint(SeparableScope, Solver):
    """For separable programs without absolute values or entropy, strictly convex or not."""

    name, method = "interior_point", "a primal-dual interior-point method"
    reports_multipliers = True

    def limits(self, structure: Structure) -> Iterator[str]:
        yield from super().limits(structure)
        problem = SeparableProgram.of(structure.program)
        forms = (problem.edge, problem.degree, problem.total)
        if any(form.has("absolute") or form.has("entropy") for form in forms):
            yield "it takes neither Entropy nor absolute values about a centre"

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        problem = SeparableProgram.of(program)
        working = problem.start(start, budget)[1]
        done, solution = 0, None
        while len(working.pairs):
            path = CentralPath(problem, working.pairs, working.edge)
            # There is no warm start, so it pays to look for missing pairs early.
            for target in (_SETTLED_ERROR, 1e-5 * budget.tol, 1e-9 * budget.tol):
                while path.error > target and path.is_moving and path.steps < _MOST_STEPS:
                    path.step()
                    done += 1
                    budget.record(self.name, done, path.error)
                    if budget.iterations_left(done) <= 0:
                        break
                is_over = budget.iterations_left(done) <= 0
                if working.grow(problem.node_duals(path.multipliers)) and not is_over:
                    break
                if target < _SETTLED_ERROR or is_over:
                    found = self._certified(problem, path, working, is_over)
                    solution = found if solution is None or found.gap < solution.gap else solution
                    if solution.gap <= budget.tol or is_over:
                        return with_coverage(solution, working.candidates, budget, done)
            else:
                break
        return solution and with_coverage(solution, working.candidates, budget, done)

    def _certified(
        self, problem: SeparableProgram, path: CentralPath, working: WorkingSet, is_over: bool
    ) -> Solution:
        weights = path.weights()
        # A limit may have left out violated pairs, and the bound must count them.
        pairs, edge = (working.listed, working.listed_edge) if is_over else (path.pairs, path.edge)
        # Near the optimum no weight exceeds its ends' degrees, which limits the bound's round-off.
        degrees = path.pairs.node_sums(weights)
        room = 2 * np.where(problem.degree.log > 0, degrees, degrees.max() or np.inf)
        upper = np.minimum(edge.upper, np.minimum(*(room[ends] for ends in pairs.pairs)))
        edge = replace(edge, upper=np.maximum(upper, edge.lower))
        bound = problem.dual_value(pairs, edge, path.multipliers)
        return problem.solution(
            path.pairs, weights, path.multipliers, self.name, bound, path.least_size
        )
