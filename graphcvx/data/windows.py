"""Cuts a table into windows of observations."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..runtime.reuse import reusable
from .labels import Nodes, pandas_index
from .numbers import as_pandas, choice, count, is_a, numeric
from .series import is_several
from .signals import read_signals
from .times import parse_times

# The number of windows, if the caller gives no length.
_DEFAULT_COUNT = 10


@reusable
def split(X: Any, window: Any, step: int | None, nodes: str) -> dict[Hashable, Any]:
    """Return the windows in order, with their nodes as columns, each named by its beginning."""
    if step is not None and not isinstance(window, (int, np.integer)):
        raise InputError("step goes with a window length: pass window= as a number of rows.")
    X = as_pandas(X)
    if isinstance(X, (list, tuple)) and is_several(X):
        X = dict(enumerate(X))
    if isinstance(X, Mapping):
        if window is not None:
            raise InputError("X is already cut into blocks, so leave window out.")
        windows = {key: _by_column(block, nodes) for key, block in X.items()}
    else:
        table = _by_column(X, nodes)
        if table.shape[0] == table.shape[1]:
            read_signals(table, "columns")  # no window would show that it is a covariance matrix
        is_dated = isinstance(window, str)
        windows = _by_calendar(table, window) if is_dated else _by_position(table, window, step)
    for key, block in windows.items():
        if not block.shape[0]:
            raise InputError(f"The window {key} is empty. Use longer windows, or a list of blocks.")
    if len(windows) < 2:
        raise InputError("A graph over time needs at least 2 windows. Use shorter ones.")
    return windows


def centred_rows(windows: dict[Hashable, Any]) -> dict[Hashable, Any]:
    """Subtract the mean of all the windows from each, where each is a single row."""
    import pandas as pd

    rows = [read_signals(block, "columns", least=1) for block in windows.values()]
    for row in rows:
        row.refuse_gaps("A window of one row")
    nodes = Nodes.among(rows)
    values = np.hstack([nodes.align(row.densified()) for row in rows]).T
    table = pd.DataFrame(values - values.mean(axis=0), columns=pandas_index(nodes.labels))
    return {key: table.iloc[[t]] for t, key in enumerate(windows)}


def _by_column(X: Any, nodes: str) -> Any:
    table = X if is_a(X := as_pandas(X), "pandas", "DataFrame") else numeric(X, "X")
    if table.ndim != 2:
        raise InputError(f"X must be a table, or a list of tables, but its shape is {table.shape}.")
    table = table if choice(nodes, "nodes", ("columns", "rows")) == "columns" else table.T
    return table.tocsr() if sparse.issparse(table) else table


def _by_position(X: Any, window: Any, step: int | None) -> dict[Hashable, Any]:
    m, is_frame = X.shape[0], is_a(X, "pandas", "DataFrame")
    rows = X.iloc if is_frame else X
    if isinstance(window, (list, tuple)):
        try:
            return {key: rows[np.arange(m)[block].ravel()] for key, block in enumerate(window)}
        except (IndexError, TypeError) as error:
            raise InputError(f"Each window must be a slice or positions of rows: {error}") from None
    length = max(m // _DEFAULT_COUNT, 1) if window is None else count(window, "window", 1)
    if length > m:
        raise InputError(f"window is {length}, but X has only {m} observations.")
    stride = length if step is None else count(step, "step", 1)
    starts = range(0, m - length + 1, stride)
    ends = [start + length for start in starts]
    ends[-1] = m if stride <= length else ends[-1]  # no observation is dropped unasked
    names = X.index[starts] if is_frame and X.index.is_unique else starts
    return {name: rows[start:end] for name, start, end in zip(names, starts, ends, strict=True)}


def _by_calendar(X: Any, frequency: str) -> dict[Hashable, Any]:
    import pandas as pd

    times = getattr(X, "index", None)
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    elif times is not None and times.inferred_type in ("string", "date", "datetime"):
        with suppress(ValueError):
            times = parse_times(times)
    if times is None or times.inferred_type not in ("datetime64", "datetime") or times.hasnans:
        raise InputError(
            f"window={frequency!r} needs a DataFrame whose observations all have dates "
            "(if as text, like 2025-01-31). Otherwise pass a number of rows."
        )
    X = X.set_axis(times).sort_index(kind="stable")
    try:
        rows = pd.Series(np.arange(len(X)), _clock(X.index, frequency)).resample(frequency)
        return {start: X.iloc[np.sort(its_rows)] for start, its_rows in rows}
    except ValueError:
        raise InputError(
            f'{frequency!r} is not a pandas frequency, such as "MS" or "7D".'
        ) from None


def _clock(times: Any, frequency: str) -> Any:
    """Under changing offsets, days follow the local calendar, and hours the first offset."""
    import pandas as pd

    if isinstance(times, pd.DatetimeIndex):
        return times
    offsets = pd.tseries.offsets
    if isinstance(pd.tseries.frequencies.to_offset(frequency), (offsets.Hour, offsets.Minute)):
        return pd.to_datetime(times, utc=True).tz_convert(times[0].tzinfo)
    return pd.DatetimeIndex([time.replace(tzinfo=None) for time in times])
