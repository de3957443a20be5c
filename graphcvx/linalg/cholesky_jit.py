"""Supernodal sparse Cholesky factorisation, in minimum-degree order.

The matrix has a small dense block per node and per edge. Nodes that are eliminated together (a
supernode) share a panel: a dense table of their columns of the factor.

QDLDL and SuperLU are slower. To order, factor and solve once on 6-nearest-neighbour graphs of 2,000
and 5,000 nodes, with blocks of size 4 and 3, they took 2 to 3 times as long. Nor can they give up
early on an order that fills in too much, as ``Cholesky.planned`` does.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, leaf_kernel, vector_kernel
from ..runtime.memory import memory_shortfall
from ..runtime.threads import slices

#: The most columns in a panel. Its own factorisation is a plain loop, and only its updates of later
#: panels use BLAS.
_WIDEST_PANEL = 64
#: Work of more multiplications than this is split into several calls, as Ctrl-C cannot interrupt
#: compiled code.
_WORK_AT_ONCE = 2e9


class Layout(NamedTuple):
    """Panel p owns the nodes of rank ``firsts[p]`` up to ``firsts[p + 1]``."""

    rank: Array
    firsts: Array
    #: The ranks of each panel's rows, from ``starts[p]`` on.
    members: Array
    starts: Array
    #: Where each panel's numbers begin.
    offsets: Array
    panel_of: Array


class Cholesky:
    """An order of elimination, and the factor in that order."""

    def __init__(self, layout: Layout, size: int, work: float) -> None:
        self._layout, self._size, self._work = layout, size, work

    @classmethod
    def planned(cls, n: int, places: Array, size: int, most: float) -> Cholesky | None:
        """Return None if factoring would take over ``most`` multiplications, or too much memory."""
        if memory_shortfall(n * n / 8):
            return None
        rank, firsts, starts = np.empty(n, np.int64), *np.zeros((2, n + 1), np.int64)
        widest = max(_WIDEST_PANEL // size, 1)
        members = _minimum_degree_order(*places, widest, most / size**3, rank, firsts, starts)
        if not members.size:
            return None
        count = int(firsts.argmax()) + 1
        widths, heights = np.diff(firsts[:count]), np.diff(starts[:count])
        offsets = np.concatenate([[0], np.cumsum(size**2 * widths * heights)])
        if memory_shortfall(8 * offsets[-1]):
            return None
        panel_of = np.repeat(np.arange(count - 1), widths)
        layout = Layout(rank, firsts[:count], members, starts[:count], offsets, panel_of)
        return cls(layout, size, size**3 * float(widths @ heights**2) / 2)

    def factor(self, places: Array, blocks: Array) -> None:
        """Factor the sum of ``blocks`` at these rows and columns, mirrored off the diagonal."""
        self._values, count = np.zeros(self._layout.offsets[-1]), len(self._layout.firsts) - 1
        _assemble(*self._layout, *places, blocks, self._values)
        tallest = self._size * np.diff(self._layout.starts).max()
        scratch = np.empty(tallest * max(_WIDEST_PANEL, self._size))
        for part in slices(count, count // int(1 + self._work / _WORK_AT_ONCE) ** 2):
            _eliminate(*self._layout[1:], self._size, part.start, part.stop, scratch, self._values)

    def __call__(self, right: Array, out: Array) -> None:
        _substitute(*self._layout[:-1], self._values, right, out)


@leaf_kernel
def _count_bits(word: np.uint64) -> int:
    count = 0
    while word:  # this compiles to one instruction
        word &= word - np.uint64(1)
        count += 1
    return count


@kernel
def _minimum_degree_order(
    rows: Array, cols: Array, widest: int, most: float, rank: Array, firsts: Array, starts: Array
) -> Array:
    """Order the nodes by minimum degree, on an adjacency matrix of bits.

    Returns the panels' members, or none if factoring would take over ``most`` multiplications.
    """
    n, one = rank.size, np.uint64(1)
    bits, degrees = np.zeros((n, n // 64 + 1), np.uint64), np.zeros(n, np.int64)
    for k in range(rows.size):  # each node counts as its own neighbour
        for i, j in ((rows[k], cols[k]), (cols[k], rows[k])):
            degrees[i] += not bits[i, j >> 6] >> np.uint64(j & 63) & one
            bits[i, j >> 6] |= one << np.uint64(j & 63)
    heap, members = [degrees[i] * n + i for i in range(n)], [np.int64(0) for _ in range(0)]
    heapq.heapify(heap)
    done, panels, words, gone = 0, 0, np.empty(bits.shape[1], np.int64), np.zeros_like(bits[0])
    while done < n:
        height, pivot = divmod(heapq.heappop(heap), n)
        if degrees[pivot] != height:
            continue
        clique, n_words, begin = bits[pivot], 0, done
        for w in range(clique.size):
            word = clique[w] = clique[w] & ~gone[w]
            words[n_words] = w
            n_words += word != 0
            while word:
                members.append(64 * w + _count_bits(~word & (word - one)))
                word &= word - one
        for at in range(starts[panels], len(members)):
            i = members[at]
            for w in words[:n_words]:
                degrees[i] += _count_bits(clique[w] & ~bits[i, w])
                bits[i, w] |= clique[w]
            if degrees[i] == height and done - begin < widest:  # it has no other neighbour
                rank[i], degrees[i], done = done, -1, done + 1
                gone[i >> 6] |= one << np.uint64(i & 63)
        for at in range(starts[panels], len(members)):
            i = members[at]
            if degrees[i] > 0:
                degrees[i] -= done - begin
                heapq.heappush(heap, degrees[i] * n + i)
        panels, most = panels + 1, most - (done - begin) * height**2 / 2
        firsts[panels], starts[panels] = done, len(members)
        if most < (n - done) * (height - (done - begin)) ** 2 / 6:  # degrees only grow
            return np.empty(0, np.int64)
    ranks = rank[np.array(members)]
    for p in range(panels):
        ranks[starts[p] : starts[p + 1]].sort()
    return ranks


@vector_kernel
def _assemble(
    rank: Array,
    firsts: Array,
    members: Array,
    starts: Array,
    offsets: Array,
    panel_of: Array,
    rows: Array,
    cols: Array,
    blocks: Array,
    values: Array,
) -> None:
    """Add the matrix's blocks into the panels."""
    size = blocks.shape[1]
    for k in range(rows.size):
        i, j = max(rank[rows[k]], rank[cols[k]]), min(rank[rows[k]], rank[cols[k]])
        p, is_below = panel_of[j], i == rank[rows[k]]
        width = size * (firsts[p + 1] - firsts[p])
        row = np.searchsorted(members[starts[p] : starts[p + 1]], i)
        corner = offsets[p] + size * (row * width + j - firsts[p])
        for a in range(size):
            for b in range(size):
                values[corner + a * width + b] += blocks[k, a, b] if is_below else blocks[k, b, a]


@vector_kernel
def _eliminate(
    firsts: Array,
    members: Array,
    starts: Array,
    offsets: Array,
    panel_of: Array,
    size: int,
    begin: int,
    end: int,
    scratch: Array,
    values: Array,
) -> None:
    """Factor these panels, with inverses on the diagonal, and update the later ones."""
    for p in range(begin, end):
        own, width = members[starts[p] : starts[p + 1]], size * (firsts[p + 1] - firsts[p])
        panel = values[offsets[p] : offsets[p + 1]].reshape(-1, width)
        for c in range(width):
            for r in range(c, len(panel)):
                entry = panel[r, c]
                for k in range(c):
                    entry -= panel[r, k] * panel[c, k]
                if r > c:
                    panel[r, c] = entry * panel[c, c]
                else:  # a direction that is lost to round-off is left out
                    panel[c, c] = 1 / np.sqrt(entry) if entry > 1e-14 * abs(panel[c, c]) else 0.0
        a = width // size
        while a < own.size:
            target, b = panel_of[own[a]], a
            while b < own.size and own[b] < firsts[target + 1]:
                b += 1
            shape = size * (own.size - a), size * (b - a)
            product = scratch[: shape[0] * shape[1]].reshape(shape)
            np.dot(panel[size * a :], panel[size * a : size * b].T, product)
            at, stride = starts[target], size * (firsts[target + 1] - firsts[target])
            for r in range(a, own.size):
                while members[at] != own[r]:
                    at += 1
                corner = offsets[target] + size * ((at - starts[target]) * stride - firsts[target])
                for u in range(size):
                    for c in range(a, min(b, r + 1)):
                        place = corner + u * stride + size * own[c]
                        for v in range(size):
                            values[np.uint64(place + v)] -= product[
                                np.uint64(size * (r - a) + u), np.uint64(size * (c - a) + v)
                            ]
            a = b


@vector_kernel
def _substitute(
    rank: Array,
    firsts: Array,
    members: Array,
    starts: Array,
    offsets: Array,
    values: Array,
    right: Array,
    out: Array,
) -> None:
    """Solve with the factor, by forward and then backward substitution."""
    (n, size), count = right.shape, firsts.size - 1
    x = np.empty(n * size)
    for i in range(n):
        for u in range(size):
            x[rank[i] * size + u] = right[i, u]
    for step in range(2 * count):  # down the panels, and up again
        p = step if step < count else 2 * count - 1 - step
        width, height = size * (firsts[p + 1] - firsts[p]), starts[p + 1] - starts[p]
        own = x[size * firsts[p] : size * firsts[p + 1]]
        panel = values[offsets[p] : offsets[p + 1]]
        if step < count:
            for a in range(height):
                for u in range(size):
                    r, at = a * size + u, members[starts[p] + a] * size + u
                    entry = x[at]
                    for k in range(min(r, width)):
                        entry -= panel[np.uint64(r * width + k)] * own[k]
                    x[at] = entry * panel[r * width + r] if r < width else entry
            continue
        for a in range(height - 1, -1, -1):
            for u in range(size - 1, -1, -1):
                r, at = a * size + u, members[starts[p] + a] * size + u
                entry = x[at] = x[at] * panel[r * width + r] if r < width else x[at]
                for k in range(min(r, width)):
                    own[k] -= panel[np.uint64(r * width + k)] * entry
    for i in range(n):
        for u in range(size):
            out[i, u] = x[rank[i] * size + u]
