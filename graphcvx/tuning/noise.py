"""How much white noise a table holds, judged by its principal components and without any graph."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array

#: Fewer principal components than this cannot show a noise floor.
_LEAST_COMPONENTS = 4
#: This many are plenty to estimate one variance, and keep the eigendecomposition cheap.
_MOST_COMPONENTS = 1000


class NoiseRange(NamedTuple):
    """The variance of the noise if the signal has weak components too, and if it has none."""

    least: float
    most: float


def noise_range(signals: Array) -> NoiseRange:
    """Estimate the variance of the noise in complete signals, one per row.

    White noise gives a bulk of eigenvalues with a known spread (Marchenko and Pastur 1967). Those
    above the bulk's edge are signal. ``most`` takes all the others for noise. If they are spread
    more widely than noise would be, ``least`` puts that down to a signal whose k-th component has
    a variance in proportion to 1 / k, as a smooth field in the plane has. The more directions are
    signal, the likelier it is that the rest are too, so ``least`` also falls to 0 at half of them.
    """
    if min(signals.shape) <= _LEAST_COMPONENTS:
        return NoiseRange(0.0, np.inf)
    if min(signals.shape) > _MOST_COMPONENTS:
        signals = signals[:: -(-len(signals) // _MOST_COMPONENTS)]
    X = signals - signals.mean(axis=0)
    X -= X.mean(axis=1, keepdims=True)
    m, n = len(X) - 1, X.shape[1] - 1  # centring costs one of each
    energies = np.linalg.eigvalsh(X @ X.T if m < n else X.T @ X)[:0:-1].clip(0)
    if energies[-(energies.size // 2)] <= 1e-13 * energies[0]:
        return NoiseRange(0.0, 0.0)

    # Alternate between the noise variance of the bulk, and the number of eigenvalues above it.
    rank = 0
    while True:
        bulk = energies[rank:] / (m - rank)
        # A ridge z on the sample covariance leaves as many degrees of freedom as the larger
        # ``ridge`` leaves on the true one. This is the Marchenko-Pastur equation.
        z = bulk[(bulk.size - 1) // 2]
        freedom = np.sum(bulk / (bulk + z))
        ridge = z / (1 - freedom / (m - rank))
        most = ridge * freedom / (n - rank - freedom)
        edge = most * (np.sqrt(m - rank) + np.sqrt(n - rank)) ** 2
        above = min(int(np.sum(energies > edge)), energies.size - 2)
        if above <= rank or energies[(above + energies.size - 1) // 2] <= 1e-13 * energies[0]:
            break
        rank = above

    # Of the mixtures with the bulk's mean variance, take the one with its degrees of freedom.
    mean, shares = bulk.sum() / (n - rank), np.linspace(0, 1, 17)
    tail = 1 / np.arange(rank + 1, n + 1)
    tail /= tail.mean()
    freedoms = [np.sum(1 - ridge / (ridge + mean * (s + (1 - s) * tail))) for s in shares]
    least = min(mean * np.interp(freedom, freedoms, shares), most)
    return NoiseRange(float(least * max(1 - 2 * rank / n, 0)), float(most))
