"""Precision matrices whose edges are all positive: Laplacians and M-matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.views import Entries, SelfLoops
from ...atoms.base import Terms
from ...atoms.graph import GraphSpace
from ...atoms.likelihood import GaussianLikelihood
from ...atoms.sets import GraphSet, LaplacianSet
from ...data.numbers import choice
from ...model.problem import Problem
from ..settings import recipe
from .common import deviations, penalty
from .gaps import around_gaps, read_once
from .precision import scale_free_problem

# Where the diagonal is tied to the degrees, a penalty would make the pilot fit denser.
_PILOT = 0.01


@recipe
def laplacian_mle(
    X: Any = None,
    kind: str = "combinatorial",
    alpha: float | None = None,
    *,
    weights: Any = None,
    standardize: bool | None = None,
    gaps: str = "pairwise",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Any:
    r"""Learn the Laplacian under which Gaussian data is likeliest.

    .. math:: \min_\Theta \operatorname{tr}(C \Theta) - \log\det\Theta
        + \alpha \sum_{i \ne j} c_{ij} W_{ij}

    With equal weights, a larger alpha makes a combinatorial Laplacian denser. For sparsity leave
    alpha out, or wrap the problem in ``Reweighted``.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column.
    kind : str
        "combinatorial", "generalized" or "diagonally_dominant", as in ``LaplacianSet``.
    alpha : float
        The penalty; 0 gives the plain maximum-likelihood estimate. By default it is chosen by the
        extended BIC, with weights from a pilot fit.
    weights : square matrix
        Each pair's share c of the penalty.
    standardize : bool
        Fit as if every node had variance 1. That changes the model unless it is "generalized", so
        only then, and only if alpha is chosen, is it the default.
    gaps : str
        "pairwise" estimates the covariance around gaps; "em" refines it in rounds.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X. The sample count is needed only to choose the penalty.

    References
    ----------
    Egilmez, Pavez and Ortega (2017), Graph learning from data under Laplacian and structural
    constraints.
    """
    choice(kind, "kind", ("combinatorial", "generalized", "diagonally_dominant"))
    X = read_once(X, nodes)
    likelihood = GaussianLikelihood(X, covariance=covariance, n_samples=n_samples)
    if kind == "generalized":
        problem = scale_free_problem(likelihood, alpha, weights, standardize)
    else:
        problem = _in_one_unit(likelihood, "alpha", alpha, weights, bool(standardize))
    return around_gaps(problem.subject_to(LaplacianSet(kind)).reporting(kind=kind), X, gaps)


@recipe
def m_matrix(
    X: Any = None,
    alpha: float | None = None,
    *,
    weights: Any = None,
    standardize: bool | None = None,
    gaps: str = "pairwise",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Any:
    r"""Learn a precision matrix whose partial correlations are all positive.

    This is ``laplacian_mle`` of the "generalized" kind. It has an optimum even at alpha = 0 with
    fewer samples than nodes, unless two nodes are perfectly correlated.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column.
    alpha : float
        The penalty; 0 gives the published estimate. By default it is chosen by the extended BIC.
    weights, standardize, gaps, nodes, covariance, n_samples
        As in ``graphical_lasso``.

    References
    ----------
    Slawski and Hein (2015), Estimation of positive definite M-matrices and structure learning for
    attractive Gaussian Markov random fields.
    """
    X = read_once(X, nodes)
    likelihood = GaussianLikelihood(X, covariance=covariance, n_samples=n_samples)
    problem = scale_free_problem(likelihood, alpha, weights, standardize)
    return around_gaps(problem.subject_to(LaplacianSet("generalized")), X, gaps)


class RidgeLaplacianSet(GraphSet):
    """A combinatorial Laplacian plus a multiple of the identity, which is the variable "ridge"."""

    formula = "S = L + ridge I, W >= 0, ridge >= 0"
    latex = r"S = L + t I, \quad W \ge 0, \quad t \ge 0"
    _diagonal = "free"

    def terms(self, graph: GraphSpace) -> Terms:
        ridge, non_negative = graph.new_block("ridge", 1), Separable(lower=0.0)
        equal_loops = Term(Separable(lower=0.0, upper=0.0), SelfLoops(graph.index, ridge))
        return [Term(non_negative, graph.edges), Term(non_negative, Entries(ridge)), equal_loops]


@recipe
def lake_tenenbaum(
    X: Any = None,
    beta: float | None = None,
    *,
    weights: Any = None,
    standardize: bool = False,
    gaps: str = "pairwise",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Any:
    r"""Learn a Laplacian plus a ridge, as a model of how features spread over things.

    .. math:: \min_{w, t \ge 0} \operatorname{tr}(C (L + tI)) - \log\det(L + tI)
        + \beta \sum_{i \ne j} c_{ij} W_{ij}

    ``variables["ridge"]`` holds t, which is one over the variance of a feature's prior.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column.
    beta : float
        The penalty. By default it is chosen by the extended BIC, with weights from a pilot fit.
    weights, standardize, gaps, nodes, covariance, n_samples
        As in ``laplacian_mle``.

    References
    ----------
    Lake and Tenenbaum (2010), Discovering structure by learning sparse graphs.
    """
    X = read_once(X, nodes)
    likelihood = GaussianLikelihood(X, covariance=covariance, n_samples=n_samples)
    problem = _in_one_unit(likelihood, "beta", beta, weights, standardize)
    return around_gaps(problem.subject_to(RidgeLaplacianSet()), X, gaps)


def _in_one_unit(
    likelihood: GaussianLikelihood, name: str, value: float | None, weights: Any, standardize: bool
) -> Problem:
    """Penalise a model whose nodes must share a unit, so that standardizing changes the data."""
    if standardize or not likelihood.covariance.values.any():  # some node must vary
        likelihood = likelihood.standardized(deviations(likelihood))
    C = likelihood.covariance.values
    variance = float(np.trace(C) / len(C) - C.mean())  # less what is common to all nodes
    sparsity, params = penalty(
        name, value, weights, None, (likelihood.n_samples, len(C)), _PILOT * variance
    )
    return Problem(likelihood + sparsity).reporting(
        **params, **({"standardize": True} if standardize else {})
    )
