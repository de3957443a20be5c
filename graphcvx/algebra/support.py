"""Sets of node pairs."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array


def pair_keys(n: int, rows: Array, cols: Array) -> Array:
    """Give each unordered pair of ``n`` nodes the key i * n + j, where i < j."""
    return np.minimum(rows, cols).astype(np.int64) * n + np.maximum(rows, cols)


def sorted_unique(keys: Array) -> Array:
    """Sort in place and return the distinct values; several times faster than ``np.unique``."""
    keys.sort()
    return keys[np.r_[True, keys[1:] != keys[:-1]]] if keys.size else keys


@dataclass(frozen=True, eq=False)
class Support:
    """A set of unordered pairs of ``n`` nodes, in row-major order of i < j.

    It stores the keys ``i * n + j`` of its members or, if ``complement``, of its non-members,
    so "all pairs" takes no memory until ``pairs`` is read.
    """

    n: int
    listed: Array
    complement: bool = False
    #: Per-pair values that were costly to compute, by their source.
    memo: dict[Any, Array] = field(default_factory=dict, repr=False)

    @classmethod
    def complete(cls, n: int) -> Support:
        return cls(n, np.empty(0, np.int64), complement=True)

    @classmethod
    def of(cls, n: int, rows: Array, cols: Array) -> Support:
        """Collect pairs given in either order, dropping repeats and self-loops."""
        return cls(n, sorted_unique(pair_keys(n, rows, cols)[rows != cols]))

    @classmethod
    def with_values(cls, n: int, rows: Array, cols: Array, values: Array) -> tuple[Support, Array]:
        """Collect pairs as ``of`` does, and return one of the values given for each."""
        keys = pair_keys(n, rows, cols)
        order = np.flatnonzero(rows != cols)
        order = order[np.argsort(keys[order])]
        keys = keys[order]
        is_first = np.r_[True, keys[1:] != keys[:-1]][: keys.size]
        return cls(n, keys[is_first]), values[order[is_first]]

    def __len__(self) -> int:
        everything = self.n * (self.n - 1) // 2
        return everything - self.listed.size if self.complement else self.listed.size

    def __invert__(self) -> Support:
        return Support(self.n, self.listed, not self.complement)

    def __and__(self, other: Support) -> Support:
        if self.is_complete or other.is_complete:
            return other if self.is_complete else self
        if self.complement and other.complement:
            return Support(self.n, sorted_unique(np.r_[self.listed, other.listed]), True)
        few, many = (other, self) if self.complement else (self, other)
        return Support(self.n, few.listed[many.contains(few)])

    def __or__(self, other: Support) -> Support:
        return ~(~self & ~other)

    @property
    def is_complete(self) -> bool:
        return len(self) == self.n * (self.n - 1) // 2

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The two ends of every member."""
        if not self.complement:
            return np.divmod(self.listed, self.n)
        nodes = np.arange(self.n)
        lengths = self.n - 1 - nodes
        shifts = np.cumsum(lengths) - self.n  # position of pair (i, j) is shifts[i] + j
        rows = np.repeat(nodes, lengths)
        cols = np.arange(rows.size) - np.repeat(shifts, lengths)
        if not self.listed.size:
            return rows, cols
        absent = shifts[self.listed // self.n] + self.listed % self.n
        return np.delete(rows, absent), np.delete(cols, absent)

    @cached_property
    def keys(self) -> Array:
        return self.pairs[0] * self.n + self.pairs[1] if self.complement else self.listed

    def locate(self, other: Support) -> tuple[Array, Array]:
        """Find the pairs in both sets: their positions in this one and in ``other``."""
        mine, theirs = self.keys, other.keys
        if not mine.size:
            return np.empty(0, int), np.empty(0, int)
        positions = np.minimum(np.searchsorted(mine, theirs), mine.size - 1)
        found = np.flatnonzero(mine[positions] == theirs)
        return positions[found], found

    def contains(self, other: Support) -> Array:
        """Flag each pair of ``other`` that is a member."""
        flags = np.full(len(other), self.complement)
        if not self.listed.size:
            return flags
        flags[Support(self.n, self.listed).locate(other)[1]] = not self.complement
        return flags

    def subset(self, which: Array) -> Support:
        """Keep the members at the given flags or ascending positions, with their memo."""
        rows, cols = self.pairs
        memo = {source: values[which] for source, values in self.memo.items()}
        rows, cols = rows[which], cols[which]
        subset = Support(self.n, rows * self.n + cols, memo=memo)
        vars(subset)["pairs"] = rows, cols  # spares the division
        return subset

    def node_sums(self, values: Array | float) -> Array:
        """Add up each node's pairs. A scalar is summed without listing them."""
        if isinstance(values, np.ndarray):
            rows, cols = self.pairs
            sums = np.bincount(rows, values, self.n) + np.bincount(cols, values, self.n)
            return sums.astype(float, copy=False)
        ends = np.divmod(self.listed, self.n) if self.complement else self.pairs
        counts = np.bincount(ends[0], minlength=self.n) + np.bincount(ends[1], minlength=self.n)
        counts = self.n - 1 - counts if self.complement else counts
        return counts * np.where(counts > 0, values, 0.0)

    def matrix(self, values: Array) -> sparse.csr_array:
        """Return the symmetric matrix of the non-zero ``values``."""
        kept = np.flatnonzero(values)
        # scikit-learn refuses 64-bit indices.
        index = np.int32 if max(self.n, 2 * kept.size) < 2**31 else np.int64
        rows, cols = (ends[kept].astype(index) for ends in self.pairs)
        # With the lower triangle first, each row comes out in order.
        ends, both = (
            (np.concatenate([cols, rows]), np.concatenate([rows, cols])),
            np.tile(values[kept], 2),
        )
        if kept.size > 2000:
            return sparse.csr_array((both, ends), shape=(self.n, self.n))
        order = np.argsort(ends[0], kind="stable")  # for few pairs, quicker than SciPy's checks
        starts = np.searchsorted(ends[0][order], np.arange(self.n + 1)).astype(index)
        return sparse.csr_array((both[order], ends[1][order], starts), shape=(self.n, self.n))
