"""The diffusion matrices that could have produced the data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.strength import FEW_NODES
from ...algebra.support import Array
from ...atoms.base import Summand
from ...atoms.objectives import L1Sparsity, PriorGraph
from ...atoms.polytope import DiffusionSet, DiffusionTrace, diffusion_variables
from ...data.labels import Nodes
from ...data.numbers import choice
from ...data.preparation import Preparation
from ...model import rounds
from ...model.problem import Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from ...solvers.base import Budget
from ...solvers.spectra.roots import lazy_root
from ...threads import blas_for
from ..settings import recipe
from ..templates.comparison import Comparison
from ..templates.pruning import allowed_pairs
from ..templates.spectrum import TWO_SIDED, UNRELATED, Spectrum, read_spectrum
from .common import on_own_edges

_TWO_SIGNS = (
    "the leading eigenvector has both signs, so no diffusion on a connected graph fits this data, "
    "and there may be no edge: try spectral_templates"
)
_SAMPLED = (
    "sampled eigenvectors are taken as exact, so the weights are only a rough ranking: "
    "leave objective out to allow for their error"
)
_DENSE = "most pairs are edges, and so dense a graph fits any covariance: expect wrong edges"
_LAZY_STEPS = 10


@recipe
def diffusion_polytope(
    X: Any = None,
    objective: str | None = None,
    *,
    standardize: bool = False,
    transform: str = "auto",
    whiten: int | str = "auto",
    outliers: str = "auto",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Any:
    r"""Learn the matrix along which white noise was diffused, for unknown numbers of steps.

    .. math:: \min_\lambda \; \operatorname{tr} T, \quad
        T = V \operatorname{diag}(\lambda) V^T \ge 0, \quad |\lambda| \le \lambda_1 = 1

    V holds the covariance's eigenvectors, from the largest eigenvalue down. ``adjacency`` is T
    without its self-loops, ``variables["shift"]`` is T, and ``variables["unnormalized"]`` is the
    graph W, up to scale, of which T is the normalised form.

    That program takes the eigenvectors as exact, and from samples gives nearly every pair some
    weight. So from samples the default is a search for a sparse T, which allows for their error
    and keeps the T that best explains the covariance. It also recovers bipartite graphs.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    objective : str
        Solve the linear program: "simple" minimises the self-loops, and "sparse" the sum of all
        entries of T. The default for a covariance without n_samples is "simple".
    standardize : bool
        Give every node mean 0 and variance 1 first.
    transform, whiten, outliers
        As in ``spectral_templates``.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X.

    References
    ----------
    Pasdeloup, Gripon, Mercier, Pastor and Rabbat (2018), Characterization and inference of graph
    diffusion processes from observations of stationary signals.
    """
    if objective is not None:
        choice(objective, "objective", ("simple", "sparse"))
    spectrum = read_spectrum(
        X,
        covariance=covariance,
        n_samples=n_samples,
        standardize=standardize,
        nodes=nodes,
        preparation=Preparation(transform, whiten, outliers),
        is_choosing=objective is None,
    )
    if objective is None and spectrum.n_samples:
        return SparseDiffusion(spectrum.with_sides(), standardize)
    notes = [*spectrum.notes, *spectrum.doubts()]
    leading = spectrum.templates.values[:, 0]
    if spectrum.with_sides() is not spectrum:
        notes.append(TWO_SIDED)
    elif min(leading.max(), -leading.min()) > 1e-9:  # Perron and Frobenius
        notes.append(_TWO_SIGNS)
    elif spectrum.n_samples:
        notes.append(_SAMPLED)
    cost = DiffusionTrace() + L1Sparsity() if objective == "sparse" else DiffusionTrace()
    problem = Problem(cost, [DiffusionSet(spectrum.templates)]).noting(*notes)
    return problem.reporting(
        objective=objective or "simple", standardize=standardize, **spectrum.params
    )


class SparseDiffusion(Procedure):
    """Searches for T. The graph step is the nearest graph to it; until then W0 stands empty."""

    def __init__(self, spectrum: Spectrum, standardize: bool) -> None:
        self._spectrum, V = spectrum, spectrum.templates
        self._empty = replace(V, values=np.zeros(V.values.shape), name="T", square=True)
        problem = Problem(PriorGraph(self._empty)).noting(*spectrum.notes)
        super().__init__(problem.reporting(standardize=standardize, **spectrum.params))

    def _describe(self) -> str:
        return (
            "Not convex: searches for a sparse T whose even powers give the covariance. W0 is T "
            "without its self-loops, and is the answer unless atoms are added."
        )

    def _run(self, solve: Solve) -> tuple[Result, str]:
        spectrum, (_, *added) = self._spectrum, self._problem.objective.summands
        lowering = self._problem._lower()
        nodes = lowering.nodes
        with blas_for(len(nodes)):
            T, notes = _searched(spectrum, nodes, allowed_pairs(lowering), solve.budget)
        reason = rounds.OUT_OF_TIME if solve.budget.seconds_left <= 0 else "the search ended"
        found = replace(self._empty, values=T - np.diag(T.diagonal()), labels=nodes.labels)
        problem = self._problem.with_summands([Summand(PriorGraph(found)), *added]).noting(*notes)
        result = on_own_edges(problem, found, solve)

        V = nodes.align(spectrum.templates)
        leading = np.abs(V[:, 0])
        for _ in range(_LAZY_STEPS):  # sampling has mixed it with the far end of the spectrum
            leading = (leading + T @ leading) / 2
        more = diffusion_variables(result.adjacency.toarray(), T.diagonal(), leading)
        more["eigenvalues"] = (more["shift"] @ V * V).sum(axis=0)
        return rounds.finished(result, reason, variables={**result.variables, **more})


def _searched(
    spectrum: Spectrum, nodes: Nodes, allowed: Array, budget: Budget
) -> tuple[Array, list[str]]:
    """Return the T that best explains the covariance, lazy or without loops, and notes on it."""
    n = len(nodes)
    if spectrum.is_unrelated():
        return np.eye(n), [UNRELATED]
    comparison = Comparison(spectrum, nodes, allowed, budget)
    known = comparison.covariance
    lazy, is_admissible = lazy_root(known.variances, known.V, known.n_samples)
    if is_admissible:
        comparison.add(lazy)
    comparison.add_roots()
    may_be_lazy = is_admissible or not comparison.best.fits
    if may_be_lazy and not is_admissible:
        comparison.add(lazy)
    # The fit of a wrong model takes true edges for noise, so then the logarithm does better.
    T = lazy if may_be_lazy and comparison.best.is_poor else comparison.best.shift
    notes = comparison.notes() or [_DENSE] * (comparison.best.is_dense and n > FEW_NODES)
    T = T - min(T.diagonal().min(), 0) * np.eye(n)
    return T / (np.linalg.eigvalsh(T)[-1] or 1.0), notes
