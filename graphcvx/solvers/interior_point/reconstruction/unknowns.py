"""Unknowns that barriers keep strictly inside their bounds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....algebra.separable import Separable
from ....arrays import Array
from ....runtime.jit import vector_kernel

# The rows of the table, which has a column for each unknown.
X, LINEAR, QUADRATIC, LOG, LOWER, UPPER, CURVATURE, SHARE, SLACK, DUAL = *range(9), 11
_ROWS, _SIGNS = 14, (1.0, -1.0, 1.0)
_TINY_SHARE = 3e-4  # of its degree, under which a weight that is falling counts as 0


def table_of(
    form: Separable, guess: Array, share: Any, curvature: Any, level: float = 1.0
) -> Array:
    """Start near ``guess``, where each bound's slack times its dual is ``level * share``.

    There are three slacks and duals: of the lower bound, the upper one, and a logarithm.
    """
    table = np.empty((_ROWS, guess.size))
    rows = guess, form.linear, form.quadratic, form.log, form.lower, form.upper, curvature, share
    for k, values in enumerate(rows):
        table[k] = values
    _start(table, level)
    return table


@vector_kernel
def _start(table: Array, level: float) -> None:
    for k in range(table.shape[1]):
        lower, upper, has_log = table[LOWER, k], table[UPPER, k], table[LOG, k] > 0
        inner = max(lower, 0.0) if has_log else lower
        room = min(table[X, k], upper - inner) / 2
        x = table[X, k] = min(max(table[X, k], inner + room), upper - room)
        slacks = x - lower if lower > 0 or not has_log else np.inf, upper - x, x
        for b in range(3):
            exists = room > 0 and slacks[b] < np.inf and (b < 2 or has_log)
            product = level * table[SHARE, k] + (b == 2) * table[LOG, k]
            table[SLACK + b, k] = slacks[b] if exists else 0.0
            table[DUAL + b, k] = product / slacks[b] if exists else 0.0


@vector_kernel
def size(table: Array) -> float:
    """Return the size of the unknowns' own terms."""
    x = np.abs(table[X])
    return float(((np.abs(table[LINEAR]) + table[QUADRATIC] * x) * x + table[LOG]).sum())


@vector_kernel
def inverse_curvatures(table: Array, damping: float) -> Array:
    """Return the inverse of the Hessian's diagonal, with the barriers and the proximal term."""
    rates = np.empty(table.shape[1])
    for k in range(rates.size):
        curvature = 2 * table[QUADRATIC, k] + damping * table[CURVATURE, k]
        for b in range(3):
            if table[SLACK + b, k]:
                curvature += table[DUAL + b, k] / table[SLACK + b, k]
        rates[k] = 1 / curvature if table[LOWER, k] < table[UPPER, k] else 0.0
    return rates


@vector_kernel
def dual_residuals(table: Array, gradient: Array, targets: Array) -> Array:
    """Return minus the Lagrangian's gradient, with each slack times its dual at its target."""
    residuals = -gradient - table[LINEAR] - 2 * table[QUADRATIC] * table[X]
    for b in range(3):
        for k in range(residuals.size):
            if table[SLACK + b, k]:
                product = targets[b, k] + (b == 2) * table[LOG, k]
                residuals[k] += _SIGNS[b] * product / table[SLACK + b, k]
    return residuals


@vector_kernel
def dual_step(table: Array, moves: Array, targets: Array, duals: Array) -> float:
    """Fill in the changes of the duals; return the length at which something would reach 0."""
    fastest_fall = 1e-9
    for b in range(3):
        for k in range(moves.size):
            slack = table[SLACK + b, k]
            if slack:
                dual, rise = table[DUAL + b, k], _SIGNS[b] * moves[k] / slack
                product = targets[b, k] + (b == 2) * table[LOG, k]
                duals[b, k] = product / slack - dual * (1 + rise)
                fastest_fall = max(fastest_fall, -rise, -duals[b, k] / dual)
    return 1 / fastest_fall


@vector_kernel
def products_after(table: Array, moves: Array, duals: Array, length: float) -> Array:
    """Return the slacks times the duals after a step, less what a logarithm asks of them."""
    products = np.zeros(duals.shape)
    for b in range(3):
        for k in range(moves.size):
            if table[SLACK + b, k]:
                slack = table[SLACK + b, k] + length * _SIGNS[b] * moves[k]
                products[b, k] = slack * (table[DUAL + b, k] + length * duals[b, k])
                products[b, k] -= (b == 2) * table[LOG, k]
    return products


@vector_kernel
def advance(table: Array, moves: Array, duals: Array, length: float) -> None:
    table[X] += length * moves
    for b in range(3):
        for k in range(moves.size):
            if table[SLACK + b, k]:
                table[SLACK + b, k] += length * _SIGNS[b] * moves[k]
                table[DUAL + b, k] += length * duals[b, k]


@vector_kernel
def settled(
    table: Array, moves: Array, duals: Array, rows: Array, cols: Array, caps: Array, n: int
) -> Array:
    """Flag the weights' bounds whose slacks are tiny, and have fallen faster than their duals.

    Tiny is measured against the degrees, to which each weight adds at most its cap.
    """
    first, degrees, flags = moves.size - rows.size, np.zeros(n), np.empty((2, rows.size), np.bool_)
    for k in range(rows.size):
        degrees[rows[k]] += min(table[X, first + k], caps[k])
        degrees[cols[k]] += min(table[X, first + k], caps[k])
    for b in range(2):
        for k in range(first, moves.size):
            slack, tiny = (
                table[SLACK + b, k],
                _TINY_SHARE * min(degrees[rows[k - first]], degrees[cols[k - first]]),
            )
            falls = _SIGNS[b] * moves[k] * table[DUAL + b, k] < min(duals[b, k] * slack, 0.0)
            flags[b, k - first] = falls and slack < tiny
    return flags
