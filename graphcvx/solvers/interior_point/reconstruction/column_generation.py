"""Column generation: start on the nearest pairs, then add those with a negative reduced cost.

An absolute value about a positive centre has a *kink* there. Such a weight is split in two: the
part up to the kink, which is always *held* in the working set, and the part above it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....algebra.pairdata import exceptions, extent, without_exceptions
from ....algebra.separable import Separable
from ....algebra.support import Support
from ....arrays import Array
from ....neighbors.distances import Distances
from ....neighbors.lowest import lowest_pairs
from ....neighbors.points import Points
from ....runtime.budget import Budget
from ....runtime.threads import in_threads, slices
from ...separable.candidates import candidates_for
from ...separable.working_set import per_pair
from .products_jit import gather

_PAIRS_PER_BLOCK = 2**20  # 8 MB of gradients for each thread
_MOST_LISTED_ENTRIES = 2**19  # pairs times coordinates; with more, matrix products take over


def held_pairs(edge: Separable, allowed: Support) -> tuple[Support, Separable]:
    """Return the pairs with a positive lower bound or kink, and their function up to there."""
    pairs = ~Support.complete(allowed.n)
    if max(extent(edge.lower)[1], extent(edge.centre)[1]) <= 0:
        return pairs, Separable(lower=0.0, upper=0.0)
    for table in (edge.lower, edge.centre):
        is_everywhere = extent(without_exceptions(table))[1] > 0
        pairs |= allowed if is_everywhere else exceptions(table, allowed.n) & allowed
    form = edge.at(pairs)
    kink = per_pair(_kink(form), len(pairs))
    form, pairs, kink = form.take(kink > 0), pairs.subset(kink > 0), kink[kink > 0]
    secant = form.absolute * (np.abs(kink - form.centre) - np.abs(form.centre)) / kink
    return pairs, Separable(form.linear + secant, form.quadratic, lower=form.lower, upper=kink)


def above_kink(form: Separable) -> Separable:
    """Return the function of what a weight has beyond its lower bound and its kink."""
    kink = _kink(form)
    linear = form.linear + form.absolute + 2 * form.quadratic * kink
    return Separable(linear, form.quadratic, lower=0.0, upper=form.upper - kink)


def _kink(form: Separable) -> Array:
    return np.minimum(np.maximum(form.centre, form.lower), form.upper)


class ColumnGeneration:
    """The pricing step. Pairs are ranked by their reduced cost over their squared length.

    That favours short pairs. Long ones would fill in the Cholesky factor.
    """

    def __init__(self, points: Array, edge: Separable, allowed: Support, budget: Budget) -> None:
        self._points, self._edge, self._allowed, self._budget = points, edge, allowed, budget
        self._least_length = 1e-20 * float(np.abs(points).max(initial=0.0)) ** 2 or 1.0
        self._is_listed = (
            not allowed.complement or len(allowed) * points.shape[1] <= _MOST_LISTED_ENTRIES
        )

    def nearest(self, count: int) -> Support:
        """Return each node's ``count`` nearest pairs."""
        listed = self._allowed
        if not self._is_listed:
            distances = Separable(linear=Distances(Points(self._points, False)))
            listed = candidates_for(listed, distances, self._budget, count).listed
        if len(listed) <= count * listed.n:
            return listed
        lengths = gather(self._points, *listed.pairs, self._points)
        return listed.subset(_chosen(lowest_pairs(listed, lengths, count)[1]))

    def entering(self, y: Array, working: Support, count: int) -> tuple[Support, Array]:
        """Return each node's most violated pairs outside ``working``, and its largest violation."""
        n, found, violations = working.n, [], np.zeros(working.n)
        for pairs, gradient in self._gradients(y):
            if not self._is_listed and self._budget.seconds_left <= 0:
                return ~Support.complete(n), violations + np.inf
            form = above_kink(self._edge.at(pairs))
            gradient += form.linear
            violated = np.flatnonzero((gradient < 0) & (form.upper > 0))
            pairs, gradient = pairs.subset(violated), gradient[violated]
            if (skip := working.contains(pairs) | ~self._allowed.contains(pairs)).all():
                continue
            violations = np.maximum(
                violations, -lowest_pairs(pairs, gradient, 1, None, 0.0, skip)[0][:, 0]
            )
            gradient /= gather(self._points, *pairs.pairs, self._points) + self._least_length
            best = _chosen(lowest_pairs(pairs, gradient, count, None, 0.0, skip)[1])
            found.append((pairs.keys[best], gradient[best]))
        if not found:
            return ~Support.complete(n), violations
        keys, gradient = map(np.concatenate, zip(*found, strict=True))
        if len(found) > 1:
            keys = keys[_chosen(lowest_pairs(Support(n, keys), gradient, count, below=0.0)[1])]
        return Support(n, keys), violations

    def _gradients(self, y: Array) -> Iterator[tuple[Support, Array]]:
        """Yield the gradient of the loss and the degrees' terms, where it may outweigh the cost."""
        points, allowed, edge = self._points, self._allowed, self._edge
        if self._is_listed:
            yield allowed, gather(points, *allowed.pairs, y)
            return
        (n, m), ones = points.shape, np.ones(allowed.n)
        # With residuals r and multipliers u, (r_i - r_j)'(x_i - x_j) + u_i + u_j is of low rank.
        own = np.einsum("ij,ij->i", y[:, :m], points) + y[:, m:].sum(axis=1)
        left = np.column_stack([-y[:, :m], -points, own, ones])
        right = np.column_stack([points, y[:, :m], ones, own])

        def in_block(block: slice) -> tuple[Support, Array]:
            gradient = left[block] @ right[block.start :].T
            found = np.flatnonzero(gradient < -extent(edge.linear)[0])
            rows, cols = np.divmod(found, n - block.start)
            rows, cols = rows[rows < cols] + block.start, cols[rows < cols] + block.start
            return Support(n, rows * n + cols), gather(points, rows, cols, y)

        yield from in_threads(in_block, slices(n, _PAIRS_PER_BLOCK // n))


def _chosen(positions: Array) -> Array:
    return np.unique(positions[positions >= 0])
