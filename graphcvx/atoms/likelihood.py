"""The Gaussian likelihood, of all nodes or with some of them hidden."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..algebra.program import Term
from ..algebra.spectral import LogDetLoss, SemidefiniteTrace
from ..algebra.views import Combination, Symmetric
from ..data.labels import PerNode
from ..data.sample import Sample, read_sample
from .base import Objective, Terms
from .graph import GraphSpace
from .latex import symbol


class GaussianLikelihood(Objective):
    r"""The Gaussian loss :math:`\operatorname{tr}(C \Theta) - \log\det \Theta`.

    The set defines the precision :math:`\Theta`, so the problem needs ``PrecisionSet`` or
    ``LaplacianSet``. For a combinatorial Laplacian the determinant is that of
    :math:`L + 11^T/n`. Pass the data ``X`` or its ``covariance``. From data, C is centred and
    divided by the sample count; with gaps it is estimated pairwise and made definite.
    The loss is per sample, so ``n_samples`` does not change it.
    """

    formula = "tr(C S) - log det S"
    latex = r"\operatorname{tr}(C S) - \log\det S"

    def __init__(
        self,
        X: Any = None,
        *,
        covariance: Any = None,
        n_samples: int | None = None,
        nodes: str = "columns",
    ) -> None:
        sample = X if isinstance(X, Sample) else read_sample(X, covariance, n_samples, nodes)
        self.covariance, self.n_samples = sample.covariance, sample.n_samples
        #: Each node's mean, if known; and what its data was divided by, if anything.
        self._mean = sample.mean
        self._unit: PerNode | None = None

    def standardized(self, deviations: PerNode) -> Self:
        """Return the likelihood of the data over ``deviations``."""
        scaled = copy(self)
        values = self.covariance.values / np.outer(deviations.values, deviations.values)
        scaled.covariance, scaled._unit = replace(self.covariance, values=values), deviations
        return scaled

    def terms(self, graph: GraphSpace) -> Terms:
        precision = graph.precision(self)
        loss = LogDetLoss(graph.nodes.align(self.covariance), precision == graph.laplacian)
        return [Term(loss, precision)]


class LatentLikelihood(GaussianLikelihood):
    """The loss of the precision S - R, plus the trace of R, the hidden nodes' effect."""

    formula = "tr(C (S - R)) - log det (S - R) + beta tr R, R semidefinite"
    beta = 0.0
    #: Whether the trace is that of R for the standardized data.
    _is_standardized = False

    @property
    def latex(self) -> str:  # type: ignore[override]
        return (
            r"\operatorname{tr}(C (S - R)) - \log\det (S - R) + "
            rf"{symbol(self.beta)} \operatorname{{tr}} R, \quad R \succeq 0"
        )

    def terms(self, graph: GraphSpace) -> Terms:
        C = graph.nodes.align(self.covariance)
        hidden, variances = Symmetric(graph.new_block("low_rank", C.size)), np.diag(C)
        costs = self.beta * (variances if self._is_standardized else np.ones(len(C)))
        observed = Combination(((1.0, graph.precision(self)), (-1.0, hidden)))
        return [
            Term(LogDetLoss(C), observed),
            Term(SemidefiniteTrace(costs, 1 / variances), hidden),
        ]
