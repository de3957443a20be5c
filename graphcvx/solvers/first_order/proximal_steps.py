"""Proximal gradient steps on the weights, under whatever else a program asks of them."""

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
from ..interior_point.reconstruction.solver import ProximalNewton
from ..separable.candidates import Pool
from ..separable.program import SeparableProgram, why_not_separable
from ..separable.working_set import WorkingSet

_BALANCED, _MOST_SWEEPS = 1e-12, 100
_ROUND_OFF = 1e-11
_MOST_TRIES, _ALIGNED = 30, 0.7


class Step(NamedTuple):
    """A weight for every allowed pair, and the value of the program's own terms there."""

    weights: Array
    cost: float


class Slope(NamedTuple):
    """A smooth function's value and gradient, and whatever else was found on the way."""

    value: float
    gradient: Array
    found: Any = None
    #: The curvature along each weight, up to a factor.
    metric: Any = 1.0


Smooth = TypeVar("Smooth", bound=Callable[[Array, Any], Slope])


class Proximal:
    """Solves one program again and again, plus a changing quadratic in the weights.

    A separable program goes straight to the sweeps of the dual ascent, from the last prices and
    without a certificate. Any other goes through the router.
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
        self._prices, self._n_edges = np.zeros(self.support.n + 1), len(self.support)

    def minimise(self, linear: Array, quadratic: Any, *more: Term) -> Step | None:
        """Add ``linear @ w + quadratic * w @ w``, and any ``more`` terms of Daitch's loss.

        Returns None if the solvers fail or time is up.
        """
        if self._separable and not more and (step := self._by_sweeps(linear, quadratic)):
            return step
        solution = self.solution(linear, quadratic, *more)
        if solution is None or not solution.gap <= self.budget.tol:
            return None
        weights = self._spread(solution.point.space.supports[0], edges().apply(solution.point))
        if more:
            return self._costed(weights)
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
            return self._solve(program, ProximalNewton.name, budget, COLD)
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
            working = WorkingSet(Pool(self.support), edge, problem.credit(self._prices))
        while True:
            ascent = Ascent(
                problem, *((working.pairs, working.edge) if working else (self.support, edge))
            )
            is_met = ascent.run(self._prices, _BALANCED, _MOST_SWEEPS, Budget(), 0)[0] <= _BALANCED
            if is_met and not (working and working.grow(problem.credit(self._prices))):
                break
            if not is_met:
                self._prices[:] = 0.0
                if working is None:
                    return None
                working = None
        return self._costed(self._spread(*ascent.graph(self._prices)))

    def _costed(self, weights: Array) -> Step:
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
        self.weights, self.slope = start, smooth(start, None)
        self.cost = np.inf
        #: The last step minimised the program plus ``curvature / 2 * ||w - centre||**2``.
        self.centre, self.curvature = start, 0.0
        #: The last step's slope, over the length of the weights. It is 0 at a stationary point.
        self.residual = np.inf
        #: Whether the solvers could not take a step, as opposed to finding none that helps.
        self.has_failed = False
        self._recent = deque([np.inf], maxlen=memory)
        self._steep: deque[float] = deque(maxlen=5)
        self._next = (
            4
            * float(np.linalg.norm(self.slope.gradient / self.slope.metric) / np.linalg.norm(start))
            or 1.0
        )

    @property
    def objective(self) -> float:
        return self.slope.value + self.cost

    def step(self) -> bool:
        """Take one step, or tell that none helps."""
        curvature, slack = self._next, _ROUND_OFF * (abs(self.slope.value) + abs(self.cost))
        for _ in range(_MOST_TRIES):
            centre = self.weights - self.slope.gradient / (curvature * self.slope.metric)
            if (step := self._proposal(curvature)) is None:
                self.has_failed = True
                return False
            slope, move = self.smooth(step.weights, self.slope.found), step.weights - self.weights
            length = self._length(move)
            if slope.value + step.cost <= max(self._recent) + slack - 1e-4 * curvature * length:
                break
            if self._proximal.budget.seconds_left <= 0:
                return False
            curvature *= 4
        else:
            return False
        bend = self._bend(move, slope.gradient - self.slope.gradient)
        self._next = max(bend, curvature / 64) if bend else curvature / 2
        self.weights, self.cost, self.slope = step.weights, step.cost, slope
        self.centre, self.curvature = centre, curvature
        self.residual = curvature * np.sqrt(length * self._length(self.weights))
        self._recent.append(self.objective)
        return True

    def _proposal(self, curvature: float) -> Step | None:
        each = curvature * self.slope.metric
        return self._proximal.minimise(self.slope.gradient - each * self.weights, each / 2)

    def _length(self, move: Array) -> float:
        """Return the square of a move's length, in the metric of the steps."""
        return float(self.slope.metric * move @ move)

    def _bend(self, move: Array, change: Array) -> float:
        """Estimate the curvature, by the adaptive rule of Frassoldati, Zanni and Zanghirati."""
        if not (product := float(move @ change)) > 0:
            return 0.0
        # What the bounds and the total absorb says nothing of the curvature within them.
        ease = (move != 0) / self.slope.metric
        felt = change - ease @ change / ease.sum()
        gentle = product / float(self.slope.metric * move @ move)
        self._steep.append(steep := max(float(ease @ felt**2) / product, gentle))
        return max(self._steep) if gentle < _ALIGNED * steep else gentle

    def switch_if_lower(self, smooth: Smooth) -> bool:
        """Go on with another smooth function, provided that it is lower at the present weights."""
        slope = smooth(self.weights, self.slope.found)
        if is_lower := slope.value < self.slope.value:
            self.smooth, self.slope = smooth, slope
            self._recent.append(self.objective)
        return is_lower
