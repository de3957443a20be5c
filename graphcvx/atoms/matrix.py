"""Atoms that depend on the whole matrix: reconstruction and connectivity."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..algebra.functions import Shortfall, SumSquares
from ..algebra.matrix_functions import laplacian_factor
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.spectral import MinimumConnectivity, NegativeConnectivity
from ..algebra.views import LaplacianProduct
from ..data.labels import PerNode
from ..data.numbers import number
from ..data.signals import Signals, read_signals
from ..heuristics.copies import Copies, CopyCaps
from .base import Constraint, Objective, Terms, computed
from .constraints import DegreeBounds
from .graph import GraphSpace
from .latex import symbol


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


class FastMixing(Objective):
    r"""Minus the algebraic connectivity, :math:`-\lambda_2(L)`. Bound the weights as well."""

    formula = "-lambda_2(L)"
    latex = r"-\lambda_2(L)"

    def terms(self, graph: GraphSpace) -> Terms:
        graph.require_non_negative(self)
        return [Term(NegativeConnectivity(), graph.laplacian)]


class AlgebraicConnectivity(Constraint):
    r""":math:`\lambda_2(L) \ge` ``at_least``. Any positive level makes the graph connected."""

    def __init__(self, at_least: float) -> None:
        self.at_least = number(at_least, "at_least", least=0)

    @computed
    def formula(self) -> str:
        return f"lambda_2(L) >= {self.at_least:g}"

    @computed
    def latex(self) -> str:
        return rf"\lambda_2(L) \ge {symbol(self.at_least)}"

    def terms(self, graph: GraphSpace) -> Terms:
        graph.require_non_negative(self)
        return [Term(MinimumConnectivity(self.at_least), graph.laplacian)] if self.at_least else []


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
