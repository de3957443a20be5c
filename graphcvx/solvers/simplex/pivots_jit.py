"""Compiled pivots of the dual simplex method, on a dense tableau.

The constraints named in ``basis`` are tight. Loosening them by s gives those in ``rows`` the slack
``slacks + tableau @ s``, and costs ``prices @ s``.
"""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel

_VIOLATED, _LEAST_PIVOT, _LEEWAY = 5e-11, 1e-9, 1e-13


@vector_kernel
def pivot(
    tableau: Array, slacks: Array, prices: Array, rows: Array, basis: Array, most: int
) -> int:
    """Exchange up to ``most`` constraints in place. Return a row that none can mend, or -1."""
    lengths = 1 + (tableau * tableau).sum(axis=1)
    for _ in range(most):
        row, steepest = -1, 0.0
        for i in range(slacks.size):
            if slacks[i] < -_VIOLATED and slacks[i] ** 2 > steepest * lengths[i]:
                row, steepest = i, slacks[i] ** 2 / lengths[i]
        if row < 0:
            break
        # Harris's test: of the columns whose prices run out at about the same time, the largest.
        line, reach, column, size = tableau[row].copy(), np.inf, -1, _LEAST_PIVOT
        for j in range(line.size):
            if line[j] > _LEAST_PIVOT:
                reach = min(reach, (prices[j] + _LEEWAY) / line[j])
        for j in range(line.size):
            if line[j] > size and prices[j] <= reach * line[j]:
                column, size = j, line[j]
        if column < 0:
            return row
        line /= -size
        line[column], move = 1 / size - 1, -slacks[row] / size
        # The row now stands for the constraint that leaves the basis.
        tableau[row], slacks[row] = 0.0, 0.0
        tableau[row, column] = 1.0
        for i in range(slacks.size):
            entries, length = tableau[i], 1.0
            factor = entries[column]
            slacks[i] += factor * move
            for j in range(line.size):
                entries[j] += factor * line[j]
                length += entries[j] * entries[j]
            lengths[i] = length
        factor = prices[column]
        for j in range(line.size):
            prices[j] = max(prices[j] + factor * line[j], 0.0)
        rows[row], basis[column] = basis[column], rows[row]
    return -1
