"""The extended BIC along a path."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..atoms.constraints import AllowedEdges
from ..atoms.likelihood import Likelihood
from ..atoms.objectives import L1Sparsity
from ..data.numbers import count, number
from ..data.statistics import read_covariance, require_semidefinite
from ..errors import InputError
from ..model.problem import Problem
from ..model.result import Result
from .likelihood import bic
from .method import Method, bare
from .paths import chosen, table_of
from .reports import Choice
from .running import along
from .sweep import values_for
from .tables import Part, Tables

# The share of its penalty that a refit keeps. With none, a dense graph on few rows has no optimum.
_SLIGHT = 1e-3
# With fewer rows than this for each neighbour, a refit would follow the noise, and take long.
_ROWS_PER_NEIGHBOR = 3


def extended_bic(
    recipe: Any,
    X: Any,
    param: str | None = None,
    values: Any = None,
    *,
    gamma: float = 0.5,
    n_values: int = 20,
    solve: dict[str, Any] | None = None,
    **settings: Any,
) -> Choice:
    r"""Pick the value with the lowest extended BIC (Foygel and Drton, 2010).

    .. math:: -2 \log L + |E| (\log m + 4 \gamma \log n)

    There are m effective observations, n nodes and :math:`|E|` edges. A larger ``gamma`` gives a
    sparser graph, and 0 is the plain BIC. A Gaussian likelihood L is that of the edges refitted
    without their penalty. For any other recipe, L is that of each node's regression on its
    neighbours. The other arguments are those of ``path``.
    """
    gamma, method = number(gamma, "gamma", least=0), Method.of(recipe, settings, solve)
    data, repeats = (X, None) if X is not None else _rows_with_covariance(method)
    method, values = values_for(method, X, param, values, n_values)
    tables = Tables(method.at(values[0]), data)
    whole = tables.take()
    repeats = repeats or _worth_of_a_row(tables, whole)
    score = partial(bic, whole=whole, gamma=gamma, repeats=repeats)
    scored = along(method, X, values, partial(_scored, score))
    results, scores = (list(column) for column in zip(*scored, strict=True))
    most_neighbors = repeats * sum(whole.sizes) / _ROWS_PER_NEIGHBOR
    for place, refit in _refits(method, X, values, results, most_neighbors):
        scores[place] = score(refit)
    table, best = table_of(method, values, results, bic=scores), int(np.argmin(scores))
    return chosen(method, method.at(values[best]).solve(X), table, "bic", best, values)


def _worth_of_a_row(tables: Tables, whole: Part) -> float:
    """Return how many independent Gaussian observations each row stands for."""
    if tables.lags or whole.inputs is not None:  # such a model counts the rows of its own noise
        free = {name: x for name, x in tables.method.settings.items() if name != "alpha"}
        counted = replace(tables.method, settings=free).reported(tables.X).get("n_samples")
        return counted / (len(tables) - tables.lags * len(tables.rows)) if counted else 1.0
    if given := tables.method.setting("n_samples"):
        return given / sum(whole.sizes)
    return 1 / tables.dependence.in_all


def _unshrunk(problem: Any) -> Problem | None:
    """Return a likelihood with next to no penalty, or None for any other problem."""
    summands = problem.objective.summands if isinstance(problem, Problem) else ()
    atoms = [summand.atom for summand in summands]
    if not all(any(isinstance(a, kind) for a in atoms) for kind in (Likelihood, L1Sparsity)):
        return None
    return problem.with_summands(
        replace(s, weight=_SLIGHT * s.weight) if isinstance(s.atom, L1Sparsity) else s
        for s in summands
    )


def _scored(score: Callable[[Result], float], result: Result) -> tuple[Result, float]:
    return bare(result), score(result)


def _refits(
    method: Method, X: Any, values: list[Any], graphs: list[Result], most_neighbors: float
) -> Iterator[tuple[int, Result]]:
    """Yield each graph that can be refitted without its penalty, with its place in the path."""
    refit, reuse = None, method.reuse()
    for place, (value, graph) in enumerate(zip(values, graphs, strict=True)):
        if 2 * graph.n_edges > most_neighbors * len(graph.nodes):
            continue
        with reuse.next_fit():
            if (problem := _unshrunk(method.at(value).problem(X))) is None:
                return
        options = {"progress": False, **method.options, "warm_start": refit}
        refit = problem.subject_to(AllowedEdges(graph)).solve(**options)
        yield place, replace(refit, _adjacency=graph.adjacency)


def _rows_with_covariance(method: Method) -> tuple[Any, float]:
    """Return rows whose covariance is the given one, and the observations that each stands for."""
    if method.setting("covariance") is None or "n_samples" not in method.settings:
        raise InputError("The BIC needs the data X, or covariance= and n_samples=.")
    given = read_covariance(method.setting("covariance"))
    covariance = require_semidefinite(given, "so the BIC is undefined").values
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(len(values) * np.maximum(values, 0))).T
    rows = np.vstack([root, -root])
    repeats = count(method.settings["n_samples"], "n_samples", least=1) / len(rows)
    return rows if method.nodes == "columns" else rows.T, repeats
