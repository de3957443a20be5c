"""Scores of a found graph against the true one.

Both may be any kind of graph, and are aligned by label. An edge is a non-zero off the diagonal.
Entries (i, j) and (j, i) count apart, so directed graphs are scored on their arcs, and undirected
ones get the same score as over the pairs i < j.

Either may also be a table with the columns source, target and, optionally, weight. Its rows are
arcs if the other graph is directed, and undirected edges if it is not.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .data.graphs import is_edge_table, off_diagonal, read_classes, read_edge_table, read_graph
from .data.labels import Nodes, PerNode, Role
from .data.numbers import as_pandas, is_a
from .errors import InputError

__all__ = [
    "average_precision",
    "edge_accuracy",
    "f_score",
    "precision",
    "recall",
    "relative_error",
    "scores",
]


def precision(found: Any, truth: Any) -> float:
    """Return the share of found edges that are true; 1 if none was found."""
    shared, n_found, _ = _counts(found, truth)
    return shared / n_found if n_found else 1.0


def recall(found: Any, truth: Any) -> float:
    """Return the share of true edges that were found; 1 if there are none."""
    shared, _, n_true = _counts(found, truth)
    return shared / n_true if n_true else 1.0


def f_score(found: Any, truth: Any) -> float:
    """Return 2 TP / (2 TP + FP + FN); 1 if both graphs are empty.

    >>> f_score([[0, 1, 1], [1, 0, 0], [1, 0, 0]], [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    0.5
    """
    shared, n_found, n_true = _counts(found, truth)
    return 2 * shared / (n_found + n_true) if n_found + n_true else 1.0


def relative_error(found: Any, truth: Any, rescale: bool = True) -> float:
    """Return ||found - truth||_F / ||truth||_F.

    Most methods fix the scale arbitrarily, so ``rescale`` first equalises the total weights.
    """
    first, second = _aligned(found, truth)
    if not second.nnz:
        raise InputError("truth has no edges, so no error can be relative to it.")
    if rescale and first.nnz:
        first = first * (abs(second).sum() / abs(first).sum())
    return float(np.linalg.norm((first - second).data) / np.linalg.norm(second.data))


def average_precision(found: Any, truth: Any) -> float:
    """Return the area under precision against recall, as a threshold on the weights' size falls."""
    first, second = _aligned(found, truth)
    if not second.nnz:
        raise InputError("truth has no edges, so there is nothing to recall.")
    sizes, n = abs(first), first.shape[0]
    ranked, true_ones = np.sort(sizes.data), np.sort(sizes.multiply(second != 0).data)
    true_ones = true_ones[true_ones > 0]
    kept = ranked.size - np.searchsorted(ranked, true_ones)
    hits = true_ones.size - np.searchsorted(true_ones, true_ones)
    # True edges that were not found all tie at weight 0, with every other pair.
    missed = (second.nnz - true_ones.size) * second.nnz / (n * (n - 1))
    return float((np.sum(hits / kept) + missed) / second.nnz)


def edge_accuracy(graph: Any, classes: Any, weighted: bool = True) -> float:
    """Return the share of the weight (or of the edges) that joins nodes of one class."""
    matrix, labels = _read(as_pandas(graph), "graph"), read_classes(classes)
    nodes = Nodes.among([matrix, labels])
    entries, class_of = off_diagonal(nodes.align(matrix)).tocoo(), nodes.align(labels)
    if not entries.nnz:
        raise InputError("graph has no edges to score.")
    within = class_of[entries.row] == class_of[entries.col]
    return float(np.average(within, weights=np.abs(entries.data) if weighted else None))


def scores(found: Any, truth: Any) -> dict[str, float]:
    """Return every score of ``found`` against ``truth``, by name."""
    metrics = (f_score, precision, recall, average_precision, relative_error)
    graphs = _aligned(found, truth)
    return {metric.__name__: metric(*graphs) for metric in metrics}


def _read(graph: Any, name: str) -> PerNode:
    return read_edge_table(graph, name) if is_edge_table(graph) else read_graph(graph, name)


def _aligned(found: Any, truth: Any) -> tuple[sparse.csr_array, sparse.csr_array]:
    found, truth = as_pandas(found), as_pandas(truth)
    graphs = [_read(found, "found"), _read(truth, "truth")]
    if all(graph.role >= Role.GRAPH for graph in graphs):  # then either may leave nodes out
        graphs = [replace(graph, role=Role.GRAPH) for graph in graphs]
    nodes = Nodes.among(graphs)
    first, second = (off_diagonal(nodes.align(graph)) for graph in graphs)
    if is_edge_table(found) and is_edge_table(truth):
        _refuse_open_direction(first != 0, second != 0)
    elif is_edge_table(truth) and not _is_directed(found, first):
        second = _mirrored(second)
    elif is_edge_table(found) and not _is_directed(truth, second):
        first = _mirrored(first)
    return first, second


def _is_directed(graph: Any, weights: sparse.csr_array) -> bool:
    if is_a(graph, "graphcvx", "Result"):
        return bool(graph.directed)
    if is_a(graph, "networkx", "Graph"):
        return bool(graph.is_directed())
    return bool(((weights != 0) != (weights.T != 0)).nnz)


def _mirrored(arcs: sparse.csr_array) -> sparse.csr_array:
    """Add the reverse of each arc, unless it is there already."""
    return off_diagonal(arcs + (arcs.T - arcs.T.multiply(arcs != 0)))


def _refuse_open_direction(first: sparse.csr_array, second: sparse.csr_array) -> None:
    """Two tables do not say whether they are directed, so the score must not depend on it."""
    if (first.multiply(second.T) > first.multiply(first.T).multiply(second).multiply(second.T)).nnz:
        raise InputError(
            "found and truth are both tables, and list some edge in opposite directions, which is "
            "a match only if they are undirected. Pass one of them as a Result or a NetworkX graph."
        )


def _counts(found: Any, truth: Any) -> tuple[int, int, int]:
    first, second = _aligned(found, truth)
    return int((first != 0).multiply(second != 0).sum()), first.nnz, second.nnz
