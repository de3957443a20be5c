"""The ADMM iteration for template and commutator terms.

Each such term acts, through its prox, on a copy of a shift matrix. The other step, the graph step,
finds the graph nearest to the copies under its terms on edges and degrees.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....algebra.program import Program
from ....algebra.space import Point
from ....algebra.views import Matrix, edges
from ....arrays import Array
from ....runtime.budget import Budget
from ...base import Solution, WarmStart
from ...certificate import assess
from ..loop import ADMM, OVER_RELAXATION, Settings
from .copies import Rotated, copies_of
from .eigenvalues import EigenvalueDescent
from .graph_step import GraphStep
from .program import NAME, point_at
from .rays import best_scale

_BALANCE_EVERY = 20
# The certificate costs several iterations, so this keeps its share of the time small.
_CHECK_EVERY = 100
# Safe limits on rho, over its first guess. On an infeasible problem it would grow for ever.
_MIN_RHO = 1e-5
_MAX_RHO = 1e6
# Iterations without halving the gap, before giving up. The second applies where the conic route
# can take over and would be quick, which is up to the given number of nodes.
_PATIENCE = 5000
_PATIENCE_WITH_FALLBACK = 600
_MAX_NODES_FOR_FALLBACK = 60


class TemplateIteration(ADMM):
    """The state is a stack of n x n matrices, one for each matrix that a term has a copy of."""

    def __init__(self, program: Program, start: WarmStart, budget: Budget) -> None:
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
        uniform = _uniform_point(program)
        sizes = assess(program, uniform)
        self._uniform_size = sizes.size + sizes.uncancelled
        self.unit = float(np.linalg.norm([Matrix(m.graph).apply(uniform) for m in matrices])) or 1.0
        self._first_rho = (self._uniform_size or 1.0) / self.unit**2
        point = uniform if start.point is None else start.point.on(space)
        state = np.array([matrix.apply(point) for matrix in matrices])
        self.z = state.copy()
        #: The copies and the multipliers when rho was last balanced.
        self._at_last_balancing: tuple[Array, Array] | None = None
        #: Of the last certificate: the lower bound on the objective, and the worst violation.
        self.bound, self.violation = -np.inf, np.inf
        #: Whether the steps have stopped shrinking, as they do between sets that do not meet.
        self.seems_infeasible = False
        can_fall_back = budget.has_fallback and space.n <= _MAX_NODES_FOR_FALLBACK
        settings = Settings(
            NAME,
            OVER_RELAXATION,
            _anderson_memory(program, state.size),
            patience=_PATIENCE_WITH_FALLBACK if can_fall_back else _PATIENCE,
            check_every=_CHECK_EVERY,
            record_every=np.inf,
            max_reduction=1e3,
            min_residual=0.0,
        )
        # An earlier solve leaves its last rho over its first guess. Start halfway between them.
        relative_rho = start.states.get(NAME, 1.0 if start.point is None else 0.1)
        super().__init__(settings, state, self._first_rho * relative_rho**0.5)
        self.residual = 1.0
        self._descent: EigenvalueDescent | None = None
        (first, _), *others = self._copies
        if not others and isinstance(first, Rotated) and first.is_plain and first.radius != 0:
            rho = 2 * first.weight if first.radius is None else self.rho
            step = self._steps[0]
            self._descent = EigenvalueDescent(step, first.free, state[0], rho, first.radius)
            self._descent_errors = self._descent.steps()
        elif start.point is not None:
            for copy, places in self._copies:
                state[places] += copy.gradient(state[places]) / self.rho

    def solutions(self, budget: Budget, tol: float) -> Iterator[Solution]:
        """Yield the solution at each check, and watch for signs that the problem is infeasible."""
        last_check, last_residual = 0, np.inf
        for found in self.checks(budget, tol, first_check=100 * tol):
            if self.n_iter >= last_check + _CHECK_EVERY and not self._descent:
                self.seems_infeasible |= self.residual > 0.8 * last_residual
            last_check, last_residual = self.n_iter, self.residual
            yield found

    def step(self) -> None:
        """Take a step of the quasi-Newton method while it makes progress, and then of ADMM."""
        if descent := self._descent:
            if (error := next(self._descent_errors, None)) is not None:
                self.residual = max(error, 1e-15)
                return
            self._descent = None
            if descent.rho >= self.rho:
                self.seems_infeasible = descent.rho > _MAX_RHO * self._first_rho
                self.restart(descent.state()[None], descent.rho)
            else:  # the bound proved inactive, so the first state and rho serve better
                self.restart(self.state, self.rho)
        super().step()

    def prox_f(self, state: Array) -> Array:
        for copy, places in self._copies:
            self.z[places] = copy.prox(state[places], 1 / self.rho)
        return self.z

    def prox_g(self, target: Array) -> Array:
        for step in self._steps:
            step.run(target, self._accuracy())
        return target

    def relative_residual(self, difference: Array) -> float:
        return self.step_length / self.unit

    def imbalance(self) -> float:
        """Compare how far the multipliers and the copies have moved since the last balancing."""
        if not self.n_iter or self.n_iter % _BALANCE_EVERY:
            return 1.0
        multipliers = self.rho * self.u
        before, self._at_last_balancing = self._at_last_balancing, (self.z.copy(), multipliers)
        if before is None:
            return 1.0
        primal = np.linalg.norm(multipliers - before[1]) / self.rho
        dual = np.linalg.norm(self.z - before[0]) + 1e-15 * self.unit
        # Rho is multiplied by the square root of the result.
        limits = np.square(np.array([_MIN_RHO, _MAX_RHO]) * self._first_rho / self.rho)
        return float(np.clip(2 * primal / dual, *limits))

    def set_rho(self, rho: float) -> None:
        super().set_rho(rho)
        for step in self._steps:
            step.set_rho(rho)

    def certify(self, floor: float = 0.0) -> Solution:
        """Certify the last step's graphs, without the weights below ``floor`` times the largest."""
        rho, state = self.rho, self.state
        if self._descent:
            rho, state = self._descent.rho, self._descent.state()[None]
            self.z[:] = self._copies[0][0].prox(state, 1 / rho)
        space, multipliers = self.program.space, rho * (state - self.z)
        # A prox returns a point and a subgradient there, which give the conjugate of its function.
        bound = sum(copy.value(self.z[places]) for copy, places in self._copies)
        bound, bound_error, weights = bound - float(np.vdot(multipliers, self.z)), 0.0, []
        for graph, step in enumerate(self._steps):
            cost = np.zeros(len(step.support))
            for place, matrix in step.matrices.items():
                cost += matrix.adjoint(space, multipliers[place])[edges(graph).block]
                bound += multipliers[place].trace() * (matrix.diagonal == "unit")
            value, error = step.dual_value(cost)
            bound, bound_error = bound + value, bound_error + error
            weights.append(step.weights(floor, self._accuracy()))
        # If all the weights tend to 0, none is small beside the largest, so use the unit.
        weights = [w * (w.max(initial=0.0) > 1e-12 * self.unit) for w in weights]
        point = point_at(self.program, weights)
        found = assess(self.program, point)
        self.bound, self.violation = bound - bound_error, found.violation
        has_objective = self._uniform_size or found.size
        gap = (
            found.gap(bound, bound_error, self._uniform_size) if has_objective else found.violation
        )
        restart = WarmStart(point=point, states={NAME: rho / self._first_rho})
        return Solution(point, found.objective, gap, NAME, restart)

    def _accuracy(self) -> float:
        """Return how closely the graph step must match the degrees to their multipliers."""
        return self.unit * max(1e-3 * self.residual / self.program.space.n**0.5, 1e-14)


def _anderson_memory(program: Program, size: int) -> int:
    """Return how many past steps to combine: fewer if they are large, or the support is sparse."""
    space = program.space
    if size > 10_000 and max(map(len, space.supports)) < space.n**2 / 10:
        return 6
    return 24 if size < 500_000 else 12


def _uniform_point(program: Program) -> Point:
    """Return the best graphs whose weights are all equal, or else those of mean degree 1."""
    weights = []
    for graph, support in enumerate(program.space.supports):
        shape = np.full(len(support), support.n / (2 * len(support) or 1))
        scale = best_scale(program, graph, shape)
        weights.append(shape * (scale if 0 < scale < np.inf else 1.0))
    return point_at(program, weights)
