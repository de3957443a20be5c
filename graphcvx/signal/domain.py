"""The graph that signals live on: its Laplacian, and the forms in which solvers take it."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array
from ..data.graphs import symmetric_adjacency
from ..data.labels import PerNode, named, unique_labels
from ..data.numbers import choice
from ..errors import InputError
from ..solvers.linear.anchored import components
from ..solvers.linear.modes import lowest_modes
from ..solvers.linear.recurrence import Recurrence


class Domain:
    """An undirected graph whose Laplacian is diag(diagonal) - weights.

    Either Laplacian is inv(R) (D - W) inv(R), with R = diag(roots). An isolated node has a row of
    zeros in both, so filters treat it like the mean of any other component.
    """

    def __init__(self, graph: Any, laplacian: str = "combinatorial") -> None:
        self.kind = choice(laplacian, "laplacian", ("combinatorial", "normalized"))
        self.adjacency, self.nodes = symmetric_adjacency(graph)
        if self.adjacency.data.min(initial=0) < 0:
            raise InputError(
                "graph has negative weights. Use a Result's positive() or absolute() part, or "
                "abs() of a matrix. If this is a Laplacian, pass the adjacency instead."
            )
        self.n = len(self.nodes)
        if not self.n:
            raise InputError("graph has no nodes.")
        self.degrees = self.adjacency @ np.ones(self.n)
        self.weights, self.diagonal, self.roots = self.adjacency, self.degrees, np.ones(self.n)
        if self.kind == "normalized":
            self.diagonal = (self.degrees > 0).astype(float)
            self.roots = np.sqrt(np.where(self.degrees > 0, self.degrees, 1.0))
            self.weights = W = self.adjacency.copy()
            W.data /= np.repeat(self.roots, np.diff(W.indptr)) * self.roots[W.indices]

    @cached_property
    def recurrence(self) -> Recurrence:
        return Recurrence(self.weights, self.diagonal)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        return self.modes(self.n)

    @cached_property
    def null(self) -> sparse.csr_array:
        """The unit modes of frequency 0: a row for each component, the largest first."""
        component = components(self.adjacency)
        sizes = np.bincount(component)
        rank = np.argsort(np.argsort(-sizes, kind="stable"))
        entries = self.roots / np.sqrt(np.bincount(component, self.roots**2))[component]
        columns = (entries, rank[component], np.arange(self.n + 1))
        return sparse.csc_array(columns, shape=(sizes.size, self.n)).tocsr()

    @cached_property
    def index(self) -> Any:
        import pandas as pd

        return pd.Index(self.nodes.labels, tupleize_cols=False)

    def modes(self, count: int) -> tuple[Array, Array]:
        return lowest_modes(self.weights, self.diagonal, self.null, count)

    def times(self, columns: Array) -> Array:
        return self.diagonal[:, None] * columns - self.weights @ columns

    def position(self, node: Any) -> int:
        if not isinstance(node, Hashable) or node not in self.nodes.index:
            raise InputError(
                f"{node!r} is not a node. The nodes are {named(self.nodes.labels, 3)}."
            )
        return self.nodes.index[node]

    def hops_from(self, positions: Any) -> Array:
        """Count the edges to the nearest of these nodes; infinity if none can be reached."""
        from scipy.sparse.csgraph import dijkstra

        return dijkstra(self.adjacency, indices=positions, unweighted=True, min_only=True)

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
