"""The index for points in a few dimensions: a k-d tree."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..algebra.support import Support
from ..arrays import Array
from ..runtime.threads import Watch, in_threads, slices
from ..runtime.workers import Kept, spread
from .points import Points
from .reach import Index, Reach, keys_within, ranked_pairs

#: A k-d tree prunes less with each further dimension. Above this many, ``CellIndex`` takes over.
MOST_DIMENSIONS = 5
#: The most points in a leaf. It is the default of SciPy's ``cKDTree``.
_LEAF = 16
#: The pairs that one task finds, which bounds its memory to a few MB.
_RESULTS_PER_TASK = 200_000


class TreeIndex(Index):
    """Its likely neighbours are exact, so a scan skips the points whose ball they cover."""

    def __init__(self, points: Points, members: Array) -> None:
        from scipy.spatial import KDTree

        # Stored in the order of the leaves, near points are near in memory too.
        coordinates = points.rows(members)
        order = KDTree(coordinates, 512, balanced_tree=False, compact_nodes=False).indices
        self._tree = KDTree(coordinates[order], _LEAF, compact_nodes=False)
        self._points, self._members = points, members[order]
        self._known = np.zeros(members.size)

    def likely(self, count: int, watch: Watch) -> Support:
        tree, members, count = self._tree, self._members, min(count + 1, self._members.size)
        nearest = np.empty((members.size, count), np.int32)

        def query(part: slice) -> None:
            distances, nearest[part] = tree.query(tree.data[part], range(1, count + 1))
            self._known[part] = distances[:, -1] ** 2 * (1 - 1e-9)

        parts = slices(members.size, _RESULTS_PER_TASK // count)
        for done, _ in enumerate(in_threads(query, parts), 1):
            watch("neighbours", done / len(parts))
        return ranked_pairs(len(self._points), nearest, members)

    def scan(self, reach: Reach, stale: Array) -> Iterator[tuple[float, Array]]:
        from .tree_jit import fill_maxima

        order = self._tree.indices
        _, members, _, corners = self._tables.value
        # Either find each pair from the end whose ball holds it, or from a stale end.
        balls = reach.balls()[members] * (1 + 1e-9)
        queries, known = np.flatnonzero(balls > self._known[order]), self._known[order]
        if np.count_nonzero(stale) < queries.size / 2:
            queries, balls = np.flatnonzero(stale[members]), np.full(members.size, np.inf)
        scales = np.zeros(members.size) if reach.scales is None else reach.scales[members]
        own = np.column_stack([reach.radii[members], scales])
        largest = np.empty((len(corners), 2))
        fill_maxima(own, largest)

        parts = [queries[part] for part in slices(queries.size, 1000)]
        search = partial(_search_tree, reach, (own, balls, known), largest)
        for done, batches in enumerate(spread(search, self._tables, parts), 1):
            for keys in batches:
                yield done / len(parts), keys

    @cached_property
    def _tables(self) -> Kept:
        """The points, also in the tree's order, and for each run of them the largest x and -x."""
        from .tree_jit import fill_maxima

        coordinates = self._tree.data[self._tree.indices]
        depth = max(0, int(np.ceil(np.log2(len(coordinates) / _LEAF))))
        corners = np.empty((2 ** (depth + 1), 2 * coordinates.shape[1]))
        fill_maxima(np.hstack([coordinates, -coordinates]), corners)
        return Kept((self._points, self._members[self._tree.indices], coordinates, corners))


def _search_tree(
    reach: Reach, radii: Any, largest: Array, tables: Any, queries: Array
) -> list[Array]:
    """Return the keys of the pairs within reach of some points."""
    from .tree_jit import search_boxes

    (points, members, coordinates, corners), found = tables, []
    passed = np.empty((2, members.size + _RESULTS_PER_TASK), np.int32)
    progress = np.zeros(1, np.int64)
    while progress[0] < queries.size:
        count = search_boxes(coordinates, *radii, corners, largest, queries, progress, passed)
        found.append(keys_within(reach, points, *members[passed[:, :count]]))
    return found
