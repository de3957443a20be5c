"""How well a graph explains data: by its own model, or else by regression on its neighbours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array
from ..data.graphs import off_diagonal
from ..data.labels import Nodes
from ..data.series import delayed
from ..data.signals import read_signals
from ..errors import InputError, TooLargeError
from ..model.result import Result
from ..runtime import memory_shortfall
from ..simulate import product_adjacency
from .tables import Part, longest_lag


def held_out(result: Result, train: Part, test: Part) -> float:
    """Return the log-likelihood per observation of ``test``, under a fit to ``train``."""
    pairs = zip(_by_graph(result, train), _by_graph(result, test), strict=True)
    sizes, means = np.transpose([(new.size, _score(old, new)) for old, new in pairs])
    return float(np.average(means, weights=sizes))


def bic(result: Result, whole: Part, gamma: float, repeats: float) -> float:
    """Return the extended BIC, where each row stands for ``repeats`` observations."""
    total = 0.0
    for data in _by_graph(result, whole):
        graph, m = data.graph, data.size * repeats
        choice, deviance = 2 * gamma * np.log(len(graph.nodes)), -2 * m * _score(data, data)
        if graph.directed:  # An arc is one of a node's n candidates, and an edge one of n**2 / 2.
            n_arcs = np.count_nonzero(graph.variables.get("lags", graph.adjacency.data))
            total += deviance + n_arcs * (np.log(m) + choice)
        else:  # The regressions at its two ends would each count an edge's evidence.
            total += deviance / (1 if graph._gaussian else 2)
            total += graph.n_edges * (np.log(m) + 2 * choice)
    return float(total)


@dataclass(frozen=True)
class _Described:
    """A graph, and the tables that it describes."""

    graph: Result
    part: Part
    which: list[int]

    @property
    def size(self) -> int:
        axis = int(self.part.method.nodes == "rows")
        return sum(np.shape(self.part.tables[t])[axis] for t in self.which)

    def series(self, lag: int = 0, of_inputs: bool = False) -> Array:
        """Return a row per node, ``lag`` steps before each observation that has a full past."""
        tables: Any = self.part.inputs if of_inputs else self.part.tables
        longest, pieces = longest_lag(self.graph.params), []
        for t in self.which:
            signals = read_signals(tables[t], self.part.method.nodes, least=1, may_be_unseen=True)
            if shortfall := memory_shortfall(48 * np.prod(signals.values.shape, dtype=float)):
                raise TooLargeError(f"Scoring this data {shortfall}. Pass scoring= a cheaper way.")
            pieces.append(delayed(Nodes(self.graph.nodes).align(signals.densified()), lag, longest))
        if not (values := np.hstack(pieces)).size:
            raise InputError(f"No observation to score has {longest} before it. Use longer blocks.")
        return values


def _by_graph(result: Result, part: Part) -> Iterator[_Described]:
    graphs, owners = result.graphs, np.arange(len(part.tables))
    if [len(graph.nodes) for graph in graphs] != [len(result.nodes)] * len(graphs):
        # The strong product holds the edges of every kind of product.
        coupling, physical = (abs(graph.adjacency) for graph in graphs)
        whole = product_adjacency(coupling, physical, gamma=(1, 1, 1))
        graphs = [Result(whole, result.nodes)]
    if len(graphs) == 1:
        owners = 0 * owners
    elif "states" in result.variables:
        owners = result.variables["states"]
    if len(owners) != len(part.tables) or owners.max() != len(graphs) - 1:
        raise InputError(
            f"Nothing says which observations each of the {len(graphs)} graphs describes. "
            "Pass X as a list with one table per graph, or cross-validate with scoring=."
        )
    for index, graph in enumerate(graphs):
        yield _Described(graph, part, np.flatnonzero(owners == index).tolist())


def _score(train: _Described, test: _Described) -> float:
    graph, part = test.graph, test.part
    if graph._gaussian is not None:
        sizes = [_Described(graph, part, [t]).size for t in test.which]
        scores = [graph.score(part.tables[t], part.method.nodes) for t in test.which]
        return float(np.average(scores, weights=sizes))
    is_structural = "gains" in graph.variables and part.inputs is not None
    if "kernel" in graph.params or not (is_structural or "lags" in graph.variables):
        return _by_neighbours(train, test)
    old, new = _residuals(train), _residuals(test)
    variances = np.maximum(old.var(axis=1), 1e-24 * train.series().var(axis=1))
    misfits = ((new - old.mean(axis=1, keepdims=True)) ** 2).mean(axis=1) / variances
    mixing = np.eye(len(old)) - is_structural * graph.adjacency.toarray()
    return np.linalg.slogdet(mixing)[1] - (misfits + np.log(2 * np.pi * variances)).sum() / 2


def _residuals(data: _Described) -> Array:
    """Return what a causal process or a structural model leaves unexplained."""
    graph, values = data.graph, data.series()
    if "lags" in graph.variables:
        return values - sum(W.T @ data.series(s) for s, W in enumerate(graph.variables["lags"], 1))
    driven = graph.variables["gains"][:, None] * data.series(of_inputs=True)
    return values - graph.adjacency.T @ values - driven


def _by_neighbours(train: _Described, test: _Described) -> float:
    """Sum the mean Gaussian log-densities of each node, given the nodes that point to it."""
    graph, known = train.graph, train.series()
    mean, deviation = (f(known, axis=1, keepdims=True) for f in (np.nanmean, np.nanstd))
    varies = np.nanmax(known, axis=1) > np.nanmin(known, axis=1)
    deviation[~varies] = 1.0
    arcs, own = off_diagonal(graph.adjacency) != 0, sparse.eye_array(len(known), dtype=bool)
    lags = range(not graph.params.get("instantaneous", True), longest_lag(graph.params) + 1)
    powers = (1, 2, 3) if "kernel" in graph.params else (1,)
    masks = [arcs + own if lag else arcs for lag in lags for _ in powers]
    has_inputs = graph.directed and train.part.inputs is not None
    parents = sparse.vstack(masks + [own] * has_inputs, format="csc")

    def scaled(data: _Described) -> tuple[Array, Array]:
        """Return the targets and the features. A feature's gaps count as its mean."""
        pasts = [np.nan_to_num((data.series(lag) - mean) / deviation) for lag in lags]
        features = [x if k == 1 else x.clip(-3, 3) ** k for x in pasts for k in powers]
        features += [data.series(of_inputs=True)] if has_inputs else []
        return (data.series() - mean) / deviation, np.vstack(features)

    (old, before), (new, after), total = scaled(train), scaled(test), 0.0
    centre, spread = before.mean(axis=1, keepdims=True), before.std(axis=1, keepdims=True)
    before, after = ((x - centre) / np.where(spread > 0, spread, 1) for x in (before, after))
    for node in np.flatnonzero(varies):
        sources = parents.indices[parents.indptr[node] : parents.indptr[node + 1]]
        is_seen = np.isfinite(old[node])
        A, m = before[sources] * is_seen, is_seen.sum()
        # A ridge worth one observation keeps the fit finite with more neighbours than samples.
        moments = A @ np.nan_to_num(old[node])
        slopes = np.linalg.solve(A @ A.T + np.eye(sources.size), moments)
        variance = (m - slopes @ moments) / (m if train is test else max(m - sources.size - 1, 1))
        errors = (new[node] - slopes @ after[sources])[np.isfinite(new[node])]
        misfit = m if train is test else errors @ errors / variance
        total -= (misfit + errors.size * np.log(2 * np.pi * variance * deviation[node, 0] ** 2)) / 2
    return total / new.shape[1]
