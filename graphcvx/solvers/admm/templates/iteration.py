"""Douglas-Rachford splitting between the graphs' own terms and copies of their matrices."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import proxy

import numpy as np

from ....algebra.program import Program
from ....algebra.space import Point
from ....algebra.views import Matrix, edges
from ....arrays import Array
from ....linalg.anderson import Anderson
from ....runtime.budget import Budget
from ...base import Solution, WarmStart
from ...certificate import assess
from .copies import Rotated, copies_of
from .eigenvalues import EigenvalueDescent
from .graph_step import GraphStep
from .program import NAME, point_at
from .rays import best_scale

_RELAXATION = 1.6
_TUNE_EVERY, _CHECK_EVERY = 20, 100
_STIFFEST = 1e6
# Steps without halving the gap, before giving up: if a cone program would be quick, and if not.
_PATIENCE, _SMALL = {True: 600, False: 5000}, 60


class Splitting:
    """The state is one stack of matrices: each copy, plus its multiplier over rho."""

    def __init__(self, program: Program, start: WarmStart) -> None:
        self.program, space = program, program.space
        matrices: list[Matrix] = []
        self._copies = []
        for copy in copies_of(program):
            self._copies.append((copy, slice(len(matrices), len(matrices) + len(copy.matrices))))
            matrices += copy.matrices
        self._steps = [
            GraphStep(program, g, {k: m for k, m in enumerate(matrices) if m.graph == g})
            for g in range(len(space.supports))
        ]
        # Graphs of equal weights show the units of the matrices and of the objective.
        even = _even_point(program)
        sizes = assess(program, even)
        self._even_size = sizes.size + sizes.uncancelled
        self.unit = float(np.linalg.norm([Matrix(m.graph).apply(even) for m in matrices])) or 1.0
        self._first_rho = (self._even_size or 1.0) / self.unit**2
        point = even if start.point is None else start.point.on(space)
        self._state = np.array([matrix.apply(point) for matrix in matrices])
        self._copied = self._state.copy()
        self._after: Array | None = None
        self._mark: tuple[Array, Array] | None = None
        self.residual, self.n_steps = self.unit, 0
        #: Of the last certificate: the lower bound on the objective, and the worst violation.
        self.bound, self.violation = -np.inf, np.inf
        # The state is rho over its first guess.
        stiffness = start.states.get(NAME, 1.0 if start.point is None else 0.1)
        self._set_rho(self._first_rho * stiffness**0.5)
        #: Whether the steps have stopped shrinking, as they do between sets that do not meet.
        self.seems_infeasible = False
        self._descent: EigenvalueDescent | None = None
        (first, _), *others = self._copies
        if not others and isinstance(first, Rotated) and first.is_plain and first.radius != 0:
            stiffness = 2 * first.weight if first.radius is None else self._rho
            step, shift = self._steps[0], self._state[0]
            self._descent = EigenvalueDescent(step, first.free, shift, stiffness, first.radius)
            self._descending = self._descent.steps()
        elif start.point is not None:
            for copy, places in self._copies:
                self._state[places] += copy.slope(self._state[places]) / self._rho

    def checks(self, budget: Budget, aim: float) -> Iterator[Solution]:
        """Iterate, and yield a solution whenever its gap may have reached ``aim``, or it is time.

        It ends when the budget does, or when the gap stalls.
        """
        is_replaceable = budget.has_fallback and self.program.space.n <= _SMALL
        trigger, last_check, last_residual, mark = 100 * aim * self.unit, 0, np.inf, (np.inf, 0)
        while True:
            self._advance()
            is_over = budget.iterations_left(self.n_steps) <= 0
            is_due = self.n_steps >= last_check + _CHECK_EVERY
            if is_over or is_due or self.residual <= trigger:
                is_slow = is_due and not self._descent and self.residual > 0.8 * last_residual
                self.seems_infeasible |= is_slow
                found, last_check, last_residual = self.solution(), self.n_steps, self.residual
                budget.record(NAME, self.n_steps, found.gap)
                yield found
                mark = (found.gap, self.n_steps) if found.gap < mark[0] / 2 else mark
                has_stalled = self.n_steps - mark[1] > _PATIENCE[is_replaceable]
                if is_over or has_stalled or not 0 < self.residual < np.inf:
                    return
                # The gap falls with the residual, which costs nothing to watch.
                trigger = self.residual * np.clip(0.8 * aim / (found.gap or aim), 1e-3, 0.5)

    def solution(self, floor: float = 0.0) -> Solution:
        """Certify the last step's graphs, without the weights below ``floor`` times the largest."""
        rho, state = self._rho, self._state
        if self._descent:
            rho, state = self._descent.stiffness, self._descent.state()[None]
            self._copied[:] = self._copies[0][0].prox(state, 1 / rho)
        space, multipliers = self.program.space, rho * (state - self._copied)
        # A prox returns a point and a slope there, which give the conjugate of its function.
        bound = sum(copy.value(self._copied[places]) for copy, places in self._copies)
        bound, doubt, weights = bound - float(np.vdot(multipliers, self._copied)), 0.0, []
        for graph, step in enumerate(self._steps):
            price = np.zeros(len(step.support))
            for place, matrix in step.matrices.items():
                price += matrix.adjoint(space, multipliers[place])[edges(graph).block]
                bound += multipliers[place].trace() * (matrix.diagonal == "unit")
            value, its_doubt = step.dual_value(price)
            bound, doubt = bound + value, doubt + its_doubt
            weights.append(step.weights(floor, self._accuracy()))
        # Weights that fade together are never small beside each other.
        weights = [w * (w.max(initial=0.0) > 1e-12 * self.unit) for w in weights]
        point = point_at(self.program, weights)
        found = assess(self.program, point)
        self.bound, self.violation = bound - doubt, found.violation
        has_objective = self._even_size or found.size
        gap = found.gap(bound, doubt, self._even_size) if has_objective else found.violation
        kept = WarmStart(point=point, states={NAME: rho / self._first_rho})
        return Solution(point, found.objective, gap, NAME, kept)

    def _advance(self) -> None:
        if self._descent:
            if (error := next(self._descending, None)) is not None:
                self.residual, self.n_steps = max(error, 1e-15) * self.unit, self.n_steps + 1
                return
            # If the bound proved idle, the first state and rho serve better.
            if (rho := self._descent.stiffness) >= self._rho:
                self._state = self._descent.state()[None]
                self.seems_infeasible = rho > _STIFFEST * self._first_rho
            self._descent = None
            self._set_rho(max(rho, self._rho))
        if self.n_steps % _TUNE_EVERY == 0 and self._after is not None:
            self._tune()
        if self._after is not None:
            leap = self._anderson.next_input(self._state.ravel(), self._after.ravel())
            self._state = leap.reshape(self._state.shape)
        state, copied = self._state, self._copied
        for copy, places in self._copies:
            copied[places] = copy.prox(state[places], 1 / self._rho)
        change = 2 * copied
        change -= state
        for step in self._steps:
            step.run(change, self._accuracy())
        change -= copied
        self.residual = float(np.vdot(change, change)) ** 0.5
        change *= _RELAXATION
        change += state
        self._after, self.n_steps = change, self.n_steps + 1

    def _accuracy(self) -> float:
        """Return how well the graph step must balance the degrees."""
        return max(1e-3 * self.residual / self.program.space.n**0.5, 1e-14 * self.unit)

    def _tune(self) -> None:
        """Move rho towards the ratio of how far the multipliers and the copies have lately gone."""
        multipliers = self._rho * (self._state - self._copied)
        mark, self._mark = self._mark, (self._copied.copy(), multipliers)
        if mark is None:
            return
        moved = np.linalg.norm(self._copied - mark[0]) + 1e-15 * self.unit
        ratio = 2 * np.linalg.norm(multipliers - mark[1]) / moved / self._rho
        rho = self._rho * np.clip(ratio, 1e-2, 1e2) ** 0.5
        rho = np.clip(rho, 1e-5 * self._first_rho, _STIFFEST * self._first_rho)
        if not 0.5 < rho / self._rho < 2:  # a change costs the extrapolation its memory
            self._state = self._copied + multipliers / rho
            self._set_rho(float(rho))

    def _set_rho(self, rho: float) -> None:
        self._rho, size = rho, self._state.size
        for step in self._steps:
            step.set_rho(rho)
        # A plain step never lengthens the residual.
        vars(self).pop("_anderson", None)  # frees its memory first
        me = proxy(self)  # a cycle would keep every round's matrices until the next collection
        self._anderson = Anderson(size, lambda _: -me.residual, _memory(self.program, size))
        self._after = None


def _memory(program: Program, size: int) -> int:
    """Return how many steps to extrapolate from. Few pairs make for an easy problem."""
    space = program.space
    if size > 10_000 and max(map(len, space.supports)) < space.n**2 / 10:
        return 6
    return 24 if size < 500_000 else 12


def _even_point(program: Program) -> Point:
    """Return the best graphs whose weights are all equal, or else those of mean degree 1."""
    weights = []
    for graph, support in enumerate(program.space.supports):
        shape = np.full(len(support), support.n / (2 * len(support) or 1))
        scale = best_scale(program, graph, shape)
        weights.append(shape * (scale if 0 < scale < np.inf else 1.0))
    return point_at(program, weights)
