"""The group lasso (Yuan and Lin, 2006), by block coordinate descent on an active set.

The Gram matrix must be diagonal within each group. ``descent`` is minus the gradient of the loss.
"""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel


@vector_kernel
def _length(x: Array, begin: int, end: int) -> float:
    total = 0.0
    for k in range(begin, end):
        total += x[k] * x[k]
    return math.sqrt(total)


@vector_kernel
def _radius(target: Array, curvature: Array, begin: int, end: int, penalty: float) -> float:
    """Return the length r of a group's minimiser: ``||target / (curvature r + penalty)|| = 1``."""
    radius = max(_length(target, begin, end) - penalty, 0.0) / curvature[begin:end].max()
    # One over that norm is concave in r, so Newton's method rises to the root.
    for _ in range(50 if radius > 0 and penalty > 0 else 0):
        square, derivative = 0.0, 0.0
        for k in range(begin, end):
            inverse = 1 / (curvature[k] * radius + penalty)
            share = (target[k] * inverse) ** 2
            square, derivative = square + share, derivative + share * curvature[k] * inverse
        step = square * (math.sqrt(square) - 1) / derivative
        radius += step
        if step <= 1e-8 * radius:
            break
    return radius


@vector_kernel
def _newton_step(gram: Array, starts: Array, penalty: Array, beta: Array, descent: Array) -> None:
    """Take a damped Newton step on the groups that are not zero."""
    hessian, right = gram.copy(), descent.copy()
    for g in range(penalty.size):
        begin, end = starts[g], starts[g + 1]
        length = _length(beta, begin, end)
        for a in range(begin, end):
            hessian[a, a] *= 1 + 1e-12
            if length == 0:
                hessian[a], hessian[:, a], hessian[a, a], right[a] = 0.0, 0.0, 1.0, 0.0
                continue
            right[a] -= penalty[g] * beta[a] / length
            for b in range(begin, end):
                hessian[a, b] += penalty[g] / length * ((a == b) - beta[a] * beta[b] / length**2)
    scales = 1 / np.sqrt(np.diag(hessian))
    step = scales * np.linalg.solve(hessian * np.outer(scales, scales), scales * right)
    change = gram @ step
    for _ in range(30):  # backtracking line search
        gain, trial = descent @ step - step @ change / 2, beta + step
        for g in range(penalty.size):
            begin, end = starts[g], starts[g + 1]
            gain -= penalty[g] * (_length(trial, begin, end) - _length(beta, begin, end))
        if gain > 0:
            beta += step
            descent -= change
            return
        step, change = step / 2, change / 2


@vector_kernel
def _block_descent(
    gram: Array, starts: Array, penalty: Array, tol: float, beta: Array, descent: Array
) -> None:
    """Minimise over one group at a time."""
    curvature, target = np.diag(gram), np.empty(beta.size)
    newton_every = 5 + beta.size // 16  # the passes that cost as much as a Newton step
    for done in range(1, 3 * newton_every + 2):
        worst = 0.0
        for g in range(penalty.size):
            begin, end = starts[g], starts[g + 1]
            for a in range(begin, end):
                target[a] = descent[a] + curvature[a] * beta[a]
            radius = _radius(target, curvature, begin, end, penalty[g])
            for a in range(begin, end):
                goal = target[a] / (curvature[a] + penalty[g] / radius) if radius else 0.0
                move = goal - beta[a]
                if move != 0:
                    beta[a], row = goal, gram[a]
                    worst = max(worst, move * move * curvature[a])
                    for b in range(beta.size):
                        descent[b] -= move * row[b]
        if worst <= tol * tol:
            return
        if done % newton_every == 0:
            _newton_step(gram, starts, penalty, beta, descent)


@vector_kernel
def _improve(
    gram: Array,
    widths: Array,
    target: Array,
    penalty: Array,
    active: Array,
    tol: float,
    beta: Array,
) -> None:
    """Lower the objective over the ``active`` groups."""
    used = np.flatnonzero(np.repeat(active, widths)).astype(np.uint64)
    small, part = np.empty((used.size, used.size)), beta[used]
    for a in range(used.size):
        row = gram[used[a]]
        for b in range(used.size):
            small[a, b] = row[used[b]]
    starts = np.append(0, np.cumsum(widths[active]))
    _block_descent(small, starts, penalty[active], tol, part, target[used] - small @ part)
    beta[used] = part


@vector_kernel
def group_lassos(
    gram: Array,
    widths: Array,
    targets: Array,
    penalties: Array,
    tols: Array,
    max_steps: int,
    betas: Array,
    descents: Array,
) -> Array:
    """Minimise b'Gb/2 - target'b + penalty'(lengths of b's groups), for each row of ``betas``.

    ``descents`` receives target - Gb. Returns each row's largest violation of the KKT
    conditions, over its group's deviation.
    """
    starts, worst = np.append(0, np.cumsum(widths)), np.empty(len(betas))
    roots, excess = np.sqrt(np.diag(gram)), np.empty(widths.size)
    units = np.array([_length(roots, starts[g], starts[g + 1]) for g in range(widths.size)])
    for j, beta in enumerate(betas):
        descent, penalty, accuracy = descents[j], penalties[j], tols[j] / 10
        active = np.array([_length(beta, starts[g], starts[g + 1]) > 0 for g in range(widths.size)])
        for step in range(max(max_steps, 1)):
            if active.any() and max_steps:
                _improve(gram, widths, targets[j], penalty, active, accuracy, beta)
            descent[:] = targets[j]
            for a in np.flatnonzero(beta):
                row, factor = gram[a], beta[a]
                for b in range(descent.size):
                    descent[b] -= factor * row[b]
            for g in range(widths.size):
                length, square = _length(beta, starts[g], starts[g + 1]), 0.0
                active[g], rate = length > 0, penalty[g] / length if length > 0 else 0.0
                for b in range(starts[g], starts[g + 1]):
                    square += (descent[b] - rate * beta[b]) ** 2
                size = math.sqrt(square) - (0.0 if active[g] else penalty[g])
                excess[g] = max(size, 0.0) / (units[g] + 1e-150) if square < np.inf else np.inf
            worst[j] = excess.max()
            if worst[j] <= tols[j] / 2:
                break
            # Correlated groups all violate the conditions at once, and a few of them fix the rest.
            violators = np.flatnonzero(~active & (excess > 0))
            most = max(8 if step else 4, active.sum())
            accuracy = max(
                worst[j] / 300 if violators.size > most else 0.0, tols[j] / 10 / (1 + step)
            )
            active[violators[np.argsort(-excess[violators])[:most]]] = True
    return worst
