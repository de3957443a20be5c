"""Shrinks a sparse definite matrix before a dense factorisation, whose cost is cubic."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..arrays import Array


def eliminated(matrix: Array) -> tuple[Array, float]:
    """Eliminate nodes of few neighbours. Return what is left, and the pivots' log det."""
    n, log_det, places = len(matrix), 0.0, np.flatnonzero(matrix != 0)
    if places.size > n * n / 40 or not np.diag(matrix).all():
        return matrix, log_det
    rows, cols = np.divmod(places, n)
    rest = sparse.csr_array((matrix[rows, cols], (rows, cols)), matrix.shape)
    while (n := rest.shape[0]) > 300 and rest.nnz < n * n / 40:
        if not (diagonal := rest.diagonal()).min() > 0:
            return matrix[:0, :0], -np.inf
        # Nodes that have fewer neighbours than any of theirs are not joined, so all go at once.
        ranks = np.diff(rest.indptr) + np.arange(n) * 0.618034 % 1
        is_taken = ranks == np.minimum.reduceat(ranks[rest.indices], rest.indptr[:-1])
        if is_taken.mean() < 0.02:
            break
        kept = rest[~is_taken]
        links, pivots = kept[:, is_taken], diagonal[is_taken]
        rest = kept[:, ~is_taken] - links @ sparse.diags_array(1 / pivots) @ links.T
        log_det += np.log(pivots).sum()
    return rest.toarray(), log_det
