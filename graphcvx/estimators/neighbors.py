"""From points to a graph, as a step in a pipeline."""

from __future__ import annotations

from hashlib import blake2b
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..data.numbers import number
from ..recipes import neighbor_graph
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
    metric, search, standardize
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
        standardize: bool = False,
    ) -> None:
        self.k, self.metric, self.search, self.standardize = k, metric, search, standardize

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the graph of the rows. ``y`` is ignored."""
        points = _unlabelled(checked(self, X, is_fit=True, fewest_columns=1))
        k = min(number(self.k, "k", above=0), points.shape[0] - 1)
        self.graph_ = neighbor_graph(points, **{**self.get_params(), "k": k}).solve()
        self._marks, self._n_features_out = _fingerprints(points), points.shape[0]
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        """Learn the graph of the rows, and return its adjacency."""
        return self.fit(X).graph_.adjacency.copy()

    def transform(self, X: Any) -> sparse.csr_array:
        """Return a training point's row of the adjacency, and a new point's ``Result.attach``."""
        points = _unlabelled(checked(self, X, is_fit=False))
        marks, adjacency = _fingerprints(points), self.graph_.adjacency
        if np.array_equal(marks, self._marks):  # so that repeated points keep their own rows
            return adjacency.copy()
        distinct, first = np.unique(self._marks, return_index=True)
        places = np.searchsorted(distinct, marks).clip(max=distinct.size - 1)
        rows, new = first[places], np.flatnonzero(distinct[places] != marks)
        if new.size:
            rows[new] = adjacency.shape[0] + np.arange(new.size)
            adjacency = sparse.vstack([adjacency, self.graph_.attach(points[new])], format="csr")
        return adjacency[rows]


def _unlabelled(points: Any) -> Any:
    """Drop a DataFrame's index, which may repeat."""
    return points if sparse.issparse(points) else np.asarray(points)


def _fingerprints(points: Any) -> Any:
    """Return a digest of each row, whatever its type or storage."""
    step, digests = max(2**20 // points.shape[1], 1), []
    for start in range(0, points.shape[0], step):
        rows = sparse.csr_array(points[start : start + step].astype(float), copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        entries = np.column_stack([rows.indices, rows.data])
        for first, last in pairwise(rows.indptr.tolist()):
            digests.append(blake2b(entries[first:last].tobytes(), digest_size=16).digest())
    return np.array(digests, "S16")
