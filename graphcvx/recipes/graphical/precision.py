"""Sparse precision matrices whose edges may have either sign."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.pairdata import DensePairs
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.support import Array
from ...atoms.base import Constraint, Deferred, Terms
from ...atoms.constraints import AllowedEdges
from ...atoms.graph import GraphSpace
from ...atoms.likelihood import GaussianLikelihood, LatentLikelihood
from ...atoms.sets import PrecisionSet
from ...data.labels import PerNode
from ...data.numbers import count, number
from ...data.statistics import correlations, partial_correlations
from ...errors import InputError
from ...model.problem import Problem
from ...model.search import Trials
from ..settings import recipe
from .common import deviations, penalty, sample_count
from .criterion import GraphBic
from .gaps import around_gaps, read_once


@recipe
def graphical_lasso(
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
    r"""Learn the graph of conditional dependence of Gaussian data.

    .. math:: \min_{\Theta \succ 0} \operatorname{tr}(C \Theta) - \log\det\Theta
        + \alpha \sum_{i \ne j} c_{ij} |\Theta_{ij}|

    The result's ``adjacency`` holds signed partial correlations, and ``precision`` the estimate.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column.
    alpha : float
        The penalty, as in scikit-learn. By default it is chosen by the extended BIC, with weights
        from a pilot fit.
    weights : square matrix
        Each pair's share c of the penalty.
    standardize : bool
        Penalise as if every node had variance 1. The default is to do so only if alpha is chosen.
    gaps : str
        "pairwise" estimates the covariance around gaps; "em" refines it in rounds.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X. The sample count is needed only to choose the penalty.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008), Sparse inverse covariance estimation with the
    graphical lasso.
    """
    X = read_once(X, nodes)
    likelihood = GaussianLikelihood(X, covariance=covariance, n_samples=n_samples)
    problem = scale_free_problem(likelihood, alpha, weights, standardize)
    return around_gaps(problem.subject_to(PrecisionSet()), X, gaps)


def scale_free_problem(
    likelihood: GaussianLikelihood, alpha: float | None, weights: Any, standardize: bool | None
) -> Problem:
    """Penalise a model that a change of each node's unit leaves as it is."""
    scales, shape = deviations(likelihood), (likelihood.n_samples, len(likelihood.covariance))
    if alpha is None if standardize is None else standardize:
        sparsity, params = penalty("alpha", alpha, weights, scales, shape, 0.5)
        params["standardize"] = True
    else:
        variance = float(np.median(scales.values)) ** 2
        sparsity, params = penalty("alpha", alpha, weights, None, shape, 0.5 * variance)
    return Problem(likelihood + sparsity).reporting(**params)


class _ImpliedPrecisionSet(PrecisionSet):
    """The likelihood of S - R already makes S definite."""

    def terms(self, graph: GraphSpace) -> Terms:
        return []

    def __repr__(self) -> str:
        return "PrecisionSet()"


@recipe
def latent_graphical_lasso(
    X: Any = None,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    standardize: bool | None = None,
    gaps: str = "pairwise",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Any:
    r"""Learn the conditional dependence that remains once a few hidden nodes are accounted for.

    .. math:: \min_{\Theta, R \succeq 0} \operatorname{tr}(C (\Theta - R)) - \log\det(\Theta - R)
        + \alpha \sum_{i \ne j} |\Theta_{ij}| + \beta \operatorname{tr} R

    ``precision`` is that of the observed nodes, the difference. ``adjacency`` holds the partial
    correlations of the sparse part; ``variables`` holds the parts as "shift" and "low_rank".

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column.
    alpha : float
        The penalty on edges. The default is 2 sqrt(log n / m), for n nodes and m samples, times
        the variance that strong factors leave.
    beta : float
        The penalty on hidden nodes. The default is alpha plus 2 sqrt(n / m) times that variance.
    standardize : bool
        Penalise as if every node had variance 1. The default is to do so unless both are given.
    gaps : str
        "pairwise" estimates the covariance around gaps; "em" refines it in rounds.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X. The sample count is needed only for the default penalties.

    References
    ----------
    Chandrasekaran, Parrilo and Willsky (2012), Latent variable graphical model selection via
    convex optimization.
    """
    X = read_once(X, nodes)
    likelihood = LatentLikelihood(X, covariance=covariance, n_samples=n_samples)
    standardize = (alpha is None or beta is None) if standardize is None else standardize
    if alpha is None or beta is None:
        # Noise in a correlation matrix reaches about these sizes, entry by entry and in norm.
        m, n = sample_count(likelihood, "for the default penalties"), len(likelihood.covariance)
        unit = 1.0 if standardize else float(np.median(deviations(likelihood).values)) ** 2
        # Strong factors take variance, and with it noise, from the part that the edges explain.
        values = np.linalg.eigvalsh(correlations(likelihood.covariance.values))
        unit *= max(values[values < 3 * (1 + np.sqrt(n / m)) ** 2].mean(), 0.01)
        alpha = unit * 2 * np.sqrt(np.log(n) / m) if alpha is None else number(alpha, "alpha", 0)
        # Hidden nodes must not pay their way by undoing what alpha takes from the edges.
        beta = unit * 2 * np.sqrt(n / m) + alpha if beta is None else beta
    likelihood.beta, likelihood._is_standardized = number(beta, "beta", above=0), standardize
    problem = scale_free_problem(likelihood, alpha, None, standardize)
    problem = problem.subject_to(_ImpliedPrecisionSet()).reporting(beta=likelihood.beta)
    return around_gaps(problem, X, gaps)


class StrongestPairs(Constraint):
    """Only the ``n_edges`` pairs of largest ``strength`` can be edges."""

    formula = "W_ij = 0 but for the strongest partial correlations"
    latex = r"W_{ij} = 0 \text{ but for the strongest partial correlations}"

    def __init__(self, strength: PerNode, n_edges: Any) -> None:
        self.strength, self.n_edges = strength, n_edges

    def terms(self, graph: GraphSpace) -> Terms:
        rows, cols = graph.support.pairs
        sizes, room = (
            graph.nodes.align(self.strength)[rows, cols],
            np.zeros((len(graph.nodes),) * 2),
        )
        wanted = min(round(self.n_edges), sizes.size)
        best = np.flatnonzero(
            sizes >= (np.partition(sizes, -wanted)[-wanted] if wanted else np.inf)
        )
        kept = best[np.argsort(-sizes[best], kind="stable")[:wanted]]
        room[rows[kept], cols[kept]] = np.inf
        return [Term(Separable(lower=DensePairs(-room), upper=DensePairs(room)), graph.edges)]


class _EdgeCount(GraphBic):
    surcharge = 2.0  # nothing shrinks these edges, so a false one gains more than in a lasso

    def _value(self, step: int) -> int:
        return max(round((self.start + 12) * 1.08**step) - 12, 0)  # at least one edge per step

    def remark(self, trials: Trials, value: float) -> None:
        """The remark on penalties advises standardizing, which changes nothing here."""


def _strengths(covariance: PerNode, m: int | None) -> tuple[Array, float]:
    """Return the sizes of the partial correlations, and about what noise alone gives."""
    n = len(covariance)
    if m is None or m >= 3 * n:
        return np.abs(partial_correlations(covariance)), ((m or np.inf) - n) ** -0.5
    # With so few samples the inverse is mostly noise, if it exists. A ridge steadies it.
    scaled = correlations(covariance.values)
    ridge = (3 * n / m - 1) / 2 * np.median(np.linalg.eigvalsh(scaled)[-max(m - 1, 1) :])
    sizes = np.abs(partial_correlations(replace(covariance, values=scaled + ridge * np.eye(n))))
    return sizes, 1.5 * float(np.median(sizes))


@recipe
def covariance_selection(
    X: Any = None,
    n_edges: int | None = None,
    *,
    edges: Any = None,
    gaps: str = "pairwise",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Any:
    r"""Keep the strongest partial correlations, or given edges, and refit the precision on them.

    .. math:: \min_{\Theta \succ 0} \operatorname{tr}(C \Theta) - \log\det\Theta,
        \quad \Theta_{ij} = 0 \text{ off the edges}

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. With under three rows per column, a ridge
        steadies the ranking.
    n_edges : int
        How many pairs to keep. By default it is chosen by the extended BIC.
    edges : mask
        The pairs to fit, as in ``AllowedEdges``, in place of a ranking.
    gaps : str
        "pairwise" estimates the covariance around gaps; "em" refines it in rounds.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X. The sample count is needed only to choose n_edges.

    References
    ----------
    Dempster (1972), Covariance selection.
    """
    X = read_once(X, nodes)
    likelihood = GaussianLikelihood(X, covariance=covariance, n_samples=n_samples)
    problem, C = Problem(likelihood, [PrecisionSet()]), likelihood.covariance
    deviations(likelihood)
    if edges is not None:
        if n_edges is not None:
            raise InputError("Pass either n_edges or edges: each of them picks the pairs.")
        return around_gaps(problem.subject_to(AllowedEdges(edges)).reporting(edges=edges), X, gaps)
    sizes, noise = _strengths(C, likelihood.n_samples)
    strength = replace(C, values=sizes, name="strength")
    kept: Deferred | int
    if n_edges is None:
        m = sample_count(likelihood, "to choose n_edges")
        start = np.count_nonzero(np.triu(sizes, 1) > 3.3 * noise)
        kept = Deferred("n_edges", _EdgeCount(m, float(start)))
    else:
        kept = count(n_edges, "n_edges")
        problem = problem.reporting(n_edges=kept)
    return around_gaps(problem.subject_to(StrongestPairs(strength, kept)), X, gaps)
