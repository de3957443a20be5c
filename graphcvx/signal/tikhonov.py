"""Tikhonov regularisation on a graph: measuring smoothness, removing noise, and filling gaps."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import number
from ..errors import InputError
from ..linalg.factoring import MOST_DENSE
from ..linalg.tikhonov import smoothest
from .domain import Domain
from .engines import MOST_EXACT, filtered
from .layout import read_signals
from .strength import best_gamma

#: An allowance for the working copies of the signals, in the check of memory.
_SOLVER_COPIES = 10


def smoothness(
    graph: Any,
    x: Any,
    power: float = 1,
    *,
    laplacian: str = "combinatorial",
    nodes: str = "columns",
) -> Any:
    """Return x' L^power x for each signal: at power 1, the sum over edges of w (x_i - x_j)^2.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> smoothness(path(3), [0, 1, 3])
    5.0
    """
    domain = Domain(graph, laplacian)
    power = _read_power(domain, power)
    signals, layout = read_signals(domain, x, nodes)
    flat = domain.roots / np.linalg.norm(domain.roots)  # adds nothing but round-off
    image = columns = (signals - (signals @ flat)[:, None] * flat).T
    if power % 1:
        image = filtered(domain, columns.T, lambda value: value**power, None, _tol(power)).T
    else:
        for _ in range(int(power)):
            image = domain.times(image)
    values = np.maximum(np.einsum("is,is->s", columns, image), 0)
    if layout.is_single or layout.labels is None:
        return float(values[0]) if layout.is_single else values
    import pandas as pd

    return pd.Series(values, layout.samples)


def denoise(
    graph: Any,
    x: Any,
    gamma: float | None = None,
    *,
    power: float = 1,
    laplacian: str = "combinatorial",
    nodes: str = "columns",
) -> Any:
    """Return the f that minimises ||f - x||^2 + gamma f' L^power f, for each signal.

    A larger ``gamma`` smooths more. By default it is ``choose_gamma(graph, x)``.

    Examples
    --------
    >>> denoise([[0, 1], [1, 0]], [0, 3], gamma=1).round(6)
    array([1., 2.])
    """
    domain = Domain(graph, laplacian)
    power = _read_power(domain, power)
    signals, layout = read_signals(domain, x, nodes, copies=_SOLVER_COPIES)
    gamma = best_gamma(domain, signals, power) if gamma is None else gamma
    gamma = number(gamma, "gamma", least=0)
    # A polynomial is the quicker for many signals, unless the filter is so strong that it is long.
    is_large = len(signals) >= 8 and domain.n > MOST_DENSE
    if power == 1 and not (is_large and gamma * domain.diagonal.max() <= 50):
        return layout.signals(fitted(domain, signals, np.ones(domain.n, bool), gamma))
    kernel = partial(_tikhonov_gain, gamma, power)
    return layout.signals(filtered(domain, signals, kernel, None, _tol(power)))


def choose_gamma(
    graph: Any,
    x: Any,
    *,
    power: float = 1,
    laplacian: str = "combinatorial",
    nodes: str = "columns",
) -> float:
    """Choose the ``gamma`` with the least estimated error for all the signals, under white noise.

    The size of the noise comes from generalised cross-validation on the graph. From five signals
    on, their principal components bound it, which also mends the estimate on a graph that was
    learned from them. So pass all the signals that have the same noise together.
    """
    domain = Domain(graph, laplacian)
    signals = read_signals(domain, x, nodes, copies=_SOLVER_COPIES)[0]
    return best_gamma(domain, signals, _read_power(domain, power))


def fill_gaps(
    graph: Any,
    x: Any,
    gamma: float = 0.0,
    *,
    laplacian: str = "combinatorial",
    nodes: str = "columns",
) -> Any:
    """Replace each NaN by the smoothest values that fit the rest of its signal.

    The known values are kept, unless ``gamma`` is positive: then they are smoothed as in
    ``denoise``. A component without any known value stays NaN.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> fill_gaps(path(4), [0, np.nan, np.nan, 3]).round(6)
    array([0., 1., 2., 3.])
    """
    domain, gamma = Domain(graph, laplacian), number(gamma, "gamma", least=0)
    signals, layout = read_signals(domain, x, nodes, gaps=True, copies=_SOLVER_COPIES)
    filled = np.empty(signals.shape)
    for rows, is_known in by_gaps(signals):
        filled[rows] = fitted(domain, signals[rows], is_known, gamma)
    return layout.signals(filled)


def by_gaps(signals: Array) -> Iterator[tuple[list[int], Array]]:
    """Group the signals that have the same gaps, and yield their rows and the known nodes."""
    is_known, groups = ~np.isnan(signals), dict[bytes, list[int]]()
    for row, flags in enumerate(is_known):
        groups.setdefault(flags.tobytes(), []).append(row)
    return ((rows, is_known[rows[0]]) for rows in groups.values())


def fitted(domain: Domain, signals: Array, is_known: Array, gamma: float) -> Array:
    """Minimise the squared error at the known nodes plus gamma f'Lf."""
    trust = np.where(is_known, domain.roots**2 / gamma if gamma else np.inf, 0.0)
    values = smoothest(domain.adjacency, trust, signals / domain.roots) * domain.roots
    return values if gamma else np.where(is_known, signals, values)


def _read_power(domain: Domain, power: float) -> float:
    if number(power, "power", above=0) < 1 and domain.n > MOST_EXACT:
        raise InputError(
            f"A power below 1 needs the eigenvectors, and so at most {MOST_EXACT:,} nodes. "
            "Use a power of at least 1, or work with fourier(graph, n_modes)."
        )
    return float(power)


def _tol(power: float) -> float:
    """Polynomials follow a fractional power only slowly."""
    return 1e-6 if power % 1 else 1e-10


def _tikhonov_gain(gamma: float, power: float, frequencies: Array) -> Array:
    return 1 / (1 + gamma * frequencies**power)
