"""Intake of the kernels that make a dictionary."""

from __future__ import annotations

from math import factorial
from typing import Any

import numpy as np

from ..algebra.dictionaries import HeatKernels, PolynomialKernels
from ..errors import InputError
from .numbers import number, numeric

# The default kernels are Taylor series of this degree. For eigenvalues up to 2, they miss
# exp(-2x) by at most 4**16 / 16!, which is 2e-4.
_TAYLOR_DEGREE = 15


def read_taus(taus: Any) -> HeatKernels:
    """Check one diffusion time, or several."""
    values = np.atleast_1d(numeric(taus if np.iterable(taus) else [taus], "taus"))
    if values.ndim != 1 or not values.size:
        raise InputError(f"taus must be a list of diffusion times, not of shape {values.shape}.")
    if np.unique(values).size < values.size:
        raise InputError("taus has the same time twice, which adds no atoms. Give each once.")
    return HeatKernels(np.array([number(tau, "Each of taus", above=0) for tau in values.tolist()]))


def read_polynomials(kernels: Any) -> PolynomialKernels:
    """Check rows of coefficients of any lengths. None stands for exp(-2x) and 1 - exp(-x)."""
    if kernels is None:
        k = np.arange(_TAYLOR_DEGREE + 1)
        series = (-1.0) ** k / [factorial(each) for each in k]
        return PolynomialKernels(np.array([2.0**k * series, (k == 0) - series]))
    is_nested = isinstance(kernels, (list, tuple)) and all(map(np.iterable, kernels))
    rows = kernels if is_nested else np.atleast_2d(numeric(kernels, "kernels"))
    rows = [numeric(row, "kernels") for row in rows]
    if not rows or any(row.ndim != 1 or not np.isfinite(row).all() for row in rows):
        raise InputError("kernels must hold one row of finite coefficients for each polynomial.")
    width = max(map(len, rows))
    table = np.array([np.pad(row, (0, width - len(row))) for row in rows], float)
    if not table[:, 1:].any():
        raise InputError(
            "kernels are all constant, so they say nothing of the graph. Add a degree."
        )
    return PolynomialKernels(table)
