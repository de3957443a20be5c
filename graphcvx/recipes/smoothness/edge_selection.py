"""Edge selection (Chepuri et al., 2017): unweighted graphs with a given number of edges."""

from __future__ import annotations

from typing import Any

from ...atoms.constraints import EdgeCount
from ...atoms.objectives import Smoothness
from ...atoms.spectral_smoothness import RelaxedSmoothness
from ...data.numbers import choice, count, number
from ...data.signals import read_signals
from ...model.problem import Problem
from ...model.procedure import Procedure
from ...procedures.rounding import AlternatingSelection, Selection
from ..settings import if_set, prepared, recipe


@recipe
def edge_selection(
    X: Any,
    n_edges: int | None = None,
    *,
    method: str = "sorting",
    gamma: float = 1.0,
    n_rounds: int = 50,
    standardize: bool = False,
    nodes: str = "columns",
) -> Procedure:
    r"""Choose a given number of edges, all of weight 1, on which the data is smooth.

    ``"sorting"`` takes the closest pairs. For noisy data, ``"alternation"`` denoises and sorts in
    turn, towards a local optimum of :math:`\|X - Y\|_F^2 + \gamma \operatorname{tr}(Y L Y^T)`,
    and returns Y as ``variables["signals"]``. ``"relaxation"`` lets the weights range over [0, 1],
    returns them as ``variables["relaxed"]``, and keeps the largest. It minimises

    .. math:: \operatorname{tr}(X (I + \gamma L)^{-1} X^T) + \gamma \operatorname{tr}(X L X^T)
        - \|X\|_F^2

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    n_edges : int
        The number of edges. The default gives a node 10 neighbours on average, or the square
        root of the number of nodes if that is less, and takes at most half of the allowed pairs.
    method : str
        "sorting" (the fastest), "alternation" or "relaxation" (usually the most accurate).
    gamma : float
        Strength of the denoising, in the alternation and the relaxation.
    n_rounds : int
        The most rounds of the alternation. They end sooner if the edges repeat.
    standardize : bool
        Give every node mean 0 and variance 1 first.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Chepuri, Liu, Leus and Hero (2017), Learning sparse graphs under smoothness prior.

    Examples
    --------
    >>> edge_selection([[0.0, 1.0, 5.0, 7.0]], n_edges=2).solve().edges()
       source  target  weight
    0       0       1     1.0
    1       2       3     1.0
    """
    raw = read_signals(X, nodes)
    signals, n = prepared(raw, nodes, standardize), len(raw)
    choice(method, "method", ("sorting", "alternation", "relaxation"))
    gamma = number(gamma, "gamma", above=0)
    edge_count = EdgeCount(
        None if n_edges is None else count(n_edges, "n_edges", 1, n * (n - 1) // 2)
    )
    params = {"method": method, **if_set(standardize=standardize)}
    if method == "sorting":
        return Selection(Problem(Smoothness(signals), [edge_count]).reporting(**params))
    params["gamma"] = gamma
    if method == "relaxation":
        return Selection(
            Problem(RelaxedSmoothness(signals, gamma), [edge_count]).reporting(**params)
        )
    problem = Problem(gamma * Smoothness(signals), [edge_count]).reporting(
        **params, n_rounds=n_rounds
    )
    return AlternatingSelection(problem, raw, gamma, n_rounds, joint=False, gamma=gamma)
