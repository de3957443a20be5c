"""The loss and the degree constraints of the graphs of Daitch, Kelner and Spielman (2009)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..algebra.functions import Shortfall, SumSquares
from ..algebra.matrix_functions import laplacian_factor
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.views import LaplacianProduct
from ..data.labels import PerNode
from ..data.signals import Signals, read_signals
from ..heuristics.copies import Copies, CopyCaps
from .base import Constraint, Objective, Terms
from .constraints import DegreeBounds
from .graph import GraphSpace


class Reconstruction(Objective):
    r"""How far each node is from the weighted mean of its neighbours: :math:`\|X L\|_F^2`.

    This is the loss of Daitch, Kelner and Spielman (2009). ``X`` cannot have gaps.
    """

    formula = "||X L||_F^2"
    latex = r"\|X L\|_F^2"

    def __init__(self, X: Any, *, nodes: str = "columns") -> None:
        self.data = read_signals(X, nodes)
        self.data.refuse_gaps("Reconstruction")

    def terms(self, graph: GraphSpace) -> Terms:
        X = laplacian_factor(graph.nodes.align(self.data.densified()))
        return [Term(SumSquares(), LaplacianProduct(X, graph.laplacian))]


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


def least_degrees(alpha: float | None) -> Constraint:
    """Return the constraint of the hard graph or, given ``alpha``, of the soft one."""
    return DegreeBounds(lower=1.0) if alpha is None else SoftDegrees(alpha)
