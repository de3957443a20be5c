"""Where the rounds start: the graph, and the kernels if they are left open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.dictionaries import HeatKernels, Kernels
from ..algebra.support import Support
from ..arrays import Array
from ..heuristics.dictionary import DictionaryLoss
from ..heuristics.roots import lazy_root
from ..model.result import Result
from ..solvers.first_order.proximal_steps import Descent, Proximal

_TRIAL_ROUNDS = 4  # the first steps bring most of the fall in the objective


def first_weights(
    loss: DictionaryLoss, graph: Result | None, labels: list[Any], support: Support
) -> Array:
    """Return weights of mean degree 1: from a graph, matched by label, or else from the data."""
    n, X = support.n, loss.X
    matrix = np.full((n, n), 1 / (n - 1))
    if graph is not None:
        position = {label: k for k, label in enumerate(graph.nodes)}
        known = [k for k, label in enumerate(labels) if label in position]
        theirs = [position[labels[k]] for k in known]
        matrix[np.ix_(known, known)] = graph.adjacency[theirs][:, theirs].toarray()
    elif isinstance(loss.kernels, HeatKernels):
        # On an even graph all atoms overlap, and the codes are dense and slow to find.
        energies, V = np.linalg.eigh(X.T @ X)
        matrix = lazy_root(np.maximum(energies[::-1], 0), V[:, ::-1], len(X))[0]
    weights = matrix[support.pairs]
    return weights * (n / 2 / (weights.sum() or 1.0))


def likeliest(
    options: Sequence[Kernels], loss: DictionaryLoss, proximal: Proximal, weights: Array
) -> Kernels:
    """Return the kernels that fit best after a few rounds."""

    def reached(kernels: Kernels) -> float:
        if loss.budget.seconds_left <= 0:
            return np.inf
        descent = Descent(proximal, replace(loss, kernels=kernels), weights)
        for _ in range(_TRIAL_ROUNDS):
            if loss.budget.seconds_left > 0:
                descent.step()
        return descent.objective

    return min(options, key=reached)
