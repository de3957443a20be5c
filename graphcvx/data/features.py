"""Factors of the Gram matrix of one series under a kernel."""

from __future__ import annotations

from math import comb

import numpy as np

from ..arrays import Array
from ..errors import InputError

KERNELS = ("rbf", "polynomial", "linear")
# The error allowed in an entry of the RBF Gram matrix, whose entries are at most 1.
_NEGLIGIBLE = 1e-8
# A safe cap on the rank of one node's Gram matrix, which grows as the bandwidth narrows.
_MOST_FEATURES = 500


def kernel_features(series: Array, kernel: str, bandwidth: float, degree: int) -> Array:
    """Return orthogonal rows F such that F'F is the centred Gram matrix, without forming that."""
    if kernel == "linear":
        return (series - series.mean())[None]
    if kernel == "polynomial":
        rows = np.array([np.sqrt(comb(degree, k)) * series**k for k in range(1, degree + 1)])
    else:
        rows = _pivoted_cholesky(series / bandwidth)
    rows = rows - rows.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    least = (_NEGLIGIBLE if kernel == "rbf" else 1e-12) * values[-1]
    kept = values > least if values[-1] > 0 else [0]
    return vectors[:, kept].T @ rows


def _pivoted_cholesky(points: Array) -> Array:
    """Return a low-rank factor of the RBF Gram matrix, by incomplete Cholesky with pivoting."""
    rows, residuals, size = np.empty((32, points.size)), np.ones(points.size), 0
    while residuals[pivot := residuals.argmax()] > _NEGLIGIBLE:
        if size == _MOST_FEATURES:
            raise InputError(
                f"The bandwidth is so narrow that a node needs over {_MOST_FEATURES} features. "
                "Raise it, or pass standardize=True."
            )
        rows = rows if size < len(rows) else np.vstack([rows, rows])
        column = np.exp(-0.5 * (points - points[pivot]) ** 2) - rows[:size, pivot] @ rows[:size]
        rows[size] = column / np.sqrt(residuals[pivot])
        residuals -= rows[size] ** 2
        size += 1
    return rows[:size]
