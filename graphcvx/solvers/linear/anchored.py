"""The smoothest values on a graph that stay near given ones."""

from __future__ import annotations

from contextlib import nullcontext
from threading import Event

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from ...errors import ConvergenceError
from ...threads import mapping_in_threads
from .factoring import MOST_DENSE, factored, factoring_cost
from .system import GraphSystem

_LEAST_STEPS, _MOST_STEPS, _MOST_ELIMINATED = 25, 20_000, 1500
#: What the interpreter adds to a step of conjugate gradients, in products of two numbers.
_STEP_OVERHEAD = 30_000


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
    # Each answer is a weighted mean of the targets. A column of ones shows if the weights add up.
    centre = np.clip(0, targets[trust > 0].min(axis=0), targets[trust > 0].max(axis=0))
    known = np.column_stack([targets - centre, np.ones(len(targets))]) * (trust > 0)[:, None]
    solution = known * is_fixed[:, None]
    unsettled = free
    for solve in [_iterated] * (free.size > MOST_DENSE) + [_direct, _exactly]:
        solution[unsettled] = 0.0
        rows = adjacency[unsettled] if unsettled.size < len(trust) else adjacency
        among = rows[:, unsettled] if unsettled.size < len(trust) else adjacency
        right = rows @ solution + trust[unsettled, None] * known[unsettled]
        solution[unsettled] = solve(among, rows.sum(axis=1) + trust[unsettled], right)
        # A cluster that hangs by a thread leaves no residual, but its weights fall short of 1.
        unsettled = unsettled[~(np.abs(solution[unsettled, -1] - 1) < 1e-7)]
        if not unsettled.size:
            break
    totals = solution[free, -1:]
    values[free] = centre + solution[free, :-1] / np.where(totals, totals, np.nan)
    return values


def _direct(among: sparse.csr_array, diagonal: Array, right: Array) -> Array:
    return factored(among, diagonal * (1 + 1e-15))(right)


def _exactly(among: sparse.csr_array, diagonal: Array, right: Array) -> Array:
    """Solve for clusters whose ties to the rest are lost in the round-off of their degrees."""
    component, solution = components(among), np.empty(right.shape)
    for nodes in np.split(np.argsort(component), np.bincount(component).cumsum()[:-1]):
        solve = _eliminated if nodes.size <= _MOST_ELIMINATED else _rescaled
        solution[nodes] = solve(among[nodes][:, nodes], diagonal[nodes], right[nodes])
    return solution


def _rescaled(among: sparse.csr_array, diagonal: Array, right: Array) -> Array:
    """On one cluster, round-off scales all the columns alike, and the last should be 1."""
    with np.errstate(all="ignore"):
        solution = _direct(among, diagonal, right)
        solution /= solution[:, -1:]
    errors = (right + among @ solution) / diagonal[:, None] - solution
    if not (np.abs(errors) <= 1e-6 * np.abs(solution).max(axis=0)).all():
        raise ConvergenceError(
            f"The weights among {diagonal.size:,} nodes are too uneven to solve for in floating "
            "point. Widen the kernel that made them, or drop the lightest with Result.threshold()."
        )
    return solution


def _eliminated(among: sparse.csr_array, diagonal: Array, right: Array) -> Array:
    """Eliminate without subtracting (Grassmann, Taksar and Heyman 1985): no weight is too light."""
    n = diagonal.size
    rows = np.column_stack([among.toarray(), right[:, -1], right])
    for k in range(n):
        rows[k, k + 1 :] /= max(rows[k, k + 1 : n + 1].sum(), np.finfo(float).tiny)
        linked = k + 1 + np.flatnonzero(rows[k + 1 :, k])
        rows[linked, k + 1 :] += np.outer(rows[linked, k], rows[k, k + 1 :])
    solution = rows[:, n + 1 :].copy()
    for k in reversed(range(n)):
        solution[k] += rows[k, k + 1 : n] @ solution[k + 1 :]
    return solution


def _iterated(among: sparse.csr_array, diagonal: Array, right: Array) -> Array:
    """Try conjugate gradients for a part of the time that factoring takes; zeros if they fail."""
    # On a small graph, a step's time goes to the interpreter, which threads cannot share.
    share = among.nnz / (among.nnz + _STEP_OVERHEAD)
    n_steps = min(int(share * factoring_cost(among) / right.shape[1]), _MOST_STEPS)
    if n_steps < _LEAST_STEPS:
        return np.zeros(right.shape)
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
                    break
                solution[:, k] = x
        finally:
            stop.set()
    return solution
