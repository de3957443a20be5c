"""Compiled loops over pairs of points."""

from __future__ import annotations

import numpy as np

from ..algebra.support import Array
from ..runtime import kernel, vector_kernel


@vector_kernel
def squared_distances(points: Array, rows: Array, cols: Array, gaps: bool, out: Array) -> None:
    """Fill ``out`` from differences in float64; with gaps, scaled up from the shared samples."""
    m = points.shape[1]
    for k in range(rows.size):
        first, second = points[rows[k]], points[cols[k]]
        total, shared = 0.0, 0.0
        if gaps:
            for s in range(m):
                difference = np.float64(first[s]) - np.float64(second[s])
                seen = difference == difference
                total += difference * difference if seen else 0.0
                shared += 1.0 if seen else 0.0
            total *= m / shared
        else:
            for s in range(m):
                difference = np.float64(first[s]) - np.float64(second[s])
                total += difference * difference
        out[k] = total


@kernel
def _offer(values: Array, indices: Array, node: int, value: float, index: int) -> None:
    """Insert into the node's ascending list, whose last entry is known to be larger."""
    place = values.shape[1] - 1
    while place > 0 and values[node, place - 1] > value:
        values[node, place] = values[node, place - 1]
        indices[node, place] = indices[node, place - 1]
        place -= 1
    values[node, place] = value
    indices[node, place] = index


@kernel
def keep_lowest(
    rows: Array, cols: Array, cost: Array, credit: Array, skip: Array, values: Array, indices: Array
) -> None:
    """Keep, for each node, its pairs of lowest ``cost - credit[i] - credit[j]``.

    ``values`` starts at the ceiling that pairs must beat; ``indices`` receives their positions.
    """
    ceiling = values[:, -1].copy()
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        value = cost[k] - credit[i] - credit[j]
        if value < ceiling[i] and not skip[k]:
            _offer(values, indices, i, value, k)
            ceiling[i] = values[i, -1]
        if value < ceiling[j] and not skip[k]:
            _offer(values, indices, j, value, k)
            ceiling[j] = values[j, -1]
