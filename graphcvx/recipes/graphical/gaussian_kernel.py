"""The k-nearest-neighbour graph with Gaussian (RBF) kernel weights."""

from __future__ import annotations

from typing import Any

from ...atoms.base import Deferred
from ...atoms.gaussian_kernel import NeighbourDistances
from ...atoms.objectives import Entropy
from ...data.numbers import choice, count, number
from ...data.signals import read_signals
from ...errors import InputError
from ...heuristics.nearest_pairs import NearestPairs
from ...model.problem import Problem
from ...tuning.kernel_width import MeanRadius
from ..settings import if_set, recipe


@recipe
def rbf_graph(
    X: Any,
    k: int | None = None,
    *,
    threshold: float | None = None,
    sigma: float | None = None,
    local_scaling: bool = False,
    symmetrize: str = "union",
    standardize: bool = False,
    nodes: str = "columns",
) -> Problem:
    r"""Join each node to its k nearest neighbours, with Gaussian weights.

    .. math:: W_{ij} = \exp(-\|x_i - x_j\|^2 / 2 \sigma^2)

    These weights minimise smoothness plus ``Entropy``, so the recipe extends like any other.
    Under a mask, each node picks among its allowed pairs, which also set the default width.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    k : int
        Neighbours that each node picks. The default is 10, or all others among fewer nodes.
    threshold : float
        Keep every pair of at least this weight, in place of the nearest neighbours. Then k only
        sets the default width.
    sigma : float
        The kernel's width. The default is the mean distance to the k-th neighbour.
    local_scaling : bool
        Use exp(-distance**2 / (s_i s_j)), where s_i is the distance to the k-th neighbour.
    symmetrize : str
        "union" keeps a pair that either node picks; "intersection", one that both pick.
    standardize : bool
        Give every node mean 0 and variance 1 first.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Zelnik-Manor and Perona (2004), Self-tuning spectral clustering.
    """
    signals = read_signals(X, nodes)
    signals = signals.standardized() if standardize else signals
    most = len(signals) - 1
    params: dict[str, Any] = {"k": min(10, most) if k is None else count(k, "k", 1, most)}
    choice(symmetrize, "symmetrize", ("union", "intersection"))
    if threshold is not None:
        params["threshold"] = number(threshold, "threshold", above=0, most=1)
    width: Deferred | float | None = None
    if sigma is not None:
        if local_scaling:
            raise InputError("Pass either sigma or local_scaling: each of them sets the width.")
        width = params["sigma"] = number(sigma, "sigma", above=0)
    neighbours = NearestPairs(
        signals, params["k"], symmetrize, params.get("threshold"), params.get("sigma")
    )
    if sigma is None and not local_scaling:
        width = Deferred("sigma", MeanRadius(neighbours))
    params |= if_set(local_scaling=local_scaling, standardize=standardize)
    params |= {"symmetrize": symmetrize} if symmetrize != "union" else {}
    return Problem(NeighbourDistances(neighbours, width) + Entropy()).reporting(**params)
