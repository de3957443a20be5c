"""Losses of one regression per node, and the group penalty.

Column j of a loss's argument holds node j's coefficients.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .directed_views import group_lengths
from .functions import Function
from .support import Array
from .views import scatter

_EXACT_FIT = 1e-13  # the share of a variance below which a residual is round-off


@dataclass(frozen=True, eq=False)
class SquaredLoss(Function):
    """Half the summed variances of the residuals.

    ``covariance`` is of all series. The first ``n_features`` explain, and the nodes start at
    ``first_target``. By default each series is both a node and a feature.
    """

    covariance: Array
    n_features: int | None = None
    first_target: int = 0
    n_targets: int | None = None

    @cached_property
    def gram(self) -> Array:
        return np.ascontiguousarray(self.covariance[: self.n_features, : self.n_features])

    @cached_property
    def cross(self) -> Array:
        """Each node's covariances with the features, one row per node."""
        return np.ascontiguousarray(self.covariance[self._targets, : self.n_features])

    @cached_property
    def variances(self) -> Array:
        return np.diag(self.covariance)[self._targets]

    @property
    def _targets(self) -> slice:
        return slice(self.first_target, self.n_targets and self.first_target + self.n_targets)

    def residual_variances(self, x: Array) -> Array:
        rows = sparse.csr_array(x.T) if x.size > 1e5 + 30 * np.count_nonzero(x) else x.T
        explained = np.einsum("ij,ij->i", x.T, 2 * self.cross - rows @ self.gram)
        return np.maximum(self.variances - explained, 0.0)

    def noise(self, x: Array) -> Array:
        """Return the variance of each node's noise, which is never quite 0."""
        return self.residual_variances(x) + _EXACT_FIT * self.variances + 1e-300

    def value(self, x: Array) -> float:
        return float(self.residual_variances(x).sum() / 2)

    def deviance(self, x: Array) -> float:
        """Return minus twice the log-likelihood per sample, up to a constant."""
        return float(np.log(self.noise(x)).sum())

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        scales = np.sqrt(np.diag(self.covariance)) + 1e-300
        values, vectors = np.linalg.eigh(self.covariance / scales / scales[:, None])
        root = (vectors * np.sqrt(np.maximum(values, 0))).T * scales
        return cp.sum_squares(root[:, self._targets] - root[:, : self.n_features] @ x) / 2

    def prox(self, v: Array, step: float) -> Array:
        values, vectors = self._spectrum
        return (vectors / (1 + step * values)) @ (vectors.T @ (v + step * self.cross.T))

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self.gram)


@dataclass(frozen=True, eq=False, kw_only=True)
class InstrumentedLoss(SquaredLoss):
    """The squared loss of series that were projected on instruments, as in two-stage least squares.

    ``observed`` is the loss of the series as they were.
    """

    observed: SquaredLoss

    def noise(self, x: Array) -> Array:
        return self.observed.noise(x)

    def deviance(self, x: Array) -> float:
        """Return the Anderson-Rubin likelihood ratio: how much of the residuals is explained."""
        noise = self.noise(x)
        unexplained = np.maximum(noise - self.residual_variances(x), _EXACT_FIT * self.variances)
        return float(np.log(noise / unexplained).sum())


@dataclass(frozen=True, eq=False)
class LogisticLoss(Function):
    """The Ising pseudo-likelihood of ``spins``, per sample. The diagonal holds the fields."""

    spins: Array
    has_prox = False  # it has no closed form, and is too slow for a splitting

    def _margins(self, x: Array) -> Array:
        fields = np.diag(x)
        return 2 * self.spins * (self.spins @ (x - np.diag(fields)) + fields)

    def value(self, x: Array) -> float:
        return float(np.logaddexp(0, -self._margins(x)).sum() / len(self.spins))

    def deviance(self, x: Array) -> float:
        """Return minus twice the log-likelihood per sample."""
        return 2 * self.value(x)

    def gradient(self, x: Array) -> Array:
        pulls = self.spins * (np.tanh(self._margins(x) / 2) - 1) / len(self.spins)
        gradient = self.spins.T @ pulls
        np.fill_diagonal(gradient, pulls.sum(axis=0))
        return gradient

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        m, n = self.spins.shape
        fields = np.ones((m, 1)) @ cp.reshape(cp.diag(x), (1, n), order="C")
        sums = self.spins @ cp.multiply(1 - np.eye(n), x) + fields
        return cp.sum(cp.logistic(cp.multiply(-2 * self.spins, sums))) / m

    def prox(self, v: Array, step: float) -> Array:
        from scipy.optimize import minimize

        def cost(flat: Array) -> tuple[float, Array]:
            x = flat.reshape(v.shape)
            return step * self.value(x) + np.sum((x - v) ** 2) / 2, (
                step * self.gradient(x) + x - v
            ).ravel()

        options = {"ftol": 1e-15, "gtol": 1e-10}
        return minimize(cost, v.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(
            v.shape
        )


@dataclass(frozen=True, eq=False)
class GroupNorms(Function):
    """The weighted sum of the Euclidean norms of a vector's consecutive groups."""

    weights: Array
    widths: Array

    def value(self, x: Array) -> float:
        return float(self.weights @ group_lengths(x, self.widths))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        filled = np.arange(self.widths.max()) < self.widths[:, None]
        padded = scatter(filled.size, [np.flatnonzero(filled)], [1.0]) @ x
        return self.weights @ cp.norm(padded.reshape(filled.shape, order="C"), 2, axis=1)

    def prox(self, v: Array, step: float) -> Array:
        lengths = np.maximum(group_lengths(v, self.widths), 1e-300)
        return v * np.repeat(np.maximum(lengths - step * self.weights, 0) / lengths, self.widths)
