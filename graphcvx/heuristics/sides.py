"""Recognises the two sides of a bipartite graph in the covariance of an even filter.

With S = [[0, B], [B', 0]], such a covariance is a function of BB' on one side, the same function of
B'B on the other, and 0 between them. So the sides are uncorrelated and have the same eigenvalues.
"""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Array

#: Variances count as equal if their relative difference is under this over sqrt(m). On m Gaussian
#: rows its standard error is 2 / sqrt(m), so this allows four standard errors.
ALIKE = 8.0


class Sides(NamedTuple):
    """A spectrum whose eigenvectors are (u, v) and (u, -v) wherever two sides share a variance."""

    variances: Array
    V: Array
    #: Flags the pairs that can be edges: across two sides, or within a group that has no partner.
    possible: Array


def two_sides(C: Array, n_samples: float) -> Sides | None:
    """Pair the uncorrelated groups of nodes by their eigenvalues. Return None if few match."""
    groups = _uncorrelated_groups(C, n_samples)
    if len(groups) in (1, len(C)):
        return None
    spectra = [np.linalg.eigh(C[np.ix_(group, group)]) for group in groups]
    values = [spectrum.eigenvalues[::-1] for spectrum in spectra]
    vectors = [np.zeros((len(C), len(group))) for group in groups]
    for group, spectrum, columns in zip(groups, spectra, vectors, strict=True):
        columns[group] = spectrum.eigenvectors[:, ::-1]
        columns *= np.where((columns**3).sum(axis=0) < 0, -1, 1)  # the same in any node order
    n_large = sum(len(group) > 1 for group in groups)  # two single nodes show nothing
    pairs = ((a, b) for a, b in combinations(range(len(groups)), 2) if a < n_large)
    partner = np.arange(len(groups))
    for distance, a, b in sorted((_distance(values[a], values[b]), a, b) for a, b in pairs):
        if distance <= ALIKE / n_samples**0.5 and partner[a] == a and partner[b] == b:
            partner[[a, b]], k = (b, a), len(groups[b])
            values[a][:k] = values[b][:] = (values[a][:k] + values[b]) / 2
            u, v = vectors[a][:, :k], vectors[b]
            u[:], v[:] = (u + v) / 2**0.5, (u - v) / 2**0.5
    n_paired = sum(len(group) for k, group in enumerate(groups) if partner[k] != k)
    if 2 * n_paired <= len(C):  # weak correlations leave small groups, and some match by chance
        return None
    possible = np.zeros(C.shape, bool)
    for group, other in zip(groups, partner, strict=True):
        possible[np.ix_(group, groups[other])] = True
    order = np.argsort(-np.concatenate(values), kind="stable")
    return Sides(np.concatenate(values)[order], np.hstack(vectors)[:, order], possible)


def _uncorrelated_groups(C: Array, n_samples: float) -> list[Array]:
    """Return the components of the correlations that stand above chance, the largest first."""
    from scipy.sparse.csgraph import connected_components

    deviations = np.sqrt(np.maximum(C.diagonal(), 1e-300))
    z = C / np.outer(deviations, deviations) * n_samples**0.5
    # A diffusion has no negative correlation, so those show how far heavy tails widen the noise.
    noise = np.clip(np.sqrt(np.mean(z[z < 0] ** 2)), 1, 2) if (z < 0).any() else 1
    is_related = np.abs(z) > noise * np.sqrt(2 * np.log(100 * len(C) ** 2))
    count, labels = connected_components(csr_array(is_related), directed=False)
    groups = [np.flatnonzero(labels == label) for label in range(count)]
    return sorted(groups, key=lambda group: (-len(group), -deviations[group].sum()))


def _distance(more: Array, fewer: Array) -> float:
    """Compare two sides' log-eigenvalues. The larger side's extra ones should equal the least."""
    if (further := more[len(fewer) :]).size:
        fewer = np.r_[fewer, np.full(further.size, min(further.mean(), fewer[-1]))]
    ridge = 0.1 * more.mean() + 1e-300
    first, second = np.log(np.maximum([more, fewer], 0) + ridge)
    distance = float(np.sqrt(np.mean((first - second) ** 2)))
    return distance if distance <= first.std() / 4 else np.inf  # any two flat spectra are alike
