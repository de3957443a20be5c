"""The two factors of a covariance whose eigenvectors are Kronecker products.

The covariance has the shape (layers, nodes, layers, nodes). Each function returns the basis on the
layers, then that on the nodes.
"""

from __future__ import annotations

import numpy as np

from ...algebra.support import Array

Bases = tuple[Array, Array]

_MOST_STEPS = 200
_FLOOR = 1e-12  # of the mean variance; below it lies round-off


def nearest_kronecker(C: Array) -> Bases:
    """Split each eigenvector into its nearest Kronecker product, and pick the best that differ."""
    values, vectors = np.linalg.eigh(flattened(C))
    # The null space's vectors are arbitrary.
    vectors = vectors[:, values > _FLOOR * values.mean()]
    layers, nodes, quality = split(vectors.T.reshape(-1, *C.shape[:2]))
    return _pivoted_basis(layers, quality), _pivoted_basis(nodes, quality)


def unfolded(C: Array) -> Bases:
    """Return the eigenvectors of the two partial traces."""
    layers, nodes = partial_traces(C)
    return np.linalg.eigh(layers)[1], np.linalg.eigh(nodes)[1]


def flattened(C: Array) -> Array:
    return C.reshape(C.shape[0] * C.shape[1], -1)


def partial_traces(C: Array) -> Bases:
    return np.einsum("aibi->ab", C), np.einsum("aiaj->ij", C)


def split(tables: Array) -> tuple[Array, Array, Array]:
    """Return each table's leading left and right singular vector, and its squared value."""
    left, values, right = np.linalg.svd(tables, full_matrices=False)
    return left[..., 0], right[..., 0, :], values[..., 0] ** 2


def most_one_signed(vectors: Array) -> Array:
    """Return the column that is nearest to having one sign, flipped to a positive sum."""
    parts = [np.linalg.norm(np.maximum(sign * vectors, 0), axis=0) for sign in (1, -1)]
    best = vectors[:, np.minimum(*parts).argmin()]
    return best if best.sum() >= 0 else -best


def variances(C: Array, bases: Bases) -> Array:
    """Return the variance along each product of two basis vectors, one row per layer vector."""
    blocks = bases[1].T @ _blocks(C, bases[0]) @ bases[1]
    return np.maximum(np.einsum("aii->ai", blocks), 0.0)


def refined(C: Array, bases: Bases, ridge: float) -> Bases:
    """Rotate the bases towards the Gaussian maximum likelihood of such a covariance.

    With one basis fixed, the other is the common principal components (Flury, 1984) of a stack of
    covariances. So each vector is estimated from all the eigenvectors that hold it, and a tie
    harms only if it recurs in every one. ``ridge`` is added, as a share of the mean variance.
    """
    layers, nodes = bases
    C = C / (flattened(C).diagonal().mean())
    swapped, ridge = np.ascontiguousarray(C.transpose(1, 0, 3, 2)), max(ridge, _FLOOR)
    for _ in range(3):
        layers = _common_components(_blocks(swapped, nodes), layers, ridge)
        nodes = _common_components(_blocks(C, layers), nodes, ridge)
    return layers, nodes


def _blocks(C: Array, layers: Array) -> Array:
    """Return the covariance among the nodes, for each mixture of the layers."""
    return np.einsum("kibj,bk->kij", np.tensordot(layers, C, (0, 0)), layers)


def _pivoted_basis(candidates: Array, quality: Array) -> Array:
    """Gram-Schmidt that takes next the candidate with the most to add, weighted by its quality."""
    residuals, basis = candidates * np.sqrt(quality)[:, None], []
    for _ in range(min(residuals.shape)):
        best = residuals[np.einsum("ki,ki->k", residuals, residuals).argmax()]
        if (length := np.linalg.norm(best)) < 1e-8:
            break
        basis.append(best / length)
        residuals = residuals - np.outer(residuals @ basis[-1], basis[-1])
    return np.linalg.qr(np.transpose(basis), mode="complete")[0]


def _common_components(stack: Array, basis: Array, ridge: float) -> Array:
    """Minimise the sum of the logarithms of the variances along an orthonormal basis."""
    identity = np.eye(len(basis))
    stack = stack + ridge * identity

    def seen_from(basis: Array) -> tuple[Array, Array, float]:
        rotated = basis.T @ stack @ basis
        spreads = np.maximum(np.einsum("aii->ai", rotated), ridge)
        return rotated, spreads, float(np.log(spreads).sum())

    rotated, spreads, cost = seen_from(basis)
    for _ in range(_MOST_STEPS):
        # Each pair of vectors turns by the angle that would be best if no other pair turned.
        contrast = 1 / spreads[:, None, :] - 1 / spreads[:, :, None]
        slope = np.einsum("aij,aij->ij", rotated, contrast)
        curvature = np.einsum("aij,aij->ij", spreads[:, :, None] - spreads[:, None, :], contrast)
        angles = np.arctan2(-2 * slope, curvature + _FLOOR) / 2
        if np.abs(angles).max() < 1e-12:
            break
        for share in 0.5 ** np.arange(8):
            turn = share / 2 * angles
            trial = basis @ np.linalg.solve(identity - turn, identity + turn)
            if (seen := seen_from(trial))[2] < cost:
                break
        else:
            break
        basis, (rotated, spreads, cost) = trial, seen
    return basis
