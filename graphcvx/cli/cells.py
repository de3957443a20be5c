"""From cells to numbers and dates."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..data.times import parse_times

#: Joins the cells of a ``Row``. It is ASCII's unit separator, which text tables do not contain.
JOINT = "\x1f"
_GAPS = {
    *["", "na", "n/a", "n.a.", "n.d.", "nan", "null", "none", "<na>", "#n/a", "#nv", "\\n"],
    *["missing", "mq", "?", ":", ".", "..", "...", "-", "--", "\N{EN DASH}", "\N{EM DASH}"],
    "\N{MINUS SIGN}",
}
_SPACES = (
    " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
)
_CURRENCIES = "$€£¥₹"
_PADDING = f"{JOINT} \t\N{NO-BREAK SPACE},;"  # spreadsheets may pad with separators of two kinds
_UNSPLIT = re.compile(r"[\t;|]|,(?! )|^[-\d.]+ +[-\d.]+$")  # signs of the wrong separator


class Row(NamedTuple):
    """A line's cells in one string, which takes a seventh of the memory of a list."""

    line: int
    text: str
    size: int

    @classmethod
    def of(cls, line: int, cells: list[str]) -> Row:
        return cls(line, JOINT.join(cells), len(cells))

    @property
    def cells(self) -> list[str]:
        # Without one normal form, names that look alike would differ.
        return [cell.strip() for cell in unicodedata.normalize("NFC", self.text).split(JOINT)]

    def cell(self, column: int) -> str:
        return unicodedata.normalize("NFC", self.text.split(JOINT, column + 1)[column].strip())

    @property
    def extent(self) -> int:
        """The number of cells up to the last that holds anything."""
        end = len(self.text.rstrip(_PADDING))
        return end and self.size - self.text.count(JOINT, end)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip(_PADDING)) for cell in self.text.split(JOINT))


class NumberFormat:
    """Reads numbers written with one decimal mark, and the usual spellings of a gap."""

    def __init__(self, decimal: str, missing: Collection[str] = ()) -> None:
        self._decimal, groups = decimal, _SPACES + (".", ",")[decimal == "."]
        self._gaps = _GAPS | {word.lower() for word in missing}
        self._plain = str.maketrans({decimal: ".", **dict.fromkeys(groups)})
        whole = rf"(\d*|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)"
        self._pattern = re.compile(
            rf"[+-]?(?=\{decimal}?\d){whole}(\{decimal}\d*)?(e[+-]?\d+)?|[+-]?inf(inity)?"
        )
        self._sentinels: list[float] = []
        for word in missing:
            with suppress(ValueError):
                self._sentinels.append(float(word.replace(",", ".")))

    def read(self, cell: str) -> float | None:
        """Return the number, NaN for a gap, or None for text."""
        cell = cell.strip().lower()
        if cell in self._gaps:
            return np.nan
        if cell in ("true", "false"):
            return float(cell == "true")
        cell, parts = cell.replace("\N{MINUS SIGN}", "-"), 100 if cell.endswith("%") else 1
        sign = -1 if cell.startswith("-") and cell[1] in _CURRENCIES else 1
        cell = cell[sign < 0 :].removesuffix("%").strip(_CURRENCIES).strip()
        if not self._pattern.fullmatch(cell):
            return None
        return sign * float(cell.translate(self._plain)) / parts

    def read_rows(self, rows: Sequence[Row], width: int) -> tuple[Array, Array]:
        """Return the first ``width`` numbers of each row, with NaN for text, and flags for it."""
        table, is_text = np.empty((len(rows), width)), np.zeros((len(rows), width), bool)
        for k, row in enumerate(rows):
            text = row.text.replace("_", "x")  # float() would read 1_000
            text = text if self._decimal == "." else text.replace(".", "x").replace(",", ".")
            plain = text.split(JOINT)[:width] + [""] * (width - row.size)
            numbers, cells = map(float, plain), plain if text is row.text else None
            values: list[float | None] = []
            while len(values) < width:
                try:
                    values.extend(numbers)
                except ValueError:  # the cells before it are in, and ``numbers`` goes on after it
                    cells = cells or row.text.split(JOINT) + [""] * (width - row.size)
                    values.append(self.read(cells[len(values)]))
                    if values[-1] is None:
                        is_text[k, len(values) - 1], values[-1] = True, np.nan
            table[k] = values
        for sentinel in self._sentinels:
            table[table == sentinel] = np.nan
        return table, is_text


def table_score(text: str, separator: str) -> float:
    """Score a separator by the digits in the rows to which it gives the same number of cells.

    Each row is weighted by the share of its cells that show no sign of another separator.
    """
    scores: dict[int, float] = defaultdict(float)
    point, comma = NumberFormat(".").read, NumberFormat(",").read
    for line in re.sub(r'"[^"]*"', "x", text).split("\n"):
        cells = [cell.strip() for cell in line.split(separator) if cell or separator != " "]
        if (n_filled := sum(map(bool, cells))) > 1:
            bad = sum(point(c) is None and comma(c) is None for c in filter(_UNSPLIT.search, cells))
            scores[len(cells)] += (1 - bad / n_filled) * (1 + sum(map(str.isdigit, line)))
    return max(scores.values(), default=0)


def decimal_mark(rows: list[Row], separator: str | None) -> str | tuple[Row, str]:
    """Return the decimal mark, by a vote of the cells that can be read in only one way.

    If there are none, and the mark matters, return an ambiguous cell with its row.
    """
    if separator != ";" and not any("," in row.text for row in rows):
        return "."
    point, comma = NumberFormat("."), NumberFormat(",")
    votes, doubtful = {".": 0, ",": 0}, None
    for row in (row for row in rows if "," in row.text or "." in row.text):
        for cell in (cell for cell in row.cells if "," in cell or "." in cell):
            readings = point.read(cell) is not None, comma.read(cell) is not None
            if readings[0] != readings[1]:
                votes["." if readings[0] else ","] += 1
            elif readings[0] and cell not in _GAPS and ("," in cell or separator == ";"):
                doubtful = doubtful or (row, cell)
        if sum(votes.values()) > 1000:
            break
    if doubtful and not any(votes.values()):
        # Semicolons are used because the comma is the decimal mark.
        return "," if separator == ";" and "," in doubtful[1] else doubtful
    return "," if votes[","] > votes["."] else "."


def as_dates(labels: list[str]) -> Any:
    """Return the labels as dates, or as they are if the day cannot be told from the month."""
    from pandas.tseries.api import guess_datetime_format

    if len(labels[0]) < 6 or not re.search(r"(1[789]|20)\d\d", labels[0]):
        return labels
    forms = {"%Y%m" if len(labels[0]) == 6 else "ISO8601"}
    if not labels[0][:4].isdigit():
        with warnings.catch_warnings(action="ignore"):  # on finding the other order
            forms = {guess_datetime_format(labels[0], first) for first in (False, True)} - {None}
    readings = []
    for form in sorted(forms):
        with suppress(ValueError):
            readings.append(parse_times(labels, form))
    readings = [dates for dates in readings if dates.is_monotonic_increasing] or readings[:1]
    return readings[0] if len(readings) == 1 and not readings[0].hasnans else labels
