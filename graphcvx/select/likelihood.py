"""How well a graph explains data: by its own likelihood, or by regression on its neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array
from ..data.graphs import off_diagonal
from ..data.labels import Nodes
from ..data.signals import read_signals
from ..errors import InputError, TooLargeError
from ..model.result import Result
from ..runtime import memory_shortfall
from .samples import tables_of


def has_likelihood(result: Result) -> bool:
    return all(graph._gaussian is not None for graph in result.graphs)


def paired(result: Result, X: Any) -> list[tuple[Result, Any]]:
    """Pair each graph with the table that it describes."""
    tables = list((tables_of(X) or {0: X}).values())
    if len(result.graphs) == 1:
        return [(result.graphs[0], table) for table in tables]
    if len(tables) != len(result.graphs):
        raise InputError("These graphs do not each have a table of their own. Pass scoring=.")
    return list(zip(result.graphs, tables, strict=True))


def log_likelihood(result: Result, train: Any, test: Any, nodes: str) -> tuple[float, int]:
    """Return the summed log-likelihood of ``test`` under a fit to ``train``, and its size."""
    total, size = 0.0, 0
    for (graph, old), (_, new) in zip(paired(result, train), paired(result, test), strict=True):
        held_out = _values(graph, new, nodes)
        if has_likelihood(graph):
            mean = graph.score(new, nodes)
        else:
            known = None if new is old else _values(graph, old, nodes)
            mean = _by_neighbours(off_diagonal(graph.adjacency), known, held_out)
        total, size = total + mean * held_out.shape[1], size + held_out.shape[1]
    return total, size


def _values(graph: Result, X: Any, nodes: str) -> Array:
    signals = read_signals(X, nodes, least=1, may_be_unseen=True)
    if shortfall := memory_shortfall(32 * np.prod(signals.values.shape, dtype=float)):
        raise TooLargeError(f"Scoring this data {shortfall}. Pass scoring= a cheaper function.")
    return Nodes(graph.nodes).align(signals.densified())


def _by_neighbours(adjacency: sparse.csr_array, train: Array | None, test: Array) -> float:
    """Return the mean Gaussian log-density of each node given those that point to it, summed.

    Without ``train``, the regressions are scored where they were fitted. Gaps count as the mean.
    """
    known = test if train is None else train
    mean, deviation = (f(known, axis=1, keepdims=True) for f in (np.nanmean, np.nanstd))
    varies = np.nanmax(known, axis=1) > np.nanmin(known, axis=1)
    deviation[~varies] = 1.0
    old, new = ((x - mean) / deviation for x in (known, test))
    old_seen, new_seen = np.isfinite(old), np.isfinite(new)
    old, new, parents, total = np.nan_to_num(old), np.nan_to_num(new), adjacency.tocsc(), 0.0
    for node in np.flatnonzero(varies):
        sources = parents.indices[parents.indptr[node] : parents.indptr[node + 1]]
        A, m = old[sources] * old_seen[node], old_seen[node].sum()
        # A ridge worth one observation keeps the fit finite with more neighbours than samples.
        moments = A @ old[node]
        slopes = np.linalg.solve(A @ A.T + np.eye(sources.size), moments)
        freedom = m if train is None else max(m - sources.size - 1, 1)
        variance = (m - slopes @ moments) / freedom
        errors = (new[node] - slopes @ new[sources])[new_seen[node]]
        misfit = m if train is None else errors @ errors / variance
        total -= (misfit + errors.size * np.log(2 * np.pi * variance * deviation[node, 0] ** 2)) / 2
    return total / test.shape[1]
