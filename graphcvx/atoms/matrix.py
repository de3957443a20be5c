"""Atoms that depend on the whole matrix: likelihood, reconstruction and connectivity."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.functions import SumSquares
from ..algebra.program import Term
from ..algebra.spectral import LogDetLoss, MinimumConnectivity, NegativeConnectivity
from ..algebra.views import LeftProduct
from ..data import statistics
from ..data.numbers import count, number
from ..data.signals import read_signals
from .base import Constraint, Objective, Terms
from .graph import GraphSpace


class GaussianLikelihood(Objective):
    r"""The Gaussian loss :math:`\operatorname{tr}(C \Theta) - \log\det \Theta`.

    The set defines the precision :math:`\Theta`, so the problem needs ``PrecisionSet`` or
    ``LaplacianSet``. For a combinatorial Laplacian the determinant is that of
    :math:`L + 11^T/n`. Pass the data ``X`` or its ``covariance``. From data, C is centred and
    divided by the sample count; with gaps it is estimated pairwise and made definite.
    The loss is per sample, so ``n_samples`` does not change it.
    """

    formula = "tr(C S) - log det S"

    def __init__(
        self,
        X: Any = None,
        *,
        covariance: Any = None,
        n_samples: int | None = None,
        nodes: str = "columns",
    ) -> None:
        self.n_samples = None if n_samples is None else count(n_samples, "n_samples", 1)
        if statistics.only_one(X=X, covariance=covariance) == "X":
            self.covariance = statistics.sample_covariance(read_signals(X, nodes))
        else:
            self.covariance = statistics.read_covariance(covariance)

    def terms(self, graph: GraphSpace) -> Terms:
        precision = graph.precision(self)
        loss = LogDetLoss(graph.nodes.align(self.covariance), precision == graph.laplacian)
        return [Term(loss, precision)]


class Reconstruction(Objective):
    r"""How far each node is from the weighted mean of its neighbours: :math:`\|X L\|_F^2`.

    This is the loss of Daitch, Kelner and Spielman (2009). ``X`` cannot have gaps.
    """

    formula = "||X L||_F^2"

    def __init__(self, X: Any, *, nodes: str = "columns") -> None:
        self.data = read_signals(X, nodes)
        if self.data.has_gaps:
            gaps = np.isnan(self.data.values).any(axis=1)
            self.data.refuse(gaps, "gaps", "Reconstruction needs complete data: fill or drop them.")

    def terms(self, graph: GraphSpace) -> Terms:
        points = graph.nodes.align(replace(self.data, values=self.data.dense()))
        # L removes offsets, and only X'X matters, so a tall X can be replaced by its factor R.
        X = (points - points.mean(axis=0)).T
        X = np.linalg.qr(X, mode="r") if len(X) > len(points) else X
        return [Term(SumSquares(), LeftProduct(X, graph.laplacian))]


class FastMixing(Objective):
    r"""Minus the algebraic connectivity, :math:`-\lambda_2(L)`. Bound the weights as well."""

    formula = "-lambda_2(L)"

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

    def terms(self, graph: GraphSpace) -> Terms:
        graph.require_non_negative(self)
        return [Term(MinimumConnectivity(self.at_least), graph.laplacian)] if self.at_least else []
