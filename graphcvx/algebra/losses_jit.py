"""The compiled squared loss of sparse regressions."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..runtime.jit import vector_kernel


@vector_kernel
def explained_variances(gram: Array, cross: Array, betas: Array) -> Array:
    """Return 2 cross'b - b'Gb for each row b, in time that is quadratic in its non-zeros."""
    explained = np.zeros(len(betas))
    for j, beta in enumerate(betas):
        used = np.flatnonzero(beta).astype(np.uint64)
        for a in used:
            row, slack = gram[a], 2 * cross[j, a]
            for b in used:
                slack -= row[b] * beta[b]
            explained[j] += beta[a] * slack
    return explained
