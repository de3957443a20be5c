"""A graph over data points, for clustering, embedding and learning from few labels."""

from __future__ import annotations

from math import ceil
from typing import Any

from ...atoms.base import Deferred
from ...atoms.objectives import LogDegree, SquaredFrobenius
from ...atoms.points import LocalSmoothness, WeightCap
from ...data.numbers import count, mean_degree, number
from ...data.signals import read_signals
from ...errors import InputError
from ...model.problem import Problem
from ...tuning.degree import ThetaForDegree, ThetaUnderCap
from ..settings import at_most_one, recipe

# A spanning tree alone has a mean degree of 2, and leaves no room for a smaller k than this.
_LEAST_CONNECTED = 3


@recipe
def neighbor_graph(
    points: Any,
    k: float | None = None,
    *,
    metric: str = "euclidean",
    search: str = "auto",
    theta: float | None = None,
    connect: int | None = None,
    standardize: bool = False,
) -> Problem:
    r"""Learn a nearest-neighbour graph of points that adapts to their local density.

    This is ``log_degree`` on the distances :math:`\|x_i - x_j\|^2 / (s_i s_j)`, where
    :math:`s_i` is the distance to the k-th nearest point. So that near copies form no islands,
    each weight is capped at 1.4 (1 / theta + 0.1) / k, and the minimum spanning forest of the
    k-nearest-neighbour graph costs nothing. The result's ``adjacency`` is a precomputed affinity
    for scikit-learn, and ``attach`` joins new points.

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
    connect : int
        The k of the scales, the cap and the forest: the graph joins whatever the graph of so many
        nearest neighbours joins. With 0 there is no cap or forest, and :math:`s_i^2` is the mean
        squared distance to the 10 nearest distinct points. The default is k, rounded up; it is 0
        if k is under 3, or theta is given.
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
    n = len(signals)
    if theta is None:
        k = mean_degree(min(10, n - 1) if k is None else k, n)
    if connect is None:
        connect = ceil(k) if k is not None and k >= _LEAST_CONNECTED else 0
    elif connect is True:
        raise InputError("connect is a number of neighbours. Leave it out to have k used.")
    if connect := count(int(connect) if connect is False else connect, "connect"):
        connect = params["connect"] = min(connect, n - 1)
    scale: Deferred | float
    if k is None:
        scale = params["theta"] = number(theta, "theta", least=0)
    else:
        scale = Deferred("theta", (ThetaUnderCap if connect else ThetaForDegree)(k))
    smoothness = LocalSmoothness(signals, metric, search, connect)
    objective = 2 * smoothness * scale + LogDegree() + SquaredFrobenius() / 2
    return Problem(objective, [WeightCap(connect)] if connect else []).reporting(**params)
