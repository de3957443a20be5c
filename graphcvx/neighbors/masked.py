"""The exact k nearest neighbours, among the pairs that a mask allows."""

from __future__ import annotations

import numpy as np

from ..algebra.support import Support
from ..arrays import Array
from ..runtime.threads import slices
from .nearest import nearest_neighbours
from .points import Points

# The most distances held at once, which take 8 MB.
_TILE = 2**20


def nearest_allowed(points: Points, k: int, allowed: Support) -> tuple[Array, Array]:
    """Do as ``nearest_neighbours``, among the ``allowed`` pairs."""
    n = len(points)
    if allowed.complement:
        allowed = _shortlist(points, k, ~allowed)
    rows, cols = np.concatenate(allowed.pairs), np.concatenate(allowed.pairs[::-1])
    distances = np.tile(points.distances(*allowed.pairs), 2)
    order = np.lexsort((cols, distances, rows))
    rows, cols, distances = rows[order], cols[order], distances[order]
    ranks = np.arange(rows.size) - np.searchsorted(rows, rows)
    kept = (ranks < k) & np.isfinite(distances)
    others, squares = np.full((n, k), -1), np.full((n, k), np.inf)
    others[rows[kept], ranks[kept]], squares[rows[kept], ranks[kept]] = cols[kept], distances[kept]
    return others, squares


def _shortlist(points: Points, k: int, forbidden: Support) -> Support:
    """Return some pairs that are not forbidden, with each node's ``k`` nearest among them."""
    n, nodes = len(points), np.arange(len(points))
    others, _ = nearest_neighbours(points, k)
    ends = nodes.repeat(k), np.where(others < 0, nodes[:, None], others).ravel()
    nearest = Support.of(n, *ends)
    # Only the nodes that lost a neighbour are compared with all the others.
    affected = np.unique(np.concatenate((nearest & forbidden).pairs))
    barred, rows, cols = forbidden.matrix(np.ones(len(forbidden))), [ends[0]], [ends[1]]
    for part in slices(affected.size, max(_TILE // n, 1)):
        tile = points.tile(some := affected[part], nodes)
        tile[barred[some].nonzero()] = tile[np.arange(some.size), some] = np.inf
        rows.append(some.repeat(k))
        cols.append(np.argpartition(tile, k - 1, axis=1)[:, :k].ravel())
    return Support.of(n, np.concatenate(rows), np.concatenate(cols)) & ~forbidden
