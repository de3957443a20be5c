"""Runs a fitted autoregression forward."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.labels import Nodes, pandas_index
from ..data.series import refuse_disorder
from ..data.signals import read_signals
from ..errors import InputError, UnsupportedError

if TYPE_CHECKING:
    from .result import Result


def forecast(result: Result, X: Any, steps: int, nodes: str) -> Any:
    """Return the next ``steps`` samples after ``X``."""
    if "lags" not in result.variables:
        raise UnsupportedError("forecast() needs a result of causal_graph_process, as solved.")
    lags, intercepts = result.variables["lags"], result.variables["intercepts"]
    past, order = read_signals(X, nodes, least=1, may_be_unseen=True), len(lags)
    refuse_disorder(past)
    if (m := past.values.shape[1]) < order:
        raise InputError(f"X has too few rows for order={order}: it needs that many, and has {m}.")
    has_gaps = np.isnan(past.values).any(axis=0) if past.has_gaps else np.zeros(m)
    starts = np.flatnonzero(np.convolve(has_gaps, np.ones(order), "valid") == 0)
    first, known = starts[-1] if starts.size else 0, Nodes(result.nodes)
    replace(past, values=past.values[:, first : first + order]).refuse_gaps("A forecast")
    recent = known.align(replace(past, values=past.values[:, first:]).densified())
    path = np.vstack([recent.T, np.full((steps, len(known)), np.nan)])
    stacked = lags[::-1].reshape(-1, len(known))
    for t in range(order, len(path)):
        expected = path[t - order : t].ravel() @ stacked + intercepts
        np.copyto(path[t], expected, where=np.isnan(path[t]))
    future = path[-steps:]
    if past.samples is not None:
        import pandas as pd

        own = np.argsort(known.align(replace(past, values=np.arange(len(past)))))
        labels = pandas_index(past.labels)
        future = pd.DataFrame(future[:, own], _continued(past.samples, steps), labels)
    return future if nodes == "columns" else future.T


def _continued(times: Any, steps: int) -> Any:
    """Carry evenly spaced times on; otherwise number the steps from 1."""
    import pandas as pd

    step = getattr(times, "freq", None)
    if step is None and isinstance(times, pd.DatetimeIndex):
        step = pd.DatetimeIndex(times, freq="infer").freq
    if step is None and times.dtype.kind in "iufMm":
        gaps = set(times[1:] - times[:-1])
        step = gaps.pop() if len(gaps) == 1 else None
    if step is None:
        return pd.RangeIndex(1, steps + 1, name="step")
    return pd.Index([times[-1] + k * step for k in range(1, steps + 1)], name=times.name)
