"""The graph Fourier transform (Shuman, Narang, Frossard, Ortega and Vandergheynst 2013)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import count
from ..errors import InputError
from .domain import Domain
from .kernels import Kernel, gains
from .layout import Layout, is_finite, read_signals, read_table


def fourier(
    graph: Any, n_modes: int | None = None, *, laplacian: str = "combinatorial"
) -> FourierBasis:
    """Find the eigenvectors of the Laplacian: all, or the ``n_modes`` lowest by a sparse solver.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> fourier(path(3)).frequencies.round(6)
    array([0., 1., 3.])
    """
    domain = Domain(graph, laplacian)
    return FourierBasis(domain, domain.n if n_modes is None else n_modes)


class FourierBasis:
    """The modes of a graph. With only the lowest, every method drops the rest of a signal.

    Each component has a mode of frequency 0, and each mode's largest entry is positive. Within
    another repeated frequency the modes are arbitrary: that affects ``transform`` and
    ``convolve``, but never ``filter``.

    Attributes
    ----------
    frequencies : array
        The eigenvalues, rising from 0.
    """

    def __init__(self, domain: Domain, n_modes: int) -> None:
        self._domain = domain
        self.frequencies, self._modes = domain.modes(count(n_modes, "n_modes", 1, domain.n))

    def __repr__(self) -> str:
        return f"<FourierBasis: {len(self._modes):,} modes of {self._domain.n:,} nodes>"

    @property
    def modes(self) -> Any:
        """The eigenvectors, one per row like any signals; a DataFrame if the graph has labels."""
        return Layout.of_graph(self._domain, is_single=False).signals(self._modes.copy())

    def transform(self, x: Any, *, nodes: str = "columns") -> Any:
        """Return each signal's coefficient on each mode."""
        signals, layout = read_signals(self._domain, x, nodes)
        if layout.labels is not None:
            import pandas as pd

            layout = replace(
                layout, labels=pd.RangeIndex(len(self._modes), name="mode"), order=None
            )
        return layout.signals(signals @ self._modes.T)

    def inverse(self, coefficients: Any, *, nodes: str = "columns") -> Any:
        """Return the signals that have these coefficients."""
        values, layout = read_table(coefficients, "coefficients", nodes)
        if values.shape[1] != len(self._modes) or not is_finite(values):
            raise InputError(
                f"coefficients must hold a finite number for each of the {len(self._modes):,} "
                "modes. Set those that you do not want to 0."
            )
        if layout.labels is not None:
            if layout.labels.name == "mode":
                values = values[:, np.argsort(layout.labels)]
            layout = replace(layout, labels=self._domain.index)
        return layout.signals(values @ self._modes)

    def filter(self, x: Any, kernel: Kernel, *, nodes: str = "columns") -> Any:
        """Multiply each coefficient by the kernel's value at its frequency."""
        return self._scaled(x, gains([kernel], self.frequencies), nodes)

    def convolve(self, x: Any, other: Any, *, nodes: str = "columns") -> Any:
        """Multiply the coefficients of each signal in ``x`` by those of the signal ``other``."""
        second, layout = read_signals(self._domain, other, name="other")
        if not layout.is_single:
            raise InputError("other must be one signal: a vector or a Series.")
        return self._scaled(x, second @ self._modes.T, nodes)

    def translate(self, x: Any, node: Any, *, nodes: str = "columns") -> Any:
        """Move signals to ``node``: convolve with an impulse there, times sqrt(n)."""
        impulse = self._modes[:, self._domain.position(node)]
        return self._scaled(x, np.sqrt(self._domain.n) * impulse, nodes)

    def _scaled(self, x: Any, factors: Array, nodes: str) -> Any:
        signals, layout = read_signals(self._domain, x, nodes)
        return layout.signals((signals @ self._modes.T * factors) @ self._modes)
