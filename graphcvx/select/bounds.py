"""Error bounds for stability selection: how often a false edge can reach each frequency."""

from __future__ import annotations

import numpy as np

from ..arrays import Array

# The worst case is sought on a grid of this many distributions for each length of their support.
_SHAPES = 17


def false_rates(chance: float, n_resamples: int) -> Array:
    """Bound the probability of being found in at least 0, 1, ... ``n_resamples`` halves.

    ``chance`` is that of being found in one. This is the r-concave bound of Shah and Samworth
    (2013) or, where it is lower, that of Meinshausen and Bühlmann (2010).
    """
    n_pairs = n_resamples // 2
    rates = _largest_tails(chance, n_resamples, power=4)
    # To be found in t halves more than there are pairs, an edge needs both halves of t pairs.
    by_markov = chance**2 * n_pairs / np.arange(1, n_pairs + 1)
    in_both = np.minimum(_largest_tails(chance**2, n_pairs, power=2)[1:], by_markov)
    return np.r_[rates[: n_pairs + 1], np.minimum(rates[n_pairs + 1 :], in_both)]


def _largest_tails(share: float, size: int, power: int) -> Array:
    """Return the largest P(X >= t) if X in 0..size has the mean ``share * size``.

    X is r-concave with r = -1 / power: its probabilities to the power r are convex. In the worst
    case they are linear up to some value, and the rest of the mass is on the next one.
    """
    from scipy.optimize import brentq

    mean, tails, before = share * size, np.zeros(size + 1), None
    shortest = int(np.ceil(2 * mean)) + 1
    if shortest >= size or not mean:
        return np.ones(size + 1)

    def falling(log_slope: Array | float, values: Array) -> Array:
        return (1 + np.multiply.outer(np.exp(log_slope), values)) ** -power

    for last in range(shortest, size + 1):
        values = np.arange(last + 1)
        log_slope = brentq(lambda s, x: falling(s, x) @ (x - mean), -40, 40, (values,))
        if before is not None:
            shapes = falling(np.linspace(before, log_slope, _SHAPES), values[:-1])
            masses = shapes * ((last - mean) / (shapes @ (last - values[:-1])))[:, None]
            worst = 1 - masses.cumsum(axis=1).min(axis=0)
            tails[1 : last + 1] = np.maximum(tails[1 : last + 1], worst)
        before = log_slope
    tails[:shortest] = 1.0
    return tails
