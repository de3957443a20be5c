"""A primal-dual interior-point method with column generation, for the reconstruction loss.

After each step on the working set, the most violated of all other pairs join it, and those on their
way to 0 leave it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....algebra.pairdata import extent, without_exceptions
from ....algebra.program import Program
from ....algebra.space import Point, Space
from ....algebra.views import edges
from ....arrays import Array
from ....runtime.budget import Budget
from ....runtime.threads import blas_for
from ...base import Need, Solution, Solver, WarmStart
from ...certificate import CANCELLED_SHARE, assess
from ...separable.program import SeparableProgram, SeparableScope
from ...structure import ENTRYWISE, Kind, Structure

_MOST_STEPS = 300  # a safe cap; a solve usually takes 10 to 70
_MOST_IDLE_STEPS = 10  # in a row, that neither add a pair nor halve the gap
_BYTES_PER_PAIR = 700  # for its column in the table of unknowns, and the directions


class ReconstructionInteriorPoint(SeparableScope, Solver):
    """An interior-point method for ``Reconstruction``, plus terms on single edges and degrees.

    Its public name, "proximal_newton", refers to the small proximal term in its Newton steps.
    """

    name, method = "proximal_newton", "an interior-point method, with column generation"
    takes, needs = ENTRYWISE | {Kind.RECONSTRUCTION, Kind.SHORTFALL}, Kind.RECONSTRUCTION

    def limits(self, structure: Structure) -> Iterator[str]:
        yield from super().limits(structure)
        problem = SeparableProgram.of(structure.program)
        if problem.edge.has("entropy") or problem.edge.has("log"):
            yield "Entropy makes every pair an edge"
        if any(f.has("absolute") or f.has("entropy") for f in (problem.degree, problem.total)):
            yield "it takes no absolute value or entropy of the degrees"

    def memory(self, structure: Structure) -> Need:
        problem, n = SeparableProgram.of(structure.program), structure.n_nodes
        size = sum(len(term.view.left) for term in structure[Kind.RECONSTRUCTION]) + 2
        pairs = len(problem.support)
        if extent(without_exceptions(problem.edge.lower))[1] <= 0:  # else every pair is an edge
            pairs = min(pairs, (10 + 4 * min(size, 30)) * n)
        needed = _BYTES_PER_PAIR * pairs + 8 * n * size * (20 + min(size, 48))
        return Need(needed, f"working on {pairs:,} pairs")

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        with blas_for(program.space.n):
            return self._solve(program, budget)

    def _solve(self, program: Program, budget: Budget) -> Solution | None:
        from .column_generation import ColumnGeneration
        from .formulation import Formulation
        from .path import Path

        points = np.vstack(_signals(program)).T.copy()
        generation = ColumnGeneration(
            points, program.form(edges()), program.space.supports[0], budget
        )
        near = generation.nearest(count := min(3 + points.shape[1], 16))
        problem = Formulation(program, points, near)
        path, best, idle = Path(problem, near, budget), None, 0
        # A small problem holds all its pairs, and generates none unless it has dropped some.
        is_whole = len(near) == len(program.space.supports[0])
        entering, violations = near & ~near, np.zeros(near.n)
        for done in range(1, _MOST_STEPS + 1):
            is_stuck = not path.step() > 1e-8
            per_node = max(count // 2, len(path.pairs) // (8 * near.n))
            if not is_whole:
                entering, violations = generation.entering(path.y, path.pairs, per_node)
            is_over = budget.iterations_left(done) <= 0
            is_last = is_stuck or is_over or done == _MOST_STEPS
            budget.record(self.name, done, error := max(path.error, path.infeasibility))
            if error <= budget.tol or is_last:
                pairs, weights = path.graph()
                point = Point(Space((pairs,)), {edges().block: weights})
                # An optimal graph is taken to have about these degrees.
                degrees = pairs.node_sums(weights)
                usual = problem.least_size / CANCELLED_SHARE
                assessment = replace(assess(program, point), uncancelled=usual)
                degrees = np.maximum(degrees, degrees.mean())
                gap = assessment.gap(path.bound(degrees), violations @ degrees)
                idle = 0 if len(entering) or best is None or gap < best.gap / 2 else idle + 1
                if best is None or gap < best.gap:
                    best = Solution(point, assessment.objective, gap, self.name)
                if gap <= budget.tol or is_last or idle == _MOST_IDLE_STEPS:
                    break
            if not is_whole or best:
                path.exchange(entering)
                is_whole = False
        return best and replace(best, cut_short=is_over)


def _signals(program: Program) -> list[Array]:
    """Return each loss's X, scaled so that the loss is |X L|**2 / 2."""
    losses = Structure(program)[Kind.RECONSTRUCTION]
    return [np.sqrt(2 * term.weight) * term.view.left for term in losses]
