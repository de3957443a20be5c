"""Compiled proximal operators of penalties on the differences within each column of a matrix."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, leaf_kernel


@kernel
def fuse_all(values: Array, steps: Array, out: Array) -> None:
    """Apply the prox of the fused lasso on all pairs of entries in a column.

    It keeps the entries' order, so it is an isotonic regression: pool adjacent violators.
    """
    n = len(values)
    sums, counts, order = np.empty(n), np.empty(n, np.int64), np.arange(n)
    for column in range(values.shape[1]):
        for a in range(1, n):
            moved, b = order[a], a
            while b and values[order[b - 1], column] > values[moved, column]:
                order[b], b = order[b - 1], b - 1
            order[b] = moved
        n_blocks = 0
        for rank in range(n):
            sums[n_blocks] = values[order[rank], column] - steps[column] * (2 * rank + 1 - n)
            counts[n_blocks], n_blocks = 1, n_blocks + 1
            while (
                n_blocks > 1
                and sums[n_blocks - 2] * counts[n_blocks - 1]
                >= sums[n_blocks - 1] * counts[n_blocks - 2]
            ):
                n_blocks -= 1
                sums[n_blocks - 1] += sums[n_blocks]
                counts[n_blocks - 1] += counts[n_blocks]
        rank = 0
        for block in range(n_blocks):
            for _ in range(counts[block]):
                out[order[rank], column], rank = sums[block] / counts[block], rank + 1


@kernel
def fuse_consecutive(values: Array, steps: Array, out: Array) -> None:
    """Apply the prox of total variation to each column, by the taut-string method.

    The answer is the slope of the shortest path through a tube about the running sum.
    """
    n = len(values)
    for column in range(values.shape[1]):
        width, begin, offset = steps[column], 0, 0.0
        while begin < n:
            # Narrow the slopes that pass the tube; where they cross, the string bends.
            low, high, low_at, high_at, total = -np.inf, np.inf, begin, begin, -offset
            end, slope, offset = n - 1, 0.0, 0.0
            for k in range(begin, n):
                total += values[k, column]
                room, length = width if k < n - 1 else 0.0, k - begin + 1
                floor, ceiling = (total - room) / length, (total + room) / length
                if floor > high:
                    end, slope, offset = high_at, high, width
                    break
                if ceiling < low:
                    end, slope, offset = low_at, low, -width
                    break
                low, low_at = (floor, k) if floor >= low else (low, low_at)
                high, high_at = (ceiling, k) if ceiling <= high else (high, high_at)
                slope = total / length
            out[begin : end + 1, column] = slope
            begin = end + 1


@kernel
def smooth(
    values: Array, penalties: Array, lower: Array, upper: Array, consecutive: bool, out: Array
) -> None:
    """Minimise |x - v|**2 + penalty * (squared differences) within bounds, for each column v.

    This is a primal-dual active-set method: an entry is held at a bound while its neighbours push
    it past. As the matrix is an M-matrix, settling the lower bounds before each change of the upper
    ones ends in a few rounds.
    """
    n = len(values)
    v, x, carry, held = np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.int8)
    for column in range(values.shape[1]):
        penalty, low, high = penalties[column], lower[column], upper[column]
        for k in range(n):
            v[k] = values[k, column]
            held[k] = -1 if v[k] <= low else 0
        for _ in range(n * n + 4):
            _solve_free(v, penalty, low, high, held, consecutive, carry, x)
            total, has_changed = x.sum(), False
            for side in (-1, 1):
                for k in range(n):
                    if consecutive:
                        others = (x[k - 1] if k else 0.0) + (x[k + 1] if k < n - 1 else 0.0)
                        count = int(k > 0) + int(k < n - 1)
                    else:
                        others, count = total - x[k], n - 1
                    past = (
                        v[k]
                        + penalty * others
                        - (1 + penalty * count) * (high if side > 0 else low)
                    )
                    if (held[k] == side) != (side * past > 0) and held[k] != -side:
                        held[k], has_changed = side - held[k], True
                if has_changed or high == np.inf:
                    break
            if not has_changed:
                break
        for k in range(n):
            out[k, column] = min(max(x[k], low), high)


@leaf_kernel
def _solve_free(
    v: Array,
    penalty: float,
    low: float,
    high: float,
    held: Array,
    consecutive: bool,
    carry: Array,
    x: Array,
) -> None:
    """Fill ``x`` with the held entries at their bounds, and the others at their optimum."""
    n, ratio, value, n_free, total = v.size, 0.0, 0.0, 0, 0.0
    for k in range(n):
        if held[k]:
            ratio, value = 0.0, high if held[k] > 0 else low
            total += value
        elif consecutive:  # eliminate forwards
            inverse = 1 / (1 + penalty * (int(k > 0) + int(k < n - 1) - ratio))
            ratio, value = penalty * inverse, (v[k] + penalty * value) * inverse
        else:
            n_free, value = n_free + 1, v[k] / (1 + penalty * n)
            ratio, total = penalty / (1 + penalty * n), total + value
        carry[k], x[k] = ratio, value
    total *= (1 + penalty * n) / (1 + penalty * (n - n_free))
    for k in range(n - 1 - int(consecutive), -1, -1):
        x[k] += carry[k] * (x[k + 1] if consecutive else total)
