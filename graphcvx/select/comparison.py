"""Several recipes on one data set."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import product
from operator import add
from typing import Any

import numpy as np

from .. import metrics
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
    {'correlation': 15, 'graphical_lasso': 5}
    """
    import pandas as pd

    if truth is not None:
        read_graph(truth, "truth")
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
            rows[name] |= metrics.scores(as_one_graph(result), truth)
    if not results:
        raise failures[0]

    overlap = pd.DataFrame(1.0, list(results), list(results))
    pairs = {name: as_one_graph(r).absolute().undirected() for name, r in results.items()}
    for (name, graph), (other_name, other) in product(pairs.items(), repeat=2):
        dice = metrics.f_score(graph, other) if set(graph.nodes) == set(other.nodes) else np.nan
        overlap.loc[name, other_name] = dice / (2 - dice)
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="recipe"))
    first = ["n_edges", "seconds", "gap"]
    table = table[first + sorted(table.columns.drop(first), key=lambda name: name == "error")]
    table.insert(3, "overlap", overlap.mask(np.eye(len(overlap), dtype=bool)).mean())
    return Comparison(table.astype({"n_edges": "Int64"}), results, overlap, truth)


def as_one_graph(result: Result) -> Result:
    """Add up the sizes of several graphs' weights, or put graphs of other nodes side by side."""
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
