"""From a file to rows of cells, and from a cell to a number."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError

_GAPS = {
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "none",
    "<na>",
    "#n/a",
    "missing",
    "mq",
    "?",
    ".",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
}
_SPACES = (
    " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
)


class Row(NamedTuple):
    """A line of the file: text cells, or numbers where a workbook holds them."""

    line: int
    cells: list[Any]


def read_rows(path: Path, encoding: str | None, sheet: str | None) -> tuple[list[Row], str | None]:
    """Return the rows that hold anything, and the separator (None for a workbook)."""
    separator = None
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        rows = _workbook_rows(path, sheet)
    else:
        try:
            text = path.read_text(encoding or "utf-8-sig")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8 CSV "
                "or .xlsx, or name its encoding, as in --encoding cp1252."
            ) from None
        text = unicodedata.normalize("NFC", text)  # or names that look alike would differ
        text = re.sub(r"^# ", "", text, flags=re.M)  # as numpy.savetxt marks its header
        separator = _separator(text)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [Row(reader.line_num, list(map(str.strip, cells))) for cells in reader]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from None
    return [row for row in rows if any(cell != "" for cell in row.cells)], separator


def _separator(text: str) -> str:
    """Pick the mark that most lines have. Commas come late, since they may be decimal."""
    lines = [
        line for line in re.sub(r'"[^"]*"', "x", text[:2_000_000]).splitlines() if line.strip()
    ]
    counts = {mark: sum(mark in line.strip(" ") for line in lines) for mark in "\t;|,"}
    if sum(bool(re.search(r"\d,\d+ +-?\d", line)) for line in lines) > len(lines) / 2 > sum(
        ", " in line for line in lines
    ) and not re.search(r"\d:\d", lines[-1]):
        counts[","] = 0  # numbers with decimal commas, and spaces between them
    most = max(counts.values()) or 1
    return next((mark for mark, n in counts.items() if n >= 0.7 * most and 3 * n > len(lines)), " ")


def _workbook_rows(path: Path, sheet: str | None) -> list[Row]:
    from openpyxl import load_workbook

    try:
        book = load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not an .xlsx workbook ({error}).") from None
    filled = [page.title for page in book.worksheets if page.max_row > 1]
    if (sheet is None and len(filled) > 1) or (sheet is not None and sheet not in book.sheetnames):
        raise InputError(f"{path} has the sheets {', '.join(filled)}. Choose one with --sheet.")
    page = book[sheet or (filled or book.sheetnames)[0]]
    return [
        Row(line, [c if isinstance(c, (int, float)) else str(c or "").strip() for c in cells])
        for line, cells in enumerate(page.iter_rows(values_only=True), 1)
    ]


class NumberFormat:
    """Reads numbers written with one decimal mark, and the usual spellings of a gap."""

    def __init__(self, decimal: str, missing: Collection[str] = ()) -> None:
        self._decimal, self._groups = decimal, _SPACES + (".", ",")[decimal == "."]
        self._gaps = _GAPS | {word.lower() for word in missing}
        whole = rf"(\d*|[1-9]\d{{0,2}}([{self._groups}]\d{{3}})+)"
        self._pattern = re.compile(
            rf"[+-]?(?=\D?\d){whole}(\{decimal}\d*)?(e[+-]?\d+)?|[+-]?inf(inity)?"
        )
        self._sentinels = [
            float(w.replace(",", ".")) for w in missing if re.fullmatch(r"-?\d+([.,]\d*)?", w)
        ]

    def read(self, cell: Any) -> float | None:
        """Return the number, NaN for a gap, or None for text."""
        if not isinstance(cell, str):
            return float(cell)
        cell = cell.lower().replace("\N{MINUS SIGN}", "-")
        if cell in self._gaps:
            return np.nan
        if cell in ("true", "false"):
            return float(cell == "true")
        if cell.endswith("%"):
            share = self.read(cell[:-1].strip() or "x")
            return share and share / 100
        if not self._pattern.fullmatch(cell):
            return None
        return float("".join(c for c in cell if c not in self._groups).replace(self._decimal, "."))

    def read_all(self, cells: Sequence[Any]) -> tuple[Any, Any]:
        """Return the numbers, with NaN for gaps and text, and flags for the text."""
        try:
            joined = "".join(cells)
            if "_" in joined or (self._decimal == "," and "." in joined):
                raise ValueError
            plain = cells if self._decimal == "." else [cell.replace(",", ".") for cell in cells]
            values, is_text = np.array(plain, dtype=float), np.zeros(len(cells), bool)
        except (TypeError, ValueError):  # not all are plain numbers
            read = list(map(self.read, cells))
            values, is_text = np.array(read, dtype=float), np.array([v is None for v in read])
        return np.where(np.isin(values, self._sentinels), np.nan, values), is_text


def decimal_mark(rows: list[Row], separator: str | None, path: Path) -> str:
    """Tell "1,5" from "1.5" by the cells that can be read only one way."""
    point, comma = NumberFormat("."), NumberFormat(",")
    votes, doubtful = {".": 0, ",": 0}, None
    for row in rows:
        for cell in row.cells:
            if not isinstance(cell, str) or ("," not in cell and "." not in cell):
                continue
            readings = point.read(cell) is not None, comma.read(cell) is not None
            if readings[0] != readings[1]:
                votes["." if readings[0] else ","] += 1
            elif readings[0] and ("," in cell or separator == ";"):
                doubtful = doubtful or (row.line, cell)
        if sum(votes.values()) > 1000:
            break
    if not any(votes.values()) and doubtful:
        raise InputError(
            f"{path}, line {doubtful[0]}: the mark in {doubtful[1]!r} may mark decimals or "
            "thousands. Name the decimal mark with --decimal."
        )
    return "," if votes[","] > votes["."] else "."
