"""The state of the column sweep: a covariance within a box about the data's, and its lassos."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...algebra.space import DIAGONAL, Block, Point
from ...algebra.spectral import log_determinant
from ...algebra.support import Support, pair_keys
from ...algebra.views import edges
from ...arrays import Array
from ...runtime.budget import Budget

# Single precision saves memory traffic, which matters little while the matrix fits in the cache.
_MIN_NODES_FOR_SINGLE = 150


class Primal(NamedTuple):
    """The precision that a dual implies."""

    pairs: Support
    weights: Array
    diagonal: Array
    #: An estimate of the largest row of correlations in dual - inverse(precision).
    mismatch: float
    #: A lower bound on log det(precision @ dual), if the precision is definite.
    least_log_det: float


class Dual:
    """Each entry of ``matrix`` may lie ``box[0]`` below that of C, and ``box[1]`` above it."""

    def __init__(self, C: Array, box: tuple[Array, Array]) -> None:
        self._C, self._box, n, variances = C, box, len(C), np.diag(C)
        # A sweep is bound by memory, so it starts in single precision.
        is_single = (
            n >= _MIN_NODES_FOR_SINGLE and variances.min() > 1e-10 and variances.max() < 1e10
        )
        self.matrix = np.empty((n, n), np.float32 if is_single else float)
        self._lassos = np.zeros(n, np.int64), np.empty((n, n), np.uint32), np.empty((n, n))

    def resume(self, earlier: Array | None = None, point: Point | None = None) -> None:
        """Start at a definite matrix in the box; from an earlier solve, as far as that helps."""
        from .matrices_jit import feasible_start, pull_inside
        from .sweep_jit import store_regressions

        C, out, kept = self._C, self.matrix, 0.0
        self._lassos[0][:] = 0
        if earlier is not None and point is not None:
            pairs = point.space.supports[0].pairs
            store_regressions(*pairs, edges().apply(point), point[Block(DIAGONAL)], *self._lassos)
            if np.abs(np.diag(earlier) / np.diag(C) - 1).max() < 1e-6:
                kept = pull_inside(C, *self._box, earlier.astype(out.dtype, copy=False), out)
        if not kept > 0.3:
            feasible_start(C, *self._box, out)
        if not any(side.any() for side in self._box):  # without a penalty, the answer is known
            S, pairs = np.linalg.inv(C), Support.complete(len(C)).pairs
            store_regressions(*pairs, -S[pairs], np.diag(S).copy(), *self._lassos)
            self.matrix = C.copy()

    def use_double_precision(self) -> None:
        self.matrix = self.matrix.astype(float, copy=False)

    def sweep(self, tol: float, budget: Budget) -> float:
        """Return the largest change in a row of correlations; infinity if definiteness is lost."""
        from .sweep_jit import sweep

        n, change, given = len(self._C), 0.0, (self.matrix, self._C, *self._box)
        begin = 0
        while begin < n and change < np.inf and (not begin or budget.seconds_left > 0):
            # Keep each compiled call short, so that the time limit and Ctrl-C are obeyed.
            size = int(self._lassos[0].max()) if begin else max(int(self._lassos[0].max()), n // 8)
            end = min(begin + 8 + 8 * (2**22 // (n * (size + 8) + size**3)), n)
            change, begin = max(change, sweep(*given, begin, end, tol, *self._lassos)), end
        return change

    def restart_by_continuation(self, tol: float, budget: Budget) -> None:
        """Start again from large penalties and halve them, as tiny ones are ill-conditioned."""
        from .matrices_jit import pull_inside

        (below, above), C = self._box, self._C
        sizes = below[np.isfinite(below) & (below > 0)]
        shortfall = 1e-2 * np.trace(C) / len(C) / np.median(sizes) if sizes.size else 1.0
        stages = int(np.clip(np.log2(shortfall), 0, 40))
        self._box = below * 2.0**stages, above * 2.0**stages
        self.use_double_precision()
        self.resume()
        for _ in range(stages):
            if any(budget.seconds_left <= 0 or self.sweep(tol, budget) > 1e9 for _ in range(3)):
                self._box = below, above
                return self.resume()
            self._box = self._box[0] / 2, self._box[1] / 2
            pull_inside(C, *self._box, self.matrix.copy(), self.matrix)

    def primal(self) -> Primal:
        """Average the lassos into a symmetric precision, and compare it with the dual."""
        from .matrices_jit import move_inside
        from .sweep_jit import residual, store_regressions

        (counts, others, betas), W, n = self._lassos, self.matrix, len(self.matrix)
        move_inside(self._C, *self._box, W, W)
        ranks, rows = np.nonzero(np.arange(counts.max())[:, None] < counts)
        cols, betas, variances = others[ranks, rows], betas[ranks, rows], np.diag(self._C)
        unexplained = variances - np.bincount(rows, betas * W[rows, cols], n)
        diagonal = 1 / np.maximum(unexplained, 1e-14 * variances)
        keys, which = np.unique(pair_keys(n, rows, cols), return_inverse=True)
        pairs, weights = Support(n, keys), np.bincount(which, betas * diagonal[rows] / 2) + 0.0

        store_regressions(*pairs.pairs, weights, diagonal, *self._lassos)
        trace, square = residual(W, diagonal, _probes(n), images := np.empty((3, n)), *self._lassos)
        sds, norm = np.sqrt(variances), np.sqrt(square)
        errors = (images / sds).astype(W.dtype) @ W / sds
        # E has real eigenvalues x, and log(1 + x) >= x - x**2 / (2 - 2 |x|).
        least = trace - square / (2 - 2 * norm) if norm < 1 else -np.inf
        # Rounding leaves each entry of the dual this far outside the box, at most.
        sizes = diagonal @ variances + 2 * np.abs(weights * W[pairs.pairs]).sum()
        least -= float(np.finfo(W.dtype).eps) / 2 * sizes
        return Primal(pairs, weights, diagonal, np.sqrt((errors**2).mean(axis=0).max()), least)

    def log_determinant(self) -> float:
        """Factorise the dual, moved into the box in double precision."""
        from .matrices_jit import move_inside

        move_inside(self._C, *self._box, self.matrix, feasible := np.empty(self._C.shape))
        return log_determinant(feasible, overwrite=True)


@lru_cache(1)
def _probes(n: int) -> Array:
    """Return three random vectors, whose images estimate the norms of a matrix's rows."""
    return np.random.default_rng(0).standard_normal((3, n))
