"""A proximal method of multipliers on a working set, with every other pair priced in each round."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.functions import Shortfall, SumSquares
from ...algebra.pairdata import extent
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import Point, Space
from ...algebra.support import Array, Support
from ...algebra.views import LaplacianProduct, View, edges
from ...neighbors.distances import Distances
from ...neighbors.lowest import lowest_pairs
from ...neighbors.points import Points
from ...threads import blas_for, in_threads, slices
from ..base import Budget, Refusal, Solution
from ..certificate import CANCELLED_SHARE, assess
from ..separable import structure
from ..separable.pool import pool_of
from ..separable.pricing import WorkingSet, entry_cost

_MOST_ROUNDS, _LONGEST_STEP, _GROWTH = 50, 1e11, 3.0
_ENTERING_PER_NODE = 4
_PAIRS_PER_BLOCK = 2**20


class ProximalNewton:
    """For ``Reconstruction`` on one graph, with terms on single edges and on the degrees."""

    name = "proximal_newton"

    def is_relevant(self, program: Program) -> bool:
        return bool(_losses(program)) and structure.is_relevant(program)

    def refusals(self, program: Program) -> list[Refusal]:
        if not (losses := _losses(program)):
            return [Refusal("it needs Reconstruction")]
        rest = [
            t for t in program.terms if t not in losses and not isinstance(t.function, Shortfall)
        ]
        reasons = structure.refusals(replace(program, terms=tuple(rest)))
        if not reasons and program.form(edges()).has("entropy"):
            return [Refusal("Entropy makes every pair an edge")]
        is_dense = program.space.supports[0].complement  # then pairs are priced without a list
        return [reason for reason in reasons if not (reason.too_large and is_dense)]

    def describe(self, program: Program) -> str:
        return f"{self.name} (semismooth Newton steps, with pricing)"

    def solve(self, program: Program, budget: Budget, start: Mapping[View, Any]) -> Solution | None:
        from .proximal import Iterate

        losses, allowed = _losses(program), program.space.supports[0]
        points = np.vstack([np.sqrt(2 * t.weight) * t.view.left for t in losses]).T.copy()  # type: ignore[attr-defined]
        edge, distance = program.form(edges()), Separable(linear=Distances(Points(points, False)))
        near = WorkingSet(pool_of(allowed, distance, budget), distance, np.zeros(allowed.n)).pairs
        on_nodes = [t for t in program.merged if t not in losses and t.view != edges()]
        iterate, best = Iterate(points, edge, on_nodes, near), None
        for done in range(1, _MOST_ROUNDS + 1):
            with blas_for(allowed.n):
                errors = iterate.step(min(_GROWTH ** (done - 1), _LONGEST_STEP), budget)
            pairs, weights = iterate.pairs, iterate.weights
            entering, gains = _entering(points, iterate.y, edge, allowed, pairs)
            # An optimal graph is taken to have these degrees, and each node's worst error on all.
            worst = np.maximum(-lowest_pairs(pairs, -errors, 1, below=0.0)[0][:, 0], gains)
            bound, doubt = iterate.bound()
            degrees, used = pairs.node_sums(weights), np.flatnonzero(weights)
            point = Point(Space((pairs.subset(used),)), {edges().block: weights[used]})
            # Repeated points can bring the loss to 0, and then their neighbours give the scale.
            usual = CANCELLED_SHARE * np.median(iterate.areas) * (degrees @ degrees)
            assessment = replace(assess(program, point), uncancelled=usual)
            doubt += worst @ np.maximum(degrees, degrees.mean())
            gap = assessment.gap(bound, doubt)
            budget.record(self.name, done, gap)
            if best is None or gap < best.gap:  # the longest steps may drown in round-off
                best = Solution(point, assessment.objective, gap, self.name)
            if (is_over := budget.iterations_left(done) <= 0) or not budget.tol < gap:
                break
            iterate.add(entering)
        return best and replace(best, cut_short=is_over)


def _losses(program: Program) -> list[Term]:
    return [
        term
        for term in program.terms
        if isinstance(term.view, LaplacianProduct) and isinstance(term.function, SumSquares)
    ]


def _entering(
    points: Array, y: Array, edge: Separable, allowed: Support, working: Support
) -> tuple[Support, Array]:
    """Return each node's keenest pairs outside ``working``, and the most that one of them gains."""
    n, keys, gains = allowed.n, [], np.zeros(allowed.n)
    per_node = max(_ENTERING_PER_NODE, len(working) // (4 * n))
    for pairs, slopes in _slopes(points, y, edge, allowed):
        slopes += entry_cost(edge.at(pairs), len(pairs))
        skip = working.contains(pairs) | ~allowed.contains(pairs)
        values, positions = lowest_pairs(pairs, slopes, per_node, below=0.0, skip=skip)
        gains = np.maximum(gains, -values[:, 0])
        keys.append((pairs.keys[positions[positions >= 0]], values[positions >= 0]))
    found, values = (np.concatenate(column) for column in zip(*keys, strict=True))
    pairs, values = Support.with_values(n, *np.divmod(found, n), values)
    positions = lowest_pairs(pairs, values, per_node, below=0.0)[1]
    return pairs.subset(np.unique(positions[positions >= 0])), gains


def _slopes(
    points: Array, y: Array, edge: Separable, allowed: Support
) -> Iterator[tuple[Support, Array]]:
    """Yield the slopes of the loss and the degrees' terms, wherever they may outweigh the cost."""
    from .kernels import gather

    if not allowed.complement:
        yield allowed, gather(points, *allowed.pairs, y)
        return
    (n, m), ones = points.shape, np.ones(allowed.n)
    least = (
        -np.inf if extent(edge.lower)[1] > 0 else extent(edge.linear)[0] - extent(edge.absolute)[1]
    )
    # (r_i - r_j)'(x_i - x_j) + price_i + price_j is of low rank.
    own = np.einsum("ij,ij->i", y[:, :m], points) + y[:, m:].sum(axis=1)
    left = np.column_stack([-y[:, :m], -points, own, ones])
    right = np.column_stack([points, y[:, :m], ones, own])

    def in_block(block: slice) -> tuple[Support, Array]:
        slopes = left[block] @ right[block.start :].T
        rows, cols = np.divmod(np.flatnonzero(slopes < -least), n - block.start)
        rows, cols = rows[rows < cols] + block.start, cols[rows < cols] + block.start
        return Support(n, rows * n + cols), gather(points, rows, cols, y)

    yield from in_threads(in_block, slices(n, _PAIRS_PER_BLOCK // n))
