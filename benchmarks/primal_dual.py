"""The baseline on a mask: the primal-dual iteration of Kalofolias (2016), in NumPy."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh


def primal_dual(n, rows, cols, z, is_close_enough, most_steps=100_000):
    """Minimise 2 z'w - sum log d + ||w||^2, until ``is_close_enough(w)``."""
    pairs = np.arange(z.size)
    Q = sparse.csr_array(
        (np.ones(2 * z.size), (np.r_[rows, cols], np.r_[pairs, pairs])), (n, z.size)
    )
    Qt = Q.T.tocsr()
    step = 0.99 / (2 + np.sqrt(eigsh(Q @ Qt, 1, tol=1e-3, return_eigenvectors=False)[0]))
    w, v, shifted = np.zeros(z.size), np.zeros(n), 2 * step * z
    for done in range(1, most_steps):
        y = w - step * (2 * w + Qt @ v)
        y_bar = v + step * (Q @ w)
        p = np.maximum(0, y - shifted)
        p_bar = (y_bar - np.sqrt(y_bar**2 + 4 * step)) / 2
        w += p - y - step * (2 * p + Qt @ p_bar)
        v += p_bar - y_bar + step * (Q @ p)
        if done % 25 == 0 and is_close_enough(p):
            break
    return p
