"""A sparse diffusion matrix T from a sampled covariance, which is a mean of even powers of T.

The covariance gives the sizes of T's eigenvalues but not their signs, and sampling mixes the
eigenvectors of eigenvalues that are alike in size. Both are left to a search, which is not convex.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...algebra.strength import WEAK, above_noise, strong_edges
from ...algebra.support import Array
from ..base import Budget

# Levels of misfit. After a sound fit no other start is tried.
_EXACT, _SOUND, _POOR = 0.05, 0.17, 0.25
# For each start: the power of the variances that gives the sizes, the trust in the eigenvectors,
# and the length of a step.
_STARTS = ((0.5, 3.0, 0.35), (0.4, 3.0, 0.6), (0.6, 6.0, 0.35), (0.3, 2.0, 0.6))
_MOST_STEPS, _NEAR, _POLISHES = 100, 0.3, 5
# On fewer nodes wrong graphs come near too, so no search ends early. On more, time counts.
_FEW, _MANY = 25, 200


class Root(NamedTuple):
    """A sparse T of spectral radius 1, and the share of the dense estimate that it leaves out."""

    shift: Array
    misfit: float
    is_bipartite: bool = False

    @property
    def is_poor(self) -> bool:
        return self.misfit > (_SOUND if _is_dense(self.shift) else _POOR)


def sparse_root(variances: Array, V: Array, n_samples: int, budget: Budget) -> Root:
    """Return the best fit, given falling variances: a lazy diffusion, or one without loops."""
    n, variances = len(V), np.maximum(variances / variances[0], 1e-12)
    best, is_admissible = lazy_root(variances, V, n_samples)
    if _is_dense(best.shift):  # it fits whatever the graph is, as with a star, so others may try
        best, is_admissible = best._replace(misfit=max(best.misfit, _EXACT)), False
    apart = ((variances[:, None] - variances) / (variances[:, None] + variances)) ** 2
    apart *= n_samples / n
    signal = (variances - 0.9 * variances[-1]) / (1 - 0.9 * variances[-1])
    for power, trust, pace in () if is_admissible else _STARTS:
        dense = _search(V, signal**power, 1 / (1 + trust * apart), pace, budget)
        found = _polished(dense, V, 1 / (1 + 0.2 * apart))
        best = min(best, found, key=lambda root: root.misfit)
        if (best.misfit <= _SOUND and n > _FEW) or budget.seconds_left <= 0:
            break
    return best


def lazy_root(variances: Array, V: Array, n_samples: int) -> tuple[Root, bool]:
    """Take T - I as a multiple of the logarithm, as after many short steps.

    Also tell whether sampling explains the negative entries of that.
    """
    raised = variances + 0.1 * (np.median(variances) + variances.sum() / n_samples)
    logs = np.log(raised / raised[-1])
    dense = _hollow((V * logs) @ V.T)
    W, noise = _sparse(dense), np.sum(variances / raised) ** 2 / n_samples
    misfit = np.sqrt(max(np.sum((dense - W) ** 2) - noise, 0.0) / (np.sum(dense**2) or 1.0))
    is_admissible = bool(np.sum(dense[dense < 0] ** 2) <= 0.75 * noise)
    W *= strong_edges(W, 0.4)  # the logarithm of other filters has light edges over two steps
    return _root(W + np.diag(V**2 @ logs), misfit), is_admissible


def _search(V: Array, sizes: Array, mixing: Array, pace: float, budget: Budget) -> Array:
    """Seek a matrix that is both a graph and a root, by Douglas and Rachford's reflections."""
    if len(V) > _MANY:
        V, sizes, mixing = (each.astype(np.float32) for each in (V, sizes, mixing))
    best = state = np.abs(np.outer(V[:, 0], V[:, 0]))
    least = np.inf
    for step in range(_MOST_STEPS):
        graph = _hollow(state)
        graph *= graph > WEAK * graph.max(axis=1).mean()
        root = _nearest_root(2 * graph - state, V, sizes, mixing)
        state = state + pace * (root - graph)
        if (distance := float(np.linalg.norm(root - graph) / np.linalg.norm(root))) < least:
            best, least = root, distance
        if (least <= _NEAR and len(V) > _FEW) or not budget.watch("signs", step / _MOST_STEPS):
            break
    return best.astype(float)


def _polished(dense: Array, V: Array, mixing: Array) -> Root:
    """Take the sizes from the graph found, since the numbers of steps are unknown."""
    for _ in range(_POLISHES):
        if not (W := _sparse(dense)).any():
            return Root(W, np.inf)
        sizes = np.sort(np.abs(np.linalg.eigvalsh(W)))[::-1]
        dense = _nearest_root(W, V, sizes / sizes[0], mixing)
    W = _sparse(dense)
    # Only the pairs without an edge can show a misfit.
    return _root(W, np.linalg.norm(dense - W) / np.linalg.norm(dense) / np.mean(W == 0) ** 0.5)


def _root(T: Array, misfit: Any) -> Root:
    least, most = np.linalg.eigvalsh(T)[[0, -1]]
    return Root(T / (most or 1.0), float(misfit), bool(least < -0.99 * most))


def _is_dense(T: Array) -> bool:
    return bool(3 * np.count_nonzero(_hollow(T)) > 2 * len(T) * (len(T) - 1))


def _hollow(matrix: Array) -> Array:
    return matrix - np.diag(matrix.diagonal())


def _nearest_root(matrix: Array, V: Array, sizes: Array, mixing: Array) -> Array:
    """Give eigenvalues of these sizes the signs in ``matrix``. ``mixing`` lets near ones turn."""
    values, turned = np.linalg.eigh(V.T @ matrix @ V * mixing * (sizes[:, None] + sizes))
    turned = (V * np.sqrt(sizes)) @ turned
    return (turned * np.sign(values)) @ turned.T


def _sparse(dense: Array) -> Array:
    """Keep the strong edges that stand out of the noise, which the negative entries show."""
    W = _hollow(dense + dense.T) / 2
    noise = np.sqrt(np.sum(W[W < 0] ** 2) / (np.count_nonzero(W < 0) or 1))
    W = above_noise(W, 1.1 * noise)
    return W * strong_edges(W)
