"""Reads the files that have a value per pair or per node: matrices, edges and positions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.labels import named
from .cells import Row
from .source import Source
from .tables import Table

_ENDS = (("source", "target"), ("from", "to"))
_AXES = (("longitude", "lon", "lng", "long", "x"), ("latitude", "lat", "y"))


class Matrix(Table):
    """A square table, whose shape tells whether numbers in its margins are labels."""

    def __init__(self, source: Source, nodes: Iterable[Any] = ()) -> None:
        super().__init__(source)
        frame, known = self.frame, _by_text(nodes)
        is_labelled = isinstance(frame.index[0], str)
        if frame.shape[0] != frame.shape[1]:
            cause = f"a square table is needed, but this is {len(frame)} x {frame.shape[1]}"
            remedy = "Give it a row and a column for each node."
            raise source.error(None, cause, remedy)
        if not self.header:
            frame.columns = frame.index if is_labelled else range(len(frame))
        if not is_labelled:
            frame.index = frame.columns
        frame = frame.rename(index=known, columns=known)
        is_gap, upper = frame.isna().to_numpy(), ~np.tri(len(frame), dtype=bool)
        if is_gap[upper].all() or is_gap.T[upper].all():
            source.notes.append("mirrored the one triangle that is filled in")
            frame = frame.where(~is_gap, frame.to_numpy().T)
        dropped = [node for node in frame if str(node) in source.layout.drop]
        self.frame = frame.drop(index=dropped, columns=dropped, errors="ignore")
        if source.role == "data":
            self.require_columns(source.layout.drop, frame)

    def _are_names(self, rows: list[Row]) -> bool:
        cells, width = rows[0].cells[: rows[0].extent], max(row.extent for row in rows)
        if len(rows) < 3 or len(cells) < 2 or not all(map(str.isdecimal, cells[1:])):
            return False
        has_corner = cells[0] == "" and rows[1].cells[0] in cells and all(rows[1].cells[:2])
        return len({*cells}) == len(cells) and (len(rows) > width or has_corner)

    def _label_flags(self) -> Array:
        flags = super()._label_flags()
        is_extra = np.sum(~flags) == len(self.body) + 1
        flags[0] |= is_extra and all(map(str.isdecimal, self.cells(0)))
        return flags


class Positions(Table):
    """Two coordinates for each node, among any other columns."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        names = [str(name).lower() for name in self.names]
        axes = [next((names.index(n) for n in axis if n in names), None) for axis in _AXES]
        self._axes: list[Any] = axes
        if None in axes:
            is_label = self._label_flags()
            is_label[0] |= np.sum(~is_label) == 3
            self._axes = np.flatnonzero(~is_label).tolist()
        if len(self._axes) != 2:
            cause = f"two columns of numbers must be coordinates, among {named(self.names)}"
            raise source.error(self.header, cause, "Name them x and y, or longitude and latitude.")
        self.refuse_text(self._axes)

    def of(self, nodes: Sequence[Any]) -> Any:
        """Return the coordinates, labelled by the column that names most of ``nodes``."""
        import pandas as pd

        known = _by_text(nodes)
        frame = pd.DataFrame(self.values[:, self._axes], None, [self.names[k] for k in self._axes])
        others = [self.cells(k) for k in range(len(self.names)) if k not in self._axes]
        labels = max(others, key=lambda cells: len(known.keys() & cells), default=None)
        if labels is None:
            return frame
        frame.index = [known.get(label, label) for label in labels]
        if missing := [node for node in nodes if node not in frame.index]:
            raise self.source.error(None, f"there is no row for the nodes {named(missing)}")
        return frame.loc[list(dict.fromkeys(nodes))]


def read_pairs(source: Source, nodes: Sequence[Any]) -> list[tuple[Any, ...]] | None:
    """Return the pairs in a list of edges, or None if the file is a matrix."""
    known, rows, ends = _by_text(nodes), source.rows, (0, 1)
    header = next((row for row in rows[:20] if _named_ends(row)), None)
    if header:
        rows, ends = [row for row in rows if row.line > header.line], _named_ends(header)
    elif not rows or _is_matrix(rows, source, len(set(nodes))):
        return None
    pairs = [[(row.cells + [""] * max(ends))[end] for end in ends] for row in rows]
    # A header of the user's own ends where the nodes begin. Notes and totals have no target.
    first = 0 if header else next((k for k, pair in enumerate(pairs) if known.keys() & pair), 0)
    kept = [k for k in range(first, len(rows)) if pairs[k][1] or pairs[k][0] in known]
    kept = [k for k in kept if {*pairs[k]}.isdisjoint(source.layout.drop)]
    for k in kept:
        if unknown := [cell for cell in pairs[k] if cell not in known]:
            remedy = f"The nodes are {named(nodes, 3)}."
            raise source.error(rows[k], f"{unknown[0]!r} is not a node", remedy)
    if not kept and not header:
        raise source.error(None, "there are no edges", "List them as source,target.")
    source.note_skipped([rows[k] for k in kept] + ([header] if header else []))
    return [tuple(known[cell] for cell in pairs[k]) for k in kept]


def _named_ends(row: Row) -> Any:
    cells = [cell.lower() for cell in row.cells]
    return next((tuple(map(cells.index, ends)) for ends in _ENDS if {*ends} <= {*cells}), None)


def _is_matrix(rows: list[Row], source: Source, n_nodes: int) -> bool:
    row = rows[len(rows) // 2]
    is_wide = max(row.extent for row in rows) >= min(n_nodes, 5)
    return is_wide and row.size > 1 and source.numbers.read(row.cell(1)) is not None


def _by_text(nodes: Iterable[Any]) -> dict[str, Any]:
    """Map each node's name to the node, also with an apostrophe before it.

    ``Result.save`` writes that before a name which a spreadsheet would take for a formula.
    """
    return {mark + str(node): node for mark in ("'", "") for node in nodes}
