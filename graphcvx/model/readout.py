"""Between a solver's point and a labelled ``Result``, in both directions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.space import DIAGONAL
from ..algebra.spectral import LogDetLoss
from ..algebra.support import Array
from ..algebra.views import Degrees, View
from ..atoms.graph import GraphSpace
from ..errors import InputError
from ..solvers.base import Solution
from .attaching import Attacher
from .lowering import Lowering
from .result import Result
from .search import Search


def read_out(
    solution: Solution, search: Search, keys: list[Hashable] | None, params: dict[str, Any]
) -> Result:
    """Return the result of a whole solve."""
    lowering = search.lowering
    uses = Counter(deferred.name for deferred in search.values)
    whole = Result(
        None,
        list(lowering.nodes.labels),
        objective=float(solution.objective),
        gap=float(solution.gap),
        converged=bool(solution.gap <= search.budget.tol),
        exact=solution.exact,
        solver=solution.solver,
        params={**{d.name: v for d, v in search.values.items() if uses[d.name] == 1}, **params},
        history=search.budget.history,
        notes=[*solution.notes, *search.remarks],
    )
    graphs = [_one_graph(whole, solution, search, graph) for graph in lowering.graphs]
    if keys is None:
        attacher = Attacher.of(lowering, lowering.program(search.values), solution)
        return replace(graphs[0], _multipliers=solution.multipliers, _attacher=attacher)
    return replace(whole, _parts=dict(zip(keys, graphs, strict=True)))


def starting_multipliers(result: Result | None, lowering: Lowering) -> dict[View, Array]:
    """Match an earlier result's multipliers to the nodes; a new node gets the median."""
    if result is None:
        return {}
    if not isinstance(result, Result):
        raise InputError(f"warm_start must be a Result, not {type(result).__name__}.")
    start, labels = dict(result._multipliers), lowering.nodes.labels
    if Degrees() in start and list(labels) != result.nodes:
        prices, median = (
            dict(zip(result.nodes, start[Degrees()], strict=True)),
            np.median(start[Degrees()]),
        )
        start[Degrees()] = np.array([prices.get(label, median) for label in labels])
    return start


def _one_graph(whole: Result, solution: Solution, search: Search, graph: GraphSpace) -> Result:
    point, pieces = solution.point, [p for p in search.lowering.pieces if p.graph == graph.index]
    support, weights = point.space.supports[graph.index], graph.edges.apply(point)
    variables = {block.name: point[block] for block in graph.blocks if block.name != DIAGONAL}
    if graph.blocks or graph.diagonal_kind == "unit":
        variables["shift"] = graph.shift.apply(point)
    variables.update(
        {name: x for (index, name), x in solution.extras.items() if index == graph.index}
    )

    functions = (getattr(term, "function", None) for piece in pieces for term in piece.terms)
    has_precision = graph.diagonal_kind == "free" or any(
        isinstance(f, LogDetLoss) for f in functions
    )
    if graph.signed:
        roots = np.sqrt(np.maximum(graph.diagonal.apply(point), np.finfo(float).tiny))
        weights = weights / roots[support.pairs[0]] / roots[support.pairs[1]]
    chosen = {d.name: search.values[d] for piece in pieces for d in piece.deferred}
    return replace(
        whole,
        _adjacency=support.matrix(weights),
        precision=graph.shift.apply(point) if has_precision else None,
        variables=variables,
        params={**whole.params, **chosen},
    )
