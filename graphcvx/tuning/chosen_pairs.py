"""Chooses the edges of covariance selection."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..arrays import Array
from ..atoms.base import Deferred
from ..atoms.constraints import AllowedEdges
from ..data.labels import PerNode
from ..data.statistics import correlations, partial_correlations
from ..model.problem import Problem
from ..model.procedure import Solve
from ..model.search import ChosenOnce, Trials


@dataclass(frozen=True, eq=False)
class LassoEdges(ChosenOnce):
    """The edges that ``lasso``, a graphical lasso, finds among the allowed pairs."""

    lasso: Problem

    def __str__(self) -> str:
        return "the edges of the default graphical lasso"

    def first_guess(self, trials: Trials) -> PerNode:
        graph = trials.search.lowering.graphs[trials.graphs[0]]
        labels, allowed = graph.nodes.labels, graph.support.matrix(np.ones(len(graph.support)))
        mask = AllowedEdges(PerNode(allowed, labels, "mask", square=True))
        found = Solve("auto", trials.budget, None, False)(self.lasso.subject_to(mask))
        is_edge = PerNode(found.adjacency.toarray() != 0, found.nodes, "edges", square=True)
        return replace(is_edge, values=graph.nodes.align(is_edge), labels=labels)


@dataclass(frozen=True, eq=False)
class ChosenEdgeCount(ChosenOnce):
    """The number of edges that ``LassoEdges`` chose, to be reported in ``params``."""

    edges: Deferred

    def __str__(self) -> str:
        return "the number of those edges"

    def first_guess(self, trials: Trials) -> int:
        is_edge = cast(PerNode, trials.search.values[self.edges])
        return int(is_edge.values.sum() // 2)


def pair_strengths(covariance: PerNode, m: int | None) -> Array:
    """Return the absolute partial correlations, for a covariance of ``m`` samples."""
    n = len(covariance)
    if m is None or m >= 3 * n:
        return np.abs(partial_correlations(covariance))
    # With so few samples the inverse is mostly noise, if it exists. A ridge regularises it.
    scaled = correlations(covariance.values)
    ridge = (3 * n / m - 1) / 2 * np.median(np.linalg.eigvalsh(scaled)[-max(m - 1, 1) :])
    return np.abs(partial_correlations(replace(covariance, values=scaled + ridge * np.eye(n))))
