"""The part of the data that no source explains, such as the usual temperature at each node."""

from __future__ import annotations

import numpy as np

from ..algebra.dictionaries import Kernels
from ..arrays import Array
from ..errors import InputError

# Among fewer values, the median may well be a source.
_FEWEST_VALUES = 10
# The nodes' medians are removed if their squares exceed the variance of a mean by this factor,
# that is, at about two standard errors.
_NODE_LEVEL_RATIO = 4.0
# The signals' medians are removed if the signals are flatter than any atom by this safety factor.
_FLATNESS_RATIO = 2.0


def background_of(X: Array, kernels: Kernels, center: bool | None) -> tuple[Array, list[str]]:
    """Return a level per node plus one per signal (a row of X), and notes on those that are used.

    They are medians, which a few sources barely move.
    """
    (m, n), background, used = X.shape, np.zeros(X.shape), []
    levels = np.median(X, axis=0)
    stands_out = (
        m >= _FEWEST_VALUES and m * levels @ levels > _NODE_LEVEL_RATIO * X.var(axis=0).sum()
    )
    if center or (center is None and stands_out and _varies(X - levels, X)):
        background += levels
        used.append("node")
    rest = X - background
    if center or (center is None and n >= _FEWEST_VALUES and _moves_as_one(rest, kernels)):
        background += np.median(rest, axis=1, keepdims=True)
        used.append("signal")
    if not _varies(X - background, X):
        raise InputError("X is all background, which shows no sources. Pass center=False.")
    return background, [f"each {one}'s median is set aside as background" for one in used]


def _varies(rest: Array, X: Array) -> bool:
    return bool(np.ptp(rest, axis=1).max() > 1e-14 * np.ptp(X, axis=1).max())


def _moves_as_one(X: Array, kernels: Kernels) -> bool:
    """Tell whether the signals are flatter than any atom is, even on the complete graph."""
    n = X.shape[1]
    flat, rough = kernels.gains(np.array([0.0, n / (n - 1)]))[0].T ** 2
    common, own = np.square(X.mean(axis=1)).sum(), X.var(axis=1).sum()
    return bool(np.all(common * (n - 1) * rough > _FLATNESS_RATIO * own * flat))
