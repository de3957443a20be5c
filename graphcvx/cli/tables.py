"""Divides a table's columns into labels and numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from shlex import quote
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.labels import named
from .cells import Row
from .outline import Outline
from .source import UNSAVED, Source

_JOINED = re.compile(r"-?[\d.,]+\s+-?[\d.,]+")
_SEVERAL = "If the file holds several tables, pick one with --lines FIRST LAST."


class Table:
    """Numbers, with columns of words as labels. Subclasses know more of what to expect.

    ``names``, ``values`` and ``is_text`` cover the columns that are neither blank nor dropped.
    """

    _has_optional_columns = False

    def __init__(self, source: Source, drop: Sequence[str] = ()) -> None:
        self.source = source
        outline = Outline(source, self._are_names)
        self.header, self.body = outline.header, outline.body
        names = self._all_names()
        values, is_text = source.numbers.read_rows(self.body, len(names))
        if source.role == "data":
            self.require_columns(drop, names)
        is_blank: Any = np.isnan(values).all(axis=0) & ~is_text.any(axis=0)
        self._empty_places = {
            k
            for k, name in enumerate(names)
            if is_blank[k] and name in ("", k) and not any(row.cell(k) for row in self.body)
        }
        self._places = [
            k
            for k, name in enumerate(names)
            if str(name) not in drop and k not in self._empty_places
        ]
        if not self._places:
            raise source.error(None, "no column is left")
        for row in (row for row in [self.header, *self.body] if row and UNSAVED in row.text):
            for k in (k for k in self._places if row.cell(k) == UNSAVED):
                cause = f"column {names[k]!r} holds a formula whose value was not saved"
                raise source.error(
                    row, cause, "Open the file in a spreadsheet program and save it."
                )
        self.names = [names[k] for k in self._places]
        self.values, self.is_text = _columns(values, self._places), _columns(is_text, self._places)

    @cached_property
    def frame(self) -> Any:
        """The numbers as a DataFrame, indexed by the first labels that tell the rows apart."""
        import pandas as pd

        told = self.source.layout.labels
        is_label = self._label_flags() if told is None else np.arange(len(self.names)) < told
        labels, numbers = np.flatnonzero(is_label).tolist(), np.flatnonzero(~is_label)
        if not numbers.size:
            raise self.source.error(
                self.header,
                f"there is no column of numbers beside {named(self.names)}",
                "Pass --labels N to say how many columns label the rows.",
            )
        # Two numbers in one cell are no label, but a sign of the wrong separator.
        joined = [
            k
            for k in labels
            if told is None and _JOINED.fullmatch(self.body[0].cell(self._places[k]))
        ]
        self.refuse_text(joined or numbers)
        index = None
        if labels:
            listed = named((self.title(k) for k in labels), 20)
            self.source.notes.append(f"taken as row labels: {listed}")
            distinct = (cells for cells in map(self.cells, labels) if len({*cells}) == len(cells))
            index = next(distinct, None) or self.cells(labels[0])
        values = _columns(self.values, numbers)
        self._frame_places = [self._places[k] for k in numbers]
        return pd.DataFrame(values, index, [self.names[k] for k in numbers], copy=False)

    def cells(self, column: int) -> list[str]:
        return [row.cell(self._places[column]) for row in self.body]

    def title(self, column: int) -> str:
        """Name a column for a message."""
        return str(self.names[column]) or f"column {self._places[column] + 1}"

    def require_columns(self, wanted: Sequence[str], names: Any) -> None:
        if unknown := sorted(set(wanted) - set(map(str, names))):
            raise self.source.error(self.header, f"there is no column {named(unknown)} to drop")

    def refuse_text(self, columns: Any) -> None:
        is_text = _columns(self.is_text, columns)
        if is_text.any():
            k, column = np.unravel_index(is_text.argmax(), is_text.shape)
            row, name = self.body[k], self.title(columns[column])
            cell = row.cell(self._places[columns[column]])
            remedies = [f"Correct it or, if it marks a gap, pass --missing={quote(cell)}."]
            if self._has_optional_columns:
                option = f"--drop {quote(str(self.names[columns[column]]))}"
                remedies.append(f"To leave the column out, pass {option}.")
            if _JOINED.fullmatch(cell):
                remedies.insert(0, "If these are two cells, pass --separator space.")
            elif "\n" in cell or is_text[k].all():
                remedies = ["Is a quote left open?" if "\n" in cell else _SEVERAL]
            cause = f"column {name!r} holds {cell!r:.60}, which is not a number"
            raise self.source.error(row, cause, *remedies)

    def _are_names(self, rows: list[Row]) -> bool:
        """Decide whether a first row of numbers names the columns, as pandas numbers them."""
        cells = rows[0].cells[: rows[0].extent]
        counted = list(map(str, range(len(cells))))
        return len(cells) > 2 and cells in (counted, ["", *counted[:-1]])

    def _label_flags(self) -> Array:
        """Flag the columns of words, and a first one that has no name."""
        flags: Any = self.is_text.any(axis=0) & ~np.isfinite(self.values).any(axis=0)
        flags[0] |= self.names[0] in ("", "Unnamed: 0") or self.is_text[:, 0].mean() > 0.5
        return flags

    def _all_names(self) -> list[Any]:
        """Return a name for each column, having checked that every row has a cell for it."""
        header, body = self.header, self.body
        usual = Counter(row.size for row in body).most_common(1)[0][0]
        width = min(usual, max(row.extent for row in [header or body[0], *body]))
        if header and header.size == width - 1:  # R does not name the column of row names
            header = Row.of(header.line, ["", *header.cells])
        for row in [header or body[0], *body]:
            if (size := row.size) != width and (size < width or row.extent > width):
                cause = f"most rows have {width} cells, but this one has {size}"
                raise self.source.error(row, cause, "Give every row the same cells.", _SEVERAL)
        return list(header.cells[:width] if header else range(width))


def _columns(table: Array, places: Any) -> Array:
    """Return some columns, without a copy if they are adjacent."""
    is_adjacent = np.all(np.diff(places) == 1)
    return table[:, places[0] : places[-1] + 1] if is_adjacent else table.take(places, axis=1)
