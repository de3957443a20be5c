"""The l1 penalty of the graphical models, which is either given or chosen from the data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...atoms.base import Deferred, Sum
from ...atoms.likelihood import GaussianLikelihood, LatentLikelihood
from ...atoms.objectives import L1Sparsity, StandardizedSparsity
from ...data.labels import PerNode
from ...data.numbers import number
from ...data.sample import Sample
from ...data.statistics import deviations
from ...errors import InputError
from ...model.problem import Problem
from ...tuning.bic import ExtendedBic
from ...tuning.significance import NoiseLevel, SignificanceWeights, noise_level


def penalty(
    name: str,
    value: float | None,
    weights: Any,
    sample: Sample,
    units: Any,
    scales: PerNode | None = None,
    *,
    coupling_units: PerNode | None,
    **pilot: Any,
) -> tuple[Sum, dict[str, Any]]:
    """Return ``value * L1Sparsity(weights)`` and its params. What is None is chosen from the data.

    ``units`` is the penalty that offsets a correlation of 1: a number, or one per pair. With
    ``scales``, the penalty is on standardized weights. ``pilot`` holds the keywords of
    ``SignificanceWeights``, whose first fit sets the weights of the adaptive lasso (Zou, 2006).
    """
    params: dict[str, Any] = {} if weights is None else {"weights": weights}
    factor: Deferred | float
    if value is not None:
        factor = params[name] = number(value, name, least=0)
    elif (m := sample.n_samples) is None:
        raise InputError(f"With covariance=, pass {name}=, or n_samples= to have it chosen.")
    else:
        C = sample.covariance
        level = float(noise_level(len(C), m) * np.mean(units))
        factor = Deferred(name, NoiseLevel(level) if weights is None else ExtendedBic(m, level))
        if weights is None:
            by_pair: tuple[Any, Any] = sample.pair_counts(f"to choose {name}"), units
            counts, units = (replace(C, values=x) if np.ndim(x) else x for x in by_pair)
            rule = SignificanceWeights(factor, C, counts, units, **pilot)
            weights = Deferred("weights", rule)
    atom = L1Sparsity(weights) if scales is None else StandardizedSparsity(weights, scales)
    if value is None and coupling_units is not None:
        atom = atom.standardizing_couplings(coupling_units)
    return atom * factor, params


def scale_free_problem(
    likelihood: GaussianLikelihood,
    sample: Sample,
    alpha: float | None,
    weights: Any,
    standardize: bool | None,
    noise_share: float = 1.0,
) -> Problem:
    """Penalise a model that a change of each node's unit leaves as it is.

    ``noise_share`` is the share of each variance that is left for the edges to explain.
    """
    scales = deviations(sample.covariance)
    is_standardized = alpha is None if standardize is None else standardize
    units: Any = noise_share
    if alpha is None and not is_standardized:
        units = noise_share * np.outer(scales.values, scales.values)
    sparsity, params = penalty(
        "alpha",
        alpha,
        weights,
        sample,
        units,
        scales if is_standardized else None,
        coupling_units=scales,
        explains_correlations=not isinstance(likelihood, LatentLikelihood),
    )
    params |= {"standardize": True} if is_standardized else {}
    return Problem(likelihood + sparsity).reporting(**params)
