"""Filters, alone and in banks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import count, number, numeric
from ..errors import InputError
from ..linalg import chebyshev_series as series
from ..linalg.factoring import MOST_DENSE
from ..model.pictures import drawing
from ..tuning.noise import noise_range
from .domain import Domain
from .engines import choose_engine, filtered, largest_frequency
from .kernels import Kernel, gains
from .layout import Layout, check_room, read_bands, read_signals


def apply_filter(
    graph: Any,
    x: Any,
    kernel: Kernel,
    order: int | None = None,
    *,
    tol: float = 1e-8,
    laplacian: str = "combinatorial",
    nodes: str = "columns",
) -> Any:
    """Return kernel(L) x. To filter again and again, make a ``filter_bank``, and see there.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> apply_filter(path(3), [1, 0, 0], lambda frequency: frequency).round(6) + 0
    array([ 1., -1.,  0.])
    """
    domain = Domain(graph, laplacian)
    signals, layout = read_signals(domain, x, nodes)
    return layout.signals(filtered(domain, signals, kernel, order, tol))


def filter_bank(
    graph: Any,
    kernels: Kernel | Iterable[Kernel],
    order: int | None = None,
    *,
    tol: float = 1e-8,
    laplacian: str = "combinatorial",
) -> FilterBank:
    """Prepare filters on a graph, one for each kernel.

    Parameters
    ----------
    graph : an undirected graph with non-negative weights
    kernels : functions
        Each takes an array of frequencies, the Laplacian's eigenvalues, and returns the gains.
    order : int, optional
        The degree of the Chebyshev polynomials that stand in for the kernels, and so the most
        hops that a filter reaches. By default it follows from ``tol``, and graphs of up to 300
        nodes are filtered exactly.
    tol : float
        The most that a gain may be off, as a share of the largest gain.
    laplacian : {"combinatorial", "normalized"}
    """
    kernels = list(kernels) if isinstance(kernels, Iterable) else [kernels]
    if not kernels:
        raise InputError("kernels is empty. Pass at least one function of the frequency.")
    return FilterBank(Domain(graph, laplacian), kernels, order, tol)


class FilterBank:
    """Filters on one graph, made by ``filter_bank``, ``wavelets`` or ``tight_wavelets``.

    Coefficients are (band, node) for one signal and (band, signal, node) for several. Those of a
    Series or a DataFrame are a DataFrame, in which ``.loc[band]`` picks a band.

    Attributes
    ----------
    kernels : list of functions
    order : int or None
        The degree of the polynomials; None if the kernels are applied exactly.
    largest_frequency : float
        The Laplacian's largest eigenvalue; on a large graph, an estimate.
    """

    def __init__(self, domain: Domain, kernels: list[Kernel], order: int | None, tol: float):
        self._domain, self.kernels = domain, kernels
        self._engine = choose_engine(domain, kernels, order, tol)
        self.order, self.largest_frequency = self._engine.order, largest_frequency(domain, order)

    def __len__(self) -> int:
        return len(self.kernels)

    def __repr__(self) -> str:
        how = "exact" if self.order is None else f"order {self.order}, error {self.error:.0e}"
        return f"<FilterBank: {len(self)} bands on {self._domain.n:,} nodes, {how}>"

    def analyze(self, x: Any, *, nodes: str = "columns") -> Any:
        """Pass each signal through each filter."""
        signals, layout = read_signals(self._domain, x, nodes)
        return layout.bands(self._analyze(signals))

    def adjoint(self, coefficients: Any, *, nodes: str = "columns") -> Any:
        """Pass each band through its filter, and add them up."""
        bands, layout = read_bands(self._domain, coefficients, len(self), nodes)
        return layout.signals(self._synthesize(bands))

    def inverse(self, coefficients: Any, *, nodes: str = "columns") -> Any:
        """Return the signals whose coefficients are nearest to these, at any order."""
        bands, layout = read_bands(self._domain, coefficients, len(self), nodes)
        return layout.signals(self._engine.synthesize(self._dual, bands))

    def denoise(
        self, x: Any, noise: float | None = None, *, threshold: float = 1.7, nodes: str = "columns"
    ) -> Any:
        """Shrink the coefficients of every band but the first, and invert.

        A coefficient c becomes c max(0, 1 - t^2 / c^2), where t is ``threshold`` times the
        standard deviation that white noise of size ``noise`` gives it. By default, ``noise`` is
        estimated from the median size of the last band, but is no more than the signals' principal
        components allow.
        """
        signals, layout = read_signals(self._domain, x, nodes, copies=len(self) + 5)
        bands, norms = self._analyze(signals), self._atom_norms[:, None]
        if noise is None:
            is_nonzero = norms[-1, 0] > 1e-6 * norms.max()
            sizes = np.abs(bands[-1][:, is_nonzero]) / norms[-1][:, is_nonzero]
            # The median absolute value of a standard normal is 0.6745.
            noise = float(np.median(sizes)) / 0.6745 if sizes.size else 0.0
            noise = min(noise, noise_range(signals).most ** 0.5)
        limits = number(threshold, "threshold", least=0) * number(noise, "noise", least=0) * norms
        for band, limit in zip(bands[1:], limits[1:], strict=True):
            ratios = np.divide(limit, band, out=np.ones(band.shape), where=np.abs(band) > limit)
            band *= 1 - ratios**2
        return layout.signals(self._engine.synthesize(self._dual, bands))

    def atoms(self, node: Any) -> Any:
        """Return each filter's response to an impulse at ``node``: for wavelets, the wavelets."""
        impulse = self._domain.impulses([self._domain.position(node)])
        return Layout.of_graph(self._domain).bands(self._analyze(impulse))

    def response(self, frequencies: Any) -> Array:
        """Return the gains that are really applied at these frequencies, one row per band."""
        return self._engine.response(np.ravel(numeric(frequencies, "frequencies")).astype(float))

    @cached_property
    def error(self) -> float:
        """The most that any band is off, for a signal of norm 1."""
        return float(np.abs(self._applied - gains(self.kernels, self._grid)).max())

    def frame_bounds(self, sharp: bool = False) -> tuple[float, float]:
        """Return A and B such that A ||x||^2 <= ||analyze(x)||^2 <= B ||x||^2.

        They are taken over all frequencies up to the largest or, if ``sharp``, over the graph's
        own, which takes its whole Fourier basis.
        """
        applied = self.response(self._domain.spectrum[0]) if sharp else self._applied
        energy = np.einsum("jk,jk->k", applied, applied)
        return float(energy.min()), float(energy.max())

    def plot(self, ax: Any = None) -> Any:
        """Draw the gains against the frequency, with the sum of their squares."""
        marks = self._domain.spectrum[0] if self._domain.n <= MOST_DENSE else None
        return drawing("plot_kernels")(
            self._grid, self._applied, gains(self.kernels, self._grid), marks, ax
        )

    def plot_atom(
        self, node: Any, band: int | None = None, positions: Any = None, ax: Any = None
    ) -> Any:
        """Draw one band's atom at ``node`` on the graph, or each band's in a panel of its own."""
        bands = range(len(self)) if band is None else [count(band, "band", 0, len(self) - 1)]
        atoms, titles = np.asarray(self.atoms(node))[bands], [f"band {j}" for j in bands]
        return drawing("plot_signals")(
            self._domain, atoms, titles, positions, ax, self._domain.position(node)
        )

    def _analyze(self, signals: Array) -> Array:
        check_room(len(self), *signals.shape)
        return self._engine.analyze(self._engine.forward, signals)

    def _synthesize(self, bands: Array) -> Array:
        return self._engine.synthesize(self._engine.forward, bands)

    @cached_property
    def _dual(self) -> Array:
        return self._engine.dual()

    @cached_property
    def _grid(self) -> Array:
        size = 4096 if self.order is None else max(4096, series.size_for(self.order))
        return series.grid(size, self.largest_frequency)[::-1]

    @cached_property
    def _applied(self) -> Array:
        return self.response(self._grid)

    @cached_property
    def _atom_norms(self) -> Array:
        blocks = probes(self._domain.n, 64)
        return np.sqrt(sum(np.square(self._analyze(block)).sum(axis=1) for block in blocks))


def probes(n: int, n_random: int) -> Iterator[Array]:
    """Yield blocks of signals whose outer products add up to the identity, or nearly so.

    On a large graph they are random signs, as in Hutchinson's trace estimator.
    """
    if n <= MOST_DENSE:
        yield np.eye(n)
        return
    rng = np.random.default_rng(0)
    for _ in range(n_random // 8):
        yield rng.choice([-1.0, 1.0], (8, n)) / np.sqrt(n_random)
