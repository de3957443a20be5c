"""Compiled loops of ``Recurrence``.

A matrix is (starts, columns, weights, diagonal), and stands for diag(diagonal) - weights. Its
indices are unsigned, which spares a test for negative ones at every entry. Signals are filtered
one or eight at a time, with a node's values side by side in a flat array.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, vector_kernel
from .instructions import add_lanes, prefetch

#: Terms are added to the bands four at a time, which saves passes over memory.
GROUP = 4
#: The ring buffer holds those, and the two terms before them that the recurrence needs.
RING = GROUP + 2
#: Signals that are filtered together: 8 doubles fill a cache line.
LANES = 8
#: Loops work on this many entries at a time, which stay in the first-level cache.
_TILE = 512
_ROW = (0,) * LANES


@kernel
def group_by_length(starts: Array, order: Array, places: Array) -> None:
    """Place rows of equal length together within each tile, so that loop ends are predictable."""
    longest = 64
    for low in range(0, order.size, _TILE):
        tile, offsets = order[low : low + _TILE], np.zeros(longest + 2, np.int64)
        for node in tile:
            offsets[min(starts[node + 1] - starts[node], longest) + 1] += 1
        offsets = np.cumsum(offsets)
        for node in tile:
            length = min(starts[node + 1] - starts[node], longest)
            places[node] = low + offsets[length]
            offsets[length] += 1


@kernel
def renumber(given: Any, unit: float, places: Array, matrix: Any, rows: Any) -> None:
    """Move some rows of the ``given`` weights to their places, and divide them by ``unit``."""
    starts, columns, weights = given
    for node in range(rows[0], rows[1]):
        prefetch(matrix[0], places[min(node + 16, rows[1] - 1)])
        soon = matrix[0][places[min(node + 8, rows[1] - 1)]]
        for ahead in (0, 8):
            prefetch(matrix[1], soon + np.uint64(2 * ahead))
            prefetch(matrix[2], soon + np.uint64(ahead))
        to = matrix[0][places[node]]
        for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            matrix[1][to], matrix[2][to] = places[np.uint32(columns[entry])], weights[entry] / unit
            to += np.uint64(1)


@kernel
def step_one(matrix: Any, now: Array, before: Array, new: Array, keep: float, rows: Any) -> None:
    """Set new = matrix @ now - before + keep * new on a range of rows, for one signal."""
    starts, columns, weights, diagonal = matrix
    for i in range(np.uint64(rows[0]), np.uint64(rows[1])):
        total = diagonal[i] * now[i] - before[i] + keep * new[i]
        for entry in range(starts[i], starts[i + np.uint64(1)]):
            total -= weights[entry] * now[columns[entry]]
        new[i] = total


@kernel
def _step_many(matrix: Any, now: Array, before: Array, new: Array, keep: float, rows: Any) -> None:
    """Do the same for ``LANES`` signals."""
    starts, columns, weights, diagonal = matrix
    for i in range(np.uint64(rows[0]), np.uint64(rows[1])):
        add_lanes(new, i, keep - 1, new, i, _ROW)
        add_lanes(new, i, -1.0, before, i, _ROW)
        add_lanes(new, i, diagonal[i], now, i, _ROW)
        for entry in range(starts[i], starts[i + np.uint64(1)]):
            add_lanes(new, i, -weights[entry], now, columns[entry], _ROW)


@vector_kernel
def _exchange(
    terms: Array, bands: Array, series: Array, first: int, low: int, high: int, is_adjoint: bool
) -> None:
    """Add four terms to each band or, for the adjoint, start them as sums of the bands."""
    for start in range(low, high, _TILE):
        part = slice(start, min(start + _TILE, high))
        p, q = terms[first % RING, part], terms[(first + 1) % RING, part]
        r, s = terms[(first + 2) % RING, part], terms[(first + 3) % RING, part]
        if is_adjoint:
            p[:] = q[:] = r[:] = s[:] = 0.0
        for j in range(len(bands)):
            band, (a, b, c, d) = bands[j, part], series[j, first : first + GROUP]
            if is_adjoint:
                for i in range(band.size):
                    value = band[i]
                    p[i], q[i] = p[i] + a * value, q[i] + b * value
                    r[i], s[i] = r[i] + c * value, s[i] + d * value
            else:
                for i in range(band.size):
                    band[i] += a * p[i] + b * q[i] + c * r[i] + d * s[i]


@kernel
def sweep(
    matrix: Any, terms: Array, bands: Array, series: Array, is_adjoint: bool, steps: Any, rows: Any
) -> None:
    """Run t[k] = matrix t[k - 1] - t[k - 2] for a range of steps, on a range of rows.

    ``series`` is padded with zeros to whole groups; ``steps`` is (first, stop, the last of all).
    """
    width = terms.shape[1] // matrix[3].size
    low, high = rows[0] * width, rows[1] * width
    for k in range(steps[0], steps[1]):
        if is_adjoint and k % GROUP == 0:
            _exchange(terms, bands, series, k, low, high, is_adjoint)
        now, before, new = terms[(k - 1) % RING], terms[(k - 2) % RING], terms[k % RING]
        if k and width == 1:
            step_one(matrix, now, before, new, 1.0 * is_adjoint, rows)
        elif k:
            _step_many(matrix, now, before, new, 1.0 * is_adjoint, rows)
        if not is_adjoint and (k % GROUP == GROUP - 1 or k == steps[2]):
            _exchange(terms, bands, series, k - k % GROUP, low, high, is_adjoint)


@kernel
def transfer(
    outer: Array, first: int, inner: Array, places: Array, is_inward: bool, rows: Any
) -> None:
    """Copy signals from ``first`` on, between (band, signal, node) and the inner layout."""
    width = inner.shape[1] // places.size
    for j in range(len(inner)):
        values, block = inner[j].reshape(-1, width), outer[j, first : first + width]
        for start in range(rows[0], rows[1], _TILE):
            part = slice(start, min(start + _TILE, rows[1]))
            for lane in range(len(block)):
                tile, targets = block[lane, part], places[part]
                if is_inward:
                    for i in range(tile.size):
                        values[targets[i], lane] = tile[i]
                else:
                    for i in range(tile.size):
                        tile[i] = values[targets[i], lane]


@vector_kernel
def orthonormalize(now: Array, new: Array, out: Array) -> None:
    """Finish a Lanczos step, with its two entries of the tridiagonal matrix in ``out``.

    ``now`` is left scaled by the second, as the next step subtracts it.
    """
    along = square = 0.0
    for i in range(now.size):
        along += new[i] * now[i]
    for i in range(now.size):
        new[i] -= along * now[i]
        square += new[i] * new[i]
    norm = max(np.sqrt(square), 1e-100)
    for i in range(now.size):
        new[i], now[i] = new[i] * (1 / norm), now[i] * norm
    out[0], out[1] = along, norm


@vector_kernel
def polynomials(x: Array, out: Array) -> None:
    """Fill the rows of ``out`` with the Chebyshev polynomials at ``x``."""
    before, now = x, out[0]
    now[:] = 1.0
    for k in range(1, len(out)):
        new = out[k]
        for i in range(x.size):
            new[i] = 2 * x[i] * now[i] - before[i]
        before, now = now, new
