"""Chooses the strength of Tikhonov denoising: first the size of the noise, then the best gamma."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..linalg.factoring import MOST_DENSE
from ..runtime.threads import slices
from ..tuning.noise import noise_range
from .bank import probes
from .domain import Domain

#: The gammas that are tried, times the mean frequency.
_STRENGTHS = np.geomspace(1e-4, 1e4, 65)
#: Cross-validation tries only these. It cannot tell weaker filters from each other.
_VALIDATED = np.geomspace(0.03, 100, 22)
#: The cut-offs of the high-pass bands in which ``_fits_the_prior`` compares spectra.
_BANDS = np.geomspace(0.03, 3, 8)
#: The steps of Lanczos quadrature, tried in turn. A stronger filter needs more.
_LANCZOS_STEPS = 32, 128, 512
#: Signals beyond this many values are left out, as these settle one number well enough.
_MOST_VALUES = 400_000


class _Measure(NamedTuple):
    """Weights on frequencies, which are in units of the mean frequency."""

    frequencies: Array
    weights: Array
    #: The number of random signals behind the weights.
    draws: float

    def removed(self, strengths: Array, power: float, exponent: int = 1) -> Array:
        """For each filter, sum the weights times the share that it removes, or its square."""
        sizes = np.outer(strengths**power, self.frequencies**power)
        return (sizes / (1 + sizes)) ** exponent @ self.weights


def best_gamma(domain: Domain, signals: Array, power: float = 1) -> float:
    """Return the gamma with the least estimated error, for white noise.

    Up to a constant, the error of a filter H is ||x - Hx||^2 - 2 variance trace(I - H) on average
    (Mallows 1973; Stein 1981). The noise's variance comes from cross-validation, within the range
    that the principal components allow.
    """
    if not domain.adjacency.nnz or not signals.size:
        return 0.0
    least, most = noise_range(signals)
    is_learned = 0 < most < np.inf and _joins_nearest(domain, signals)
    for steps in _LANCZOS_STEPS:
        energy, modes = _spectra(domain, signals, steps)
        variance = min(_validated_noise(energy, modes), most)
        if is_learned:  # cross-validation may then err either way
            variance = max(least, (least + variance) / 2)
        elif variance < least and not _fits_the_prior(energy, modes):
            variance = least
        errors = energy.removed(_STRENGTHS, power, 2)
        errors -= 2 * variance * modes.removed(_STRENGTHS, power)
        strength = _STRENGTHS[np.argmin(errors)]
        # A quadrature resolves frequencies down to about the largest over the steps squared.
        if domain.n <= MOST_DENSE or 4 * strength * modes.frequencies.max() <= steps**2:
            break
    return float((strength / domain.diagonal.mean()) ** power)


def _validated_noise(energy: _Measure, modes: _Measure) -> float:
    """Estimate the noise's variance by generalised cross-validation (Golub, Heath and Wahba 1979).

    A filter of power 1 cannot tell a very smooth signal from its noise, and then finds too little
    of it. So power 2 is used if it predicts better, by a likelihood-ratio test at about 5%.
    """
    fits, n_values = [], energy.draws * modes.weights.sum()
    for power, penalty in (1, 1.0), (2, 1 + 4 / n_values):
        misfits, traces = energy.removed(_VALIDATED, power, 2), modes.removed(_VALIDATED, power)
        best = np.argmin(scores := penalty * misfits / traces**2)
        fits.append((scores[best], misfits[best] / traces[best]))
    return float(min(fits)[1])


def _fits_the_prior(energy: _Measure, modes: _Measure) -> bool:
    """Whether the spectrum is that of white noise plus a signal whose covariance is inv(L).

    If so, some filter of power 1 whitens it, to within two standard errors in every band.
    """

    def bands(measure: _Measure) -> Array:
        sizes = (measure.frequencies / _BANDS[:, None]) ** 2
        return sizes / (1 + sizes) ** 2

    sizes = np.outer(_STRENGTHS, energy.frequencies)
    found = (sizes / (1 + sizes) * energy.weights) @ bands(energy).T
    counts, squares = bands(modes) @ modes.weights, bands(modes) ** 2 @ modes.weights
    expected = found.sum(axis=1, keepdims=True) * counts / counts.sum()
    errors = np.sqrt(2 * squares * (1 / energy.draws + 1 / modes.draws)) / counts
    return bool((np.abs(found - expected) <= 2 * errors * expected).all(axis=1).any())


def _joins_nearest(domain: Domain, signals: Array) -> bool:
    """Whether the graph looks learned from these signals: it joins 9 nodes in 10 to their nearest.

    Its edges then lie where the noise happens to agree, which cross-validation takes for signal.
    """
    points = signals - signals.mean(axis=1, keepdims=True)
    norms = np.einsum("si,si->i", points, points)
    # Evenly by rank, which does not depend on the nodes' order.
    some, joined = np.argsort(norms)[:: 1 + domain.n // 128], 0
    for part in slices(some.size, 1 + _MOST_VALUES // domain.n):
        nodes = some[part]
        distances = norms - 2 * points[:, nodes].T @ points
        distances[np.arange(nodes.size), nodes] = np.inf
        joined += int(np.count_nonzero(domain.adjacency[nodes, distances.argmin(axis=1)]))
    return joined > 0.9 * int(np.count_nonzero(domain.degrees[some]))


def _spectra(domain: Domain, signals: Array, steps: int) -> tuple[_Measure, _Measure]:
    """Return how the mean signal's energy, and the Fourier modes, are spread over frequency."""
    unit, flat = domain.diagonal.mean(), domain.roots / np.linalg.norm(domain.roots)
    if domain.n > MOST_DENSE:
        signals = signals[:: 1 + signals.size // _MOST_VALUES]
    signals = signals - (signals @ flat)[:, None] * flat  # adds nothing but round-off
    if domain.n <= MOST_DENSE:
        frequencies, modes = domain.spectrum
        energies, frequencies = np.square(signals @ modes.T).mean(axis=0), frequencies / unit
        energy = _Measure(frequencies, energies, len(signals))
        return energy, _Measure(frequencies, np.ones(domain.n), np.inf)
    random = np.vstack([*probes(domain.n, 8 * (1 + 2000 // domain.n))])
    energy = _quadrature(domain, signals / np.sqrt(len(signals)), steps)
    return energy, _quadrature(domain, random, steps)


def _quadrature(domain: Domain, signals: Array, steps: int) -> _Measure:
    """Return the Gauss quadrature of the signals' summed spectrum, by Lanczos's method."""
    from scipy.linalg import eigh_tridiagonal

    unit, size = domain.diagonal.mean(), np.linalg.norm(signals)
    vector, before = np.ascontiguousarray(signals.T) / (size or 1.0), np.zeros(1)
    diagonal, lengths = [], [0.0]
    for _ in range(steps):
        image = domain.times(vector) / unit - lengths[-1] * before
        diagonal.append(np.vdot(vector, image))
        image -= diagonal[-1] * vector
        lengths.append(float(np.linalg.norm(image)))
        if lengths[-1] < 1e-10:
            break
        before, vector = vector, image / lengths[-1]
    frequencies, vectors = eigh_tridiagonal(diagonal, lengths[1:-1])
    return _Measure(frequencies.clip(0), (size * vectors[0]) ** 2, len(signals))
