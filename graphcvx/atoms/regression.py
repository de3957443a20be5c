"""Graphs from one regression per node on all the others."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..algebra.directed_views import Coefficients
from ..algebra.losses import LogisticLoss, SquaredLoss
from ..algebra.program import Term
from ..algebra.space import DIAGONAL, Block, Point
from ..algebra.support import Array
from ..data.labels import PerNode
from ..data.numbers import choice
from .base import Objective, Terms
from .graph import GraphSpace
from .sets import GraphSet


class CoefficientSet(GraphSet):
    """W[i, j] is the coefficient of node i in the regression of node j, of either sign.

    The graph keeps the mean of a pair's two, if both ("and") or either ("or") is non-zero.
    """

    _signed = _directed = True

    def __init__(self, rule: str) -> None:
        self.rule = choice(rule, "rule", ("and", "or"))

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"W has a zero diagonal; an edge needs W_ij {self.rule} W_ji to be non-zero"

    def terms(self, graph: GraphSpace) -> Terms:
        return []

    def read(self, graph: GraphSpace, point: Point) -> tuple[Array, dict[str, Any]]:
        forward, backward = (view.apply(point) for view in graph.arcs)
        is_edge = (np.logical_and if self.rule == "and" else np.logical_or)(forward, backward)
        variables = {"coefficients": Coefficients(graph.index).apply(point)}
        if (fields := Block(DIAGONAL, graph.index)) in graph.blocks:
            variables["fields"] = point[fields]
        return is_edge * (forward + backward) / 2, variables


class RegressionLoss(Objective):
    """Half the summed variances of each node's residual."""

    formula = "sum_j ||x_j - X W_j||^2 / 2m"

    def __init__(self, covariance: PerNode) -> None:
        self.covariance = covariance

    def terms(self, graph: GraphSpace) -> Terms:
        return [Term(SquaredLoss(graph.nodes.align(self.covariance)), Coefficients(graph.index))]


class PseudoLikelihood(Objective):
    """The mean logistic loss of each spin given the others, with a free field per node."""

    formula = "sum_j mean log(1 + exp(-2 x_j (b_j + X W_j)))"

    def __init__(self, spins: PerNode) -> None:
        self.spins = spins

    def terms(self, graph: GraphSpace) -> Terms:
        graph.blocks[Block(DIAGONAL, graph.index)] = len(graph.nodes)
        loss = LogisticLoss(graph.nodes.align(self.spins).T)
        return [Term(loss, Coefficients(graph.index, has_diagonal=True))]
