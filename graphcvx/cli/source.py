"""From a text file or a workbook to rows of cells."""

from __future__ import annotations

import csv
import io
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from ..data.labels import named
from ..errors import InputError
from ..runtime.memory import require_memory
from .cells import NumberFormat, Row, decimal_mark, table_score

_WORKBOOKS = (".xlsx", ".xlsm")
# openpyxl raises TypeError on a style that it does not expect.
_BAD_WORKBOOK = (BadZipFile, zlib.error, LookupError, OSError, SyntaxError, TypeError, ValueError)
#: Stands in a cell for a formula that no spreadsheet program has computed.
UNSAVED = "=formula"
#: For each role of a file, the options that do not apply to it, as they describe the data file.
_IGNORED = {
    "data": (),
    "inputs": ("lines", "sheet"),
    "side": ("lines", "sheet", "header", "labels", "separator"),
}


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. None means that it is to be worked out."""

    header: bool | None = None
    labels: int | None = None
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    empty_rows: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    lines: Sequence[int] | None = None


class Source:
    """A file's ``rows`` that hold anything, how it writes ``numbers``, and ``notes`` on it."""

    def __init__(self, path: Path, layout: Layout | None = None, role: str = "data") -> None:
        ignored: dict[str, Any] = dict.fromkeys(_IGNORED[role])
        self.path, self.role, self.layout = path, role, replace(layout or Layout(), **ignored)
        self.notes: list[str] = []
        self._separator = self.layout.separator
        is_workbook = path.suffix.lower() in _WORKBOOKS
        needed = path.stat().st_size * (20 if is_workbook else 8)
        require_memory(needed, f"Reading {path}", "Load it in Python, as an array.")
        if is_workbook:
            cells = self._sheet(path.read_bytes())
            texts = ([c for c in row if isinstance(c, str)] for row in cells)
            decimal = self._decimal(self._split(enumerate(texts, 1))[0])
            written = ([_as_text(cell, decimal) for cell in row] for row in cells)
            self.rows, self.empty_lines = self._split(enumerate(written, 1))
        else:
            self.rows, self.empty_lines = self._split(self._records(path.read_bytes()))
            decimal = self._decimal(self.rows)
        self.numbers = NumberFormat(decimal, self.layout.missing)

    def error(self, row: Row | None, cause: str, *remedies: str) -> InputError:
        """Name the file, the line, and those ``remedies`` whose option applies to this file."""
        usable = [r for r in remedies if not any(f"--{name}" in r for name in _IGNORED[self.role])]
        place = f", line {row.line}" if row else ""
        advice = " ".join(usable) or "Correct the file." * bool(remedies)
        return InputError(f"{self.path}{place}: {cause}. {advice}".strip())

    def note_skipped(self, kept: Sequence[Row]) -> None:
        """Report the runs of rows that are not among ``kept``."""
        lines = {row.line for row in kept}
        for is_kept, run in groupby((row.line for row in self.rows), lines.__contains__):
            if not is_kept:
                first, *rest = run
                self.notes.append(
                    f"skipped lines {first}-{rest[-1]}" if rest else f"skipped line {first}"
                )

    def _records(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        """Yield the cells of each record, with the line on which it starts."""
        from bs4 import UnicodeDammit

        if not (encoding := self.layout.encoding):
            found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
            data, encoding = found.markup, str(found.original_encoding)
            if not encoding.startswith("utf"):
                self.notes.append(f"read as {encoding.title()} text (see --encoding)")
        line = 1
        try:
            text = io.TextIOWrapper(io.BytesIO(data), encoding)
            if "\0" in (sample := text.read(10_000) + text.readline() + text.readline()):
                raise self.error(None, "this is not text", "Save it as CSV or as .xlsx.")
            self._separator = self._separator or max("\t;|, ", key=partial(table_score, sample))
            text.seek(0)
            reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True)
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except (UnicodeError, LookupError) as error:
            remedy = "Save it as UTF-8, or name its encoding, as in --encoding cp1250."
            raise self.error(None, f"this is not {encoding} text ({error})", remedy) from None
        except csv.Error as error:
            raise self.error(Row.of(line, []), f"{error}", "Is a quote left open?") from None

    def _sheet(self, data: bytes) -> list[list[Any]]:
        """Return the cells of the chosen sheet, or of the only one with a table of numbers."""
        try:
            with warnings.catch_warnings(action="ignore"):  # they are about styles and the like
                sheets, titles = _sheets(data, self.layout.sheet)
        except _BAD_WORKBOOK as error:
            remedy = "Save it again as .xlsx or as CSV; if it is text, name it .csv."
            raise self.error(
                None, f"this is not a workbook that can be read ({error})", remedy
            ) from None
        if not titles:
            cause = "no sheet can be read, as in a Strict Open XML workbook"
            raise self.error(None, cause, "Save it as an ordinary .xlsx workbook, or as CSV.")
        names = [name for name, cells in sheets.items() if _has_table(cells)] or list(sheets)
        if len(names) != 1:
            cause = f"there are the sheets {named(names or titles, 20)}"
            raise self.error(None, cause, "Choose one with --sheet.")
        if len(sheets) > 1:
            self.notes.append(f"read the sheet {names[0]!r}")
        width = max(map(len, sheets[names[0]]), default=0)
        return [[*row, *[None] * (width - len(row))] for row in sheets[names[0]]]

    def _split(self, records: Any) -> tuple[list[Row], list[int]]:
        """Return the rows that hold anything, and the lines that have only empty cells."""
        first, last = self.layout.lines or (1, float("inf"))
        rows = [Row.of(line, cells) for line, cells in records if first <= line <= last]
        empty_lines = [row.line for row in rows if row.size > 1 and not row.extent]
        return [row for row in rows if row.extent], empty_lines

    def _decimal(self, rows: list[Row]) -> str:
        mark = self.layout.decimal or decimal_mark(rows, self._separator)
        if isinstance(mark, str):
            return mark
        cause = f"the mark in {mark[1]!r} may mark decimals or thousands"
        raise self.error(mark[0], cause, "Name the decimal mark with --decimal.")


def _sheets(data: bytes, wanted: str | None) -> tuple[dict[str, list[Any]], list[str]]:
    """Return the values of the ``wanted`` sheet, or else of all; and the titles of all."""
    from openpyxl import load_workbook

    def rows(page: Any) -> Any:
        page.reset_dimensions()  # some programs write wrong ones
        return page.rows

    # One reading shows either the formulas or their saved values, so only formulas need a second.
    load = cache(lambda saved: load_workbook(io.BytesIO(data), read_only=True, data_only=saved))
    sheets = {}
    for page in (page for page in load(False).worksheets if wanted in (None, page.title)):
        cells = [[UNSAVED if c.data_type == "f" else c.value for c in row] for row in rows(page)]
        if any(UNSAVED in row for row in cells):
            for row, saved in zip(cells, rows(load(True)[page.title]), strict=True):
                for k, cell in enumerate(saved):
                    if cell.value is not None or cell.data_type == "str":  # a saved ""
                        row[k] = cell.value
        sheets[page.title] = cells
    return sheets, load(False).sheetnames


def _as_text(cell: Any, decimal: str) -> str:
    """Write a workbook's cell as its text cells are written, numbers in full precision."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return "" if cell is None else str(cell)


def _has_table(cells: list[Any]) -> bool:
    rows = cells[len(cells) // 2 :][:50]
    return sum(sum(any(map(str.isdigit, str(c))) for c in row[:50]) > 1 for row in rows) > 1
