"""The hard and soft graphs of Daitch, Kelner and Spielman (2009)."""

from __future__ import annotations

from typing import Any

from ...algebra.functions import Shortfall
from ...algebra.program import Term
from ...atoms.base import Constraint, Terms
from ...atoms.constraints import DegreeBounds
from ...atoms.graph import GraphSpace
from ...atoms.matrix import Reconstruction
from ...data.numbers import choice, number
from ...errors import InputError
from ...model.problem import Problem
from ..settings import recipe
from .degree_models import if_set, prepared


@recipe
def daitch(
    X: Any,
    kind: str | None = None,
    alpha: float | None = None,
    *,
    standardize: bool = False,
    nodes: str = "columns",
) -> Problem:
    r"""Learn the graph in which each node is nearest to the weighted mean of its neighbours.

    .. math:: \min_{w \ge 0} \|X L\|_F^2, \quad d_i \ge 1 \text{ (hard), or }
        \sum_i \max(0, 1 - d_i)^2 \le \alpha n \text{ (soft)}

    It has no setting for the density. More observations give more edges.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column, without gaps.
    kind : str
        "hard", or "soft", which lets outliers have low degrees. The default is hard, unless alpha
        is given.
    alpha : float
        The soft graph's allowance, between 0 and 1. The default is 0.1.
    standardize : bool
        Give every node mean 0 and variance 1 first.
    nodes : str
        Whether the nodes are the "columns" or the "rows". For a table of points, pass "rows".

    References
    ----------
    Daitch, Kelner and Spielman (2009), Fitting a graph to vector data.
    """
    kind = choice(kind or ("hard" if alpha is None else "soft"), "kind", ("hard", "soft"))
    problem = Problem(Reconstruction(prepared(X, nodes, standardize)))
    problem = problem.reporting(kind=kind, **if_set(standardize=standardize))
    if kind == "hard":
        if alpha is not None:
            raise InputError('alpha belongs to the soft graph: leave it out, or pass kind="soft".')
        return problem.subject_to(DegreeBounds(lower=1.0))
    if (alpha := number(0.1 if alpha is None else alpha, "alpha", above=0)) >= 1:
        raise InputError(f"alpha is {alpha:g}, and from 1 on the empty graph is optimal. Lower it.")
    return problem.subject_to(SoftDegrees(alpha)).reporting(alpha=alpha)


class SoftDegrees(Constraint):
    """The degrees fall short of 1 by a mean square of at most ``alpha``."""

    formula = "sum_i max(0, 1 - d_i)^2 <= alpha n"
    latex = r"\textstyle\sum_i \max(0, 1 - d_i)^2 \le \alpha n"

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def terms(self, graph: GraphSpace) -> Terms:
        return [Term(Shortfall((self.alpha * len(graph.nodes)) ** 0.5), graph.degrees)]
