"""A graph over data points, for clustering, embedding and learning from few labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...atoms.base import Deferred
from ...atoms.objectives import LogDegree, Smoothness, SquaredFrobenius
from ...data.numbers import choice, number
from ...data.signals import read_signals
from ...model.problem import Problem
from ...neighbors.distances import Distances, LocalDistances
from ...neighbors.points import Points
from ...tuning.degree import ThetaForDegree
from ..settings import recipe
from .degree_models import at_most_one, mean_degree


class LocalSmoothness(Smoothness):
    """``Smoothness`` with each squared distance divided by the local scales of its two ends."""

    formula = "sum_{i<j} W_ij ||x_i - x_j||^2 / (s_i s_j)"
    latex = r"\textstyle\sum_{i \lt j} W_{ij} \|x_i - x_j\|^2 / (s_i s_j)"

    def __init__(self, points: Any, metric: str, search: str) -> None:
        super().__init__(points, search=search)
        self.metric = choice(metric, "metric", ("euclidean", "cosine"))
        if metric == "cosine":
            lengths = Points(points.values, points.has_gaps).lengths()
            points.refuse(lengths == 0, "only zeros", "It has no direction for metric='cosine'.")

    def _distances(self, points: Points) -> Distances:
        if self.metric == "cosine":
            points = replace(points, scales=1 / points.lengths())
        return LocalDistances.of(points, self._search)


@recipe
def neighbor_graph(
    points: Any,
    k: float | None = None,
    *,
    metric: str = "euclidean",
    search: str = "auto",
    theta: float | None = None,
    standardize: bool = False,
) -> Problem:
    r"""Learn a nearest-neighbour graph of points that adapts to their local density.

    This is ``log_degree`` on the distances :math:`\|x_i - x_j\|^2 / (s_i s_j)`, where
    :math:`s_i^2` is the mean squared distance to the 10 nearest distinct points. The result's
    ``adjacency`` is a precomputed affinity for scikit-learn, and ``attach`` joins new points.

    Parameters
    ----------
    points : array, DataFrame or sparse matrix
        One point per row. Unlike in the other recipes, the nodes are the rows.
    k : float
        Mean number of neighbours. The default is 10, or all others among fewer points.
    metric : str
        "euclidean", or "cosine", which gives every point length 1 first.
    search : str
        "exact" proves optimality over all pairs; "approximate" examines only likely neighbours;
        "auto" is exact unless that would take over a minute or so.
    theta : float
        Factor on the scaled distances. Larger is sparser. This is what k chooses.
    standardize : bool
        Give every point mean 0 and variance 1 first, which compares them by correlation.

    References
    ----------
    Kalofolias and Perraudin (2019), Large scale graph learning from smooth signals.
    Zelnik-Manor and Perona (2004), Self-tuning spectral clustering.
    """
    at_most_one(k=k, theta=theta)
    signals = read_signals(points, "rows", "points")
    params: dict[str, Any] = {} if metric == "euclidean" else {"metric": metric}
    if standardize:
        signals, params["standardize"] = signals.standardized(), True
    scale: Deferred | float
    if theta is None:
        n = len(signals)
        scale = Deferred(
            "theta", ThetaForDegree(mean_degree(min(10, n - 1) if k is None else k, n))
        )
    else:
        scale = params["theta"] = number(theta, "theta", least=0)
    smoothness = LocalSmoothness(signals, metric, search)
    return Problem(2 * smoothness * scale + LogDegree() + SquaredFrobenius() / 2).reporting(
        **params
    )
