"""Graphs from a sparse regression of each node on the others."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...atoms.likelihood import GaussianLikelihood
from ...atoms.regression import CoefficientSet, PseudoLikelihood, RegressionLoss
from ...data.signals import read_signals
from ...model.problem import Problem
from ..settings import recipe
from .common import deviations, penalty


@recipe
def neighborhood_lasso(
    X: Any = None,
    alpha: float | None = None,
    *,
    rule: str = "and",
    weights: Any = None,
    standardize: bool | None = None,
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Problem:
    r"""Learn conditional dependence by a lasso of each node on the others.

    .. math:: \min_\beta \|x_j - X_{-j} \beta\|^2 / 2m + \alpha \sum_i c_{ij} |\beta_i|

    An edge's weight is the mean of its two coefficients. ``variables["coefficients"][i, j]`` is
    that of node i in the regression of node j. The result is no precision matrix.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    alpha : float
        The penalty, as in scikit-learn's Lasso. By default it is chosen by the extended BIC, with
        weights from a pilot fit.
    rule : str
        "and" keeps a pair if both regressions do; "or", if either does.
    standardize : bool
        Give every node variance 1 first. The default is to do so only if alpha is chosen.
    weights, nodes, covariance, n_samples
        As in ``graphical_lasso``.

    References
    ----------
    Meinshausen and Bühlmann (2006), High-dimensional graphs and variable selection with the lasso.
    """
    data = GaussianLikelihood(X, covariance=covariance, n_samples=n_samples, nodes=nodes)
    scales, settings = deviations(data), {"rule": rule}
    if alpha is None if standardize is None else standardize:
        data, settings = data.standardized(scales), {**settings, "standardize": True}  # type: ignore[dict-item]
    C = data.covariance
    pilot = 0.5 * float(np.median(np.diag(C.values)))
    sparsity, params = penalty("alpha", alpha, weights, None, (data.n_samples, len(C)), pilot)
    return Problem(RegressionLoss(C) + sparsity, [CoefficientSet(rule)]).reporting(
        **params, **settings
    )


@recipe
def ising(
    X: Any,
    alpha: float | None = None,
    *,
    rule: str = "and",
    weights: Any = None,
    nodes: str = "columns",
) -> Problem:
    r"""Learn the couplings of binary data by a sparse logistic regression per node.

    .. math:: \min_{\theta, b} \operatorname{mean} \log(1 + e^{-2 x_j (b + X_{-j} \theta)})
        + \alpha \sum_i c_{ij} |\theta_i|

    An edge's weight is the mean of its two couplings. ``variables`` holds the "coefficients" and
    the "fields" b.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        Two distinct values and no gaps. The larger is read as +1, the smaller as -1.
    alpha : float
        The penalty. By default it is chosen by the extended BIC, with weights from a pilot fit.
    rule : str
        "and" keeps a pair if both regressions do; "or", if either does.
    weights, nodes
        As in ``graphical_lasso``.

    References
    ----------
    Ravikumar, Wainwright and Lafferty (2010), High-dimensional Ising model selection using
    l1-regularized logistic regression.
    """
    signals = read_signals(X, nodes)
    signals.refuse_gaps("The Ising model")
    values = signals.dense()
    signals.refuse_constant("Its field would be infinite: drop it.")
    is_other = (values > values.min()) & (values < values.max())
    remedy = f"Recode the data to two values, such as {values.min():g} and {values.max():g}."
    signals.refuse(is_other.any(axis=1), "a third value", remedy)
    spins = replace(signals, values=np.where(values > values.min(), 1.0, -1.0))
    sparsity, params = penalty("alpha", alpha, weights, None, (values.shape[1], len(values)), 0.5)
    return Problem(
        PseudoLikelihood(spins) + sparsity, [CoefficientSet(rule, fields=True)]
    ).reporting(**params, rule=rule)
