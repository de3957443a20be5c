"""Systems whose weights differ by more than floating point can hold in one sum.

The light ties of a cluster are lost in the round-off of its nodes' own equations. Their sum, the
cluster's equation, is formed from those ties alone, and so keeps them at any scale. Adding the
equations of nested clusters gives a system whose condition does not depend on the weights' range.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..errors import ConvergenceError
from ..runtime.threads import in_threads, stop_if_abandoned
from .factoring import MOST_DENSE

_MOST_DEPTH, _TOL = 3, 1e-12
_MOST_ROUNDS, _STEPS_PER_ROUND = 10, 3000


def by_clusters(weights: sparse.csr_array, pull: Array, right: Array) -> Array:
    """Solve (L + diag(pull)) x = right, where each component has some pull."""
    members, equations, goals = zip(*_levels(weights, pull, right), strict=True)
    spread, balance = sparse.hstack(members, format="csr"), sparse.vstack(equations, format="csr")
    goal = spread @ np.vstack(goals)
    if pull.size <= MOST_DENSE:
        return np.linalg.solve(spread @ balance.toarray(), goal)
    from scipy.sparse.linalg import LinearOperator, bicgstab

    def times(x: Array) -> Array:
        stop_if_abandoned()
        return spread @ (balance @ x)

    operator = LinearOperator(weights.shape, times, dtype=float)

    def solve(column: Array) -> Array:
        size, x = np.abs(column).max() or 1.0, np.zeros(column.size)
        for _ in range(_MOST_ROUNDS):
            residual = column / size - operator @ x
            if (worst := np.abs(residual).max()) <= _TOL:
                return size * x
            step = bicgstab(operator, residual / worst, rtol=1e-7, maxiter=_STEPS_PER_ROUND)[0]
            x += worst * step
        raise ConvergenceError(
            f"The values at {pull.size:,} nodes did not settle. Widen the kernel that made the "
            "weights, or drop the lightest with Result.threshold()."
        )

    return np.column_stack(list(in_threads(solve, goal.T)))


def _levels(
    weights: sparse.csr_array, pull: Array, right: Array
) -> Iterator[tuple[sparse.csr_array, sparse.csr_array, Array]]:
    """Yield the (node, cluster) flags and the two sides of the clusters' equations, fine to coarse.

    A cluster that is held most by the pull joins the ground, which has the number after the last.
    """
    n, ties = pull.size, weights.tocoo()
    rows, cols, values = ties.row, ties.col, ties.data
    cluster, count = np.arange(n), n
    while count:
        nodes = np.flatnonzero(cluster < count)
        own = cluster[nodes]
        members = sparse.csr_array((np.ones(nodes.size), (nodes, own)), (n, count))
        is_cut = (cluster[rows] != cluster[cols]) & (cluster[rows] < count)
        rows, cols, values = rows[is_cut], cols[is_cut], values[is_cut]
        outward = (pull + np.bincount(rows, values, n))[nodes]
        totals, starts = np.bincount(own, outward), cluster[rows]
        shares = np.r_[outward / totals[own], -values / totals[starts]]
        equations = sparse.csr_array((shares, (np.r_[own, starts], np.r_[nodes, cols])), (count, n))
        yield members, equations, members.T @ right / totals[:, None]
        ends = np.r_[starts, own], np.r_[cluster[cols], np.full(nodes.size, count)]
        merged = _merged(sparse.csr_array((np.r_[values, pull[nodes]], ends), (count, count + 1)))
        cluster, count = merged[cluster], merged[-1]


def _merged(ties: sparse.csr_array) -> Array:
    """Join each row to its heaviest tie, in shallow trees. The last column's tree comes last."""
    count = ties.shape[0]
    heaviest = np.maximum.reduceat(ties.data, ties.indptr[:-1])
    is_best = ties.data == heaviest.repeat(np.diff(ties.indptr))
    own = np.arange(count + 1)
    parent = np.r_[np.maximum.reduceat(ties.indices * is_best, ties.indptr[:-1]), count]
    # Ties point both ways between a tree's top two or, by round-off, go round in a longer cycle.
    ahead, least = parent, own
    for _ in range(count.bit_length()):
        ahead, least = ahead[ahead], np.minimum(least, least[ahead])
    parent[least[ahead]] = least[ahead]
    ahead, depth = parent, 1 * (parent != own)
    for _ in range(count.bit_length()):
        ahead, depth = ahead[ahead], depth + depth[ahead]
    top = parent = np.where(depth % (_MOST_DEPTH + 1), parent, own)
    for _ in range(_MOST_DEPTH - 1):
        top = parent[top]
    return np.unique(top, return_inverse=True)[1]
