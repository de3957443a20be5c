"""Compiled products with K, whose column for a pair has (x_i - x_j, 1, ...) at i, mirrored at j.

Multipliers have a row per node: one entry per coordinate, then one per term on the degrees.
"""

from __future__ import annotations

import numpy as np

from ...algebra.support import Array
from ...runtime import vector_kernel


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
                pull = weight * (points[i, c] - points[j, c])
                out[i, c] += pull
                out[j, c] -= pull
            for c in range(m, out.shape[1]):
                out[i, c] += weight
                out[j, c] += weight


@vector_kernel
def inverse_blocks(points: Array, rows: Array, cols: Array, rates: Array, own: Array) -> Array:
    """Invert each node's block of diag(own) + K diag(rates) K'."""
    (n, size), m = own.shape, points.shape[1]
    blocks, column = np.zeros((n, size, size)), np.ones(size)
    for k in range(rows.size):
        for i, j in ((rows[k], cols[k]), (cols[k], rows[k])):
            for c in range(m):
                column[c] = points[i, c] - points[j, c]
            for a in range(size):
                for b in range(size):
                    blocks[i, a, b] += rates[k] * column[a] * column[b]
    for i in range(n):
        block = blocks[i]
        for a in range(size):
            block[a, a] += own[i, a] + 1e-12 * block[a, a]
        for a in range(size):  # Gauss-Jordan, which needs no pivoting on a definite matrix
            inverse, block[a, a] = 1 / block[a, a], 1.0
            for c in range(size):
                column[c] = block[a, c] * inverse
            for b in range(size):
                factor, block[b, a] = block[b, a], 0.0
                for c in range(size):
                    block[b, c] = column[c] if b == a else block[b, c] - factor * column[c]
    return blocks


@vector_kernel
def times_blocks(blocks: Array, x: Array) -> Array:
    out = np.empty_like(x)
    for i in range(len(x)):
        for a in range(x.shape[1]):
            total = 0.0
            for b in range(x.shape[1]):
                total += blocks[i, a, b] * x[i, b]
            out[i, a] = total
    return out
