"""Memory in the rows: how much it costs, and the filter that removes it.

Every function takes one standardized series per row, with NaN for gaps.
"""

from __future__ import annotations

import numpy as np

from ..algebra.support import Array
from .tails import zero_filled

_FALSE_ALARM = 0.005  # the chance that independent rows seem to have memory at some lag
_RIDGE = 1e-8  # keeps the residuals of a series with no noise, such as a trend, above round-off


def autocorrelations(series: Array, redundancy: float) -> Array:
    """Return each series' autocorrelations, with 0 at the lags where they are within chance.

    ``redundancy`` is the mean squared correlation among the series: n series whose errors are
    alike tell no more than 1 / redundancy unrelated ones would.
    """
    from scipy import fft
    from scipy.special import chdtri

    (values, n_seen), m = zero_filled(series), series.shape[1]
    n_lags = int(min(2 * np.sqrt(m), m / 4))
    size = fft.next_fast_len(m + n_lags, real=True)

    def lagged_sums(x: Array) -> Array:
        spectrum = fft.rfft(x.astype(np.float32, copy=False), size)
        spectrum *= spectrum.conj()
        return fft.irfft(spectrum, size)[:, : n_lags + 1].astype(float)

    counts = (m - np.arange(n_lags + 1.0))[None]
    if values is not series:
        counts = np.maximum(lagged_sums(np.isfinite(series)).round(), 1)
    means, counts = (lagged_sums(values) / counts)[:, 1:], counts[:, 1:]
    freedom = 1 / max(redundancy, 1 / len(series))
    chance = chdtri(freedom, _FALSE_ALARM / max(n_lags, 1)) / freedom
    is_real = np.mean(counts * means**2, axis=0) > chance
    # Two rows that are a lag apart matter only as often as both are seen.
    shares = counts / np.reshape(n_seen, (-1, 1))
    return means * shares * is_real


def memory_inflation(first: Array, second: Array) -> Array | float:
    """Return the factor by which memory raises the variance of each pair's correlation.

    It is 1 + 2 sum_l rho_i(l) rho_j(l) (Bartlett, 1935), from two tables of autocorrelations.
    """
    return np.maximum(1 + 2 * first @ second.T, 1.0) if first.any() and second.any() else 1.0


def innovations(series: Array, order: int) -> Array:
    """Return the residuals of each series' own autoregression; NaN where its past has a gap."""
    return _filtered(series, _slopes(_lagged_moments(series, order)))


def common_filter(values: Array, noise: Array, order: int) -> Array:
    """Apply the one filter that best whitens all of ``noise`` (Cochrane and Orcutt, 1949)."""
    return _filtered(values, _slopes(_lagged_moments(noise, order).mean(axis=0, keepdims=True)))


def _lagged_moments(series: Array, order: int) -> Array:
    """Return each series' covariance at the lags 0 to ``order``, over its runs without a gap."""
    m = series.shape[1]
    lagged = np.stack([series[:, order - lag : m - lag] for lag in range(order + 1)], axis=1)
    is_broken = np.isnan(lagged.sum(axis=1, keepdims=True))
    np.copyto(lagged, 0.0, where=is_broken)
    counts = np.maximum((~is_broken).sum(axis=2, keepdims=True), 1)
    means = lagged.sum(axis=2, keepdims=True) / counts
    return lagged @ lagged.swapaxes(1, 2) / counts - means * means.swapaxes(1, 2)


def _slopes(moments: Array) -> Array:
    ridge = _RIDGE * np.eye(moments.shape[1] - 1)
    return np.linalg.solve(moments[:, 1:, 1:] + ridge, moments[:, 1:, :1])


def _filtered(values: Array, slopes: Array) -> Array:
    order, m = slopes.shape[1], values.shape[1]
    residuals = values.copy()
    residuals[:, :order] = np.nan
    for lag in range(1, order + 1):
        residuals[:, order:] -= slopes[:, lag - 1] * values[:, order - lag : m - lag]
    return residuals
