"""Measures of smoothness that are functions of the Laplacian's eigenvalues."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from ..algebra.matrix_functions import PowerTrace, ResolventTrace, SpectralTrace, laplacian_factor
from ..algebra.program import Term
from ..algebra.support import Support
from ..arrays import Array
from ..data.labels import Nodes
from ..data.signals import Signals
from ..neighbors.points import Points
from .base import Objective, Terms, computed
from .graph import GraphSpace
from .latex import symbol
from .objectives import Smoothness


class SpectralSmoothness(Objective):
    """tr(X g(L) X'). It depends on the distances alone, so gaps are handled pairwise."""

    data: Signals

    def allowed_pairs(self, nodes: Nodes) -> Support:
        return Smoothness(self.data).allowed_pairs(nodes)

    @abstractmethod
    def _function(self, X: Array) -> SpectralTrace: ...

    def terms(self, graph: GraphSpace) -> Terms:
        graph.require_non_negative(self)
        points = graph.nodes.align(self.data.densified())
        X = _with_same_distances(points) if self.data.has_gaps else laplacian_factor(points)
        return [Term(self._function(X), graph.laplacian)]


class PowerSmoothness(SpectralSmoothness):
    """tr(X L**s X'), with a matrix power. It is convex for s from 1 to 2."""

    def __init__(self, signals: Signals, s: float) -> None:
        self.data, self.s = signals, s

    @computed
    def formula(self) -> str:
        return f"tr(X L^{self.s:g} X')"

    @computed
    def latex(self) -> str:
        return rf"\operatorname{{tr}}(X L^{{{symbol(self.s)}}} X^\top)"

    def _function(self, X: Array) -> SpectralTrace:
        return PowerTrace(X, self.s)


class RelaxedSmoothness(SpectralSmoothness):
    """The convex cost of Chepuri et al. (2017) for noisy signals."""

    formula = "tr(X inv(I + gamma L) X') + gamma tr(X L X') - ||X||_F^2"
    latex = (
        r"\operatorname{tr}(X (I + \gamma L)^{-1} X^\top) "
        r"+ \gamma \operatorname{tr}(X L X^\top) - \|X\|_F^2"
    )

    def __init__(self, signals: Signals, gamma: float) -> None:
        self.data, self.gamma = signals, gamma

    def _function(self, X: Array) -> SpectralTrace:
        return ResolventTrace(X, self.gamma)


def _with_same_distances(points: Array) -> Array:
    """Return complete signals with nearly these pairwise distances, by classical MDS."""
    everyone = np.arange(len(points))
    z = Points(points, gaps=True).tile(everyone, everyone)
    z = np.where(np.isfinite(z), z, z[np.isfinite(z)].max())
    z -= z.mean(axis=0)
    values, vectors = np.linalg.eigh((z.mean(axis=1, keepdims=True) - z) / 2)
    return laplacian_factor(vectors * np.sqrt(np.maximum(values, 0.0)))
