"""Finds, in a table as people save it, the row of names and the columns of numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np

from ..algebra.support import Array
from ..errors import InputError
from .cells import NumberFormat, Row, decimal_mark, read_rows
from .labels import named

_LABEL_NAME = re.compile(
    r"(.*[\W_])?(id|date|time|timestamp|datetime)|index|year|month|day|hour|unnamed: 0|", re.I
)
_SUMMARY_NAME = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|min|max|count|std\.?( ?dev)?|sd|[257][05]%):?",
    re.I,
)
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
    lines: Sequence[int] | None = None


class Table:
    """``frame`` holds a file's numbers, and ``notes`` says what was set aside to get them."""

    def __init__(self, path: Path, layout: Layout | None = None) -> None:
        import pandas as pd

        self._path, self._layout = path, (layout := layout or Layout())
        self.notes: list[str] = []
        rows, separator = read_rows(path, layout.encoding, layout.sheet)
        if layout.lines:
            rows = [row for row in rows if layout.lines[0] <= row.line <= layout.lines[1]]
        decimal = layout.decimal or decimal_mark(rows, separator, path)
        self._numbers = NumberFormat(decimal, layout.missing)
        header, body = self._header_and_body(rows)
        names, cells = self._columns(header, body)

        values, is_text = map(np.array, zip(*map(self._numbers.read_all, cells), strict=True))
        labels = self._label_columns(names, values, is_text)
        signals = np.delete(np.arange(len(names)), labels)
        if not signals.size:
            raise InputError(f"{path} has no column of numbers beside {named(names)}.")
        for column, row in np.argwhere(is_text[signals])[:1]:
            name, cell = str(names[signals[column]]), cells[signals[column]][row]
            raise self._error(
                body[row],
                f"column {name!r} holds {cell!r}, which is not a number. If that marks a gap, "
                f"pass --missing {cell!r}; to leave the column out, --drop {name!r}",
            )
        if not layout.missing:
            self._refuse_sentinel(values[signals])
        index = None
        if labels:
            self.notes.append(f"taken as row labels: {named((names[k] for k in labels), 20)}")
            distinct = next((k for k in labels if len(set(cells[k])) == len(body)), labels[0])
            index = list(map(str, cells[distinct]))
        self.frame = pd.DataFrame(values[signals].T, index, [names[k] for k in signals])

    def require_node_columns(self) -> None:
        """Refuse columns that cannot be nodes, and name the options that help."""
        names, other_way = self.frame.columns, "If the nodes are the rows, pass --nodes rows"
        if names.has_duplicates:
            repeated = named(names[names.duplicated()].unique())
            raise InputError(f"{self._path} has duplicate labels: {repeated}. {other_way}.")
        if len(empty := names[self.frame.isna().all()]):
            options = " ".join(f"--drop {quote(str(name))}" for name in empty)
            raise InputError(f"{self._path} has columns of only gaps. To go on, pass {options}")

    def _header_and_body(self, rows: list[Row]) -> tuple[Row | None, list[Row]]:
        """Set aside titles, units, footnotes and totals."""
        usual = max(map(_filled, rows[len(rows) // 2 :][:50]), default=0)
        first = next(
            (k for k in range(len(rows)) if self._starts_data(rows[k : k + 2], usual)), None
        )
        if first is None:
            raise InputError(f"{self._path} holds no table of numbers.")
        width, last = len(rows[first].cells), len(rows)
        while last > first + 2 and self._is_footer(rows[last - 1], usual):
            last -= 1

        # Rows of names are about as full as the data. A second one holds units or groups.
        full = [k for k in range(first) if _filled(rows[k]) >= max(usual - 1, 2)]
        full = [
            k for k in full if k == full[0] or self._n_words(rows[k]) > 1 or "-" in rows[k].cells
        ]
        full = [k for k in full if abs(len(rows[k].cells) - width) <= 1 or k == first - 1]
        top = first
        if full and self._layout.header is not False:
            stacked = [k for k in full[-2:] if rows[k].line >= rows[full[-1]].line - 1]
            top = next((k for k in stacked if 2 * len(set(rows[k].cells)) > usual + 1), full[-1])
            header, body = rows[top], rows[full[-1] + 1 : last]
        elif self._starts_with_header(rows[first:last]):
            header, body = rows[first], rows[first + 1 : last]
        else:
            header, body = None, rows[first:last]
            self.notes.append("no header, so columns are numbered from 0")
        if not body:
            raise InputError(f"{self._path} has a header but no rows of numbers.")
        between = rows[top + (header is not None) : last - len(body)]
        for skipped in filter(None, (rows[:top], between, rows[last:])):
            span = sorted({skipped[0].line, skipped[-1].line})
            self.notes.append(f"skipped line{'s' * (len(span) - 1)} {'-'.join(map(str, span))}")
        return header, body

    def _has_numbers(self, row: Row) -> bool:
        return any(
            value is not None and value == value for value in map(self._numbers.read, row.cells)
        )

    def _n_words(self, row: Row) -> int:
        """Count the cells that are neither empty nor a gap."""
        values = map(self._numbers.read, row.cells)
        return sum(value is None or value == value for value in values)

    def _starts_data(self, rows: list[Row], usual: int) -> bool:
        """A title may hold a year, but it is not as full as the data, nor followed by numbers."""
        filled = _filled(rows[0])
        is_full = filled >= usual or (2 * filled > usual and self._has_numbers(rows[-1]))
        return is_full and self._has_numbers(rows[0])

    def _is_footer(self, row: Row, usual: int) -> bool:
        if _SUMMARY_NAME.fullmatch(str(row.cells[0])):
            return True
        return not self._has_numbers(row) and _filled(row) < usual - (usual > 2)

    def _starts_with_header(self, rows: list[Row]) -> bool:
        """Decide whether a first row that holds numbers is made of names."""
        if self._layout.header is not None:
            return self._layout.header
        width = len(rows[0].cells)
        below = [
            self._numbers.read_all(row.cells) for row in rows[1:200] if len(row.cells) == width
        ]
        if not below:
            return len(rows) > 1
        top, top_text = self._numbers.read_all(rows[0].cells)
        values, is_text = map(np.array, zip(*below, strict=True))
        numeric = np.isfinite(values).any(axis=0) & (is_text.mean(axis=0) < 0.5)
        has_digits = [any(map(str.isdigit, str(row.cells[0]))) for row in rows[:2]]
        if top_text[numeric].any() or (
            has_digits == [False, True] and (top_text[0] or not numeric[0])
        ):
            return True
        numeric[0] &= rows[0].cells[0] != ""
        top, values = top[numeric], values[:, numeric]
        if np.isnan(top).any() or len(set(top)) < top.size:
            return False
        is_whole, steps = np.all(top % 1 == 0), np.diff(top)
        if is_whole and np.mean(values % 1 > 0) > 0.5 and (top.size > 4 or np.all(steps == 1)):
            return True
        if is_whole or (top.size > 5 and (np.all(steps > 0) or np.all(steps < 0))):
            raise self._error(
                rows[0],
                "these numbers may name the columns or be data. Pass --header or --no-header",
            )
        return False

    def _columns(self, header: Row | None, body: list[Row]) -> tuple[list[Any], list[Any]]:
        """Return the name and the cells of each column that is not empty or dropped."""
        rows = [header, *body] if header else body
        width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
        while width > 1 and all(_is_padding(row.cells[width - 1 :]) for row in rows):
            width -= 1
        names: list[Any] = list(range(width))
        if header is not None:
            # R leaves out the name of the column of row names.
            names = [""] * (len(header.cells) == width - 1) + list(map(str, header.cells))
        for row in [Row(rows[0].line, names), *body]:
            if len(row.cells) < width or not _is_padding(row.cells[width:]):
                raise self._error(
                    row,
                    f"most rows have {width} cells, but this one has {len(row.cells)}. "
                    "If the file holds several tables, pick one with --lines FIRST LAST",
                )
        if unknown := set(self._layout.drop) - set(map(str, names)):
            raise InputError(f"{self._path} has no column {named(sorted(unknown))} to drop.")
        columns = list(zip(*(row.cells[:width] for row in body), strict=True))
        unnamed = [header is None or name == "" for name in names]
        kept = [k for k in range(width) if not (unnamed[k] and set(columns[k]) == {""})]
        kept = [k for k in kept if str(names[k]) not in self._layout.drop]
        if not kept:
            raise InputError(f"{self._path} has no columns left.")
        return [names[k] for k in kept], [columns[k] for k in kept]

    def _label_columns(self, names: list[Any], values: Array, is_text: Array) -> list[int]:
        """Find the columns of words, and the leading ones of dates, identifiers or row numbers."""
        if self._layout.labels is not None:
            return list(range(min(self._layout.labels, len(names))))
        is_words: Any = is_text.any(axis=1) & ~np.isfinite(values).any(axis=1)
        steps = np.diff(values[0])
        is_words[0] |= steps.size > 3 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0)
        is_words[0] |= is_text[0].mean() > 0.5
        for k, name in enumerate(names):
            is_words[k] |= bool(_LABEL_NAME.fullmatch(str(name)))
            if not is_words[k]:
                break
        # Whole numbers that never repeat, before columns of fractions, are identifiers.
        is_whole = np.all((values == np.round(values)) | np.isnan(values), axis=1)
        is_words[0] |= (
            is_whole[0]
            and not is_whole[1:].any()
            and 3 < len(set(values[0])) == steps.size + 1
            and values[0].min() > 10 * np.nanmax(np.abs(values[1:]), initial=0)
        )
        is_words[-1] |= bool(
            _SUMMARY_NAME.fullmatch(str(names[-1]))
        ) and not _SUMMARY_NAME.fullmatch(str(names[-2:][0]))
        return np.flatnonzero(is_words).tolist()

    def _refuse_sentinel(self, values: Array) -> None:
        finite = values[np.isfinite(values)]
        lowest = finite.min(initial=0.0)
        others = finite[finite > lowest]
        is_suspect = lowest in _SENTINELS or (lowest <= -99 and finite.size - others.size >= 5)
        if is_suspect and others.min(initial=0.0) > lowest / 2:
            raise InputError(
                f"{self._path} holds {lowest:g}, far below its other values. If that marks a gap, "
                f"pass --missing={lowest:g}; if it is a reading, pass --missing NA."
            )

    def _error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self._path}, line {row.line}: {cause}.")


def read_edge_list(
    path: Path, layout: Layout, nodes: Iterable[Any]
) -> list[tuple[Any, ...]] | None:
    """Return the pairs of ``nodes`` in a file with the columns source and target, or None."""
    header, *rows = read_rows(path, layout.encoding, layout.sheet)[0] or [Row(0, [])]
    if [str(cell).lower() for cell in header.cells[:2]] != ["source", "target"]:
        return None
    # Our own files put an apostrophe before a name that a spreadsheet would run.
    known = {mark + str(node): node for mark in ("'", "") for node in nodes}
    return [tuple(known.get(str(cell), cell) for cell in row.cells[:2]) for row in rows]


def _filled(row: Row) -> int:
    return sum(not _is_padding([cell]) for cell in row.cells)


def _is_padding(cells: list[Any]) -> bool:
    """Spreadsheets pad lines with separators, sometimes of two kinds."""
    return not any(str(cell).strip(",;") for cell in cells)
