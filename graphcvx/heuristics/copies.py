"""Repeated and nearly repeated points: finding them, and sharing a graph's edges among them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..algebra.pairdata import PairData
from ..algebra.support import Support
from ..arrays import Array
from ..data.signals import Signals
from ..neighbors.finder import require_pair_room
from ..neighbors.nearest import nearest_neighbours
from ..neighbors.points import Points
from ..neighbors.twins import LARGEST_CLIQUE, Twins
from ..runtime.memory import memory_shortfall

#: Two near copies are this much closer to each other than to any other point. The limit falls
#: with the number of copies, since a larger group has more structure of its own to lose.
_CLOSENESS = 0.3
# A cap on the neighbours that are searched for each point, and so on a group of near copies.
_MOST_NEAR_COPIES = 30
# Merging distinct points loses their edges, so the test for near copies is strict.
_FALSE_DISCOVERY_RATE = 0.01
# A lower bound on the memory that the solver of ``daitch`` needs.
_LEAST_BYTES_PER_POINT = 10_000


@dataclass(frozen=True, eq=False)
class Copies:
    """A partition of the points into groups that stand for one point each."""

    #: Each point's group. They are numbered in the order of their first members.
    group: Array
    firsts: Array
    sizes: Array

    @classmethod
    def among(cls, points: Array) -> Copies | None:
        """Group the rows of ``points``, or return None if none are copies, or all are."""
        twins = Twins(Points(points), thin_crowds=False)
        near = _near_copies(points[twins.leaders] if twins.any else points)
        group = near[np.searchsorted(twins.leaders, twins.leader)]
        _, firsts, group, sizes = np.unique(group, True, True, True)
        return cls(group, firsts, sizes) if 1 < firsts.size < len(points) else None

    def merged(self, signals: Signals) -> Signals:
        """Return the mean of each group, under the label of its first member."""
        values, n = signals.dense(), self.group.size
        shares = sparse.csr_array((1 / self.sizes[self.group], (self.group, np.arange(n))))
        means = values[self.firsts] + shares @ (values - values[self.firsts][self.group])
        return replace(signals, values=means, labels=[*map(signals.label, self.firsts.tolist())])

    def shared(self, adjacency: sparse.csr_array) -> sparse.csr_array:
        """Share each edge of the groups' graph evenly among the pairs of their members.

        The members of a group make up their degrees of 1 from each other.
        """
        twins = Twins(Points(self.group[:, None].astype(float)), thin_crowds=True)
        upper, n = sparse.coo_array(sparse.triu(adjacency)), self.group.size
        ends = self.firsts[upper.row], self.firsts[upper.col]
        of_firsts, weights = Support.with_values(n, *ends, upper.data)
        require_pair_room(twins.count_pairs(of_firsts))
        pairs, weights = twins.expand(of_firsts, weights)
        groups = np.sort(self.group[np.array(pairs.pairs)], axis=0)
        _, kind, counts = np.unique(groups[0] * n + groups[1], False, True, True)
        # A group of c is a clique with weights 1 / c. One too large for that is a ring of degree 1.
        size = self.sizes[groups[0]]
        within = np.where(2 * counts[kind] == size * (size - 1), size - 1, size) / 2
        return pairs.matrix(np.where(groups[0] == groups[1], within, weights) / counts[kind])


@dataclass(frozen=True, eq=False)
class CopyCaps(PairData):
    """1 / c for a pair within a group of c copies, and infinity for any other.

    A group beyond ``LARGEST_CLIQUE`` has no caps, since they would force it to be a clique.
    """

    group: Array

    def at(self, support: Support) -> Array:
        first, second = (self.group[ends] for ends in support.pairs)
        sizes = np.bincount(self.group)[first]
        return np.where((first == second) & (sizes <= LARGEST_CLIQUE), 1 / sizes, np.inf)

    def extent(self) -> tuple[float, float]:
        return 1 / np.bincount(self.group).max(), np.inf


def _near_copies(points: Array) -> Array:
    """For each of some distinct points, return the first one of which it is a near copy."""
    (n, m), leader = points.shape, np.arange(len(points))
    # A problem that the solver will refuse for its size should not wait for this search.
    if (most := min(_MOST_NEAR_COPIES, n // 2)) < 2 or memory_shortfall(_LEAST_BYTES_PER_POINT * n):
        return leader
    others, squares = nearest_neighbours(Points(points), most)
    distances, counts = np.sqrt(np.maximum(squares, np.finfo(float).tiny)), np.arange(1, most)
    ratios = distances[:, :-1] / distances[:, 1:]
    is_tight = ratios < _CLOSENESS / counts
    if not is_tight.any():
        return leader
    # Beside an outlier any cluster is tight. Copies are also closer than points usually are.
    widest = (is_tight * counts).max(axis=1)
    is_tight &= distances[:, :-1] < np.median(distances[leader, widest])
    # In few dimensions, close pairs arise by chance: the j-th neighbour is within r times the
    # distance of the next with probability r ** (j dimension). The points may lie on a surface, so
    # the dimension is read from how fast the distances grow.
    growth = np.median(np.log(distances[:, -1] / distances[:, most // 2 - 1]))
    dimension = min(m, np.log(most / (most // 2)) / max(growth, 1e-9))
    p_values = np.where(is_tight, ratios ** (dimension * counts), 1.0)
    # The Benjamini-Hochberg test. SciPy's false_discovery_control does the same, but importing
    # scipy.stats would add 0.3 s to the first call.
    ranked = np.sort(p_values.min(axis=1))
    passed = ranked[ranked <= _FALSE_DISCOVERY_RATE * np.arange(1, n + 1) / n]
    n_copies = ((p_values <= passed.max(initial=-1.0)) * counts).max(axis=1)
    # Such tight groups are nested or disjoint, so the widest names its members' leader.
    members = np.column_stack([leader, others])
    is_member = np.arange(most + 1) <= n_copies[:, None]
    firsts = np.where(is_member, members, n).min(axis=1)
    np.minimum.at(leader, members[is_member], np.repeat(firsts, n_copies + 1))
    return leader
