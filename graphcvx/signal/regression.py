"""Ridge regression whose predictions are smooth on a graph (Belkin, Niyogi and Sindhwani 2006)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import number
from ..errors import InputError
from .domain import Domain
from .layout import Layout, check_room, read_signals, read_table
from .tikhonov import by_gaps


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A linear model. For several targets, each attribute has a row or an entry per target.

    Attributes
    ----------
    coefficients : one per feature
    intercept : float
    fitted : the prediction at every node, laid out like ``y``
    """

    coefficients: Any
    intercept: Any
    fitted: Any

    def predict(self, features: Any) -> Any:
        """Predict at new points, one per row, which need no place in the graph."""
        points, given = read_table(features, "features", "columns")
        weights, own = read_table(self.coefficients, "coefficients", "columns")
        if given.labels is not None and own.labels is not None:
            if (places := given.labels.get_indexer(own.labels)).min() < 0:
                raise InputError(f"features has no column {own.labels[places.argmin()]!r}.")
            points = points[:, places]
        if points.shape[1] != weights.shape[1]:
            raise InputError(f"features needs {weights.shape[1]} columns, not {points.shape[1]}.")
        values = weights @ points.T + np.reshape(self.intercept, (-1, 1))
        labels = None if given.is_single else given.samples
        return replace(own, labels=labels).signals(values)


def ridge(
    graph: Any,
    features: Any,
    y: Any,
    alpha: float = 1.0,
    gamma: float = 1.0,
    *,
    intercept: bool = True,
    laplacian: str = "combinatorial",
) -> RidgeFit:
    """Fit f = features b + intercept by ||f - y||^2 + alpha ||b||^2 + gamma f'Lf.

    Parameters
    ----------
    graph : an undirected graph with non-negative weights
    features : table
        One row per node, as in ``neighbor_graph``.
    y : one signal or several
        NaN where it is unknown. The error counts the known nodes, and the graph term all nodes.
    alpha, gamma : float
        If they leave b undetermined, one of the best is returned.
    """
    domain = Domain(graph, laplacian)
    alpha, gamma = number(alpha, "alpha", least=0), number(gamma, "gamma", least=0)
    columns, table = read_signals(domain, features, "rows", "features")
    targets, layout = read_signals(domain, y, name="y", gaps=True)
    check_room(4, len(columns), len(columns), remedy="Use fewer features.")
    # Centring spares the normal equations a large offset, which the intercept takes up.
    centre = columns @ np.full(domain.n, bool(intercept) / domain.n)
    F = np.full((domain.n, len(columns) + 1), float(bool(intercept)))
    np.subtract(columns.T, centre, out=F[:, :-1])
    penalty = gamma * domain.quadratic_form(F)
    penalty.flat[: -1 : len(penalty) + 1] += alpha
    solution = np.empty((len(targets), F.shape[1]))
    for rows, is_known in by_gaps(targets):
        if not is_known.any():
            raise InputError("y has a signal without any known value. Give it some, or drop it.")
        known = F.compress(is_known, axis=0)
        right = targets[rows].compress(is_known, axis=1) @ known
        solution[rows] = _solved(known.T @ known + penalty, right.T).T
    weights, offsets = solution[:, :-1], solution[:, -1] - solution[:, :-1] @ centre
    names = None if table.is_single else table.samples
    return RidgeFit(
        Layout(layout.is_single, labels=names, samples=layout.samples).signals(weights),
        float(offsets[0]) if layout.is_single else offsets,
        layout.signals(solution @ F.T),
    )


def _solved(matrix: Array, right: Array) -> Array:
    """Solve a semidefinite system, by least squares if it is nearly singular."""
    from scipy.linalg.lapack import dposv

    root, solution, failed = dposv(matrix, right)
    sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))[:, None]
    if failed or (root.diagonal() < 1e-5 * sizes.T).any():
        return np.linalg.lstsq(matrix / sizes / sizes.T, right / sizes)[0] / sizes
    return solution
