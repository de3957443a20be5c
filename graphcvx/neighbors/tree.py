"""The index for points in a few dimensions: a k-d tree."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..algebra.support import Array, Support
from .points import Points
from .reach import Reach, keys_within, ranked_pairs
from .threads import Watch, in_threads, slices

MOST_DIMENSIONS = 5
_RESULTS_PER_TASK = 200_000


class TreeIndex:
    """Its likely neighbours are exact, so a scan skips the points whose ball they cover."""

    def __init__(self, points: Points, members: Array) -> None:
        from scipy.spatial import KDTree

        self._points, self._members = points, members
        self._tree = KDTree(points.rows(members), balanced_tree=False, compact_nodes=False)
        self._known = np.zeros(members.size)

    def likely(self, count: int, watch: Watch) -> Support:
        tree, members, count = self._tree, self._members, min(count + 1, self._members.size)
        nearest = np.empty((members.size, count), np.int32)

        def query(part: slice) -> None:
            which = tree.indices[part]  # in the tree's order, consecutive queries share leaves
            distances, found = tree.query(tree.data[which], range(1, count + 1))
            nearest[which], self._known[which] = found, distances[:, -1] ** 2 * (1 - 1e-9)

        parts = slices(members.size, _RESULTS_PER_TASK // count)
        for done, _ in enumerate(in_threads(query, parts), 1):
            watch("neighbours", done / len(parts))
        return ranked_pairs(len(self._points), nearest, members)

    def work(self, reach: Reach) -> float:
        return 0.0

    def scan(self, reach: Reach, stale: Array) -> Iterator[tuple[float, Array]]:
        tree, members = self._tree, self._members
        balls = reach.balls()[members]
        queries = tree.indices[(balls > self._known)[tree.indices]]
        radii = np.sqrt(balls[queries]) * (1 + 1e-9)

        def count(part: slice) -> Array:
            return tree.query_ball_point(tree.data[queries[part]], radii[part], return_length=True)

        def search(part: Array) -> Array:
            lists = tree.query_ball_point(
                tree.data[queries[part]], radii[part], return_sorted=False
            )
            rows = np.repeat(members[queries[part]], list(map(len, lists)))
            cols = members[np.fromiter(chain.from_iterable(lists), np.int64, rows.size)]
            return keys_within(reach, self._points, rows, cols)

        for batch in slices(queries.size, 50_000):
            small = [
                slice(batch.start + s.start, batch.start + s.stop)
                for s in slices(batch.stop - batch.start, 500)
            ]
            task = np.cumsum(np.concatenate(list(in_threads(count, small)))) // _RESULTS_PER_TASK
            parts = np.split(np.arange(batch.start, batch.stop), np.flatnonzero(np.diff(task)) + 1)
            for found in in_threads(search, parts):
                yield batch.stop / queries.size, found
