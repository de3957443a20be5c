"""Groups batches by the way that their nodes respond to their inputs, as the batches arrive."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import lgamma

import numpy as np

from ..algebra.support import Array
from ..data.series import Moments
from ..data.statistics import correlations

MOST_STATES = 20


@dataclass(frozen=True)
class Tracker:
    """Each batch starts a state of its own, and then the two most alike states merge.

    They do so while there are more than ``most`` or, without that, while the evidence rises. So a
    state that first shows late still gets a place, and nothing is random.
    """

    most: int | None
    forgetting: float
    #: Each node's variance, as a vague prior for its noise.
    variances: Array
    states: tuple[Moments, ...] = ()
    #: The state of each batch so far.
    labels: tuple[int, ...] = ()
    #: The cost of each state, and of each pair as one.
    costs: Mapping[tuple[Moments, ...], float] = field(default_factory=dict)

    def after(self, batch: Moments, hurry: bool = False) -> Tracker:
        """Return the states with one more batch. In a ``hurry``, it joins the batch before."""
        k = len(self.states)
        tracker = replace(self, states=(*self.states, batch), labels=(*self.labels, k))
        if hurry and k >= (self.most or 1):
            return tracker._merged(self.labels[-1], k, batch)
        return tracker.settled(0, batch)

    def settled(self, fewest: float, newest: Moments | None = None) -> Tracker:
        """Merge what is due, and also the states that have no more than ``fewest`` samples."""
        while len(states := self.states) > 1:
            is_small = [state.count <= fewest for state in states]
            is_due = any(is_small) or len(states) > (self.most or MOST_STATES)
            if self.most and not is_due:
                break
            groups = [*combinations(states, 1), *combinations(states, 2)]
            costs = {g: self.costs.get(g) or self._cost(sum(g[1:], g[0])) for g in groups}
            self = replace(self, costs=costs)
            loss, a, b = min(
                (costs[x, y] - costs[x,] - costs[y,], a, b)
                for (a, x), (b, y) in combinations(enumerate(states), 2)
                if is_small[a] or is_small[b] or not any(is_small)
            )
            if loss > 0 and not is_due:
                break
            self = self._merged(a, b, newest)
        return self

    def _merged(self, a: int, b: int, newest: Moments | None) -> Tracker:
        states, labels = list(self.states), np.array(self.labels)
        kept = self.forgetting if states[b] is newest else 1.0
        states[a] = replace(states[a], count=kept * states[a].count) + states.pop(b)
        labels = np.where(labels == b, a, labels - (labels > b))
        return replace(self, states=tuple(states), labels=tuple(labels.tolist()))

    def _cost(self, moments: Moments) -> float:
        """Return minus twice the log-evidence of a ridge regression of each node on all inputs."""
        m, n = moments.count, len(self.variances)
        C = correlations(moments.covariance)
        factor = np.linalg.cholesky(np.eye(n) + m * C[n:, n:])
        explained = m * np.sum(np.linalg.solve(factor, C[n:, :n]) ** 2, axis=0)
        squares = m * np.diag(moments.covariance)[:n] * (1 - explained) / self.variances
        each = np.log(np.diag(factor)).sum() + lgamma(0.5) - lgamma((m + 1) / 2)
        return float((m + 1) * np.log1p(squares).sum() + 2 * n * each)
