"""Constraints that allow only the pairs that a rule chooses."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..algebra.pairdata import DensePairs
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..data.labels import PerNode
from .base import Constraint, Terms
from .graph import GraphSpace


class StrongestPairs(Constraint):
    """Only the ``n_edges`` pairs of largest ``strength`` can be edges."""

    formula = "W_ij = 0 except on the strongest partial correlations"
    latex = r"W_{ij} = 0 \text{ except on the strongest partial correlations}"

    def __init__(self, strength: PerNode, n_edges: int) -> None:
        self.strength, self.n_edges = strength, n_edges

    def terms(self, graph: GraphSpace) -> Terms:
        rows, cols = graph.support.pairs
        sizes = graph.nodes.align(self.strength)[rows, cols]
        wanted = min(self.n_edges, sizes.size)
        best = np.flatnonzero(
            sizes >= (np.partition(sizes, -wanted)[-wanted] if wanted else np.inf)
        )
        kept = best[np.argsort(-sizes[best], kind="stable")[:wanted]]
        is_edge = np.zeros((len(graph.nodes),) * 2, dtype=bool)
        is_edge[rows[kept], cols[kept]] = True
        return _only(graph, is_edge)


class ChosenPairs(Constraint):
    """Only the ``edges`` that are chosen at ``solve()`` can be edges."""

    formula = "W_ij = 0 except on the edges of the default graphical lasso"
    latex = r"W_{ij} = 0 \text{ except on the edges of the default graphical lasso}"

    def __init__(self, edges: Any, n_edges: Any) -> None:
        self.edges, self.n_edges = edges, n_edges

    def terms(self, graph: GraphSpace) -> Terms:
        return _only(graph, graph.nodes.align(self.edges))


def _only(graph: GraphSpace, is_edge: Any) -> Terms:
    """Hold the weight at 0 wherever ``is_edge`` is false."""
    bound = np.where(is_edge, np.inf, np.zeros((len(graph.nodes),) * 2))
    return [Term(Separable(lower=DensePairs(-bound), upper=DensePairs(bound)), graph.edges)]
