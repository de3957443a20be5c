"""Losses of one regression per node. Column j of their argument holds node j's coefficients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .functions import Function
from .support import Array


@dataclass(frozen=True, eq=False)
class SquaredLoss(Function):
    """Half the summed variances of the residuals: tr((I - B)' C (I - B)) / 2."""

    covariance: Array

    def residual_variances(self, x: Array) -> Array:
        from scipy import sparse

        left = sparse.csr_array(np.eye(len(x)) - x.T)
        return left.multiply(left @ self.covariance).sum(axis=1)

    def value(self, x: Array) -> float:
        return float(self.residual_variances(x).sum() / 2)

    def deviance(self, x: Array) -> float:
        """Return minus twice the log-likelihood per sample, up to a constant."""
        return float(np.log(np.maximum(self.residual_variances(x), 1e-300)).sum())

    def gradient(self, x: Array) -> Array:
        """Return the gradient off the diagonal, which is fixed at 0."""
        gradient = self.covariance @ x - self.covariance
        np.fill_diagonal(gradient, 0.0)
        return gradient

    def gradient_unit(self) -> Array:
        roots = np.sqrt(np.diag(self.covariance))
        return np.outer(roots, roots)

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        values, vectors = np.linalg.eigh(self.covariance)
        root = (vectors * np.sqrt(np.maximum(values, 0))).T
        return cp.sum_squares(root - root @ x) / 2

    def prox(self, v: Array, step: float) -> Array:
        return np.linalg.solve(np.eye(len(v)) + step * self.covariance, v + step * self.covariance)


@dataclass(frozen=True, eq=False)
class LogisticLoss(Function):
    """The Ising pseudo-likelihood of ``spins``, per sample. The diagonal holds the fields."""

    spins: Array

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

    def gradient_unit(self) -> float:
        return 1.0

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
