"""Squared distances between the nodes' data, as a table over pairs."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.pairdata import PairData
from ..algebra.support import Array, Support
from ..reuse import reusable
from ..threads import Watch, unwatched
from .finder import Finder
from .points import Points

SCALE_NEIGHBOURS = 10


class Distances(PairData):
    """||x_i - x_j||**2. ``search`` says how hard a solver must look among the pairs."""

    def __init__(self, points: Points, search: str = "auto") -> None:
        self.points, self.search = points, search

    @classmethod
    def of(cls, points: Points, search: str) -> Distances:
        """Return the table. Along a path, each fit gets the pairs that the one before found."""
        return _table(cls, points.values, points.gaps, points.scales, search)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.points, self.search, self)

    def scales(self, watch: Watch = unwatched) -> Array:
        """Return the s for which this table is the squared distance over s_i s_j."""
        return np.ones(len(self.points))

    def guessed_scales(self, watch: Watch) -> Array | None:
        """Return upper bounds on the scales, if the finder's first ``cover`` would settle them."""
        return None

    def at(self, support: Support) -> Array:
        if self not in support.memo:
            if len(support) > support.n**2 / 16 and self.points.dimension > 16:
                everyone = np.arange(support.n)
                support.memo[self] = self.points.tile(everyone, everyone)[support.pairs]
            else:
                support.memo[self] = self.points.distances(*support.pairs)
        return support.memo[self]

    def extent(self) -> tuple[float, float]:
        return 0.0, np.inf


class LocalDistances(Distances):
    """Squared distances over s_i s_j; s_i**2 is their mean to the 10 nearest distinct points."""

    def __init__(self, points: Points, search: str = "auto") -> None:
        super().__init__(points, search)
        self._plain = Distances(points, search)
        self._scales: Array | None = None
        self._guess: Array | None = None

    @cached_property
    def finder(self) -> Finder:
        return self._plain.finder

    def scales(self, watch: Watch = unwatched) -> Array:
        if self._scales is None:
            self._scales = local_scales(self.finder.nearest(SCALE_NEIGHBOURS, watch)[1])
        return self._scales

    def guessed_scales(self, watch: Watch) -> Array | None:
        if not self.finder.may_guess:
            return None
        if self._guess is None:
            nearest = self.finder.nearest(SCALE_NEIGHBOURS, watch, is_guess=True)[1]
            if not np.all(np.isfinite(nearest) & (nearest > 0)):
                return None  # a mean over fewer could still rise
            self._guess = local_scales(nearest)
        return self._guess

    def at(self, support: Support) -> Array:
        if self not in support.memo:
            support.memo[self] = self.scaled(support, self.scales())
        return support.memo[self]

    def scaled(self, support: Support, scales: Array) -> Array:
        (rows, cols), inverse = support.pairs, 1 / scales
        return self._plain.at(support) * inverse[rows] * inverse[cols]


@reusable
def _table(kind: type[Distances], values: Any, gaps: bool, scales: Any, search: str) -> Distances:
    return kind(Points(values, gaps, scales), search)


def local_scales(nearest: Array) -> Array:
    """Return the root of each row's mean, over its positive finite entries."""
    found = np.isfinite(nearest) & (nearest > 0)
    means = np.where(found, nearest, 0.0).sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    return np.sqrt(np.where(means > 0, means, means.max() or 1.0))
