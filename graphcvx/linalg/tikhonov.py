"""Tikhonov regularisation on a graph: the smoothest values that stay near given ones.

Both functions solve (L + diag(trust)) u = trust * target. In ``smoothest`` the signals share one
vector of trust. In ``smoothed`` the trust is 1, but for each signal's own gaps.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from math import log
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.threads import blas_for, for_slices, in_threads, slices
from .breadth_first import nearest_root, reached_from, rows_of
from .clusters import by_clusters
from .conjugate_gradient import GraphSystem, conjugate_gradient
from .factoring import LEAST_COST, MOST_DENSE, factored, factoring_cost

#: About what ``by_clusters`` takes for a column, in products with the matrix.
_CLUSTERS_COST = 1000
#: Columns that are solved together: 8 doubles fill a cache line.
_LANES = 8
#: The relative error above which an answer is passed on to a more careful method.
_TOL = 1e-8
#: A safe cap on the steps of conjugate gradients, after which another method takes over.
_MOST_STEPS = 3 * _CLUSTERS_COST
#: Up to this many nodes, ``smoothed`` uses a dense inverse. At 400 nodes that was the quicker for
#: 300 signals, and at 350 the slower for 100.
_ALWAYS_INVERTED = 400
#: With more signals than nodes, it does so up to this size, at which the inverse takes 8 MB.
_MOST_NODES_TO_INVERT = 1000
#: Signals are taken in batches of this many values: 512 kB, which stay in the cache.
_ENTRIES_IN_CACHE = 2**16
#: The same for ``smoothest``, which makes several copies of a batch: 32 MB each.
_ENTRIES_IN_MEMORY = 2**22


def smoothest(adjacency: sparse.csr_array, trust: Array, targets: Array) -> Array:
    """Minimise sum_i trust_i (u_i - target_i)^2 + u'Lu, for each row of ``targets``.

    Infinite trust fixes a value. A component without any trust comes back as NaN.
    """
    is_fixed, is_trusted = np.isinf(trust), trust > 0
    is_free = reached_from(adjacency, is_trusted) & ~is_fixed
    if not is_free.any():
        return np.where(is_fixed, targets, np.nan)
    if adjacency.data.min(initial=1) < 1e-250:  # products with such weights would underflow
        adjacency, trust = adjacency * 2.0**300, trust * 2.0**300
    trusted = targets.compress(is_trusted, axis=1)
    low, high = trusted.min(axis=1, keepdims=True), trusted.max(axis=1, keepdims=True)
    centre = np.minimum(np.maximum(low, 0), high)
    size = np.maximum(np.maximum(high - centre, centre - low), 1e-300)
    # Each answer is a weighted mean of the targets. A column of ones shows if the weights add up.
    solution = np.ones((trust.size, len(targets) + 1))
    solution[:, :-1] = (np.where(is_trusted, targets - centre, 0.0) / size).T
    equations = partial(_Subsystem, adjacency, trust, solution.copy(), solution)
    part = equations(unsettled := is_free.nonzero()[0])
    for solve in (_by_conjugate_gradients, _by_factoring, _by_clusters):
        with blas_for(min(part.n, MOST_DENSE)):
            found = solve(part)
        if found is not None:
            solution[unsettled] = found
            # A barely attached cluster can be wrong with no residual, but its ones then fall short.
            unsettled = unsettled[~(np.abs(found[:, -1] - 1) <= _TOL)]
            if not unsettled.size:
                break
            part = equations(unsettled)
    values = centre + size * (np.ascontiguousarray(solution.T[:-1]) / solution[:, -1])
    return np.where(is_free, values, np.where(is_fixed, targets, np.nan))


def smoothed(values: Array, adjacency: sparse.csr_array) -> Array:
    """Minimise ``||values - Y||**2 + tr(Y' L Y)`` over Y, which has one row per node.

    Gaps are left out of the fit. Where a whole component is missing from a signal, any constant
    is optimal, and it gets the mean of what that signal does have.
    """
    (n, m), seen = values.shape, np.isfinite(values)
    # L ignores offsets, so removing them costs nothing and keeps the digits.
    counts, offsets = seen.sum(axis=0), np.where(seen, values, 0.0).sum(axis=0)
    offsets = np.where(counts > 0, offsets / np.maximum(counts, 1), offsets.sum() / counts.sum())
    centred = np.where(seen, values - offsets, 0.0)
    if not seen.all():
        _smooth_with_gaps(adjacency, seen, centred)
    elif n <= max(_ALWAYS_INVERTED, min(m, _MOST_NODES_TO_INVERT)):
        centred = np.linalg.inv(np.diag(1 + adjacency.sum(axis=1)) - adjacency.toarray()) @ centred
    else:
        for some in slices(m, max(_ENTRIES_IN_MEMORY // n, _LANES)):
            centred[:, some] = smoothest(adjacency, np.ones(n), centred[:, some].T).T
    return offsets + centred


def _smooth_with_gaps(adjacency: sparse.csr_array, seen: Array, signals: Array) -> None:
    """Smooth the columns of ``signals`` in place. They are 0 where they are not ``seen``.

    Each column has a matrix of its own, and setting up ``smoothest`` for each took 7 times as long
    on 300 signals of 100 nodes. So several columns are solved as one block-diagonal system, and
    ``smoothest`` gets only those that this leaves inaccurate.
    """
    from scipy.sparse.csgraph import connected_components

    (n, m), degrees = signals.shape, adjacency.sum(axis=1)
    component = connected_components(adjacency, directed=False)[1]
    members = sparse.csr_array((np.ones(n), (component, np.arange(n))))
    trust = seen | (members @ seen == 0)[component]

    def solve(some: slice) -> None:
        diagonals = trust[:, some] + degrees[:, None]

        def times(x: Array) -> Array:
            return diagonals * x - adjacency @ x

        sizes = np.maximum(np.abs(signals[:, some]).max(axis=0), 1e-300)
        right = signals[:, some] / sizes
        x = conjugate_gradient(
            times, right, lambda residual: residual / diagonals, max_steps=_MOST_STEPS, rtol=1e-11
        )
        errors = np.abs((right - times(x)) / diagonals).max(axis=0)
        for k in np.flatnonzero(~(errors <= _TOL * np.abs(x).max(axis=0))):
            x[:, k] = smoothest(adjacency, 1.0 * trust[:, some.start + k], right[None, :, k])[0]
        signals[:, some] = sizes * x

    for_slices(solve, m, max(_ENTRIES_IN_CACHE // n, _LANES))


class _Subsystem:
    """The equations of some nodes, given the values of the others."""

    def __init__(
        self, adjacency: sparse.csr_array, trust: Array, targets: Array, values: Array, nodes: Array
    ) -> None:
        from .graph_jit import restrict

        self.n, places = nodes.size, np.full(trust.size, -1, np.int32)
        places[nodes], self._nodes, self._adjacency = np.arange(self.n), nodes, adjacency
        self.diagonal = trust[nodes]
        self.right = self.diagonal[:, None] * targets.take(nodes, axis=0)
        room = adjacency.data.size // 2
        pairs = np.empty(room + 1, np.int32), np.empty(room + 1, np.int32), np.empty(room + 1)
        count = restrict(
            rows_of(adjacency), nodes, places, values, pairs, self.diagonal, self.right
        )
        self.rows, self.cols, self.weights = (part[:count] for part in pairs)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        ends = np.concatenate([self.cols, self.rows]), np.concatenate([self.rows, self.cols])
        return sparse.csr_array((np.tile(self.weights, 2), ends), (self.n, self.n))

    @cached_property
    def factoring_cost(self) -> float:
        return factoring_cost(self.matrix)

    def coarse(self) -> tuple[Array, Array]:
        """Build the coarse level of a two-level preconditioner.

        Returns each node's group of neighbouring nodes, and the inverse of the groups' system.
        """
        count = min(int(2 * self.n**0.5), 1500)
        roots = np.random.default_rng(0).choice(self._nodes, count, replace=False)
        groups = nearest_root(self._adjacency, roots)[self._nodes].clip(0)
        ends = groups.take(self.rows) * count + groups.take(self.cols)
        between = np.bincount(ends, self.weights, count**2).reshape(count, count)
        scales = np.bincount(groups, self.diagonal * (1 + 1e-9)) ** -0.5
        inverse = np.linalg.inv(np.eye(count) - (between + between.T) * scales * scales[:, None])
        return groups, inverse * scales * scales[:, None]


def _by_conjugate_gradients(part: _Subsystem) -> Array | None:
    """Run conjugate gradients, unless they are on course to take longer than another way."""
    if part.n <= MOST_DENSE:
        return None
    system = GraphSystem(part.rows, part.cols, -part.weights, part.diagonal, forest=False)
    width, trusted_share = part.right.shape[1], part.right[:, -1].sum() / part.diagonal.sum()
    allowed = 1e-11 * part.diagonal * min(1.0, 100 * trusted_share)
    if trusted_share < 0.03:  # values must travel far
        system.coarsen(*part.coarse())
    # As few groups of columns as possible, of about equal width.
    groups = slices(width, -(-width // -(-width // _LANES)))
    step_cost = 0.7 * len(groups) + 0.3 * width

    def is_hopeless(so_far: list[float], excess: float) -> bool:
        # Every 8 steps, extrapolate the recent rate of convergence to the end.
        so_far.append(log(excess))
        if (steps := len(so_far)) % 8 or steps < 16:
            return False
        rate = max(so_far[steps // 2 - 1] - so_far[-1], 1e-9) / (steps // 2)
        cost = step_cost * min(so_far[-1] / rate, 30 * steps) - 6 * width
        return cost > LEAST_COST and cost > part.factoring_cost

    def solve(group: slice) -> Array | None:
        right = part.right[:, group]
        x = system.solve(right, allowed, _MOST_STEPS, is_hopeless=partial(is_hopeless, []))
        return x if (2e-11 * part.diagonal >= np.abs(right - system.times(x)).T).all() else None

    solution = np.empty(part.right.shape)
    mapped: Any = in_threads if part.weights.size > 20_000 else map
    for group, x in zip(groups, mapped(solve, groups), strict=True):
        if x is None:
            return None
        solution[:, group] = x
    return solution


def _by_factoring(part: _Subsystem) -> Array | None:
    """Solve directly, unless ``by_clusters`` is expected to be quicker."""
    diagonal, right, rows, cols = part.diagonal * (1 + 1e-15), part.right, part.rows, part.cols
    solve: Callable[[Array], Array]
    if part.n <= MOST_DENSE:
        matrix = np.diag(diagonal)
        matrix[rows, cols] = matrix[cols, rows] = -part.weights
        solve = partial(np.linalg.solve, matrix)
    elif part.factoring_cost > _CLUSTERS_COST * right.shape[1]:
        return None
    else:
        solve = factored(part.matrix, diagonal).solve
    solution = solve(right)
    # Iterative refinement.
    # Round-off in the degrees adds up along a long chain. Differences across edges are free of it.
    for _ in range(5):
        errors = np.abs(solution[:, -1] - 1)
        if not ((errors > _TOL) & (errors < 0.03)).any():
            break
        flows = (part.weights * (x[cols] - x[rows]) for x in solution.T)
        inflows = [np.bincount(rows, f, part.n) - np.bincount(cols, f, part.n) for f in flows]
        solution += solve(right - right[:, -1:] * solution + np.column_stack(inflows))
    return solution


def _by_clusters(part: _Subsystem) -> Array:
    solution = by_clusters(part.matrix, part.right[:, -1], part.right[:, :-1])
    return np.column_stack([solution, np.ones(part.n)])
