"""Dictionaries whose atoms are kernels of a Laplacian, each centred on every node in turn."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..arrays import Array


class Kernels(ABC):
    """A few functions of the eigenvalues of one kind of Laplacian."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def gains(self, values: Array) -> tuple[Array, Array]:
        """Return the kernels and their derivatives at the eigenvalues, one row per kernel."""

    @abstractmethod
    def laplacian(self, adjacency: Array) -> Array: ...

    @abstractmethod
    def pull_back(self, adjacency: Array, gradient: Array) -> Array:
        """Apply the chain rule, from a gradient in the Laplacian to one in the adjacency."""

    def synthesize(self, adjacency: Array, codes: Array) -> Array:
        """Return the signals, from codes of shape (signals, kernels, nodes)."""
        values, vectors = np.linalg.eigh(self.laplacian(adjacency))
        # One product of matrices is far quicker than a stack of small ones.
        spectra = (codes.reshape(-1, len(values)) @ vectors).reshape(codes.shape)
        return (spectra * self.gains(values)[0]).sum(axis=1) @ vectors.T


@dataclass(frozen=True, eq=False)
class HeatKernels(Kernels):
    """exp(-tau L) for each of ``taus``."""

    taus: Array

    def __len__(self) -> int:
        return len(self.taus)

    def gains(self, values: Array) -> tuple[Array, Array]:
        gains = np.exp(-np.outer(self.taus, np.maximum(values, 0.0)))
        return gains, -self.taus[:, None] * gains

    def laplacian(self, adjacency: Array) -> Array:
        return np.diag(adjacency.sum(axis=1)) - adjacency

    def pull_back(self, adjacency: Array, gradient: Array) -> Array:
        return gradient.diagonal()[:, None] - gradient


@dataclass(frozen=True, eq=False)
class PolynomialKernels(Kernels):
    """Polynomials of the normalised Laplacian: each row of ``coefficients``, from the constant up.

    An isolated node keeps its 1 on that Laplacian's diagonal.
    """

    coefficients: Array

    def __len__(self) -> int:
        return len(self.coefficients)

    def gains(self, values: Array) -> tuple[Array, Array]:
        degrees = np.arange(self.coefficients.shape[1])
        powers = values ** degrees[:, None]
        return self.coefficients @ powers, (self.coefficients * degrees)[:, 1:] @ powers[:-1]

    def laplacian(self, adjacency: Array) -> Array:
        scales = _inverse_roots(adjacency)
        return np.eye(len(adjacency)) - adjacency * np.outer(scales, scales)

    def pull_back(self, adjacency: Array, gradient: Array) -> Array:
        scales = _inverse_roots(adjacency)
        direct = gradient * np.outer(scales, scales)
        through_degrees = (direct * adjacency).sum(axis=1) * scales**2
        return through_degrees[:, None] - direct


def _inverse_roots(adjacency: Array) -> Array:
    degrees = adjacency.sum(axis=1)
    return np.where(degrees > 0, degrees, np.inf) ** -0.5
