"""Compiled range search in a k-d tree.

Each node of the tree is a run of consecutive points. Run 1 is all of them, and run r has the halves
2r and 2r + 1.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, leaf_kernel


@leaf_kernel
def _leaf_range(leaf: int, n_leaves: int, n: int) -> tuple[int, int]:
    """Halve as the k-d tree did, so that the runs are its nodes."""
    begin, end = 0, n
    while n_leaves > 1:
        n_leaves //= 2
        middle = (begin + end) // 2
        begin, end = (middle, end) if leaf & n_leaves else (begin, middle)
    return begin, end


@kernel
def fill_maxima(values: Array, out: Array) -> None:
    """Give each run the largest of each column over its points."""
    n_leaves = len(out) // 2
    for run in range(len(out) - 1, 0, -1):
        is_leaf = run >= n_leaves
        begin, end = (
            _leaf_range(run - n_leaves, n_leaves, len(values))
            if is_leaf
            else (2 * run, 2 * run + 2)
        )
        source = values if is_leaf else out
        for column in range(out.shape[1]):
            largest = -np.inf
            for row in range(begin, end):
                largest = max(largest, source[row, column])
            out[run, column] = largest


@leaf_kernel
def _limit(radius: float, scale: float, other_radius: float, other_scale: float) -> float:
    """Overstate ``Reach.limit`` a little. A scale of 0 stands for none."""
    total = scale * other_scale * (radius + other_radius) if scale else max(radius, other_radius)
    return total * (1 + 1e-9)


@kernel
def search_boxes(
    points: Array,
    own: Array,
    balls: Array,
    known: Array,
    corners: Array,
    largest: Array,
    queries: Array,
    progress: Array,
    passed: Array,
) -> int:
    """List the pairs within reach and within their query's ball, but not already ``known``.

    It works through ``queries`` from ``progress[0]``, stops before ``passed`` could overflow,
    and returns how many it listed.
    """
    (n, m), n_leaves, count = points.shape, len(corners) // 2, 0
    stack = np.empty((64, 3), np.int64)
    while progress[0] < queries.size and count + n <= passed.shape[1]:
        i, size = queries[progress[0]], 1
        progress[0] += 1
        stack[0, 0], stack[0, 1], stack[0, 2] = 1, 0, n
        while size:
            size -= 1
            run, begin, end, square = stack[size, 0], stack[size, 1], stack[size, 2], 0.0
            for d in range(m):
                square += (
                    max(points[i, d] - corners[run, d], -points[i, d] - corners[run, m + d], 0.0)
                    ** 2
                )
            if not square <= min(
                balls[i], _limit(own[i, 0], own[i, 1], largest[run, 0], largest[run, 1])
            ):
                continue
            if run < n_leaves:
                middle = (begin + end) // 2
                stack[size, 0], stack[size, 1], stack[size, 2] = 2 * run, begin, middle
                stack[size + 1, 0], stack[size + 1, 1], stack[size + 1, 2] = (
                    2 * run + 1,
                    middle,
                    end,
                )
                size += 2
                continue
            for j in range(begin, end):
                square = 0.0
                for d in range(m):
                    square += (points[i, d] - points[j, d]) ** 2
                limit = min(balls[i], _limit(own[i, 0], own[i, 1], own[j, 0], own[j, 1]))
                passed[0, count], passed[1, count] = i, j
                count += max(known[i], known[j]) <= square <= limit
    return count
