"""Compiled loops of the scan over pairs of cells. Tests err on the side of letting a pair pass."""

from __future__ import annotations

import numpy as np

from ..algebra.support import Array
from ..runtime import kernel, vector_kernel


@vector_kernel
def _project(
    embedded: Array, members: Array, count: int, origin: Array, axis: Array, out: Array
) -> None:
    for k in range(count):
        point, total = embedded[members[k]], np.float32(0)
        for d in range(axis.size):
            total += (point[d] - origin[d]) * axis[d]
        out[k] = total


@kernel
def _keep_facing(
    members: Array,
    along: Array,
    count: int,
    others: Array,
    theirs: Array,
    n_others: int,
    balls: Array,
    span: float,
) -> int:
    """Keep the members that may be within a ball of one of the others, judged along the axis."""
    front, reach = -np.inf, -np.inf
    for k in range(n_others):
        front, reach = max(front, theirs[k]), max(reach, theirs[k] + balls[others[k]])
    kept = 0
    for k in range(count):
        members[kept], along[kept] = members[k], along[k]
        kept += along[k] + max(reach, front + balls[members[k]]) >= span
    return kept


@kernel
def _facing(
    embedded: Array,
    starts: Array,
    centres: Array,
    balls: Array,
    asked: Array,
    home: int,
    other: int,
    members: Array,
    along: Array,
) -> tuple[int, int]:
    """List in the rows of ``members`` the points of two cells that may reach each other."""
    first, second = 0, starts[other + 1] - starts[other]
    for point in range(starts[home], starts[home + 1]):
        members[0, first] = point
        first += asked[point]
    for k in range(second):
        members[1, k] = starts[other] + k
    axis = centres[other] - centres[home]
    span = np.sqrt(np.dot(axis, axis))
    if not span > 1e-15:
        return first, second
    axis /= span
    _project(embedded, members[0], first, centres[home], axis, along[0])
    _project(embedded, members[1], second, centres[other], -axis, along[1])
    span *= 0.999
    second = _keep_facing(members[1], along[1], second, members[0], along[0], first, balls, span)
    first = _keep_facing(members[0], along[0], first, members[1], along[1], second, balls, span)
    return first, second


@kernel
def count_pairs(
    embedded: Array,
    starts: Array,
    centres: Array,
    balls: Array,
    asked: Array,
    home: int,
    others: Array,
) -> int:
    """Count the pairs that a scan of one cell against ``others`` would put through a product."""
    largest = np.diff(starts).max() + 1
    members, along = np.empty((2, largest), np.int64), np.empty((2, largest), np.float32)
    total = 0
    for other in others:
        first, second = _facing(
            embedded, starts, centres, balls, asked, home, other, members, along
        )
        total += first * second
    return total


@vector_kernel
def _gather(
    embedded: Array,
    members: Array,
    origin: Array,
    limits: Array,
    keep: float,
    out: Array,
    numbers: Array,
) -> None:
    """Copy points relative to ``origin``, with their limits and an understated squared norm."""
    shrink = np.float32(keep * (1 - 2.4e-7 * (origin.size + 16)))
    for k in range(len(out)):
        point, row, square = embedded[members[k]], out[k], np.float32(0)
        for d in range(origin.size):
            row[d] = point[d] - origin[d]
            square += row[d] * row[d]
        for column in range(3):
            numbers[column, k] = limits[column, members[k]]
        numbers[3, k] = shrink * square - limits[3, members[k]]


@kernel
def scan_cells(
    embedded: Array,
    starts: Array,
    centres: Array,
    balls: Array,
    asked: Array,
    limits: Array,
    keep: float,
    is_full: bool,
    home: int,
    others: Array,
    progress: Array,
    passed: Array,
) -> int:
    """List in ``passed`` the pairs whose lower bound is under their limit; return how many.

    It works through ``others`` from ``progress[0]``, and stops before ``passed`` could overflow.
    """
    largest, width = np.diff(starts).max() + 1, embedded.shape[1]
    members, along = np.empty((2, largest), np.int64), np.empty((2, largest), np.float32)
    rows, cols = np.empty((largest, width), np.float32), np.empty((largest, width), np.float32)
    mine, theirs = np.empty((4, largest), np.float32), np.empty((4, largest), np.float32)
    products = np.empty(largest * largest, np.float32)
    flags = np.zeros(8 * (largest // 8 + 1), np.uint8)
    words, twice, count = flags.view(np.uint64), np.float32(2 * keep), 0
    their_ball, their_left, their_right, their_square = theirs[0], theirs[1], theirs[2], theirs[3]
    while progress[0] < others.size:
        other = others[progress[0]]
        first, second = _facing(
            embedded, starts, centres, balls, asked, home, other, members, along
        )
        if count + first * second > passed.shape[1]:
            break
        progress[0] += 1
        if first == 0 or second == 0:
            continue
        _gather(embedded, members[0], centres[home], limits, keep, rows[:first], mine)
        _gather(embedded, members[1], centres[home], limits, keep, cols[:second], theirs)
        tile = products[: first * second].reshape(first, second)
        np.dot(rows[:first], cols[:second].T, tile)
        flags[second:] = 0
        for r in range(first):
            row, ball, left, right, square = tile[r], mine[0, r], mine[1, r], mine[2, r], mine[3, r]
            for c in range(second):
                bound = square + their_square[c] - twice * row[c]
                limit = left * their_right[c] + right * their_left[c]
                flags[c] = (bound <= limit) | (bound <= ball) | (bound <= their_ball[c])
            for word in range((second + 7) // 8):
                if words[word]:
                    for c in range(8 * word, 8 * word + 8):
                        if flags[c] and not (is_full and members[1, c] <= members[0, r]):
                            passed[0, count], passed[1, count] = members[0, r], members[1, c]
                            count += 1
    return count
