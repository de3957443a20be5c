"""Chooses the edges that noise does not explain, and fits their weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..algebra.space import Point
from ..algebra.views import edges
from ..arrays import Array
from ..atoms.constraints import AllowedEdges
from ..data.labels import Nodes, PerNode
from ..heuristics.comparison import Comparison
from ..heuristics.pursuit import Proposal, Pursuit
from ..heuristics.roots import may_have_root
from ..heuristics.sampling import SampledBasis
from ..heuristics.spectrum import Spectrum
from ..model.lowering import Lowering
from ..model.problem import Problem
from ..model.procedure import Solve
from ..solvers.base import WarmStart
from ..tuning.tolerance import Fit, best_fit, sensitivity

_MOST_REFITS = 12  # a safe cap: each refit drops edges, and few are left to drop after the first
# A draft's edge stays, however light, if it is this many times the noise in the tolerance.
_CLEAR = 20


class Clues(NamedTuple):
    """What the choice of one graph's edges goes by."""

    #: By falling eigenvalue, if those are known.
    templates: PerNode
    #: How far each two of them can be told apart, from 0 to 1.
    gaps: Array
    n_samples: int | None
    #: Flags the nodes that must keep an edge.
    attached: PerNode
    is_laplacian: bool = False
    #: Whether to solve the convex program too, as it can choose among exact fits.
    needs_draft: bool = False
    #: Keeps the graph from vanishing, if no constraint does.
    least_degree: float = 0.0
    #: The whole covariance, if it is known.
    spectrum: Spectrum | None = None


class Pruner:
    """Fits one graph on few edges. Its fits meet the problem's constraints."""

    def __init__(self, graph: Problem, clues: Clues, share: float, solve: Solve) -> None:
        self._graph, self._clues, self._share, self._solve = graph, clues, share, solve
        lowering = graph._lower()
        self.nodes, self._space, n = lowering.nodes, lowering.space, len(lowering.nodes)
        self.sensitivity, self._attached = sensitivity(lowering), self.nodes.align(clues.attached)
        self._allowed, self._required = allowed_pairs(lowering), np.zeros((n, n), bool)
        self.notes: list[str] = []
        self.is_empty = not self._attached.any()
        for atom in graph.constraints:
            self._required[atom.required_pairs(self.nodes).pairs] = True

    def pursuit(self) -> Pursuit:
        clues = self._clues
        V, gaps = _completed(self.nodes.align(clues.templates), clues.gaps)
        graph = self._allowed, self._attached, clues.is_laplacian
        return Pursuit(
            SampledBasis(V, gaps, clues.n_samples), *graph, self._share, self._solve.budget
        )

    def compared(self, proposal: Proposal) -> Proposal:
        """Put a doubtful proposal against the graphs that an even filter would imply."""
        spectrum, S = self._clues.spectrum, proposal.matrix
        is_late = self._solve.budget.seconds_left <= 0
        if spectrum is None or spectrum.eigenvalues is None or self.is_empty or is_late:
            return proposal
        # A square has a diagonal, which goes unseen only if all nodes are alike in degree.
        degrees = S.sum(axis=1)
        is_doubtful = S.diagonal().any() or degrees.std() < 0.1 * degrees.mean()
        is_doubtful |= not proposal.is_sound
        if spectrum.across is None and not (
            is_doubtful and may_have_root(spectrum.eigenvalues, spectrum.templates.values)
        ):
            return proposal
        comparison = Comparison(spectrum, self.nodes, self._allowed, self._solve.budget)
        own = comparison.add(S)
        comparison.add_roots()
        self.notes = comparison.notes()
        if (best := comparison.best) is own or best.is_poor or not best.is_simple:
            return proposal
        return Proposal(best.score, best.fits, best.shift, best.shift)

    def refitted(self, proposal: Proposal) -> Fit | None:
        """Fit the proposed edges, and more where the constraints need them."""
        weights = np.where(self._allowed & (not self.is_empty), proposal.matrix, 0.0)
        return self._pruned(weights, proposal.evidence, weights > 0, np.inf)

    def thinned(self, draft: Array) -> Fit | None:
        """Drop the light edges of a draft and refit the rest, until none is left to drop."""
        clear = _CLEAR * self._graph.constraints[0].tolerance / self.sensitivity  # type: ignore[attr-defined]
        likeliest = (draft == draft.max(axis=1, keepdims=True)) & (draft > 0)
        return self._pruned(draft, draft, likeliest & self._attached[:, None], clear)

    def misfit(self, fit: Fit) -> float:
        """Return the residual, over that of an unrelated graph of the same size."""
        unrelated = np.linalg.norm(fit.adjacency) * self.sensitivity / len(fit.adjacency)
        return float(fit.residual / (unrelated or np.inf))

    def _pruned(self, weights: Array, evidence: Array, sure: Array, clear: float) -> Fit | None:
        sure = sure | sure.T | self._required | self._required.T

        def worth_keeping(weights: Array) -> Array:
            return sure | (weights > min(self._share * weights.max(), clear))

        kept, n_more = worth_keeping(weights), 1
        fit = self._fit(kept, weights)
        while fit is None and n_more < 2 * len(kept):  # give each node its next likeliest pairs
            ranks = np.where(kept | ~self._allowed, np.inf, -evidence).argsort().argsort()
            fit, n_more = self._fit(kept | (ranks < n_more), weights), 2 * n_more
        for _ in range(_MOST_REFITS):
            if fit is None or not fit.adjacency[~(kept := worth_keeping(fit.adjacency))].any():
                break
            if (refit := self._fit(kept, fit.adjacency)) is None:
                break
            fit = refit
        return fit

    def _fit(self, kept: Array, start: Array) -> Fit | None:
        masked, solve = self._graph.subject_to(only(kept | kept.T, self.nodes)), self._solve
        fit = best_fit(
            masked._statement,
            self._clues.least_degree,
            solve.solver,
            solve.budget,
            starting_at(self._space.zeros(), [start]),
        )
        return fit if fit and fit.is_feasible else None


def proposals(pruners: list[Pruner], drafts: list[list[Array]], likeness: Array) -> list[Proposal]:
    """Propose each graph's edges. ``likeness`` is the strength that couples each two graphs."""
    pursuits = [pruner.pursuit() for pruner in pruners]
    found = list(map(Pruner.compared, pruners, map(Pursuit.best, pursuits, drafts)))
    for k in np.flatnonzero(likeness.any(axis=1)):
        if pursuits[k].budget.seconds_left <= 0:
            break
        partners = [(a, each.matrix) for a, each in zip(likeness[k], found, strict=True) if a]
        # A pair needs less evidence if the other graphs have it, and more if they do not.
        votes = sum(strength * np.where(matrix > 0, -1, 1) for strength, matrix in partners)
        starts = [found[k].matrix, np.sum([a * matrix for a, matrix in partners], axis=0)]
        found[k] = pursuits[k].polished(starts, np.sqrt(1 + np.clip(votes, -1, 0.5) / 2))
    return found


def allowed_pairs(lowering: Lowering) -> Array:
    """Flag the pairs that the masks leave."""
    allowed = np.zeros((len(lowering.nodes),) * 2, bool)
    allowed[lowering.space.supports[0].pairs] = True
    return allowed | allowed.T


def starting_at(zero: Point, adjacencies: list[Array]) -> WarmStart:
    pairs = (support.pairs for support in zero.space.supports)
    weights = (W[ends] for W, ends in zip(adjacencies, pairs, strict=True))
    return WarmStart(point=zero.updated({edges(g).block: w for g, w in enumerate(weights)}))


def only(matrix: Array, nodes: Nodes) -> AllowedEdges:
    """Allow the pairs at which a matrix in the order of ``nodes`` is not 0."""
    return AllowedEdges(labelled(1.0 * (matrix != 0), nodes))


def labelled(matrix: Array, nodes: Nodes) -> PerNode:
    return PerNode(matrix, nodes.labels, "weights", square=True)


def _completed(V: Array, gaps: Array) -> tuple[Array, Array]:
    """Extend a few templates to a basis, whose other vectors are all tied."""
    n, k = V.shape
    if k == n:
        return V, gaps
    padded = np.pad(gaps, (0, n - k), constant_values=gaps.max() or 1.0)
    padded[k:, k:] = 0.0
    return np.hstack([V, np.linalg.qr(V, "complete").Q[:, k:]]), padded
