"""The unknown coefficients of one regression per node, and how the usual atoms act on them.

An arc is a directed edge. The coefficients come in layers, such as one for each lag.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..algebra.directed_views import Coefficients, FirstLayer
from ..algebra.losses import GroupNorms
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.support import Support
from ..arrays import Array
from ..data.numbers import densified
from ..errors import InfeasibleError, UnsupportedError
from .base import GraphAtom, Terms
from .constraints import AllowedEdges, EdgeBounds, ForbiddenEdges
from .custom import Custom
from .graph import Diagonal, GraphSpace
from .objectives import EdgeCost, L1Sparsity, PriorGraph, SquaredFrobenius


class OnArcs(GraphAtom):
    """Marks the atoms that are written for an ``ArcSpace``."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ArcSpace(GraphSpace):
    """W is the first layer of the coefficients or, if they are grouped, the groups' norms."""

    diagonal_kind: Diagonal = "zero"
    signed: bool = True
    directed: bool = True
    coefficients: Coefficients
    #: Flags the coefficients that are effects of nodes, unlike fields and the gains of inputs.
    arcs: Array
    #: The layers that hold arcs. One more may hold each node's input.
    n_layers: int
    #: Whether an effect in a later layer may be listed as an arc, and so has to obey its bounds.
    lists_later_layers: bool = False

    def __post_init__(self) -> None:
        self.blocks[self.coefficients.entries.block] = int(np.count_nonzero(self.coefficients.free))

    @property
    def pairs(self) -> Support:
        return ~Support.complete(len(self.nodes))

    @property
    def adjacency(self) -> Any:
        self._refuse_norms()
        return FirstLayer(self.coefficients, self.arcs[0])

    def _refuse_norms(self) -> None:
        if self.coefficients.widths is not None:
            raise UnsupportedError(
                f"The weights of {self.set_name} are norms, so it takes only L1Sparsity and masks."
            )

    def _symmetric_only(self) -> NoReturn:
        raise UnsupportedError(
            f"The weights of {self.set_name} are not symmetric. Use g.adjacency."
        )

    shift = adjacency
    edges = degrees = laplacian = property(_symmetric_only)

    def lower(self, atom: Any) -> Terms:
        """Return the terms of ``atom`` on the coefficients, or refuse it."""
        off_diagonal = ~np.eye(len(self.nodes), dtype=bool)
        if isinstance(atom, (OnArcs, AllowedEdges, ForbiddenEdges, Custom)):
            return atom.terms(self)
        if isinstance(atom, L1Sparsity):
            weights = self.square(atom.pair_weights(self.nodes))
            if self.coefficients.widths is not None:
                return self.penalty(off_diagonal * weights)
            return self._on_weights(off_diagonal, absolute=weights)
        self._refuse_norms()
        if isinstance(atom, SquaredFrobenius) and atom.of == "adjacency":
            return self._on_weights(True, quadratic=1.0)
        if isinstance(atom, EdgeCost):
            return self._on_weights(off_diagonal, linear=self.square(atom.costs))
        if isinstance(atom, PriorGraph):
            return self.changes(atom.graph, 1.0, 2)
        if isinstance(atom, EdgeBounds):
            sides = {"lower": atom.lower, "upper": atom.upper}
            bounds = {k: self.square(side) for k, side in sides.items() if side is not None}
            for name, sign in (("lower", 1), ("upper", -1)):
                if np.ndim(side := bounds.get(name, 0.0)):  # a number is for the allowed arcs only
                    for arc in np.argwhere((sign * side > 0) & off_diagonal & ~self.arcs[0])[:1]:
                        ends = " to ".join(repr(self.nodes.labels[i]) for i in arc)
                        raise InfeasibleError(
                            f"{atom!r} needs the arc from {ends}, which a mask rules out. "
                            "Loosen or remove one of them."
                        )
            return [*self._on_weights(True, **bounds), *self._on_later_layers(**bounds)]
        raise UnsupportedError(
            f"{atom!r} is undefined on {self.set_name}, whose weights are not symmetric. "
            "Regressions take L1Sparsity, SquaredFrobenius(), PriorGraph, EdgeCost, EdgeBounds, "
            "AllowedEdges, ForbiddenEdges and Custom."
        )

    def penalty(self, weights: Any) -> Terms:
        """Return the weighted lasso or group-lasso penalty on the arcs of all layers."""
        view, table = self.coefficients, np.zeros(self.arcs.shape)
        np.copyto(table[: self.n_layers], weights, where=self.arcs[: self.n_layers])
        listed = view.listed(table)
        if view.widths is None or not listed.size:
            return [Term(Separable(absolute=listed), view.entries)]
        widths = np.broadcast_to(view.widths, view.used.shape)[view.used]
        return [Term(GroupNorms(listed, widths), view.entries)]

    def changes(self, before: Any, factors: Any, degree: int) -> Terms:
        """Return the weighted sum of a power of the differences between W and another graph."""
        centre = self.square(before)
        constant = Separable(constant=np.sum(factors * np.abs(centre) ** degree))
        if degree == 1:
            terms = self._on_weights(True, absolute=factors, centre=centre)
        else:
            terms = self._on_weights(True, quadratic=factors, linear=-2.0 * factors * centre)
        return [*terms, Term(constant, self.coefficients.entries)]

    def square(self, setting: Any) -> Any:
        """Align a matrix and make it dense; a number passes through."""
        return densified(self.nodes.align(setting), "A matrix of settings")

    def _on_later_layers(self, lower: Any = -np.inf, upper: Any = np.inf) -> Terms:
        """Bound the later layers, if they can be listed as arcs. A value of 0 is always allowed."""
        if not self.lists_later_layers:
            return []
        listed, flags = self.coefficients.listed, self.arcs & self.arcs[0]
        form = Separable(
            lower=listed(np.where(flags, np.minimum(lower, 0), -np.inf)),
            upper=listed(np.where(flags, np.maximum(upper, 0), np.inf)),
        )
        return [Term(form, self.coefficients.entries)]

    def _on_weights(self, where: Any, **factors: Any) -> Terms:
        """Return a ``Separable`` with these factors on the entries of W that ``where`` flags."""
        flags = np.zeros_like(self.arcs)
        flags[0] = self.adjacency.kept & where
        is_weight = self.coefficients.listed(flags)
        for name, x in factors.items():
            x = self.coefficients.listed(np.broadcast_to(x, flags.shape)) if np.ndim(x) else x
            factors[name] = (
                x if is_weight.all() else np.where(is_weight, x, getattr(Separable, name))
            )
        return [Term(Separable(**factors), self.coefficients.entries)]
