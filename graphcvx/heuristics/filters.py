"""A symmetric filter H from what went into it and what came out: C_k = H Sigma_k H.

Shafipour, Segarra, Marques and Mateos (2021). Covariances come stacked, one per experiment.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from ..arrays import Array
from ..runtime.budget import Budget

# A safe cap on the iterations of each method.
_MOST_STEPS = 500
# Both starts are refined for this many steps, before the better one is chosen.
_TRIAL_STEPS = 10


def from_pairs(inputs: Array, cross: Array) -> Array:
    """Return the symmetric H that minimises |X - U H|, given U'U and U'X."""
    return _sylvester(*np.linalg.eigh(inputs), cross)


def _sylvester(values: Array, vectors: Array, cross: Array) -> Array:
    """Solve A H + H A = cross + cross', given the eigenvalues and eigenvectors of A."""
    rotated = vectors.T @ (cross + cross.T) @ vectors
    return vectors @ (rotated / (values[:, None] + values)) @ vectors.T


def definite(inputs: Array, outputs: Array, budget: Budget, tol: float = 1e-14) -> Array:
    """Return the semidefinite H that minimises the sum of |N_k - R_k H R_k|^2.

    R_k is the square root of Sigma_k, and N_k that of R_k C_k R_k. The method is projected gradient
    descent with Nesterov's momentum.
    """
    roots = _power(inputs, 0.5)
    targets = roots @ _power(roots @ outputs @ roots, 0.5) @ roots
    # A congruence keeps the cone, and this one makes the curvature the identity for one experiment.
    white = _power(inputs.mean(axis=0), -0.5)
    inputs, target = white @ inputs @ white, white @ targets.mean(axis=0) @ white
    step = 1 / np.linalg.eigvalsh((inputs @ inputs).mean(axis=0))[-1]
    H = ahead = target
    for _ in _steps(10 * _MOST_STEPS, budget):
        before, gradient = H, (inputs @ ahead @ inputs).mean(axis=0) - target
        H = _power(ahead - step * gradient, 1.0)
        if np.linalg.norm(H - ahead) <= tol * len(H) * np.linalg.norm(H):
            break
        ahead = H + (1 - step**0.5) / (1 + step**0.5) * (H - before)
    return white @ H @ white


def indefinite(inputs: Array, outputs: Array, budget: Budget) -> Array:
    """Choose the signs of each experiment's eigenvalues so that their filters agree; average."""
    roots, (n_experiments, n, _) = _power(inputs, 0.5), inputs.shape
    values, vectors = np.linalg.eigh(roots @ outputs @ roots)
    # Every solution for one experiment is a sum of +-p p' over these p.
    p = np.hstack([*np.linalg.solve(roots, vectors * np.maximum(values, 0)[:, None] ** 0.25)])
    same = np.kron(np.eye(n_experiments), np.ones((n, n)))
    signs = _agreeing_signs((n_experiments * same - 1) * (p.T @ p) ** 2, budget)
    H = (p * signs) @ p.T / n_experiments
    return H if np.trace(H) >= 0 else -H


def likeliest(inputs: Array, outputs: Array, budget: Budget) -> Array:
    """Refine the definite and the indefinite estimate a little, and the better one to the end."""
    starts = definite(inputs, outputs, budget, 1e-5), indefinite(inputs, outputs, budget)
    trials = [_refined(H, inputs, outputs, _steps(_TRIAL_STEPS, budget)) for H in starts]
    better = min(trials, key=lambda fit: fit[1])[0]
    return _refined(better, inputs, outputs, _steps(_MOST_STEPS, budget))[0]


def _steps(most: int, budget: Budget) -> Iterator[int]:
    return takewhile(lambda step: budget.watch("filter", step / most), range(most))


def _refined(H: Array, inputs: Array, outputs: Array, steps: Iterator[int]) -> tuple[Array, float]:
    """Lower the summed squared Bures distances from H Sigma_k H to C_k; return H and that sum.

    Each is the least |C_k^(1/2) Q - H R_k|^2 over rotations Q, so Q and H are fitted in turn.
    Unlike a choice of signs, a rotation can separate eigenvectors that noise has mixed.
    """
    roots, targets, cost = _power(inputs, 0.5), _power(outputs, 0.5), np.inf
    pooled = np.linalg.eigh(inputs.sum(axis=0))
    for _ in steps:
        left, _, right = np.linalg.svd(targets @ H @ roots)
        turned = targets @ left @ right
        before, cost = cost, float(np.sum((turned - H @ roots) ** 2))
        if cost >= (1 - 1e-4) * before:
            break
        H = _sylvester(*pooled, (turned @ roots).sum(axis=0))
    return H, cost


def _agreeing_signs(G: Array, budget: Budget) -> Array:
    """Minimise b'G b over signs b, through the relaxation min tr(G Y), Y >= 0, diag Y = 1.

    This is the Burer-Monteiro method: Y is the Gram matrix of unit rows, of a rank at which local
    optima are global (Boumal, Voroninski and Bandeira, 2016).
    """
    from scipy.optimize import minimize

    G = G / G.diagonal().mean()
    sizes = np.sqrt(np.maximum(G.diagonal(), 1e-12))[:, None]
    rank = min(len(G), int(np.sqrt(2 * len(G))) + 1)
    values, vectors = np.linalg.eigh(G / sizes / sizes.T)
    start = vectors[:, :rank] * (max(values[0], 1e-15) / np.maximum(values[:rank], 1e-15))

    def unit_rows(flat: Array) -> tuple[Array, Array]:
        lengths = np.linalg.norm(flat.reshape(-1, rank), axis=1, keepdims=True) + 1e-300
        return flat.reshape(-1, rank) / lengths, lengths

    def cost(flat: Array) -> tuple[float, Array]:
        rows, lengths = unit_rows(flat)
        products = G @ rows
        along = (products * rows).sum(axis=1, keepdims=True)
        return along.sum(), (2 * (products - along * rows) / lengths).ravel()

    def check(_: Array) -> None:
        if not budget.watch("signs", 0.0):
            raise StopIteration

    # Scaling each row to its size equalises the curvatures, which preconditions L-BFGS.
    start = (unit_rows(start)[0] * sizes).ravel()
    options = {"maxiter": _MOST_STEPS}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", callback=check, options=options)
    leading = np.linalg.svd(unit_rows(found.x)[0], full_matrices=False)[0][:, 0]
    return np.where(leading >= 0, 1.0, -1.0)


def _power(matrices: Array, exponent: float) -> Array:
    """Raise the semidefinite part of each symmetric matrix to a power."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 0)[..., None, :] ** exponent) @ vectors.mT
