"""The Newton systems: a diagonal, less a few outer products, plus K diag(rates) K'."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from .kernels import gather, inverse_blocks, scatter, times_blocks

_WIDEST_BLOCK, _MOST_STEPS = 48, 400


class Systems:
    """Conjugate gradients on the nodes' blocks; once they slow down, on a cheap factorisation."""

    def __init__(self, points: Array) -> None:
        self._points, self._factorises = points, False
        # In few dimensions the systems are stiff, but the graph is nearly planar and fills little.
        self._patience = {1: 20, 2: 40, 3: 150}.get(points.shape[1], np.inf)

    def solve(
        self,
        pairs: list[Array],
        rates: Array,
        own: Array,
        less: list[Array],
        right: Array,
        norm: Array,
    ) -> Array:
        """Cut the residual to a tenth, in the norm that has the weights ``norm``."""
        precondition = self._preconditioner(pairs, rates, own)
        x, direction, residual, product = np.zeros_like(right), 0.0 * right, right.copy(), np.inf
        enough = 1e-2 * inner(right, norm * right)
        for steps in range(_MOST_STEPS):
            image = precondition(residual)
            before, product = product, inner(residual, image)
            direction = image + product / before * direction
            image = own * direction
            for vector in less:
                image -= inner(vector, direction) * vector
            scatter(self._points, *pairs, rates * gather(self._points, *pairs, direction), image)
            if not (curvature := inner(direction, image)) > 0:
                break
            x += product / curvature * direction
            residual -= product / curvature * image
            self._factorises |= steps > self._patience
            if inner(residual, norm * residual) <= enough:
                break
        return x

    def _preconditioner(self, pairs: list[Array], rates: Array, own: Array) -> Callable[..., Array]:
        (rows, cols), (n, size), m = pairs, own.shape, self._points.shape[1]
        if size > _WIDEST_BLOCK:  # then a node has few edges, at nearly right angles
            return lambda residual: residual / own
        if not self._factorises:
            return partial(times_blocks, inverse_blocks(self._points, rows, cols, rates, own))
        from scipy.sparse.linalg import splu

        steps, ones = self._points[rows] - self._points[cols], np.ones((rows.size, size - m))
        values = np.hstack([steps, ones, -steps, ones]) * np.sqrt(rates)[:, None]
        places = np.column_stack(pairs)[:, :, None] * size + np.arange(size)
        layout = (values.ravel(), places.ravel(), 2 * size * np.arange(rows.size + 1))
        K = sparse.csc_array(layout, shape=(n * size, rows.size))
        matrix = sparse.csc_array(K @ K.T + sparse.diags_array(own.ravel()))
        factor = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return lambda residual: factor.solve(residual.ravel()).reshape(own.shape)


def inner(x: Array, y: Array) -> float:
    return float(np.einsum("i,i", x.ravel(), y.ravel()))
