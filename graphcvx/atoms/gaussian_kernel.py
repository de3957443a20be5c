"""The objective whose optimum has Gaussian weights on the nearest neighbours."""

from __future__ import annotations

from typing import Any

from ..algebra.pairdata import SparsePairs
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.support import Support
from ..arrays import Array
from ..data.labels import Nodes
from ..heuristics.nearest_pairs import NearestPairs
from .base import Objective, Terms
from .graph import GraphSpace


class NeighbourDistances(Objective):
    """The kernel's exponents as costs, on the pairs of nearest neighbours alone."""

    formula = "sum_ij W_ij ||x_i - x_j||^2 / width_ij, over nearest neighbours"
    latex = r"\textstyle\sum_{\text{neighbours}} W_{ij} \|x_i - x_j\|^2 / \text{width}_{ij}"

    def __init__(self, neighbours: NearestPairs, sigma: Any) -> None:
        self.data, self.k, self.sigma = neighbours.signals, neighbours.k, sigma
        self._neighbours = neighbours

    def picked_pairs(self, nodes: Nodes, allowed: Support) -> Support:
        return self._pairs(nodes, allowed)[0]

    def terms(self, graph: GraphSpace) -> Terms:
        factor = 2.0 if self.sigma is None else self.sigma**-2
        costs = SparsePairs(*self._pairs(graph.nodes, graph.candidates))
        return [Term(Separable(linear=costs), graph.edges, factor)]

    def _pairs(self, nodes: Nodes, allowed: Support | None) -> tuple[Support, Array]:
        return self._neighbours.among(nodes, allowed).pairs(nodes, self.sigma is None)
