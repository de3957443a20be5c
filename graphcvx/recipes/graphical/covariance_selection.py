"""Dempster's covariance selection: the likeliest precision on a set of edges."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...algebra.pairdata import DensePairs
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.support import Array
from ...atoms.base import Constraint, Deferred, Terms
from ...atoms.constraints import AllowedEdges
from ...atoms.graph import GraphSpace
from ...atoms.likelihood import GaussianLikelihood
from ...atoms.sets import PrecisionSet
from ...data.labels import PerNode
from ...data.numbers import count
from ...data.preparation import Preparation
from ...data.sample import read_sample
from ...data.statistics import correlations, partial_correlations
from ...model.problem import Problem
from ...model.procedure import Solve
from ...model.search import ChosenOnce, Trials
from ..settings import recipe
from .common import deviations
from .gaps import around_gaps
from .precision import scale_free_problem


class StrongestPairs(Constraint):
    """Only the ``n_edges`` pairs of largest ``strength`` can be edges."""

    formula = "W_ij = 0 but for the strongest partial correlations"
    latex = r"W_{ij} = 0 \text{ but for the strongest partial correlations}"

    def __init__(self, strength: PerNode, n_edges: int) -> None:
        self.strength, self.n_edges = strength, n_edges

    def terms(self, graph: GraphSpace) -> Terms:
        rows, cols = graph.support.pairs
        sizes = graph.nodes.align(self.strength)[rows, cols]
        wanted = min(self.n_edges, sizes.size)
        best = np.flatnonzero(
            sizes >= (np.partition(sizes, -wanted)[-wanted] if wanted else np.inf)
        )
        kept = best[np.argsort(-sizes[best], kind="stable")[:wanted]]
        is_edge = np.zeros((len(graph.nodes),) * 2, dtype=bool)
        is_edge[rows[kept], cols[kept]] = True
        return _only(graph, is_edge)


class ChosenPairs(Constraint):
    """Only the ``edges`` that are chosen at ``solve()`` can be edges."""

    formula = "W_ij = 0 but for the edges of the default graphical lasso"
    latex = r"W_{ij} = 0 \text{ but for the edges of the default graphical lasso}"

    def __init__(self, edges: Any, n_edges: Any) -> None:
        self.edges, self.n_edges = edges, n_edges

    def terms(self, graph: GraphSpace) -> Terms:
        return _only(graph, graph.nodes.align(self.edges))


def _only(graph: GraphSpace, is_edge: Any) -> Terms:
    room = np.where(is_edge, np.inf, np.zeros((len(graph.nodes),) * 2))
    return [Term(Separable(lower=DensePairs(-room), upper=DensePairs(room)), graph.edges)]


@dataclass(frozen=True, eq=False)
class _LassoEdges(ChosenOnce):
    lasso: Problem

    def __str__(self) -> str:
        return "the edges of the default graphical lasso"

    def first_guess(self, trials: Trials) -> PerNode:
        graph = trials.search.lowering.graphs[trials.graphs[0]]
        labels, allowed = graph.nodes.labels, graph.support.matrix(np.ones(len(graph.support)))
        mask = AllowedEdges(PerNode(allowed, labels, "mask", square=True))
        found = Solve("auto", trials.budget, None, False)(self.lasso.subject_to(mask))
        is_edge = PerNode(found.adjacency.toarray() != 0, found.nodes, "edges", square=True)
        return replace(is_edge, values=graph.nodes.align(is_edge), labels=labels)


@dataclass(frozen=True, eq=False)
class _EdgeCount(ChosenOnce):
    edges: Deferred

    def __str__(self) -> str:
        return "the number of those edges"

    def first_guess(self, trials: Trials) -> int:
        return int(trials.search.values[self.edges].values.sum() // 2)  # type: ignore[attr-defined]


def _strengths(covariance: PerNode, m: int | None) -> Array:
    """Return the sizes of the partial correlations."""
    n = len(covariance)
    if m is None or m >= 3 * n:
        return np.abs(partial_correlations(covariance))
    # With so few samples the inverse is mostly noise, if it exists. A ridge steadies it.
    scaled = correlations(covariance.values)
    ridge = (3 * n / m - 1) / 2 * np.median(np.linalg.eigvalsh(scaled)[-max(m - 1, 1) :])
    return np.abs(partial_correlations(replace(covariance, values=scaled + ridge * np.eye(n))))


@recipe
def covariance_selection(
    X: Any = None,
    n_edges: int | None = None,
    *,
    edges: Any = None,
    transform: str = "auto",
    whiten: int | str = "auto",
    outliers: str = "auto",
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
        How many pairs to keep.
    edges : mask
        The pairs to fit, as in ``AllowedEdges``; with ``n_edges``, the pairs to rank. Without
        either, they are the edges of the default ``graphical_lasso``.
    transform, whiten, outliers, gaps, nodes, covariance, n_samples
        As in ``graphical_lasso``.

    References
    ----------
    Dempster (1972), Covariance selection.
    """
    preparation = Preparation(transform, whiten, outliers)
    is_choosing = n_edges is None and edges is None
    sample = read_sample(X, covariance, n_samples, nodes, preparation, is_choosing)
    likelihood, C = GaussianLikelihood(sample), sample.covariance
    problem = Problem(likelihood, [PrecisionSet()])
    scales = deviations(C)
    if is_choosing:
        sample.pair_counts("to choose the edges")
        lasso = scale_free_problem(likelihood, sample, None, None, True).subject_to(PrecisionSet())
        chosen = Deferred("edges", _LassoEdges(lasso))
        pairs = ChosenPairs(chosen, Deferred("n_edges", _EdgeCount(chosen)))
        problem = problem.subject_to(pairs.standardizing_couplings(scales))
    if edges is not None:
        problem = problem.subject_to(AllowedEdges(edges)).reporting(edges=edges)
    if n_edges is not None:
        strength = replace(C, values=_strengths(C, sample.n_samples), name="strength")
        kept = count(n_edges, "n_edges")
        problem = problem.subject_to(StrongestPairs(strength, kept)).reporting(n_edges=kept)
    return around_gaps(problem, sample, gaps)
