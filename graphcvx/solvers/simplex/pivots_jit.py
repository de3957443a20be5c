"""Compiled pivots of the dual simplex method, on a dense tableau.

The constraints named in ``basis`` are tight. Loosening them by s gives those in ``rows`` the slack
``slacks + tableau @ s``, and costs ``multipliers @ s``.
"""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel

_PRIMAL_TOLERANCE = 5e-11  # half the violation that the caller accepts
_LEAST_PIVOT = 1e-9  # smaller ones would magnify round-off too much
_DUAL_TOLERANCE = 1e-13  # how far the ratio test may take a multiplier below 0


@vector_kernel
def pivot(
    tableau: Array, slacks: Array, multipliers: Array, rows: Array, basis: Array, most: int
) -> int:
    """Pivot up to ``most`` times, in place. Return a row that proves infeasibility, or -1.

    The row to pivot on is chosen by the dual steepest-edge rule.
    """
    lengths = 1 + (tableau * tableau).sum(axis=1)
    for _ in range(most):
        row, steepest = -1, 0.0
        for i in range(slacks.size):
            if slacks[i] < -_PRIMAL_TOLERANCE and slacks[i] ** 2 > steepest * lengths[i]:
                row, steepest = i, slacks[i] ** 2 / lengths[i]
        if row < 0:
            break
        # Harris's ratio test: of the columns whose multipliers reach 0 at about the same step, take
        # the one with the largest pivot.
        line, longest_step, column, size = tableau[row].copy(), np.inf, -1, _LEAST_PIVOT
        for j in range(line.size):
            if line[j] > _LEAST_PIVOT:
                longest_step = min(longest_step, (multipliers[j] + _DUAL_TOLERANCE) / line[j])
        for j in range(line.size):
            if line[j] > size and multipliers[j] <= longest_step * line[j]:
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
        factor = multipliers[column]
        for j in range(line.size):
            multipliers[j] = max(multipliers[j] + factor * line[j], 0.0)
        rows[row], basis[column] = basis[column], rows[row]
    return -1
