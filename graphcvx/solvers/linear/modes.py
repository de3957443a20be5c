"""Eigenvectors of a Laplacian diag(diagonal) - weights, as rows, from the lowest eigenvalue up.

``null`` holds those of eigenvalue 0, one per component. They are known, so they are set apart.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from ...errors import ConvergenceError, TooLargeError
from ...runtime import memory_shortfall
from ...threads import blas_for
from .factoring import MOST_DENSE, factored, factoring_cost

#: Plain Lanczos seldom needs more products than this, unless the graph has small separators.
_MOST_PRODUCTS = 5000
#: Where it fails, factoring may take as long as this many.
_MOST_COST = 100_000
_MOST_ROUNDS = 300
Map = Callable[[Array], Array]


def lowest_modes(
    weights: sparse.csr_array, diagonal: Array, null: sparse.csr_array, count: int
) -> tuple[Array, Array]:
    """Return ``count`` eigenvalues and eigenvectors, each with its largest entry positive."""
    n, n_null = diagonal.size, null.shape[0]
    is_dense = n <= MOST_DENSE or count > n / 10
    if shortfall := memory_shortfall(40 * n * (n if is_dense else count)):
        raise TooLargeError(
            f"Finding {count:,} modes of {n:,} nodes {shortfall}. Ask for fewer with n_modes=, "
            "or use apply_filter(), which needs none."
        )
    if count <= n_null:
        return np.zeros(count), null[:count].toarray()
    unit = diagonal.max()
    if is_dense:
        values, vectors = _dense_modes(weights, diagonal, unit, null.toarray(), count)
    else:
        values, vectors = _sparse_modes(weights / unit, diagonal / unit, null, count - n_null)
    sizes = np.abs(vectors)
    leading = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    vectors *= np.sign(vectors[np.arange(len(vectors)), leading])[:, None]
    values = np.concatenate([np.zeros(n_null), unit * np.maximum(values, 0)])
    return values, np.vstack([null.toarray(), vectors])


def _dense_modes(
    weights: sparse.csr_array, diagonal: Array, unit: float, null: Array, count: int
) -> tuple[Array, Array]:
    from scipy.linalg import eigh

    options = (
        {"subset_by_index": (0, count - 1)} if count < diagonal.size / 5 else {"driver": "evd"}
    )
    with blas_for(diagonal.size):
        matrix = (np.diag(diagonal) - weights.toarray()) / unit - null.T @ null
        values, vectors = eigh(matrix, check_finite=False, overwrite_a=True, **options)
    return values[len(null) : count], vectors.T[len(null) : count]


def _sparse_modes(
    weights: sparse.csr_array, diagonal: Array, null: sparse.csr_array, count: int
) -> tuple[Array, Array]:
    from scipy.sparse.linalg import ArpackError

    laplacian, cost = sparse.diags_array(diagonal, format="csr") - weights, factoring_cost(weights)
    if cost < _MOST_PRODUCTS:
        operator, n_restarts = factored(weights, diagonal + 1e-10), 20
    else:
        operator = (2 * sparse.eye_array(diagonal.size) - laplacian).dot
        n_restarts = int(min(cost / max(count, 20), 2000))
    with suppress(ArpackError):
        return _by_lanczos(laplacian, operator, null, count, n_restarts + 1)
    if cost < _MOST_COST:
        solve = factored(weights, diagonal + 1e-13)
        if found := _by_blocks(laplacian, solve, null, count):
            return found
    raise ConvergenceError(
        "The lowest frequencies lie too close together to be told apart. Drop the lightest "
        'edges, or try laplacian="normalized".'
    )


def _by_lanczos(
    laplacian: sparse.csr_array, operator: Map, null: sparse.csr_array, count: int, n_restarts: int
) -> tuple[Array, Array]:
    """``operator`` has the same modes, with its largest eigenvalues at the lowest frequencies."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    n, rng, spread = null.shape[1], np.random.default_rng(0), null.T.tocsr()

    def beside(found: Array, k: int, tol: float) -> tuple[Array, Array]:
        def project(x: Array) -> Array:
            return x - spread @ (null @ x) - (found @ x) @ found

        within = LinearOperator((n, n), lambda x: project(operator(project(x))), dtype=float)
        start = project(rng.standard_normal(n))
        columns = eigsh(within, k, which="LA", v0=start, tol=tol, maxiter=n_restarts)[1]
        return np.einsum("ik,ik->k", columns, laplacian @ columns), columns.T

    values, vectors = beside(np.empty((0, n)), count, 1e-12)
    # One run of Lanczos can miss copies of a repeated eigenvalue, so look for what is left.
    while beside(vectors, 1, 1e-5)[0][0] < values.max() * (1 - 1e-8) - 1e-14:
        worst = values.argmax()
        (values[worst],), (vectors[worst],) = beside(vectors, 1, 1e-12)
    order = np.argsort(values)
    return values[order], vectors[order]


def _by_blocks(
    laplacian: sparse.csr_array, solve: Map, null: sparse.csr_array, count: int
) -> tuple[Array, Array] | None:
    """Inverse iteration, which need not tell apart frequencies that differ only by round-off."""
    width = min(2 * count + 10, null.shape[1] - null.shape[0])
    block = np.random.default_rng(0).standard_normal((null.shape[1], width))
    for _ in range(_MOST_ROUNDS):
        block = solve(block)
        for _ in range(2):
            block = np.linalg.qr(block - null.T @ (null @ block))[0]
        values, turn = np.linalg.eigh(block.T @ (laplacian @ block))
        block = block @ turn
        values, lowest = values[:count], block[:, :count]
        if np.linalg.norm(laplacian @ lowest - values * lowest, axis=0).max() < 1e-12:
            return values, lowest.T
    return None
