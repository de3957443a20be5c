"""The index for many dimensions: an inverted file (IVF) of k-means cells.

The points are first embedded in fewer dimensions. Cells are compared by matrix products.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Support
from ..arrays import Array
from ..runtime.threads import Watch, for_slices, in_threads, slices
from ..runtime.workers import Kept, spread
from .embedding import ROUNDING, Embedding
from .points import Points
from .reach import Index, Reach, keys_within, ranked_pairs

#: A point's likely neighbours are sought in this many nearest cells. The scan finds any others.
_PROBES = 5
#: Larger cells are split, which keeps a tile of float32 products to 2.4 MB.
_LARGEST_CELL = 768
#: The size of a scan's tasks, between which it can stop: about 0.1 s of matrix products.
_OPERATIONS_PER_TASK = 2e10
#: The safety margin for single precision. A squared distance is taken as (1 - _MARGIN) times its
#: float32 value, less the squared rounding error over _MARGIN, which is a lower bound.
_MARGIN = 1e-3


class CellIndex(Index):
    """Points are stored cell by cell.

    A scan skips points that are far apart when projected on the line between their cells' centres.
    """

    def __init__(self, points: Points, members: Array) -> None:
        from .simd import aligned_zeros

        self._points, embedding = points, Embedding.fit(points, members)
        embedded = embedding(points, members)
        if not np.isfinite(embedded.sum(dtype=float)):  # NaN would pass for "out of reach"
            raise FloatingPointError("The points have no embedding in single precision.")
        centres = _k_means(embedded, int(np.clip(members.size / 256, 1, 2.2 * members.size**0.5)))
        probes = _nearest_centres(embedded, centres, min(_PROBES, len(centres)))
        order = np.argsort(probes[:, 0], kind="stable")
        self._unit, self._members = embedding.unit, members[order]
        self._embedded = np.take(embedded, order, 0, aligned_zeros(*embedded.shape), "clip")
        self._probes = probes[order]
        #: Where each k-means cell starts; and each piece of one, none too large for a tile.
        self._cell_starts = np.searchsorted(self._probes[:, 0], np.arange(len(centres) + 1))
        pieces = [
            np.linspace(a, b, 1 + -(-(b - a) // _LARGEST_CELL)).astype(np.int64)
            for a, b in pairwise(self._cell_starts)
        ]
        self._starts = np.unique(np.concatenate(pieces))

    def likely(self, count: int, watch: Watch) -> Support:
        from .points_jit import keep_lowest_in_rows

        embedded, starts = self._embedded, self._cell_starts
        values = np.full((len(embedded), count + 1), np.inf, np.float32)
        ranks = np.full(values.shape, -1, np.int32)

        def offer(task: list[tuple[int, Array]]) -> None:
            for cell, queries in task:
                for start in range(starts[cell], starts[cell + 1], _LARGEST_CELL):
                    inside = embedded[start : min(start + _LARGEST_CELL, starts[cell + 1])]
                    outside, inside = embedded[queries] - inside[0], inside - inside[0]
                    squares = [np.einsum("ij,ij->i", x, x) for x in (outside, inside)]
                    tile = outside @ (-2 * inside).T
                    keep_lowest_in_rows(tile, *squares, queries, start, values, ranks)

        # Within a round each point asks one cell, so no two tasks share a row of the tables.
        for done, wanted in enumerate(self._probes.T, 1):
            order = np.argsort(wanted, kind="stable")
            groups = np.split(order, np.searchsorted(wanted[order], np.arange(1, starts.size - 1)))
            tiles = [
                (cell, group[part])
                for cell, group in enumerate(groups)
                for part in slices(group.size, _LARGEST_CELL)
            ]
            for _ in in_threads(offer, [tiles[part] for part in slices(len(tiles), 8)]):
                pass
            if not watch("neighbours", done / self._probes.shape[1]):
                break
        # A point alone in its cells still needs a pair.
        alone = np.flatnonzero(ranks[:, 1] < 0)
        ranks[alone, 1] = (alone - 1) % len(ranks)
        return ranked_pairs(len(self._points), ranks, self._members)

    def work(self, reach: Reach) -> float:
        from .cells_jit import count_pairs

        balls, n_cells = self._balls(reach), self._starts.size - 1
        near, everyone = self._near_cells(balls), np.ones(len(balls), bool)
        homes = np.arange(n_cells)[:: 1 + n_cells // 24]
        arguments = (self._embedded, self._starts, self._geometry[0], balls, everyone)
        pairs = sum(count_pairs(*arguments, home, np.flatnonzero(near[home])) for home in homes)
        # Half of the pairs, at two operations a column, and as much again for the exact checks.
        return 2 * pairs * n_cells / homes.size * (self._embedded.shape[1] + 16)

    def scan(self, reach: Reach, stale: Array) -> Iterator[tuple[float, Array]]:
        members, balls, sizes = self._members, self._balls(reach), np.diff(self._starts)
        near, asked = self._near_cells(balls), stale[members]
        is_full = bool(asked.mean() > 0.35)
        near, asked = (np.triu(near), np.ones_like(asked)) if is_full else (near, asked)
        rounding = 2 * (ROUNDING * self._lengths) ** 2 / _MARGIN
        radii = reach.radii[members] / self._unit**2
        scales = np.zeros(members.size) if reach.scales is None else reach.scales[members]
        middle = np.median(scales) or 1.0
        # The limit is the largest of ball[i], ball[j] and left[i] * right[j] + right[i] * left[j].
        least = (
            radii
            if reach.scales is None
            else np.broadcast_to(reach.least, stale.shape)[members] / self._unit**2
        )
        columns = (least, radii * scales * middle, scales / middle)
        limits = np.clip([*columns, rounding], -1e18, 1e18).astype(np.float32)
        limits[0, np.abs(columns[:2]).max(axis=0) >= 1e18] = np.inf
        tasks = []
        for home, count in enumerate(np.add.reduceat(asked, self._starts[:-1], dtype=int)):
            others = np.flatnonzero(near[home]) if count else np.empty(0, int)
            cost = np.cumsum(sizes[others]) * 2.0 * (count + 40) * (self._embedded.shape[1] + 16)
            cuts = np.flatnonzero(np.diff(cost // _OPERATIONS_PER_TASK)) + 1
            tasks += [(home, part) for part in np.split(others, cuts) if part.size]
        search = partial(_search_cells, reach, (balls, asked, limits, 1 - _MARGIN, is_full))
        for done, batches in enumerate(spread(search, self._tables, tasks), 1):
            for batch in batches:
                yield done / len(tasks), batch

    @cached_property
    def _tables(self) -> Kept:
        """What every scan reads."""
        from .cells_jit import encode

        embedded, starts, centres = self._embedded, self._starts, self._geometry[0]
        codes = np.zeros((len(embedded), 1 + embedded.shape[1] // 4), np.int32)
        sizes = np.empty((len(embedded), 3), np.float32)

        def fill(part: slice) -> None:
            for cell in range(part.start, part.stop):
                inside = slice(starts[cell], starts[cell + 1])
                encode(embedded[inside], centres[cell], codes[inside], sizes[inside])

        for_slices(fill, len(centres), 64)
        return Kept((self._points, self._members, embedded, starts, centres, sizes, codes))

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(np.einsum("ij,ij->i", self._embedded, self._embedded).astype(float))

    @cached_property
    def _geometry(self) -> tuple[Array, Array]:
        """The cells' centres, and a lower bound on the distance between any two cells."""
        embedded, starts = self._embedded, self._starts
        cells = [embedded[a:b] for a, b in pairwise(starts)]
        centres = np.array([cell.mean(axis=0, dtype=float) for cell in cells], np.float32)
        clearance = np.empty((len(cells), len(cells)), np.float32)

        def fill(part: slice) -> None:
            for home in range(part.start, part.stop):
                offsets, axes = cells[home] - centres[home], centres - centres[home]
                spans = np.sqrt(np.einsum("ij,ij->i", axes, axes))
                extent = (offsets @ axes.T).max(axis=0) / np.maximum(spans, 1e-30)
                radius = np.sqrt(np.einsum("ij,ij->i", offsets, offsets).max())
                clearance[home] = spans / 2 - extent - _MARGIN * (spans + radius)

        for_slices(fill, len(cells), 8)
        return centres, clearance + clearance.T

    def _balls(self, reach: Reach) -> Array:
        """Return each point's radius in the embedding, with room for rounding at both ends."""
        radii = reach.share * np.sqrt(reach.balls()[self._members]) / self._unit
        return np.minimum(radii * (1 + _MARGIN) + 2 * ROUNDING * self._lengths, 1e30).astype(
            np.float32
        )

    def _near_cells(self, balls: Array) -> Array:
        widest = np.maximum.reduceat(balls, self._starts[:-1])
        return self._geometry[1] <= np.maximum(widest[:, None], widest)


def _search_cells(reach: Reach, settings: Any, tables: Any, task: tuple[int, Array]) -> list[Array]:
    """Return the keys of the pairs within reach between one cell and some others."""
    from .cells_jit import scan_cells
    from .simd import has_byte_products

    (points, members, *cells, codes), (home, others), found = tables, task, []
    codes = codes if has_byte_products() else None
    passed, progress = np.empty((2, _LARGEST_CELL**2 + 2**16), np.int32), np.zeros(1, np.int64)
    while progress[0] < others.size:
        count = scan_cells(*cells, codes, settings, home, others, progress, passed)
        found.append(keys_within(reach, points, *members[passed[:, :count]]))
    return found


def _k_means(embedded: Array, count: int) -> Array:
    """Run a few of Lloyd's steps on a sample. Any centres are valid; good ones are faster."""
    rng = np.random.default_rng(0)
    sample = embedded[rng.choice(len(embedded), min(len(embedded), 32 * count), replace=False)]
    centres = sample[:count].copy()
    for _ in range(4):
        nearest = _nearest_centres(sample, centres, 1)[:, 0]
        sizes, everyone = np.bincount(nearest, minlength=count), np.arange(len(sample))
        means = sparse.csr_array(
            (1 / sizes[nearest], (nearest, everyone)), (count, len(sample)), np.float32
        )
        centres[sizes > 0] = (means @ sample)[sizes > 0]
    return centres


def _nearest_centres(embedded: Array, centres: Array, count: int) -> Array:
    from .points_jit import keep_lowest_in_rows

    values = np.full((len(embedded), count), np.inf, np.float32)
    ranks = np.zeros(values.shape, np.int32)
    squares, doubled = np.einsum("ij,ij->i", centres, centres), np.ascontiguousarray(-2 * centres.T)
    rows_per_tile = max(64, 2**17 // len(centres))

    def fill(part: slice) -> None:
        for start in range(part.start, part.stop, rows_per_tile):
            owners = np.arange(start, min(start + rows_per_tile, part.stop))
            tile = embedded[start : start + owners.size] @ doubled
            keep_lowest_in_rows(
                tile, np.zeros(owners.size, np.float32), squares, owners, 0, values, ranks
            )

    for_slices(fill, len(embedded), 8 * rows_per_tile)
    return ranks
