"""What the graphical models share: reading the data, and a penalty that is given or chosen."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...atoms.base import Deferred, Sum
from ...atoms.likelihood import GaussianLikelihood
from ...atoms.objectives import L1Sparsity
from ...data.labels import Nodes, PerNode
from ...data.numbers import number
from ...errors import InputError
from .criterion import GraphBic, PairWeights


class StandardizedSparsity(L1Sparsity):
    """``L1Sparsity`` of the weights that the standardized data would have."""

    def __init__(self, weights: Any, deviations: PerNode) -> None:
        super().__init__(weights)
        self._deviations = deviations

    @property
    def formula(self) -> str:  # type: ignore[override]
        return super().formula + " sd_i sd_j"

    @property
    def latex(self) -> str:  # type: ignore[override]
        return super().latex + r"\, \sigma_i \sigma_j"

    def pair_weights(self, nodes: Nodes) -> Any:
        deviations = nodes.align(self._deviations)
        matrix = L1Sparsity(self.weights).matrix(nodes) * np.outer(deviations, deviations)
        return PerNode(matrix, nodes.labels, "weights", square=True)


def deviations(likelihood: GaussianLikelihood) -> PerNode:
    """Return each node's standard deviation, refusing constant nodes."""
    covariance = likelihood.covariance
    values = np.sqrt(np.diag(covariance.values))
    if not values.all():
        label = covariance.label(values.argmin())
        raise InputError(f"Column {label!r} is constant, so the model has no optimum. Drop it.")
    return replace(covariance, values=values, square=False)


def sample_count(likelihood: GaussianLikelihood, purpose: str) -> int:
    if likelihood.n_samples is None:
        raise InputError(f"With covariance=, pass n_samples= too: it is needed {purpose}.")
    return likelihood.n_samples


def penalty(
    name: str,
    value: float | None,
    weights: Any,
    scales: PerNode | None,
    shape: tuple[int | None, int],
    pilot: float,
) -> tuple[Sum, dict[str, Any]]:
    """Return ``value * L1Sparsity(weights)`` and its params; a value of None is chosen by BIC.

    ``shape`` holds the counts of samples and nodes. The pilot fit's penalty is ``pilot`` times
    the noise level of a correlation.
    """
    params: dict[str, Any] = {} if weights is None else {"weights": weights}
    factor: Deferred | float
    if value is not None:
        factor = params[name] = number(value, name, least=0)
    elif (m := shape[0]) is None:
        raise InputError(f"With covariance=, pass {name}=, or n_samples= to have it chosen.")
    else:
        noise = np.sqrt(np.log(shape[1]) / m)
        # With adaptive weights, an edge stays if its z-score cubed is about 2 m times the penalty.
        start = 5 / m if weights is None else 2 * pilot * noise
        factor = Deferred(name, GraphBic(m, float(start)))
        if weights is None:
            weights = Deferred("weights", PairWeights(factor, pilot * noise, scales, m))
    atom = L1Sparsity(weights) if scales is None else StandardizedSparsity(weights, scales)
    return atom * factor, params
