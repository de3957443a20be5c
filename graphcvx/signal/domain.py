"""The graph that signals live on: its Laplacian, and the forms in which solvers take it."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..data.graphs import read_matrix, symmetric_adjacency
from ..data.labels import Nodes, PerNode, named, pandas_index, unique_labels
from ..data.numbers import choice
from ..errors import InputError
from ..linalg.breadth_first import breadth_first, rows_of
from ..linalg.chebyshev import Recurrence
from ..linalg.eigenvectors import lowest_modes


class Domain:
    """An undirected graph whose Laplacian is diag(diagonal) - weights.

    Either Laplacian is inv(R) (D - W) inv(R), with R = diag(roots). An isolated node has a row of
    zeros in both, so filters treat it like the mean of any other component.
    """

    def __init__(self, graph: Any, laplacian: str = "combinatorial") -> None:
        self.kind = choice(laplacian, "laplacian", ("combinatorial", "normalized"))
        self.adjacency, self.nodes, self.degrees = _read(graph)
        self.n = self.degrees.size
        self.diagonal, self.roots = self.degrees, np.ones(self.n)
        if self.kind == "normalized":
            self.diagonal = (self.degrees > 0).astype(float)
            self.roots = np.sqrt(np.where(self.degrees > 0, self.degrees, 1.0))

    @cached_property
    def weights(self) -> sparse.csr_array:
        if self.kind == "combinatorial":
            return self.adjacency
        W = self.adjacency.copy()
        W.data /= np.repeat(self.roots, np.diff(W.indptr)) * self.roots[W.indices]
        return W

    @cached_property
    def recurrence(self) -> Recurrence:
        return Recurrence(self.weights, self.diagonal)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        return self.modes(self.n)

    @cached_property
    def index(self) -> Any:
        return pandas_index(self.nodes.labels)

    def modes(self, count: int) -> tuple[Array, Array]:
        return lowest_modes(self.weights, self.diagonal, self.roots, count)

    def times(self, columns: Array) -> Array:
        return self.diagonal[:, None] * columns - self.weights @ columns

    def quadratic_form(self, columns: Array) -> Array:
        """Return columns' L columns, from one half of the edges."""
        from ..linalg.graph_jit import times_half

        image = columns * (self.diagonal / 2)[:, None]
        times_half(rows_of(self.weights), columns, image)
        half = columns.T @ image
        return half + half.T

    def position(self, node: Any) -> int:
        if type(node) is int and self.nodes.labels == range(self.n) and 0 <= node < self.n:
            return node
        if not isinstance(node, Hashable) or node not in self.nodes.index:
            raise InputError(
                f"{node!r} is not a node. The nodes are {named(self.nodes.labels, 3)}."
            )
        return self.nodes.index[node]

    def hops_from(self, positions: Any) -> Array:
        """Count the edges to the nearest of these nodes; -1 if none can be reached."""
        return breadth_first(self.adjacency, positions)[1]

    def impulses(self, positions: Any) -> Array:
        signals = np.zeros((len(positions), self.n))
        signals[np.arange(len(positions)), positions] = 1.0
        return signals

    def order_of(self, labels: Any, name: str) -> Array | None:
        """Return where each node is among ``labels``, or None if they need no sorting."""
        if self.index.equals(labels):
            return None
        listed = unique_labels(labels, name)
        if self.is_named_by(listed):
            return None
        return self.nodes.align(PerNode(np.arange(len(listed)), listed, name))

    def is_named_by(self, labels: Any) -> bool:
        """Whether the graph has no labels of its own, and so follows the order of these."""
        is_bare = isinstance(self.nodes.labels, range) and len(labels) == self.n
        return is_bare and not any(label in self.nodes.index for label in labels)


def _read(graph: Any) -> tuple[sparse.csr_array, Nodes, Array]:
    """Return a graph's own copy of its weights, its nodes and its degrees."""
    from ..linalg.graph_jit import is_plain

    matrix = read_matrix(graph, "graph")
    nodes = Nodes.among([matrix])
    if not len(nodes):
        raise InputError("graph has no nodes.")
    weights, degrees = nodes.align(matrix), np.empty(len(nodes))
    weights = weights if sparse.issparse(weights) else sparse.csr_array(weights)
    is_directed = getattr(graph, "directed", False) is True
    if not is_directed and is_plain(rows_of(weights), degrees):  # the usual case, in one pass
        return weights, nodes, degrees
    weights = symmetric_adjacency(graph if is_directed else matrix)[0]
    if weights.data.min(initial=0) < 0:
        raise InputError(
            "graph has negative weights. Use a Result's positive() or absolute() part, or "
            "abs() of a matrix. If this is a Laplacian, pass the adjacency instead."
        )
    return weights, nodes, weights.sum(axis=1)
