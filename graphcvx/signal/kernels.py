"""Kernels: functions of the frequency, which say how much of each a filter passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import number
from ..errors import InputError

Kernel = Callable[[Any], Any]


def heat(tau: float) -> Kernel:
    """Return the kernel exp(-tau * frequency), which diffuses a signal for the time ``tau``."""
    return partial(_decay, number(tau, "tau", least=0))


def _decay(tau: float, frequencies: Any) -> Any:
    return np.exp(-tau * np.asarray(frequencies))


def spline(x: Any) -> Any:
    """The band-pass kernel of Hammond et al.: x^2 up to 1, 4 / x^2 from 2, and a cubic between."""
    x = np.asarray(x, float)
    cubic = ((x - 6) * x + 11) * x - 5
    return np.where(x < 1, x * x, np.where(x <= 2, cubic, 4 / np.maximum(x, 2) ** 2))


def mexican_hat(x: Any) -> Any:
    """The band-pass kernel x exp(-x)."""
    return x * np.exp(-np.asarray(x))


def gains(kernels: Sequence[Kernel], frequencies: Array) -> Array:
    """Evaluate the caller's kernels, one per row."""
    values = np.empty((len(kernels), frequencies.size))
    for row, kernel in zip(values, kernels, strict=True):
        if kernel is heat or not callable(kernel):
            raise InputError(
                f"A kernel must be a function of the frequency, such as heat(1.0), not {kernel!r}."
            )
        with np.errstate(all="ignore"):
            try:
                answer = np.asarray(kernel(frequencies.copy()))
            except (TypeError, ValueError):  # written for one number at a time
                answer = np.array([kernel(frequency) for frequency in frequencies])
        if answer.dtype.kind not in "biuf" or answer.size not in (1, row.size):
            raise InputError("A kernel must return one real number for each frequency.")
        row[:] = answer.ravel()
        if not np.isfinite(row).all():
            where = np.isfinite(row).argmin()
            raise InputError(
                f"A kernel is {row[where]} at the frequency {frequencies[where]:g}. "
                "Give it a finite value there, as with numpy.where."
            )
    return values
