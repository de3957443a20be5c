"""Squared distances between the nodes' data, computed on demand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.pairdata import PairData
from ..algebra.support import Array, Support

# Below this share of the two squared norms, a distance from a Gram matrix has lost too many digits.
_TRUSTED = 1e-5


@dataclass(frozen=True, eq=False)
class Distances(PairData):
    """||x_i - x_j||**2 for the rows of ``points``, a dense or sparse matrix.

    With ``gaps``, a pair uses the samples that both nodes have, scaled up to the full count.
    """

    points: Any
    gaps: bool = False

    def at(self, support: Support) -> Array:
        if self not in support.memo:
            most_pairs = len(support) > support.n**2 / 16 and self.points.shape[1] > 16
            compute = self._from_gram if most_pairs else self._from_differences
            support.memo[self] = compute(*support.pairs)
        return support.memo[self]

    def extent(self) -> tuple[float, float]:
        return 0.0, np.inf

    def _from_differences(self, rows: Array, cols: Array) -> Array:
        from .kernels import squared_distances

        out = np.empty(rows.size)
        if not sparse.issparse(self.points):
            squared_distances(self.points, rows, cols, self.gaps, out)
            return out
        step = 1 + 2**22 * self.points.shape[0] // (self.points.nnz + 1)
        for start in range(0, rows.size, step):
            part = slice(start, start + step)
            out[part] = (self.points[rows[part]] - self.points[cols[part]]).power(2).sum(axis=1)
        return out

    def _from_gram(self, rows: Array, cols: Array) -> Array:
        points = self.points
        if self.gaps:
            seen = np.isfinite(points).astype(float)
            centre = np.nansum(points, axis=0, dtype=float) / np.maximum(seen.sum(axis=0), 1)
            points = np.nan_to_num(points - centre)
            share = (seen @ seen.T)[rows, cols] / points.shape[1]
            squares = points**2 @ seen.T
            norms = (squares[rows, cols] + squares[cols, rows]) / share
            products = (points @ points.T)[rows, cols] / share
        else:
            if sparse.issparse(points):
                gram = (points @ points.T).toarray()
            else:
                points = points - points.mean(axis=0, dtype=float)
                gram = points @ points.T
            squares = gram.diagonal().copy()
            norms, products = squares[rows] + squares[cols], gram[rows, cols]
        distances = norms - 2 * products
        doubtful = np.flatnonzero(distances < _TRUSTED * norms)
        distances[doubtful] = self._from_differences(rows[doubtful], cols[doubtful])
        return distances
