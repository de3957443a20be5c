"""Atoms that tie the shift matrix to known eigenvectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..algebra.functions import Ball, SumSquares
from ..algebra.program import Term
from ..algebra.support import Array
from ..algebra.template_views import CommutatorEntries, SpectrumResidual, TemplateResidual
from ..algebra.views import View
from ..data.graphs import read_node_table
from ..data.labels import PerNode, Role
from ..data.numbers import choice, number, numeric
from ..data.statistics import read_covariance
from ..errors import InputError
from .base import Constraint, Deferred, GraphAtom, Objective, Terms
from .graph import GraphSpace


class _Templates(GraphAtom):
    def __init__(self, V: Any, weights: Any = None) -> None:
        self.templates = V if isinstance(V, PerNode) else read_node_table(V, "V", Role.DATA)
        k = self.templates.values.shape[1]
        error = np.abs(self.templates.values.T @ self.templates.values - np.eye(k)).max()
        if error > 1e-5:
            raise InputError(
                f"The columns of V must be orthonormal, but V'V differs from I by {error:.2g}. "
                "Use the eigenvectors from numpy.linalg.eigh, or numpy.linalg.qr(V).Q."
            )
        self.weights = None if weights is None else _checked_weights(weights, k)

    def _residual(self, graph: GraphSpace, rotation_matters: bool = False) -> View:
        V = graph.nodes.align(self.templates)
        eigenvalues = graph.new_block("eigenvalues", V.shape[1])
        if V.shape[0] == V.shape[1] and self.weights is None and not rotation_matters:
            return SpectrumResidual(V, graph.shift, eigenvalues)
        return TemplateResidual(V, self.weights, graph.shift, eigenvalues)


class SpectralTemplate(_Templates, Constraint):
    r"""The columns of V are eigenvectors of the shift S, up to a tolerance.

    .. math:: \min_\lambda \|S V - V \operatorname{diag}(\lambda)\| \le \text{tolerance}

    The :math:`\lambda` found comes back as ``variables["eigenvalues"]``.

    Parameters
    ----------
    V : array or DataFrame
        One row per node and orthonormal columns; there may be fewer columns than nodes.
    tolerance : float
    weights : square array, optional
        Multiplies the entries of :math:`V^T S V` in the residual.
    norm : {"fro", "max", "spectral"}
    """

    def __init__(
        self, V: Any, tolerance: Any = 0.0, weights: Any = None, norm: str = "fro"
    ) -> None:
        super().__init__(V, weights)
        deferred = isinstance(tolerance, Deferred)
        self.tolerance = tolerance if deferred else number(tolerance, "tolerance", least=0)
        self.norm = choice(norm, "norm", ("fro", "max", "spectral"))

    @property
    def formula(self) -> str:  # type: ignore[override]
        return f"||S V - V diag(lambda)||_{self.norm} <= {self.tolerance}"

    def terms(self, graph: GraphSpace) -> Terms:
        residual = self._residual(graph, self.norm != "fro" and self.tolerance > 0)
        return [Term(Ball(self.tolerance, self.norm), residual)]


class TemplateDistance(_Templates, Objective):
    r""":math:`\min_\lambda \|S V - V \operatorname{diag}(\lambda)\|_F^2`.

    ``V`` and ``weights`` are as in ``SpectralTemplate``.
    """

    formula = "||S V - V diag(lambda)||_F^2"

    def terms(self, graph: GraphSpace) -> Terms:
        return [Term(SumSquares(), self._residual(graph))]


class Commutator(Objective):
    r""":math:`\|C S - S C\|_F^2`, which is 0 when S shares the eigenvectors of the covariance."""

    formula = "||C S - S C||_F^2"

    def __init__(self, covariance: Any) -> None:
        self.covariance = read_covariance(covariance)

    def terms(self, graph: GraphSpace) -> Terms:
        upper_half = CommutatorEntries(graph.nodes.align(self.covariance), graph.shift)
        return [Term(SumSquares(), upper_half, 2.0)]


def _checked_weights(weights: Any, k: int) -> Array:
    values = numeric(weights, "weights").astype(float)
    if values.shape not in ((), (k, k)) or not np.all(np.isfinite(values) & (values >= 0)):
        raise InputError(
            f"weights must be non-negative and finite, one for each entry of V'SV ({k}x{k})."
        )
    return np.broadcast_to(values, (k, k))
