"""The two ways to apply kernels: through the eigenvectors, or as Chebyshev polynomials.

Both take signals as rows, and give (band, signal, node). ``forward`` and what ``dual`` returns are
in the engine's own form: gains at the eigenvalues, or series.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.numbers import count, number
from ..errors import InputError
from ..linalg import chebyshev_series as series
from ..linalg.factoring import MOST_DENSE
from .domain import Domain
from .kernels import Kernel, gains

#: Up to this many nodes, a kernel that no polynomial can follow is applied exactly instead.
MOST_EXACT = 3000
#: The largest ratio of the frame bounds. The inverse then amplifies errors up to 10,000 times.
_WORST_CONDITION = 1e8


class Exact:
    """Filters through the full eigendecomposition."""

    order = None

    def __init__(self, domain: Domain, kernels: Sequence[Kernel]) -> None:
        self._kernels, (frequencies, self._modes) = kernels, domain.spectrum
        self.forward = gains(kernels, frequencies)

    def analyze(self, factors: Array, signals: Array) -> Array:
        return (signals @ self._modes.T * factors[:, None]) @ self._modes

    def synthesize(self, factors: Array, bands: Array) -> Array:
        return np.einsum("jsk,jk->sk", bands @ self._modes.T, factors) @ self._modes

    def response(self, frequencies: Array) -> Array:
        return gains(self._kernels, frequencies)

    def dual(self) -> Array:
        return _dual(self.forward)


class Polynomial:
    """Filters by Chebyshev series, with sparse products alone."""

    def __init__(self, domain: Domain, forward: Array) -> None:
        self.forward, self.order = forward, forward.shape[1] - 1
        self.analyze, self.synthesize = domain.recurrence.analyze, domain.recurrence.synthesize
        self._bound = domain.recurrence.bound

    def response(self, frequencies: Array) -> Array:
        return series.at(self.forward, frequencies, self._bound)

    def dual(self) -> Array:
        """Return the series that undo these polynomials, rather than the kernels behind them."""

        def sample(size: int) -> Array:
            return _dual(series.to_values(self.forward, size))

        for tol in (1e-12, 1e-9):  # round-off can rule out the first for an ill-conditioned frame
            if (found := series.within(sample, tol, series.size_for(self.order))) is not None:
                return found
        raise InputError(
            f"The inverse of this bank needs an order above {series.MOST_ORDER:,}. "
            "Use smoother kernels that overlap more, or a lower order."
        )


def largest_frequency(domain: Domain, order: int | None) -> float:
    """Return the largest eigenvalue, by way of what a bank of this order computes anyway."""
    is_exact = order is None and domain.n <= MOST_DENSE
    return float(domain.spectrum[0][-1]) if is_exact else domain.recurrence.largest


def filtered(
    domain: Domain, signals: Array, kernel: Kernel, order: int | None, tol: float
) -> Array:
    """Apply one kernel once, which repays the eigenvectors only on the smallest graphs."""
    engine = choose_engine(domain, [kernel], order, tol, MOST_DENSE // 3)
    return engine.analyze(engine.forward, signals)[0]


def choose_engine(
    domain: Domain,
    kernels: Sequence[Kernel],
    order: int | None,
    tol: float,
    small: int = MOST_DENSE,
) -> Exact | Polynomial:
    tol = number(tol, "tol", least=1e-13, most=1)
    if order is None and domain.n <= small:
        return Exact(domain, kernels)

    def sample(size: int) -> Array:
        return gains(kernels, series.grid(size, domain.recurrence.bound))

    if order is not None:
        order = count(order, "order", 0, series.MOST_ORDER)
        return Polynomial(domain, series.of_order(sample, order))
    if (found := series.within(sample, tol)) is not None:
        return Polynomial(domain, found)
    if domain.n <= MOST_EXACT:
        return Exact(domain, kernels)
    raise InputError(
        f"No polynomial of order up to {series.MOST_ORDER:,} follows this kernel to tol={tol:g}: "
        "it has a jump, a corner or a very narrow peak. Smooth it, raise tol, pass order= to "
        "accept the error, or filter the lowest modes with fourier(graph, n_modes)."
    )


def _dual(values: Array) -> Array:
    """Return the gains of the canonical dual frame."""
    energy = np.square(values).sum(axis=0)
    if energy.min() <= energy.max() / _WORST_CONDITION:
        raise InputError(
            "This bank has no stable inverse, as its kernels all but vanish at some frequency. "
            "Add one that covers it (plot() shows where), such as a low-pass kernel for the mean."
        )
    return values / energy
