"""Compiled loops of ``GraphSystem`` and of sparse substitution.

With several right-hand sides (lanes), a node's values lie side by side in a flat array.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, vector_kernel
from .instructions import add_lanes


@kernel
def _root(links: Array, node: int) -> int:
    """Find a node's set in a union-find forest, with path halving."""
    while links[node] != node:
        links[node] = links[links[node]]
        node = links[node]
    return node


@kernel
def leaves_first(rows: Array, cols: Array, ranks: Array) -> None:
    """Build a spanning forest by Kruskal's method, and rank its nodes first, from the leaves in."""
    n = ranks.size
    links, counts, others = np.arange(n), np.zeros(n, np.int64), np.zeros(n, np.int64)
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        first, second = _root(links, i), _root(links, j)
        if first != second:
            links[first] = second
            counts[i], counts[j] = counts[i] + 1, counts[j] + 1
            others[i], others[j] = others[i] ^ j, others[j] ^ i  # at a leaf, its one neighbour
    done = 0
    for node in range(n):
        ranks[node] += n
    for start in range(n):
        node = start
        while counts[node] == 1:
            parent = others[node]
            ranks[node], counts[node], done = done, 0, done + 1
            counts[parent] -= 1
            others[parent] ^= node
            node = parent


@kernel
def factor(given: Any, ranks: Array, pairs: Any, pivots: Array, least: Array) -> None:
    """Compute the incomplete Cholesky factor, with the pairs sorted by their earlier end.

    ``pivots`` goes from the diagonal to the inverse roots of the pivots, which scale the pairs.
    """
    (rows, cols, values), (early, late, ratios) = given, pairs
    starts = np.zeros(2 * ranks.size + 1, np.uint64)
    for k in range(rows.size):
        starts[min(ranks[rows[k]], ranks[cols[k]]) + 1] += 1
    for i in range(1, starts.size):
        starts[i] += starts[i - 1]
    for k in range(rows.size):
        i, j = rows[k], cols[k]
        first = i if ranks[i] < ranks[j] else j
        to = starts[ranks[first]]
        early[to], late[to], ratios[to] = first, i + j - first, -values[k]
        starts[ranks[first]] += 1
    for k in range(rows.size):
        left = pivots[late[k]] - ratios[k] / pivots[early[k]] * ratios[k]
        pivots[late[k]] = max(left, least[late[k]])
    for i in range(pivots.size):
        pivots[i] = 1 / np.sqrt(pivots[i])
    for k in range(rows.size):
        ratios[k] = ratios[k] * pivots[early[k]] * pivots[late[k]]


@kernel
def add_triangular(pairs: Any, source: Array, target: Array, is_forward: bool, lanes: Any) -> None:
    """Add L source to target or, going backward, L' source. In place, that inverts I - L."""
    early, late, ratios = pairs
    if is_forward:
        for k in range(ratios.size):
            add_lanes(target, late[k], ratios[k], source, early[k], lanes)
    else:
        for k in range(ratios.size):
            j = np.uint64(ratios.size - 1 - k)
            add_lanes(target, early[j], ratios[j], source, late[j], lanes)


@vector_kernel
def add_product(out: Array, x: Array, factors: Array, y: Array) -> None:
    for i in range(out.size):
        out[i] = x[i] + factors[i] * y[i]


@vector_kernel
def take_step(state: Array, limits: Array, product: float) -> tuple[float, float]:
    """Update x and the residual r. Return r'r, and how far r is over its limits."""
    x, residual, direction, move, image = state[0], state[1], state[2], state[3], state[4]
    curvature = after = excess = 0.0
    for i in range(x.size):
        curvature += direction[i] * (move[i] + image[i])
    if not curvature > 0:
        return 0.0, 0.0
    length = product / curvature
    for i in range(x.size):
        x[i] += length * move[i]
        residual[i] -= length * (move[i] + image[i])
        after += residual[i] * residual[i]
        ratio = abs(residual[i]) / limits[i]
        excess += ratio if ratio > 1 else 0.0
    return after, excess


@vector_kernel
def update_direction(residual: Array, beta: float, direction: Array, copy: Array) -> None:
    for i in range(residual.size):
        direction[i] = copy[i] = residual[i] + beta * direction[i]


@vector_kernel
def substitute(lower: Any, pivots: Array, x: Array) -> None:
    """Solve L diag(pivots) L' in place. L has ones on its diagonal, and comes by columns."""
    starts, rows, values = lower
    for j in range(x.size):
        value = x[j]
        for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            x[np.uint32(rows[entry])] -= values[entry] * value
        x[j] = value
    for j in range(x.size - 1, -1, -1):
        value, x[j] = x[j] / pivots[j], 0.0
        for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            value -= values[entry] * x[np.uint32(rows[entry])]
        x[j] = value
