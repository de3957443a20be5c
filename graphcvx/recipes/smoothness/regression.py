"""Graph regression: smoothness measured by a power of the Laplacian."""

from __future__ import annotations

from typing import Any

from ...atoms.base import Deferred
from ...atoms.objectives import Smoothness, SquaredFrobenius
from ...atoms.sets import LaplacianSet
from ...atoms.spectral_smoothness import PowerSmoothness
from ...data.numbers import choice, mean_degree, number
from ...data.signals import read_signals
from ...model.drivers import LocalDescent
from ...model.problem import Problem
from ...model.procedure import Procedure
from ...tuning.smoothness import BetaForDegree, BetaForPower
from ..settings import recipe
from .degree_models import at_most_one, if_set, prepared

_LARGEST_POWER = 16


@recipe
def graph_regression(
    X: Any,
    s: float = 1.5,
    beta: float | None = None,
    *,
    k: float | None = None,
    penalty: str = "adjacency",
    standardize: bool = False,
    nodes: str = "columns",
) -> Problem | Procedure:
    r"""Learn a graph on which the data is smooth, as measured by a power of the Laplacian.

    .. math:: \min_L \; \operatorname{tr}(X L^s X^T) + \beta \|W\|_F^2 ,
        \quad \operatorname{tr} L = n

    For s from 1 to 2 this is convex. For other powers the answer is a local optimum, reached
    from the uniform graph, and its ``gap`` measures stationarity.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    s : float
        The matrix power. 1 sums the squared differences along edges; 2 asks each node to be the
        weighted mean of its neighbours. A larger one weighs rough patterns more, and cannot
        make as sparse a graph.
    beta : float
        Weight of the squared norm. Larger is denser. This is what k chooses.
    k : float
        Mean number of neighbours, met within 5% unless the model or constraints prevent it.
        The default is 10, or the square root of the number of nodes if that is less.
    penalty : str
        Whose squared norm is penalised: the "adjacency", or the "laplacian", which with s = 1
        is the model of 2015.
    standardize : bool
        Give every node mean 0 and variance 1 first.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Hu, Cheng, Sepulcre, El Fakhri, Lu and Li (2013), A graph theoretical regression model for
    brain connectivity learning of Alzheimer's disease. Hu, Cheng, Sepulcre, Johnson, El Fakhri,
    Lu and Li (2015), A spectral graph regression model for learning brain connectivity of
    Alzheimer's disease.
    """
    at_most_one(k=k, beta=beta)
    signals = prepared(read_signals(X, nodes), nodes, standardize)
    n, s = len(signals), number(s, "s", above=0, most=_LARGEST_POWER)
    choice(penalty, "penalty", ("adjacency", "laplacian"))
    params = {"s": s, "penalty": penalty, **if_set(standardize=standardize)}
    weight: Deferred | float
    if beta is None:
        k = mean_degree(k, n)
        weight = Deferred("beta", BetaForDegree(k, 1.0) if s == 1 else BetaForPower(k))
    else:
        weight = params["beta"] = number(beta, "beta", least=0)
    smoothness = Smoothness(signals) if s == 1 else PowerSmoothness(signals, s)
    smoothness = smoothness.standardizing_couplings(signals) if beta is None else smoothness
    objective = smoothness + weight * SquaredFrobenius(of=penalty)
    problem = Problem(objective, [LaplacianSet(trace=n)]).reporting(**params)
    return problem if 1 <= s <= 2 else LocalDescent(problem)
