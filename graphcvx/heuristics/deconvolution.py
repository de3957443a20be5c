"""Network deconvolution in closed form (Feizi, Marbach, Médard and Kellis, 2013).

The observed network G has the eigenvalues ``values`` and the eigenvectors ``V``. Its direct part
is S = G inv(c I + G), where c is the scale.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..data.numbers import number
from ..errors import InputError
from .strong_edges import FEW_NODES, above_noise, chance_level

# The default spectral radius of S. The sum over paths converges only below 1.
_RADIUS = 0.9


def direct_effects(values: Array, V: Array, c: float, rescale: bool) -> tuple[Array, Array]:
    """Return S, and the weights: S without round-off or a diagonal, in [0, 1] if ``rescale``."""
    S = (V * (values / (c + values))) @ V.T
    S = (S + S.T) / 2
    W = S * (np.abs(S) > 1e-12 * np.abs(S).max())
    W = to_unit_range(W) if rescale else W
    np.fill_diagonal(W, 0.0)
    return S, W


def sizes_above_noise(
    W: Array, values: Array, V: Array, c: float, n_samples: int | None, is_correlation: bool
) -> Array:
    """Return the sizes of the weights, with 0 for those that noise explains."""
    n, sizes = len(V), np.abs(W)
    if n > FEW_NODES or not n_samples:
        sizes = above_noise(sizes)
    if n_samples and is_correlation:
        # By the delta method: S moves by c K dG K, for K = inv(c I + G).
        M = (V * (c * (1 + values) / (c + values) ** 2)) @ V.T
        variances = (np.outer(M.diagonal(), M.diagonal()) + M**2) / n_samples
        sizes *= sizes > chance_level(n) * np.sqrt(variances)
    return sizes


def chosen_scale(values: Array, radius: float | None, scale: float | None) -> float:
    """Return the scale if it is given, or else the one that gives S this spectral radius."""
    top, bottom = max(values[-1], 0.0), max(-values[0], 0.0)
    if scale is None:
        radius = number(_RADIUS if radius is None else radius, "radius", above=0, most=1 - 1e-9)
        return float(max(top * (1 - radius), bottom * (1 + radius)) / radius)
    if radius is not None:
        raise InputError("Pass either radius, or scale: the first chooses the second.")
    scale = number(scale, "scale", above=0)
    if np.abs(scale + values).min() <= 1e-9 * scale:
        raise InputError(
            f"The network has the eigenvalue {-scale:g}, a pole of the closed form. Pass a scale "
            f"above {2 * bottom:.6g}, for which the paths add up, or leave it out."
        )
    return scale


def complete_graph_residual(V: Array) -> float:
    """Return how far the complete graph with degrees of 1 is from having the eigenvectors V."""
    overlaps = V.sum(axis=0)
    return np.sqrt(2) * np.linalg.norm(np.triu(np.outer(overlaps, overlaps), 1)) / (len(V) - 1)


def to_unit_range(values: Array) -> Array:
    """Shift and scale the values to span [0, 1]."""
    return (values - values.min()) / (np.ptp(values) or 1.0)
