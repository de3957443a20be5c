"""From points to a graph, as a step in a pipeline."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..arrays import Array
from ..data.numbers import number
from ..recipes import neighbor_graph
from ..runtime.threads import slices
from .intake import TakesAnyTable, checked


class NeighborGraph(
    TakesAnyTable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Turns each point into its edges to the training points, by ``gc.recipes.neighbor_graph``.

    ``fit_transform`` gives the sparse adjacency, for a step with ``affinity="precomputed"``.
    The weights are similarities, not distances.

    Parameters
    ----------
    k : float
        Mean number of neighbours. Among too few points, all the others.
    metric, search, connect, standardize
        As in the recipe.

    Attributes
    ----------
    graph_ : Result

    Examples
    --------
    >>> NeighborGraph(k=1).fit_transform([[0.0], [1.0], [5.0], [6.0]]).nonzero()[1].tolist()
    [1, 0, 3, 2]
    """

    def __init__(
        self,
        k: float = 10,
        *,
        metric: str = "euclidean",
        search: str = "auto",
        connect: int | None = None,
        standardize: bool = False,
    ) -> None:
        self.k, self.metric, self.search, self.standardize = k, metric, search, standardize
        self.connect = connect

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the graph of the rows. ``y`` is ignored."""
        points = _unlabelled(checked(self, X, is_fit=True, fewest_columns=1))
        k = min(number(self.k, "k", above=0), points.shape[0] - 1)
        self.graph_ = neighbor_graph(points, **{**self.get_params(), "k": k}).solve()
        self._row_hashes, self._n_features_out = _fingerprints(points), points.shape[0]
        self._order = np.argsort(self._row_hashes, kind="stable")
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        """Learn the graph of the rows, and return its adjacency."""
        return self.fit(X).graph_.adjacency.copy()

    def transform(self, X: Any) -> sparse.csr_array:
        """Return a training point's row of the adjacency, and a new point's ``Result.attach``."""
        points = _unlabelled(checked(self, X, is_fit=False))
        hashes, adjacency = _fingerprints(points), self.graph_.adjacency
        if np.array_equal(hashes, self._row_hashes):  # so that repeated points keep their own rows
            return adjacency.copy()
        places = np.searchsorted(self._row_hashes, hashes, sorter=self._order)
        rows = self._order.take(places, mode="clip")
        new = np.flatnonzero(self._row_hashes[rows] != hashes)
        if new.size == rows.size:
            return self.graph_.attach(points)
        if new.size:
            rows[new] = adjacency.shape[0] + np.arange(new.size)
            adjacency = sparse.vstack([adjacency, self.graph_.attach(points[new])], format="csr")
        return adjacency[rows]


def _unlabelled(points: Any) -> Any:
    """Drop a DataFrame's index, which may repeat."""
    return points if sparse.issparse(points) else np.asarray(points)


def _fingerprints(points: Any) -> Array:
    """Return 64 bits for each row, whatever its type or storage: the sum of its entries' hashes."""
    if sparse.issparse(points):
        rows = sparse.csr_array(points, dtype=float, copy=True)
        rows.sum_duplicates()
        sums = np.cumsum(np.append(np.uint64(0), _hashes(rows.data, rows.indices)))
        return np.diff(sums[rows.indptr])
    columns = np.arange(points.shape[1])
    parts = slices(len(points), 2**16 // columns.size)
    return np.concatenate([_hashes(points[part], columns).sum(axis=1) for part in parts])


def _hashes(values: Array, columns: Array) -> Array:
    """Mix each value with its column, as SplitMix64 does. Zeros give 0."""
    bits = np.where(np.isnan(values), np.nan, values).astype(float, copy=False).view(np.uint64)
    bits += columns.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    return (bits ^ bits >> 31) * (values != 0)
