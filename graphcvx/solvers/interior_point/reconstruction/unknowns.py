"""Unknowns that barriers keep strictly inside their bounds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....algebra.separable import Separable
from ....arrays import Array
from ....runtime.jit import vector_kernel

# The rows of the table, which has a column for each unknown.
X, LINEAR, QUADRATIC, LOG, LOWER, UPPER, STIFFNESS, SHARE, SLACK, FORCE = *range(9), 11
_ROWS, _SIGNS = 14, (1.0, -1.0, 1.0)
_FAINT = 3e-4  # of a degree


def table_of(
    form: Separable, guess: Array, share: Any, stiffness: Any, level: float = 1.0
) -> Array:
    """Start near ``guess``, where each bound's slack times its force is ``level * share``.

    There are three slacks and forces: of the lower bound, the upper one, and a logarithm.
    """
    table = np.empty((_ROWS, guess.size))
    rows = guess, form.linear, form.quadratic, form.log, form.lower, form.upper, stiffness, share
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
            table[FORCE + b, k] = product / slacks[b] if exists else 0.0


@vector_kernel
def size(table: Array) -> float:
    """Return the size of the unknowns' own terms."""
    x = np.abs(table[X])
    return float(((np.abs(table[LINEAR]) + table[QUADRATIC] * x) * x + table[LOG]).sum())


@vector_kernel
def rates_of(table: Array, damping: float) -> Array:
    """Return how far each unknown moves per unit of force."""
    rates = np.empty(table.shape[1])
    for k in range(rates.size):
        curvature = 2 * table[QUADRATIC, k] + damping * table[STIFFNESS, k]
        for b in range(3):
            if table[SLACK + b, k]:
                curvature += table[FORCE + b, k] / table[SLACK + b, k]
        rates[k] = 1 / curvature if table[LOWER, k] < table[UPPER, k] else 0.0
    return rates


@vector_kernel
def pulls_of(table: Array, slopes: Array, targets: Array) -> Array:
    """Return the net forces, once each product has reached its target."""
    pulls = -slopes - table[LINEAR] - 2 * table[QUADRATIC] * table[X]
    for b in range(3):
        for k in range(pulls.size):
            if table[SLACK + b, k]:
                product = targets[b, k] + (b == 2) * table[LOG, k]
                pulls[k] += _SIGNS[b] * product / table[SLACK + b, k]
    return pulls


@vector_kernel
def follow(table: Array, moves: Array, targets: Array, forces: Array) -> float:
    """Fill in the changes of the forces; return the length at which something would reach 0."""
    steepest = 1e-9
    for b in range(3):
        for k in range(moves.size):
            slack = table[SLACK + b, k]
            if slack:
                force, rise = table[FORCE + b, k], _SIGNS[b] * moves[k] / slack
                product = targets[b, k] + (b == 2) * table[LOG, k]
                forces[b, k] = product / slack - force * (1 + rise)
                steepest = max(steepest, -rise, -forces[b, k] / force)
    return 1 / steepest


@vector_kernel
def products_after(table: Array, moves: Array, forces: Array, length: float) -> Array:
    """Return the slacks times the forces after a step, less what a logarithm asks of them."""
    products = np.zeros(forces.shape)
    for b in range(3):
        for k in range(moves.size):
            if table[SLACK + b, k]:
                slack = table[SLACK + b, k] + length * _SIGNS[b] * moves[k]
                products[b, k] = slack * (table[FORCE + b, k] + length * forces[b, k])
                products[b, k] -= (b == 2) * table[LOG, k]
    return products


@vector_kernel
def advance(table: Array, moves: Array, forces: Array, length: float) -> None:
    table[X] += length * moves
    for b in range(3):
        for k in range(moves.size):
            if table[SLACK + b, k]:
                table[SLACK + b, k] += length * _SIGNS[b] * moves[k]
                table[FORCE + b, k] += length * forces[b, k]


@vector_kernel
def settled(
    table: Array, moves: Array, forces: Array, rows: Array, cols: Array, caps: Array, n: int
) -> Array:
    """Flag the weights' bounds whose slacks are tiny, and have fallen faster than their forces.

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
                _FAINT * min(degrees[rows[k - first]], degrees[cols[k - first]]),
            )
            falls = _SIGNS[b] * moves[k] * table[FORCE + b, k] < min(forces[b, k] * slack, 0.0)
            flags[b, k - first] = falls and slack < tiny
    return flags
