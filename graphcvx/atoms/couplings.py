"""Penalties that make the graphs of a ``JointProblem`` alike."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from ..algebra.functions import ColumnNorms, SumSquares
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.views import LeftProduct, StackedEdges
from ..data.numbers import choice
from .base import Additive, Atom, Terms


class Coupling(Atom, Additive, ABC):
    """Base of the couplings."""

    @abstractmethod
    def terms(self, n_graphs: int) -> Terms:
        """Lower to functions of the weights of all the graphs."""


class _OfDifferences(Coupling):
    def __init__(self, pairs: str = "all") -> None:
        self.pairs = choice(pairs, "pairs", ("all", "consecutive"))

    def _differences(self, n_graphs: int) -> LeftProduct:
        first, second = np.triu_indices(n_graphs, 1)
        if self.pairs == "consecutive":
            first, second = np.arange(n_graphs - 1), np.arange(1, n_graphs)
        identity = sparse.eye_array(n_graphs, format="csr")
        return LeftProduct(identity[second] - identity[first], StackedEdges())


class SquaredCoupling(_OfDifferences):
    r""":math:`\sum \|W_s - W_t\|_F^2` over ``"all"`` pairs s < t or ``"consecutive"`` ones.

    It suits graphs that drift.
    """

    formula = "sum_st ||W_s - W_t||_F^2"

    def terms(self, n_graphs: int) -> Terms:
        return [Term(SumSquares(), self._differences(n_graphs), 2.0)] if n_graphs > 1 else []


class FusedCoupling(_OfDifferences):
    r""":math:`\sum \|W_s - W_t\|_1` over ``"all"`` pairs s < t or ``"consecutive"`` ones.

    It suits graphs that differ in a few edges.
    """

    formula = "sum_st ||W_s - W_t||_1"

    def terms(self, n_graphs: int) -> Terms:
        return [Term(Separable(absolute=2.0), self._differences(n_graphs))] if n_graphs > 1 else []


class GroupCoupling(Coupling):
    r""":math:`\sum_{i \ne j} \|(W_{1,ij}, W_{2,ij}, \dots)\|_2`: shared edges, any weights."""

    formula = "sum_ij sqrt(sum_t W_t,ij^2)"

    def terms(self, n_graphs: int) -> Terms:
        return [Term(ColumnNorms(), StackedEdges(), 2.0)]
