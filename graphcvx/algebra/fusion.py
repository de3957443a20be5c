"""Compiled proxes of the variation within each column of a matrix."""

from __future__ import annotations

import numpy as np

from ..runtime import kernel
from .support import Array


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
