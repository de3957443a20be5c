"""Penalties that make the graphs of a ``JointProblem`` alike."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..algebra.columns import ColumnNorms, ColumnSquares, ColumnVariation
from ..algebra.program import Term
from ..algebra.views import StackedEdges
from ..data.numbers import choice
from .base import Additive, Atom, Terms, computed


class Coupling(Atom, Additive, ABC):
    """Base of the couplings."""

    @abstractmethod
    def terms(self, n_graphs: int) -> Terms:
        """Lower to functions of the weights of all the graphs."""


class _OfDifferences(Coupling):
    _norm: str

    def __init__(self, pairs: str = "all") -> None:
        self.pairs = choice(pairs, "pairs", ("all", "consecutive"))

    @computed
    def formula(self) -> str:
        return f"sum_st ||W_s - W_t||{self._norm}"

    @computed
    def latex(self) -> str:
        if self.pairs == "all":
            return r"\textstyle\sum_{s \lt t} \|W_s - W_t\|" + self._norm
        return r"\textstyle\sum_t \|W_{t+1} - W_t\|" + self._norm


class SquaredCoupling(_OfDifferences):
    r""":math:`\sum \|W_s - W_t\|_F^2` over ``"all"`` pairs s < t or ``"consecutive"`` ones.

    It suits graphs that drift.
    """

    _norm = "_F^2"

    def terms(self, n_graphs: int) -> Terms:
        squares = ColumnSquares(self.pairs == "consecutive")
        return [Term(squares, StackedEdges(), 2.0)] if n_graphs > 1 else []


class FusedCoupling(_OfDifferences):
    r""":math:`\sum \|W_s - W_t\|_1` over ``"all"`` pairs s < t or ``"consecutive"`` ones.

    It suits graphs that differ in a few edges.
    """

    _norm = "_1"

    def terms(self, n_graphs: int) -> Terms:
        variation = ColumnVariation(self.pairs == "consecutive")
        return [Term(variation, StackedEdges(), 2.0)] if n_graphs > 1 else []


class GroupCoupling(Coupling):
    r""":math:`\sum_{i \ne j} \|(W_{1,ij}, W_{2,ij}, \dots)\|_2`: shared edges, any weights."""

    formula = "sum_ij sqrt(sum_t W_t,ij^2)"
    latex = r"\textstyle\sum_{i \ne j} \sqrt{\sum_t W_{t,ij}^2}"

    def terms(self, n_graphs: int) -> Terms:
        return [Term(ColumnNorms(), StackedEdges(), 2.0)]
