"""The Gaussian distribution of a fitted precision: its log-density, and its E-step for gaps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.spectral import log_determinant
from ..arrays import Array
from ..data.labels import Nodes
from ..data.signals import read_signals
from ..data.statistics import sample_moments


@dataclass(frozen=True)
class Gaussian:
    """What a precision lacks to be a distribution."""

    mean: Array | None
    #: For a combinatorial Laplacian, the direction about which it says nothing.
    null: Array | None

    def log_likelihood(self, X: Any, axis: str, nodes: Nodes, precision: Array) -> float:
        """Return the mean log-density of the observations; gaps are integrated out."""
        signals = read_signals(X, axis, least=1, may_be_unseen=True)
        n, total = len(nodes), 0.0
        if self.null is None:
            normaliser = log_determinant(precision) - n * np.log(2 * np.pi)
        else:
            lift, null = np.trace(precision) / n, self.null / np.linalg.norm(self.null)
            log_det = np.linalg.slogdet(precision + lift * np.outer(null, null))[1] - np.log(lift)
            normaliser = log_det - (n - 1) * np.log(2 * np.pi)
        if not signals.has_gaps:  # a path of fits then shares the moments
            covariance, mean = map(nodes.align, sample_moments(signals))
            shift = mean - (mean if self.mean is None else self.mean)
            return (
                float(normaliser - np.vdot(precision, covariance) - shift @ precision @ shift) / 2
            )
        values = nodes.align(signals.densified()).T
        own_mean = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
        values = values - (own_mean if self.mean is None else self.mean)
        patterns, which = np.unique(np.isnan(values), axis=0, return_inverse=True)
        for index, is_gap in enumerate(patterns):
            if is_gap.all():
                continue
            rows = np.nan_to_num(values[which.ravel() == index])
            among_gaps = precision[np.ix_(is_gap, is_gap)]
            rows[:, is_gap] = -np.linalg.solve(among_gaps, precision[is_gap] @ rows.T).T
            hidden = np.linalg.slogdet(among_gaps)[1] - is_gap.sum() * np.log(2 * np.pi)
            total += (len(rows) * (normaliser - hidden) - np.vdot(rows @ precision, rows)) / 2
        return float(total / len(values))


def expected_moments(values: Array, mean: Array, precision: Array) -> tuple[Array, Array]:
    """Fill each gap with its conditional mean, and add its conditional covariance."""
    is_gap = np.isnan(values)
    rows = np.nan_to_num(values - mean)[~is_gap.all(axis=1)]
    patterns, which = np.unique(is_gap[~is_gap.all(axis=1)], axis=0, return_inverse=True)
    spread = np.zeros(precision.shape)
    for index, pattern in enumerate(patterns):
        alike, gaps = np.flatnonzero(which.ravel() == index), np.flatnonzero(pattern)
        conditional = np.linalg.inv(precision[np.ix_(gaps, gaps)])
        rows[np.ix_(alike, gaps)] = -rows[alike] @ precision[:, gaps] @ conditional
        spread[np.ix_(gaps, gaps)] += alike.size * conditional
    shift = rows.mean(axis=0)
    covariance = (rows.T @ rows + spread) / len(rows) - np.outer(shift, shift)
    return mean + shift, (covariance + covariance.T) / 2
