"""The index of last resort: every tile, in float64. It serves gaps and wide sparse data."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..algebra.support import Array, Support
from ..threads import Watch, in_threads, slices
from .points import Points
from .reach import Index, Reach, keys_within, ranked_pairs

_SIDE = 1024


class TileIndex(Index):
    """Its likely neighbours are exact, so a scan skips the points whose ball they cover."""

    def __init__(self, points: Points, members: Array) -> None:
        self._points, self._members = points, members
        self._side = (
            _SIDE if points.is_sparse else int(np.clip(2**21 // points.dimension, 64, _SIDE))
        )
        self._known = np.zeros(members.size)

    def likely(self, count: int, watch: Watch) -> Support:
        from .kernels import keep_lowest_in_rows

        members, parts = self._members, slices(self._members.size, self._side)
        values = np.full((members.size, count + 1), np.inf)
        ranks = np.full(values.shape, -1, np.int32)

        def offer(pair: tuple[slice, slice]) -> None:
            tile = self._points.tile(members[pair[0]], members[pair[1]])
            owners, zeros = np.arange(pair[0].start, pair[0].stop), np.zeros(max(tile.shape))
            keep_lowest_in_rows(tile, zeros, zeros, owners, pair[1].start, values, ranks)

        # Within a round, no two tasks share rows.
        for shift in range(len(parts)):
            for _ in in_threads(offer, zip(parts, parts[shift:] + parts[:shift], strict=True)):
                pass
            if not watch("neighbours", (shift + 1) / len(parts)):
                break
        else:
            self._known = values[:, -1] * (1 - 1e-8)
        return ranked_pairs(len(self._points), ranks, members)

    def scan(self, reach: Reach, stale: Array) -> Iterator[tuple[float, Array]]:
        members = self._members
        queries = members[reach.balls()[members] > self._known]
        tasks = [
            (queries[first], members[second])
            for first in slices(queries.size, self._side)
            for second in slices(members.size, self._side)
        ]

        def search(task: tuple[Array, Array]) -> Array:
            first, second = task
            tile = self._points.tile(first, second)
            rows, cols = np.nonzero(tile < (1 + 1e-8) * reach.limit(first[:, None], second))
            return keys_within(reach, self._points, first[rows], second[cols])

        for done, found in enumerate(in_threads(search, tasks), 1):
            yield done / len(tasks), found
