"""A Gaussian pseudo-likelihood for any graph: each node is regressed on those that point to it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..model.result import Result
from ..runtime.memory import require_memory
from ..runtime.reuse import reusable
from ..runtime.threads import slices
from .tables import Part, longest_lag

# The features, or the Gram matrices, of one batch of nodes hold this many numbers, or 2 MB.
_BATCH = 2**18


class _Design(NamedTuple):
    """Series, standardized as the training data is. Gaps are 0, and ``is_seen`` flags the rest."""

    targets: Array
    features: Array
    is_seen: Array | None

    @property
    def counts(self) -> Array:
        n, m = self.targets.shape
        return np.full(n, m) if self.is_seen is None else self.is_seen.sum(axis=1)


def by_neighbours(graph: Result, train: Part, test: Part) -> float:
    """Sum the mean Gaussian log-densities of each node, given the nodes that point to it."""
    lags = range(not graph.params.get("instantaneous", True), longest_lag(graph.params) + 1)
    powers = (1, 2, 3) if "kernel" in graph.params else (1,)
    has_inputs = graph.directed and train.inputs is not None
    old, new, deviations = _designs(train, test, tuple(graph.nodes), lags, powers, has_inputs)
    parents = graph.adjacency
    if graph.directed:
        own = sparse.eye_array(len(graph.nodes), dtype=bool)
        between = (parents != 0) > own
        masks = [between + own if lag else between for lag in lags for _ in powers]
        parents = sparse.vstack(masks + [own] * has_inputs, format="csc")

    coefficients, m = np.empty(parents.nnz), old.counts
    squares = m.astype(float)
    for nodes, places, grams, moments in _equations(old, parents):
        # A ridge worth one observation keeps the fit finite with more neighbours than samples.
        coefficients[places] = found = np.linalg.solve(grams + np.eye(places.shape[1]), moments)[
            ..., 0
        ]
        squares[nodes] -= np.einsum("ij,ij->i", found, moments[..., 0])
    if train is test:
        variances, misfits = squares / m, m
    else:
        variances = squares / np.maximum(m - np.diff(parents.indptr) - 1, 1)
        fits = sparse.csr_array(
            (coefficients, parents.indices, parents.indptr), parents.shape[::-1]
        )
        errors = new.targets - fits @ new.features
        errors = errors if new.is_seen is None else errors * new.is_seen
        misfits = np.einsum("ij,ij->i", errors, errors) / variances
    varies = deviations > 0
    spreads = np.log(2 * np.pi * (variances * deviations**2)[varies])
    return -float(misfits[varies].sum() + new.counts[varies] @ spreads) / 2 / new.targets.shape[1]


def _equations(data: _Design, parents: sparse.sparray) -> Iterator[tuple[Array, ...]]:
    """Yield nodes with equally many parents, their places in ``parents``, and normal equations."""
    sizes, (p, m) = np.diff(parents.indptr), data.features.shape
    # One Gram matrix of all features is cheaper than one for each node, unless the graph is sparse.
    is_dense = data.is_seen is None and p * p < 30 * np.sum(sizes.astype(float) ** 2)
    needed = 24.0 * (p if is_dense else int(sizes.max())) ** 2
    require_memory(needed, "Scoring so dense a graph", "Pass scoring=, or sparser values=.")
    if is_dense:
        gram, cross = _products(data.features, data.targets)
    for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1:
        alike = np.flatnonzero(sizes == size)
        for part in slices(alike.size, _BATCH // (size * (size if is_dense else size + m))):
            nodes = alike[part]
            sources = parents.indices[places := parents.indptr[nodes, None] + np.arange(size)]
            if is_dense:
                rows = sources[:, :, None]
                yield nodes, places, gram[rows, sources[:, None]], cross[rows, nodes[:, None, None]]
                continue
            A = data.features[sources]
            A = A if data.is_seen is None else A * data.is_seen[nodes, None]
            yield nodes, places, A @ A.swapaxes(1, 2), A @ data.targets[nodes, :, None]


@reusable
def _products(features: Array, targets: Array) -> tuple[Array, Array]:
    gram = features @ features.T
    return gram, gram if features is targets else features @ targets.T


@reusable
def _designs(
    train: Part,
    test: Part,
    labels: tuple[Hashable, ...],
    lags: range,
    powers: tuple[int, ...],
    has_inputs: bool,
) -> tuple[_Design, _Design, Array]:
    """Return the designs of both parts, and each node's deviation in the first."""
    parts = [train] if train is test else [train, test]
    targets = [part.series(labels, 0, lags[-1]) for part in parts]
    mean, deviations = _standardize(targets)
    scales, features = np.where(deviations > 0, deviations, 1.0), targets
    flags = [~np.isnan(x) if np.isnan(x.sum()) else None for x in targets]
    for values in (x for x, is_seen in zip(targets, flags, strict=True) if is_seen is not None):
        np.nan_to_num(values, copy=False)

    def stacked(part: Part) -> Array:
        pasts = [np.nan_to_num((part.series(labels, s, lags[-1]) - mean) / scales) for s in lags]
        rows = [x if k == 1 else x.clip(-3, 3) ** k for x in pasts for k in powers]
        inputs = [np.nan_to_num(part.series(labels, 0, lags[-1], True))] if has_inputs else []
        return np.vstack(rows + inputs)

    if lags[-1] or len(powers) > 1 or has_inputs or flags[0] is not None:
        _standardize(features := [*map(stacked, parts)])
    designs = [*map(_Design, targets, features, flags)]
    return designs[0], designs[-1], deviations[:, 0]


def _standardize(tables: list[Array]) -> tuple[Array, Array]:
    """Scale the rows in place by the first table's means and deviations, and return those."""
    first = tables[0]
    average = np.nanmean if np.isnan(first.sum()) else np.mean
    # Shifting by a sample first leaves a constant row at exactly 0.
    first -= (top := np.fmax.reduce(first, axis=1, keepdims=True))
    first -= (rest := average(first, axis=1, keepdims=True))
    deviations = np.sqrt(average(first * first, axis=1, keepdims=True))
    for table in tables[1:]:
        table -= top + rest
    for table in tables:
        table *= 1 / np.where(deviations > 0, deviations, 1.0)
    return top + rest, deviations
