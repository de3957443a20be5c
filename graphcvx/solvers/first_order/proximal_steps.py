"""Proximal gradient steps with Barzilai-Borwein lengths and a non-monotone line search.

This is the scheme of SpaRSA (Wright, Nowak and Figueiredo, 2009). The prox is a whole program: all
the terms and constraints but the smooth function.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...algebra.pairdata import SparsePairs
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.support import Support
from ...algebra.views import edges
from ...arrays import Array
from ...runtime.budget import Budget
from ..base import COLD, Solution, Subsolver
from ..dual_ascent.solver import Ascent, DualAscent
from ..interior_point.reconstruction.solver import ReconstructionInteriorPoint
from ..separable.candidates import Candidates
from ..separable.program import SeparableProgram, why_not_separable
from ..separable.working_set import WorkingSet

_PROX_IMBALANCE = 1e-12  # the line search compares objectives, so the prox must be nearly exact
_MOST_SWEEPS = 100  # for one prox; after these, the router takes over
_ROUND_OFF = 1e-11  # the share by which a step may raise the objective, ten times that imbalance
_MOST_BACKTRACKS = 30  # each divides the step by 4, so that these cover 18 digits
_LEAST_STEP_RATIO = 0.7  # of the two Barzilai-Borwein lengths; under it, the short one is used


class Step(NamedTuple):
    """A weight for every allowed pair, and the value of the program's own terms there."""

    weights: Array
    cost: float


class Evaluation(NamedTuple):
    """A smooth function's value and gradient, and whatever else was found on the way."""

    value: float
    gradient: Array
    found: Any = None
    #: The curvature along each weight, up to a factor.
    metric: Any = 1.0


Smooth = TypeVar("Smooth", bound=Callable[[Array, Any], Evaluation])


class Proximal:
    """Solves one program again and again, plus a changing quadratic in the weights.

    A separable program goes straight to the sweeps of the dual ascent, from the last multipliers
    and without a certificate. Any other goes through the router.
    """

    def __init__(
        self, program: Program, budget: Budget, solve: Subsolver, solver: str = "auto"
    ) -> None:
        self._program, self.support = program, program.space.supports[0]
        self.budget, self._solve, self._solver = budget, solve, solver
        self._separable: SeparableProgram | None = None
        if solver in ("auto", DualAscent.name) and not why_not_separable(program):
            self._separable = SeparableProgram.of(program)
            self._edge = self._separable.edge.at(self.support)
        self._multipliers, self._n_edges = np.zeros(self.support.n + 1), len(self.support)

    def minimise(self, linear: Array, quadratic: Any, *more: Term) -> Step | None:
        """Add ``linear @ w + quadratic * w @ w``, and any ``more`` reconstruction losses.

        Returns None if the solvers fail or time is up.
        """
        if self._separable and not more and (step := self._by_sweeps(linear, quadratic)):
            return step
        solution = self.solution(linear, quadratic, *more)
        if solution is None or not solution.gap <= self.budget.tol:
            return None
        weights = self._spread(solution.point.space.supports[0], edges().apply(solution.point))
        if more:
            return self._with_cost(weights)
        return Step(weights, solution.objective - (linear + quadratic * weights) @ weights)

    def solution(self, linear: Array, quadratic: Any, *more: Term) -> Solution | None:
        """Return the same minimiser with its certificate, well within the caller's tolerance."""
        squares = SparsePairs(self.support, quadratic) if np.ndim(quadratic) else quadratic
        form = Separable(linear=SparsePairs(self.support, linear), quadratic=squares)
        program = replace(self._program, terms=(*self._program.terms, Term(form, edges()), *more))
        # Even when time is up, one step must certify what has been found.
        left = max(self.budget.seconds_left, 1.0)
        budget = Budget(self.budget.tol / 10, time_limit=left if left < np.inf else None)
        if more:  # a slower solver is not worth waiting for, as plain steps can take over
            budget.tol /= 100
            return self._solve(program, ReconstructionInteriorPoint.name, budget, COLD)
        return self._solve(program, self._solver, budget, COLD)

    def _by_sweeps(self, linear: Array, quadratic: Any) -> Step | None:
        problem, own = self._separable, self._edge
        assert problem is not None
        edge = replace(own, linear=own.linear + linear, quadratic=own.quadratic + quadratic)
        if not np.all(edge.quadratic + edge.entropy > 0):
            return None
        # Where few pairs were edges at the last step, the sweeps can leave out most.
        working = None
        if 4 * max(self._n_edges, 10 * self.support.n) < len(self.support):
            working = WorkingSet(
                Candidates(self.support), edge, problem.node_duals(self._multipliers)
            )
        while True:
            ascent = Ascent(
                problem, *((working.pairs, working.edge) if working else (self.support, edge))
            )
            is_met = (
                ascent.run(self._multipliers, _PROX_IMBALANCE, _MOST_SWEEPS, Budget(), 0)[0]
                <= _PROX_IMBALANCE
            )
            if is_met and not (working and working.grow(problem.node_duals(self._multipliers))):
                break
            if not is_met:
                self._multipliers[:] = 0.0
                if working is None:
                    return None
                working = None
        return self._with_cost(self._spread(*ascent.graph(self._multipliers)))

    def _with_cost(self, weights: Array) -> Step:
        problem, own = self._separable, self._edge
        assert problem is not None
        self._n_edges, degrees = int(np.count_nonzero(weights)), self.support.node_sums(weights)
        cost = own.value(weights) + problem.degree.value(degrees)
        return Step(weights, cost + problem.total.value(degrees.sum(keepdims=True)))

    def _spread(self, pairs: Support, weights: Array) -> Array:
        return SparsePairs(pairs, weights).at(self.support)


class Descent(Generic[Smooth]):
    """Lowers a smooth function plus a program, by steps of Barzilai and Borwein's length.

    A step must improve on the worst of the last ``memory`` objectives, so with 1 they never rise.
    The start need not be feasible: the first step is always taken. ``smooth`` is also given
    what it found at the present weights.
    """

    def __init__(self, proximal: Proximal, smooth: Smooth, start: Array, memory: int = 1) -> None:
        self._proximal, self.smooth = proximal, smooth
        self.weights, self.evaluation = start, smooth(start, None)
        self.cost = np.inf
        #: The last step minimised the program plus ``curvature / 2 * ||w - centre||**2``.
        self.centre, self.curvature = start, 0.0
        #: The norm of the gradient mapping times that of the weights: 0 at a stationary point.
        self.residual = np.inf
        #: Whether the solvers could not take a step, as opposed to finding none that helps.
        self.has_failed = False
        self._recent = deque([np.inf], maxlen=memory)
        self._recent_high: deque[float] = deque(maxlen=5)
        self._next = (
            4
            * float(
                np.linalg.norm(self.evaluation.gradient / self.evaluation.metric)
                / np.linalg.norm(start)
            )
            or 1.0
        )

    @property
    def objective(self) -> float:
        return self.evaluation.value + self.cost

    def step(self) -> bool:
        """Take one step, or tell that none helps."""
        curvature, slack = self._next, _ROUND_OFF * (abs(self.evaluation.value) + abs(self.cost))
        for _ in range(_MOST_BACKTRACKS):
            centre = self.weights - self.evaluation.gradient / (curvature * self.evaluation.metric)
            if (step := self._proposal(curvature)) is None:
                self.has_failed = True
                return False
            evaluation, move = (
                self.smooth(step.weights, self.evaluation.found),
                step.weights - self.weights,
            )
            length = self._length(move)
            if (
                evaluation.value + step.cost
                <= max(self._recent) + slack - 1e-4 * curvature * length
            ):
                break
            if self._proximal.budget.seconds_left <= 0:
                return False
            curvature *= 4
        else:
            return False
        estimate = self._estimate_curvature(move, evaluation.gradient - self.evaluation.gradient)
        self._next = max(estimate, curvature / 64) if estimate else curvature / 2
        self.weights, self.cost, self.evaluation = step.weights, step.cost, evaluation
        self.centre, self.curvature = centre, curvature
        self.residual = curvature * np.sqrt(length * self._length(self.weights))
        self._recent.append(self.objective)
        return True

    def _proposal(self, curvature: float) -> Step | None:
        each = curvature * self.evaluation.metric
        return self._proximal.minimise(self.evaluation.gradient - each * self.weights, each / 2)

    def _length(self, move: Array) -> float:
        """Return the square of a move's length, in the metric of the steps."""
        return float(self.evaluation.metric * move @ move)

    def _estimate_curvature(self, move: Array, change: Array) -> float:
        """Estimate the curvature, by the adaptive rule of Frassoldati, Zanni and Zanghirati."""
        if not (product := float(move @ change)) > 0:
            return 0.0
        # The part of the change that the bounds and the total cancel says nothing of the curvature
        # along feasible directions.
        inverse_metric = (move != 0) / self.evaluation.metric
        projected = change - inverse_metric @ change / inverse_metric.sum()
        low = product / float(self.evaluation.metric * move @ move)
        self._recent_high.append(high := max(float(inverse_metric @ projected**2) / product, low))
        return max(self._recent_high) if low < _LEAST_STEP_RATIO * high else low

    def switch_if_lower(self, smooth: Smooth) -> bool:
        """Go on with another smooth function, provided that it is lower at the present weights."""
        evaluation = smooth(self.weights, self.evaluation.found)
        if is_lower := evaluation.value < self.evaluation.value:
            self.smooth, self.evaluation = smooth, evaluation
            self._recent.append(self.objective)
        return is_lower
