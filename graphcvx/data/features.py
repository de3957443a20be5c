"""Factors of the Gram matrix of one series under a kernel."""

from __future__ import annotations

from math import comb

import numpy as np

from ..algebra.support import Array
from ..errors import InputError

KERNELS = ("rbf", "polynomial", "linear")
_NEGLIGIBLE = 1e-8  # of an entry of the RBF Gram matrix, which is at most 1
_MOST_FEATURES = 500


def kernel_features(series: Array, kernel: str, bandwidth: float, degree: int) -> Array:
    """Return orthogonal rows F such that F'F is the centred Gram matrix, without forming that."""
    if kernel == "linear":
        return series[None]
    if kernel == "polynomial":
        rows = np.array([np.sqrt(comb(degree, k)) * series**k for k in range(1, degree + 1)])
    else:
        rows = _pivoted_cholesky(series / bandwidth)
    rows = rows - rows.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-12 * values[-1] if values[-1] > 0 else [0]
    return vectors[:, kept].T @ rows


def _pivoted_cholesky(points: Array) -> Array:
    rows, left = np.empty((0, points.size)), np.ones(points.size)
    while left[pivot := left.argmax()] > _NEGLIGIBLE:
        if len(rows) == _MOST_FEATURES:
            raise InputError(
                f"The bandwidth is so narrow that a node needs over {_MOST_FEATURES} features. "
                "Raise it, or pass standardize=True."
            )
        column = np.exp(-((points - points[pivot]) ** 2) / 2) - rows[:, pivot] @ rows
        rows = np.vstack([rows, column / np.sqrt(left[pivot])])
        left -= rows[-1] ** 2
    return rows
