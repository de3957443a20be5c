"""Graphs of the correlations that are significant, with control of false discoveries."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.support import Array
from ...atoms.base import Terms
from ...atoms.constraints import AllowedEdges, ForbiddenEdges
from ...atoms.graph import GraphSpace
from ...atoms.objectives import PriorGraph
from ...atoms.sets import GraphSet
from ...data import statistics
from ...data.labels import PerNode
from ...data.numbers import choice, number
from ...data.preparation import Preparation
from ...data.sample import Sample, read_sample
from ...errors import InputError
from ...model.problem import Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from ...solvers.certificate import CLOSED_FORM
from ..settings import recipe
from .common import deviations


@recipe
def correlation(
    X: Any = None,
    fdr: float = 0.05,
    *,
    dependence: str = "positive",
    transform: str = "auto",
    whiten: int | str = "auto",
    outliers: str = "auto",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Procedure:
    """Join the nodes whose correlation is significant; weights are the signed correlations.

    Each pair gets Student's two-sided test, on its effective number of rows. ``variables`` holds
    all the "correlations" and their "p_values".

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    fdr : float
        The expected share of false edges. 1 keeps every pair.
    dependence : str
        What the tests may have among them: "positive" (Benjamini-Hochberg) or "any"
        (Benjamini-Yekutieli).
    transform, whiten, outliers, nodes, covariance, n_samples
        As in ``graphical_lasso``. "auto" always acts, since the tests rest on it. For the plain
        Pearson test, pass ``transform="none", whiten=0, n_samples=len(X)``.

    References
    ----------
    Benjamini and Hochberg (1995), Controlling the false discovery rate.
    """
    preparation = Preparation(transform, whiten, outliers)
    sample = read_sample(X, covariance, n_samples, nodes, preparation, True)
    counts, signals = _counts(sample), sample.signals
    values = statistics.correlations(sample.covariance.values)
    if signals is not None and signals.has_gaps:
        values = statistics.pairwise_correlations(signals)[0]
    return SignificantPairs(sample, values, counts - 2, fdr, dependence)


@recipe
def partial_correlation(
    X: Any = None,
    fdr: float = 0.05,
    *,
    dependence: str = "positive",
    transform: str = "auto",
    whiten: int | str = "auto",
    outliers: str = "auto",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Procedure:
    """Join the nodes whose correlation, given all the others, is significant.

    It needs more samples than nodes. Otherwise it is as ``correlation``.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. With gaps, the tests count only the
        complete rows, which is cautious.
    fdr, dependence, transform, whiten, outliers, nodes, covariance, n_samples
        As in ``correlation``.
    """
    preparation = Preparation(transform, whiten, outliers)
    sample = read_sample(X, covariance, n_samples, nodes, preparation, True)
    counts, C = _counts(sample), sample.covariance
    n_complete = n_rows = np.max(counts)
    if sample.signals is not None:
        is_seen = np.isfinite(sample.signals.dense()).astype(float)
        n_complete = is_seen.all(axis=0).sum()
        n_rows = np.maximum(is_seen @ is_seen.T, 1) if sample.signals.has_gaps else n_complete
    if n_complete <= len(C):
        raise InputError(
            f"Partial correlations need more complete samples than the {len(C)} nodes, but there "
            f"are {n_complete:.0f}. Use graphical_lasso."
        )
    freedom = counts * n_complete / n_rows - len(C)
    if np.max(freedom) <= 0:
        advice = f"too few to test a pair given {len(C) - 2} other nodes: use graphical_lasso"
        sample = replace(sample, notes=(*sample.notes, f"the effective samples are {advice}"))
    return SignificantPairs(sample, statistics.partial_correlations(C), freedom, fdr, dependence)


def _counts(sample: Sample) -> Any:
    """Return each pair's effective rows, refusing constant nodes."""
    deviations(sample.covariance)
    return sample.pair_counts("for the tests")


class SignedSet(GraphSet):
    """Symmetric weights of either sign."""

    formula = "W is symmetric, with a zero diagonal"
    latex = r"W = W^\top, \quad W_{ii} = 0"
    _signed = True

    def terms(self, graph: GraphSpace) -> Terms:
        return []


class SignificantPairs(Procedure):
    """Tests the allowed pairs. The graph step is the nearest graph on those that pass."""

    kind = "convex"

    def __init__(
        self, sample: Sample, correlations: Array, freedom: Any, fdr: float, dependence: str
    ) -> None:
        values = correlations * (1 - np.eye(len(correlations)))
        self._correlations = replace(sample.covariance, values=values, name="correlations")
        self._freedom = replace(sample.covariance, values=freedom + np.zeros(values.shape))
        self._params: dict[str, Any] = {
            "fdr": number(fdr, "fdr", above=0, most=1),
            "dependence": choice(dependence, "dependence", ("positive", "any")),
        }
        problem = Problem(PriorGraph(self._correlations), [SignedSet()])
        super().__init__(problem.reporting(**self._params, **sample.params).noting(*sample.notes))

    def _describe(self) -> str:
        return (
            f"Tests each allowed pair, at a false discovery rate of {self._params['fdr']:g}. "
            "W0 holds the correlations that pass, and is the answer unless atoms other than masks "
            "are added."
        )

    def _is_closed_form(self, solver: str) -> bool:
        masks = (SignedSet, AllowedEdges, ForbiddenEdges)
        only_masks = all(isinstance(atom, masks) for atom in self._problem.constraints)
        _, *added = self._problem.objective.summands
        return solver == "auto" and only_masks and not any(summand.weight for summand in added)

    def _run(self, solve: Solve) -> tuple[Result, str]:
        problem, graph = self._problem, self._problem._lower().graphs[0]
        r = graph.nodes.align(self._correlations)
        p_values = _p_values(r, graph.nodes.align(self._freedom))
        passed = graph.support.subset(_discoveries(p_values[graph.support.pairs], **self._params))
        adjacency = passed.matrix(r[passed.pairs])
        mask = PerNode(adjacency, graph.nodes.labels, "mask", square=True)
        if self._is_closed_form(solve.solver):
            result = Result(
                adjacency,
                list(graph.nodes.labels),
                objective=0.0,
                gap=0.0,
                solver=CLOSED_FORM,
                params=problem._fixed_params(),
                notes=list(problem._notes),
            )
        else:
            result = solve(problem.subject_to(AllowedEdges(mask)))
        variables = {**result.variables, "correlations": r + np.eye(len(r)), "p_values": p_values}
        return replace(result, variables=variables), "one pass suffices"


def _p_values(r: Array, freedom: Array) -> Array:
    """Return Student's two-sided tails, written in the correlations."""
    from scipy.special import betainc

    tails, is_tested = np.ones(r.shape), np.triu(freedom > 0, 1)
    tails[is_tested] = betainc(freedom[is_tested] / 2, 0.5, np.maximum(1 - r[is_tested] ** 2, 0))
    return np.minimum(tails, tails.T)


def _discoveries(p_values: Array, fdr: float, dependence: str) -> Array:
    """Flag the tests that pass Benjamini and Hochberg's step-up rule."""
    if dependence == "any":
        fdr /= (1 / np.arange(1, p_values.size + 1)).sum() or 1.0
    small = np.sort(p_values[p_values <= fdr])
    passing = small[small * p_values.size <= fdr * np.arange(1, small.size + 1)]
    return p_values <= passing.max(initial=-1.0)
