"""Conjugate gradients for a diagonally dominant matrix with one entry per pair."""

from __future__ import annotations

from threading import Event

import numpy as np

from ...algebra.support import Array


class GraphSystem:
    """The matrix has ``diagonal``, ``values`` at the pairs, and perhaps a dense last row.

    The preconditioner is the diagonal plus a spanning forest of the heaviest pairs, which is
    solved exactly. Heavy pairs among light ones are what make such a system ill-conditioned.
    """

    def __init__(
        self, rows: Array, cols: Array, values: Array, diagonal: Array, border: Array | None = None
    ) -> None:
        from .kernels import choose_forest, factor_forest

        self._matrix, self._border = (rows, cols, values, diagonal), border
        n, sizes, pivots = diagonal.size, np.abs(values), diagonal.copy()
        # A pair is heavy if it outweighs what an end has on the diagonal beside its pairs.
        spare = diagonal - np.bincount(rows, sizes, n) - np.bincount(cols, sizes, n)
        heavy = np.flatnonzero(sizes > np.minimum(spare[rows], spare[cols]))
        heavy = heavy[np.argsort(-sizes[heavy])]
        in_forest = np.empty(heavy.size, bool)
        choose_forest(n, rows[heavy], cols[heavy], in_forest)
        forest = heavy[in_forest]
        self._forest = (*np.empty((2, forest.size), np.int64), np.empty(forest.size), pivots)
        factor_forest(rows[forest], cols[forest], values[forest], *self._forest)

    def solve(
        self,
        right: Array,
        allowed: Array,
        most_steps: int,
        guess: Array | None = None,
        stop: Event | None = None,
    ) -> Array:
        """Iterate until no residual exceeds its entry of ``allowed``, or ``stop`` is set."""
        from .kernels import precondition

        x = np.zeros(right.size) if guess is None else guess.copy()
        residual = right.copy() if guess is None else right - self._times(x)
        direction, product = np.zeros(x.size), np.inf
        for _ in range(most_steps):
            if not np.any(np.abs(residual) > allowed) or (stop and stop.is_set()):
                break
            image = residual.copy()
            precondition(*self._forest, image)
            before, product = product, np.einsum("i,i", residual, image)
            direction *= product / before
            direction += image
            image = self._times(direction)
            if not (curvature := np.einsum("i,i", direction, image)) > 0:
                break
            x += product / curvature * direction
            residual -= product / curvature * image
        return x

    def _times(self, x: Array) -> Array:
        from .kernels import multiply

        out = np.empty(x.size)
        multiply(*self._matrix, x, out)
        if self._border is not None:
            out[:-1] += x[-1] * self._border
            out[-1] += np.einsum("i,i", self._border, x[:-1])
        return out
