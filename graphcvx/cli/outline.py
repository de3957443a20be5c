"""Finds the row of names and the rows of numbers, among titles, units, footnotes and totals."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ..arrays import Array
from .cells import JOINT, Row
from .source import Source

_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.I)
SUMMARY = re.compile(
    _TOTAL.pattern + r"|(sum|mean|average|median|min|max|count|std\.?( ?dev)?|sd|[257][05]%):?",
    re.I,
)
# Statistics whose names may also label a row of data: Min, Max, or SD for South Dakota.
_NAMESAKES: dict[str, Callable[[Array], float]] = {"min": np.min, "max": np.max, "sd": np.std}


class Outline:
    """The ``header``, if any, and the ``body``.

    ``are_names(rows)`` is asked about a first row that could as well be data.
    """

    def __init__(self, source: Source, are_names: Callable[[list[Row]], bool]) -> None:
        self._numbers, rows, told = source.numbers, source.rows, source.layout.header
        # The usual number of filled cells comes from the middle, away from titles and footnotes.
        middle = rows[len(rows) // 2 :][:50]
        usual = (row.filled for row in middle if self._has_numbers(row))
        self._usual_filled = max(usual, default=0) or max((row.filled for row in middle), default=0)
        first = next((k for k in range(len(rows)) if self._starts_data(rows[k : k + 10])), None)
        if first is None:
            remedies = (
                "If its cells have an unusual separator, name it with --separator.",
                "If they have units or marks, remove them.",
            )
            raise source.error(None, "there is no table of numbers", *remedies * bool(rows))
        # A row named like a total is data if a column is too, or if the user chose the lines.
        names = rows[max(first - 1, 0)].cells

        def is_named(row: Row, pattern: re.Pattern[str]) -> bool:
            label = row.text.partition(JOINT)[0].strip()
            return bool(pattern.fullmatch(label)) and label not in names and not source.layout.lines

        body = rows[first:]
        while len(body) > 2 and (is_named(body[-1], SUMMARY) or self._is_footnote(body[-1])):
            if self._is_namesake(body):
                break
            body.pop()
        body = [row for row in body if not (_is_comment(row) or is_named(row, _TOTAL))] or body

        self.header = self._names(rows[:first], body[0]) if told is not False else None
        if self.header:
            below = [row for row in rows[:first] if row.line > self.header.line]
            body = [row for row in below if self._is_sample(row, body[0])] + body
        elif told or (told is None and (self._names_columns(body) or are_names(body))):
            self.header, *body = body
            if not told:
                source.notes.append(f"taken as names: line {self.header.line}")
        if not body:
            raise source.error(self.header, "there are names, but no rows of numbers")
        self.body = body
        source.note_skipped([self.header, *body] if self.header else body)

    def _has_numbers(self, row: Row) -> bool:
        values = map(self._numbers.read, row.cells)
        return not _is_comment(row) and any(v is not None and v == v for v in values)

    def _is_names(self, row: Row) -> bool:
        """Tell a row of names or units, which is about as full as the data, from a title."""
        values = map(self._numbers.read, row.cells)
        n_words = sum(value is None or value == value for value in values) + (row.cell(0) == "")
        is_full = 2 * n_words > self._usual_filled or (
            n_words > 1 and row.filled >= self._usual_filled - 1
        )
        return is_full and row.filled > (self._usual_filled > 2) and not self._has_numbers(row)

    def _starts_data(self, rows: list[Row]) -> bool:
        """A title may hold a year, but it is not as full as the data, and names follow it."""
        if not self._has_numbers(rows[0]):
            return False
        if rows[0].filled >= self._usual_filled:
            return True
        is_followed = any(row.filled > rows[0].filled and self._is_names(row) for row in rows)
        is_bare = rows[0].size >= self._usual_filled and None not in map(
            self._numbers.read, rows[0].cells
        )
        return (is_bare or 2 * rows[0].filled > self._usual_filled) and not is_followed

    def _is_namesake(self, rows: list[Row]) -> bool:
        """Tell a last row about Max, or South Dakota, from that statistic of the rows above."""
        statistic = _NAMESAKES.get(rows[-1].cell(0).lower())
        if not statistic or SUMMARY.fullmatch(rows[-2].cell(0)):
            return False
        columns = self._numbers.read_rows(rows, min(rows[-1].size, 50))[0].T
        matches = [
            np.isclose(last, statistic(above), rtol=0, atol=0.15 * above.std())
            for last, above in ((x[-1], x[:-1][np.isfinite(x[:-1])]) for x in columns)
            if above.size and np.isfinite(last)
        ]
        return 2 * sum(matches) < len(matches)

    def _is_footnote(self, row: Row) -> bool:
        is_short = not self._has_numbers(row) and row.filled < self._usual_filled - (
            self._usual_filled > 2
        )
        # A quote left open swallows the rest of the file.
        return (is_short or _is_comment(row)) and "\n" not in row.text

    def _names(self, above: list[Row], data: Row) -> Row | None:
        """Pick the row of names. Another next to it holds groups above, or units below."""
        found = [
            _without_mark(row, data)
            for row in above
            if self._is_names(row) and (abs(row.size - data.size) <= 1 or row is above[-1])
        ]
        if len(found) > 1 and found[-2].line == found[-1].line - 1:
            upper, lower = (row.cells[1:] for row in found[-2:])
            is_fuller = sum(map(bool, upper)) >= sum(map(bool, lower))
            if is_fuller and 2 * len(set(found[-2].cells)) > self._usual_filled + 1:
                return found[-2]
        return found[-1] if found else None

    def _is_sample(self, row: Row, data: Row) -> bool:
        """Tell a first observation that is mostly gaps from a row of units."""
        (_, values), (is_text, _) = self._numbers.read_rows([row, data], data.size)
        has_words = is_text[np.isfinite(values)].any() or "-" in row.cells
        return self._has_numbers(row) or not (has_words or _is_above_dates([row, data]))

    def _names_columns(self, rows: list[Row]) -> bool:
        """Decide whether a first row with numbers in it has words where the others have none."""
        values, is_text = self._numbers.read_rows(rows[:200], rows[0].size)
        is_numeric = np.isfinite(values[1:]).any(axis=0) & (2 * is_text.sum(axis=0) <= len(values))
        numbers = values[0, np.isfinite(values[0])]
        # Data with one spoiled cell has fractions, and they are in no even steps.
        steps = np.diff(numbers)
        is_data = is_fraction(numbers).any() and not np.allclose(steps, steps[:1], rtol=0.2)
        has_words = is_text[0, is_numeric]
        if is_data:
            return bool(has_words.sum() > numbers.size / 2)
        return bool(has_words.any() or (is_text[1:2, 0].any() and _is_above_dates(rows[:200])))


def is_fraction(values: Array) -> Array:
    return np.floor(values) < values


def _is_comment(row: Row) -> bool:
    return row.text.startswith(("# ", "#" + JOINT))


def _without_mark(row: Row, data: Row) -> Row:
    """NumPy writes names as a comment. Between spaces, the mark is a cell of its own."""
    first, *rest = row.cells
    if first == "#" and row.extent > data.extent:
        return Row.of(row.line, rest)
    return Row.of(row.line, [first.removeprefix("# "), *rest])


def _is_above_dates(rows: list[Row]) -> bool:
    first, *rest = (any(map(str.isdigit, row.cell(0))) for row in rows)
    return all(rest) and not first
