"""Finds, in a table as people save it, the row that names the columns and the columns of numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..algebra.support import Array
from ..errors import InputError
from .cells import NumberFormat, Row, decimal_mark, read_rows
from .labels import named

_INDEX_NAME = re.compile(
    r"(|.*[\W_])(id|date|time|timestamp|datetime|index|year|month|day|hour)|unnamed: 0|", re.I
)
_SUMMARY_NAME = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)
_SENTINELS = (-99.99, -999.0, -999.9, -999.99, -9999.0, -99999.0)


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. None means that it is to be worked out."""

    header: bool | None = None
    labels: int | None = None
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass
class Table:
    """The numbers in a file, and what was set aside to get them."""

    frame: Any
    notes: list[str] = field(default_factory=list)


def read_table(path: Path, layout: Layout = Layout()) -> Table:  # noqa: B008
    """Read a text table or a workbook. The leading columns that label the rows give the index."""
    import pandas as pd

    rows, separator = read_rows(path, layout.encoding, layout.sheet)
    numbers = NumberFormat(layout.decimal or decimal_mark(rows, separator, path), layout.missing)
    notes: list[str] = []
    rows = _without_prose(rows, numbers, path, notes)
    has_header = (
        _starts_with_header(rows, numbers, path) if layout.header is None else layout.header
    )
    if not has_header:
        notes.append("no header, so columns are numbered from 0")
    body = rows[has_header:]
    if not body:
        raise InputError(f"{path} has a header but no rows of numbers.")
    names, cells = _columns(rows[0] if has_header else None, body, layout.drop, path)

    values, is_text = map(np.array, zip(*map(numbers.read_all, cells), strict=True))
    n_labels = (
        _count_label_columns(names, values, is_text) if layout.labels is None else layout.labels
    )
    if not 0 <= n_labels < len(names):
        raise InputError(f"{path} has no column of numbers after {named(names[:n_labels])}.")
    if n_labels:
        notes.append(f"rows labelled by column{'s' * (n_labels > 1)} {named(names[:n_labels])}")
    for column, row in np.argwhere(is_text[n_labels:])[:1] + np.array([n_labels, 0]):
        name, cell = str(names[column]), cells[column][row]
        raise InputError(
            f"{path}, line {body[row].line}: column {name!r} holds {cell!r}, which is not a number. "
            f"If that marks a gap, pass --missing {cell!r}; to leave the column out, --drop {name!r}."
        )
    if not layout.missing:
        _refuse_sentinels(values[n_labels:], path)
    index = next((labels for labels in cells[:n_labels] if len(set(labels)) == len(body)), None)
    index = list(map(str, index or cells[0])) if n_labels else None
    frame = pd.DataFrame(values[n_labels:].T, index, names[n_labels:])
    return Table(_without_summaries(frame, body, notes), notes)


def _without_prose(
    rows: list[Row], numbers: NumberFormat, path: Path, notes: list[str]
) -> list[Row]:
    """Drop the titles above the table and the footnotes below it."""

    def n_numbers(row: Row) -> int:
        return sum(value is not None and value == value for value in map(numbers.read, row.cells))

    def n_filled(row: Row) -> int:
        return sum(cell != "" for cell in row.cells)

    usual = max(map(n_filled, rows[len(rows) // 2 :][:50]), default=0)
    first = next(
        (k for k, row in enumerate(rows) if n_numbers(row) and 2 * n_filled(row) > usual), None
    )
    if first is None:
        raise InputError(f"{path} holds no table of numbers.")
    # Sparse rows of data, and then the header, may come before the first full row.
    width = len(rows[first].cells)
    header = next(
        (
            k
            for k in reversed(range(first))
            if 2 * n_filled(rows[k]) > usual
            and len(rows[k].cells) >= width - 1
            or not n_numbers(rows[k])
            and n_filled(rows[k]) >= usual - 1 > 0
        ),
        None,
    )
    first = first if header is None else header
    last = len(rows)
    while (
        last > first + 2
        and not n_numbers(rows[last - 1])
        and n_filled(rows[last - 1]) < usual - (usual > 2)
    ):
        last -= 1
    for skipped in (rows[:first], rows[last:]):
        if skipped:
            span = sorted({skipped[0].line, skipped[-1].line})
            notes.append(f"skipped line{'s' * (len(span) - 1)} {'-'.join(map(str, span))}")
    return rows[first:last]


def _starts_with_header(rows: list[Row], numbers: NumberFormat, path: Path) -> bool:
    """Decide whether the first row holds names, which may themselves be numbers."""
    if len(rows) < 2 or len(rows[0].cells) == len(rows[1].cells) - 1:
        return True
    top, top_text = numbers.read_all(rows[0].cells)
    below = [numbers.read_all(row.cells) for row in rows[1:200] if len(row.cells) == top.size]
    if not below:
        return True
    values, is_text = map(np.array, zip(*below, strict=True))
    numeric = np.isfinite(values).any(axis=0) & (is_text.mean(axis=0) < 0.5)
    corner, next_cell = str(rows[0].cells[0]), str(rows[1].cells[0])
    dated_below = (
        not numeric[0] and any(map(str.isdigit, next_cell)) and not any(map(str.isdigit, corner))
    )
    top, values = top[numeric], values[:, numeric]
    if top_text[numeric].any() or dated_below:
        return True
    if (
        corner == ""
        and all(row.cells[0] != "" for row in rows[1:200])
        and not np.isnan(top[1:]).any()
    ):
        top = top[int(numeric[0]) :]
    if np.isnan(top).any() or len(set(top)) < top.size:
        return False
    is_whole, is_ordered = np.all(top % 1 == 0), np.all(np.diff(top) > 0)
    if is_whole and np.mean(values % 1 > 0) > 0.5 and (top.size > 4 or np.all(np.diff(top) == 1)):
        return True
    if is_whole or (is_ordered and top.size > 5):
        raise InputError(
            f"{path}, line {rows[0].line}: these numbers may name the columns or be data. "
            "Say which with --header or --no-header."
        )
    return False


def _columns(
    header: Row | None, body: list[Row], drop: Sequence[str], path: Path
) -> tuple[list[Any], list[Sequence[Any]]]:
    """Return the name and the cells of each column that is used."""

    def padding_from(cells: list[Any], width: int) -> bool:
        # Spreadsheets pad lines with separators, sometimes of two kinds.
        return not any(str(cell).strip(",;") for cell in cells[width:])

    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    while width > 1 and all(padding_from(row.cells, width - 1) for row in body):
        if header and not padding_from(header.cells, width - 1):
            break
        width -= 1
    names: list[Any] = list(range(width))
    if header is not None:
        # R leaves out the name of the column of row names.
        names = [""] * (len(header.cells) == width - 1) + [str(cell) for cell in header.cells]
    for line, cells in [*([(header.line, names)] if header else []), *body]:
        if len(cells) < width or not padding_from(cells, width):
            raise InputError(
                f"{path}, line {line}: there are {len(cells)} cells, but most rows have {width}."
            )
    if unknown := set(drop) - set(map(str, names)):
        raise InputError(f"{path} has no column {named(sorted(unknown))} to drop.")
    columns = zip(names, zip(*(row.cells[:width] for row in body), strict=True), strict=False)
    kept = [
        (n, c) for n, c in columns if str(n) not in drop and (n not in ("", 0) or set(c) != {""})
    ]
    if not kept:
        raise InputError(f"{path} has no columns left.")
    return [name for name, _ in kept], [cells for _, cells in kept]


def _count_label_columns(names: list[Any], values: Array, is_text: Array) -> int:
    """Count the leading columns of text, dates, identifiers or row numbers."""
    for k, name in enumerate(names):
        steps = np.diff(values[k])
        is_words = is_text[k].sum() > np.isfinite(values[k]).sum()
        is_counter = k == 0 and steps.size > 3 and steps[0] > 0 and np.allclose(steps, steps[0])
        if not (is_words or is_counter or _INDEX_NAME.fullmatch(str(name))):
            return k
    return len(names)


def _refuse_sentinels(values: Array, path: Path) -> None:
    for sentinel in _SENTINELS:
        marked = values == sentinel
        others = values[~marked & np.isfinite(values)]
        if marked.any() and others.min(initial=0.0) > sentinel / 2:
            raise InputError(
                f"{path} holds {sentinel:g}, far below its other values. If that marks a gap, "
                f"pass --missing={sentinel:g}; if it is a reading, pass --missing NA."
            )


def _without_summaries(frame: Any, body: list[Row], notes: list[str]) -> Any:
    """Drop a last row of totals or means, which is no observation."""
    if _SUMMARY_NAME.fullmatch(str(frame.index[-1])):
        notes.append(f"skipped line {body[-1].line}, {frame.index[-1]!r}")
        return frame.iloc[:-1]
    return frame
