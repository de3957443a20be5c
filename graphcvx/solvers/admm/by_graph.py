"""Joint problems of any model: ADMM between the coupling and each graph's own solver."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from ...algebra.pairdata import SparsePairs
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import Block, Point, Space
from ...algebra.views import StackedEdges, View, edges
from ...arrays import Array
from ...runtime.budget import Budget, Effort
from ..base import COLD, Need, Solution, Solver, Subsolver, Unbounded, WarmStart
from ..certificate import assess
from ..structure import ALL_KINDS, Kind, Structure

_MOST_ROUNDS, _RELAXATION, _ROUGH = 400, 1.6, 1e-2
_BYTES_PER_WEIGHT = 80
_QUICK = ("dual_ascent", "interior_point", "proximal_gradient")


class ByGraph(Solver):
    """The lower bound is the sum of the graphs' own, with the coupling's prices on their edges."""

    name, method = "by_graph", "ADMM between the coupling and each graph's own solver"
    takes, graphs = ALL_KINDS - {Kind.LIKELIHOOD, Kind.REGRESSION, Kind.CODE}, "several"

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
        graphs, state = _Graphs(program, budget, self._solve), start.states.get(self.name)
        coupling = next((term for term in program.terms if term.view == StackedEdges()), None)
        if coupling is None or state is None or state.weights.shape != graphs.shape:
            if (found := graphs.minimise(np.zeros(graphs.shape), 0.0, budget.tol / 4)) is None:
                return None
            w, scale = found[0], assess(program, graphs.point(found[0])).scale
            state = _State(w, 0 * w, scale / (np.vdot(w, w) or 1.0) or 1.0, graphs.starts)
            if coupling is None or budget.seconds_left <= 0:
                return replace(graphs.solution(*found, state), cut_short=budget.seconds_left <= 0)
        graphs.starts = list(state.starts)
        return _coupled(graphs, coupling, state._replace(starts=graphs.starts), budget)


class _State(NamedTuple):
    """The weights as the coupling wants them, its prices, and how hard the graphs are pulled."""

    weights: Array
    prices: Array
    stiffness: float
    starts: list[WarmStart]


def _coupled(graphs: _Graphs, coupling: Term, state: _State, budget: Budget) -> Solution | None:
    is_rough, error, best = budget.effort < Effort.PROOF, 1.0, None
    enough = _ROUGH if is_rough else budget.tol**0.5
    for done in range(1, _MOST_ROUNDS + 1):
        before, prices, stiffness, _ = state
        tol = np.clip(1e-2 * error**2, 1e-3 * budget.tol, 1e-3)
        if (found := graphs.minimise(prices - stiffness * before, stiffness / 2, tol)) is None:
            break
        w, is_over = found[0], budget.iterations_left(done) <= 0
        pushed = _RELAXATION * w + (1 - _RELAXATION) * before + prices / stiffness
        v = coupling.function.prox(pushed, coupling.weight / stiffness)
        prices, size = stiffness * (pushed - v), np.linalg.norm(w) or 1.0
        apart, moved = np.linalg.norm(w - v) / size, np.linalg.norm(v - before) / size
        budget.record(ByGraph.name, done, error := float(max(apart, moved)))
        if done % 4 == 0 and apart and moved:
            stiffness *= float(np.clip(apart / moved, 0.1, 10)) ** 0.5
        state = _State(v, prices, stiffness, graphs.starts)
        if error > enough and not is_over and done < _MOST_ROUNDS:
            continue
        if is_rough and not is_over:
            point = graphs.point(w)
            return Solution(
                point,
                np.nan,
                np.inf,
                ByGraph.name,
                WarmStart(states={ByGraph.name: state}),
                is_rough=True,
            )
        found = None if budget.seconds_left <= 0 else graphs.minimise(prices, 0.0, budget.tol / 4)
        conjugate = np.vdot(prices, v) - coupling.weight * coupling.function.value(v)
        w = np.where(v == 0, 0.0, w)  # a group coupling has exact zeros of its own
        last = graphs.solution(w, found[1] - conjugate if found else -np.inf, state)
        best = last if best is None or last.gap < best.gap else best
        if best.gap <= budget.tol or is_over:
            return replace(best, cut_short=is_over)
        enough = error * np.clip(budget.tol / last.gap, 0.02, 0.5)
    return best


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
                budget.effort = Effort.SURVEY  # a gradient method's certificate is most of its work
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

    def solution(self, weights: Array, bound: float, state: _State) -> Solution:
        assessment = assess(self._program, point := self.point(weights))
        gap = assessment.gap(bound)
        solution = Solution(
            point, assessment.objective, gap, ByGraph.name, WarmStart(states={ByGraph.name: state})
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
