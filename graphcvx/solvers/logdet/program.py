"""Recognises one likelihood with terms on single edges, whatever recipe or user wrote it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import DIAGONAL, Block, Point, Space
from ...algebra.spectral import LogDetLoss, Semidefinite
from ...algebra.support import Support
from ...algebra.views import Degrees, Entries, Matrix, SelfLoops, View, edges, total_weight
from ...arrays import Array
from ..base import Refusal, if_too_large

_ON_NODES = (Degrees(), total_weight())


def likelihoods(program: Program) -> list[Term]:
    return [term for term in program.merged if isinstance(term.function, LogDetLoss)]


def size_refusals(program: Program, arrays_per_graph: int) -> list[Refusal]:
    n, n_graphs = program.space.n, len(program.space.supports)
    needed = 8 * arrays_per_graph * n_graphs * n**2
    return if_too_large(needed, f"working on {n:,} x {n:,} matrices")


def refusals(program: Program, takes_degrees: bool = False) -> list[Refusal]:
    """Say what keeps ``program`` from being one likelihood plus terms on edges (or degrees)."""
    found = likelihoods(program)
    if len(found) != 1 or len(program.space.supports) > 1:
        return [Refusal("it takes exactly one GaussianLikelihood, on one graph")]
    if found[0].view not in (Matrix(0, "free"), Matrix(0, "degrees")):
        return [Refusal("it takes neither hidden nodes nor the normalized Laplacian")]
    reasons = [f"{term.source} is CVXPY code" for term in program.opaque]
    loops = [term.view for term in program.terms if isinstance(term.view, SelfLoops)]
    of_the_set = [*loops, *(Entries(view.ridge) for view in loops if view.ridge)]
    for term in program.terms:
        f = term.function
        if term.view in of_the_set or (
            term.view == found[0].view and isinstance(f, (LogDetLoss, Semidefinite))
        ):
            continue
        if takes_degrees and term.view in _ON_NODES and isinstance(f, Separable):
            continue
        if (
            term.view != edges()
            or not isinstance(f, Separable)
            or any(map(f.has, ("centre", "log", "entropy")))
        ):
            reasons.append(f"{term.source} is not a linear, squared or l1 term on single edges")
    return [Refusal(reason) for reason in dict.fromkeys(reasons)]


@dataclass(frozen=True)
class LikelihoodProgram:
    """Minimise tr(CS) - log det S + edge(w): the program, over the weight of its likelihood."""

    program: Program
    support: Support
    covariance: Array
    weight: float
    edge: Separable
    is_combinatorial: bool
    self_loops: SelfLoops | None

    @classmethod
    def of(cls, program: Program) -> LikelihoodProgram:
        (term,) = likelihoods(program)
        loss = term.function
        assert isinstance(loss, LogDetLoss)
        edge = program.form(edges()).times(1 / term.weight)
        loops = next((t.view for t in program.terms if isinstance(t.view, SelfLoops)), None)
        support = program.space.supports[0]
        return cls(program, support, loss.covariance, term.weight, edge, loss.laplacian, loops)

    @property
    def on_nodes(self) -> dict[View, Separable]:
        """The terms on the degrees and on their total, if there are any."""
        views = (term.view for term in self.program.merged if term.view in _ON_NODES)
        return {view: self.program.form(view).times(1 / self.weight) for view in views}

    def point(self, pairs: Support, weights: Array, diagonal: Array) -> Point:
        """Return the point with these weights and this diagonal of S."""
        space = Space((pairs,), self.program.space.others)
        values = {edges().block: weights}
        if not self.is_combinatorial:
            values[Block(DIAGONAL)] = diagonal
        if self.self_loops and self.self_loops.ridge:
            values[self.self_loops.ridge] = np.mean(
                diagonal - pairs.node_sums(weights), keepdims=True
            )
        return Point(space, values)
