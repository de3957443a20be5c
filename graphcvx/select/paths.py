"""Fits along a parameter, and the choices that need no resampling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..data.numbers import count, number
from ..data.statistics import read_covariance
from ..errors import InputError
from ..model.result import Result
from ..runtime import require_memory
from .likelihood import bic
from .method import Method, bare
from .reports import Choice, Path
from .running import along
from .sweep import Sweep, values_for
from .tables import Part, Tables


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

    There are m observations, n nodes and :math:`|E|` edges. A larger ``gamma`` gives a sparser
    graph, and 0 is the plain BIC. For a recipe without a Gaussian likelihood, L is that of each
    node's regression on its neighbours. The other arguments are those of ``path``.
    """
    gamma, method = number(gamma, "gamma", least=0), Method.of(recipe, settings, solve)
    data, repeats = (X, 1.0) if X is not None else _rows_with_covariance(method)
    method, values = values_for(method, X, param, values, n_values)
    scorer = _Scorer(Tables(method.at(values[0]), data).take(), gamma, repeats)
    results, scores = zip(*along(method, X, values, scorer), strict=True)
    table, best = table_of(method, values, results, bic=scores), int(np.argmin(scores))
    _, its_bare, graph = scorer.best
    graph = graph if its_bare is results[best] else method.at(values[best]).solve(X)
    return chosen(method, graph, table, "bic", best, values)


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


@dataclass
class _Scorer:
    """Gives each result's bare graphs and BIC. Of those that it sees, it keeps the best whole."""

    whole: Part
    gamma: float
    repeats: float
    best: tuple[float, Any, Any] = (np.inf, None, None)

    def __call__(self, result: Result) -> tuple[Result, float]:
        graphs, score = bare(result), bic(result, self.whole, self.gamma, self.repeats)
        if score < self.best[0]:
            self.best = score, graphs, result
        return graphs, score


def _rows_with_covariance(method: Method) -> tuple[Any, float]:
    """Return rows whose covariance is the given one, and the observations that each stands for."""
    if method.setting("covariance") is None or "n_samples" not in method.settings:
        raise InputError("The BIC needs the data X, or covariance= and n_samples=.")
    covariance = read_covariance(method.setting("covariance")).values
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(len(values) * np.maximum(values, 0))).T
    rows = np.vstack([root, -root])
    repeats = count(method.settings["n_samples"], "n_samples", least=1) / len(rows)
    return rows if method.nodes == "columns" else rows.T, repeats
