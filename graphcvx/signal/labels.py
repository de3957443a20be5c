"""Learning the classes of all nodes from a few."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array
from ..data.graphs import read_classes, symmetric_adjacency
from ..data.labels import Nodes, PerNode
from ..errors import InputError
from ..solvers.linear.system import GraphSystem
from ..threads import in_threads

_MOST_STEPS = 20_000


def propagate_labels(
    graph: Any, labels: Any, unlabelled: Any = -1, return_scores: bool = False
) -> Any:
    """Give each node the class that a random walk from it is likeliest to meet first.

    This is the harmonic solution of Zhu, Ghahramani and Lafferty (2003). Known labels are kept.
    The nodes of a component without any stay ``unlabelled``.

    Parameters
    ----------
    graph : an undirected graph with non-negative weights
    labels : vector, Series or dict
        A class for each node, or ``unlabelled`` (or NaN). A Series or a dict is aligned by label,
        may leave nodes out, and gives a Series back.
    return_scores : bool
        Also return the walks' probabilities: one row per node, one column per class in order.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> propagate_labels(path(4), [0, -1, -1, 1])
    array([0, 0, 1, 1])
    """
    import pandas as pd
    from scipy.sparse.csgraph import connected_components

    adjacency, nodes = symmetric_adjacency(graph)
    if adjacency.nnz and adjacency.data.min() < 0:
        raise InputError("graph has negative weights. Use its positive() or absolute() part.")
    given = read_classes(labels, "labels")
    values = _aligned(given, nodes, unlabelled)
    is_known = ~pd.Series(values).isin([unlabelled]).to_numpy() & ~pd.isna(values)
    codes, classes = pd.factorize(values[is_known], sort=True)
    if len(classes) < 2:
        raise InputError(
            f"labels must hold at least two classes beside {unlabelled!r}, not {len(classes)}."
        )

    component = connected_components(adjacency, directed=False)[1]
    is_reached = np.isin(component, component[is_known])
    free = np.flatnonzero(is_reached & ~is_known)
    scores = np.zeros((len(nodes), len(classes)))
    scores[is_known, codes] = 1.0
    if free.size:
        scores[free] = _harmonic(adjacency[free], free, scores)
    predicted = values.copy()
    predicted[free] = classes[scores[free].argmax(axis=1)]
    if given.labels is not None:
        index = pd.Index(nodes.labels, tupleize_cols=False)
        predicted = pd.Series(predicted, index).infer_objects()
        scores = pd.DataFrame(scores, index, classes.tolist())
    return (predicted, scores) if return_scores else predicted


def _aligned(given: PerNode, nodes: Nodes, unlabelled: Any) -> Array:
    present = set(given.labels or ())
    if present and present < nodes.index.keys():
        missing = [label for label in nodes.labels if label not in present]
        values = np.array([*given.values.tolist(), *[unlabelled] * len(missing)], dtype=object)
        given = replace(given, values=values, labels=[*(given.labels or ()), *missing])
    return nodes.align(given)


def _harmonic(their_edges: sparse.csr_array, free: Array, known: Array) -> Array:
    """Solve L_uu F_u = W_ul Y_l, one class per task."""
    degrees, among, sources = their_edges.sum(axis=1), their_edges[:, free], their_edges @ known
    upper = sparse.triu(among, 1, format="coo")
    system = GraphSystem(
        upper.row.astype(np.int64), upper.col.astype(np.int64), -upper.data, degrees
    )
    allowed = 1e-11 * degrees
    columns = in_threads(lambda right: system.solve(right, allowed, _MOST_STEPS), sources.T.copy())
    scores = np.column_stack(list(columns))
    # A cluster that hangs by a thread leaves no residual, but its probabilities fall short of 1.
    if np.abs(scores.sum(axis=1) - 1).max() > 1e-4:
        from scipy.sparse.linalg import splu

        laplacian = sparse.csc_array(sparse.diags_array(degrees * (1 + 1e-15)) - among)
        factors = splu(
            laplacian, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        scores = factors.solve(sources)
    scores = np.maximum(scores, 0)
    return scores / np.maximum(scores.sum(axis=1, keepdims=True), np.finfo(float).tiny)
