"""The normal equations of a Newton step: diag(own) + K diag(inverse_hessian) K' - a low rank."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ....arrays import Array
from ....linalg.cholesky_jit import Cholesky
from ....runtime.budget import Budget
from ....runtime.memory import memory_shortfall
from .products_jit import (
    conjugate_step,
    edge_blocks,
    gather,
    invert,
    node_blocks,
    overlaps,
    scatter,
    times,
    times_blocks,
)

Preconditioner = Callable[[Array, Array], Any]

_WIDEST_BLOCK = 48  # unknowns per node; wider blocks give way to their diagonal
_MOST_CG_STEPS = 400  # a safe cap; reaching it makes a factorisation more likely next time
_LEAST_FACTOR_WORK = 3e6  # multiplications that the fixed cost of a factorisation amounts to
_FACTOR_SPEEDUP = 4.0  # a product's multiplications are this much slower than a factorisation's


class NormalEquations:
    """Preconditioned conjugate gradients: block Jacobi, or sparse Cholesky once that is cheaper.

    In few dimensions the systems are ill-conditioned, but the graph is nearly planar, so its factor
    has little fill-in.
    """

    def __init__(self, points: Array, norm: Array, budget: Budget) -> None:
        self._points, self._norm, self._budget = points, norm, budget
        self.is_factored, self._spent, self._allowed = False, 0.0, 0.0

    def set(
        self, ends: tuple[Array, ...], inverse_hessian: Array, own: Array, low_rank: Array
    ) -> None:
        """Take the next matrix."""
        rows, cols = ends
        self._matrix, (n, size) = (
            (self._points, rows, cols, inverse_hessian, own, low_rank),
            own.shape,
        )
        self._cost = size * (4 * rows.size + n * min(size, _WIDEST_BLOCK)) + 5000
        self._precondition: Preconditioner = np.multiply  # frees the last factor
        # Factoring must cost less than the last matrix's steps did, and is then kept up.
        self._allowed = 1.5 * self._allowed if self.is_factored else _FACTOR_SPEEDUP * self._spent
        factored, self._spent = None, 0.0
        if self._allowed > max(100 * self._cost, _LEAST_FACTOR_WORK):
            factor = partial(_by_edges, self._norm) if rows.size < 0.7 * own.size else _by_nodes
            factored = factor(*self._matrix[:5], self._allowed)
        self.is_factored = factored is not None
        if factored is not None:
            self._precondition = factored
        elif size <= _WIDEST_BLOCK:
            invert(blocks := node_blocks(*self._matrix[:5]))
            self._precondition = partial(times_blocks, blocks)
        else:  # a node has few edges, at nearly right angles
            diagonal, m = own.copy(), self._points.shape[1]
            diagonal[:, m:] += (
                np.bincount(rows, inverse_hessian, n) + np.bincount(cols, inverse_hessian, n)
            )[:, None]
            self._precondition = partial(np.multiply, 1 / diagonal)

    def solve(self, right: Array, enough: float, guess: Array | None) -> Array:
        """Bring the residual's weighted square down to ``enough``."""
        x, residual, _, image = vectors = np.zeros((4, *right.shape))
        residual += right
        if guess is not None and not self.is_factored:
            x += guess
            residual -= times(*self._matrix, guess)
        product = np.inf
        for _ in range(10 if self.is_factored else _MOST_CG_STEPS):
            self._precondition(residual, image)
            product, size = conjugate_step(self._matrix, self._norm, vectors, product)
            self._spent += self._cost
            if not size > enough or self._budget.seconds_left <= 0:
                break
        else:
            self._spent *= 2  # and far more would have been needed
        return x


def _by_nodes(
    points: Array, rows: Array, cols: Array, inverse_hessian: Array, own: Array, most: float
) -> Preconditioner | None:
    """Factor the system as it is, unless that takes over ``most`` multiplications."""
    (n, size), nodes = own.shape, np.arange(len(own))
    places = np.hstack([[nodes, nodes], [rows, cols]])
    if factor := Cholesky.planned(n, places, size, most):
        matrix = points, rows, cols, inverse_hessian
        factor.factor(places, np.vstack([node_blocks(*matrix, own), edge_blocks(*matrix, size)]))
    return factor


def _by_edges(
    norm: Array,
    points: Array,
    rows: Array,
    cols: Array,
    inverse_hessian: Array,
    own: Array,
    most: float,
) -> Preconditioner | None:
    """Factor a system with a row per edge in its place, by Woodbury's identity."""
    n, m = points.shape
    counts = np.bincount(rows, minlength=n) + np.bincount(cols, minlength=n)
    if not 0 < (count := counts @ (counts + 1) // 2) * m < most or memory_shortfall(100 * count):
        return None
    # The floor spares the identity from cancelling, and costs a step or two.
    inverse_own, places = 1 / np.maximum(own, 1e-4 / norm), np.empty((2, count), np.int64)
    values = overlaps(points, rows, cols, inverse_own[:, m:].sum(axis=1), places)
    if not (factor := Cholesky.planned(rows.size, places, 1, most)):
        return None
    is_own = places[0] == places[1]
    values[is_own] += 0.5 / np.maximum(inverse_hessian, 1e-200)[places[0, is_own]]
    factor.factor(places, values.reshape(-1, 1, 1))

    def precondition(residual: Array, out: Array) -> None:
        weights = gather(points, rows, cols, inverse_own * residual)
        factor(weights.reshape(-1, 1), weights.reshape(-1, 1))
        out[:] = residual
        scatter(points, rows, cols, -weights, out)
        out *= inverse_own

    return precondition
