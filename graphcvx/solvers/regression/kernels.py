"""The compiled lasso on a Gram matrix, and the loops over nodes that are built on it.

They share a file because Numba's cache does not notice a change in a kernel of another file.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...algebra.support import Array
from ...runtime import vector_kernel


@vector_kernel
def _newton_step(gram: Array, size: int, beta: Array, slack: Array, up: Array, down: Array) -> None:
    """Solve for the non-zeros at their present signs, and go as far as those signs hold."""
    used = np.flatnonzero(beta[:size])
    count = used.size
    factor, step = np.empty((count, count)), np.empty(count)
    for a in range(count):
        row = factor[a]
        for b in range(a + 1):
            total, other = gram[used[a], used[b]], factor[b]
            for c in range(b):
                total -= row[c] * other[c]
            if b < a:
                row[b] = total / other[b]
            elif total > 1e-13 * gram[used[a], used[a]]:
                row[a] = math.sqrt(total)
            else:
                return
        total = slack[used[a]] - (up[used[a]] if beta[used[a]] > 0 else -down[used[a]])
        for c in range(a):
            total -= row[c] * step[c]
        step[a] = total / row[a]
    length = 1.0
    for a in range(count - 1, -1, -1):
        row = factor[a]
        step[a] = move = step[a] / row[a]
        for c in range(a):
            step[c] -= row[c] * move
        if move * beta[used[a]] < 0 and up[used[a]] + down[used[a]] > 0:
            length = min(length, -beta[used[a]] / move)
    for a in range(count):
        row, move = gram[used[a]], length * step[a]
        beta[used[a]] += move
        for b in range(size):
            slack[b] -= move * row[b]


@vector_kernel
def _descend(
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
            _newton_step(gram, size, beta, slack, up, down)


@vector_kernel
def lasso(
    gram: Array,
    target: Array,
    up: Array,
    down: Array,
    skip: int,
    tol: float,
    beta: Array,
    fit: Array,
) -> None:
    """Minimise b'Gb/2 - target'b, plus ``up`` per unit of positive b and ``down`` of negative.

    ``beta`` starts and ends as b, with entry ``skip`` held at 0. ``fit`` receives Gb elsewhere.
    Only the active entries are iterated on; one full product then looks for others to let in.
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
        for a in range(size):
            k, row, total = active[a], gram[active[a]], 0.0
            for b in range(size):
                small[a, b] = entry = row[active[b]]
                total += entry * beta[active[b]]
            numbers[0, a], numbers[1, a] = beta[k], target[k] - total
            numbers[2, a], numbers[3, a] = up[k], down[k]
        _descend(small, size, numbers[0], numbers[1], numbers[2], numbers[3], tol)
        kept = 0
        for a in range(size):
            beta[active[a]], active[kept] = numbers[0, a], active[a]
            kept += numbers[0, a] != 0
        size, fit[:] = kept, 0.0
        factors = beta[active[:size]].astype(fit.dtype)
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
        if skip >= 0:
            fit[skip] = target[skip]

        gains, count = np.empty(n - size), 0
        for first in range(0, n, 64):
            wanting, last = 0, min(first + 64, n)
            for k in range(np.uint64(first), np.uint64(last)):
                slack = target[k] - fit[k]
                wanting += (beta[k] == 0) & ((slack > up[k]) | (-slack > down[k]))
            for k in range(first, last if wanting else first):
                excess = max(target[k] - fit[k] - up[k], fit[k] - target[k] - down[k])
                if excess > 0 and beta[k] == 0 and k != skip and excess**2 > tol**2 * gram[k, k]:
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
def sweep_columns(
    gram: Array, targets: Array, up: Array, down: Array, part: slice, tol: float, betas: Array
) -> float:
    """Sweep the graphical lasso (Friedman et al., 2008) over some nodes; each has a row of betas.

    A node's fit replaces its row and column of ``gram``. Returns the largest change in a row of
    correlations, or infinity if ``gram`` stops being definite.
    """
    n, change, fit = len(gram), 0.0, np.empty(len(gram), gram.dtype)
    inverse = (1 / np.sqrt(np.diag(gram))).astype(gram.dtype)
    rising, falling = np.full(n, up[0, 0]), np.full(n, down[0, 0])
    for j in range(part.start, part.stop):
        # A table of one number stands for all.
        rising, falling = up[j] if up.size > 1 else rising, down[j] if down.size > 1 else falling
        lasso(gram, targets[j], rising, falling, j, tol / inverse[j], betas[j], fit)
        row, beta, fit[j] = gram[j], betas[j], gram[j, j]
        explained, square, tiny = 0.0, 0.0, np.finfo(gram.dtype).eps ** 2 / inverse[j]
        for k in range(n):
            explained += beta[k] * fit[k]
            square += ((fit[k] - row[k]) * inverse[k]) ** 2
            row[k] = fit[k] if abs(fit[k]) * inverse[k] > tiny else 0.0  # subnormals are slow
        if not explained < (1 - 1e-12) * row[j]:
            return np.inf
        for k in range(n):
            gram[k, j] = row[k]
        change = max(change, math.sqrt(square) * inverse[j])
    return change


@vector_kernel
def _excess(slack: Array, beta: Array, up: Array, down: Array, box: Any) -> Array:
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
def _boxed_lasso(
    gram: Array, target: Array, up: Array, down: Array, box: Any, tol: float, beta: Array
) -> Array:
    """Run ``lasso`` between the two rows of ``box``, unless that is None, and return Gb.

    Entries are held at a bound when they reach it, and let go when they pull away from it.
    """
    n, fit = beta.size, np.empty(beta.size)
    if box is None:
        lasso(gram, target, up, down, np.int64(-1), tol, beta, fit)
        return fit
    held = (beta != 0) & ((beta <= box[0]) | (beta >= box[1]))
    for done in range(30 + 5 * n):
        goal, rest, rising, falling = beta.copy(), target.copy(), up.copy(), down.copy()
        for k in range(n):
            if held[k]:
                goal[k], rising[k], falling[k] = 0.0, np.inf, np.inf
                rest -= beta[k] * gram[k]
        lasso(gram, rest, rising, falling, np.int64(-1), tol, goal, fit)
        inside, shares = np.minimum(np.maximum(goal, box[0]), box[1]), np.ones(n)
        for k in range(n):
            if inside[k] != goal[k] and not held[k]:
                shares[k] = (inside[k] - beta[k]) / (goal[k] - beta[k])
        share, excess = shares.min(), _excess(rest - fit, beta, up, down, box)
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
            slack -= _boxed_lasso(gram, slack, up[j], down[j], box, tols[j], betas[j])
        for k, excess in enumerate(_excess(slack, betas[j], up[j], down[j], box)):
            if excess > 0:
                worst[j] = max(worst[j], excess / (math.sqrt(gram[k, k]) + 1e-150))
    return worst


@vector_kernel
def _logistic_cost(margins: Array, shares: Array, beta: Array, prices: Array) -> float:
    total = 0.0
    for s in range(margins.size):
        total += shares[s] * (max(-margins[s], 0.0) + math.log1p(math.exp(-abs(margins[s]))))
    for k in np.flatnonzero(beta):
        total += prices[int(beta[k] < 0), k] * abs(beta[k])
        total += (prices[2, k] * beta[k] / 2 + prices[3, k]) * beta[k]
    return total


@vector_kernel
def logistic_steps(
    spins: Array,
    shares: Array,
    nodes: Array,
    roots: Array,
    slacks: Array,
    prices: Array,
    boxes: Any,
    tol: float,
    betas: Array,
    margins: Array,
) -> Array:
    """Return each node's violation of optimality, and take a Newton step if it tops ``tol``.

    A step is a lasso on the features that are active or want to be. ``roots`` are those of each
    sample's curvature. A node's ``prices`` are of positive b, negative b, b^2 / 2 and b.
    """
    errors, m = np.empty(nodes.size), shares.size
    for j, node in enumerate(nodes):
        beta, box, root = betas[j], None if boxes is None else boxes[j], roots[j]
        excess = _excess(slacks[j], beta, prices[j, 0], prices[j, 1], box)
        errors[j] = worst = max(excess.max(), 0.0)
        if worst <= tol:
            continue
        # The step's cost is quadratic in its features, so only the keenest enter.
        most = 16 + np.count_nonzero(beta)
        least = max(np.sort(excess)[-most], 0.0) if most < excess.size else 0.0
        is_keen = (excess > 0) & (excess >= least)
        active = np.flatnonzero((beta != 0) | (prices[j, 0] == 0) | is_keen)
        weighted = np.empty((active.size, m))
        for a in range(active.size):
            row, out = spins[active[a]], weighted[a]
            for s in range(m):  # a node's own place is its field's
                out[s] = root[s] if active[a] == node else row[s] * root[s]
        start, own = beta[active], np.ascontiguousarray(prices[j][:, active])
        sides = None if box is None else np.ascontiguousarray(box[:, active])
        gram, goal = weighted @ weighted.T + np.diag(own[2]), start.copy()
        target = slacks[j][active] + gram @ start
        _boxed_lasso(gram, target, own[0], own[1], sides, min(1e-2, worst) * worst, goal)
        shift, length = 2 * spins[node] * ((goal - start) @ weighted) / root, 1.0
        # While no margin moves by more than 1, the curvature changes too little to undo the gain.
        longest = np.abs(shift).max()
        value = _logistic_cost(margins[j], shares, start, own) if longest > 1 else 0.0
        while length * longest > 1:
            trial = start + length * (goal - start)
            if _logistic_cost(margins[j] + length * shift, shares, trial, own) <= value:
                break
            length /= 2
        margins[j] += length * shift
        beta[active] = goal if length == 1 else start + length * (goal - start)
    return errors
