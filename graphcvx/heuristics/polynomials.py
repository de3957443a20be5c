"""The polynomials of a causal graph process, given its graph."""

from __future__ import annotations

import numpy as np

from ..arrays import Array


def fit_polynomials(covariance: Array, penalty: float | None, W: Array) -> Array:
    """Return c[s - 1, j], the coefficient of the j-th power of W at lag s, by a lasso.

    ``covariance`` is of the nodes at each lag, and then at the present. A penalty of None gives
    least squares with W rescaled too, which undoes the shrinkage from W's own penalty.
    """
    n, order = len(W), len(covariance) // len(W) - 1
    blocks, powers = covariance.reshape(order + 1, n, order + 1, n), [np.eye(n), W]
    table = np.zeros((order, order + 1))
    table[0, 1] = 1.0
    if order == 1:
        return table
    for _ in range(1, order):
        powers.append(powers[-1] @ W)
    places = [(0, 1)] + [(s, j) for s in range(1, order) for j in range(s + 2)]
    gram, cross = np.empty((len(places),) * 2), np.empty(len(places))
    for a, (s, j) in enumerate(places):
        seen = blocks[:, :, s] @ powers[j]  # the covariances of all lags with this feature
        gram[a] = [np.vdot(powers[k], seen[r]) for r, k in places]
        cross[a] = np.trace(seen[order])
    if penalty is not None:
        places, gram, cross = places[1:], gram[1:, 1:], cross[1:] - gram[0, 1:]
    scales = np.sqrt(np.diag(gram)) + 1e-150
    gram, cross = gram / scales / scales[:, None], cross / scales
    fit: Array = np.zeros(len(places))
    if penalty:
        from ..solvers.regression.lasso_jit import lasso

        penalties, tol = penalty / scales, 1e-10 * np.abs(cross).max()
        lasso(gram, cross, penalties, penalties, tol, fit, np.empty_like(fit))
    else:
        fit = np.linalg.lstsq(gram, cross, rcond=1e-12)[0]
    table[tuple(np.transpose(places))] = fit / scales
    table /= (table[0, 1] or 1.0) ** np.arange(order + 1)
    table[0, 1] = 1.0
    return table
