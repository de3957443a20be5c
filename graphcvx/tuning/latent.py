"""The noise that sets the default penalties of the latent graphical lasso."""

from __future__ import annotations

import numpy as np

from ..data.preparation.effective_rows import between_nodes
from ..data.sample import Sample
from ..data.statistics import correlations
from .significance import most_useful_rows

# Noise alone gives correlations with eigenvalues up to (1 + sqrt(n / m))**2, the Marchenko-Pastur
# edge. An eigenvalue over this multiple of that edge counts as a strong factor.
_STRONG_FACTOR = 3
# A floor that keeps the penalties positive when factors take all the variance.
_LEAST_SHARE = 0.01


def noise_beside_factors(sample: Sample) -> tuple[float, float]:
    """Return the share of variance that strong factors leave, and the noise in the correlations.

    For n nodes and m rows, the noise has a spectral norm of about 2 sqrt(n / m).
    """
    counts = between_nodes(sample.pair_counts("for the default penalties"))
    # Noise adds up in variance, so the pairs with few rows count most.
    n, m = len(sample.covariance), 1 / np.mean(1 / np.maximum(counts, 1))
    m = min(m, most_useful_rows(n))  # beta must stop falling where the edges' penalty does
    # Strong factors take variance, and with it noise, from the part that the edges explain.
    values = np.linalg.eigvalsh(correlations(sample.covariance.values))
    weak = values[values < _STRONG_FACTOR * (1 + np.sqrt(n / m)) ** 2]
    return max(weak.mean(), _LEAST_SHARE), 2 * np.sqrt(n / m)
