"""Fits along a parameter, and the value that gives a number of edges."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..data.numbers import count
from ..model.result import Result
from ..runtime.memory import require_memory
from .method import Method
from .reports import Choice, Path
from .running import along
from .sweep import Sweep, values_for


def path(
    recipe: Any,
    X: Any,
    param: str | None = None,
    values: Any = None,
    *,
    n_values: int = 20,
    solve: dict[str, Any] | None = None,
    **settings: Any,
) -> Path:
    """Solve at many values of one parameter, each starting from an answer before.

    Parameters
    ----------
    recipe : function or str
        A recipe or its name, or any function from data and keywords to a problem.
    X : data
        What the recipe takes first. None if the settings hold a statistic such as ``covariance``.
    param : str
        The parameter to vary. The default is the one that sets the density. Every recipe also has
        "strongest", the number of its largest weights to keep.
    values : list
        Its values. The default runs from the sparsest graph to about 20 neighbours a node.
    n_values : int
        How many default values there are.
    solve : dict
        Arguments for every ``solve()``, such as ``{"tol": 1e-4}``.
    **settings
        The recipe's other arguments.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((50, 6))
    >>> path("graphical_lasso", X, "alpha", [1.0, 0.0]).table["n_edges"].tolist()
    [0, 15]
    """
    method, values = values_for(Method.of(recipe, settings, solve), X, param, values, n_values)
    results = along(method, X, values, partial(_if_room, len(values)))
    return Path(table_of(method, values, results), method.param, results)


def edge_count(
    recipe: Any,
    X: Any,
    n_edges: int,
    param: str | None = None,
    *,
    solve: dict[str, Any] | None = None,
    **settings: Any,
) -> Choice:
    """Find the value of a parameter that gives ``n_edges`` edges, or as near as there is.

    Several graphs count together. The table lists the values that were tried. The other
    arguments are those of ``path``.
    """
    target = count(n_edges, "n_edges")
    sweep = Sweep.of(Method.of(recipe, settings, solve), X, param, is_exact=True)
    best, values = sweep.nearest(target), sorted(sweep.results)
    table = table_of(sweep.method, values, [sweep.results[value] for value in values])
    graph, param = sweep.solved(best), sweep.method.param
    notes = [f"no value of {param} was found that gives {target:,}"] * (graph.n_edges != target)
    return Choice(table, param, "n_edges", best, graph, notes)


def table_of(method: Method, values: Sequence[Any], results: Sequence[Result], **more: Any) -> Any:
    import pandas as pd

    names = ("n_edges", "objective", "gap", "converged")
    columns = {name: [getattr(result, name) for result in results] for name in names} | more
    # A parameter called n_edges must not hide the count that was found.
    label = f"{method.param} asked" if method.param in names else method.param
    return pd.DataFrame({label: values, **{k: np.array(x) for k, x in columns.items()}}, copy=False)


def chosen(
    method: Method,
    graph: Result,
    table: Any,
    criterion: str,
    best: int,
    values: list[Any],
    *notes: str,
) -> Choice:
    """Report the best value, and point out if the range of values may have forced it."""
    is_ordered = len(values) > 2 and all(isinstance(value, Real) for value in values)
    if is_ordered and graph.n_edges and values[best] in (min(values), max(values)):
        notes = ("this is an end of the range tried, so wider values= may do better", *notes)
    return Choice(table, method.param, criterion, values[best], graph, list(notes))


def _if_room(n_values: int, result: Result) -> Result:
    """Refuse a path whose dense matrices would not fit: the precision, and two for warm starts."""
    dense = sum(getattr(x, "nbytes", 0) for g in result.graphs for x in g.variables.values())
    remedy = "Use fewer values, or extended_bic or cross_validate, which keep one."
    require_memory(3 * n_values * dense, f"Keeping {n_values} results", remedy)
    return result
