"""The classic baseline: Gaussian weights on the nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...algebra.pairdata import SparsePairs
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.support import Array, Support
from ...atoms.base import Deferred, Objective, Terms
from ...atoms.graph import GraphSpace
from ...atoms.objectives import Entropy
from ...data.labels import Nodes, PerNode
from ...data.numbers import choice, count, number
from ...data.signals import Signals, read_signals
from ...errors import InputError
from ...model.problem import Problem
from ...neighbors.nearest import nearest_neighbours
from ...neighbors.points import Points
from ...runtime import require_memory
from ..settings import recipe

_SAMPLED = 2048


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
    neighbours = _Neighbours(
        signals, params["k"], symmetrize, params.get("threshold"), params.get("sigma")
    )
    if sigma is None and not local_scaling:
        width = Deferred("sigma", neighbours)
    settings = {"local_scaling": local_scaling, "standardize": standardize}
    params |= {name: True for name, flag in settings.items() if flag}
    params |= {"symmetrize": symmetrize} if symmetrize != "union" else {}
    return Problem(NeighbourDistances(neighbours, width) + Entropy()).reporting(**params)


@dataclass(frozen=True, eq=False)
class _Neighbours:
    """The search, run once when first needed. It is also the rule that chooses sigma."""

    signals: Signals
    k: int
    symmetrize: str
    threshold: float | None
    sigma: float | None

    @cached_property
    def _found(self) -> tuple[Array, Array]:
        return nearest_neighbours(self._points, self.k)

    @cached_property
    def _points(self) -> Points:
        return Points(self.signals.values, self.signals.has_gaps)

    def _within(self, reach: Array | float) -> tuple[Array, Array]:
        """List neighbours until each node's last is beyond its squared ``reach``."""
        n = len(self.signals)
        if n > _SAMPLED:  # a few nodes tell how many pairs there will be, long before the search
            some = np.random.default_rng(0).choice(n, _SAMPLED, replace=False)
            few, limits = some[:16], np.broadcast_to(reach, (n, 1))
            share = np.mean(self._points.tile(few, some[16:]) <= limits[few])
            what = f"Keeping about {share * n:,.0f} neighbours for each of {n:,} nodes"
            require_memory(100 * share * n**2, what, "Raise threshold, or lower sigma.")
        (others, squares), most = self._found, n - 1
        while others.shape[1] < most and np.any(squares[:, -1] <= reach):
            others, squares = nearest_neighbours(self._points, min(2 * others.shape[1], most))
        return others, squares

    @property
    def radii(self) -> Array:
        """Each node's distance to its k-th neighbour; where that is 0, the mean of the others'."""
        squares = self._found[1]
        radii = np.sqrt(np.where(np.isfinite(squares), squares, 0.0).max(axis=1))
        return np.where(radii > 0, radii, radii[radii > 0].mean() if radii.any() else 1.0)

    def pairs(self, place: Array, local: bool) -> tuple[Support, Array]:
        """Return the pairs and their squared distances, with node i moved to ``place[i]``."""
        (others, squares), limit = self._found, np.inf
        if self.threshold is not None:
            width = 1.0 if local else 2 * (self.sigma or self.radii.mean()) ** 2
            limit = -np.log(self.threshold) * width
            # Under local scaling, the wider end of a pair is sure to list it.
            others, squares = self._within(limit * self.radii**2 if local else limit)
        rows, ranks = np.nonzero(others >= 0)
        cols, squares = others[rows, ranks], squares[rows, ranks]
        if local:
            squares = squares / self.radii[rows] / self.radii[cols]
        ends = place[rows], place[cols]
        support, squares = Support.with_values(place.size, *ends, squares)
        if self.threshold is not None:
            return support.subset(squares <= limit), squares[squares <= limit]
        if self.symmetrize == "union":
            return support, squares
        upward, downward = (
            Support.of(place.size, *(e[side] for e in ends)) for side in (rows < cols, rows > cols)
        )
        is_mutual = (upward & downward).contains(support)
        return support.subset(is_mutual), squares[is_mutual]

    def __str__(self) -> str:
        return "the mean distance to the k-th neighbour"

    def first_guess(self, trials: Any) -> float:
        return float(self.radii.mean())

    def choose(self, trials: Any, guess: float) -> float:
        return guess

    def remark(self, trials: Any, value: float) -> None:
        return None


class NeighbourDistances(Objective):
    """The kernel's exponents as costs, on the pairs of nearest neighbours alone."""

    formula = "sum_ij W_ij ||x_i - x_j||^2 / width_ij, over nearest neighbours"
    latex = r"\textstyle\sum_{\text{neighbours}} W_{ij} \|x_i - x_j\|^2 / \text{width}_{ij}"

    def __init__(self, neighbours: _Neighbours, sigma: Any) -> None:
        self.data, self.k, self.sigma = neighbours.signals, neighbours.k, sigma
        self._neighbours = neighbours

    def allowed_pairs(self, nodes: Nodes) -> Support:
        return self._pairs(nodes)[0]

    def terms(self, graph: GraphSpace) -> Terms:
        factor = 2.0 if self.sigma is None else self.sigma**-2
        return [Term(Separable(linear=SparsePairs(*self._pairs(graph.nodes))), graph.edges, factor)]

    def _pairs(self, nodes: Nodes) -> tuple[Support, Array]:
        numbers = PerNode(np.arange(len(self.data)), self.data.labels, self.data.name)
        return self._neighbours.pairs(np.argsort(nodes.align(numbers)), self.sigma is None)
