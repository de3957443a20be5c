"""Sparse factorisation of a matrix on a graph, a forecast of its cost, and partial elimination."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.memory import memory_shortfall
from .breadth_first import components, rows_of

#: Up to this many nodes, dense algebra is the quickest.
MOST_DENSE = 300
#: The least that a sparse factorisation is taken to cost, in products of the matrix with a vector.
LEAST_COST = 220


def factoring_cost(weights: sparse.csr_array) -> float:
    """Estimate the time that ``factored`` takes, in products of the matrix with a vector."""
    # The widest level of a breadth-first search separates the graph, and its factor is dense.
    component, hops = components(weights)
    separator = float(np.bincount(np.bincount(component).cumsum()[component] - hops).max())
    if memory_shortfall(24 * separator**2 + 10 * weights.nnz * np.log2(weights.shape[0])):
        return np.inf
    return LEAST_COST + separator**3 / (10 * (weights.nnz + 4 * weights.shape[0]))


def factored(weights: sparse.csr_array, diagonal: Array) -> Any:
    """Return SuperLU's factors of the positive definite matrix diag(diagonal) - weights."""
    from scipy.sparse.linalg import splu

    matrix = (sparse.diags_array(diagonal, format="csr") - weights).T
    options = {"SymmetricMode": True}
    # The factors of graphs have small supernodes, which wider panels only slow down.
    return splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, panel_size=2, options=options)


def inverse(weights: sparse.csr_array, diagonal: Array) -> Callable[[Array], Array]:
    """Return a solver for many vectors in turn. By symmetry it reads one factor, not both."""
    from .systems_jit import substitute

    factors = factored(weights, diagonal)
    lower, pivots, places = factors.L, factors.U.diagonal(), factors.perm_c.copy()

    def solve(right: Array) -> Array:
        x = np.empty(right.size)
        x[places] = right
        substitute(rows_of(lower), pivots, x)
        return x.take(places)

    return solve


def eliminated(matrix: Array) -> tuple[Array, float]:
    """Eliminate nodes of few neighbours. Return the Schur complement, and the pivots' log det."""
    n, log_det, places = len(matrix), 0.0, np.flatnonzero(matrix != 0)
    if places.size > n * n / 40 or not np.diag(matrix).all():
        return matrix, log_det
    rows, cols = np.divmod(places, n)
    rest = sparse.csr_array((matrix[rows, cols], (rows, cols)), matrix.shape)
    while (n := rest.shape[0]) > MOST_DENSE and rest.nnz < n * n / 40:
        if not (diagonal := rest.diagonal()).min() > 0:
            return matrix[:0, :0], -np.inf
        # Nodes that have fewer neighbours than any of theirs are not joined, so all go at once.
        # Multiples of the golden ratio break ties.
        ranks = np.diff(rest.indptr) + np.arange(n) * 0.618034 % 1
        is_taken = ranks == np.minimum.reduceat(ranks[rest.indices], rest.indptr[:-1])
        if is_taken.mean() < 0.02:
            break
        kept = rest[~is_taken]
        links, pivots = kept[:, is_taken], diagonal[is_taken]
        rest = kept[:, ~is_taken] - links @ sparse.diags_array(1 / pivots) @ links.T
        log_det += np.log(pivots).sum()
    return rest.toarray(), log_det
