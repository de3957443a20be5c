"""The default penalty of directed models: an adaptive lasso, set by the extended BIC (EBIC)."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..atoms.base import Deferred, Sum
from ..atoms.directed import ArcSparsity
from ..data.labels import PerNode
from ..data.numbers import number
from ..data.preparation.series import PreparedSeries
from .bic import ArcWeights, ExtendedBic

#: The fewest samples from which a penalty is chosen.
FEWEST_TO_CHOOSE = 10


def arc_penalty(
    alpha: float | None,
    weights: Any,
    standardize: bool | None,
    deviations: PerNode,
    n_rows: float,
    prepared: PreparedSeries,
    n_features: float,
    is_grouped: bool = False,
) -> tuple[Sum, dict[str, Any]]:
    """Return ``alpha * ArcSparsity(weights)`` and its params; an alpha of None is chosen by EBIC.

    The pilot fit that sets the weights has a small penalty. That grows with ``n_features`` per
    sample, since many features can fit the samples by chance.
    """
    is_scaled = alpha is None if standardize is None else bool(standardize)
    scales = deviations if is_scaled else None
    params: dict[str, Any] = {"standardize": is_scaled}
    params |= {} if weights is None else {"weights": weights}
    factor: Deferred | float
    if alpha is not None:
        factor = params["alpha"] = number(alpha, "alpha", least=0)
    else:
        m, n = max(round(n_rows * prepared.efficiency), 2), len(deviations)
        noise = np.sqrt(np.log(n) / m) * (1 if is_scaled else np.median(deviations.values) ** 2)
        start = np.log(m * n) / m / 2 if weights is None else noise
        factor = Deferred("alpha", ExtendedBic(m, float(start)))
        if weights is None:
            pilot = noise * (0.04 + 0.5 * min(n_features / m, 1))
            weights = Deferred(
                "weights", ArcWeights(factor, float(pilot), scales, prepared.is_plausible)
            )
    atom = ArcSparsity(weights, scales, is_grouped)
    return (atom.standardizing_couplings(deviations) if alpha is None else atom) * factor, params
