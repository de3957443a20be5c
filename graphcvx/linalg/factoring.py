"""Sparse factorisation of a matrix on a graph, and a forecast of its cost."""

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
LEAST_COST = 220


def factoring_cost(weights: sparse.csr_array) -> float:
    """Estimate the time that ``factored`` takes, in products of the matrix with a vector."""
    # About this many nodes cut the graph in two, and their factor is dense.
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
