"""Several recipes on one data set."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from itertools import chain, combinations
from operator import add
from typing import Any

import numpy as np

from .. import metrics
from ..arrays import Array
from ..data.graphs import read_graph
from ..errors import GraphCVXError, InputError
from ..model.result import Result
from .method import STRONGEST, Method
from .reports import Comparison


def compare(
    recipes: Any,
    X: Any = None,
    truth: Any = None,
    *,
    solve: dict[str, Any] | None = None,
    **settings: Any,
) -> Comparison:
    """Run several recipes on one data set, and tabulate their edges, times, overlaps and scores.

    A recipe that fails gets a row with its error, and the others still run.

    Parameters
    ----------
    recipes : list or dict
        Recipes or their names, functions of the data, or unsolved problems. A dict names them.
    X : data
        What each recipe takes first.
    truth : graph, optional
        Adds the scores of ``gc.metrics.scores``.
    solve : dict
        Arguments for every ``solve()``.
    **settings
        Arguments such as ``nodes="rows"``. Each goes to the recipes that have it.
        ``strongest=50`` keeps the 50 largest weights of every graph.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((200, 6)).cumsum(axis=1)
    >>> compare(["correlation", "graphical_lasso"], X).table["n_edges"].to_dict()
    {'correlation': 15, 'graphical_lasso': 6}
    """
    import pandas as pd

    known = None if truth is None else read_graph(truth, "truth")
    rows: dict[str, dict[str, Any]] = {}
    results, failures = {}, []
    for name, method in _methods(recipes, settings, solve).items():
        started = time.perf_counter()
        try:
            result = results[name] = method.solve(X)
        except GraphCVXError as failure:
            failures.append(failure)
            rows[name] = {"error": str(failure)}
            continue
        seconds = time.perf_counter() - started
        rows[name] = {"n_edges": result.n_edges, "seconds": seconds, "gap": result.gap}
        if truth is not None:
            rows[name] |= metrics.scores(as_one_graph(result), known)
    if not results:
        raise failures[0]

    overlap = _overlaps([*results.values()])
    for name, shares in zip(results, overlap - np.diag(np.full(len(overlap), np.nan)), strict=True):
        known = shares[~np.isnan(shares)]
        rows[name]["overlap"] = known.mean() if known.size else np.nan
    names = dict.fromkeys(["n_edges", "seconds", "gap", "overlap", *chain(*rows.values())])
    columns = {
        column: [row.get(column, np.nan) for row in rows.values()]
        for column in sorted(names, key=lambda column: column == "error")
    }
    columns["n_edges"] = pd.array(columns["n_edges"], "Int64")
    table = pd.DataFrame(columns, pd.Index(list(rows), name="recipe"))
    return Comparison(table, results, pd.DataFrame(overlap, list(results), list(results)), truth)


def _overlaps(results: list[Result]) -> Array:
    """Return the Jaccard index of each two graphs' edges, ignoring their directions."""
    places: dict[Hashable, int] = {}
    graphs = []
    for graph in map(as_one_graph, results):
        ids = np.array([places.setdefault(label, len(places)) for label in graph.nodes])
        ends = np.repeat(ids, np.diff(graph.adjacency.indptr)), ids[graph.adjacency.indices]
        codes = (np.minimum(*ends) << 32 | np.maximum(*ends))[ends[0] != ends[1]]
        graphs.append((set(graph.nodes), np.unique(codes)))
    overlap = np.eye(len(graphs))
    for (a, (nodes, pairs)), (b, (its_nodes, its_pairs)) in combinations(enumerate(graphs), 2):
        both = np.intersect1d(pairs, its_pairs, assume_unique=True).size
        share = both / either if (either := pairs.size + its_pairs.size - both) else 1.0
        overlap[a, b] = overlap[b, a] = share if nodes == its_nodes else np.nan
    return overlap


def as_one_graph(result: Result) -> Result:
    """Average several graphs' absolute weights or, if their nodes differ, put them side by side."""
    first, *others = result.graphs
    if not others:
        return first
    if any(graph.nodes != first.nodes for graph in others):
        return result.side_by_side()
    total = reduce(add, (abs(graph.adjacency) for graph in result.graphs))
    return result._derived(total / len(result.graphs), first.nodes)


def _methods(recipes: Any, settings: dict[str, Any], solve: Any) -> dict[str, Method]:
    if isinstance(recipes, str) or hasattr(recipes, "shape") or not isinstance(recipes, Iterable):
        raise InputError("compare takes a list or a dict of recipes first, and then the data.")
    is_named = isinstance(recipes, Mapping)
    methods: dict[Any, Method] = {}
    for key, recipe in dict(recipes).items() if is_named else enumerate(recipes, 1):
        is_built = hasattr(recipe, "solve") or isinstance(recipe, Result)
        method = Method.of((lambda X, built=recipe: built) if is_built else recipe, {}, solve)
        name = key if is_named else f"recipe {key}" if method.name == "<lambda>" else method.name
        shared = {k: v for k, v in settings.items() if k in (*method.parameters, STRONGEST)}
        methods[f"{name} ({key})" if name in methods else name] = method.having(**shared)
    if not methods:
        raise InputError("compare needs at least one recipe.")
    for name in settings:
        if not any(name in method.settings for method in methods.values()):
            raise InputError(f"None of the recipes has a parameter {name!r}.")
    return methods
