"""Eigenvectors estimated from samples: how far they mix, and how well a graph explains them."""

from __future__ import annotations

import numpy as np

from ..arrays import Array

#: Templates without a sample count are taken to be as good as those from this many samples.
NEARLY_EXACT = 1e7
# Sampling error explains a squared residual of up to this multiple of its expected size.
_MOST_RESIDUAL_RATIO = 2.5


class SampledBasis:
    """A full basis ``V`` by falling eigenvalue, with the relative ``gaps`` of those eigenvalues."""

    def __init__(self, V: Array, gaps: Array, n_samples: int | None) -> None:
        # Single precision halves the time of large products, and is far finer than the noise.
        self.V, gaps = (x.astype(np.float32 if len(V) > 64 else float) for x in (V, gaps))
        self.n_samples = n_samples
        self._squares = squares = gaps**2
        np.fill_diagonal(squares, 0)
        self._typical = float(np.median(squares[squares > 0])) if squares.any() else 1.0
        #: The weight of each squared entry of V'SV in the residual.
        self.trust = self.residual_weights(0.4)
        # The squared angle by which two eigenvectors mix. Those of one vector sum to at most 1.
        mixing = 1 / (4 + 4 * (n_samples or NEARLY_EXACT) * squares / np.maximum(1 - squares, 1e-9))
        np.fill_diagonal(mixing, 0)
        sums = np.sqrt(np.maximum(mixing.sum(axis=1), 1))
        self._in_residual = self.trust * mixing / np.outer(sums, sums)
        self._in_gradient = self.trust * self._in_residual
        self._spectrum = (np.triu(gaps, 1) - np.tril(gaps, -1)).sum(axis=1)
        # Like the logarithm of the covariance, but with bounded gaps between its eigenvalues.
        self._log_like = (self.V * self._spectrum) @ self.V.T

    def guesses(self) -> list[Array]:
        """Return matrices that resemble the graph if the filter is low-pass, and if high-pass."""
        spectra = np.array([self._spectrum, -self._spectrum])
        # A template of one sign is the smoothest, even if the filter removes it.
        evenest = np.abs(self.V.sum(axis=0)).argmax()
        if has_one_sign(self.V[:, evenest]):
            spectra[:, evenest] = spectra.max(axis=1)
        return [(self.V * spectrum) @ self.V.T for spectrum in spectra]

    def residual_weights(self, level: float) -> Array:
        """Return weights that rise like the squared gaps, and level off at 1."""
        weights = self._squares / (self._squares + level * self._typical)
        return weights / (weights.max() or 1.0)

    def gradient_noise(self, spectra: Array) -> Array:
        """Return the typical entry of the residual's gradient, at true shifts of these spectra."""
        return np.sqrt(_weighted_differences(spectra, self._in_gradient)) / len(self.V)

    def judge(self, S: Array, is_laplacian: bool) -> tuple[float, bool]:
        """Return a score like a BIC, and whether sampling error explains all of the residual."""
        n, diagonal, K = len(S), S.diagonal(), self._log_like
        n_pairs, n_unknowns = n * (n - 1) / 2, np.count_nonzero(np.triu(S))
        if n_unknowns == np.count_nonzero(diagonal):
            return np.inf, False
        rotated = self.V.T @ S @ self.V
        residual = np.vdot(self.trust, rotated**2)
        # An adjacency must gain nothing by a large diagonal.
        varying = S - np.diag(np.full(n, diagonal.mean()) if is_laplacian else diagonal)
        # A flat spectrum has a small residual anyway, so ask too if S's eigenvectors fit the data.
        values, U = np.linalg.eigh(S)
        # Round-off picks the eigenvectors of a repeated eigenvalue, so they share one gain.
        is_apart = np.diff(values) > 100 * np.finfo(S.dtype).eps * np.abs(values).max()
        groups = np.r_[0, is_apart.cumsum()]
        gains = (np.bincount(groups, (U * (K @ U)).sum(axis=0)) / np.bincount(groups))[groups]
        misfits = residual / np.vdot(varying, varying), 1 - gains @ gains / (np.vdot(K, K) or 1.0)
        # Where several graphs fit, as for trees and grids, the simplest filter is the likeliest.
        # The total variation of the gains, over their range, is 1 for a monotone filter.
        variation = max(np.abs(np.diff(gains)).sum() / (np.ptp(gains) or 1.0), 1.0)
        # With a free diagonal, a nearly complete graph fits any templates.
        least = 1.0 if n_unknowns > max(n_pairs + 1, 15) else 1e-6
        score = n_pairs * np.log(np.maximum(misfits, least)).mean() + 4 * n * np.log(variation)
        is_sound = residual <= _MOST_RESIDUAL_RATIO * _weighted_differences(
            rotated.diagonal(), self._in_residual
        )
        score += 0.75 * np.log(n_pairs) * n_unknowns
        return float(score), bool(is_sound and n_unknowns <= n_pairs / 2)


def has_one_sign(vectors: Array) -> Array:
    """Flag the columns whose entries share a sign, but for noise."""
    return np.abs(vectors.sum(axis=0)) >= 0.9 * np.abs(vectors).sum(axis=0)


def _weighted_differences(x: Array, weights: Array) -> Array:
    """Return the sum of ``weights[a, b] * (x[a] - x[b])**2``, for each row x."""
    return 2 * np.maximum(x**2 @ weights.sum(axis=1) - (x @ weights * x).sum(axis=-1), 0)
