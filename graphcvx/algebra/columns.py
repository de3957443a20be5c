"""Functions of each column of a matrix alone: here, of one pair's weights in all the graphs."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ..arrays import Array
from .functions import Function
from .views import multiply


@dataclass(frozen=True)
class OfColumns(Function):
    """A sum over the columns. Steps and bounds are numbers, or one per column."""

    #: A factor on each column's term, or one for all.
    factors: Any = field(default=1.0, kw_only=True, compare=False)
    #: Doubling a column multiplies its term by 2 to this power.
    degree: ClassVar[int] = 1

    @abstractmethod
    def prox_within(self, v: Array, step: Any, lower: Any, upper: Any) -> Array:
        """Return the prox of this function and of bounds on the entries together."""

    def _scaled(self, x: Any) -> Any:
        """Return the argument at which the plain sum has the value of this one."""
        if np.ndim(self.factors) == 0 and self.factors == 1:
            return x
        return multiply(np.broadcast_to(self.factors ** (1 / self.degree), x.shape), x)

    def prox(self, v: Array, step: Any) -> Array:
        return self.prox_within(v, step, -np.inf, np.inf)

    def unit(self, typical: Array) -> Any:
        return float(np.abs(typical).max(initial=0.0)) or 1.0

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        return unit**self.degree * self.to_cvxpy(x)


@dataclass(frozen=True)
class ColumnNorms(OfColumns):
    """The sum of the Euclidean norms of the columns: a group lasso penalty."""

    def value(self, x: Array) -> float:
        return float(np.linalg.norm(self._scaled(x), axis=0).sum())

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.sum(cp.norm(self._scaled(x), 2, axis=0))

    def prox_within(self, v: Array, step: Any, lower: Any, upper: Any) -> Array:
        step = step * self.factors
        if only_signs(lower) and only_signs(upper):
            v = v if np.all(np.isinf(lower) & np.isinf(upper)) else np.clip(v, lower, upper)
            lengths = np.sqrt(np.einsum("ij,ij->j", v, v))
            return v * (np.maximum(lengths - step, 0) / np.maximum(lengths, 1e-300))
        share = np.zeros(v.shape[1])  # of v that is left before clipping, found by bisection
        for bit in 0.5 ** np.arange(1, 50):
            more = share + bit
            lengths = np.linalg.norm(np.clip(more * v, lower, upper), axis=0)
            share = np.where((1 - more) * lengths > more * step, more, share)
        return np.clip(share * v, lower, upper)


class _OfDifferences(OfColumns):
    def growth(self, direction: Array) -> float:
        return float(np.ptp(direction, axis=0).any())


@dataclass(frozen=True)
class ColumnVariation(_OfDifferences):
    """The sum of the absolute differences within each column: of all pairs, or consecutive ones."""

    consecutive: bool

    def value(self, x: Array) -> float:
        x = self._scaled(x)
        if self.consecutive:
            return float(np.abs(np.diff(x, axis=0)).sum())
        below = np.arange(1, len(x))  # each step between sorted entries is crossed this often
        return float(below * (len(x) - below) @ np.diff(np.sort(x, axis=0), axis=0).sum(axis=1))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.sum(cp.abs(_differences(x.shape[0], self.consecutive) @ self._scaled(x)))

    def prox_within(self, v: Array, step: Any, lower: Any, upper: Any) -> Array:
        from .fusion_jit import fuse_all, fuse_consecutive

        fused, fuse = np.empty(v.shape), fuse_consecutive if self.consecutive else fuse_all
        fuse(np.ascontiguousarray(v), step * self.factors + np.zeros(v.shape[1]), fused)
        return np.clip(fused, lower, upper, out=fused)


@dataclass(frozen=True)
class ColumnSquares(_OfDifferences):
    """The sum of the squared differences within each column: of all pairs, or consecutive ones."""

    consecutive: bool
    degree = 2

    def value(self, x: Array) -> float:
        x = self._scaled(x)
        steps = np.diff(x, axis=0) if self.consecutive else np.sqrt(len(x)) * (x - x.mean(axis=0))
        return float(np.einsum("ij,ij", steps, steps))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.sum_squares(_differences(x.shape[0], self.consecutive) @ self._scaled(x))

    def prox_within(self, v: Array, step: Any, lower: Any, upper: Any) -> Array:
        from .fusion_jit import smooth

        smoothed, zeros = np.empty(v.shape), np.zeros(v.shape[1])
        settings = (2 * step * self.factors + zeros, lower + zeros, upper + zeros)
        smooth(np.ascontiguousarray(v), *settings, self.consecutive, smoothed)
        return smoothed


def only_signs(bounds: Any) -> bool:
    """Tell whether every bound is 0 or infinite."""
    return bool(np.all((bounds == 0) | np.isinf(bounds)))


def _differences(n: int, consecutive: bool) -> Any:
    """Return the sparse matrix that subtracts rows: each earlier one, or just the one before."""
    first, second = (np.arange(n - 1), np.arange(1, n)) if consecutive else np.triu_indices(n, 1)
    identity = sparse.eye_array(n, format="csr")
    return identity[second] - identity[first]
