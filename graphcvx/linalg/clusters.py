"""Laplacian systems whose weights differ by more than floating point can hold in one sum.

The light edges that leave a cluster are lost in the round-off of its nodes' own equations. Their
sum, the cluster's equation, is formed from those edges alone, and so keeps them at any scale.
Adding the equations of nested clusters, as an additive multilevel preconditioner does, gives a
system whose condition does not depend on the weights' range. BiCGSTAB solves it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..errors import ConvergenceError
from ..runtime.threads import in_threads, stop_if_abandoned
from .factoring import MOST_DENSE

#: The most edges from a node to its cluster's root, so that a long chain is not merged at once.
_MOST_DEPTH = 3
#: The largest residual, relative to the right-hand side: a few digits above round-off.
_TOL = 1e-12
#: A safe cap on the restarts of BiCGSTAB. Each aims at 7 more digits, so two would do.
_MOST_ROUNDS = 10
#: A safe cap on the steps between restarts.
_STEPS_PER_ROUND = 3000


def by_clusters(weights: sparse.csr_array, trust: Array, right: Array) -> Array:
    """Solve (L + diag(trust)) x = right, where each component has some trust."""
    members, equations, goals = zip(*_levels(weights, trust, right), strict=True)
    spread, balance = sparse.hstack(members, format="csr"), sparse.vstack(equations, format="csr")
    goal = spread @ np.vstack(goals)
    if trust.size <= MOST_DENSE:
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
            f"The values at {trust.size:,} nodes did not settle. Widen the kernel that made the "
            "weights, or drop the lightest with Result.threshold()."
        )

    return np.column_stack(list(in_threads(solve, goal.T)))


def _levels(
    weights: sparse.csr_array, trust: Array, right: Array
) -> Iterator[tuple[sparse.csr_array, sparse.csr_array, Array]]:
    """Yield the (node, cluster) flags and the two sides of the clusters' equations, fine to coarse.

    A cluster whose trust outweighs each of its edges joins the ground, which is numbered last.
    """
    n, edges = trust.size, weights.tocoo()
    rows, cols, values = edges.row, edges.col, edges.data
    cluster, count = np.arange(n), n
    while count:
        nodes = np.flatnonzero(cluster < count)
        own = cluster[nodes]
        members = sparse.csr_array((np.ones(nodes.size), (nodes, own)), (n, count))
        is_cut = (cluster[rows] != cluster[cols]) & (cluster[rows] < count)
        rows, cols, values = rows[is_cut], cols[is_cut], values[is_cut]
        outward = (trust + np.bincount(rows, values, n))[nodes]
        totals, starts = np.bincount(own, outward), cluster[rows]
        shares = np.r_[outward / totals[own], -values / totals[starts]]
        equations = sparse.csr_array((shares, (np.r_[own, starts], np.r_[nodes, cols])), (count, n))
        yield members, equations, members.T @ right / totals[:, None]
        ends = np.r_[starts, own], np.r_[cluster[cols], np.full(nodes.size, count)]
        merged = _merged(sparse.csr_array((np.r_[values, trust[nodes]], ends), (count, count + 1)))
        cluster, count = merged[cluster], merged[-1]


def _merged(edges: sparse.csr_array) -> Array:
    """Join each row to its heaviest edge, in shallow trees. The last column's tree comes last."""
    count = edges.shape[0]
    heaviest = np.maximum.reduceat(edges.data, edges.indptr[:-1])
    is_best = edges.data == heaviest.repeat(np.diff(edges.indptr))
    own = np.arange(count + 1)
    parent = np.r_[np.maximum.reduceat(edges.indices * is_best, edges.indptr[:-1]), count]
    # Heaviest edges point both ways at a tree's top or, by round-off, form a longer cycle.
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
