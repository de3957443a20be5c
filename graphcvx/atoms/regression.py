"""The sets and losses of neighbourhood selection: one regression per node on all the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.directed_views import Coefficients
from ..algebra.losses import LogisticLoss, SquaredLoss
from ..algebra.program import Term
from ..algebra.support import Support
from ..arrays import Array
from ..data.labels import Nodes, PerNode
from ..data.numbers import choice
from ..runtime.memory import require_memory
from .arcs import ArcSpace, OnArcs
from .base import GraphAtom, Objective, Terms, computed
from .constraints import AllowedEdges, ForbiddenEdges
from .sets import GraphSet


class RegressionSet(OnArcs, GraphSet):
    """Base of the sets of coefficients. Their ``read`` returns the whole adjacency matrix."""

    gives_arcs = True
    _widths: Array | None = None
    #: Whether each node has an intercept, on the diagonal; or an input, in a layer of its own.
    _has_fields = _has_inputs = False

    def layers(self, allowed: Array) -> list[Array]:
        """Flag the arcs in each layer, given those that the masks allow between distinct nodes."""
        return [allowed]

    def terms(self, graph: Any) -> Terms:
        return []

    def adjacency(self, weights: Any, support: Support) -> sparse.csr_array:
        return sparse.csr_array(weights)

    def space(self, nodes: Nodes, atoms: Sequence[GraphAtom], index: int) -> ArcSpace:
        """Return the unknowns that the masks among ``atoms`` leave. Masks ignore self-loops."""
        check_size(n := len(nodes), n)
        allowed, support = ~np.eye(n, dtype=bool), Support.complete(n)
        for mask in (atom for atom in atoms if isinstance(atom, (AllowedEdges, ForbiddenEdges))):
            marked = np.zeros((n, n), dtype=bool)
            marked[nodes.align(mask.mask).nonzero()] = True
            marked = marked if self.gives_arcs else marked | marked.T
            allowed &= marked if isinstance(mask, AllowedEdges) else ~marked
            support = Support.of(n, *allowed.nonzero())
        layers = self.layers(allowed)
        arcs = np.array(layers + [np.zeros_like(allowed)] * self._has_inputs)
        used = arcs.copy()
        if self._has_fields or self._has_inputs:
            np.fill_diagonal(used[-1], True)
        view, k = Coefficients(used, self._widths, index), len(layers)
        return ArcSpace(
            nodes, support, repr(self), index=index, coefficients=view, arcs=arcs, n_layers=k
        )


def check_size(n_features: int, n_nodes: int, n_samples: int = 0) -> None:
    """Refuse regressions whose covariances and coefficients would not fit in memory."""
    needed = 8.0 * (n_features * (2 * (n_features + n_samples) + 10 * n_nodes) + 14 * n_nodes**2)
    what = f"Regressing {n_nodes:,} nodes on {n_features:,} features"
    require_memory(needed, what, "Use fewer nodes or lags.")


class CoefficientSet(RegressionSet):
    """W[i, j] is the coefficient of node i in the regression of node j, of either sign.

    The graph keeps the mean of a pair's two, if both ("and") or either ("or") is non-zero.
    With ``fields``, each regression has an intercept.
    """

    gives_arcs = False
    latex = r"W_{ii} = 0"

    def __init__(self, rule: str, fields: bool = False) -> None:
        self.rule, self._has_fields = choice(rule, "rule", ("and", "or")), fields

    @computed
    def formula(self) -> str:
        return f"W has a zero diagonal; an edge needs W_ij {self.rule} W_ji to be non-zero"

    def read(self, graph: Any, point: Any) -> tuple[Any, dict[str, Any]]:
        matrix = graph.coefficients.apply(point)
        variables = {"coefficients": matrix}
        if self._has_fields:
            variables["fields"] = np.diag(matrix).copy()
            np.fill_diagonal(matrix, 0.0)
        pairs = Support.of(len(matrix), *np.divmod(np.flatnonzero(matrix.T != 0), len(matrix)))
        forward, backward = matrix[pairs.pairs], matrix.T[pairs.pairs]
        is_edge = np.logical_and(forward, backward) | (self.rule == "or")
        return pairs.matrix(is_edge * (forward + backward) / 2), variables


class RegressionLoss(OnArcs, Objective):
    """Half the summed variances of each node's residual."""

    formula = "sum_j ||x_j - X W_j||^2 / 2m"
    latex = r"\tfrac{1}{2m} \|X - XW\|_F^2"

    def __init__(self, covariance: PerNode) -> None:
        self.covariance = covariance

    def terms(self, graph: Any) -> Terms:
        return [Term(SquaredLoss(graph.nodes.align(self.covariance)), graph.coefficients)]


class PseudoLikelihood(OnArcs, Objective):
    """The mean logistic loss of each spin given the others, with a free field per node."""

    formula = "sum_j mean log(1 + exp(-2 x_j (b_j + X W_j)))"
    latex = r"\textstyle\sum_j \operatorname{mean} \log(1 + e^{-2 x_j (b_j + X W_j)})"

    def __init__(self, spins: PerNode) -> None:
        self.spins = spins

    def terms(self, graph: Any) -> Terms:
        return [Term(LogisticLoss(graph.nodes.align(self.spins).T), graph.coefficients)]
