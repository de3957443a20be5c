"""The hard and soft graphs of Daitch, Kelner and Spielman (2009)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...atoms.reconstruction import Reconstruction, least_degrees
from ...data.numbers import choice, number
from ...errors import InputError
from ...heuristics.copies import Copies
from ...model.problem import Problem
from ...procedures.copies import WithCopies
from ..settings import if_set, prepared, recipe


@recipe
def daitch(
    X: Any,
    kind: str | None = None,
    alpha: float | None = None,
    *,
    merge_copies: bool = True,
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
    merge_copies : bool
        Count repeated and nearly repeated points as one, whose edges they then share. Otherwise
        they take their degrees from each other at no cost, and may split from the rest.
    standardize : bool
        Give every node mean 0 and variance 1 first.
    nodes : str
        Whether the nodes are the "columns" or the "rows". For a table of points, pass "rows".

    References
    ----------
    Daitch, Kelner and Spielman (2009), Fitting a graph to vector data.
    """
    kind = choice(kind or ("hard" if alpha is None else "soft"), "kind", ("hard", "soft"))
    params: dict[str, Any] = {"kind": kind, **if_set(standardize=standardize)}
    if kind == "hard" and alpha is not None:
        raise InputError('alpha belongs to the soft graph: leave it out, or pass kind="soft".')
    if kind == "soft":
        alpha = params["alpha"] = number(0.1 if alpha is None else alpha, "alpha", above=0)
        if alpha >= 1:
            raise InputError(
                f"alpha is {alpha:g}, and from 1 on the empty graph is optimal. Lower it."
            )
    loss = Reconstruction(prepared(X, nodes, standardize))
    loss = loss.standardizing_couplings(loss.data)
    if not merge_copies:
        return Problem(loss, least_degrees(alpha)).reporting(**params, merge_copies=False)
    if (copies := Copies.among(loss.data.dense())) is None:
        return Problem(loss, least_degrees(alpha)).reporting(**params)
    note = (
        f"{copies.sizes[copies.sizes > 1].sum():,} repeated or nearly repeated points count as "
        f"{np.sum(copies.sizes > 1):,}, and share their edges."
    )
    return WithCopies(loss.data, copies, alpha).reporting(**params).noting(note)
