"""The joint moments of a time series and its own past."""

from __future__ import annotations

import numpy as np

from ..runtime.reuse import reusable
from .preparation.tails import zero_filled
from .series import Moments, Series, delayed, is_pairwise


@reusable
def lagged_moments(data: Series, order: int, center: bool) -> Moments:
    """Summarise the nodes at each lag, and then at the present."""
    lags = [*range(1, order + 1), 0]
    stacks = [np.vstack([delayed(table, lag, order) for lag in lags]) for table in data.tables]
    n, values = len(data.deviations), np.hstack(stacks)
    if not is_pairwise(values):
        return Moments.pooled([values], center)
    # Pairwise moments disagree by a share of the values' size, which can far exceed the size of
    # a slow series' steps. So the moments are taken of the steps, and the levels are added back.
    steps = values[-n:] - values[:n]
    filled, counts = zero_filled(steps)
    is_slow = filled.any(axis=1) & ((filled**2).sum(axis=1) / counts < data.deviations.values**2)
    values[-n:][is_slow] = steps[is_slow]
    moments, to_levels = Moments.pooled([values], center), np.eye(len(values))
    to_levels[-n:, :n] = np.diag(is_slow)
    covariance = to_levels @ moments.covariance @ to_levels.T
    return Moments(moments.count, to_levels @ moments.mean, covariance)
