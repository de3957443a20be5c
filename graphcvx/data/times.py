"""Labels that are times, whose offset from UTC may change with daylight saving."""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from datetime import datetime
from typing import Any


def parse_times(labels: Any, form: str = "ISO8601") -> Any:
    """Return an index of times, or raise ``ValueError``.

    A DatetimeIndex has one time zone. Where the offsets differ, each time keeps its own, in an
    index of objects. These sort by instant, and still show the local date.
    """
    import pandas as pd

    # Mixed offsets are an error from pandas 3 on, and a warning before.
    with suppress(ValueError), warnings.catch_warnings(action="ignore", category=FutureWarning):
        return pd.to_datetime(labels, format=form)
    pd.to_datetime(labels, format=form, utc=True)  # raises if there is any other cause
    times = labels if form == "ISO8601" else (datetime.strptime(text, form) for text in labels)
    parsed = [pd.Timestamp(time) for time in times]
    if any(time.tzinfo is None for time in parsed):
        raise ValueError("some times have no offset")
    return pd.Index(parsed, dtype=object)


def as_times(index: Any) -> Any:
    """Return an index as times if it holds dates, or text like 2025-01-31. Else return None."""
    if index is None or index.dtype.kind in "Mm" or hasattr(index, "to_timestamp"):
        return index
    kind = index.inferred_type
    if kind in ("date", "datetime") or (kind == "string" and re.match(r"\d{4}-\d", str(index[0]))):
        with suppress(ValueError):
            return parse_times(index)
    return None
