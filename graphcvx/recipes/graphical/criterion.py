"""The extended BIC of a likelihood, kept from being led by nodes that nearly repeat others."""

from __future__ import annotations

import numpy as np

from ...algebra.spectral import LogDetLoss
from ...algebra.support import Array
from ...data.statistics import correlations
from ...model.search import Trials
from ...solvers.base import Solution
from ...tuning.bic import ExtendedBic

_NEAR = 0.03  # a copy's distance from its original, relative to a usual node's from its nearest


class BicWithoutCopies(ExtendedBic):
    """A copy gains from each fall of the penalty, however many false edges enter meanwhile.

    So only the other nodes' marginal likelihood counts.
    """

    def _criterion(self, trials: Trials, solution: Solution) -> float:
        total = super()._criterion(trials, solution)
        terms = (term for graph in trials.graphs for term in trials.terms(graph))
        for loss, view in ((t.function, t.view) for t in terms):
            if not isinstance(loss, LogDetLoss) or trials.memory.get("copies") == 0:
                continue
            is_copy = _copies(loss.covariance)
            trials.memory["copies"] = is_copy.sum()
            if is_copy.any():
                S, kept = view.apply(solution.point), np.ix_(~is_copy, ~is_copy)
                links = S[np.ix_(is_copy, ~is_copy)]
                marginal = S[kept] - links.T @ np.linalg.solve(S[np.ix_(is_copy, is_copy)], links)
                rest = LogDetLoss(loss.covariance[kept], loss.laplacian)
                total += self.n_samples * (rest.deviance(marginal) - loss.deviance(S))
        return total


def _copies(covariance: Array) -> Array:
    """Mark all but one of each set of nodes that are far more correlated than is usual."""
    likeness = np.abs(correlations(covariance))
    ranks = np.argsort(np.argsort(likeness.sum(axis=1)))  # whatever the order of the nodes
    distances = 1 - (likeness * (ranks < ranks[:, None])).max(axis=1)
    return distances < _NEAR * np.quantile(distances, 0.75)
