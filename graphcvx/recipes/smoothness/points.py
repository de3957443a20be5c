"""A graph over data points, for clustering, embedding and learning from few labels."""

from __future__ import annotations

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from ...algebra.pairdata import extent, extreme, summands
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.views import Degrees, edges, total_weight
from ...atoms.base import AdaptiveConstraint, Deferred
from ...atoms.objectives import LogDegree, Smoothness, SquaredFrobenius
from ...data.numbers import choice, count, number
from ...data.signals import read_signals
from ...errors import InputError
from ...model.problem import Problem
from ...neighbors.connected import ConnectedDistances
from ...neighbors.distances import Distances, LocalDistances
from ...neighbors.points import Points
from ...tuning.degree import ThetaForDegree, ThetaUnderCap
from ..settings import recipe
from .degree_models import at_most_one, mean_degree

# The cap, in mean weights. Uncapped weights on a plane fall evenly from 2 to 0, so a cap near 2
# leaves near copies most of their degree. At 1 the problem is a matching, which is slow to solve.
_CAP = 1.4
# Among tied distances, no theta gives fewer edges than the cap calls for. So it loosens as theta
# grows, and has doubled at this value. Without ties, theta is about 0.5 to 3.
_LOOSE_THETA = 10
# A spanning tree alone has a mean degree of 2, and leaves no room for a smaller k than this.
_LEAST_CONNECTED = 3


class LocalSmoothness(Smoothness):
    """``Smoothness`` with each squared distance divided by the local scales of its two ends."""

    def __init__(self, points: Any, metric: str, search: str, connect: int) -> None:
        super().__init__(points, search=search)
        self.metric, self._connect = choice(metric, "metric", ("euclidean", "cosine")), connect
        if metric == "cosine":
            lengths = Points(points.values, points.has_gaps).lengths()
            points.refuse(lengths == 0, "only zeros", "It has no direction for metric='cosine'.")

    @property
    def formula(self) -> str:  # type: ignore[override]
        pairs = "i<j, off the forest" if self._connect else "i<j"
        return f"sum_{{{pairs}}} W_ij ||x_i - x_j||^2 / (s_i s_j)"

    @property
    def latex(self) -> str:  # type: ignore[override]
        pairs = r"i \lt j" + r",\ \text{off the forest}" * bool(self._connect)
        return rf"\textstyle\sum_{{{pairs}}} W_{{ij}} \|x_i - x_j\|^2 / (s_i s_j)"

    def _distances(self, points: Points) -> Distances:
        if self.metric == "cosine":
            points = replace(points, scales=1 / points.lengths())
        if self._connect:
            return ConnectedDistances.of(points, self._search, self._connect)
        return LocalDistances.of(points, self._search)


class WeightCap(AdaptiveConstraint):
    """No edge carries more than 1.4 (1 + theta / 10) / k of the usual degree.

    That is the degree of a node whose last edge is at a scaled distance of 1. It is 1 / theta,
    unless other atoms change it. The cap gives way to lower bounds.
    """

    def __init__(self, k: int) -> None:
        self.k = k

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"W_ij <= {_CAP / self.k:.3g} (1 + theta / {_LOOSE_THETA}) (the usual degree)"

    @property
    def latex(self) -> str:  # type: ignore[override]
        share = rf"{_CAP / self.k:.3g} (1 + \theta / {_LOOSE_THETA})"
        return rf"W_{{ij}} \le {share} \cdot \text{{the usual degree}}"

    def terms_beside(self, rest: Program, graph: int) -> list[Term]:
        edge, degree, total = (rest.form(view(graph)) for view in (edges, Degrees, total_weight))
        pairs, (constant, tables) = rest.space.supports[graph], summands(edge.linear)
        cost = constant + sum(factor for factor, z in tables if isinstance(z, LocalDistances))
        # At the last edge, the multipliers of the two degrees add up to the cost.
        is_uniform = not any(np.ndim(value) for value in vars(degree).values())
        multipliers = np.full(1 if is_uniform else pairs.n, cost / 2)
        usual = np.median(degree.minimiser(-multipliers))
        usual = np.clip(usual, total.lower / pairs.n, total.upper / pairs.n)
        quadratic = extent(edge.quadratic)[1]
        if not (0 < usual < np.inf and cost > 0 and quadratic > 0):
            return []
        # This is theta itself, in a form that holds when other atoms set the degrees.
        theta = np.sqrt(cost / 2 / usual / quadratic)
        # Under a mask, fewer than k pairs may have to supply a lower bound.
        needed = total.lower / max(2 * len(pairs), 1)
        if degree.has("lower"):
            needed = max(needed, np.max(degree.lower / np.maximum(pairs.node_sums(1.0), 1)))
        cap = _CAP * float(max(usual * (1 + theta / _LOOSE_THETA) / self.k, needed))
        return [Term(Separable(upper=extreme(np.maximum, cap, edge.lower)), edges(graph))]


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
