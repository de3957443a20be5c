"""The rounds that turn the dense answer of a template problem into a graph."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.support import Array
from ...atoms.base import Constraint, Deferred, Summand
from ...atoms.objectives import L1Sparsity
from ...model.problem import JointProblem, Problem
from ...model.procedure import Procedure, Solve
from ...model.readout import read_out
from ...model.result import Result
from ...model.rounds import OUT_OF_ROUNDS
from ...solvers.base import Infeasible
from ...solvers.templates.structure import NAME
from .pruning import POOR, Pruner, labelled, only
from .spectrum import ranked_kernel
from .tolerance import ROOM, Fit, best_fit, roughly

# An edge of this share of the heaviest pays about half as much as a pair that has none.
_DELTA = 0.03
_STILL_DENSE = (
    "over a quarter of all pairs survive pruning: if the graph is sparse, it was not identified"
)


class Sharpened(Procedure):
    """Solve a template problem, reweight its sparsity, prune it and refit the weights.

    In each graph's problem, the first constraint is the bound on the residual, and the first
    summand is the recipe's own objective. ``scale`` keeps refits from vanishing, if nothing else
    does. Without ``second_opinion``, only the last round's graph is pruned.
    """

    def __init__(
        self,
        problem: Any,
        n_rounds: int,
        prune: float,
        scale: tuple[Constraint, ...] = (),
        second_opinion: bool = True,
    ) -> None:
        super().__init__(problem)
        self._n_rounds, self._prune, self._scale = n_rounds, prune, scale
        self._second_opinion = second_opinion

    def _describe(self) -> str:
        steps = ["Solves the problem below"]
        steps += [f"reweights L1Sparsity up to {self._n_rounds} times"] * bool(self._n_rounds)
        pruning = f"drops noisy edges under {self._prune:.0%} of the heaviest and refits the rest"
        return ", then ".join(steps + [pruning] * bool(self._prune)) + "."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        graphs = self._graphs()
        fits = [self._first_fit(graph, solve) for graph in graphs]
        graphs = [_with_tolerance(graph, fit) for graph, fit in zip(graphs, fits, strict=True)]
        tolerances = [_bound(graph).tolerance for graph in graphs]
        if any(fit and fit.residual > t for fit, t in zip(fits, tolerances, strict=True)):
            solve(self._joined(graphs))  # a rough round would not prove a tolerance too tight
        will_prune = bool(self._prune and any(tolerances))
        weights, reason = None, OUT_OF_ROUNDS
        for done in range(self._n_rounds + will_prune):
            draft = _draft(self._joined(graphs), solve)
            before, weights = weights, np.array([g.adjacency.toarray() for g in draft.graphs])
            if will_prune and done and draft.gap > 1:  # too large a graph for a draft to mean much
                break
            if before is not None and np.abs(weights - before).max() <= 1e-3 * before.max():
                reason = "the weights settled"
                break
            if done < self._n_rounds:
                graphs = list(map(_reweighted, graphs, weights))
        if will_prune and weights is not None:
            graphs = [self._refit(*each, solve) for each in zip(graphs, weights, fits, strict=True)]
            solve.warm_start, reason = None, "no edge was left to prune"
        return self._reporting(solve(self._joined(graphs)), tolerances), reason

    def _graphs(self) -> list[Problem]:
        problem: Any = self._problem
        return list(problem.problems.values()) if isinstance(problem, JointProblem) else [problem]

    def _joined(self, graphs: list[Problem]) -> Any:
        problem: Any = self._problem
        if not isinstance(problem, JointProblem):
            return graphs[0]
        return problem._with(dict(zip(problem.problems, graphs, strict=True)), problem.coupling)

    def _first_fit(self, graph: Problem, solve: Solve) -> Fit | None:
        if not (self._prune or isinstance(_bound(graph).tolerance, Deferred)):
            return None
        try:
            return best_fit(graph._statement, self._scale, solve.solver, solve.budget, {})
        except Infeasible:  # the first round will name the atoms to blame
            return None

    def _refit(self, graph: Problem, weights: Array, first: Fit | None, solve: Solve) -> Problem:
        """Return the problem on the edges that survive pruning."""
        bound = _bound(graph)
        if first is None or not (bound.tolerance and weights.any()):
            return graph
        has_more_terms = len(graph.objective.summands) > 1
        pruner, starts = Pruner(graph._statement, self._scale, self._prune, solve), [weights]
        if self._second_opinion and not has_more_terms:
            # Each of these starts ends in a wrong graph now and then, but rarely all three.
            likeness = np.maximum(ranked_kernel(pruner.nodes.align(bound.templates)), 0.0)
            np.fill_diagonal(likeness, 0.0)
            starts = [pruner.heavy(likeness), weights, first.adjacency]
        if (fit := pruner.best(starts, bound.tolerance, first.sensitivity)) is None:
            return graph.noting("no edge was pruned, as the constraints need the light ones")
        if fit.misfit > POOR:
            graph = graph.noting("the graph fits the templates poorly, so they may not identify it")
        n = len(weights)
        if fit.residual and np.count_nonzero(fit.adjacency) > n * max(10, n / 4):
            graph = graph.noting(_STILL_DENSE)
        others = (*graph.constraints[1:], only(fit.adjacency, pruner.nodes))
        if not fit.residual and not has_more_terms:  # the objective chooses among exact fits
            return graph._with(constraints=(bound.within(0.0), *others))
        if not (has_more_terms or isinstance(self._problem, JointProblem)):
            return graph._with(objective=1 * bound.distance(), constraints=others)
        loosened = bound.within(max(bound.tolerance, ROOM * fit.residual))
        return _reweighted(
            graph._with(constraints=(loosened, *others)), fit.adjacency, self._n_rounds
        )

    def _reporting(self, result: Result, tolerances: list[float]) -> Result:
        """Report the tolerances of the rounds, which reproduce the graph."""
        if not result._parts:
            return replace(result, params={**result.params, "tolerance": tolerances[0]})
        chosen = dict(zip(result.keys, tolerances, strict=True))
        parts = {
            key: replace(part, params={**part.params, "tolerance": chosen[key]})
            for key, part in result._parts.items()
        }
        return replace(result, params={**result.params, "tolerance": chosen}, _parts=parts)


def _with_tolerance(graph: Problem, fit: Fit | None) -> Problem:
    bound = _bound(graph)
    if not isinstance(deferred := bound.tolerance, Deferred):
        return graph
    chosen = bound.within(deferred.rule.above(fit))
    return graph._with(constraints=(chosen, *graph.constraints[1:]))


def _bound(graph: Problem) -> Any:
    return graph.constraints[0]


def _draft(problem: Any, solve: Solve) -> Result:
    """Solve a round roughly."""
    search = problem._search(solve.solver, solve.budget, solve.warm_start)
    lowering, first_step = search.lowering, len(solve.budget.history)
    with (
        problem._naming_the_cause(search),
        roughly(solve.budget, lowering.program(search.values), solve.solver) as is_dedicated,
    ):
        search.solver = NAME if is_dedicated else search.solver  # a stalled draft will do
        solution = search.run()
    solve.n_rounds += 1
    for step in solve.budget.history[first_step:]:
        step["round"] = solve.n_rounds
    # If no solver found a point, the full solve says why.
    found = solve(problem) if solution is None else read_out(solution, search, problem._keys, {})
    solve.warm_start = found
    return found


def _reweighted(graph: Problem, weights: Array, n_rounds: int = 1) -> Problem:
    """Make light edges dear (Candès, Wakin and Boyd, 2008). The heaviest keeps its price."""
    if not n_rounds:
        return graph
    prices = (1 + _DELTA) / (weights / (weights.max() or 1.0) + _DELTA)
    sparsity = L1Sparsity(labelled(prices, graph._lower().nodes))
    return graph.with_summands([Summand(sparsity), *graph.objective.summands[1:]])
