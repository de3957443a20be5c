"""Searches for a sparse graph that has about the given eigenvectors.

The convex programs fix the scale by a linear constraint. Under noise that favours dense graphs,
whose entries, and so whose residuals, are small. Fixing the Frobenius norm does not, but is not
convex: so this search has several starts, and only proposes the edges. It is a form of iterative
thresholding, in which gradient steps on the residual alternate with dropping the weak edges.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..runtime.budget import Budget
from .sampling import SampledBasis


class _Schedule(NamedTuple):
    """One way to thin out the complete graph."""

    #: Where the residual's weights level off; see ``SampledBasis.residual_weights``.
    level: float
    first_threshold: float
    last_threshold: float
    #: How much the rows' norms are equalised at each step.
    equalising: float
    #: How much the eigenvalues' sizes are drawn to the order of the covariance's eigenvalues,
    #: which they follow under an even filter.
    ordering: float


# Empirical settings. All run at once, and the best graph is kept.
_SCHEDULES = [
    _Schedule(0.12, 0.055, 0.27, 0.1, 0.0),
    _Schedule(2.0, 0.033, 0.14, 0.0, 0.0),
    _Schedule(0.18, 0.037, 0.2, 0.3, 0.07),
    _Schedule(0.8, 0.09, 0.13, 0.1, 0.3),
]
# The steps over which the threshold rises, and their momentum. These are empirical too.
_THINNING_STEPS = 80
_MOMENTUM = 0.85
# Light edges may return only after this many steps, or they would absorb the heavy ones' error.
_FIRST_STEPS = 8
# A safe cap on the steps of ``polished``.
_MOST_STEPS = 100
# An edge stays, however light, if it has this many times the evidence that the others need.
_CLEAR_EVIDENCE = 3
# Up to this many nodes, all the starts cost so little that a sound fit does not end the search.
_FEW_NODES = 64


class Proposal(NamedTuple):
    """A sparse graph. The lower the ``score``, the better; ``evidence`` ranks all the pairs."""

    score: float
    #: Whether sampling error accounts for all of its residual.
    is_sound: bool
    #: The weights; with a diagonal, if that was left free.
    matrix: Array
    evidence: Array


@dataclass(frozen=True, eq=False)
class Pursuit:
    """Alternates between the eigenvectors and sparse graphs, on a stack of matrices at once."""

    basis: SampledBasis
    allowed: Array
    #: Flags the nodes that keep an edge.
    attached: Array
    is_laplacian: bool
    #: Edges below this share of the heaviest need more evidence than the others.
    share: float
    budget: Budget

    def best(self, more: list[Array]) -> Proposal:
        """Try what a rising or a falling filter implies, and ``more`` starts; then any filter."""
        guesses = self.basis.guesses()
        without_loops = [] if self.is_laplacian else [K * self.allowed for K in guesses]
        found = self.polished([*guesses, *without_loops, *more])
        # With a free diagonal, the graph's square fits soundly under an even filter.
        is_as_asked = self.is_laplacian or not found.matrix.diagonal().any()
        is_enough = found.is_sound and is_as_asked and len(self.allowed) > _FEW_NODES
        if is_enough or self.budget.seconds_left <= 0:
            return found
        return min(found, self.polished(self._thinned()), key=lambda each: each.score)

    def polished(self, starts: Array | list[Array], strictness: Array | float = 1.0) -> Proposal:
        """Let the edges that stand above the noise enter, and the others leave; return the best.

        A start that has a diagonal keeps a free one, which also finds the edges of a Laplacian.
        ``strictness`` multiplies the evidence that each pair needs.
        """
        V, trust, n = self.basis.V, self.basis.trust, len(self.allowed)
        S, response = np.array(starts, V.dtype), float(trust.mean()) or 1.0
        is_free = _diagonals(S).any(axis=1, keepdims=True)
        diagonal = np.where(is_free, _diagonals(S), -S.sum(axis=2) * self.is_laplacian)
        is_free |= self.is_laplacian
        S, lowest = np.maximum(S, 0) * self.allowed, np.full(1, np.inf)
        kept, least = S > 0, np.zeros_like(S[:, 0, :1])
        for step in range(_MOST_STEPS):
            diagonal *= self._rescale(S, least, diagonal=diagonal)
            typical = _inner(S, S) / (_total(S) + 1e-30)
            _diagonals(S)[:] = diagonal
            rotated = V.T @ S @ V
            chance = self.basis.gradient_noise(_diagonals(rotated))[:, None, None] / response
            gradient = V @ (trust * rotated) @ V.T
            gradient = (gradient + gradient.transpose(0, 2, 1)) / 2
            # The evidence is what each weight would be if it alone were refitted. Only noise makes
            # it negative, so the negative entries measure the noise.
            evidence = S - gradient / response
            _diagonals(evidence)[:] = 0
            noise = np.maximum(_negative_rms(evidence), 0.7 * chance)
            evidence *= self.allowed
            # As for a false discovery rate, the more edges there are, the less each needs.
            level = np.sqrt(
                -2 * np.log(np.clip(_total(kept) / n**2, 1 / n, 0.5) if step else 1 / n)
            )
            level = (level + 0.6).astype(V.dtype)
            # Missing edges and a wrong model look like noise, and could push out all the others.
            needed = level * np.clip(
                1.7 * chance, (0.6 if self.basis.n_samples else 1) * noise, noise
            )
            # One outlying weight, as at a loosely attached node, must not make all others light.
            light = self.share * np.minimum(evidence.max(axis=(1, 2), keepdims=True), 3 * typical)
            if step >= _FIRST_STEPS:  # the lighter an edge, the more evidence it needs
                plain = level * noise
                light = np.minimum(
                    light, np.minimum(plain**0.6 * light**0.4, _CLEAR_EVIDENCE * plain)
                )
            needed = strictness * np.maximum(np.minimum(needed, 0.6 * typical), light)
            likeliest = self._likeliest(evidence)
            before, kept = kept, (evidence > needed) | likeliest
            S -= gradient
            diagonal = _diagonals(S) * is_free
            S = np.maximum(S, likeliest * V.dtype.type(1e-4)) * kept
            # The more noise, the more the weight would gather on the few edges that fit best.
            least = np.minimum(4 * n**0.5 * noise[:, 0], 1)
            is_falling = ((noise < 0.97 * lowest) & (noise > 1e-6)).any()
            has_settled = not is_falling and (step >= 20 or np.array_equal(before, kept))
            if (step > _FIRST_STEPS and has_settled) or not self.budget.watch("edges", 0.9):
                break
            lowest = np.minimum(lowest, noise)
        _diagonals(S)[:] = diagonal
        scores = [self.basis.judge(matrix, self.is_laplacian) for matrix in S]
        best = scores.index(min(scores))
        return Proposal(*scores[best], S[best].copy(), evidence[best].copy())

    def _thinned(self) -> Array:
        """Thin out the complete graph, under a soft threshold that rises slowly."""
        V, n = self.basis.V, len(self.allowed)
        levels, first, last, equalising, ordering = np.array(_SCHEDULES, V.dtype).T[:, :, None]
        retained = 1 - np.array([self.basis.residual_weights(level) for level in levels])
        wanted = np.linspace(1, 0.05, n, dtype=V.dtype) ** 3
        wanted /= wanted.mean()
        S = before = np.ones_like(retained) * self.allowed
        self._rescale(S, 0.55)
        for threshold in np.geomspace(first, last, _THINNING_STEPS, dtype=V.dtype) / n**0.5:
            if not self.budget.watch("edges", 0.5):
                break
            rotated, before = retained * (V.T @ (S + _MOMENTUM * (S - before)) @ V), S
            sizes = _row_squares(rotated)
            ratios = wanted * sizes.sum(axis=1, keepdims=True) / (n * sizes)
            _scale(rotated, np.minimum(np.maximum(ratios, 0.1), 10) ** (ordering / 4))
            S = np.maximum(V @ rotated @ V.T - threshold[:, None], 0) * self.allowed
            self._rescale(S, 0.55, equalising)
        return S

    def _likeliest(self, evidence: Array) -> Array:
        """Flag the pair with the most evidence at each node that must keep an edge."""
        others = np.where(self.allowed, evidence, -np.inf).argmax(axis=2)
        stack, nodes = np.indices(others.shape, sparse=True)
        flags = np.zeros(evidence.shape, bool)
        flags[stack, nodes, others] = self.attached
        return (flags | flags.transpose(0, 2, 1)) & self.allowed

    def _rescale(
        self, W: Array, least: Any, equalising: Any = 0.0, diagonal: Array | None = None
    ) -> Array:
        """Give the rows a mean square of 1, and lift the attached ones towards a ``least`` norm.

        Returns the common factor, which stays bounded beside ``diagonal`` if the edges vanish.
        """
        squares = _row_squares(W)
        floors = 0 if diagonal is None else 1e-6 * diagonal**2
        mean = (squares + floors).sum(axis=1, keepdims=True) / len(self.allowed)
        norms, common = np.sqrt(squares / mean), mean**-0.5
        lifts = np.maximum(norms**equalising * np.minimum(norms / (least + 1e-20), 1), 1e-3)
        _scale(W, np.sqrt(common / np.where(self.attached, lifts, 1)))
        return common


def _diagonals(stack: Array) -> Array:
    return np.einsum("kii->ki", stack)  # a view, which can be written to


def _negative_rms(stack: Array) -> Array:
    """Return the root mean square of each matrix's negative entries."""
    below = np.minimum(stack, 0)
    return np.sqrt(_inner(below, below) / np.maximum(_total(below < 0), 1)).astype(stack.dtype)


def _total(stack: Array) -> Array:
    return stack.sum(axis=(1, 2), keepdims=True)


def _inner(first: Array, second: Array) -> Array:
    return np.einsum("kij,kij->k", first, second)[:, None, None]


def _row_squares(stack: Array) -> Array:
    return np.einsum("kij,kij->ki", stack, stack) + 1e-20


def _scale(stack: Array, factors: Array) -> None:
    stack *= factors[:, :, None] * factors[:, None, :]
