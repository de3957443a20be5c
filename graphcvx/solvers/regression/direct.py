"""Least squares for many nodes whose features are nearly the same."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...arrays import Array

_FEWEST_SHARED = 40  # with fewer features, a factor of a node's own is as quick


def least_squares(gram: Array, cross: Array, used: Array) -> Iterator[Array | None]:
    """Yield each row's fit on the features that it has ``used``, unless they are nearly dependent.

    The usual features are inverted once, and a row pays only for those that it lacks or adds.
    """
    from scipy.linalg.lapack import dpotri, dpotrs

    usual, inverse = 2 * used.sum(axis=0) > len(used), None
    is_shared = len(used) > 3 and usual.sum() >= _FEWEST_SHARED
    if is_shared and (factor := _factor(gram, usual, 1e-4)) is not None:  # an inverse loses digits
        upper = np.triu(dpotri(factor)[0])
        inverse = upper + np.triu(upper, 1).T
    for target, own in zip(cross, used, strict=True):
        beta = None
        if inverse is not None and 10 * np.count_nonzero(own != usual) < len(inverse):
            beta = _bordered(gram, inverse, usual, own, target)
        if beta is None and (factor := _factor(gram, own, 1e-11)) is not None:
            beta = np.zeros(own.size)
            beta[own] = dpotrs(factor, target[own])[0]
        yield beta


def _factor(gram: Array, used: Array, least: float) -> Array | None:
    """Factor some features, if each has the ``least`` share of variance that is its own."""
    from scipy.linalg.lapack import dpotrf

    factor, failed = dpotrf(gram[np.ix_(used, used)])
    return None if failed or (np.diag(factor) ** 2 < least * np.diag(gram)[used]).any() else factor


def _bordered(gram: Array, inverse: Array, usual: Array, own: Array, target: Array) -> Array | None:
    """Solve with more unknowns: the added features, and multipliers that hold the lacking at 0."""
    added, lacking = np.flatnonzero(own & ~usual), np.flatnonzero(~own[usual])
    border = np.zeros((added.size + lacking.size, len(inverse)))
    border[: added.size] = gram[added][:, usual]
    border[added.size + np.arange(lacking.size), lacking] = 1.0
    plain, images = inverse @ target[usual], border @ inverse
    corner, right = -border @ images.T, -border @ plain
    corner[: added.size, : added.size] += gram[np.ix_(added, added)]
    right[: added.size] += target[added]
    try:
        extra = np.linalg.solve(corner, right)
    except np.linalg.LinAlgError:
        return None
    beta = np.zeros(own.size)
    beta[usual], beta[added] = plain - extra @ images, extra[: added.size]
    beta[~own] = 0.0
    # Dependent features show as large terms that cancel.
    return beta if beta**2 @ np.diag(gram) <= 1e4 * (beta @ target) else None
