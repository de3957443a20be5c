"""Sparse factorisation of a matrix on a graph, and a forecast of its cost."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from ...runtime import memory_shortfall
from .recurrence import breadth_first

#: Up to this many nodes, dense algebra is the quickest, and needs no compiled code.
MOST_DENSE = 300


def factoring_cost(weights: sparse.csr_array) -> float:
    """Estimate the time that ``factored`` takes, in products of the matrix with a vector."""
    # About this many nodes cut the graph in two, and their factor is dense.
    separator = float(np.bincount(breadth_first(weights)[1]).max())
    if memory_shortfall(12 * separator**2):
        return np.inf
    return 150 + separator**3 / (10 * (weights.nnz + 4 * weights.shape[0]))


def factored(weights: sparse.csr_array, diagonal: Array) -> Callable[[Array], Array]:
    """Return a solver for the positive definite matrix diag(diagonal) - weights."""
    if diagonal.size <= MOST_DENSE:
        return lambda right: np.linalg.solve(np.diag(diagonal) - weights.toarray(), right)
    from scipy.sparse.linalg import splu

    matrix = (sparse.diags_array(diagonal, format="csr") - weights).T
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
