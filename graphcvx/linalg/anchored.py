"""The smoothest values on a graph that stay near given ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from math import log
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.threads import blas_for, in_threads, slices
from .breadth_first import nearest_root, reached_from, rows_of
from .clusters import by_clusters
from .conjugate_gradient import GraphSystem
from .factoring import LEAST_COST, MOST_DENSE, factored, factoring_cost

#: About what ``by_clusters`` takes for a column, in products with the matrix.
_CLUSTERS_COST = 1000
_LANES, _TOL = 8, 1e-8


def smoothest(adjacency: sparse.csr_array, trust: Array, targets: Array) -> Array:
    """Minimise sum_i trust_i (u_i - target_i)^2 + u'Lu, for each row of ``targets``.

    Infinite trust fixes a value. A component without any trust comes back as NaN.
    """
    is_fixed, is_held = np.isinf(trust), trust > 0
    is_free = reached_from(adjacency, is_held) & ~is_fixed
    if not is_free.any():
        return np.where(is_fixed, targets, np.nan)
    if adjacency.data.min(initial=1) < 1e-250:  # products with such weights would underflow
        adjacency, trust = adjacency * 2.0**300, trust * 2.0**300
    held = targets.compress(is_held, axis=1)
    low, high = held.min(axis=1, keepdims=True), held.max(axis=1, keepdims=True)
    centre = np.minimum(np.maximum(low, 0), high)
    size = np.maximum(np.maximum(high - centre, centre - low), 1e-300)
    # Each answer is a weighted mean of the targets. A column of ones shows if the weights add up.
    solution = np.ones((trust.size, len(targets) + 1))
    solution[:, :-1] = (np.where(is_held, targets - centre, 0.0) / size).T
    equations = partial(_Part, adjacency, trust, solution.copy(), solution)
    part = equations(unsettled := is_free.nonzero()[0])
    for solve in (_iterated, _direct, _clustered):
        with blas_for(min(part.n, MOST_DENSE)):
            found = solve(part)
        if found is not None:
            solution[unsettled] = found
            # A cluster that hangs by a thread leaves no residual, but its weights fall short of 1.
            unsettled = unsettled[~(np.abs(found[:, -1] - 1) <= _TOL)]
            if not unsettled.size:
                break
            part = equations(unsettled)
    values = centre + size * (np.ascontiguousarray(solution.T[:-1]) / solution[:, -1])
    return np.where(is_free, values, np.where(is_fixed, targets, np.nan))


class _Part:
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
        """Group neighbouring nodes, and return the inverse of the groups' system too."""
        count = min(int(2 * self.n**0.5), 1500)
        roots = np.random.default_rng(0).choice(self._nodes, count, replace=False)
        groups = nearest_root(self._adjacency, roots)[self._nodes].clip(0)
        ends = groups.take(self.rows) * count + groups.take(self.cols)
        ties = np.bincount(ends, self.weights, count**2).reshape(count, count)
        scales = np.bincount(groups, self.diagonal * (1 + 1e-9)) ** -0.5
        inverse = np.linalg.inv(np.eye(count) - (ties + ties.T) * scales * scales[:, None])
        return groups, inverse * scales * scales[:, None]


def _iterated(part: _Part) -> Array | None:
    """Run conjugate gradients, unless they are on course to take longer than another way."""
    if part.n <= MOST_DENSE:
        return None
    system = GraphSystem(part.rows, part.cols, -part.weights, part.diagonal, forest=False)
    width, share_held = part.right.shape[1], part.right[:, -1].sum() / part.diagonal.sum()
    allowed = 1e-11 * part.diagonal * min(1.0, 100 * share_held)
    if share_held < 0.03:  # values must travel far
        system.coarsen(*part.coarse())
    groups = slices(width, -(-width // -(-width // _LANES)))
    step_cost = 0.7 * len(groups) + 0.3 * width

    def is_hopeless(so_far: list[float], excess: float) -> bool:
        so_far.append(log(excess))
        if (steps := len(so_far)) % 8 or steps < 16:
            return False
        rate = max(so_far[steps // 2 - 1] - so_far[-1], 1e-9) / (steps // 2)
        cost = step_cost * min(so_far[-1] / rate, 30 * steps) - 6 * width
        return cost > LEAST_COST and cost > part.factoring_cost

    def solve(group: slice) -> Array | None:
        right = part.right[:, group]
        x = system.solve(right, allowed, 3 * _CLUSTERS_COST, is_hopeless=partial(is_hopeless, []))
        return x if (2e-11 * part.diagonal >= np.abs(right - system.times(x)).T).all() else None

    solution = np.empty(part.right.shape)
    mapped: Any = in_threads if part.weights.size > 20_000 else map
    for group, x in zip(groups, mapped(solve, groups), strict=True):
        if x is None:
            return None
        solution[:, group] = x
    return solution


def _direct(part: _Part) -> Array | None:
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
    # Round-off in the degrees adds up along a long chain. Differences across edges are free of it.
    for _ in range(5):
        errors = np.abs(solution[:, -1] - 1)
        if not ((errors > _TOL) & (errors < 0.03)).any():
            break
        flows = (part.weights * (x[cols] - x[rows]) for x in solution.T)
        inflows = [np.bincount(rows, f, part.n) - np.bincount(cols, f, part.n) for f in flows]
        solution += solve(right - right[:, -1:] * solution + np.column_stack(inflows))
    return solution


def _clustered(part: _Part) -> Array:
    solution = by_clusters(part.matrix, part.right[:, -1], part.right[:, :-1])
    return np.column_stack([solution, np.ones(part.n)])
