"""Compiled passes over a graph, which comes as the (starts, columns, weights) of its rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, vector_kernel
from .instructions import prefetch

#: How far ahead in the queue the search prefetches a node's edges, to hide the memory's latency.
_AHEAD = 8


@vector_kernel
def is_plain(graph: Any, degrees: Array) -> bool:
    """Whether the weights are positive, finite, symmetric and off the diagonal. Sums the rows.

    Each entry adds a 64-bit hash that its mirror image takes away, so no transpose is needed.
    """
    starts, columns, weights = graph
    bits, balance, n_bad = weights.view(np.uint64), np.uint64(0), 0
    for i in range(degrees.size):
        total = 0.0
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j, weight = columns[entry], weights[entry]
            mixed = _mixed(_mixed(np.uint64(min(i, j) << 32 | max(i, j))) ^ bits[entry])
            balance += mixed if i < j else -mixed
            n_bad += (i == j) | (not weight > 0)
            total += weight
        degrees[i] = total
        n_bad += not total < np.inf
    return balance == 0 and n_bad == 0


@kernel
def _mixed(bits: Any) -> Any:
    """Scramble 64 bits, as one round of a multiplicative hash."""
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ bits >> np.uint64(29)


@kernel
def breadth_first(graph: Any, order: Array, levels: Array, n_roots: int, step: int) -> None:
    """Search from the first nodes in ``order`` or, if there are none, through each component.

    ``levels`` starts at -1 but for the roots, and rises by ``step`` with each hop.
    """
    starts, columns, _ = graph
    head, tail = 0, n_roots
    for root in range(1 if n_roots else levels.size):
        if not n_roots and levels[root] < 0:
            order[tail], levels[root] = root, 0
            tail += 1
        while head < tail and tail < levels.size:
            if head + 2 * _AHEAD < tail:
                prefetch(starts, order[head + 2 * _AHEAD])
                soon = starts[order[head + _AHEAD]]
                prefetch(columns, soon)
                prefetch(columns, soon + 12)
            node = order[head]
            head, level = head + 1, levels[node] + step
            for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                other = np.uint32(columns[entry])
                if levels[other] < 0:
                    order[tail], levels[other] = other, level
                    tail += 1


@kernel
def restrict(
    graph: Any, free: Array, places: Array, values: Array, pairs: Any, diagonal: Array, right: Array
) -> int:
    """List and count the pairs of ``free`` nodes, and add what the others' ``values`` bring.

    ``places`` numbers the free nodes, and is -1 at the others.
    """
    (starts, columns, weights), count = graph, np.uint64(0)
    for i, node in enumerate(free):
        total = 0.0
        for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            other, weight = np.uint32(columns[entry]), weights[entry]
            pairs[0][count], pairs[1][count], pairs[2][count] = i, places[other], weight
            count += np.uint64(places[other] > i)
            total += weight
            if places[other] < 0:
                for k in range(right.shape[1]):
                    right[i, k] += weight * values[other, k]
        diagonal[i] += total
    return int(count)


@vector_kernel
def times_half(graph: Any, x: Array, out: Array) -> None:
    """Subtract the weights below the diagonal, times ``x``. The columns must be sorted."""
    starts, columns, weights = graph
    for i in range(len(x)):
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j, weight = np.uint32(columns[entry]), weights[entry]
            if j > i:
                break
            for k in range(x.shape[1]):
                out[i, k] -= weight * x[j, k]
