"""How well a filter on a sparse graph explains a covariance, and the weights that do it best.

A filter on the shift S gives log C = h(S). For a polynomial h, the squared residual of that, times
half the sample count, is about the Gaussian deviance. Unlike the residual of the templates, it does
not depend on which eigenvectors stand for a repeated eigenvalue.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..arrays import Array
from ..linalg.conjugate_gradient import conjugate_gradient
from ..runtime.budget import Budget

# A cap on the degree of h, which is a Chebyshev series.
_MOST_DEGREE = 10
# Caps on the Gauss-Newton steps, and on the conjugate-gradient steps within each. The fit only
# ranks candidates, so it need not converge.
_MOST_STEPS = 12
_CG_STEPS = 8
# The polynomial may miss this share of the logarithm's variation, however many samples there are.
_ROUGHNESS = 1e-4
# Rows that mix several filters have up to about this many times the error of Gaussian rows.
_DISPERSION = 3.0
# A graph that leaves more than this share of the covariance unexplained is seldom near the truth.
_POOR = 0.1


class Candidate(NamedTuple):
    """A shift of spectral radius 1. The lower its ``score``, a BIC, the better."""

    score: float
    shift: Array
    #: The squared residual, over what sampling error would leave.
    excess: float
    #: The share of the covariance's structure that is left, beyond sampling error.
    unexplained: float
    #: Whether the filter's gain rises or falls throughout, with the eigenvalue or with its size.
    is_simple: bool = False

    @property
    def fits(self) -> bool:
        return self.excess <= _DISPERSION

    @property
    def is_poor(self) -> bool:
        return self.unexplained > _POOR

    @property
    def edges(self) -> Array:
        return np.triu(self.shift, 1) > 0

    @property
    def n_edges(self) -> int:
        return int(np.count_nonzero(self.edges))

    @property
    def is_dense(self) -> bool:
        return 3 * self.n_edges > len(self.shift) * (len(self.shift) - 1)


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Put those that explain the covariance first, by score; then the others, by fit."""
    return sorted(candidates, key=lambda each: (max(each.unexplained, _POOR), each.score))


def n_undecided(candidates: list[Candidate]) -> int:
    """Count the edges of the first that a graph as sparse, which fits as well, has elsewhere."""
    best, undecided = candidates[0], np.zeros(candidates[0].shift.shape, bool)
    n_weights = np.count_nonzero(np.triu(best.shift))
    for other in candidates[1:]:
        lost, gained = best.edges & ~other.edges, other.edges & ~best.edges
        # Each weight that is fitted lowers the deviance by a chi-squared of variance 2.
        margin = 3 * np.sqrt(2 * np.count_nonzero(lost | gained))
        is_as_sparse = np.count_nonzero(np.triu(other.shift)) <= n_weights + 1
        if other.fits and is_as_sparse and gained.any() and other.score <= best.score + margin:
            undecided |= lost
    return int(np.count_nonzero(undecided))


class _Filtered(NamedTuple):
    """The best h for one shift. The matrices are in the basis U of its eigenvectors."""

    shift: Array
    U: Array
    residual: Array
    #: The divided differences of h, which multiply a change of the shift (Daleckii and Krein).
    differences: Array
    #: Maps values at the eigenvalues to those of the nearest polynomial.
    smoother: Array
    eigenvalues: Array
    #: The values of h at those.
    gains: Array

    def response(self, change: Array) -> Array:
        """Return the change in h(S), to first order, that no other h makes up for."""
        rotated = self.differences * (self.U.T @ change @ self.U)
        rotated.flat[:: len(rotated) + 1] -= self.smoother @ rotated.diagonal()
        return rotated

    def adjoint(self, residual: Array) -> Array:
        """Apply the adjoint of ``response`` to a residual."""
        matrix = self.U @ (self.differences * residual) @ self.U.T
        return (matrix + matrix.T) / 2


class LogCovariance:
    """The covariance with these falling ``variances`` along the columns of ``V``.

    ``n_samples`` is the effective sample size, and ``n_rows`` the number of rows in the table.
    """

    def __init__(
        self, variances: Array, V: Array, n_samples: float, n_rows: int | None = None
    ) -> None:
        variances = np.maximum(variances / variances[0], 1e-12)
        self.variances, self.V, self.n_samples = variances, V, n_samples
        self.n_rows = n_rows or n_samples
        # Added white noise leaves a filter of the same graph, and one whose logarithm is smooth.
        ridge = np.median(variances) + 0.1 * variances.mean()
        raised = variances + ridge
        self._floor = np.log(ridge) - np.log(raised).mean()
        logs = np.log(raised) - np.log(raised).mean()
        self._matrix, self._total = (V * logs) @ V.T, float(logs @ logs)
        differences = _divided_differences(raised, logs, 1 / raised)
        errors = np.outer(variances, variances) * differences**2 / n_samples
        self._chance = errors.sum() + errors.trace() + _ROUGHNESS * self._total
        # The entries differ in their errors, so fewer of them count (Satterthwaite).
        self.freedom = errors.sum() ** 2 / np.vdot(errors, errors) / 2

    def fitted(
        self, start: Array, allowed: Array, budget: Budget, is_even: bool = False
    ) -> Candidate:
        """Fit the weights by Gauss-Newton steps, between which pairs enter and leave.

        Self-loops, which may have either sign, are free if ``start`` has any. ``is_even`` expects
        a filter that depends on the eigenvalues' sizes alone.
        """
        n = len(start)
        loops = np.eye(n, dtype=bool) & start.diagonal().any()
        start = np.where(loops, start, np.maximum(start, 0) * allowed).astype(float)
        if not np.triu(start, 1).any():
            return Candidate(np.inf, np.zeros((n, n)), np.inf, 1.0)
        fit = self._filtered(start)
        best, n_failures = self._judged(fit, is_even), 0
        last = best
        for _ in range(_MOST_STEPS):
            # ``descent`` is minus the gradient, and ``curvature`` the Hessian's diagonal, roughly.
            S, squares, descent = fit.shift, fit.U**2, fit.adjoint(fit.residual)
            curvature = squares @ fit.differences**2 @ squares.T
            curvature = (curvature + curvature.T) / 2 + 1e-3 * curvature.mean() + 1e-30
            # The weight that noise reaches at about one of all the pairs.
            shares = np.clip(1 - np.exp(self._floor - fit.gains), 0.1, 1)  # the ridge has no error
            noisy = squares * shares
            noise = noisy @ fit.differences**2 @ noisy.T / self.n_samples
            noise = (noise + noise.T) / 2 + curvature * _ROUGHNESS * self._total / n**2
            needed = np.sqrt(4 * np.log(n) * max(last.excess, 1) * noise) / curvature
            free = loops | (S > 0) | (allowed & (descent > needed * curvature))
            moved = S + _newton_step(fit, descent * free, free / curvature) / (1 + n_failures)
            strongest = np.where(loops, 0, moved).max(axis=1)
            needed = np.minimum(needed, 0.8 * np.minimum(strongest[:, None], strongest))
            moved *= loops | (moved > needed)
            if not np.triu(moved, 1).any():
                break
            fit = self._filtered(moved)
            last = self._judged(fit, is_even)
            gain, best = best.score - last.score, min(best, last, key=lambda each: each.score)
            n_failures += gain <= 0
            is_settled = gain < 0.05 * self.freedom and (best.fits or gain > 0)
            if is_settled or n_failures > 2 or budget.seconds_left <= 0:
                break
        return best

    def _filtered(self, S: Array) -> _Filtered:
        values, U = np.linalg.eigh(S)
        radius = np.abs(values).max()
        values, rotated = values / radius, U.T @ self._matrix @ U
        width = np.ptp(values) / 2
        x, degree = (values - values[0]) / width - 1, min(_MOST_DEGREE, len(S) // 2 + 1)
        basis = np.cos(np.arccos(np.clip(x, -1, 1))[:, None] * np.arange(degree + 1))
        # A light penalty on the high degrees keeps h from oscillating between eigenvalues.
        penalty = np.diag(1e-6 * np.arange(degree + 1) ** 4)
        solver = np.linalg.solve(basis.T @ basis + penalty, basis.T)
        coefficients = solver @ rotated.diagonal()
        h, derivative = basis @ coefficients, basis[:, :-1] @ chebyshev.chebder(coefficients)
        differences = _divided_differences(values, h, derivative / width)
        return _Filtered(
            S / radius, U, rotated - np.diag(h), differences, basis @ solver, values, h
        )

    def _judged(self, fit: _Filtered, is_even: bool) -> Candidate:
        n, squares = len(fit.U), float(np.vdot(fit.residual, fit.residual))
        excess = squares / self._chance
        # Beyond sampling error, the size of the noise is itself estimated from the residual.
        deviance = self.freedom * (excess if excess < 1 else 1 + np.log(excess))
        score = deviance + np.log(n * (n + 1) / 2) * np.count_nonzero(np.triu(fit.shift))
        # Of graphs that share their eigenvectors, that with the simplest filter is the likeliest.
        # The total variation of the gains, over their range, is 1 for a monotone filter.
        curves = [fit.gains[np.abs(fit.eigenvalues).argsort()]] + [fit.gains] * (not is_even)
        variation = max(np.abs(np.diff(curves)).sum(axis=1).min() / (np.ptp(fit.gains) or 1.0), 1.0)
        score += 4 * n * np.log(variation)
        unexplained = max(squares - self._chance, 0) / (self._total or 1.0)
        return Candidate(float(score), fit.shift, excess, unexplained, variation < 1.5)


def _newton_step(fit: _Filtered, descent: Array, preconditioner: Array) -> Array:
    """Run conjugate gradients on the pairs at which ``preconditioner`` is not 0."""
    return conjugate_gradient(
        lambda direction: fit.adjoint(fit.response(direction)),
        descent,
        lambda residual: preconditioner * residual,
        max_steps=_CG_STEPS,
        rtol=0.1,
    )


def _divided_differences(x: Array, y: Array, derivative: Array) -> Array:
    """Return (y[a] - y[b]) / (x[a] - x[b]), or the derivative where x[a] and x[b] are equal."""
    apart = x[:, None] - x
    is_tied = np.abs(apart) < 1e-7
    return np.where(is_tied, derivative, (y[:, None] - y) / np.where(is_tied, 1, apart))
