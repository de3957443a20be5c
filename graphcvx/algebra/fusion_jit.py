"""Compiled proxes of the differences within each column of a matrix."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, leaf_kernel


@kernel
def fuse_all(values: Array, steps: Array, out: Array) -> None:
    """Penalise every difference in a column. The order holds, so this is an isotonic regression."""
    n = len(values)
    sums, counts, order = np.empty(n), np.empty(n, np.int64), np.arange(n)
    for column in range(values.shape[1]):
        for a in range(1, n):
            moved, b = order[a], a
            while b and values[order[b - 1], column] > values[moved, column]:
                order[b], b = order[b - 1], b - 1
            order[b] = moved
        pools = 0
        for rank in range(n):
            sums[pools] = values[order[rank], column] - steps[column] * (2 * rank + 1 - n)
            counts[pools], pools = 1, pools + 1
            while (
                pools > 1
                and sums[pools - 2] * counts[pools - 1] >= sums[pools - 1] * counts[pools - 2]
            ):
                pools -= 1
                sums[pools - 1] += sums[pools]
                counts[pools - 1] += counts[pools]
        rank = 0
        for pool in range(pools):
            for _ in range(counts[pool]):
                out[order[rank], column], rank = sums[pool] / counts[pool], rank + 1


@kernel
def fuse_consecutive(values: Array, steps: Array, out: Array) -> None:
    """Penalise consecutive differences: pull a string taut through a tube about the running sum."""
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
    values: Array, ties: Array, lower: Array, upper: Array, consecutive: bool, out: Array
) -> None:
    """Minimise |x - v|**2 + tie * (squared differences) within bounds, for each column v.

    Entries are held at a bound while their neighbours push them past it. As the matrix is an
    M-matrix, settling the lower bounds before each change of the upper ones ends in a few rounds.
    """
    n = len(values)
    v, x, carry, held = np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.int8)
    for column in range(values.shape[1]):
        tie, low, high = ties[column], lower[column], upper[column]
        for k in range(n):
            v[k] = values[k, column]
            held[k] = -1 if v[k] <= low else 0
        for _ in range(n * n + 4):
            _solve_free(v, tie, low, high, held, consecutive, carry, x)
            total, has_changed = x.sum(), False
            for side in (-1, 1):
                for k in range(n):
                    if consecutive:
                        others = (x[k - 1] if k else 0.0) + (x[k + 1] if k < n - 1 else 0.0)
                        count = int(k > 0) + int(k < n - 1)
                    else:
                        others, count = total - x[k], n - 1
                    past = v[k] + tie * others - (1 + tie * count) * (high if side > 0 else low)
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
    tie: float,
    low: float,
    high: float,
    held: Array,
    consecutive: bool,
    carry: Array,
    x: Array,
) -> None:
    """Fill ``x`` with the held entries at their bounds, and the others in balance."""
    n, ratio, value, n_free, total = v.size, 0.0, 0.0, 0, 0.0
    for k in range(n):
        if held[k]:
            ratio, value = 0.0, high if held[k] > 0 else low
            total += value
        elif consecutive:  # eliminate forwards
            inverse = 1 / (1 + tie * (int(k > 0) + int(k < n - 1) - ratio))
            ratio, value = tie * inverse, (v[k] + tie * value) * inverse
        else:
            n_free, value = n_free + 1, v[k] / (1 + tie * n)
            ratio, total = tie / (1 + tie * n), total + value
        carry[k], x[k] = ratio, value
    total *= (1 + tie * n) / (1 + tie * (n - n_free))
    for k in range(n - 1 - int(consecutive), -1, -1):
        x[k] += carry[k] * (x[k + 1] if consecutive else total)
