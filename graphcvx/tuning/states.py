"""Groups batches by the way that their nodes respond to their inputs, as the batches arrive."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from ..data.series import Moments
from ..data.statistics import correlations


@dataclass(frozen=True)
class Tracker:
    """Each batch starts a state of its own, and then the two most alike states merge.

    They do so while there are more than ``most`` or, without that, while the evidence rises. So a
    state that first shows late still gets a place, and nothing is random.
    """

    most: int | None
    forgetting: float
    states: tuple[Moments, ...] = ()
    #: The state of each batch so far.
    labels: tuple[int, ...] = ()
    #: The cost of each state, and of each pair as one.
    costs: Mapping[tuple[Moments, ...], float] = field(default_factory=dict)

    def after(self, batch: Moments, hurry: bool = False) -> Tracker:
        """Return the states with one more batch. In a ``hurry``, it joins the batch before."""
        states, labels = [*self.states, batch], np.array([*self.labels, len(self.states)])
        costs = dict(self.costs)
        while len(states) > (self.most or 1):
            if hurry:
                a, b = labels[-2], len(states) - 1
            else:
                groups = [*combinations(states, 1), *combinations(states, 2)]
                costs = {g: costs[g] if g in costs else _cost(sum(g[1:], g[0])) for g in groups}
                loss, a, b = min(
                    (costs[x, y] - costs[x,] - costs[y,], a, b)
                    for (a, x), (b, y) in combinations(enumerate(states), 2)
                )
                if self.most is None and loss > 0:
                    break
            older = states[a]
            if states[b] is batch:
                older = replace(older, count=older.count * self.forgetting)
            states[a] = older + states.pop(b)
            labels = np.where(labels == b, a, labels - (labels > b))
            if hurry:
                break
        return replace(self, states=tuple(states), labels=tuple(labels.tolist()), costs=costs)


def _cost(moments: Moments) -> float:
    """Return minus twice the log-evidence of a ridge regression of each node on all inputs."""
    m, n = moments.count, len(moments.mean) // 2
    C = correlations(moments.covariance)
    factor = np.linalg.cholesky(np.eye(n) + m * C[n:, n:])
    explained = m * np.sum(np.linalg.solve(factor, C[n:, :n]) ** 2, axis=0)
    noise = np.maximum(np.diag(moments.covariance)[:n] * (1 - explained), 1e-300)
    return float(m * np.log(noise).sum() + 2 * n * np.log(np.diag(factor)).sum())
