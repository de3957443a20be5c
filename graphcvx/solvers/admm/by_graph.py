"""ADMM for joint problems of any model, which reuses each graph's own solver.

One step is the prox of the coupling. In the other, each graph is solved by itself, with a squared
term that draws it towards the coupled weights.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from ...algebra.functions import ProxFailed
from ...algebra.pairdata import SparsePairs
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import Block, Point, Space
from ...algebra.views import StackedEdges, View, edges
from ...arrays import Array
from ...runtime.budget import Budget, Effort
from ..base import COLD, Need, Solution, Solver, Subsolver, Unbounded, WarmStart
from ..certificate import assess
from ..structure import ENTRYWISE, Kind, Structure
from .loop import ADMM, OVER_RELAXATION, Settings

# A safe cap. It is low because each iteration solves every graph.
_MAX_ITER = 400
_BALANCE_EVERY = 4
# The residual that is enough when the caller wants only an estimate.
_ROUGH_RESIDUAL = 1e-2
# About ten arrays of doubles: the iterates, and the linear terms that are made from them.
_BYTES_PER_WEIGHT = 80
# The solvers that are quick enough to be run hundreds of times.
_QUICK = ("dual_ascent", "interior_point", "proximal_gradient")


class ByGraph(Solver):
    """The lower bound sums the graphs' own, with the coupling's multipliers as edge costs."""

    name, method = "by_graph", "ADMM between the coupling and each graph's own solver"
    takes, graphs = (
        ENTRYWISE | {Kind.SMOOTH, Kind.RECONSTRUCTION, Kind.SHORTFALL, Kind.COUPLING},
        "several",
    )

    def limits(self, structure: Structure) -> Iterator[str]:
        program, n_couplings = structure.program, len(structure[Kind.COUPLING])
        first, *others = program.space.supports
        if program.space.others:
            yield "it takes no unknowns but the weights"
        if n_couplings > 1:
            yield "it takes one coupling"
        if not all(term.function.is_convex for term in program.terms):
            yield "it needs convex terms"
        if any(not len(first) == len(other) == len(first & other) for other in others):
            yield "the graphs differ in their allowed pairs"
        willing = (solver.name for solver in self._route(_parts(program)[0]).solvers)
        if next(willing, None) not in (_QUICK if n_couplings else (*_QUICK, "proximal_newton")):
            yield "it needs a solver for each graph that is quick to repeat"

    def memory(self, structure: Structure) -> Need:
        return Need(_BYTES_PER_WEIGHT * structure.n_unknowns, "listing every graph's pairs")

    def __init__(self, route: Callable[[Program], Any], solve: Subsolver) -> None:
        self._route, self._solve = route, solve

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        graphs, saved = _Graphs(program, budget, self._solve), start.states.get(self.name)
        coupling = next((term for term in program.terms if term.view == StackedEdges()), None)
        if coupling is None or saved is None or saved.state.shape != graphs.shape:
            if (found := graphs.minimise(np.zeros(graphs.shape), 0.0, budget.tol / 4)) is None:
                return None
            w, scale = found[0], assess(program, graphs.point(found[0])).scale
            saved = _Saved(w, scale / (np.vdot(w, w) or 1.0) or 1.0, graphs.starts)
            if coupling is None or budget.seconds_left <= 0:
                return replace(graphs.solution(*found, saved), cut_short=budget.seconds_left <= 0)
        graphs.starts = list(saved.starts)
        iteration = _Iteration(graphs, coupling, saved, budget)
        # The gap is about the square of the residual.
        is_rough = budget.effort < Effort.CERTIFIED
        return iteration.solve(budget, _ROUGH_RESIDUAL if is_rough else budget.tol**0.5)


class _Saved(NamedTuple):
    """What a later solve resumes from: ADMM's state and rho, and each graph's warm start."""

    state: Array
    rho: float
    starts: list[WarmStart]


class _Iteration(ADMM):
    """z holds the weights after the coupling's prox, and x those of the graphs' own solvers."""

    def __init__(self, graphs: _Graphs, coupling: Term, saved: _Saved, budget: Budget) -> None:
        self._graphs, self._coupling, self._budget = graphs, coupling, budget
        settings = Settings(
            ByGraph.name,
            OVER_RELAXATION,
            anderson_memory=0,
            max_iter=_MAX_ITER,
            record_every=1,
            max_reduction=50,
        )
        super().__init__(settings, saved.state, saved.rho)

    def prox_f(self, state: Array) -> Array:
        return self._coupling.function.prox(state, self._coupling.weight / self.rho)

    def prox_g(self, target: Array) -> Array:
        # The graphs are solved more accurately as the iteration converges.
        tol = np.clip(1e-2 * self.residual**2, 1e-3 * self._budget.tol, 1e-3)
        if (found := self._graphs.minimise(-self.rho * target, self.rho / 2, tol)) is None:
            raise ProxFailed
        self._weights, self._last_z = found[0], self.z
        return self._weights.copy()

    def relative_residual(self, difference: Array) -> float:
        # This is how far the state moves, which covers both the primal and the dual residual.
        return OVER_RELAXATION * self.step_length / float(np.linalg.norm(self._weights) or 1.0)

    def imbalance(self) -> float:
        if not self.n_iter or self.n_iter % _BALANCE_EVERY:
            return 1.0
        primal, dual = (np.linalg.norm(self.z - x) for x in (self._weights, self._last_z))
        return float(np.clip(primal / dual, 0.1, 10)) if primal and dual else 1.0

    def certify(self) -> Solution:
        graphs, budget, coupling = self._graphs, self._budget, self._coupling
        # The coupling's next prox is cheap, and gives better multipliers than the last.
        assert self.next_state is not None
        z, saved = self.prox_f(self.next_state), _Saved(self.next_state, self.rho, graphs.starts)
        if budget.effort < Effort.CERTIFIED and budget.iterations_left(self.n_iter) > 0:
            point, restart = graphs.point(self._weights), WarmStart(states={ByGraph.name: saved})
            return Solution(point, np.nan, np.inf, ByGraph.name, restart, is_rough=True)
        multipliers, bound = self.rho * (self.next_state - z), -np.inf
        if budget.seconds_left > 0 and (found := graphs.minimise(multipliers, 0.0, budget.tol / 4)):
            conjugate = np.vdot(multipliers, z) - coupling.weight * coupling.function.value(z)
            bound = found[1] - conjugate
        # A group coupling has exact zeros of its own.
        return graphs.solution(np.where(z == 0, 0.0, self._weights), bound, saved)


class _Graphs:
    """The graphs' own programs, each solved from where it was left."""

    def __init__(self, program: Program, budget: Budget, solve: Subsolver) -> None:
        self._solve = solve
        self._program, self._budget, self._parts = program, budget, _parts(program)
        self._support = program.space.supports[0]
        self.shape = len(self._parts), len(self._support)
        self.starts: list[WarmStart] = [COLD] * len(self._parts)
        self._exact = True
        self._notes: dict[str, None] = {}

    def minimise(self, linear: Array, quadratic: float, tol: float) -> tuple[Array, float] | None:
        """Add these terms on the weights; return the weights, and a lower bound on the minimum."""
        weights, bound = np.empty(self.shape), 0.0
        for graph, (part, row) in enumerate(zip(self._parts, linear, strict=True)):
            table = SparsePairs(self._support.subset(used := np.flatnonzero(row)), row[used])
            added = Term(Separable(table if used.size else 0.0, quadratic), edges())
            part, left = replace(part, terms=(*part.terms, added)), self._budget.seconds_left
            budget = Budget(tol, time_limit=max(left, 1e-3) if left < np.inf else None)
            if quadratic and not all(term.function.has_prox for term in part.terms):
                budget.effort = (
                    Effort.FEW_DIGITS
                )  # a gradient method's certificate is most of its work
            try:
                found = self._solve(part, "auto", budget, self.starts[graph])
            except Unbounded:
                return None
            if found is None:
                return None
            self.starts[graph], point = found.restart, found.point
            weights[graph] = SparsePairs(point.space.supports[0], edges().apply(point)).at(
                self._support
            )
            if not quadratic:
                self._exact &= found.exact
                self._notes |= dict.fromkeys(found.notes)
                bound += found.objective - found.gap * assess(part, point).scale
        return weights, bound

    def solution(self, weights: Array, bound: float, saved: _Saved) -> Solution:
        assessment = assess(self._program, point := self.point(weights))
        gap = assessment.gap(bound)
        solution = Solution(
            point, assessment.objective, gap, ByGraph.name, WarmStart(states={ByGraph.name: saved})
        )
        return replace(solution, exact=self._exact, notes=list(self._notes))

    def point(self, weights: Array) -> Point:
        used = np.flatnonzero(weights.any(axis=0))
        space = Space((self._support.subset(used),) * len(weights))
        return Point(space, {edges(graph).block: row[used] for graph, row in enumerate(weights)})


def _parts(program: Program) -> list[Program]:
    """Return each graph's terms as a program of its own."""
    terms: list[list[Term]] = [[] for _ in program.space.supports]
    for term in program.terms:
        if term.view != StackedEdges():
            graphs: set[int] = set()
            view = _as_first(term.view, graphs)
            terms[graphs.pop()].append(replace(term, view=view))
    return [
        Program(Space((s,)), tuple(own))
        for s, own in zip(program.space.supports, terms, strict=True)
    ]


def _as_first(part: Any, graphs: set[int]) -> Any:
    """Return the same view of graph 0, and collect the graphs that it was of."""
    if isinstance(part, Block):
        graphs.add(part.graph)
        return Block(part.name)
    if isinstance(part, tuple):
        return tuple(_as_first(each, graphs) for each in part)
    if not isinstance(part, View):
        return part
    settings = {f.name: _as_first(getattr(part, f.name), graphs) for f in fields(part)}  # type: ignore[arg-type]
    if "graph" in settings:
        graphs.add(settings["graph"])
        settings["graph"] = 0
    return type(part)(**settings)
