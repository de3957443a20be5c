"""Chebyshev series of functions on [0, bound], one function per row."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from ..arrays import Array
from ..runtime.threads import slices

#: A safe cap on the degree. Each degree costs one product with the Laplacian.
MOST_ORDER = 2**15
#: Given a size, returns the functions' values at ``grid(size, bound)``.
Sampler = Callable[[int], Array]


def grid(size: int, bound: float) -> Array:
    """Return the size + 1 extrema of a Chebyshev polynomial, from ``bound`` down to 0."""
    return bound * _unit_grid(size)


@cache
def _unit_grid(size: int) -> Array:
    return np.sin(np.linspace(np.pi / 2, 0, size + 1)) ** 2


def size_for(order: int) -> int:
    """Return the size of a grid that resolves polynomials of this order well."""
    return max(1024, 1 << (4 * order).bit_length())


def from_values(values: Array) -> Array:
    """Return the coefficients of the polynomials that interpolate values on a ``grid``."""
    series = _cosine_transform(values) / (values.shape[1] - 1)
    series[:, [0, -1]] /= 2
    return series


def to_values(series: Array, size: int) -> Array:
    """Evaluate series on a ``grid`` of this size."""
    padded = np.zeros((len(series), size + 1))
    padded[:, : series.shape[1]] = series / 2
    padded[:, 0] *= 2
    return _cosine_transform(padded)


def at(series: Array, points: Array, bound: float) -> Array:
    """Evaluate series at any points of [0, bound]."""
    from .chebyshev_jit import polynomials

    values, x = np.empty((len(series), points.size)), points * (2 / bound) - 1
    for some in slices(x.size, max(2**15 // series.shape[1], 64)):
        terms = np.empty((series.shape[1], some.stop - some.start))
        polynomials(x[some], terms)
        np.matmul(series, terms, out=values[:, some])
    return values


def tails(series: Array) -> Array:
    """Bound, at k, the error of dropping the terms from k on."""
    return np.abs(series[:, ::-1]).cumsum(axis=1)[:, ::-1]


def of_order(sample: Sampler, order: int) -> Array:
    """Return series of exactly this order."""
    return _truncated(from_values(sample(size_for(order))), order)


def within(sample: Sampler, tol: float, size: int = 1024) -> Array | None:
    """Return short series that err by at most ``tol`` times the largest value, if there are any."""
    while size <= 4 * MOST_ORDER:
        values = sample(size)
        series, largest = from_values(values), np.abs(values).max()
        # Half of the allowance is for the correction at 0.
        order = int(np.sum(tails(series).max(axis=0)[1:] > tol * largest / 2))
        # If all values are 0, a narrow peak may lie between them.
        if order <= size // 4 and (largest or size == 4 * MOST_ORDER):
            return _truncated(series, order)
        size *= 2
    return None


def _truncated(series: Array, order: int) -> Array:
    """Return the least-squares polynomials among those that are exact at 0.

    A signal's mean is often far larger than the rest, and must not leak into other bands.
    """
    signs = 1.0 - 2 * (np.arange(series.shape[1]) % 2)
    lost = series[:, order + 1 :] @ signs[order + 1 :]
    signs[0] = 0.5
    return series[:, : order + 1] + np.outer(lost, signs[: order + 1]) / (order + 0.5)


def _cosine_transform(values: Array) -> Array:
    from scipy.fft import dct

    return dct(values, 1)
