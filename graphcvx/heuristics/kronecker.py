"""The two factors of a covariance whose eigenvectors are Kronecker products.

The covariance has the shape (layers, nodes, layers, nodes). Each function returns the basis on the
layers, then that on the nodes.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Array

Bases = tuple[Array, Array]

# A safe cap on the rotations of one basis.
_MOST_STEPS = 200
# A variance below this share of the mean is round-off.
_FLOOR = 1e-12


def nearest_kronecker(C: Array) -> tuple[Bases, Bases]:
    """Split each eigenvector into its nearest Kronecker product, and pick the best that differ.

    Also return the two factors of the eigenvector that is nearest to having one sign.
    """
    values, vectors = np.linalg.eigh(flattened(C))
    vectors = vectors[:, values > _FLOOR * values.mean()]  # those of the null space are arbitrary
    left, sizes, right = np.linalg.svd(vectors.T.reshape(-1, *C.shape[:2]), full_matrices=False)
    layers, nodes, central = left[:, :, 0], right[:, 0], _minority_sign_norm(vectors).argmin()
    bases = _pivoted_basis(layers * sizes[:, :1]), _pivoted_basis(nodes * sizes[:, :1])
    return bases, (_positive(layers[central]), _positive(nodes[central]))


def unfolded(C: Array) -> Bases:
    """Return the eigenvectors of the two partial traces."""
    layers, nodes = partial_traces(C)
    return np.linalg.eigh(layers)[1], np.linalg.eigh(nodes)[1]


def flattened(C: Array) -> Array:
    return C.reshape(C.shape[0] * C.shape[1], -1)


def partial_traces(C: Array) -> Bases:
    return np.einsum("aibi->ab", C), np.einsum("aiaj->ij", C)


def most_one_signed(vectors: Array) -> Array:
    """Return the column that is nearest to having one sign, flipped to a positive sum."""
    return _positive(vectors[:, _minority_sign_norm(vectors).argmin()])


def along_products(C: Array, bases: Bases, n_samples: int | None) -> tuple[Array, float]:
    """Return the variances along the products of the bases, and their mean squared correlation.

    The variances have one row per vector on the layers.
    """
    for basis in (*bases, *bases):
        C = np.tensordot(C, basis, (0, 0))
    rotated = flattened(C)
    variances = np.maximum(rotated.diagonal(), 0) + _ridge(C, n_samples)
    np.fill_diagonal(rotated, 0)
    squares = np.linalg.norm(rotated / np.sqrt(variances) / np.sqrt(variances)[:, None]) ** 2
    return variances.reshape(C.shape[:2]), float(squares / (rotated.size - len(rotated)))


def refined(C: Array, bases: Bases, n_samples: int | None) -> Bases:
    """Rotate the bases towards the Gaussian maximum likelihood of such a covariance.

    With one basis fixed, the other is the common principal components (Flury, 1984) of a stack of
    covariances. So each vector is estimated from all the eigenvectors that hold it, and a
    repeated eigenvalue harms only if it is repeated in every covariance of the stack.
    """
    layers, nodes = bases
    swapped, ridge = np.ascontiguousarray(C.transpose(1, 0, 3, 2)), _ridge(C, n_samples)
    negligible = 0.1 / n_samples if n_samples else 1e-12  # against a log-likelihood of all samples
    for _ in range(3):
        layers = _common_components(_blocks(swapped, nodes), layers, ridge, negligible)
        nodes = _common_components(_blocks(C, layers), nodes, ridge, negligible)
    return layers, nodes


def _ridge(C: Array, n_samples: int | None) -> float:
    """Return the variance below which a direction is not to be trusted."""
    mean = float(flattened(C).diagonal().mean())
    if n_samples is None:  # in an exact covariance, weak directions carry the most round-off
        return 1e-4 * mean
    # With few samples, a basis could turn to where the data does not vary at all.
    return (0.01 if n_samples <= 2 * max(C.shape) else _FLOOR) * mean


def _blocks(C: Array, layers: Array) -> Array:
    """Return the covariance among the nodes, for each mixture of the layers."""
    return np.einsum("kibj,bk->kij", np.tensordot(layers, C, (0, 0)), layers)


def _minority_sign_norm(vectors: Array) -> Array:
    return np.minimum(*(np.linalg.norm(np.maximum(sign * vectors, 0), axis=0) for sign in (1, -1)))


def _positive(vector: Array) -> Array:
    return vector if vector.sum() >= 0 else -vector


def _pivoted_basis(candidates: Array) -> Array:
    """Pivoted Gram-Schmidt on the rows: the one with the largest residual comes next."""
    residuals, basis = candidates, []
    for _ in range(min(residuals.shape)):
        best = residuals[np.einsum("ki,ki->k", residuals, residuals).argmax()]
        if (length := np.linalg.norm(best)) < 1e-8:
            break
        basis.append(best / length)
        residuals = residuals - np.outer(residuals @ basis[-1], basis[-1])
    return np.linalg.qr(np.transpose(basis), mode="complete")[0]


def _common_components(stack: Array, basis: Array, ridge: float, negligible: float) -> Array:
    """Minimise the sum of the logarithms of the variances along an orthonormal basis."""
    identity = np.eye(len(basis))
    stack = stack + ridge * identity

    def evaluated(basis: Array) -> tuple[Array, Array, float]:
        rotated = basis.T @ stack @ basis
        spreads = np.maximum(np.einsum("aii->ai", rotated), ridge)
        return rotated, spreads, float(np.log(spreads).sum())

    rotated, spreads, cost = evaluated(basis)
    for _ in range(_MOST_STEPS):
        # Each pair of vectors gets its Jacobi angle, which would be best if no other pair turned.
        # A Cayley transform applies them all at once, with a backtracking line search.
        contrast = 1 / spreads[:, None, :] - 1 / spreads[:, :, None]
        gradient = np.einsum("aij,aij->ij", rotated, contrast)
        curvature = np.einsum("aij,aij->ij", spreads[:, :, None] - spreads[:, None, :], contrast)
        angles = np.arctan2(gradient.T - gradient, curvature + _FLOOR) / 2
        for share in 0.5 ** np.arange(8):
            turn = share / 2 * angles
            trial = basis @ np.linalg.solve(identity - turn, identity + turn)
            # The last digits of the basis change the cost by less than its round-off.
            if (at_trial := evaluated(trial))[2] < cost or np.abs(angles).max() < 1e-5:
                break
        else:
            break
        before, basis, (rotated, spreads, cost) = cost, trial, at_trial
        if before - cost <= negligible:
            break
    return basis
