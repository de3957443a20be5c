"""A force-directed layout with negative sampling: edges attract, and random pairs repel."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.jit import kernel

# Caps on the rounds, and on rounds times nodes, which bound the time on a large graph.
_MOST_ROUNDS = 500
_MOST_MOVES = 15_000_000
# The random nodes that repel each node in a round.
_NEGATIVE_SAMPLES = 3


def spread(adjacency: sparse.csr_array, xy: Array) -> Array:
    """Improve a rough layout. In each round, every node follows one of its edges."""
    n, rng = len(xy), np.random.default_rng(0)
    xy = np.ascontiguousarray(xy * (5 / xy.std()), dtype=np.float32)
    rounds = min(_MOST_ROUNDS, _MOST_MOVES // n + 1)
    running = np.cumsum(adjacency.data)
    totals = np.r_[0, running][adjacency.indptr]
    # Repulsion starts weak, so that clusters can pass through each other as they gather.
    for done in np.linspace(0, 0.98, rounds):
        draws = np.searchsorted(running, totals[:-1] + rng.random(n) * np.diff(totals))
        partners = adjacency.indices[np.minimum(draws, adjacency.nnz - 1)].astype(np.int64)
        _move(
            xy, partners, rng.integers(n, size=(n, _NEGATIVE_SAMPLES)), 1 - done, 1 + 40 * done**2
        )
    return xy.astype(float)


@kernel
def _move(xy: Array, partners: Array, negatives: Array, step: float, repulsion: float) -> None:
    for i, j in enumerate(partners):
        dx, dy = xy[j, 0] - xy[i, 0], xy[j, 1] - xy[i, 1]
        pull = min(2 * step / (1 + np.sqrt(dx * dx + dy * dy)), 0.5)
        xy[i, 0] += pull * dx
        xy[i, 1] += pull * dy
        xy[j, 0] -= pull * dx
        xy[j, 1] -= pull * dy
        for k in negatives[i]:
            dx, dy = xy[i, 0] - xy[k, 0], xy[i, 1] - xy[k, 1]
            push = repulsion * step / (1 + dx * dx + dy * dy)
            xy[i, 0] += push * dx
            xy[i, 1] += push * dy
