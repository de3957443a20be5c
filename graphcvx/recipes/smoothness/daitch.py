"""The hard and soft graphs of Daitch, Kelner and Spielman (2009)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.functions import Shortfall
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...atoms.base import Constraint, Terms
from ...atoms.constraints import DegreeBounds
from ...atoms.graph import GraphSpace
from ...atoms.matrix import Reconstruction
from ...data.labels import PerNode
from ...data.numbers import choice, number
from ...data.signals import Signals
from ...errors import ConvergenceError, InputError
from ...model.lowering import Lowering
from ...model.problem import Problem
from ...model.result import Result
from ..settings import recipe
from .copies import Copies, CopyCaps
from .degree_models import if_set, prepared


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
    if not merge_copies:
        return Problem(loss, _degrees(alpha)).reporting(**params, merge_copies=False)
    if (copies := Copies.among(loss.data.dense())) is None:
        return Problem(loss, _degrees(alpha)).reporting(**params)
    note = (
        f"{copies.sizes[copies.sizes > 1].sum():,} repeated or nearly repeated points count as "
        f"{np.sum(copies.sizes > 1):,}, and share their edges."
    )
    return WithCopies(loss.data, copies, alpha).reporting(**params).noting(note)


def _degrees(alpha: float | None) -> Constraint:
    return DegreeBounds(lower=1.0) if alpha is None else SoftDegrees(alpha)


class WithCopies(Problem):
    """The graph of the distinct points, whose copies then share its edges.

    Added atoms and couplings may tell copies apart. They get a problem on all the nodes, in which
    copies cannot take their whole degrees from each other.
    """

    def __init__(self, signals: Signals, copies: Copies, alpha: float | None) -> None:
        merged = copies.merged(signals)
        alike = replace(signals, values=merged.values[copies.group])
        # Copies have a floor of their own, so they must not add to the others' allowance.
        share = np.mean(1.0 / copies.sizes[copies.group] ** 2)
        limits = [_degrees(alpha and float(alpha * share)), SharedDegrees(signals, copies, alpha)]
        super().__init__(Reconstruction(alike), limits)
        self._distinct = Problem(Reconstruction(merged), _degrees(alpha))
        self._copies, self._unextended = copies, self._statement

    def _lower(self) -> Lowering:
        return self._distinct._lower() if self._statement is self._unextended else super()._lower()

    def solve(self, *args: Any, **settings: Any) -> Result:
        try:
            return self._on_all_nodes(super().solve(*args, **settings))
        except ConvergenceError as error:
            error.result = error.result and self._on_all_nodes(error.result)
            raise

    def _on_all_nodes(self, result: Result) -> Result:
        if self._statement is not self._unextended:
            return result
        adjacency = self._copies.shared(result.adjacency)
        return replace(result, _adjacency=adjacency, nodes=self.nodes, _multipliers={})


class SharedDegrees(Constraint):
    """Each of c copies takes at least 1 / c of a usual degree from other points."""

    formula = "W_ij <= 1 / c and d_i >= 1 - sqrt(alpha) / c among c copies"
    latex = r"W_{ij} \le 1 / c,\ d_i \ge 1 - \sqrt{\alpha} / c \text{ among } c \text{ copies}"

    def __init__(self, signals: Signals, copies: Copies, alpha: float | None) -> None:
        self._group = PerNode(copies.group, signals.labels, "copies")
        self._slack = (alpha or 0.0) ** 0.5

    def terms(self, graph: GraphSpace) -> Terms:
        group = graph.nodes.align(self._group)
        sizes = np.bincount(group)[group]
        floors = Separable(lower=np.where(sizes > 1, 1 - self._slack / sizes, -np.inf))
        return [Term(Separable(upper=CopyCaps(group)), graph.edges), Term(floors, graph.degrees)]


class SoftDegrees(Constraint):
    """The degrees fall short of 1 by a mean square of at most ``alpha``."""

    formula = "sum_i max(0, 1 - d_i)^2 <= alpha n"
    latex = r"\textstyle\sum_i \max(0, 1 - d_i)^2 \le \alpha n"

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def terms(self, graph: GraphSpace) -> Terms:
        return [Term(Shortfall((self.alpha * len(graph.nodes)) ** 0.5), graph.degrees)]
