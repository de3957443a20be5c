"""The lasso on a Gram matrix, by coordinate descent on an active set (Friedman et al., 2010).

It minimises b'Gb/2 - target'b + penalty(b). The penalty may depend on the sign: a coefficient pays
``up`` per unit when it is positive and ``down`` when it is negative, and an infinite penalty
rules that sign out. ``descent`` is always minus the gradient of the loss, target - Gb.

Where coordinate descent is slow, as between correlated features, Newton steps on the nonzero
coefficients finish the job. The regressions and the graphical lasso both use these loops.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel

# A safe cap. The active set may double in each round, so a few rounds usually suffice.
_MAX_ROUNDS = 200
# The KKT conditions are tested on this many features at once, in SIMD. Most blocks pass.
_BLOCK = 64
# How many features may enter at first. With 32, dense fits from a cold start took 6-10% longer.
_N_FIRST = 16


@vector_kernel
def _newton_steps(
    gram: Array, size: int, beta: Array, descent: Array, up: Array, down: Array, may_repeat: bool
) -> None:
    """Take a Newton step on the nonzero coefficients, as far as their signs hold.

    If it ``may_repeat``, it drops the coefficient that reached 0 and steps again.

    With few samples the features may be dependent. Along a dependence the loss is flat, so the
    penalty falls until an entry reaches 0.
    """
    used = np.flatnonzero(beta[:size])
    count, done = used.size, 0  # the Cholesky factor covers the first ``done``
    factor, step, right = np.empty((count, count)), np.empty(count), np.empty(count)
    while count:
        while done < count and _extend_factor(gram, used, done, factor):
            done += 1
        is_flat, moving = done < count, min(done + 1, count)
        for a in range(moving):
            right[a] = descent[used[a]] - (up[used[a]] if beta[used[a]] > 0 else -down[used[a]])
        for a in range(done):
            row, total = factor[a], right[a]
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
                gain += step[a] * right[a]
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
                descent[b] -= move * row[b]
        if blocked < 0 or not (is_flat or may_repeat):
            return
        count -= 1
        for a in range(blocked, count):
            used[a] = used[a + 1]
        if blocked < done:
            remove_from_factor(factor, done, blocked)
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
def remove_from_factor(factor: Array, size: int, gone: int) -> None:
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
def _coordinate_descent(
    gram: Array, size: int, beta: Array, descent: Array, up: Array, down: Array, tol: float
) -> None:
    """Run coordinate descent on a small problem."""
    newton_every = 3 + size // 8  # the passes that cost as much as a Newton step
    for done in range(1, 40 * newton_every):
        worst = 0.0
        for a in range(size):
            row, curvature = gram[a], gram[a, a]
            unshrunk = descent[a] + curvature * beta[a]
            move = (max(unshrunk - up[a], 0.0) + min(unshrunk + down[a], 0.0)) / curvature - beta[a]
            if move != 0:
                beta[a] += move
                worst = max(worst, move * move * curvature)
                for b in range(size):
                    descent[b] -= move * row[b]
        if worst <= tol * tol:
            return
        if done % newton_every == 0:
            # One step usually lets the passes finish, and they drop entries more cheaply.
            _newton_steps(gram, size, beta, descent, up, down, done > newton_every)


@vector_kernel
def combine_rows(matrix: Array, rows: Array, factors: Array, size: int, out: Array) -> None:
    """Add up multiples of the first ``size`` of ``rows``, in the precision of ``factors``."""
    out[:] = 0
    for a in range(0, size, 4):  # four at a time; past the end, the last again with a factor of 0
        b, c, d = min(a + 1, size - 1), min(a + 2, size - 1), min(a + 3, size - 1)
        r0, r1, r2, r3 = matrix[rows[a]], matrix[rows[b]], matrix[rows[c]], matrix[rows[d]]
        b0, b1 = factors[a], factors[b] * (b > a)
        b2, b3 = factors[c] * (c > b), factors[d] * (d > c)
        for k in range(out.size):
            out[k] += b0 * r0[k] + b1 * r1[k] + b2 * r2[k] + b3 * r3[k]


@vector_kernel
def _find_violators(
    gram: Array,
    target: Array,
    fit: Array,
    up: Array,
    down: Array,
    tol: float,
    is_skipped: Array,
    found: Array,
    sizes: Array,
) -> int:
    """List the zero coefficients that violate the KKT conditions, and by how much; count them."""
    n, count = target.size, 0
    for first in range(0, n, _BLOCK):
        n_suspects, last = 0, min(first + _BLOCK, n)
        for k in range(np.uint64(first), np.uint64(last)):
            descent = target[k] - fit[k]
            n_suspects += (max(descent - up[k], -descent - down[k]) > 0) & (not is_skipped[k])
        for k in range(np.uint64(first), np.uint64(last if n_suspects else first)):
            excess = max(target[k] - fit[k] - up[k], fit[k] - target[k] - down[k])
            if excess > 0 and not is_skipped[k] and excess**2 > tol**2 * gram[k, k]:
                found[count], sizes[count] = k, excess / math.sqrt(gram[k, k])
                count += 1
    return count


@vector_kernel
def _keep_most_violated(found: Array, sizes: Array, count: int, most: int) -> int:
    """Move about ``most`` of the largest violators to the front, and return how many."""
    if count <= most:
        return count
    low, high, kept = 0.0, 0.0, 0
    for a in range(count):
        high = max(high, sizes[a])
    for _ in range(10):  # a bisection, which compiles much sooner than a partition
        middle, n_larger = (low + high) / 2, 0
        for a in range(count):
            n_larger += sizes[a] >= middle
        low, high = (middle, high) if n_larger >= most else (low, middle)
    for a in range(count):
        found[kept] = found[a]
        kept += sizes[a] >= low
    return kept


@vector_kernel
def active_set_lasso(
    gram: Array,
    target: Array,
    up: Array,
    down: Array,
    tol: float,
    active: Array,
    beta: Array,
    size: int,
    is_skipped: Array,
    fit: Array,
    stale: tuple[int, int],
    n_first: int,
) -> int:
    """Solve on the active set, add the features that violate the KKT conditions, and repeat.

    The first ``size`` of ``active`` and ``beta`` list the nonzero coefficients. They are updated,
    and the new size is returned. ``fit`` receives Gb. Features flagged in ``is_skipped`` stay at 0.
    The columns of ``gram`` in the range ``stale`` are out of date, so their rows are read instead.
    About ``n_first`` features may enter in the first round, and twice as many in each next one.
    """
    n, most = target.size, n_first // 2
    work = np.empty((4, n))
    descent, ups, downs, sizes = work[0], work[1], work[2], work[3]
    factors = np.empty(n, fit.dtype)
    for rounds_left in range(_MAX_ROUNDS, -1, -1):
        small = np.empty((size, size))
        for a in range(size):
            row, copy = gram[active[a]], small[a]
            for b in range(size):
                copy[b] = row[active[b]]
        for a in range(size):
            if stale[0] <= active[a] < stale[1]:
                for b in range(size):
                    small[b, a] = small[a, b]
        for a in range(size):
            k, copy, total = active[a], small[a], 0.0
            for b in range(size):
                total += copy[b] * beta[b]
            descent[a], ups[a], downs[a] = target[k] - total, up[k], down[k]
        _coordinate_descent(small, size, beta, descent, ups, downs, tol)

        kept = 0
        for a in range(size):
            active[kept], beta[kept], factors[kept] = active[a], beta[a], beta[a]
            kept += beta[a] != 0
        combine_rows(gram, active, factors, kept, fit)
        for k in range(stale[0], stale[1]):
            row, total = gram[k], 0.0
            for a in range(kept):
                total += row[active[a]] * beta[a]
            fit[k] = total

        for a in range(kept):
            is_skipped[active[a]] = True
        count = _find_violators(gram, target, fit, up, down, tol, is_skipped, active[kept:], sizes)
        for a in range(kept):
            is_skipped[active[a]] = False
        if not (count and rounds_left):
            break
        # Correlated features all violate the conditions at once, and a few of them fix the rest.
        most = max(2 * most, kept)
        size = kept + _keep_most_violated(active[kept:], sizes, count, most)
        beta[kept:size] = 0.0
    return kept


@vector_kernel
def lasso(
    gram: Array, target: Array, up: Array, down: Array, tol: float, beta: Array, fit: Array
) -> None:
    """Solve one lasso. ``beta`` holds the start and receives the answer, and ``fit`` its Gb."""
    # Unsigned indices need no check for wrapping, which would double the time of a dense fit.
    n, size = target.size, 0
    active, values = np.empty(n, np.uint32), np.empty(n)
    for k in range(n):
        if beta[k] != 0:
            active[size], values[size], beta[k] = k, beta[k], 0.0
            size += 1
    is_skipped, stale = np.zeros(n, np.bool_), (np.int64(0), np.int64(0))
    size = active_set_lasso(
        gram,
        target,
        up,
        down,
        tol,
        active,
        values,
        size,
        is_skipped,
        fit,
        stale,
        np.int64(_N_FIRST),
    )
    for a in range(size):
        beta[active[a]] = values[a]


@vector_kernel
def violations(descent: Array, beta: Array, up: Array, down: Array, box: Any) -> Array:
    """Return by how much each entry violates the lasso's KKT conditions."""
    excess = np.empty(beta.size)
    for k in range(beta.size):
        upward = descent[k] - (up[k] if beta[k] >= 0 else -down[k])
        downward = -descent[k] - (down[k] if beta[k] <= 0 else -up[k])
        if box is not None:
            upward = upward if beta[k] < box[1, k] else 0.0
            downward = downward if beta[k] > box[0, k] else 0.0
        excess[k] = max(upward, downward) if math.isfinite(descent[k]) else np.inf
    return excess


@vector_kernel
def boxed_lasso(
    gram: Array, target: Array, up: Array, down: Array, box: Any, tol: float, beta: Array
) -> Array:
    """Run ``lasso`` between the two rows of ``box``, unless that is None, and return Gb.

    Entries are held at a bound when they reach it, and released when their gradient points inside.
    """
    n, fit = beta.size, np.empty(beta.size)
    if box is None:
        lasso(gram, target, up, down, tol, beta, fit)
        return fit
    held = (beta != 0) & ((beta <= box[0]) | (beta >= box[1]))
    for done in range(30 + 5 * n):
        goal, rest, upward, downward = beta.copy(), target.copy(), up.copy(), down.copy()
        for k in range(n):
            if held[k]:
                goal[k], upward[k], downward[k] = 0.0, np.inf, np.inf
                rest -= beta[k] * gram[k]
        lasso(gram, rest, upward, downward, tol, goal, fit)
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
    gram: Array, descents: Array, up: Array, down: Array, boxes: Any, tols: Array, betas: Array
) -> Array:
    """Solve each row whose tolerance is finite, and take its Gb from its target in ``descents``.

    Returns each row's largest violation of the KKT conditions, over its feature's deviation.
    """
    worst = np.zeros(len(betas))
    for j in range(len(betas)):
        descent, box = descents[j], None if boxes is None else boxes[j]
        if math.isfinite(tols[j]):
            descent -= boxed_lasso(gram, descent, up[j], down[j], box, tols[j], betas[j])
        for k, excess in enumerate(violations(descent, betas[j], up[j], down[j], box)):
            if excess > 0:
                worst[j] = max(worst[j], excess / (math.sqrt(gram[k, k]) + 1e-150))
    return worst
