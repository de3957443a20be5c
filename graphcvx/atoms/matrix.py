"""Atoms that depend on the whole matrix: reconstruction and connectivity."""

from __future__ import annotations

from typing import Any

from ..algebra.functions import SumSquares
from ..algebra.matrix_functions import laplacian_factor
from ..algebra.program import Term
from ..algebra.spectral import MinimumConnectivity, NegativeConnectivity
from ..algebra.views import LaplacianProduct
from ..data.numbers import number
from ..data.signals import read_signals
from .base import Constraint, Objective, Terms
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

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"lambda_2(L) >= {self.at_least:g}"

    @property
    def latex(self) -> str:  # type: ignore[override]
        return rf"\lambda_2(L) \ge {symbol(self.at_least)}"

    def terms(self, graph: GraphSpace) -> Terms:
        graph.require_non_negative(self)
        return [Term(MinimumConnectivity(self.at_least), graph.laplacian)] if self.at_least else []
