"""The search for a sparse diffusion matrix that explains the covariance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..atoms.base import Summand
from ..atoms.objectives import PriorGraph
from ..atoms.polytope import diffusion_variables
from ..data.labels import Nodes
from ..heuristics.comparison import Comparison
from ..heuristics.roots import lazy_root
from ..heuristics.spectrum import UNRELATED, Spectrum
from ..heuristics.strong_edges import FEW_NODES
from ..model.drivers import OUT_OF_TIME, NearestGraph, finished
from ..model.problem import Problem
from ..model.procedure import Solve
from ..model.result import Result
from ..runtime.budget import Budget
from ..runtime.threads import blas_for
from .template_pruning import allowed_pairs

_DENSE = "most pairs are edges, and so dense a graph fits any covariance: expect wrong edges"
_LAZY_STEPS = 10


class SparseDiffusion(NearestGraph):
    """Searches for T. The graph step is the nearest graph to it; until then W0 stands empty."""

    kind = "local"

    def __init__(self, spectrum: Spectrum, standardize: bool) -> None:
        self._spectrum, V = spectrum, spectrum.templates
        self._empty = replace(V, values=np.zeros(V.values.shape), name="T", square=True)
        problem = Problem(PriorGraph(self._empty)).noting(*spectrum.notes)
        super().__init__(problem.reporting(standardize=standardize, **spectrum.params))

    def _is_closed_form(self, solver: str) -> bool:
        return False  # the nearest graph is always solved for, as T is known only after the search

    def _describe(self) -> str:
        return (
            "Searches for a sparse T whose even powers give the covariance. W0 is T "
            "without its self-loops, and is the answer unless atoms are added."
        )

    def _run(self, solve: Solve) -> tuple[Result, str]:
        spectrum, lowering = self._spectrum, self._problem._lower()
        nodes = lowering.nodes
        with blas_for(len(nodes)):
            T, notes = _searched(spectrum, nodes, allowed_pairs(lowering), solve.budget)
        reason = OUT_OF_TIME if solve.budget.seconds_left <= 0 else "the search ended"
        found = replace(self._empty, values=T - np.diag(T.diagonal()), labels=nodes.labels)
        problem = self._with_own(Summand(PriorGraph(found))).noting(*notes)
        result = self._on_its_edges(solve, problem, found)

        V = nodes.align(spectrum.templates)
        leading = np.abs(V[:, 0])
        for _ in range(_LAZY_STEPS):  # sampling has mixed it with the far end of the spectrum
            leading = (leading + T @ leading) / 2
        more = diffusion_variables(result.adjacency.toarray(), T.diagonal(), leading)
        more["eigenvalues"] = (more["shift"] @ V * V).sum(axis=0)
        return finished(result, reason, variables={**result.variables, **more})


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
