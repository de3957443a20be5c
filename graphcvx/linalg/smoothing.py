"""The signals that best trade their fit to the data against their smoothness on a graph."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.threads import for_slices, stop_if_abandoned

_MOST_DENSE_NODES, _MOST_DENSE_FOR_MANY = 400, 1000
_ENTRIES_AT_ONCE, _LEAST_COLUMNS = 2**16, 8
_RESIDUAL = 1e-10


def smoothed(values: Array, adjacency: sparse.csr_array) -> Array:
    """Minimise ``||values - Y||**2 + tr(Y' L Y)`` over Y, which has one row per node.

    Gaps are left out of the fit. Where a whole component is missing from a signal, any constant
    is optimal, and it gets the mean of what that signal does have.
    """
    from scipy.sparse.csgraph import connected_components

    (n, m), seen = values.shape, np.isfinite(values)
    # L ignores offsets, so removing them costs nothing and keeps the digits.
    counts, offsets = seen.sum(axis=0), np.where(seen, values, 0.0).sum(axis=0)
    offsets = np.where(counts > 0, offsets / np.maximum(counts, 1), offsets.sum() / counts.sum())
    right, degrees = np.where(seen, values - offsets, 0.0), adjacency.sum(axis=1)
    if not seen.all():
        component = connected_components(adjacency, directed=False)[1]
        members = sparse.csr_array((np.ones(n), (component, np.arange(n))))
        seen |= (members @ seen == 0)[component]
    elif n <= max(_MOST_DENSE_NODES, min(m, _MOST_DENSE_FOR_MANY)):
        return offsets + np.linalg.inv(np.diag(1 + degrees) - adjacency.toarray()) @ right

    def solve(part: slice) -> None:
        diagonals = seen[:, part] + degrees[:, None]
        right[:, part] = _conjugate_gradients(diagonals, adjacency, right[:, part])

    for_slices(solve, m, max(_ENTRIES_AT_ONCE // n, _LEAST_COLUMNS))
    return offsets + right


def _conjugate_gradients(diagonals: Array, adjacency: sparse.csr_array, right: Array) -> Array:
    """Solve (diag(d) - W) x = b for each column d of ``diagonals`` and b of ``right``, together."""

    def dots(a: Array, b: Array) -> Array:
        return np.einsum("ij,ij->j", a, b)

    x, residual = np.zeros(right.shape), right.copy()
    direction = residual / diagonals
    product, allowed = dots(residual, direction), _RESIDUAL**2 * dots(direction, direction)
    for _ in range(100 + 10 * len(x)):
        stop_if_abandoned()
        image = diagonals * direction - adjacency @ direction
        length = product / np.maximum(dots(direction, image), np.finfo(float).tiny)
        x += length * direction
        residual -= length * image
        image = residual / diagonals
        is_open = dots(image, image) > allowed
        if not is_open.any():
            break
        before, product = product, dots(residual, image) * is_open
        direction = is_open * (image + product / np.where(before > 0, before, 1.0) * direction)
    return x
