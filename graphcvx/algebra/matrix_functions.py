"""Functions of a symmetric matrix through its eigenvalues, and the gradients of their traces."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .functions import Function

#: Eigenvalues this close, relative to the largest, leave a divided difference only half its digits.
_CLOSE_EIGENVALUES = 1e-8
#: The derivative then takes its place, if it changes by at most this share between the two.
_STEADY_DERIVATIVE = 1e-4
#: The binary digits of a power that the CVXPY form keeps. Each costs a semidefinite cone.
_MOST_DIGITS = 24


def trace_gradient(
    values: Array, vectors: Array, rotated: Array, gains: Array, derivatives: Array
) -> Array:
    """Return the gradient in L of tr(M g(L)), by the formula of Daleckii and Krein.

    L has the eigenvalues ``values`` and eigenvectors U, ``rotated`` is U'MU, and ``gains`` and
    ``derivatives`` are g and g' at the eigenvalues. Leading axes stack terms, to be summed.
    """
    steps = values[:, None] - values
    rises = gains[..., None] - gains[..., None, :]
    # Between close eigenvalues the rise is lost to round-off, unless g' changes too.
    is_close = np.abs(steps) <= _CLOSE_EIGENVALUES * np.abs(values).max()
    curvatures = np.abs(derivatives[..., None] - derivatives[..., None, :])
    is_close = is_close & (curvatures <= _STEADY_DERIVATIVE * np.abs(derivatives)[..., None])
    means = (derivatives[..., None] + derivatives[..., None, :]) / 2
    quotients = np.where(is_close, means, rises / np.where(steps, steps, 1.0))
    return vectors @ (quotients * rotated).reshape(-1, *steps.shape).sum(axis=0) @ vectors.T


def laplacian_factor(points: Array) -> Array:
    """Return few signals that any Laplacian finds as smooth as these, given one row per node."""
    # L removes offsets, and only X'X matters, so a tall X can be replaced by its factor R.
    X = (points - points.mean(axis=0)).T
    return np.asarray(np.linalg.qr(X, mode="r")) if len(X) > len(points) else X


class Expansion(NamedTuple):
    """A local model of a ``SpectralTrace``: its value, gradient and approximate curvature.

    ``lift`` is the inner product of the gradient with the shift. Along a matrix B of rank one, the
    second derivative is about <root_curvature, B>**2 + bend * <X'X, B>.
    """

    value: float
    gradient: Array
    lift: float
    root_curvature: Array
    bend: float


@dataclass(frozen=True, eq=False)
class SpectralTrace(Function):
    """tr(X g(L) X') for a Laplacian L and a g that is 0 at 0. The rows of X sum to 0."""

    X: Array

    @property
    @abstractmethod
    def order(self) -> float:
        """The power at which g leaves 0."""

    @abstractmethod
    def gains(self, values: Array) -> tuple[Array, Array]:
        """Return g and its derivative at non-negative eigenvalues."""

    def value(self, x: Array) -> float:
        values, vectors = _spectrum(x)
        return float(np.square(self.X @ vectors).sum(axis=0) @ self.gains(values)[0])

    def expansion(self, x: Array, shift: float, most: float = np.inf) -> Expansion:
        """Expand about ``x + shift * I``. A positive shift keeps the curvature finite.

        Outlying nodes give a few eigenvectors a vast energy. Those above ``most`` are shifted less.
        """
        values, vectors = _spectrum(x)
        k = np.count_nonzero(values == 0)
        if np.square(between := self.X @ vectors[:, :k]).sum() > most:
            vectors[:, :k] = vectors[:, :k] @ np.linalg.svd(between)[2].T
        rotated = (spectra := self.X @ vectors).T @ spectra
        energies = rotated.diagonal()
        shifts = shift / np.maximum(energies / most, 1.0) ** (1 / self.order)
        gains, derivatives = self.gains(values := values + shifts)
        gradient = trace_gradient(values, vectors, rotated, gains, derivatives)
        curvatures, usual = derivatives / values, float(derivatives.sum() / values.sum())
        excess = np.maximum(curvatures - 2 * usual, 0.0)
        root_curvature = (vectors * np.sqrt(energies * excess / 2)) @ vectors.T
        lift = float(shifts * derivatives @ energies)
        return Expansion(float(energies @ gains), gradient, lift, root_curvature, usual)

    def unit(self, typical: Array) -> Any:
        return float(np.abs(typical).max()) or 1.0

    def cone_order(self, n: int) -> int:
        return 2 * n

    def _normalised(self) -> tuple[float, Array]:
        """Return the energy of X, and X without it: the cones then do not see the data's unit."""
        energy = float(np.vdot(self.X, self.X)) or 1.0
        return energy, self.X / np.sqrt(energy)


@dataclass(frozen=True, eq=False)
class PowerTrace(SpectralTrace):
    """The case g(x) = x**s, which is convex for s from 1 to 2 only."""

    s: float

    @property
    def order(self) -> float:
        return self.s

    @property
    def is_convex(self) -> bool:  # type: ignore[override]
        return 1 <= self.s <= 2

    def gains(self, values: Array) -> tuple[Array, Array]:
        gains = values**self.s
        return gains, self.s * gains / np.where(values > 0, values, 1.0)

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        energy, X = self._normalised()
        if self.s == 2:
            return energy * cp.sum_squares(X @ x)
        # L**s is L inv(L**(2 - s)) L. Adding 11'/n, unseen by X, gives the cones an interior.
        definite = x + 1 / x.shape[0]
        root, cones = _below_power(definite, 2 - self.s)
        return [energy * cp.matrix_frac(x @ X.T, root), *cones]

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        return PowerTrace(self.X * unit ** (self.s / 2), self.s).to_cvxpy(x)

    def cone_order(self, n: int) -> int:
        return 0 if self.s == 2 else 2 * n


@dataclass(frozen=True, eq=False)
class ResolventTrace(SpectralTrace):
    """The case g(x) = 1 / (1 + gamma x) + gamma x - 1."""

    gamma: float
    order = 2.0

    def gains(self, values: Array) -> tuple[Array, Array]:
        t = self.gamma * values
        return t**2 / (1 + t), self.gamma * t * (2 + t) / (1 + t) ** 2

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        energy, X = self._normalised()
        shifted = np.eye(x.shape[0]) + self.gamma * x
        return energy * self.gamma**2 * cp.matrix_frac(x @ X.T, shifted)


def _spectrum(laplacian: Array) -> tuple[Array, Array]:
    """Return the eigenvectors, with exact zeros among the eigenvalues: roots magnify round-off."""
    values, vectors = np.linalg.eigh(laplacian)
    return values * (values > len(values) * np.finfo(float).eps * values[-1]), vectors


def _below_power(x: Any, power: float) -> tuple[Any, list[Any]]:
    """Return a matrix, and cones that keep it below ``x**power`` for a power from 0 to 1.

    x**t is the geometric mean of x**(2t) and I, or of x**(2t - 1) and x. For a fraction, the
    doubling ends or returns to an earlier power (Sagnol, 2013); else it is cut at 24 binary digits.
    """
    import cvxpy as cp

    identity, cones = np.eye(x.shape[0]), []
    known = {Fraction(0): identity, Fraction(1): x}

    def below(t: Fraction) -> Any:
        if t not in known and len(known) < 2 + _MOST_DIGITS:
            known[t] = mean = cp.Variable(x.shape, symmetric=True)
            first, second = (x, below(2 * t - 1)) if 2 * t >= 1 else (identity, below(2 * t))
            cones.append(cp.bmat([[first, mean], [mean, second]]) >> 0)
        return known.get(t, identity)

    return below(Fraction(power).limit_denominator(2**_MOST_DIGITS)), cones


@dataclass(frozen=True, eq=False)
class InverseTrace(Function):
    """tr(X' inv(x) X), for a positive definite x."""

    X: Array

    def value(self, x: Array) -> float:
        from scipy.linalg import solve_triangular

        try:
            factor = np.linalg.cholesky((x + x.T) / 2)
        except np.linalg.LinAlgError:
            return np.inf
        return float(np.square(solve_triangular(factor, self.X, lower=True)).sum())

    def gradient(self, x: Array) -> Array:
        solved = np.linalg.solve((x + x.T) / 2, self.X)
        return -solved @ solved.T

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.matrix_frac(self.X, x)

    def cone_order(self, n: int) -> int:
        return sum(self.X.shape)
