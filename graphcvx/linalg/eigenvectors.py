"""Eigenvectors of a Laplacian diag(diagonal) - weights, as rows, from the lowest eigenvalue up.

Small graphs go to LAPACK. Large ones go to ARPACK's Lanczos method, with a Chebyshev filter or with
shift-invert, and to subspace iteration if both fail. A plain call of SciPy's ``eigsh`` can miss
copies of a repeated eigenvalue, and is slower: for 20 modes of a 6-nearest-neighbour graph it took
2.3 times as long on 20,000 points in the plane (shift-invert), and 1.3 times on 5,000 points in 10
dimensions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..errors import ConvergenceError
from ..runtime.memory import require_memory
from ..runtime.threads import blas_for
from . import chebyshev_series as series
from .breadth_first import components
from .chebyshev import Recurrence
from .factoring import MOST_DENSE, factored, factoring_cost, inverse

#: Lanczos takes about this many products at best, so cheaper factoring comes first.
_LEAST_PRODUCTS = 700
#: Where it fails, factoring may take as long as this many.
_MOST_COST = 100_000
#: A safe cap on the rounds of subspace iteration.
_MOST_ROUNDS = 300
#: The workspace of dsyevd, 2 n^2 + 6 n + 1 numbers, must be counted in 32 bits.
_MOST_FOR_DSYEVD = 32_766
Map = Callable[[Array], Array]


class _NullSpace:
    """The modes of eigenvalue 0: ``roots`` on each component. Being known, they are set apart."""

    def __init__(self, weights: sparse.csr_array, roots: Array) -> None:
        self._component = component = components(weights)[0]
        norms = np.sqrt(np.bincount(component, roots * roots))
        self.count, self._entries = norms.size, roots / norms[component]

    def rows(self, count: int) -> Array:
        """Return those of the largest components."""
        largest = (-np.bincount(self._component)).argsort(kind="stable")[:count]
        return (self._component == largest[:, None]) * self._entries

    def removed_from(self, x: Array) -> Array:
        if self.count == 1:
            return x - (self._entries @ x) * self._entries
        return x - np.bincount(self._component, self._entries * x)[self._component] * self._entries


def lowest_modes(
    weights: sparse.csr_array, diagonal: Array, roots: Array, count: int
) -> tuple[Array, Array]:
    """Return ``count`` eigenvalues and eigenvectors, each with its largest entry positive."""
    n = diagonal.size
    is_dense = n <= MOST_DENSE or count > n / 10
    require_memory(
        n * (32 * n if is_dense else 48 * count),
        f"Finding {count:,} modes of {n:,} nodes",
        "Ask for fewer with n_modes=, or use apply_filter(), which needs none.",
    )
    null, unit = _NullSpace(weights, roots), diagonal.max()
    known = null.rows(count)
    if count == len(known):
        return np.zeros(count), known
    # Only a large dense matrix repays a second core.
    with nullcontext() if is_dense and n > MOST_DENSE else blas_for(min(n, MOST_DENSE)):
        if is_dense:
            values, vectors = _dense_modes(weights, diagonal, unit, known, count)
        else:
            values, vectors = _sparse_modes(weights / unit, diagonal / unit, null, count)
    values[: null.count], vectors[: null.count] = 0.0, known
    highest, lowest = vectors.max(axis=1), -vectors.min(axis=1)
    is_flipped = lowest > highest
    for k in np.flatnonzero(np.abs(highest - lowest) <= 1e-6 * highest):  # the first decides a tie
        is_flipped[k] = vectors[k, (np.abs(vectors[k]) >= (1 - 2e-6) * highest[k]).argmax()] < 0
    vectors *= (1.0 - 2 * is_flipped)[:, None]
    return unit * np.maximum(values, 0), vectors


def _dense_modes(
    weights: sparse.csr_array, diagonal: Array, unit: float, null: Array, count: int
) -> tuple[Array, Array]:
    from scipy.linalg import blas, eigh, lapack

    matrix = weights.toarray()
    matrix.flat[:: diagonal.size + 1] = -diagonal
    matrix = blas.dsyrk(-1.0, null.T, -1 / unit, matrix.T, lower=True, overwrite_c=True)
    if count < diagonal.size / 5 or diagonal.size > _MOST_FOR_DSYEVD:
        values, vectors = eigh(matrix, subset_by_index=(0, count - 1), check_finite=False)
    else:
        values, vectors, status = lapack.dsyevd(matrix, lower=True, overwrite_a=True)
        if status:
            raise ConvergenceError(
                f"LAPACK did not find the graph's modes (dsyevd gave the status {status}). "
                "Ask for fewer with n_modes=, or use apply_filter(), which needs none."
            )
    return values[:count], vectors.T[:count]


def _sparse_modes(
    weights: sparse.csr_array, diagonal: Array, null: _NullSpace, count: int
) -> tuple[Array, Array]:
    """Return the modes, with the first rows left unset for the null space."""
    from scipy.sparse.linalg import ArpackError

    def laplacian(columns: Array) -> Array:
        return diagonal[:, None] * columns - weights @ columns

    def attempts() -> Iterator[Callable[[], tuple[Array, Array] | None]]:
        if cost > _LEAST_PRODUCTS:
            polynomial, order = _chebyshev_filter(weights, diagonal, count)
            n_restarts = int(min(2 * cost, _MOST_COST) / order / max(count, 10)) + 1
            yield partial(by_lanczos, polynomial, n_restarts)
        if cost < _MOST_COST:
            yield partial(by_lanczos, inverse(weights, diagonal + 1e-10), 20)
            solve = factored(weights, diagonal + 1e-13).solve
            yield partial(_by_subspace_iteration, laplacian, null, n, wanted, solve)

    n, wanted, cost = diagonal.size, count - null.count, factoring_cost(weights)
    by_lanczos = partial(_by_lanczos, laplacian, null, n, wanted)
    for attempt in attempts():
        with suppress(ArpackError):
            if found := attempt():
                values, vectors = np.empty(count), np.empty((count, n))
                values[null.count :], vectors[null.count :] = found
                return values, vectors
    raise ConvergenceError(
        "The lowest frequencies lie too close together to be told apart. Drop the lightest "
        'edges, or try laplacian="normalized".'
    )


def _chebyshev_filter(weights: sparse.csr_array, diagonal: Array, count: int) -> tuple[Map, int]:
    """Return a polynomial of the Laplacian that falls over the lowest modes and then stays small.

    It spares Lanczos most of its steps, which cost far more than a product. Also returns its order.
    """
    # No wanted eigenvalue exceeds those of a submatrix, so take one of light, scattered nodes.
    lightest = (diagonal * np.random.default_rng(0).uniform(1, 1.001, diagonal.size)).argsort()
    some, recurrence = lightest[:count], Recurrence(weights, diagonal)
    low = max((diagonal[some] + weights[some][:, some].sum(axis=1)).max(), 1e-3)
    high = max(recurrence.bound, 1.5 * low)
    order = min(int(2.5 * np.sqrt(high / low)) + 1, 30)
    chebyshev = np.polynomial.Chebyshev.basis(order, (high, low))
    terms = series.of_order(
        lambda size: chebyshev(series.grid(size, recurrence.bound))[None], order
    )
    return lambda x: recurrence.analyze(terms, x[None])[0, 0], order


def _by_lanczos(
    laplacian: Map, null: _NullSpace, n: int, count: int, operator: Map, n_restarts: int
) -> tuple[Array, Array]:
    """``operator`` has the same modes, with its largest eigenvalues at the lowest frequencies."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    rng = np.random.default_rng(0)

    def lowest_orthogonal_to(found: Array, k: int, tol: float) -> tuple[Array, Array]:
        def project(x: Array) -> Array:
            return null.removed_from(x - (found @ x) @ found if len(found) else x)

        within = LinearOperator((n, n), lambda x: project(operator(project(x))), dtype=float)
        start = project(rng.standard_normal(n))
        # A rough check often ends within a few steps, so it tests convergence more often.
        width, rounds = (8, 3 * n_restarts) if tol > 1e-6 else (None, n_restarts)
        columns = eigsh(within, k, which="LA", v0=start, ncv=width, tol=tol, maxiter=rounds)[1]
        return np.einsum("ik,ik->k", columns, laplacian(columns)), columns.T

    values, vectors = lowest_orthogonal_to(np.empty((0, n)), count, 1e-12)
    # One run of Lanczos can miss copies of a repeated eigenvalue, so look for what is left.
    while lowest_orthogonal_to(vectors, 1, 1e-5)[0][0] < values.max() * (1 - 1e-8) - 1e-14:
        worst = values.argmax()
        (values[worst],), (vectors[worst],) = lowest_orthogonal_to(vectors, 1, 1e-12)
    order = np.argsort(values)
    return values[order], vectors[order]


def _by_subspace_iteration(
    laplacian: Map, null: _NullSpace, n: int, count: int, solve: Map
) -> tuple[Array, Array] | None:
    """Inverse iteration, which need not tell apart frequencies that differ only by round-off."""
    width = min(2 * count + 10, n - null.count)
    block = np.random.default_rng(0).standard_normal((n, width))
    for _ in range(_MOST_ROUNDS):
        block = solve(block)
        for _ in range(2):
            block = np.linalg.qr(np.apply_along_axis(null.removed_from, 0, block))[0]
        values, rotation = np.linalg.eigh(block.T @ laplacian(block))
        block = block @ rotation
        values, lowest = values[:count], block[:, :count]
        if np.linalg.norm(laplacian(lowest) - values * lowest, axis=0).max() < 1e-12:
            return values, lowest.T
    return None
