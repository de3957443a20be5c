"""Sparse factorisation of a matrix on a graph, and a forecast of its cost."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from ...errors import TooLargeError
from ...runtime import memory_shortfall
from .recurrence import breadth_first

#: Up to this many nodes, dense algebra is the quickest, and needs no compiled code.
MOST_DENSE = 300


def separator_size(weights: sparse.csr_array) -> float:
    """Estimate how many nodes it takes to cut the graph in two. Their factor is dense."""
    return float(np.bincount(breadth_first(weights)[1]).max())


def factoring_cost(weights: sparse.csr_array) -> float:
    """Estimate the time that ``factored`` takes, in products of the matrix with a vector."""
    return 150 + separator_size(weights) ** 3 / (10 * (weights.nnz + 4 * weights.shape[0]))


def factored(weights: sparse.csr_array, diagonal: Array) -> Callable[[Array], Array]:
    """Return a solver for the positive definite matrix diag(diagonal) - weights."""
    if diagonal.size <= MOST_DENSE:
        return lambda right: np.linalg.solve(np.diag(diagonal) - weights.toarray(), right)
    from scipy.sparse.linalg import splu

    if shortfall := memory_shortfall(12 * separator_size(weights) ** 2):
        raise TooLargeError(
            f"This graph's weights are too uneven for an iterative solver, and a direct one "
            f"{shortfall}. Drop the lightest edges, as with Result.threshold()."
        )
    matrix = (sparse.diags_array(diagonal, format="csr") - weights).T
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
