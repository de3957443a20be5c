"""Network deconvolution in closed form, and the entries of it that stand out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Array
from ...data.labels import PerNode
from ...data.numbers import number
from ...errors import InputError
from ...heuristics.strong_edges import FEW_NODES, above_noise, chance_level, strong_edges
from ...model.procedure import Procedure
from ...procedures.deconvolution import Deconvolved


def deconvolved(
    G: PerNode,
    values: Array,
    V: Array,
    n_samples: int | None,
    params: dict[str, Any],
    notes: list[str],
) -> Procedure:
    n, c = len(V), params["scale"]
    S = (V * (values / (c + values))) @ V.T
    S = (S + S.T) / 2
    W = S * (np.abs(S) > 1e-12 * np.abs(S).max())
    W = to_unit_range(W) if params["rescale"] else W
    np.fill_diagonal(W, 0.0)
    if params["prune"]:
        sizes = np.abs(W)
        if n > FEW_NODES or not n_samples:
            sizes = above_noise(sizes)
        if n_samples and params["standardize"] and not params["rescale"]:
            # By the delta method: S moves by c K dG K, for K = inv(c I + G).
            M = (V * (c * (1 + values) / (c + values) ** 2)) @ V.T
            variances = (np.outer(M.diagonal(), M.diagonal()) + M**2) / n_samples
            sizes *= sizes > chance_level(n) * np.sqrt(variances)
        W *= strong_edges(sizes, params["prune"])
    return Deconvolved(replace(G, values=W, name="direct"), replace(G, values=S), params, notes)


def chosen_scale(eigenvalues: Array, radius: float | None, scale: float | None) -> float:
    top, bottom = max(eigenvalues[-1], 0.0), max(-eigenvalues[0], 0.0)
    if scale is None:
        radius = number(0.9 if radius is None else radius, "radius", above=0, most=1 - 1e-9)
        return float(max(top * (1 - radius), bottom * (1 + radius)) / radius)
    if radius is not None:
        raise InputError("Pass either radius, or scale: the first chooses the second.")
    scale = number(scale, "scale", above=0)
    if np.abs(scale + eigenvalues).min() <= 1e-9 * scale:
        raise InputError(
            f"The network has the eigenvalue {-scale:g}, a pole of the closed form. Pass a scale "
            f"above {2 * bottom:.6g}, for which the paths add up, or leave it out."
        )
    return scale


def to_unit_range(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1.0)
