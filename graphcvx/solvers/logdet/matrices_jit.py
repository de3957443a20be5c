"""Compiled loops over n x n matrices. A table of one number stands for that number everywhere."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...runtime.jit import kernel, vector_kernel


@kernel
def _entry(table: Array, i: int, j: int) -> float:
    return table[i, j] if table.size > 1 else table[0, 0]


@kernel
def feasible_start(covariance: Array, below: Array, above: Array, out: Array) -> None:
    """Shrink the covariance towards its diagonal as far as the box allows, which is definite.

    Between groups of nodes that the box lets be independent, the optimum is 0 from the start.
    """
    n, share = len(covariance), 1.0
    parents = np.arange(n)  # a union-find forest of those groups
    for i in range(n):
        for j in range(i):
            value = covariance[i, j]
            if -_entry(above, i, j) <= value <= _entry(below, i, j):
                continue
            room = _entry(below, i, j) if value > 0 else _entry(above, i, j)
            share = min(share, max(room, 0.0) / abs(value)) if value else share
            a, b = i, j
            while parents[a] != a:
                parents[a] = parents[parents[a]]
                a = parents[a]
            while parents[b] != b:
                parents[b] = parents[parents[b]]
                b = parents[b]
            parents[max(a, b)] = min(a, b)
    for i in range(n):
        parents[i] = parents[parents[i]]
    for i in range(n):
        for j in range(n):
            out[i, j] = (1 - share) * covariance[i, j] if parents[i] == parents[j] else 0.0
        out[i, i] = covariance[i, i]


@vector_kernel
def move_inside(covariance: Array, below: Array, above: Array, dual: Array, out: Array) -> None:
    """Clip ``dual`` to the box."""
    for i in range(len(dual)):
        for j in range(len(dual)):
            low = covariance[i, j] - _entry(below, i, j)
            out[i, j] = min(max(dual[i, j], low), covariance[i, j] + _entry(above, i, j))
        out[i, i] = covariance[i, i]


@vector_kernel
def pull_inside(covariance: Array, below: Array, above: Array, dual: Array, out: Array) -> float:
    """Move an earlier dual towards the covariance until it is in the box; return the share kept."""
    n, ratio = len(dual), 1.0
    for i in range(n):
        for j in range(i):
            step = dual[i, j] - covariance[i, j]
            room = _entry(above, i, j) if step > 0 else _entry(below, i, j)
            if abs(step) > 1.001 * ratio * room:
                ratio = abs(step) / room
    for i in range(n):
        for j in range(n):
            out[i, j] = covariance[i, j] + (dual[i, j] - covariance[i, j]) / ratio
    return 1 / ratio


@vector_kernel
def sandwich(
    matrix: Array,
    rows: Array,
    cols: Array,
    off: Array,
    on: Array,
    begin: int,
    end: int,
    out_off: Array,
    out_on: Array,
) -> None:
    """Sample M D M, where D has ``off`` at the pairs and ``on`` on its diagonal.

    Only the pairs and nodes whose row is in a range are filled, so that ranges can run in parallel.
    """
    n, width = len(matrix), 32
    block, product, transposed = np.zeros((n, width)), np.empty((n, width)), np.empty((width, n))
    for first in range(begin, end, width):
        size = min(width, end - first)
        for i in range(n):
            for c in range(size):
                block[i, c] = matrix[i, first + c]
            for c in range(width):
                product[i, c] = on[i] * block[i, c]
        for k in range(rows.size):
            value, mine, theirs = off[k], block[rows[k]], block[cols[k]]
            here, there = product[rows[k]], product[cols[k]]
            for c in range(width):
                here[c] += value * theirs[c]
            for c in range(width):
                there[c] += value * mine[c]
        for i in range(n):
            for c in range(width):
                transposed[c, i] = product[i, c]
        low, high = int(np.searchsorted(rows, first)), int(np.searchsorted(rows, first + size))
        for k in range(low - size, high):
            i = first + k - low + size if k < low else rows[k]  # the diagonal comes first
            j = i if k < low else cols[k]
            left, right, total = transposed[i - first], matrix[j], 0.0
            for c in range(n):
                total += left[c] * right[c]
            if k < low:
                out_on[i] = total
            else:
                out_off[k] = total
