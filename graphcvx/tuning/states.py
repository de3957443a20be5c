"""Groups batches by the way that their nodes respond to their inputs, as the batches arrive."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import lgamma

import numpy as np

from ..arrays import Array
from ..data.series import Moments
from ..data.statistics import correlations


@dataclass(frozen=True)
class Tracker:
    """Online agglomerative clustering: each batch starts a state, and the two most alike merge.

    So a state that first appears late is still found, and nothing is random.
    """

    #: Each node's variance, as a vague prior for its noise.
    variances: Array
    states: tuple[Moments, ...] = ()
    #: The state of each batch so far.
    labels: tuple[int, ...] = ()
    #: The deviance of each state, and of each pair of states if merged.
    costs: Mapping[tuple[Moments, ...], float] = field(default_factory=dict)

    def after(self, batch: Moments, most: int, forgetting: float, hurry: bool) -> Tracker:
        """Return ``most`` states with one more batch. In a ``hurry``, it joins the batch before."""
        k = len(self.states)
        tracker = replace(self, states=(*self.states, batch), labels=(*self.labels, k))
        if k < most:
            return tracker
        tracker, a, b = (tracker, self.labels[-1], k) if hurry else tracker._most_alike(0)
        return tracker._merged(a, b, forgetting if b == k else 1.0)

    def reduced(self, most: int, fewest: float) -> Tracker:
        """Merge until at most ``most`` states are left, each with over ``fewest`` samples."""
        tracker = self
        while len(tracker.states) > (most if min(s.count for s in tracker.states) > fewest else 1):
            tracker, a, b = tracker._most_alike(fewest)
            tracker = tracker._merged(a, b, 1.0)
        return tracker

    def _most_alike(self, fewest: float) -> tuple[Tracker, int, int]:
        """Return the pair whose merger adds the least deviance. States that are too small go first.

        The tracker that is returned with them remembers the deviances.
        """
        groups = [*combinations(self.states, 1), *combinations(self.states, 2)]
        costs = {g: self.costs.get(g) or self._deviance(sum(g[1:], g[0])) for g in groups}
        *_, a, b = min(
            (min(x.count, y.count) > fewest, costs[x, y] - costs[x,] - costs[y,], a, b)
            for (a, x), (b, y) in combinations(enumerate(self.states), 2)
        )
        return replace(self, costs=costs), a, b

    def _merged(self, a: int, b: int, kept: float) -> Tracker:
        """Merge state b into state a, whose own samples are discounted by the factor ``kept``."""
        states, labels = list(self.states), np.array(self.labels)
        states[a] = replace(states[a], count=kept * states[a].count) + states.pop(b)
        labels = np.where(labels == b, a, labels - (labels > b))
        return replace(self, states=tuple(states), labels=tuple(labels.tolist()))

    def _deviance(self, moments: Moments) -> float:
        """Return the deviance of a ridge regression of each node on all the inputs.

        It has no term for the number of coefficients, or large states would absorb all others.
        """
        m, n = moments.count, len(self.variances)
        C = correlations(moments.covariance)
        explained = np.sum(
            C[n:, :n] * np.linalg.solve(np.eye(n) / m + C[n:, n:], C[n:, :n]), axis=0
        )
        squares = m * np.diag(moments.covariance)[:n] * (1 - explained) / self.variances
        return float(
            (m + 1) * np.log1p(squares).sum() + 2 * n * (lgamma(0.5) - lgamma((m + 1) / 2))
        )
