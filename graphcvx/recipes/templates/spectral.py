"""The sparsest graph that has given eigenvectors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...atoms.base import Deferred, Summand
from ...atoms.constraints import DegreeBounds
from ...atoms.likelihood import GaussianLikelihood
from ...atoms.objectives import L1Sparsity
from ...atoms.templates import SpectralTemplate
from ...data.graphs import read_node_table
from ...data.labels import Role
from ...data.statistics import only_one
from ...model.problem import Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from .tolerance import NearSmallest


class Sharpened(Procedure):
    """Reweights a template problem."""

    def _describe(self) -> str:
        return "Reweights the sparsity three times."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        first = result = solve(self._problem)
        others = [s for s in self._problem.objective.summands if not isinstance(s.atom, L1Sparsity)]
        fixed = [atom.with_values(first._chosen) for atom in self._problem.constraints]
        for _ in range(3):
            W = result.adjacency.toarray()
            penalty = Summand(L1Sparsity(1 / (W / W.max() + 0.03)))
            result = solve(Problem(None, fixed).with_summands([*others, penalty]))
        kept = result.threshold(weight=0.1 * result.adjacency.max())
        return replace(result, _adjacency=kept.adjacency, params=first.params), "n_rounds"


def spectral_templates(
    X: Any = None,
    tolerance: float | None = None,
    *,
    weights: Any = None,
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
    templates: Any = None,
    eigenvalues: Any = None,
) -> Any:
    """Learn the sparsest graph whose eigenvectors are those of the covariance."""
    if only_one(X=X, covariance=covariance, templates=templates) == "templates":
        V = read_node_table(templates, "templates", Role.DATA)
    else:
        C = GaussianLikelihood(
            X, covariance=covariance, n_samples=n_samples, nodes=nodes
        ).covariance
        eigenvalues, vectors = np.linalg.eigh(C.values)
        V = replace(C, values=vectors, name="templates", square=False)
    if weights is None and tolerance is None and eigenvalues is not None:
        mu = np.asarray(eigenvalues, float)
        weights = np.abs(mu[:, None] - mu) / (np.abs(mu[:, None]) + np.abs(mu) + 1e-300)
    radius = Deferred("tolerance", NearSmallest(2.0)) if tolerance is None else tolerance
    constraints = [SpectralTemplate(V, radius, weights), DegreeBounds(lower=1.0)]
    return Sharpened(Problem(L1Sparsity(), constraints))
