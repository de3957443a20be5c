"""The compiled sweep of the graphical lasso, which allocates next to nothing.

Row a of ``others`` and ``betas`` holds each node's a-th neighbour and its coefficient, so only
as many rows are ever touched as the largest of ``counts``.
"""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel
from ..regression.lasso_jit import descend

# Writing a column touches a cache line per entry, so several are written at once.
# Until then, a row is brought up to date when it is read.
_WIDTH = 8


@vector_kernel
def _combine(matrix: Array, rows: Array, factors: Array, size: int, out: Array) -> None:
    """Add up multiples of the first ``size`` of ``rows``, in the precision of ``factors``."""
    out[:] = 0
    for a in range(0, size, 4):  # four at a time; past the end, the last again at no weight
        b, c, d = min(a + 1, size - 1), min(a + 2, size - 1), min(a + 3, size - 1)
        r0, r1, r2, r3 = matrix[rows[a]], matrix[rows[b]], matrix[rows[c]], matrix[rows[d]]
        b0, b1 = factors[a], factors[b] * (b > a)
        b2, b3 = factors[c] * (c > b), factors[d] * (d > c)
        for k in range(out.size):
            out[k] += b0 * r0[k] + b1 * r1[k] + b2 * r2[k] + b3 * r3[k]


@vector_kernel
def _entrants(
    target: Array,
    fit: Array,
    up: Array,
    down: Array,
    sds: Array,
    tol: float,
    is_in: Array,
    size: int,
    active: Array,
    gains: Array,
    most: int,
) -> int:
    """Append to ``active`` the keenest entries that want to leave 0, and return the new size."""
    n, count = target.size, 0
    for first in range(0, n, 64):
        wanting, last = 0, min(first + 64, n)
        for k in range(np.uint64(first), np.uint64(last)):
            slack = target[k] - fit[k]
            wanting += max(slack - up[k], -slack - down[k]) > tol * sds[k]
        for k in range(np.uint64(first), np.uint64(last if wanting else first)):
            excess = max(target[k] - fit[k] - up[k], fit[k] - target[k] - down[k])
            if excess > tol * sds[k] and not is_in[k]:
                active[size + count], gains[count] = k, excess / sds[k]
                count += 1
    if count <= most:
        return size + count
    # Correlated columns all want to enter at once, and the first few satisfy the rest.
    least, beyond, first = 0.0, 0.0, size
    for a in range(count):
        beyond = max(beyond, gains[a])
    for _ in range(10):  # a bisection, which compiles much sooner than a partition
        middle, keener = (least + beyond) / 2, 0
        for a in range(count):
            keener += gains[a] >= middle
        least, beyond = (middle, beyond) if keener >= most else (least, middle)
    for a in range(count):
        active[size] = active[first + a]
        size += gains[a] >= least
    return size


@vector_kernel
def sweep(
    dual: Array,
    covariance: Array,
    below: Array,
    above: Array,
    begin: int,
    end: int,
    tol: float,
    counts: Array,
    others: Array,
    betas: Array,
) -> float:
    """Replace some rows and columns of ``dual`` by the fits of their lassos on the rest.

    Returns the largest change in a row of correlations, or infinity if ``dual`` is not definite.
    """
    n, change = len(dual), 0.0
    fit, factors = np.empty(n, dual.dtype), np.empty(n, dual.dtype)
    sds = np.sqrt(np.diag(covariance))
    inverse, tiny = (1 / sds).astype(dual.dtype), np.finfo(dual.dtype).eps ** 2
    up, down = np.full(n, below[0, 0]), np.full(n, above[0, 0])  # a table of one stands for all
    active, is_in, gains = np.empty(n + 1, np.uint32), np.zeros(n, np.bool_), np.empty(n)
    beta, slack, ups, downs = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    gram = np.empty((0, 0))
    for first in range(begin, end, _WIDTH):
        last = min(first + _WIDTH, end)
        for j in range(first, last):
            up, down = below[j] if below.size > 1 else up, above[j] if above.size > 1 else down
            target, size, is_in[j], most = covariance[j], counts[j], True, 16
            for a in range(size):
                active[a], beta[a] = others[a, j], betas[a, j]
            for _ in range(200):  # solve on the active entries, then look for others to let in
                if size > len(gram):
                    gram = np.empty((min(2 * size, n), min(2 * size, n)))
                for a in range(size):
                    k, total = active[a], 0.0
                    for late in range(np.uint64(first), np.uint64(j)):
                        dual[k, late] = dual[late, k]
                    for b in range(size):
                        gram[a, b] = entry = dual[k, active[b]]
                        total += entry * beta[b]
                    slack[a], ups[a], downs[a] = target[k] - total, up[k], down[k]
                descend(gram, size, beta, slack, ups, downs, tol * sds[j])
                kept = 0
                for a in range(size):
                    is_in[active[a]] = is_kept = beta[a] != 0
                    active[kept], beta[kept], factors[kept] = active[a], beta[a], beta[a]
                    kept += is_kept
                _combine(dual, active, factors, kept, fit)
                most = max(2 * most, kept)
                size = _entrants(
                    target, fit, up, down, sds, tol * sds[j], is_in, kept, active, gains, most
                )
                if size == kept:
                    break
                beta[kept:size] = 0.0
            counts[j], is_in[j], explained, fit[j] = kept, False, 0.0, target[j]
            for a in range(kept):
                others[a, j], betas[a, j], is_in[active[a]] = active[a], beta[a], False
                explained += beta[a] * fit[active[a]]
            if not explained < (1 - 1e-12) * target[j]:
                return np.inf
            row, square, least = dual[j], dual.dtype.type(0), dual.dtype.type(tiny * sds[j])
            for k in range(n):
                step = (fit[k] - row[k]) * inverse[k]
                square += step * step
                row[k] = fit[k] if abs(fit[k]) * inverse[k] > least else 0  # subnormals are slow
            change = max(change, math.sqrt(square) / sds[j])
            for k in range(np.uint64(first), np.uint64(last)):
                dual[k, j] = row[k]
        for k in range(n):
            for late in range(np.uint64(first), np.uint64(last)):
                dual[k, late] = dual[late, k]
    return change


@vector_kernel
def fill(
    rows: Array,
    cols: Array,
    weights: Array,
    diagonal: Array,
    counts: Array,
    others: Array,
    betas: Array,
) -> None:
    """Write down the regressions that a precision implies."""
    counts[:] = 0
    for k in range(rows.size):
        for i, j in ((rows[k], cols[k]), (cols[k], rows[k])):
            others[counts[i], i], betas[counts[i], i] = j, weights[k] / diagonal[i]
            counts[i] += weights[k] != 0


@vector_kernel
def residual(
    dual: Array,
    diagonal: Array,
    probes: Array,
    out: Array,
    counts: Array,
    others: Array,
    betas: Array,
) -> tuple[float, float]:
    """Return the trace and squared norm of E = precision @ dual - I, on standardized data.

    ``out`` receives E times each of the three ``probes``.
    """
    n, trace, square = len(dual), 0.0, 0.0
    row, factors, active = np.empty(n), np.empty(n), np.empty(n, np.uint32)
    inverse = 1 / np.sqrt(np.diag(dual).astype(np.float64))
    for j in range(n):
        size = counts[j]
        for a in range(size):
            active[a], factors[a] = others[a, j], -betas[a, j] * diagonal[j]
        active[size], factors[size] = j, diagonal[j]
        _combine(dual, active, factors, size + 1, row)
        row[j] -= 1
        trace += row[j]
        first = second = third = 0.0
        scale = 1 / inverse[j]
        for k in range(n):
            entry = row[k] * inverse[k] * scale
            square += entry * entry
            first += entry * probes[0, k]
            second += entry * probes[1, k]
            third += entry * probes[2, k]
        out[0, j], out[1, j], out[2, j] = first, second, third
    return trace, square
