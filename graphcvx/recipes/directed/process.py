"""A directed graph from the way that a time series follows its own past."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algebra.losses import SquaredLoss
from ...atoms.directed import ArcLoss, ProcessSet
from ...atoms.regression import check_size
from ...data.numbers import count
from ...data.series import Moments, Series, check_lags, delayed, read_series
from ...model.problem import Problem
from ...reuse import reusable
from .common import FEWEST_TO_CHOOSE, arc_penalty


def causal_graph_process(
    X: Any,
    order: int = 1,
    alpha: float | None = None,
    *,
    weights: Any = None,
    self_loops: bool = True,
    standardize: bool | None = None,
    center: bool = True,
    nodes: str = "columns",
) -> Problem:
    r"""Learn which nodes drive which others, from consecutive times.

    The model is :math:`x_t = \sum_s x_{t-s} P_s(W) + \text{noise}`, where :math:`P_s` is a
    polynomial of degree s, and :math:`P_1(W) = W`. A free sparse matrix stands in for each:

    .. math:: \min \sum_t \|x_t - \sum_s x_{t-s} W^s\|^2 / 2m
        + \alpha \sum_{s,i,j} c^s_{ij} |W^s_{ij}|

    The graph is the first; its diagonal is each node's effect on itself. ``variables`` holds all
    of them as "lags", with the "intercepts"; ``result.forecast(X, steps=)`` runs them forward.
    ``variables["coefficients"][s - 1, j]`` is the coefficient of the j-th power in :math:`P_s`,
    by least squares given the graph.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix, or a list of them
        One time per row, in order. No lag reaches from one table into the next. Samples with
        gaps are left out or, if they are the majority, used pairwise.
    order : int
        How many steps of the past count.
    alpha : float
        The penalty, as in scikit-learn's Lasso. By default it is chosen by the extended BIC, with
        weights from a pilot fit.
    weights : matrix, or a list with one per lag
        The factors c of the penalty.
    self_loops : bool
        Whether a node may depend on its own last value.
    standardize : bool
        Penalise as if every node had variance 1; effects stay in the data's units. The default is
        to do so only if alpha is chosen.
    center : bool
        Whether each node has an intercept.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Mei and Moura (2017), Signal processing on graphs: causal modeling of unstructured data.
    """
    data, order = read_series(X, nodes, gaps=True), count(order, "order", 1)
    n = len(data.deviations)
    least = FEWEST_TO_CHOOSE if alpha is None else order * n + center if alpha == 0 else 2
    m = check_lags(data, order, "order", least)
    check_size((order + 1) * n, n, m)
    moments = _lagged_moments(data, order, center)
    loss = ArcLoss(
        data.deviations,
        SquaredLoss(moments.covariance, order * n, first_target=order * n),
        "sum_t ||x_t - sum_l x_(t-l) W_l||^2 / 2m",
        r"\tfrac{1}{2m} \textstyle\sum_t \|x_t - \sum_l x_{t-l} W^l\|^2",
    )
    sparsity, params = arc_penalty(
        alpha, weights, standardize, data.deviations, moments.count, order * n
    )
    return Problem(loss + sparsity, [ProcessSet(order, self_loops, moments)]).reporting(
        **params, order=order, self_loops=self_loops, center=center
    )


@reusable
def _lagged_moments(data: Series, order: int, center: bool) -> Moments:
    """Summarise the nodes at each lag, and then at the present."""
    lags = [*range(1, order + 1), 0]
    stacks = [np.vstack([delayed(table, lag, order) for lag in lags]) for table in data.tables]
    return Moments.pooled(stacks, center)
