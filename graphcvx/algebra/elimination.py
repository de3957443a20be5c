"""Shrinks a sparse definite matrix before a dense factorisation, whose cost is cubic."""

from __future__ import annotations

import numpy as np

from ..runtime import kernel
from .support import Array


@kernel
def eliminated(matrix: Array) -> tuple[Array, float]:
    """Eliminate nodes of few neighbours, in place. Return what is left, and the pivots' log det."""
    n, log_det = len(matrix), 0.0
    counts, is_left = np.array([np.count_nonzero(row) for row in matrix]), np.ones(n, np.bool_)
    for most in (3, 4, 5, 6, 8, 11, 16, 22, 32, 45, 64):
        for i in range(n):
            if is_left[i] and counts[i] <= most:
                row, is_left[i] = matrix[i], False
                if not row[i] > 0:
                    return matrix[:0, :0].copy(), -np.inf
                log_det += np.log(row[i])
                others = np.flatnonzero((row != 0) & is_left)
                for a in others:
                    counts[a] -= 1
                    for b in others:
                        counts[a] += matrix[a, b] == 0
                        matrix[a, b] -= row[a] / row[i] * row[b]
    left = np.flatnonzero(is_left)
    rest = np.empty((left.size, left.size))
    for k in range(left.size):
        rest[k] = matrix[left[k]][left]
    return rest, log_det
