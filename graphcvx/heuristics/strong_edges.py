"""Which edges of a dense estimate count, judged by the weights around them."""

from __future__ import annotations

import numpy as np

from ..arrays import Array

#: The share of the usual weight under which an edge is weak, by default.
WEAK = 0.3
#: Among up to this many nodes, most pairs may well be edges.
FEW_NODES = 20


def strong_edges(weights: Array, share: float = WEAK) -> Array:
    """Flag the edges of at least ``share`` times the usual weight at one of their ends.

    A node's usual weight is sum(w**2) / sum(w), so each node keeps its strongest edge.
    """
    usual = (weights**2).sum(axis=1) / np.maximum(weights.sum(axis=1), np.finfo(float).tiny)
    return (weights > 0) & (share * np.minimum(usual[:, None], usual) <= weights * (1 + 1e-9))


def above_noise(weights: Array, noise: float | None = None) -> Array:
    """Keep the weights that stand out of noise of this size, or are near a node's strongest."""
    if noise is None:  # the lower quartile of |x| is 0.32 standard deviations, and seldom an edge
        noise = float(np.quantile(weights[np.tri(len(weights), k=-1, dtype=bool)], 0.25)) / 0.32
    floors = np.clip(0.8 * weights.max(axis=1), 0.0, chance_level(len(weights)) * noise)
    return weights * (weights >= np.minimum(floors[:, None], floors))


def chance_level(n: int) -> float:
    """Return the standard deviations that chance exceeds at about one pair in ten nodes."""
    return float(np.sqrt(2 * np.log(2 * n)))
