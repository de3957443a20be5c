"""Spectral templates (Segarra et al., 2017): atoms that give the shift known eigenvectors."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

import numpy as np

from ..algebra.functions import Ball, SumSquares
from ..algebra.orderings import NegativeMinimum, Rising
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.template_views import (
    CommutatorEntries,
    RayleighQuotients,
    SpectrumResidual,
    TemplateResidual,
)
from ..algebra.views import Entries
from ..arrays import Array
from ..data.graphs import read_templates
from ..data.labels import PerNode
from ..data.numbers import choice, count, number, numeric
from ..data.statistics import read_covariance
from ..errors import InputError
from .base import Constraint, Deferred, GraphAtom, Objective, Terms, computed
from .graph import GraphSpace
from .latex import symbol

_RESIDUAL = r"\|S V - V \operatorname{diag}(\lambda)\|"
_NORMS = {"fro": "_F", "max": r"_{\max}", "spectral": "_2"}


class _Templates(GraphAtom):
    def __init__(self, V: Any, weights: Any = None, null: int | None = None) -> None:
        self.templates = read_templates(V)
        k = self.templates.values.shape[1]
        self.weights = None if weights is None else _checked_weights(weights, k)
        self.null = None if null is None else count(null, "null", 0, k - 1)

    def _terms(self, graph: GraphSpace, function: Any, rotation_matters: bool = False) -> Terms:
        V = graph.nodes.align(self.templates)
        n, k = V.shape
        eigenvalues = graph.new_block("eigenvalues", k)
        if n == k and self.weights is None and not rotation_matters:
            terms = [Term(function, SpectrumResidual(V, graph.shift, eigenvalues))]
        else:
            terms = [Term(function, TemplateResidual(V, self.weights, graph.shift, eigenvalues))]
        if self.null is not None:
            bound = np.where(np.arange(k) == self.null, 0.0, np.inf)
            terms.append(Term(Separable(lower=-bound, upper=bound), Entries(eigenvalues)))
        return terms


class _Bound(Constraint):
    tolerance: Any

    def within(self, tolerance: Any) -> Self:
        """Return this constraint at another tolerance."""
        bound = copy(self)
        bound.tolerance = _checked_tolerance(tolerance)
        return bound


class SpectralTemplate(_Templates, _Bound):
    r"""The columns of V are eigenvectors of the shift S, up to a tolerance.

    .. math:: \min_\lambda \|S V - V \operatorname{diag}(\lambda)\| \le \text{tolerance}

    The :math:`\lambda` found comes back as ``variables["eigenvalues"]``.

    Parameters
    ----------
    V : array or DataFrame
        One row per node and orthonormal columns; there may be fewer columns than nodes.
    tolerance : float
    weights : square array, optional
        Multiplies the entries of :math:`V^T S V - \operatorname{diag}(\lambda)` in the residual.
    norm : {"fro", "max", "spectral"}
    null : int, optional
        The position of a column whose eigenvalue is 0, as one of a Laplacian's is.
    """

    def __init__(
        self,
        V: Any,
        tolerance: Any = 0.0,
        weights: Any = None,
        norm: str = "fro",
        null: int | None = None,
    ) -> None:
        super().__init__(V, weights, null)
        self.tolerance = _checked_tolerance(tolerance)
        self.norm = choice(norm, "norm", _NORMS)

    @computed
    def formula(self) -> str:
        return f"||S V - V diag(lambda)||_{self.norm} <= {self.tolerance}"

    @computed
    def latex(self) -> str:
        return rf"{_RESIDUAL}{_NORMS[self.norm]} \le {symbol(self.tolerance)}"

    def terms(self, graph: GraphSpace) -> Terms:
        ball = Ball(self.tolerance, self.norm)
        return self._terms(graph, ball, self.norm != "fro" and self.tolerance > 0)

    def distance(self) -> Objective:
        """Return the squared Frobenius norm of this residual, as an objective."""
        return TemplateDistance(self.templates, self.weights, self.null)


class TemplateDistance(_Templates, Objective):
    r""":math:`\min_\lambda \|S V - V \operatorname{diag}(\lambda)\|_F^2`.

    ``V``, ``weights`` and ``null`` are as in ``SpectralTemplate``.
    """

    formula = "||S V - V diag(lambda)||_F^2"
    latex = f"{_RESIDUAL}_F^2"

    def terms(self, graph: GraphSpace) -> Terms:
        return self._terms(graph, SumSquares())


class Commutator(Objective):
    r""":math:`\|C S - S C\|_F^2`, which is 0 when S shares the eigenvectors of the covariance."""

    formula = "||C S - S C||_F^2"
    latex = r"\|C S - S C\|_F^2"

    def __init__(self, covariance: Any) -> None:
        self.covariance = _read_covariance(covariance)

    def terms(self, graph: GraphSpace) -> Terms:
        entries = CommutatorEntries(graph.nodes.align(self.covariance), graph.shift)
        return [Term(SumSquares(), entries)]


class CommutatorBound(_Bound):
    r""":math:`\|C S - S C\|_F \le` ``tolerance``, which has the unit of the covariance C."""

    def __init__(self, covariance: Any, tolerance: Any = 0.0) -> None:
        self.covariance = _read_covariance(covariance)
        self.tolerance = _checked_tolerance(tolerance)

    @computed
    def formula(self) -> str:
        return f"||C S - S C||_F <= {self.tolerance}"

    @computed
    def latex(self) -> str:
        return rf"\|C S - S C\|_F \le {symbol(self.tolerance)}"

    def terms(self, graph: GraphSpace) -> Terms:
        entries = CommutatorEntries(graph.nodes.align(self.covariance), graph.shift)
        return [Term(Ball(self.tolerance), entries)]


class EigenvalueOrder(Constraint):
    r"""The templates' eigenvalues rise from column to column.

    .. math:: v_{k + \text{lag}}^T S v_{k + \text{lag}} \ge v_k^T S v_k + \text{gap}

    Under a low-pass filter a Laplacian's eigenvalues rise as the covariance's fall. A ``lag``
    above 1 lets noise swap neighbours.
    """

    def __init__(self, V: Any, gap: float = 0.0, lag: int = 1) -> None:
        self.templates = read_templates(V)
        self.gap = number(gap, "gap", least=0)
        self.lag = count(lag, "lag", 1, self.templates.values.shape[1] - 1)

    @computed
    def formula(self) -> str:
        return f"lambda_(k+{self.lag}) >= lambda_k + {self.gap:g}"

    @computed
    def latex(self) -> str:
        return rf"\lambda_{{k+{self.lag}}} \ge \lambda_k + {symbol(self.gap)}"

    def terms(self, graph: GraphSpace) -> Terms:
        spectrum = RayleighQuotients(graph.nodes.align(self.templates), graph.shift)
        return [Term(Rising(self.gap, self.lag), spectrum)]


class TemplateMixing(Objective):
    r""":math:`-\min_k v_k^T S v_k`: minus the smallest eigenvalue among the columns of V.

    Given all of a Laplacian's eigenvectors but its null one, this is :math:`-\lambda_2(S)`.
    """

    formula = "-min_k v_k' S v_k"
    latex = r"-\min_k v_k^T S v_k"

    def __init__(self, V: Any) -> None:
        self.templates = read_templates(V)

    def terms(self, graph: GraphSpace) -> Terms:
        spectrum = RayleighQuotients(graph.nodes.align(self.templates), graph.shift)
        return [Term(NegativeMinimum(), spectrum)]


def _read_covariance(covariance: Any) -> PerNode:
    return covariance if isinstance(covariance, PerNode) else read_covariance(covariance)


def _checked_tolerance(tolerance: Any) -> Any:
    return tolerance if isinstance(tolerance, Deferred) else number(tolerance, "tolerance", least=0)


def _checked_weights(weights: Any, k: int) -> Array:
    values = numeric(weights, "weights").astype(float)
    if values.shape not in ((), (k, k)) or not np.all(np.isfinite(values) & (values >= 0)):
        raise InputError(
            f"weights must be non-negative and finite, one for each entry of V'SV ({k}x{k})."
        )
    return np.broadcast_to(values, (k, k))
