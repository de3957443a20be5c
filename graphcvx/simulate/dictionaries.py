"""Signals that are a few diffused sources: one per row. A graph with labels gives a DataFrame.

Each signal has ``n_atoms`` standard normal codes, at random kernels and nodes. ``noise`` is the
standard deviation of added white noise. ``return_codes`` also returns the codes, whose shape is
(samples, kernels, nodes).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..algebra.dictionaries import Kernels
from ..data.kernels import read_polynomials, read_taus
from ..data.numbers import count
from .signals import dense_shift, observed


def heat_signals(
    graph: Any,
    n_samples: int,
    noise: float = 0.0,
    *,
    taus: Sequence[float] = (0.5, 2.0),
    n_atoms: int = 3,
    return_codes: bool = False,
    random_state: Any = None,
) -> Any:
    """Draw the sum of H_s exp(-tau_s L) for sparse codes H, the model of ``heat_diffusion``.

    As in that model, the graph is first scaled to a mean degree of 1.
    """
    return _drawn(graph, read_taus(taus), n_samples, noise, n_atoms, return_codes, random_state)


def polynomial_signals(
    graph: Any,
    n_samples: int,
    noise: float = 0.0,
    *,
    kernels: Any = None,
    n_atoms: int = 3,
    return_codes: bool = False,
    random_state: Any = None,
) -> Any:
    """Draw the sum of H_s g_s(normalised L) for sparse codes H, as in ``polynomial_dictionary``."""
    polynomials = read_polynomials(kernels)
    return _drawn(graph, polynomials, n_samples, noise, n_atoms, return_codes, random_state)


def _drawn(
    graph: Any,
    kernels: Kernels,
    n_samples: int,
    noise: float,
    n_atoms: int,
    return_codes: bool,
    random_state: Any,
) -> Any:
    laplacian, nodes = dense_shift(graph, "laplacian")
    adjacency = (np.diag(laplacian.diagonal()) - laplacian) / (laplacian.diagonal().mean() or 1.0)
    rng, size = np.random.default_rng(random_state), len(kernels) * len(nodes)
    codes: Any = np.zeros((count(n_samples, "n_samples", 1), size))
    codes[:, :n_atoms] = rng.standard_normal((n_samples, count(n_atoms, "n_atoms", 1, size)))
    codes = rng.permuted(codes, axis=1).reshape(n_samples, len(kernels), -1)
    signals = observed(kernels.synthesize(adjacency, codes), nodes, noise, rng)
    return (signals, codes) if return_codes else signals
