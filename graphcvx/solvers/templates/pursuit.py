"""Searches for a sparse graph that has about the given eigenvectors.

The convex programs fix the scale by a linear constraint. Under noise that favours dense graphs,
whose entries, and so whose residuals, are small. Fixing the Frobenius norm does not, but is not
convex: so this search has several starts, and only proposes the edges.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...algebra.support import Array
from ..base import Budget

# One row per way to thin out the complete graph: where the residual's weights level off; the first
# and the last threshold; how much the rows' norms are evened out; and how much the eigenvalues'
# sizes are drawn to the order of the covariance's, which they follow under an even filter.
_SCHEDULES = [
    [0.12, 0.055, 0.27, 0.1, 0.0],
    [2.0, 0.033, 0.14, 0.0, 0.0],
    [0.18, 0.037, 0.2, 0.3, 0.07],
    [0.8, 0.09, 0.13, 0.1, 0.3],
]
_THINNING_STEPS, _MOMENTUM = 80, 0.85
# Light edges may return once the heavy ones have had a few steps, or they would absorb the error.
_FIRST_STEPS, _MOST_STEPS = 8, 100
# An edge stays, however light, if it is this many times what the others need.
_CLEAR = 2
# Sampling error explains a squared residual of up to this multiple of its expected size.
_SOUND = 1.25


class Proposal(NamedTuple):
    """A sparse graph. The lower the ``score``, the better; ``evidence`` ranks all the pairs."""

    score: float
    #: The weights; with a diagonal, if that was left free.
    matrix: Array
    evidence: Array
    #: Whether sampling error accounts for all of its residual.
    is_sound: bool


class Pursuit:
    """Alternates between the eigenvectors and sparse graphs, on a stack of matrices at once.

    ``V`` is a full basis by falling eigenvalue, and ``gaps`` are those eigenvalues' relative gaps.
    Every node that is ``attached`` keeps an edge. Edges below ``share`` of the heaviest need more
    evidence than the others.
    """

    def __init__(
        self,
        V: Array,
        gaps: Array,
        n_samples: float | None,
        allowed: Array,
        attached: Array,
        is_laplacian: bool,
        share: float,
        budget: Budget,
    ) -> None:
        n = len(V)
        # Single precision halves the time of large products, and is far finer than the noise.
        self._V, gaps = (x.astype(np.float32 if n > 64 else float) for x in (V, gaps))
        self._allowed, self._attached, self._share = allowed, attached, share
        self._eye, self._is_laplacian, self._budget = np.eye(n, dtype=bool), is_laplacian, budget
        self._squares = squares = np.where(self._eye, 0, gaps**2)
        self._typical = float(np.median(squares[squares > 0])) if squares.any() else 1.0
        self._trust = self._levelled(0.4)
        # The variance of the angle by which two eigenvectors mix.
        self._mixing = np.maximum(1 - squares, 0) / (4 * (n_samples or 1e7) * squares + 1e-30)
        self._n_samples = n_samples
        # Like the logarithm of the covariance, but with bounded gaps between its eigenvalues.
        spectrum = (np.triu(gaps, 1) - np.tril(gaps, -1)).sum(axis=1)
        self._kernel = (self._V * spectrum) @ self._V.T

    def best(self, more: list[Array]) -> Proposal:
        """Try what a rising or a falling filter implies, and ``more`` starts; then any filter."""
        K = self._kernel
        found = self.polished([K, -K, *([] if self._is_laplacian else [K, -K] * ~self._eye), *more])
        if found.is_sound:
            return found
        return min(found, self.polished(self._thinned()), key=lambda each: each.score)

    def _thinned(self) -> Array:
        """Thin out the complete graph, under a soft threshold that rises slowly."""
        V, n = self._V, len(self._V)
        levels, first, last, evening, drawing = np.array(_SCHEDULES, V.dtype).T[:, :, None]
        spared = 1 - np.array([self._levelled(level) for level in levels])
        wanted = np.linspace(1, 0.05, n, dtype=V.dtype) ** 3
        S = before = self._rescaled(np.ones_like(spared) * self._allowed, 0.55)
        for threshold in np.geomspace(first, last, _THINNING_STEPS, dtype=V.dtype) / n**0.5:
            if not self._budget.watch("edges", 0.5):
                break
            rotated, before = spared * (V.T @ (S + _MOMENTUM * (S - before)) @ V), S
            sizes = _row_squares(rotated)
            ratios = wanted / wanted.mean() * sizes.mean(axis=1, keepdims=True) / sizes
            _scale(rotated, np.clip(ratios, 0.1, 10) ** (drawing / 4))
            S = np.maximum(V @ rotated @ V.T - threshold[:, None], 0) * self._allowed
            S = self._rescaled(S, 0.55, evening)
        return S

    def polished(self, starts: Array | list[Array], bar: Array | float = 1.0) -> Proposal:
        """Let the edges that stand above the noise enter, and the others leave; return the best.

        A start that has a diagonal keeps a free one, which also finds the edges of a Laplacian.
        ``bar`` multiplies the evidence that each pair needs.
        """
        V, n, allowed = self._V, len(self._V), self._allowed
        S = np.array(starts, V.dtype)
        free = (S * self._eye).any(axis=(1, 2), keepdims=True)
        if self._is_laplacian:
            S -= S.sum(axis=2, keepdims=True) * (~free & self._eye)
        free = (free | self._is_laplacian) & self._eye
        S = self._rescaled(np.maximum(S, 0) * allowed, 0.0, diagonal=S * free)
        response, level = float(self._trust.mean()) or 1.0, 1.1 * float(2 * np.log(n)) ** 0.5
        kept, last_noise = S > 0, 0.0
        for step in range(_MOST_STEPS):
            rotated = V.T @ S @ V
            chance = np.sqrt(self._expected(rotated, self._trust**2)) / (n * response)
            slope = V @ (self._trust * rotated) @ V.T
            slope += slope.transpose(0, 2, 1)
            # What each weight would be if it alone were refitted. Only noise makes it negative.
            evidence = (S - slope / (2 * response)) * ~self._eye
            below = np.minimum(evidence, 0)
            noise = np.sqrt(_inner(below, below) / np.maximum(_total(below < 0), 1)).astype(V.dtype)
            noise = np.maximum(noise, 0.7 * chance)
            evidence *= allowed
            light = self._share * evidence.max(axis=(1, 2), keepdims=True)
            light = light if step < _FIRST_STEPS else np.minimum(light, _CLEAR * level * noise)
            # Missing edges and a wrong model look like noise, and could push out all the others.
            W = S * allowed
            needed = level * (np.minimum(noise, 1.2 * chance) if self._n_samples else noise)
            needed = np.minimum(needed, 0.6 * _inner(W, W) / (_total(W) + 1e-30))
            likeliest = (evidence == evidence.max(axis=2, keepdims=True)) & self._attached[:, None]
            likeliest = (likeliest | likeliest.transpose(0, 2, 1)) & allowed
            before, kept = kept, (evidence > bar * np.maximum(needed, light)) | likeliest
            S -= 0.75 * slope
            # The more noise, the more the weight would gather on the few edges that fit best.
            least = np.minimum(4 * n**0.5 * noise[:, 0], 1)
            S = self._rescaled(
                np.maximum(S, V.dtype.type(1e-4) * likeliest) * kept, least, diagonal=S * free
            )
            is_falling = ((noise < 0.97 * last_noise) & (noise > 1e-6)).any()
            has_settled = not is_falling and (step >= 20 or np.array_equal(before, kept))
            if (step > _FIRST_STEPS and has_settled) or not self._budget.watch("edges", 0.9):
                break
            last_noise = noise
        return min(map(self._judged, S, evidence), key=lambda found: found.score)

    def _judged(self, S: Array, evidence: Array) -> Proposal:
        """Score a graph like a BIC, with a price on a filter that goes up and down."""
        V, n = self._V, len(S)
        n_pairs, n_unknowns = n * (n - 1) / 2, np.count_nonzero(np.triu(S))
        if not S[self._allowed].any():
            return Proposal(np.inf, S, evidence, False)
        rotated = V.T @ S @ V
        residual = np.vdot(self._trust, rotated**2)
        expected = self._expected(rotated[None], self._trust).item()
        # A flat spectrum has a small residual anyway, so ask too if S's eigenvectors fit the data.
        U = np.linalg.eigh(S)[1]
        gains, whole = (U * (self._kernel @ U)).sum(axis=0), np.vdot(self._kernel, self._kernel)
        diagonal = S.diagonal()  # which an adjacency must not gain by
        size = np.vdot(S, S) - (S.trace() ** 2 / n if self._is_laplacian else diagonal @ diagonal)
        misfits = np.maximum([residual / size, 1 - gains @ gains / (whole or 1.0)], 1e-6)
        swings = max(np.abs(np.diff(gains)).sum() / (np.ptp(gains) or 1.0), 1.0)
        score = n_pairs * np.log(misfits).mean() + 4 * n * np.log(swings)
        score += 0.75 * np.log(n_pairs) * n_unknowns
        is_sparse = n_unknowns <= 0.5 * n_pairs
        return Proposal(float(score), S, evidence, is_sparse and residual <= _SOUND * expected)

    def _expected(self, rotated: Array, weights: Array) -> Array:
        """Return the weighted squares that sampling puts off the diagonal of V'SV, if S is true."""
        spectra, variances = np.einsum("kii->ki", rotated), weights * self._mixing
        sums = spectra**2 @ variances.sum(axis=1) - (spectra @ variances * spectra).sum(axis=1)
        return 2 * np.maximum(sums, 0)[:, None, None]

    def _levelled(self, level: float) -> Array:
        """Return weights that rise like the squared gaps, and level off at 1."""
        weights = self._squares / (self._squares + level * self._typical)
        return weights / (weights.max() or 1.0)

    def _rescaled(
        self, W: Array, least: float, evening: Array | float = 0.0, diagonal: Array | None = None
    ) -> Array:
        """Give the rows a mean square of 1, and lift the attached ones towards a ``least`` norm."""
        squares = _row_squares(W)
        mean = squares.mean(axis=1, keepdims=True)
        if diagonal is not None:  # it must not blow up where the edges vanish
            mean += 1e-6 * _inner(diagonal, diagonal)[:, 0] / len(self._V)
        norms = np.sqrt(squares / mean)
        lifts = norms**evening * np.minimum(norms / (least + 1e-20), 1)
        factors = (np.where(self._attached, np.maximum(lifts, 1e-3), 1) * np.sqrt(mean)) ** -0.5
        _scale(W, factors)
        return W if diagonal is None else W + diagonal / np.sqrt(mean)[:, :, None]


def _total(stack: Array) -> Array:
    return stack.sum(axis=(1, 2), keepdims=True)


def _inner(first: Array, second: Array) -> Array:
    return np.einsum("kij,kij->k", first, second)[:, None, None]


def _row_squares(stack: Array) -> Array:
    return np.einsum("kij,kij->ki", stack, stack) + 1e-20


def _scale(stack: Array, factors: Array) -> None:
    stack *= factors[:, :, None] * factors[:, None, :]
