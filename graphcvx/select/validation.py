"""Cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..algebra.support import Array
from ..data.numbers import choice, number
from ..errors import InputError
from ..model.result import Result
from ..workers import spread_fits
from .likelihood import log_likelihood
from .method import Method, saying_where
from .paths import at_the_end, table_of
from .reports import Choice
from .samples import Samples
from .sweep import values_for

Scoring = Callable[[Result, Any], float]


def cross_validate(
    recipe: Any,
    X: Any,
    param: str | None = None,
    values: Any = None,
    cv: Any = 5,
    groups: Any = None,
    *,
    block_size: int | None = None,
    scoring: Scoring | None = None,
    pick: str = "best",
    n_values: int = 20,
    solve: dict[str, Any] | None = None,
    **settings: Any,
) -> Choice:
    """Pick the value whose graph best predicts held-out observations.

    The table has each value's mean ``score`` and its standard ``error`` over the folds. Its other
    columns, and the chosen graph, come from all the data.

    Parameters
    ----------
    recipe, X, param, values, n_values, solve, **settings
        As in ``path``. X may also be a list or a dict of tables.
    cv : int, scikit-learn splitter, or pairs of training and test positions
        A number of folds cuts the rows into unbroken runs, without shuffling.
    groups : one label per observation
        Observations with one label, such as a subject's, stay in one fold.
    block_size : int
        Runs of this many consecutive observations stay in one fold.
    scoring : function
        ``scoring(result, held_out)``, where larger is better. The default is the log-likelihood
        per observation or, without one, that of each node's regression on its neighbours.
    pick : str
        "best", or "one_se": the sparsest graph within one standard error of the best.
    """
    choice(pick, "pick", ("best", "one_se"))
    if scoring is not None and not callable(scoring):
        raise InputError(f"scoring must be a function of a result and test data, not {scoring!r}.")
    samples = Samples(Method.of(recipe, settings, solve), X, groups, block_size)
    folds = samples.folds(cv)
    method, values = values_for(samples.method, X, param, values, n_values)
    samples.method = method
    tasks = [None, *enumerate(folds, 1)]
    results, *by_fold = spread_fits(_fit, (samples, values, scoring), tasks)
    scores = np.array(by_fold)
    mean = scores.mean(axis=0)
    # Folds differ at every value alike. Only the differences from the best say anything.
    error = (scores - scores[:, [mean.argmax()]]).std(axis=0) / np.sqrt(max(len(folds) - 1, 1))
    table = table_of(method, values, results).assign(score=mean, error=error)
    is_close = mean + error * (pick == "one_se") >= mean.max()
    best = int(table["n_edges"][is_close].idxmin())
    notes = at_the_end(table, best)
    return Choice(table, method.param, "score", values[best], results[best], notes)


def _fit(
    job: tuple[Samples, list[Any], Scoring | None], task: tuple[int, tuple[Array, Array]] | None
) -> list[Any]:
    """Return one fold's scores or, without a fold, the graphs of all the data."""
    samples, values, scoring = job
    if task is None:
        method, X = samples.take(np.arange(len(samples)))
        return list(method.walk(X, values))
    (method, train), (_, test) = map(samples.take, task[1])

    def score(result: Result) -> float:
        if scoring is not None:
            return number(scoring(result, test), "What scoring returns")
        total, size = log_likelihood(result, train, test, method.nodes)
        return total / size

    with saying_where(f"In fold {task[0]}"):
        return [score(result) for result in method.walk(train, values)]
