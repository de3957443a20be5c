"""Compiled loops of the scan over pairs of cells. Tests err on the side of letting a pair pass."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..arrays import Array
from ..runtime.jit import kernel, leaf_kernel, vector_kernel
from .simd import COLUMNS, ROWS, byte_products, near_columns, offset_product

# Columns of the points' table of sizes, which describe their offsets from their cell's centre.
_SQUARE, _STEP, _ERROR = range(3)
#: A bound on the error of float32 sums, per column and relative to the squares: about 3 epsilons.
_ROUNDING = 4e-7


@leaf_kernel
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
    front = reach = np.float32(-np.inf)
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
) -> tuple[int, int, float]:
    """List in the rows of ``members`` the points of two cells that may reach each other.

    Returns their counts, and the span between the centres. ``along`` gets the projections on it.
    """
    first, second = 0, starts[other + 1] - starts[other]
    for point in range(starts[home], starts[home + 1]):
        members[0, first] = point
        first += asked[point]
    for k in range(second):
        members[1, k] = starts[other] + k
    axis = centres[other] - centres[home]
    span = np.sqrt(np.dot(axis, axis))
    if not span > 1e-15:
        along[:] = 0
        return first, second, 0.0
    axis /= span
    for k in range(first):
        along[0, k] = offset_product(embedded, members[0, k], centres, home, axis)
    for k in range(second):
        along[1, k] = -offset_product(embedded, members[1, k], centres, other, axis)
    gap = 0.999 * span
    second = _keep_facing(members[1], along[1], second, members[0], along[0], first, balls, gap)
    first = _keep_facing(members[0], along[0], first, members[1], along[1], second, balls, gap)
    return first, second, span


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
        first, second, _ = _facing(
            embedded, starts, centres, balls, asked, home, other, members, along
        )
        total += first * second
    return total


@vector_kernel
def encode(embedded: Array, centre: Array, codes: Array, sizes: Array) -> None:
    """Quantise the offsets of a cell's points to bytes. Record the step and the relative error."""
    small, offset = codes.view(np.int8), np.empty(centre.size, np.float32)
    for point in range(len(embedded)):
        square, largest, error, total = 0.0, np.float32(1e-30), 0.0, 0
        for d in range(centre.size):
            offset[d] = embedded[point, d] - centre[d]
            square += np.float64(offset[d]) ** 2
        for d in range(centre.size):
            largest = max(largest, abs(offset[d]))
        step = np.float32(largest / 127)
        for d in range(centre.size):
            code = np.rint(offset[d] / step)
            small[point, d], total = np.int8(code), total + int(code)
            error += (np.float64(code) * step - offset[d]) ** 2
        codes[point, -1] = -128 * total  # undoes the shift that makes the other factor unsigned
        sizes[point, _SQUARE], sizes[point, _STEP] = square, step
        sizes[point, _ERROR] = np.sqrt(error / square) if square else 0.0


@leaf_kernel
def _describe(
    members: Array,
    along: Array,
    span: float,
    shrink: tuple[float, float],
    tables: Any,
    factor: float,
    out: Array,
) -> None:
    """Give each point its limits, and its part of a lower bound on squared distances.

    With offsets u and v from the centres, it is span**2 - 2 span (along_u + along_v) + |u - v|**2.
    """
    sizes, limits, keep, in_bytes = tables
    # The span's square and the offset's are understated by the two shares in shrink.
    common = (1 - shrink[0]) * span * span / 2 - 1e-25  # a span that small is taken as 0
    for k in range(members.size):
        point = members[k]
        out[0, k], out[1, k], out[2, k] = limits[0, point], limits[1, point], limits[2, point]
        square = common - 2 * span * along[k] + (1 - shrink[1]) * sizes[point, _SQUARE]
        out[3, k] = keep * square - limits[3, point]
        out[4, k] = factor * sizes[point, _STEP] if in_bytes else factor


@leaf_kernel
def _pack(codes: Array, members: Array, panels: Array) -> None:
    """Lay points out as the columns of panels, with their bytes unsigned."""
    for k in range(members.size):
        code, panel, column = codes[members[k]], panels[k // COLUMNS], k % COLUMNS
        for word in range(len(panel)):
            panel[word, column] = code[word] ^ -0x7F7F7F80


@vector_kernel
def _offsets(embedded: Array, members: Array, origin: Array, out: Array) -> None:
    for k in range(members.size):
        for d in range(origin.size):
            out[k, d] = embedded[members[k], d] - origin[d]


@leaf_kernel
def _list_near(
    embedded: Array,
    settings: Any,
    codes: Array | None,
    room: Any,
    tile: Array,
    first: int,
    second: int,
    passed: Array,
    count: int,
) -> int:
    """Add to ``passed`` the pairs that the products let through, if a direct distance agrees."""
    (_, _, limits, keep, is_full), (members, mine, theirs, panels) = settings, room
    keep -= _ROUNDING * (embedded.shape[1] + 16)
    for r in range(first):
        i, line = members[0, r], r if codes is None else r % ROWS
        if codes is not None:
            for c in range(0, 0 if line else second, COLUMNS):
                byte_products(codes, members[0, r:], panels[c // COLUMNS], tile, c)
        for c in range(0, second, COLUMNS):
            flags = near_columns(tile, line, mine, r, theirs, c)
            while flags:
                k, flags = c + trailing_zeros(flags), flags & (flags - 1)
                j = members[1, k]
                if k < second and (j > i or not is_full):
                    square = keep * offset_product(embedded, i, embedded, j, None)
                    limit = limits[1, i] * limits[2, j] + limits[2, i] * limits[1, j]
                    limit = max(limit, limits[0, i], limits[0, j]) + limits[3, i] + limits[3, j]
                    passed[0, count], passed[1, count] = i, j
                    count += square <= limit
    return count


@kernel
def scan_cells(
    embedded: Array,
    starts: Array,
    centres: Array,
    sizes: Array,
    codes: Array | None,
    settings: Any,
    home: int,
    others: Array,
    progress: Array,
    passed: Array,
) -> int:
    """List in ``passed`` the pairs whose lower bound is under their limit; return how many.

    It works through ``others`` from ``progress[0]``, and stops before ``passed`` could overflow.
    Products are of the ``codes`` if there are any, and else of the offsets in float32.
    """
    balls, asked, limits, keep, _ = settings
    width, count = embedded.shape[1], 0
    largest = (np.diff(starts).max() // COLUMNS + 1) * COLUMNS
    members, along = np.zeros((2, largest), np.int64), np.zeros((2, largest), np.float32)
    mine, theirs = _aligned(5, largest + 16), _aligned(5, largest + 16)
    tables, rounding = (sizes, limits, keep, codes is not None), _ROUNDING * (width + 16)
    panels = _aligned(largest, width // 4).view(np.int32).reshape(-1, width // 4, COLUMNS)
    tile = _aligned(ROWS, largest + 16)
    if codes is None:
        offsets, products = (
            np.zeros((2, largest, width), np.float32),
            np.empty(largest**2, np.float32),
        )
    while progress[0] < others.size:
        other = others[progress[0]]
        first, second, span = _facing(
            embedded, starts, centres, balls, asked, home, other, members, along
        )
        if count + first * second > passed.shape[1]:
            break
        progress[0] += 1
        if first == 0 or second == 0:
            continue
        rows, cols, error = members[0, :first], members[1, :second], 0.0
        if codes is None:
            padded = -(-second // COLUMNS) * COLUMNS
            _offsets(embedded, rows, centres[home], offsets[0])
            _offsets(embedded, cols, centres[other], offsets[1])
            tile = products[: first * padded].reshape(first, padded)
            np.dot(offsets[0, :first], offsets[1, :padded].T, tile)
        else:
            _pack(codes, cols, panels)
            # Twice the product is off by at most this share of |u|**2 + |v|**2.
            error = (1 + _largest_error(sizes, rows)) * (1 + _largest_error(sizes, cols)) - 1
        shrink = rounding, rounding + error
        _describe(rows, along[0], span, shrink, tables, 2 * keep, mine)
        _describe(cols, along[1], span, shrink, tables, 1.0, theirs)
        count = _list_near(
            embedded,
            settings,
            codes,
            (members, mine, theirs, panels),
            tile,
            first,
            second,
            passed,
            count,
        )
    return count


@leaf_kernel
def _largest_error(sizes: Array, members: Array) -> float:
    largest = 0.0
    for point in members:
        largest = max(largest, sizes[point, _ERROR])
    return largest


@kernel
def _aligned(rows: int, columns: int) -> Array:
    """Return zeros that start on a cache line, as a vector that straddles two loads slowly."""
    room = np.zeros(rows * columns + 16, np.float32)
    return room[(-np.int64(room.ctypes.data) % 64) // 4 :][: rows * columns].reshape(rows, columns)
