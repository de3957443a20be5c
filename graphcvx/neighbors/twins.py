"""Groups of identical points (twins). Searches see only the first of each group, its leader."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..algebra.support import Support
from ..arrays import Array
from ..runtime.threads import for_slices
from .points import PARALLEL, Points

#: A larger group is a crowd. At the optimum it is a clique, with edges quadratic in its size.
LARGEST_CLIQUE = 100
#: In a thinned crowd, each point is joined to this many on either side, so edges grow linearly.
_RING_NEIGHBOURS = 5
#: A safe cap on the passes that separate distinct points whose random projections are equal.
_MOST_PASSES = 3


class Twins:
    """With ``thin_crowds``, a crowd is a ring that only its leader joins to the other points."""

    def __init__(self, points: Points, thin_crowds: bool) -> None:
        n = len(points)
        #: The first point identical to each.
        self.leader = _leaders(points)
        self.leaders = np.flatnonzero(self.leader == np.arange(n))
        self._order = np.argsort(self.leader, kind="stable") if self.any else self.leaders
        self._sizes = np.bincount(self.leader, minlength=n)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._is_crowd = (self._sizes > LARGEST_CLIQUE) & thin_crowds
        # How many members of each group may be paired with points outside it.
        self._n_exposed = np.where(self._is_crowd, 1, self._sizes)

    @property
    def any(self) -> bool:
        return self.leaders.size < self.leader.size

    @cached_property
    def sizes(self) -> Array:
        """The size of each point's group."""
        return self._sizes[self.leader]

    @property
    def n_in_crowds(self) -> int:
        return int(self._sizes[self._is_crowd].sum())

    @property
    def mean_size(self) -> float:
        return float(self._n_exposed[self.leaders].mean())

    def largest(self, values: Array) -> Array:
        """Give each leader the largest value among the members that have pairs outside."""
        if not self.any:
            return values
        largest, is_exposed = values.copy(), ~self._is_crowd[self.leader]
        np.maximum.at(largest, self.leader[is_exposed], values[is_exposed])
        return largest

    def first_members(self, groups: Array, count: int) -> Array:
        """For each point, list ``count`` others: its twins, then the members of its ``groups``."""
        everyone = np.arange(len(groups))[:, None]
        groups = np.column_stack([self.leader, groups])
        sizes = np.where(groups >= 0, self._sizes[groups], 0)
        ends, chosen = np.cumsum(sizes, axis=1), np.full((len(groups), count + 1), -1)
        for slot in range(count + 1):
            rows = np.flatnonzero(ends[:, -1] > slot)
            column = (ends[rows] <= slot).sum(axis=1)
            offset = slot - ends[rows, column] + sizes[rows, column]
            chosen[rows, slot] = self._order[self._starts[groups[rows, column]] + offset]
        order = np.argsort(chosen == everyone, axis=1, kind="stable")
        return np.take_along_axis(chosen, order[:, :count], axis=1)

    def count_pairs(self, of_leaders: Support) -> int:
        rows, cols = of_leaders.pairs
        return int(
            self._n_exposed[rows] @ self._n_exposed[cols] + self._n_exposed @ self._n_exposed // 2
        )

    def expand(self, of_leaders: Support, distances: Array) -> tuple[Support, Array]:
        """Turn pairs of leaders into pairs of their members, and add those within groups."""
        cliques = np.flatnonzero(self._n_exposed > 1)
        first, second = (np.r_[ends, cliques] for ends in of_leaders.pairs)
        counts = self._n_exposed[first] * self._n_exposed[second]
        source = np.repeat(np.arange(counts.size), counts)
        a, b = np.divmod(
            np.arange(source.size) - (np.cumsum(counts) - counts)[source],
            self._n_exposed[second][source],
        )
        rows, cols = (
            [self._order[self._starts[first][source] + a]],
            [self._order[self._starts[second][source] + b]],
        )
        for leader in np.flatnonzero(self._is_crowd):
            ring = self._order[self._starts[leader] :][: self._sizes[leader]]
            rows += [ring] * _RING_NEIGHBOURS
            cols += [np.roll(ring, shift + 1) for shift in range(_RING_NEIGHBOURS)]
        all_rows, all_cols = np.concatenate(rows), np.concatenate(cols)
        values = np.zeros(all_rows.size)
        values[: source.size] = np.r_[distances, np.zeros(cliques.size)][source]
        return Support.with_values(self.leader.size, all_rows, all_cols, values)


def _leaders(points: Points) -> Array:
    """Sort by a random projection, and confirm equal ones by their distance."""
    n, rng = len(points), np.random.default_rng(0)
    direction, keys = rng.standard_normal(points.dimension), np.empty(n)
    origin = 0.0 if points.is_sparse else np.nan_to_num(points.rows([0])[0])

    def fill(part: slice) -> None:
        rows = points.rows(part, dense=False)
        if points.is_sparse:
            keys[part] = rows @ direction
        else:
            rows -= origin
            # Unlike BLAS, einsum sums every row in the same order.
            keys[part] = np.einsum(
                "ij,j->i", np.nan_to_num(rows, nan=np.pi) if points.gaps else rows, direction
            )

    for_slices(fill, n, 2**14 if points.is_sparse else 2**19 // points.dimension)
    # Parallel rows agree only to round-off once they have length 1, and so do their keys.
    slack = 0.0 if points.scales is None else np.sqrt(PARALLEL * (direction @ direction))
    leader = np.arange(n)
    if (np.diff(np.sort(keys)) > slack).all():
        return leader
    left = np.argsort(keys)
    # A different point can lead a run of equal keys by chance. The rest then get another pass.
    for _ in range(_MOST_PASSES):
        starts = np.flatnonzero(np.diff(keys[left], prepend=-np.inf) > slack)
        first = np.repeat(np.minimum.reduceat(left, starts), np.diff(starts, append=left.size))
        left, first = left[left != first], first[left != first]
        is_twin = points.distances(left, first) == 0
        leader[left[is_twin]] = first[is_twin]
        left = left[~is_twin]
    return leader
