"""The polytope of diffusion matrices with given eigenvectors (Pasdeloup et al., 2018)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..algebra.polytope_views import DiffusionExcess
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.space import Block, Point
from ..algebra.views import Entries
from ..arrays import Array
from ..data.labels import Nodes, PerNode
from .base import GraphAtom, Objective, Terms
from .graph import GraphSpace
from .sets import AdjacencySet

_EIGENVALUES = "eigenvalues"


class DiffusionSet(AdjacencySet):
    """Non-negative T = V diag(lambda) V', with lambda_1 = 1. W is T without its diagonal."""

    formula = "T = V diag(lambda) V' >= 0, |lambda| <= 1, lambda_1 = 1, W = offdiag(T)"
    latex = (
        r"T = V \operatorname{diag}(\lambda) V^\top \ge 0,\ |\lambda| \le \lambda_1 = 1,\ "
        r"W = \operatorname{offdiag} T"
    )

    def __init__(self, templates: PerNode) -> None:
        self.templates = templates

    def space(self, nodes: Nodes, atoms: Sequence[GraphAtom], index: int) -> GraphSpace:
        graph = super().space(nodes, atoms, index)
        graph.new_block(_EIGENVALUES, self.templates.values.shape[1])
        return graph

    def terms(self, graph: GraphSpace) -> Terms:
        V, block = graph.nodes.align(self.templates), Block(_EIGENVALUES, graph.index)
        loops = np.where(np.equal(*np.triu_indices(len(V))), np.inf, 0.0)
        least = np.r_[1.0, -np.ones(V.shape[1] - 1)]
        return [
            *super().terms(graph),
            Term(Separable(lower=0.0, upper=loops), DiffusionExcess(V, block)),
            Term(Separable(lower=least, upper=1.0), Entries(block)),
        ]

    def read(self, graph: GraphSpace, point: Point) -> tuple[Array, dict[str, Any]]:
        weights, variables = super().read(graph, point)
        V, W = graph.nodes.align(self.templates), variables["shift"]
        loops = np.maximum(V**2 @ variables[_EIGENVALUES], 0)
        return weights, variables | diffusion_variables(W, loops, V[:, 0])


def diffusion_variables(W: Array, loops: Array, leading: Array) -> dict[str, Array]:
    """Return T, and the graph that it normalises. ``leading`` is the root of the degrees."""
    return {"shift": W + np.diag(loops), "unnormalized": W * np.abs(np.outer(leading, leading))}


class DiffusionTrace(Objective):
    """The sum of the self-loops of a ``DiffusionSet``."""

    formula = "tr T"
    latex = r"\operatorname{tr} T"

    def terms(self, graph: GraphSpace) -> Terms:
        return [Term(Separable(linear=1.0), Entries(Block(_EIGENVALUES, graph.index)))]
