"""Compiled loops of ``GraphSystem``: the spanning forest, and the product."""

from __future__ import annotations

import numpy as np

from ...algebra.support import Array
from ...runtime import kernel


@kernel
def _root(links: Array, node: int) -> int:
    while links[node] != node:
        links[node] = links[links[node]]
        node = links[node]
    return node


@kernel
def choose_forest(n: int, rows: Array, cols: Array, in_forest: Array) -> None:
    """Flag each pair that closes no cycle with the flagged ones before it."""
    links = np.arange(n)
    for k in range(rows.size):
        first, second = _root(links, rows[k]), _root(links, cols[k])
        in_forest[k], links[first] = first != second, second


@kernel
def factor_forest(
    rows: Array,
    cols: Array,
    values: Array,
    nodes: Array,
    parents: Array,
    ratios: Array,
    pivots: Array,
) -> None:
    """Eliminate a forest from the leaves in. ``pivots`` starts as the diagonal."""
    n, least = pivots.size, 1e-15 * pivots
    counts, incident = np.zeros(n, np.int64), np.zeros(n, np.int64)
    for k in range(rows.size):
        for end in (rows[k], cols[k]):
            counts[end] += 1
            incident[end] ^= k  # once a node is a leaf, this is its one pair
    done = 0
    for start in range(n):
        node = start
        while counts[node] == 1:
            k = incident[node]
            parent = rows[k] + cols[k] - node
            nodes[done], parents[done], ratios[done] = node, parent, values[k] / pivots[node]
            pivots[parent] = max(pivots[parent] - ratios[done] * values[k], least[parent])
            counts[node], done = 0, done + 1
            counts[parent] -= 1
            incident[parent] ^= k
            node = parent


@kernel
def precondition(nodes: Array, parents: Array, ratios: Array, pivots: Array, x: Array) -> None:
    """Solve the forest's system in place. The first three list its pairs, from the leaves in."""
    for k in range(nodes.size):
        x[parents[k]] -= ratios[k] * x[nodes[k]]
    for node in range(x.size):
        x[node] /= pivots[node]
    for k in range(nodes.size - 1, -1, -1):
        x[nodes[k]] -= ratios[k] * x[parents[k]]


@kernel
def multiply(
    rows: Array, cols: Array, values: Array, diagonal: Array, x: Array, out: Array
) -> None:
    for i in range(diagonal.size):
        out[i] = diagonal[i] * x[i]
    for k in range(rows.size):
        out[rows[k]] += values[k] * x[cols[k]]
        out[cols[k]] += values[k] * x[rows[k]]
