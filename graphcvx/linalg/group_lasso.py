"""The group lasso (Yuan and Lin 2006), for few observations and many groups."""

from __future__ import annotations

import numpy as np

from ..arrays import Array

#: A safe cap on the Newton steps. The caller sees the gap that is left.
_MOST_STEPS = 300
#: Each step adds this many violated groups to the working set, plus one per two observations.
_LEAST_ADDED = 10


def group_lasso(
    atoms: Array, base: Array, y: Array, alpha: float, tol: float
) -> tuple[Array, Array, float]:
    """Minimise r' inv(base) r + alpha sum_i ||b_i||, where r = y - sum_i atoms[i]' b_i.

    ``atoms`` is (group, member, observation). Returns u = inv(base) r, b and the relative gap.

    As alpha ||b|| is the least of ||b||^2 / s + s alpha^2 / 4 over s >= 0, the optimum is that of
    the smooth y' inv(base + sum_i s_i A_i'A_i) y + sum_i s_i alpha^2 / 4, which Newton's method
    finds on a working set: the groups in use, and those that most violate the KKT conditions.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    penalty, flat = alpha**2 / 4, atoms.reshape(-1, y.size)

    def evaluate(groups: Array, sizes: Array) -> tuple[float, Array, Array]:
        scaled = (atoms[groups] * np.sqrt(sizes)[:, None, None]).reshape(-1, y.size)
        root = cholesky(base + scaled.T @ scaled, check_finite=False)
        half = solve_triangular(root, y, trans="T", check_finite=False)
        return half @ half + penalty * sizes.sum(), root, solve_triangular(root, half)

    sizes = np.zeros(len(atoms))
    value, root, u = evaluate(np.arange(0), sizes[:0])
    for step in range(_MOST_STEPS + 1):
        correlations = (flat @ u).reshape(atoms.shape[:2])
        gradient = penalty - np.einsum("ij,ij->i", correlations, correlations)
        feasible = u * np.sqrt(penalty / (penalty - min(gradient.min(), 0.0)))
        gap = 1 - (2 * y - base @ feasible) @ feasible / value
        if gap <= tol or step == _MOST_STEPS:
            break
        used, violated = np.flatnonzero(sizes), np.flatnonzero((gradient < 0) & (sizes == 0))
        groups = np.r_[used, violated[np.argsort(gradient[violated])[: _LEAST_ADDED + y.size // 2]]]
        images = np.einsum("ijk,ij->ki", atoms[groups], correlations[groups])
        half = solve_triangular(root, images, trans="T", check_finite=False)
        hessian = 2 * half.T @ half
        hessian[np.diag_indices(groups.size)] *= 1 + max(1e-2 * min(gap, 1), 1e-10)
        factor, now = cholesky(hessian, check_finite=False), sizes[groups]
        target = factor @ now - solve_triangular(factor, gradient[groups], trans="T")
        move = nnls(factor, target, maxiter=30 * groups.size)[0] - now
        # Backtracking line search, with Armijo's condition.
        for length in 0.5 ** np.arange(40):
            trial = evaluate(groups, now + length * move)
            if trial[0] <= value * (1 + 1e-13) + 1e-4 * length * (gradient[groups] @ move):
                break
        sizes[groups], (value, root, u) = now + length * move, trial
    return u, sizes[:, None] * correlations, max(float(gap), 0.0)
