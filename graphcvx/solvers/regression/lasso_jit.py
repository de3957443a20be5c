"""The compiled lasso on a Gram matrix.

Numba's cache does not notice a change here in the kernels of other files that call these. After
one, delete their caches.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel


@vector_kernel
def _newton_steps(
    gram: Array, size: int, beta: Array, slack: Array, up: Array, down: Array, goes_on: bool
) -> None:
    """Solve for the non-zeros as far as their signs hold; if it ``goes_on``, again without a 0.

    With few samples the features may be dependent. Along a dependence the loss is flat, so the
    penalty falls until an entry reaches 0.
    """
    used = np.flatnonzero(beta[:size])
    count, done = used.size, 0  # the Cholesky factor covers the first ``done``
    factor, step, slopes = np.empty((count, count)), np.empty(count), np.empty(count)
    while count:
        while done < count and _extend_factor(gram, used, done, factor):
            done += 1
        is_flat, moving = done < count, min(done + 1, count)
        for a in range(moving):
            slopes[a] = slack[used[a]] - (up[used[a]] if beta[used[a]] > 0 else -down[used[a]])
        for a in range(done):
            row, total = factor[a], slopes[a]
            for c in range(0 if is_flat else a):
                total -= row[c] * step[c]
            step[a] = -factor[done, a] if is_flat else total / row[a]
        for a in range(done - 1, -1, -1):
            row = factor[a]
            step[a] = move = step[a] / row[a]
            for c in range(a):
                step[c] -= row[c] * move
        length, blocked = np.inf if is_flat else 1.0, -1
        if is_flat:
            step[done], gain = 1.0, 0.0
            for a in range(moving):
                gain += step[a] * slopes[a]
            for a in range(moving if gain < 0 else 0):
                step[a] = -step[a]
        for a in range(moving):
            k = used[a]
            if step[a] * beta[k] < 0 and up[k] + down[k] > 0 and -beta[k] / step[a] < length:
                length, blocked = -beta[k] / step[a], a
        # A very long step would be led by round-off in the direction.
        if is_flat and not (blocked >= 0 and _is_moderate(gram, used[:moving], beta, length)):
            return
        for a in range(moving):
            row, move = gram[used[a]], -beta[used[a]] if a == blocked else length * step[a]
            beta[used[a]] += move
            for b in range(size):
                slack[b] -= move * row[b]
        if blocked < 0 or not (is_flat or goes_on):
            return
        count -= 1
        for a in range(blocked, count):
            used[a] = used[a + 1]
        if blocked < done:
            _shrink_factor(factor, done, blocked)
            done -= 1


@vector_kernel
def _is_moderate(gram: Array, used: Array, beta: Array, length: float) -> bool:
    """Tell whether the last entry, moving by ``length``, moves under 1000 times the largest."""
    largest = 0.0
    for k in used:
        largest = max(largest, beta[k] ** 2 * gram[k, k])
    return length**2 * gram[used[-1], used[-1]] <= 1e6 * largest


@partial(vector_kernel, _nrt=False)  # counting the references to rows would double its time
def _extend_factor(gram: Array, used: Array, a: int, factor: Array) -> bool:
    """Fill row ``a`` of a Cholesky factor, and tell whether that feature is independent."""
    row = factor[a]
    rest = gram[used[a], used[a]]
    for b in range(a):
        total, other = gram[used[a], used[b]], factor[b]
        for c in range(b):
            total -= row[c] * other[c]
        row[b] = total / other[b]
        rest -= row[b] ** 2
    row[a] = math.sqrt(max(rest, 0.0))
    return rest > 1e-13 * gram[used[a], used[a]]


@vector_kernel
def _shrink_factor(factor: Array, size: int, gone: int) -> None:
    """Remove one feature from a Cholesky factor, and make it triangular by Givens rotations."""
    for a in range(gone, size - 1):
        for c in range(a + 2):
            factor[a, c] = factor[a + 1, c]
    for c in range(gone, size - 1):
        length = math.hypot(factor[c, c], factor[c, c + 1])
        cos, sin = factor[c, c] / length, factor[c, c + 1] / length
        for a in range(c, size - 1):
            left, right = factor[a, c], factor[a, c + 1]
            factor[a, c], factor[a, c + 1] = cos * left + sin * right, cos * right - sin * left


@vector_kernel
def descend(
    gram: Array, size: int, beta: Array, slack: Array, up: Array, down: Array, tol: float
) -> None:
    """Run coordinate descent on a small problem. ``slack`` is minus the gradient of its loss."""
    patience = 3 + size // 8  # the passes that cost as much as a Newton step
    for done in range(1, 40 * patience):
        worst = 0.0
        for a in range(size):
            row, curvature = gram[a], gram[a, a]
            pull = slack[a] + curvature * beta[a]
            move = (max(pull - up[a], 0.0) + min(pull + down[a], 0.0)) / curvature - beta[a]
            if move != 0:
                beta[a] += move
                worst = max(worst, move * move * curvature)
                for b in range(size):
                    slack[b] -= move * row[b]
        if worst <= tol * tol:
            return
        if done % patience == 0:
            # One step usually lets the passes finish, and they drop entries more cheaply.
            _newton_steps(gram, size, beta, slack, up, down, done > patience)


@vector_kernel
def lasso(
    gram: Array, target: Array, up: Array, down: Array, tol: float, beta: Array, fit: Array
) -> None:
    """Minimise b'Gb/2 - target'b, plus ``up`` per unit of positive b and ``down`` of negative.

    ``beta`` starts and ends as b, and ``fit`` receives Gb. Only the active entries are iterated on;
    one full product then looks for others to let in.
    """
    n, active, size = target.size, np.empty(target.size, np.int64), 0
    bits = beta.view(np.int64)
    for first in range(0, n, 8):  # most stretches are empty, and one look tells
        some = int(first + 8 > n)
        for k in range(0 if some else 8):
            some |= bits[np.uint64(first + k)]
        for k in range(first, min(first + 8, n) if some else first):
            active[size] = k
            size += beta[k] != 0
    most = 8
    for _ in range(200):
        small, numbers = np.empty((size, size)), np.empty((4, size))
        # Unsigned places need no check for wrapping, which would double the time of a dense fit.
        places, values = active[:size].astype(np.uint64), beta[active[:size]]
        for a in range(size):
            k, row, copy, total = active[a], gram[active[a]], small[a], 0.0
            for b in range(size):
                copy[b] = row[places[b]]
            for b in range(size):
                total += copy[b] * values[b]
            numbers[0, a], numbers[1, a] = beta[k], target[k] - total
            numbers[2, a], numbers[3, a] = up[k], down[k]
        descend(small, size, numbers[0], numbers[1], numbers[2], numbers[3], tol)
        kept = 0
        for a in range(size):
            beta[active[a]], active[kept] = numbers[0, a], active[a]
            kept += numbers[0, a] != 0
        size, fit[:] = kept, 0.0
        factors = beta[active[:size]]
        for a in range(0, size - 3, 4):
            r0, r1, b0, b1 = gram[active[a]], gram[active[a + 1]], factors[a], factors[a + 1]
            r2, r3, b2, b3 = (
                gram[active[a + 2]],
                gram[active[a + 3]],
                factors[a + 2],
                factors[a + 3],
            )
            for k in range(n):
                fit[k] += b0 * r0[k] + b1 * r1[k] + b2 * r2[k] + b3 * r3[k]
        for a in range(size - size % 4, size):
            r0, b0 = gram[active[a]], factors[a]
            for k in range(n):
                fit[k] += b0 * r0[k]

        gains, count = np.empty(n - size), 0
        for first in range(0, n, 64):
            wanting, last = 0, min(first + 64, n)
            for k in range(np.uint64(first), np.uint64(last)):
                slack = target[k] - fit[k]
                wanting += (beta[k] == 0) & ((slack > up[k]) | (-slack > down[k]))
            for k in range(first, last if wanting else first):
                excess = max(target[k] - fit[k] - up[k], fit[k] - target[k] - down[k])
                if excess > 0 and beta[k] == 0 and excess**2 > tol**2 * gram[k, k]:
                    active[size + count], gains[count] = k, excess**2 / gram[k, k]
                    count += 1
        if not count:
            return
        # Correlated columns all want to enter at once, and the first few satisfy the rest.
        most = max(2 * most, size)
        least = np.partition(gains[:count], count - most)[count - most] if count > most else 0.0
        first = size
        for a in range(count):
            active[size] = active[first + a]
            size += gains[a] >= least


@vector_kernel
def violations(slack: Array, beta: Array, up: Array, down: Array, box: Any) -> Array:
    """Return by how much each entry violates the lasso's optimality conditions."""
    excess = np.empty(beta.size)
    for k in range(beta.size):
        rising = slack[k] - (up[k] if beta[k] >= 0 else -down[k])
        falling = -slack[k] - (down[k] if beta[k] <= 0 else -up[k])
        if box is not None:
            rising = rising if beta[k] < box[1, k] else 0.0
            falling = falling if beta[k] > box[0, k] else 0.0
        excess[k] = max(rising, falling) if math.isfinite(slack[k]) else np.inf
    return excess


@vector_kernel
def boxed_lasso(
    gram: Array, target: Array, up: Array, down: Array, box: Any, tol: float, beta: Array
) -> Array:
    """Run ``lasso`` between the two rows of ``box``, unless that is None, and return Gb.

    Entries are held at a bound when they reach it, and let go when they pull away from it.
    """
    n, fit = beta.size, np.empty(beta.size)
    if box is None:
        lasso(gram, target, up, down, tol, beta, fit)
        return fit
    held = (beta != 0) & ((beta <= box[0]) | (beta >= box[1]))
    for done in range(30 + 5 * n):
        goal, rest, rising, falling = beta.copy(), target.copy(), up.copy(), down.copy()
        for k in range(n):
            if held[k]:
                goal[k], rising[k], falling[k] = 0.0, np.inf, np.inf
                rest -= beta[k] * gram[k]
        lasso(gram, rest, rising, falling, tol, goal, fit)
        inside, shares = np.minimum(np.maximum(goal, box[0]), box[1]), np.ones(n)
        for k in range(n):
            if inside[k] != goal[k] and not held[k]:
                shares[k] = (inside[k] - beta[k]) / (goal[k] - beta[k])
        share, excess = shares.min(), violations(rest - fit, beta, up, down, box)
        is_done = share == 1
        for k in range(n):
            # Clipping finds many bounds at once, but only a step to the first is sure to descend.
            if not held[k] and (done < 20 or shares[k] == share):
                beta[k], held[k] = inside[k], shares[k] < 1
            elif not held[k]:
                beta[k] += share * (goal[k] - beta[k])
            elif share == 1 and excess[k] > tol * math.sqrt(gram[k, k]):
                held[k] = is_done = False
        if is_done:
            break
    return beta @ gram


@vector_kernel
def lassos(
    gram: Array, slacks: Array, up: Array, down: Array, boxes: Any, tols: Array, betas: Array
) -> Array:
    """Solve each row whose tolerance is finite, and take its Gb from its target in ``slacks``.

    Returns each row's largest violation of optimality, per unit of a feature's deviation.
    """
    worst = np.zeros(len(betas))
    for j in range(len(betas)):
        slack, box = slacks[j], None if boxes is None else boxes[j]
        if math.isfinite(tols[j]):
            slack -= boxed_lasso(gram, slack, up[j], down[j], box, tols[j], betas[j])
        for k, excess in enumerate(violations(slack, betas[j], up[j], down[j], box)):
            if excess > 0:
                worst[j] = max(worst[j], excess / (math.sqrt(gram[k, k]) + 1e-150))
    return worst
