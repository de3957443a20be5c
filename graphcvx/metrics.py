"""Scores of a found graph against the true one.

Both may be any kind of graph, and are aligned by label. An edge is a non-zero off the diagonal.
Entries (i, j) and (j, i) count apart, so directed graphs are scored on their arcs, and undirected
ones get the same score as over the pairs i < j.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .data.graphs import off_diagonal, read_classes, read_graph
from .data.labels import Nodes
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
    matrix, labels = read_graph(graph), read_classes(classes)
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


def _aligned(found: Any, truth: Any) -> tuple[sparse.csr_array, sparse.csr_array]:
    graphs = read_graph(found, "found"), read_graph(truth, "truth")
    nodes = Nodes.among(graphs)
    return off_diagonal(nodes.align(graphs[0])), off_diagonal(nodes.align(graphs[1]))


def _counts(found: Any, truth: Any) -> tuple[int, int, int]:
    first, second = _aligned(found, truth)
    return int((first != 0).multiply(second != 0).sum()), first.nnz, second.nnz
