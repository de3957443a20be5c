"""Sets how dense the fits of stability selection are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..arrays import Array
from ..atoms.base import Deferred
from ..data.numbers import count
from ..model.problem import Problem
from ..model.result import Result
from ..model.search import Trials
from ..runtime.budget import Budget
from ..tuning.bic import ExtendedBic
from ..tuning.significance import NoiseLevel
from .method import Method
from .sweep import Sweep
from .tables import Tables

# A half gets this many edges for each that the recipe keeps on all the data. The fits must be
# denser than the answer, since the threshold on the frequencies then removes edges.
_EXTRA_DENSITY = 1.5
_PENALTY_RULES = (ExtendedBic, NoiseLevel)


def calibrated(
    method: Method, tables: Tables, half: Array, param: str | None, n_edges: int | None
) -> Method:
    """Fix the density on one half, since a penalty's effect depends on the number of rows."""
    X = tables.X
    target = None if n_edges is None else count(n_edges, "n_edges", least=1)
    if param is None and not method.unset and _deferred_penalty(method.problem(X)):
        # On half of the data, the recipe would drop many edges that it keeps on all of it.
        if target is None:
            whole = method.solve(X)
            target = max(round(_EXTRA_DENSITY * whole.n_edges), _sparse_count(whole, 1))
            target = min(target, max(count_pairs(whole) // 2, 1))
        method = Method.of(_FixedPenalty(method.recipe), method.settings, method.options)
        param = "strength"
    elif param is None and target is None and not method.unset:
        return method
    part = tables.take(half, method)
    sweep = tables.fit(part, lambda half: Sweep.of(half.method, half.X, param, is_exact=True))
    target = target or _sparse_count(next(iter(sweep.results.values())), 2)
    found = sweep.method.at(sweep.nearest(target, width=0.05)).settings
    return method.having(**{k: v for k, v in found.items() if k not in part.method.settings})


def count_pairs(result: Result) -> int:
    """Count the pairs of nodes in all the graphs, each both ways if they are directed."""
    pairs = sum(len(graph.nodes) * (len(graph.nodes) - 1) for graph in result.graphs)
    return pairs if result.directed else pairs // 2


def _sparse_count(result: Result, per_node: int) -> int:
    """Return ``per_node`` edges for each node, but no more than a quarter of the pairs."""
    n_nodes = sum(len(graph.nodes) for graph in result.graphs)
    return max(min(per_node * n_nodes, count_pairs(result) // 4), 1)


def _deferred_penalty(problem: Any) -> Deferred | None:
    """Return the coefficient that the problem chooses, if there is one."""
    summands = problem.objective.summands if isinstance(problem, Problem) else ()
    factors = (summand.deferred for summand in summands if summand.deferred)
    return next((factor for factor in factors if isinstance(factor.rule, _PENALTY_RULES)), None)


@dataclass(frozen=True)
class _FixedPenalty:
    """A recipe with its adaptive weights, and ``strength`` times its rule's first penalty."""

    recipe: Any

    def __call__(self, X: Any, strength: float, **settings: Any) -> Problem:
        problem = self.recipe(X, **settings)
        search = problem._search("auto", Budget())
        with problem._naming_the_cause(search):
            values = {d: d.rule.first_guess(Trials(search, d)) for d in list(search.values)}
        values[_deferred_penalty(problem)] *= strength
        return problem.with_values(values)
