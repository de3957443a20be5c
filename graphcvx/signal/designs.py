"""Spectral graph wavelets (Hammond, Vandergheynst and Gribonval 2011)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import count, number
from ..errors import InputError
from .bank import FilterBank
from .domain import Domain
from .engines import largest_frequency
from .kernels import Kernel, gains, mexican_hat, spline

#: A safe cap. So many octaves span frequencies in a ratio of 1e12.
_MOST_SCALES = 40
#: Given x, returns the shares of the integral of g(u)^2 / u that lie below and above it.
Shares = Callable[[Array], tuple[Array, Array]]


def wavelets(
    graph: Any,
    n_scales: int = 5,
    order: int | None = None,
    *,
    kernel: Kernel = spline,
    span: float = 20.0,
    tol: float = 1e-3,
    laplacian: str = "combinatorial",
) -> FilterBank:
    """Make the standard bank: a low-pass band, then ``n_scales`` wavelets from coarse to fine.

    Parameters
    ----------
    graph : an undirected graph with non-negative weights
    n_scales : int
    order, tol, laplacian
        As in ``filter_bank``. They decide how closely the bands follow the kernels; ``inverse``
        undoes ``analyze`` whatever they are.
    kernel : function
        A band-pass kernel g, with g(0) = 0 and its peak near 1. Band j applies g(t_j L).
    span : float
        The low-pass band ends near the largest frequency over ``span``. Raise it for wider atoms.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> bank = wavelets(path(4), n_scales=3)
    >>> coefficients = bank.analyze([1, 2, 4, 8])
    >>> coefficients.shape, bank.inverse(coefficients).round(9)
    ((4, 4), array([1., 2., 4., 8.]))
    """
    return standard_bank(Domain(graph, laplacian), n_scales, order, kernel, span, tol)


def standard_bank(
    domain: Domain, n_scales: int, order: int | None, kernel: Kernel, span: float, tol: float
) -> FilterBank:
    top = largest_frequency(domain, order) or 1.0
    bottom = top / number(span, "span", least=1)
    scales = np.geomspace(2 / bottom, 1 / top, count(n_scales, "n_scales", 1, _MOST_SCALES))
    peak = 1 + 2 / 27**0.5 if kernel is spline else np.abs(_band_pass(kernel)[1]).max()
    low_pass = partial(_low_pass, peak, 0.6 * bottom)
    return FilterBank(
        domain, [low_pass, *(partial(_dilated, kernel, t) for t in scales)], order, tol
    )


def tight_wavelets(
    graph: Any,
    n_scales: int = 5,
    order: int | None = None,
    *,
    kernel: Kernel = mexican_hat,
    tol: float = 1e-6,
    laplacian: str = "combinatorial",
) -> FilterBank:
    """Make a Parseval frame: the coefficients keep the energy, and ``adjoint`` is the inverse.

    The bands are a low-pass one, ``n_scales`` octaves from coarse to fine, and a high-pass one.
    Each squared gain is the integral of g(t frequency)^2 / t over the band's scales t, so they add
    up to a constant. The parameters are those of ``wavelets``.
    """
    domain = Domain(graph, laplacian)
    top = largest_frequency(domain, order) or 1.0
    scales = 2.0 ** np.arange(count(n_scales, "n_scales", 1, _MOST_SCALES), -1, -1) / top
    shares = _hat_shares if kernel is mexican_hat else _Integral(kernel)
    limits: list[Any] = [None, *scales, 0.0]
    kernels: list[Kernel] = [partial(_between, shares, *ends) for ends in pairwise(limits)]
    return FilterBank(domain, kernels, order, tol)


def _low_pass(peak: float, width: float, frequencies: Any) -> Array:
    return peak * np.exp(-np.square(np.square(np.divide(frequencies, width))))


def _dilated(kernel: Kernel, scale: float, frequencies: Any) -> Array:
    return kernel(np.multiply(scale, frequencies))


def _between(shares: Shares, coarse: float | None, fine: float, frequencies: Any) -> Array:
    """Return the gain of the scales from ``fine`` to ``coarse``, where None is infinity."""
    below, above = shares(np.multiply(fine, frequencies))
    if coarse is not None:
        up_to, beyond = shares(np.multiply(coarse, frequencies))
        # Subtract the smaller pair, since the root magnifies round-off.
        above = np.where(up_to < above, up_to - below, above - beyond)
    return np.sqrt(np.maximum(above, 0))


def _hat_shares(x: Array) -> tuple[Array, Array]:
    decay = np.exp(-2 * x)
    return -np.expm1(-2 * x) - 2 * x * decay, (1 + 2 * x) * decay


class _Integral:
    """The ``Shares`` of any kernel, by quadrature in log x."""

    def __init__(self, kernel: Kernel) -> None:
        from scipy.interpolate import CubicSpline

        logs, values = _band_pass(kernel)
        self._end = logs[-1]
        self._below = CubicSpline(logs, values**2).antiderivative()
        self._above = CubicSpline(logs, values[::-1] ** 2).antiderivative()

    def __call__(self, x: Array) -> tuple[Array, Array]:
        logs = np.clip(np.log(np.maximum(x, 1e-300)), -self._end, self._end)
        total = self._below(self._end)
        return self._below(logs) / total, self._above(-logs) / total


def _band_pass(kernel: Kernel) -> tuple[Array, Array]:
    """Sample a kernel evenly in log x, and check that it is admissible."""
    logs = np.linspace(-30, 30, 2**14 + 1)
    values = gains([kernel], np.exp(logs))[0]
    if not np.abs(values[[0, -1]]).max() < 1e-4 * np.abs(values).max():
        raise InputError(
            "A wavelet's kernel must be band-pass: 0 at the frequency 0, and fading at high ones, "
            "like x * exp(-x). For other kernels, use filter_bank()."
        )
    return logs, values
