"""The likelihood near one point: its derivatives, and a Newton step from there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...algebra.separable import Separable
from ...algebra.support import Support
from ...arrays import Array
from ...runtime.budget import Budget
from ...runtime.threads import for_slices
from .envelope import Envelope
from .moves import bounded_moves, improved
from .program import LikelihoodProgram


@dataclass(frozen=True)
class Shape:
    """S is -W off the diagonal. On it are ``n_loops`` unknowns, plus the degrees if a Laplacian."""

    covariance: Array
    is_laplacian: bool
    #: None for a combinatorial Laplacian, one for a shared ridge, or one per node.
    n_loops: int

    @classmethod
    def of(cls, problem: LikelihoodProgram) -> Shape:
        loops = problem.self_loops
        n_loops = (
            0 if problem.is_combinatorial else 1 if loops and loops.ridge else problem.support.n
        )
        return cls(problem.covariance, problem.is_combinatorial or loops is not None, n_loops)

    @property
    def least_loop(self) -> float:
        return 0.0 if self.is_laplacian else -np.inf

    def diagonal(self, pairs: Support, weights: Array, loops: Array) -> Array:
        degrees = pairs.node_sums(weights) if self.is_laplacian else np.zeros(pairs.n)
        return degrees + loops if self.n_loops else degrees

    def pulled_back(self, pairs: Support, off: Array, on: Array) -> tuple[Array, Array]:
        """Turn a gradient by the entries of S into those by the weights and the loops."""
        rows, cols = pairs.pairs
        by_weights = on[rows] + on[cols] - 2 * off if self.is_laplacian else -2 * off
        return by_weights, on if self.n_loops > 1 else np.full(self.n_loops, on.sum())


@dataclass(frozen=True)
class LocalModel:
    """A definite S, with its inverse and the value of the likelihood."""

    shape: Shape
    pairs: Support
    weights: Array
    loops: Array
    precision: Array
    factor: Array
    value: float

    @classmethod
    def at(cls, shape: Shape, pairs: Support, weights: Array, loops: Array) -> LocalModel | None:
        """Return None where S is not definite."""
        from scipy.linalg.lapack import dpotrf

        rows, cols = pairs.pairs
        S = np.diag(shape.diagonal(pairs, weights, loops))
        S[rows, cols] = S[cols, rows] = -weights
        # Adding a multiple of 11' makes a connected Laplacian definite, and changes no difference.
        lift = 0.0 if shape.n_loops else np.median(np.diag(S))
        factor, failure = dpotrf((S + lift / len(S)).T if lift else S.T, lower=True)
        # Round-off lets a Laplacian that has lost its loops, or its connection, pass as definite.
        least = 1e-12 * np.diag(S) if shape.n_loops else 1e-13 * np.diag(S).min()
        if failure or (shape.is_laplacian and (np.diag(factor) ** 2 < least).any()):
            return None
        log_det = 2 * np.log(np.diag(factor)).sum() - np.log(lift or 1.0)
        return cls(shape, pairs, weights, loops, S, factor, np.vdot(shape.covariance, S) - log_det)

    def on(self, pairs: Support, weights: Array) -> LocalModel:
        """Return the same point, written on other pairs."""
        moved = replace(self, pairs=pairs, weights=weights)
        vars(moved)["inverse"] = self.inverse
        return moved

    @property
    def diagonal(self) -> Array:
        return np.diag(self.precision).copy()

    @cached_property
    def inverse(self) -> Array:
        from scipy.linalg.lapack import dpotri

        half = dpotri(self.factor, lower=True)[0]
        inverse = np.ascontiguousarray(half + half.T)
        np.fill_diagonal(inverse, np.diag(half))
        return inverse

    def derivatives(self, pairs: Support) -> tuple[Array, Array]:
        """Return the likelihood's slope and curvature in each weight."""
        C, (rows, cols) = self.shape.covariance, pairs.pairs
        off, on = self.inverse.take(pairs.keys), np.diag(self.inverse)
        slopes = self.shape.pulled_back(pairs, C.take(pairs.keys) - off, np.diag(C) - on)[0]
        if self.shape.is_laplacian:
            return slopes, np.maximum(on[rows] + on[cols] - 2 * off, 1e-16 * on.max()) ** 2
        return slopes, 2 * (on[rows] * on[cols] + off**2)

    def loop_derivatives(self) -> tuple[Array, Array]:
        on, count = np.diag(self.inverse), self.shape.n_loops
        slopes = np.diag(self.shape.covariance) - on
        if count > 1:
            return slopes, on**2
        return np.full(count, slopes.sum()), np.full(count, np.vdot(self.inverse, self.inverse))

    def step(
        self,
        edge: Separable,
        envelope: Envelope,
        slopes: Array,
        curvatures: Array,
        residual: float,
        budget: Budget,
    ) -> LocalModel | None:
        """Take a projected Newton step, halved until it lowers the objective; None if none does."""
        size, (loop_slopes, loop_curvatures) = len(self.pairs), self.loop_derivatives()
        x, slopes = np.r_[self.weights, self.loops], np.r_[slopes, loop_slopes]
        curvatures, zeros = np.r_[curvatures, loop_curvatures], np.zeros(self.loops.size)
        least = self.loops / 10 if self.loops.size == 1 else zeros + self.shape.least_loop
        lower, upper = np.r_[edge.lower, least], np.r_[edge.upper, zeros + np.inf]

        def penalty(weights: Array) -> float:
            return edge.value(weights) + envelope.value(self.pairs, weights)

        def hessian(x: Array) -> Array:
            product = self._hessian(x)
            product[:size] += 2 * edge.quadratic * x[:size] + envelope.hessian(self.pairs, x[:size])
            return product

        def precondition(x: Array) -> Array:
            return x / curvatures if self.shape.is_laplacian else self._inverse_hessian(x)

        def solve(move: Array, is_held: Array) -> Array:
            return improved(move, ~is_held, slopes, hessian, precondition, residual, budget)

        before = penalty(self.weights)
        for move, halvings in bounded_moves(
            lower - x, upper - x, slopes, curvatures, residual, solve
        ):
            for length in 0.5 ** np.arange(halvings):
                y = np.clip(x + length * move, lower, upper)
                y = np.where(np.abs(y) < 1e-14 * np.abs(x), 0.0, y)
                if (gain := slopes @ (y - x)) >= 0:
                    continue
                model = LocalModel.at(self.shape, self.pairs, y[:size], y[size:])
                allowed = before + 1e-4 * gain + 1e-14 * (abs(before) + self.pairs.n)
                if model and self._rise_to(model) + penalty(y[:size]) <= allowed:
                    return model
        return None

    def _rise_to(self, other: LocalModel) -> float:
        """Return the change in the likelihood; from the slopes, where round-off would hide it."""
        # Between near copies the value is a small difference of large products.
        products = (self.shape.covariance.diagonal() + self.inverse.diagonal()) @ self.diagonal
        if abs(other.value - self.value) > 1e-14 * (products + 10 * abs(self.value)):
            return other.value - self.value
        move = np.r_[other.weights - self.weights, other.loops - self.loops]
        slopes = (np.r_[m.derivatives(m.pairs)[0], m.loop_derivatives()[0]] for m in (self, other))
        return float(sum(slopes) @ move / 2)

    def _hessian(self, x: Array) -> Array:
        weights, loops = x[: len(self.pairs)], x[len(self.pairs) :]
        entries = _sandwich(
            self.inverse, self.pairs, -weights, self.shape.diagonal(self.pairs, weights, loops)
        )
        return np.concatenate(self.shape.pulled_back(self.pairs, *entries))

    def _inverse_hessian(self, x: Array) -> Array:
        """Apply what would be the inverse if every pair were free."""
        size = len(self.pairs)
        off, on = _sandwich(self.precision, self.pairs, -x[:size] / 2, x[size:])
        return np.r_[-off, on]


def _sandwich(matrix: Array, pairs: Support, off: Array, on: Array) -> tuple[Array, Array]:
    """Return M D M at the pairs and on the diagonal, where D has ``off`` and ``on`` there."""
    from .matrices_jit import sandwich

    n, (rows, cols) = pairs.n, pairs.pairs
    if len(pairs) > n * n / 20:
        middle = np.diag(on)
        middle[rows, cols] = middle[cols, rows] = off
        product = matrix @ middle @ matrix
        return product.take(pairs.keys), np.diag(product)
    out = np.empty(len(pairs)), np.empty(n)
    step = n if n * len(pairs) < 10**6 else 128
    for_slices(
        lambda part: sandwich(matrix, rows, cols, off, on, part.start, part.stop, *out), n, step
    )
    return out
