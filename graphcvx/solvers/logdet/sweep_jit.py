"""The compiled sweep of the graphical lasso.

Row a of ``others`` and ``betas`` holds each node's a-th neighbour and its coefficient, so only
as many rows are ever touched as the largest of ``counts``.
"""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel
from ..regression.lasso_jit import active_set_lasso, combine_rows

# Writing a column touches a cache line per entry, so several are written at once.
# Until then they are stale, and the lasso reads the rows that mirror them.
_COLUMNS_AT_ONCE = 8
# How many neighbours may enter a lasso at first. With 16, a dense fit needed one more sweep.
_N_FIRST = 32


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
    fit, sds = np.empty(n, dual.dtype), np.sqrt(np.diag(covariance))
    inverse, tiny = (1 / sds).astype(dual.dtype), np.finfo(dual.dtype).eps ** 2
    up, down = np.full(n, below[0, 0]), np.full(n, above[0, 0])  # a table of one stands for all
    active, beta, is_skipped = np.empty(n, np.uint32), np.empty(n), np.zeros(n, np.bool_)
    for first in range(begin, end, _COLUMNS_AT_ONCE):
        last = min(first + _COLUMNS_AT_ONCE, end)
        for j in range(first, last):
            up, down = below[j] if below.size > 1 else up, above[j] if above.size > 1 else down
            target, size, is_skipped[j] = covariance[j], counts[j], True
            for a in range(size):
                active[a], beta[a] = others[a, j], betas[a, j]
            size = active_set_lasso(
                dual,
                target,
                up,
                down,
                tol * sds[j],
                active,
                beta,
                size,
                is_skipped,
                fit,
                (first, j),
                np.int64(_N_FIRST),
            )
            counts[j], is_skipped[j], explained, fit[j] = size, False, 0.0, target[j]
            for a in range(size):
                others[a, j], betas[a, j] = active[a], beta[a]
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
def store_regressions(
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
        combine_rows(dual, active, factors, size + 1, row)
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
