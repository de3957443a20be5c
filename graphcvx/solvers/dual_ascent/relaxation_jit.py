"""Compiled loops of the relaxation. groups_jit.py explains the arguments and the terms."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algebra.separable_jit import LOWER, QUADRATIC, UPPER, minimise
from ...arrays import Array
from ...runtime.jit import leaf_kernel
from ..separable.pairs_jit import violation_of
from .groups_jit import (
    ALONE,
    DEGREE,
    EPSILON,
    FEW_EDGES,
    MOST_SENSITIVITY,
    MULTIPLIER,
    OUTSIDE,
    SHORTFALL,
    UNFOLDED,
    move_group,
    position,
    read_pairs,
    weight_at,
)
from .sweeps_jit import balance

# Both ratios compare a node's multiplier with the violation at which one edge would carry its whole
# degree. Above this one, a warm start is capped by the costs of the node's pairs.
_SPARSE_RATIO = 10.0
_FAR_RATIO = 1e6  # above this one, its weights would lose six digits, so the node folds


@leaf_kernel
def relax(
    graph: Any, edge_table: Array, demand: Any, state: Array, level: float, quota: int, group: Any
) -> tuple[int, bool]:
    """Pass over the nodes until none is off by ``level`` of its degree, or the quota is used.

    Returns the number of visits, and whether all are balanced.
    """
    edge = 0.5 / edge_table[0, QUADRATIC], edge_table[0, LOWER], edge_table[0, UPPER]
    (starts, others, _, folds), (_, places, _, violation, _, _) = graph, group
    visits, before, is_balanced = 0, 0, False
    while visits < quota and not is_balanced:
        if 16 * (visits - before) < len(state):  # so few nodes can afford to try groups again
            places.fill(OUTSIDE)
        before, visits, is_balanced = visits, visits + len(state) // 64, True
        for i in range(len(state)):
            if abs(state[i, SHORTFALL]) <= level * state[i, DEGREE]:
                continue
            visits += 1
            supply, n_free = read_pairs(graph, edge, state, i, violation)
            state[i, SHORTFALL] = state[i, DEGREE] - supply
            round_off = 4 * EPSILON * abs(state[i, UNFOLDED]) * edge[0] * n_free
            if abs(state[i, SHORTFALL]) <= level * state[i, DEGREE] + round_off:
                continue
            is_balanced, multiplier = False, demand[0][i] + state[i, MULTIPLIER]
            if folds[i] or (
                0 < n_free <= FEW_EDGES
                and places[i] != ALONE
                and 1 / minimise(multiplier, 0.0, demand[1], i)[1] < MOST_SENSITIVITY * edge[0]
            ):
                visits += move_group(graph, edge, demand, state, i, group)
                continue
            ends = others[starts[i] : starts[i + 1]]
            rise, supply, _ = balance(
                violation,
                ends.size,
                np.int64(0),
                edge_table,
                np.bool_(True),
                1.0,
                multiplier,
                demand[1],
                i,
            )
            for k in range(ends.size):  # apart from the scatter, this is done in vectors
                violation[k] = weight_at(violation[k] + rise, edge) - weight_at(violation[k], edge)
            for k in range(ends.size):
                state[ends[k], SHORTFALL] -= violation[k]
            state[i, MULTIPLIER] = state[i, UNFOLDED] = state[i, MULTIPLIER] + rise
            state[i, DEGREE] = minimise(multiplier + rise, 0.0, demand[1], i)[0]
            state[i, SHORTFALL] = state[i, DEGREE] - supply
    return visits, is_balanced


@leaf_kernel
def begin(graph: Any, rate: float, demand: Any, state: Array, is_far: Array) -> None:
    """Fill ``state`` from its multipliers, and fold the far nodes and their neighbours."""
    starts, others, costs, folds = graph
    for i in range(len(state)):
        multiplier, cheapest = state[i, MULTIPLIER], np.inf
        degree = minimise(demand[0][i] + multiplier, 0.0, demand[1], i)[0]
        for k in range(starts[i], starts[i + 1]):
            cheapest = min(cheapest, costs[k])
        if (
            multiplier * rate > _SPARSE_RATIO * degree
        ):  # too high a start would push the neighbours' far down
            for k in range(starts[i], starts[i + 1]):
                most = max(costs[k], 0.0) + 4 * degree / rate
                multiplier = min(multiplier, max(most - state[others[k], MULTIPLIER], most / 2))
            multiplier = multiplier if demand[0][i] + multiplier > 0 else state[i, MULTIPLIER]
            degree = minimise(demand[0][i] + multiplier, 0.0, demand[1], i)[0]
        state[i, MULTIPLIER], state[i, UNFOLDED] = multiplier, multiplier
        state[i, SHORTFALL], state[i, DEGREE] = np.inf, degree
        # No multiplier ends much above its node's cheapest cost.
        if cheapest * rate > _FAR_RATIO * minimise(demand[0][i] + cheapest, 0.0, demand[1], i)[0]:
            is_far[i] = folds[i] = True
            for k in range(starts[i], starts[i + 1]):
                folds[others[k]] = True
    for i in range(len(state)):
        if folds[i]:
            state[i, UNFOLDED] = 0.0
            for k in range(starts[i], starts[i + 1]):
                j = others[k]
                costs[k] = -violation_of(
                    state[i, MULTIPLIER], folds[j] * state[j, MULTIPLIER], 0.0, costs[k]
                )
                if not folds[j]:
                    costs[position(graph, j, i)] = costs[k]
