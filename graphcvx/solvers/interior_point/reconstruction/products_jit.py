"""Compiled products with K, whose column for a pair has (x_i - x_j, 1, ...) at i, mirrored at j.

Multipliers have a row per node: one entry per coordinate, then one per term on the degrees.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ....arrays import Array
from ....runtime.jit import vector_kernel


@vector_kernel
def gather(points: Array, rows: Array, cols: Array, y: Array) -> Array:
    """Return K'y."""
    m, out = points.shape[1], np.empty(rows.size)
    for k in range(rows.size):
        i, j, total = rows[k], cols[k], 0.0
        for c in range(m):
            total += (points[i, c] - points[j, c]) * (y[i, c] - y[j, c])
        for c in range(m, y.shape[1]):
            total += y[i, c] + y[j, c]
        out[k] = total
    return out


@vector_kernel
def scatter(points: Array, rows: Array, cols: Array, weights: Array, out: Array) -> None:
    """Add K times ``weights`` to ``out``."""
    m = points.shape[1]
    for k in range(rows.size):
        i, j, weight = rows[k], cols[k], weights[k]
        if weight != 0:
            for c in range(m):
                change = weight * (points[i, c] - points[j, c])
                out[i, c] += change
                out[j, c] -= change
            for c in range(m, out.shape[1]):
                out[i, c] += weight
                out[j, c] += weight


@vector_kernel
def node_blocks(
    points: Array, rows: Array, cols: Array, inverse_hessian: Array, own: Array
) -> Array:
    """Return each node's block of diag(own) + K diag(inverse_hessian) K'."""
    (n, size), m = own.shape, points.shape[1]
    blocks, column = np.zeros((n, size, size)), np.ones(size)
    for k in range(rows.size):
        for i, j in ((rows[k], cols[k]), (cols[k], rows[k])):
            for c in range(m):
                column[c] = points[i, c] - points[j, c]
            for a in range(size):
                for b in range(size):
                    blocks[i, a, b] += inverse_hessian[k] * column[a] * column[b]
    for i in range(n):
        for a in range(size):
            blocks[i, a, a] += own[i, a] + 1e-14 * blocks[i, a, a]
    return blocks


@vector_kernel
def edge_blocks(
    points: Array, rows: Array, cols: Array, inverse_hessian: Array, size: int
) -> Array:
    """Return the blocks of K diag(inverse_hessian) K' at these rows and columns."""
    m, blocks, column = points.shape[1], np.empty((rows.size, size, size)), np.ones(size)
    for k in range(rows.size):
        for c in range(m):
            column[c] = points[rows[k], c] - points[cols[k], c]
        for a in range(size):
            for b in range(size):
                blocks[k, a, b] = (
                    inverse_hessian[k] * column[a] * (column[b] if b >= m else -column[b])
                )
    return blocks


@vector_kernel
def overlaps(points: Array, rows: Array, cols: Array, between: Array, out: Array) -> Array:
    """List the pairs of edges that meet at a node in ``out``; return their entries of K' D K.

    D is 1 for coordinates, and adds up to ``between`` over a node's degrees.
    """
    ends, others = np.concatenate((rows, cols)), np.concatenate((cols, rows))
    order, values, count = np.argsort(ends), np.empty(out.shape[1]), 0
    for a in range(order.size):
        i, j = ends[order[a]], others[order[a]]
        for b in order[a:]:
            if ends[b] != i:
                break
            total, k = between[i], others[b]
            for c in range(points.shape[1]):
                total += (points[i, c] - points[j, c]) * (points[i, c] - points[k, c])
            out[0, count], out[1, count] = order[a] % rows.size, b % rows.size
            values[count], count = total, count + 1
    return values


@vector_kernel
def invert(blocks: Array) -> None:
    size = blocks.shape[1]
    column = np.empty(size)
    for block in blocks:
        for a in range(size):  # Gauss-Jordan, which needs no pivoting on a definite matrix
            inverse, block[a, a] = 1 / block[a, a], 1.0
            for c in range(size):
                column[c] = block[a, c] * inverse
            for b in range(size):
                factor, block[b, a] = block[b, a], 0.0
                for c in range(size):
                    block[b, c] = column[c] if b == a else block[b, c] - factor * column[c]


@vector_kernel
def times_blocks(blocks: Array, x: Array, out: Array) -> None:
    for i in range(len(x)):
        for a in range(x.shape[1]):
            total = 0.0
            for b in range(x.shape[1]):
                total += blocks[i, a, b] * x[i, b]
            out[i, a] = total


@vector_kernel
def inner(x: Array, y: Array) -> float:
    total, x, y = 0.0, x.ravel(), y.ravel()
    for k in range(x.size):
        total += x[k] * y[k]
    return total


@vector_kernel
def times(
    points: Array,
    rows: Array,
    cols: Array,
    inverse_hessian: Array,
    own: Array,
    low_rank: Array,
    x: Array,
) -> Array:
    """Multiply by diag(own) + K diag(inverse_hessian) K', less v v' for each v of ``low_rank``."""
    out = own * x
    for vector in low_rank:
        out -= inner(vector, x) * vector
    scatter(points, rows, cols, inverse_hessian * gather(points, rows, cols, x), out)
    return out


@vector_kernel
def conjugate_step(matrix: Any, norm: Array, vectors: Array, before: float) -> tuple[float, float]:
    """Advance x, its residual and the direction, given the preconditioned residual.

    Returns the product of the two residuals, and the size of the new one.
    """
    x, residual, direction, image = vectors[0], vectors[1], vectors[2], vectors[3]
    product = inner(residual, image)
    for i in range(len(x)):
        for c in range(x.shape[1]):
            direction[i, c] = image[i, c] + product / before * direction[i, c]
    mapped, size = times(*matrix, direction), 0.0
    curvature = inner(direction, mapped)
    if curvature > 0:
        for i in range(len(x)):
            for c in range(x.shape[1]):
                x[i, c] += product / curvature * direction[i, c]
                residual[i, c] -= product / curvature * mapped[i, c]
                size += norm[i, c] * residual[i, c] ** 2
    return product, size
