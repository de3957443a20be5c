"""The smoothest values on a graph that stay near given ones."""

from __future__ import annotations

from contextlib import nullcontext
from threading import Event

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from ...threads import mapping_in_threads
from .clusters import by_clusters
from .factoring import MOST_DENSE, factored, factoring_cost
from .system import GraphSystem

#: The most is about what ``by_clusters`` takes for a column, in products with the matrix.
_LEAST_STEPS, _MOST_STEPS = 25, 1000
#: What the interpreter adds to a step of conjugate gradients, in products of two numbers.
_STEP_OVERHEAD = 30_000
_TOL = 1e-8


def reached_from(adjacency: sparse.csr_array, is_source: Array) -> Array:
    """Flag the nodes whose component holds a source."""
    if is_source.all():
        return is_source
    component = components(adjacency)
    return (np.bincount(component, is_source) > 0)[component]


def components(adjacency: sparse.csr_array) -> Array:
    from scipy.sparse.csgraph import connected_components

    # The same as weak components on a symmetric matrix, without making its transpose.
    return connected_components(adjacency, connection="strong")[1]


def smoothest(adjacency: sparse.csr_array, trust: Array, targets: Array) -> Array:
    """Minimise sum_i trust_i (u_i - target_i)^2 + u'Lu, for each column of ``targets``.

    Infinite trust fixes a value. A component without any trust comes back as NaN.
    """
    is_fixed, is_reached = np.isinf(trust), reached_from(adjacency, trust > 0)
    values = np.where(is_fixed[:, None], targets, np.nan)
    free = np.flatnonzero(is_reached & ~is_fixed)
    if not free.size:
        return values
    if adjacency.data.min(initial=1) < 1e-250:  # products with such weights would underflow
        adjacency, trust = adjacency * 2.0**300, trust * 2.0**300
    # Each answer is a weighted mean of the targets. A column of ones shows if the weights add up.
    centre = np.clip(0, targets[trust > 0].min(axis=0), targets[trust > 0].max(axis=0))
    known = np.column_stack([targets - centre, np.ones(len(targets))]) * (trust > 0)[:, None]
    solution = known * is_fixed[:, None]
    unsettled = free
    for solve in [_iterated] * (free.size > MOST_DENSE) + [_direct, _clustered]:
        solution[unsettled] = 0.0
        rows = adjacency[unsettled] if unsettled.size < len(trust) else adjacency
        among = rows[:, unsettled] if unsettled.size < len(trust) else adjacency
        right = rows @ solution + trust[unsettled, None] * known[unsettled]
        if (found := solve(among, rows.sum(axis=1) + trust[unsettled], right)) is not None:
            solution[unsettled] = found
        # A cluster that hangs by a thread leaves no residual, but its weights fall short of 1.
        unsettled = unsettled[~(np.abs(solution[unsettled, -1] - 1) <= _TOL)]
        if not unsettled.size:
            break
    values[free] = centre + solution[free, :-1] / solution[free, -1:]
    return values


def _clustered(among: sparse.csr_array, diagonal: Array, right: Array) -> Array:
    solution = by_clusters(among, right[:, -1], right[:, :-1])
    return np.column_stack([solution, np.ones(diagonal.size)])


def _direct(among: sparse.csr_array, diagonal: Array, right: Array) -> Array | None:
    if diagonal.size > MOST_DENSE and factoring_cost(among) > _MOST_STEPS * right.shape[1]:
        return None
    solve = factored(among, diagonal * (1 + 1e-15))
    solution, ties = solve(right), among.tocoo()
    # Round-off in the degrees adds up along a long chain. Differences across edges are free of it.
    for _ in range(5):
        errors = np.abs(solution[:, -1] - 1)
        if not np.any((errors > _TOL) & (errors < 0.03)):
            break
        flows = (ties.data * (x[ties.col] - x[ties.row]) for x in solution.T)
        inflows = np.column_stack([np.bincount(ties.row, f, diagonal.size) for f in flows])
        solution += solve(right - right[:, -1:] * solution + inflows)
    return solution


def _iterated(among: sparse.csr_array, diagonal: Array, right: Array) -> Array | None:
    """Try conjugate gradients for a part of the time that factoring takes."""
    # On a small graph, a step's time goes to the interpreter, which threads cannot share.
    share = among.nnz / (among.nnz + _STEP_OVERHEAD)
    n_steps = int(min(share * factoring_cost(among) / right.shape[1], _MOST_STEPS))
    if n_steps < _LEAST_STEPS:
        return None
    rows = np.repeat(np.arange(diagonal.size), np.diff(among.indptr))
    upper = np.flatnonzero(rows < among.indices)
    system = GraphSystem(
        rows[upper], among.indices[upper].astype(np.int64), -among.data[upper], diagonal
    )
    pull = right[:, -1]
    allowed = 1e-11 * diagonal * min(1.0, 100 * pull.sum() / diagonal.sum())

    def solve(column: Array) -> Array | None:
        size = (np.abs(column[pull > 0]) / pull[pull > 0]).max(initial=0.0)
        x = system.solve(column, size * allowed, n_steps, stop=stop)
        residual = column - diagonal * x + among @ x
        return x if (np.abs(residual) <= 2e-11 * size * diagonal).all() else None

    solution, stop = np.zeros(right.shape), Event()
    with mapping_in_threads() if share > 0.5 else nullcontext(map) as mapped:
        try:
            for k, x in enumerate(mapped(solve, right.T.copy())):
                if x is None:
                    return None
                solution[:, k] = x
        finally:
            stop.set()
    return solution
