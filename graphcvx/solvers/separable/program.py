"""Separable programs, their Lagrange dual, and the duality gap that certifies an answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...algebra.pairdata import extent
from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.space import Point, Space
from ...algebra.support import Support
from ...algebra.views import Degrees, edges, total_weight
from ...arrays import Array
from ...neighbors.finder import BYTES_PER_LISTED_PAIR
from ...neighbors.lowest import lowest_pairs
from ...runtime.budget import Budget
from ..base import Need, Refusal, Scope, Solution, WarmStart
from ..certificate import assess
from ..structure import ENTRYWISE, Structure
from .candidates import Candidates, candidates_for, is_searchable
from .working_set import WorkingSet, entry_cost, per_pair

#: Under this share of the mean degree, a node counts as far from all others.
TINY_DEGREE = 1e-3
# Of multipliers. From here on, the round-off of the largest exceeds the accuracy that the others
# need. Mere uneven density stays below, and keeps the usual, faster start.
_OUTLIER_RATIO = 1e9


class SeparableScope(Scope):
    """Non-negative weights, with entrywise terms on them and on their sums."""

    takes = ENTRYWISE

    def limits(self, structure: Structure) -> Iterator[str]:
        if structure.has_signed_weights:
            yield "it needs non-negative weights"
        if structure.has_two_centres:
            yield "it has absolute values about two different centres"

    def memory(self, structure: Structure) -> Need:
        program = structure.program
        listed = sum(
            len(support)
            for graph, support in enumerate(program.space.supports)
            if not is_searchable(support, program.form(edges(graph)))
        )
        return Need(BYTES_PER_LISTED_PAIR * listed, f"listing {listed:,} pairs")


def why_not_separable(program: Program) -> list[Refusal]:
    return SeparableScope().refusals(Structure(program))


@dataclass(frozen=True)
class SeparableProgram:
    """Minimise edge(w) + degree(d) + total(sum of d), where d holds the degrees of w.

    The dual has a multiplier for each degree and a last one for the total. A node's dual variable
    is its own multiplier plus the total's. Given these, the pairs decouple. The *violation* of pair
    (i, j) is ``node_duals[i] + node_duals[j]`` less its linear cost, which is minus its reduced
    cost. Its weight is a rising function of that violation.
    """

    program: Program
    support: Support
    edge: Separable
    degree: Separable
    total: Separable
    graph: int = 0

    @classmethod
    def of(cls, program: Program, graph: int = 0) -> SeparableProgram:
        edge, degree, total = (program.form(view(graph)) for view in (edges, Degrees, total_weight))
        return cls(program, program.space.supports[graph], edge, degree, total, graph)

    @property
    def has_total(self) -> bool:
        return any(term.view == total_weight(self.graph) for term in self.program.merged)

    @property
    def is_strictly_convex(self) -> bool:
        return extent(self.edge.quadratic + self.edge.entropy)[0] > 0

    @staticmethod
    def node_duals(multipliers: Array) -> Array:
        return multipliers[:-1] + multipliers[-1]

    @staticmethod
    def violated(
        pairs: Support, edge: Separable, multipliers: Array
    ) -> tuple[Array, Separable, Array]:
        """Find the pairs that may have weight at these multipliers.

        Returns their positions, their function without its linear part, and their violations.
        """
        from .pairs_jit import violated_pairs

        size, rest = len(pairs), replace(edge, linear=0.0)
        positions, violation = np.empty(size, np.int64), np.empty(size)
        linear, needed = per_pair(edge.linear, size), entry_cost(rest, 1)
        count = violated_pairs(*pairs.pairs, linear, needed, multipliers, positions, violation)
        return positions[:count], rest.take(positions[:count]), violation[:count]

    def dual_value(self, pairs: Support, edge: Separable, multipliers: Array) -> float:
        """Return a lower bound on the optimum, provided that no pair left out is violated."""
        nodes = (
            with_finite_dual(self.degree, multipliers[:-1]),
            with_finite_dual(self.total, multipliers[-1:]),
        )
        multipliers = np.concatenate([multiplier for _, multiplier in nodes])
        _, rest, violation = self.violated(pairs, edge, multipliers)
        return rest.least_value(violation) + sum(
            form.least_value(-multiplier) for form, multiplier in nodes
        )

    def start(
        self, start: WarmStart, budget: Budget, may_guess: bool = False
    ) -> tuple[Array, WorkingSet]:
        """Return the first multipliers, and the first working set."""
        earlier = start.multipliers
        multipliers = np.r_[earlier.get(Degrees(self.graph), np.zeros(self.support.n)), 0.0]
        if self.has_total:
            multipliers[-1:] = earlier.get(total_weight(self.graph), 0.0)
        candidates = candidates_for(
            self.support, self.edge, budget, demand=self._demand, may_guess=may_guess
        )
        working = WorkingSet(
            candidates, self.edge, self.node_duals(multipliers), self._has_outliers(multipliers)
        )
        if Degrees(self.graph) not in earlier and self.degree.has("log"):
            multipliers[:-1] = working.cheapest() / 2
            if self._has_outliers(multipliers):
                working = WorkingSet(
                    candidates, self.edge, self.node_duals(multipliers), has_outliers=True
                )
        return multipliers, working

    def _has_outliers(self, multipliers: Array) -> bool:
        """Tell whether, under a log barrier, some nodes' multipliers dwarf the ordinary ones."""
        if not self.degree.has("log"):
            return False
        # This is about the multiplier of a node whose pairs cost nothing.
        least = np.sqrt(extent(self.edge.quadratic)[1] * np.max(self.degree.log))
        return bool(
            least and multipliers.max() > _OUTLIER_RATIO * max(multipliers[:-1].min(), least)
        )

    def _demand(self, nodes: Array, node_duals: Array) -> Array | float:
        if self.has_total:
            return self.total.lower / self.support.n
        return self.degree.take(nodes).minimiser(-node_duals)

    def solution(
        self,
        pairs: Support,
        weights: Array,
        multipliers: Array,
        solver: str,
        lower_bound: float | None,
        least_size: float = 0.0,
    ) -> Solution:
        """Certify ``weights``, unless there is no bound, and keep only the pairs that are edges."""
        kept = np.flatnonzero(weights)
        if kept.size < weights.size:
            pairs, weights = pairs.subset(kept), weights[kept]
        point = Point(Space((pairs,)), {edges().block: weights})
        restart = WarmStart({Degrees(): multipliers[:-1], total_weight(): multipliers[-1:]})
        if lower_bound is None:
            return Solution(point, np.nan, np.inf, solver, restart, is_rough=True)
        assessment = assess(self.program, point)
        return Solution(
            point,
            assessment.objective,
            assessment.gap(lower_bound, 0.0, least_size),
            solver,
            restart,
            size=assessment.scale,
        )


def attach_far_nodes(
    pairs: Support, weights: Array, violation: Array, degree: Separable, multipliers: Array
) -> None:
    """Recompute the weights of far nodes, which round-off loses.

    A node far from all others has a huge multiplier and a tiny degree, so its weights are
    differences of huge numbers. Its degree is known from its multiplier all the same, and goes to
    its most violated pair.
    """
    wanted = degree.minimiser(-multipliers)
    is_far = (degree.log > 0) & (wanted < TINY_DEGREE * 2 * weights.sum() / pairs.n)
    if is_far.any():
        best = lowest_pairs(pairs, -violation, 1)[1][:, 0]
        bare = is_far & (pairs.node_sums(weights) == 0) & (best >= 0)
        weights[best[bare]] = wanted[bare]
        factors = np.where(is_far, wanted / np.maximum(pairs.node_sums(weights), 1e-300), 1.0)
        rows, cols = pairs.pairs
        weights *= np.where(wanted[rows] < wanted[cols], factors[rows], factors[cols])


def with_coverage(
    solution: Solution, candidates: Candidates, budget: Budget, done: int
) -> Solution:
    """Record what the solver examined, and whether a limit stopped it."""
    # A search that ran out of time has not examined what it set out to.
    gap = np.inf if budget.seconds_left <= 0 and not candidates.is_exact else solution.gap
    cut_short = budget.iterations_left(done) <= 0
    return replace(
        solution, gap=gap, exact=candidates.is_exact, notes=candidates.notes, cut_short=cut_short
    )


def with_finite_dual(form: Separable, multipliers: Array) -> tuple[Separable, Array]:
    """Clip the multipliers to the dual's domain, which round-off may have made them leave."""
    runs_away = np.isinf(form.upper) & (form.quadratic + form.entropy == 0)
    least = np.where(runs_away, -(form.linear + form.absolute), -np.inf)
    return replace(form, lower=np.maximum(form.lower, 0.0)), np.maximum(multipliers, least)
