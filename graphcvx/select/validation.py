"""Cross-validation."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import choice, number
from ..errors import ConvergenceError, GraphCVXError, InfeasibleError, InputError, UnboundedError
from ..model.result import Result
from ..runtime.workers import spread_fits
from .likelihood import held_out
from .method import Method, bare, saying_where
from .paths import chosen, table_of
from .reports import Choice
from .running import along, cores_for, with_progress
from .samples import Samples
from .sweep import values_for
from .tables import Part

# With fewer rows, a value may leave the problem without an optimum. That only rules the value out.
_NO_ANSWER = (InfeasibleError, UnboundedError, ConvergenceError)


def cross_validate(
    recipe: Any,
    X: Any,
    param: str | None = None,
    values: Any = None,
    cv: Any = 5,
    groups: Any = None,
    *,
    block_size: int | None = None,
    scoring: Callable[[Result, Any], float] | None = None,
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
        A number of folds cuts the rows into unbroken runs, without shuffling. If the rows are
        autocorrelated, those near the test rows are left out of the training rows.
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
    method, values = values_for(Method.of(recipe, settings, solve), X, param, values, n_values)
    samples = Samples(method.at(values[-1]), X, groups, block_size)
    folds = samples.folds(cv)
    started, results = time.perf_counter(), along(method, X, values, bare)
    with cores_for(samples.tables.n_nodes, (time.perf_counter() - started) / len(values)):
        fits = spread_fits(_fit, (samples.tables, values, scoring), enumerate(folds, 1))
        by_fold = list(with_progress(fits, len(folds), "folds"))
    failures = [x for fold in by_fold for x in fold if isinstance(x, GraphCVXError)]
    scores = np.array([[np.nan if x in failures else x for x in fold] for fold in by_fold])
    if np.isnan(mean := scores.mean(axis=0)).all():
        raise failures[0]
    top, error = np.nanargmax(mean), scores.std(axis=0) / np.sqrt(max(len(folds) - 1, 1))
    table = table_of(method, values, results, score=mean, error=error)
    near = np.flatnonzero(mean >= mean[top] - error[top] * (pick == "one_se"))
    best = min(near.tolist(), key=lambda place: results[place].n_edges)
    notes = [f"{np.isnan(mean).sum()} of the values failed in a fold ({x})" for x in failures[:1]]
    return chosen(method, method.at(values[best]).solve(X), table, "score", best, values, *notes)


def _fit(job: tuple[Any, ...], task: tuple[int, tuple[Array, Array]]) -> list[Any]:
    """Return one fold's score at each value, or the error that rules the value out."""
    tables, values, scoring = job

    def scores_of(train: Part) -> list[Any]:
        def score(result: Result) -> float:
            if scoring is None:
                return held_out(result, train, test)
            return number(scoring(result, test.X), "What scoring returns")

        return list(train.method.solve_path(train.X, values, score, _NO_ANSWER))

    with saying_where(f"In fold {task[0]}"):
        train, test = map(tables.take, task[1])
        scores = tables.fit(train, scores_of)
        # A hand-built likelihood shows a constant node only by being unbounded at every value.
        is_unbounded = all(isinstance(score, UnboundedError) for score in scores)
        if is_unbounded and (mended := tables.with_constants_isolated(train)):
            return scores_of(mended)
        return scores
