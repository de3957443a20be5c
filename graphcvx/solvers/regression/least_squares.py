"""Least squares for many nodes whose features are nearly the same."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...arrays import Array

_MIN_SHARED_FEATURES = 40  # with fewer features, a factor of a node's own is as quick


def least_squares(gram: Array, cross: Array, used: Array) -> Iterator[Array | None]:
    """Yield each row's fit on the features that it has ``used``, unless they are nearly dependent.

    The Gram matrix of the features that most rows use is inverted once. Each row then solves a
    small bordered system, for the features that it lacks or adds.
    """
    from scipy.linalg.lapack import dpotri, dpotrs

    shared, inverse = 2 * used.sum(axis=0) > len(used), None
    is_shared = len(used) > 3 and shared.sum() >= _MIN_SHARED_FEATURES
    if is_shared and (factor := _factor(gram, shared, 1e-4)) is not None:  # an inverse loses digits
        upper = np.triu(dpotri(factor)[0])
        inverse = upper + np.triu(upper, 1).T
    for target, own in zip(cross, used, strict=True):
        beta = None
        if inverse is not None and 10 * np.count_nonzero(own != shared) < len(inverse):
            beta = _bordered(gram, inverse, shared, own, target)
        if beta is None and (factor := _factor(gram, own, 1e-11)) is not None:
            beta = np.zeros(own.size)
            beta[own] = dpotrs(factor, target[own])[0]
        yield beta


def _factor(gram: Array, used: Array, least: float) -> Array | None:
    """Return a Cholesky factor, if the others leave ``least`` of each feature unexplained."""
    from scipy.linalg.lapack import dpotrf

    factor, failed = dpotrf(gram[np.ix_(used, used)])
    return None if failed or (np.diag(factor) ** 2 < least * np.diag(gram)[used]).any() else factor


def _bordered(
    gram: Array, inverse: Array, shared: Array, own: Array, target: Array
) -> Array | None:
    """Solve with more unknowns: the added features, and multipliers that hold the lacking at 0."""
    added, lacking = np.flatnonzero(own & ~shared), np.flatnonzero(~own[shared])
    border = np.zeros((added.size + lacking.size, len(inverse)))
    border[: added.size] = gram[added][:, shared]
    border[added.size + np.arange(lacking.size), lacking] = 1.0
    plain, images = inverse @ target[shared], border @ inverse
    corner, right = -border @ images.T, -border @ plain
    corner[: added.size, : added.size] += gram[np.ix_(added, added)]
    right[: added.size] += target[added]
    try:
        extra = np.linalg.solve(corner, right)
    except np.linalg.LinAlgError:
        return None
    beta = np.zeros(own.size)
    beta[shared], beta[added] = plain - extra @ images, extra[: added.size]
    beta[~own] = 0.0
    # Dependent features show as large terms that cancel.
    return beta if beta**2 @ np.diag(gram) <= 1e4 * (beta @ target) else None
