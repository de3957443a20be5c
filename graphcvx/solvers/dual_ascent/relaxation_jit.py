"""Compiled loops of the relaxation, which visits only the nodes whose degree is off."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algebra.separable_jit import LOWER, QUADRATIC, UPPER, minimise
from ...arrays import Array
from ...runtime.jit import leaf_kernel
from .groups_jit import (
    ALONE,
    DEGREE,
    EPSILON,
    FEW_EDGES,
    OUTSIDE,
    PRICE,
    SHORTFALL,
    TIED,
    UNFOLDED,
    look,
    move_group,
    position,
    weight_at,
)
from .sweeps_jit import balance, surplus_of

# A node's price, over the surplus that gives one edge its whole degree: if it is sparse, and far.
_SPARSE, _FAR = 10.0, 1e6


@leaf_kernel
def relax(
    graph: Any, edge_table: Array, demand: Any, state: Array, level: float, quota: int, group: Any
) -> tuple[int, bool]:
    """Pass over the nodes until none is off by ``level`` of its degree, or the quota is used.

    Returns the number of visits, and whether all are balanced.
    """
    edge = 0.5 / edge_table[0, QUADRATIC], edge_table[0, LOWER], edge_table[0, UPPER]
    (starts, others, _, folds), (_, places, _, surplus, _, _) = graph, group
    visits, before, is_balanced = 0, 0, False
    while visits < quota and not is_balanced:
        if 16 * (visits - before) < len(state):  # so few nodes can afford to try groups again
            places.fill(OUTSIDE)
        before, visits, is_balanced = visits, visits + len(state) // 64, True
        for i in range(len(state)):
            if abs(state[i, SHORTFALL]) <= level * state[i, DEGREE]:
                continue
            visits += 1
            supply, n_free = look(graph, edge, state, i, surplus)
            state[i, SHORTFALL] = state[i, DEGREE] - supply
            round_off = 4 * EPSILON * abs(state[i, UNFOLDED]) * edge[0] * n_free
            if abs(state[i, SHORTFALL]) <= level * state[i, DEGREE] + round_off:
                continue
            is_balanced, price = False, demand[0][i] + state[i, PRICE]
            if folds[i] or (
                0 < n_free <= FEW_EDGES
                and places[i] != ALONE
                and 1 / minimise(price, 0.0, demand[1], i)[1] < TIED * edge[0]
            ):
                visits += move_group(graph, edge, demand, state, i, group)
                continue
            ends = others[starts[i] : starts[i + 1]]
            rise, supply, _ = balance(
                surplus,
                ends.size,
                np.int64(0),
                edge_table,
                np.bool_(True),
                1.0,
                price,
                demand[1],
                i,
            )
            for k in range(ends.size):  # apart from the scatter, this is done in vectors
                surplus[k] = weight_at(surplus[k] + rise, edge) - weight_at(surplus[k], edge)
            for k in range(ends.size):
                state[ends[k], SHORTFALL] -= surplus[k]
            state[i, PRICE] = state[i, UNFOLDED] = state[i, PRICE] + rise
            state[i, DEGREE] = minimise(price + rise, 0.0, demand[1], i)[0]
            state[i, SHORTFALL] = state[i, DEGREE] - supply
    return visits, is_balanced


@leaf_kernel
def begin(graph: Any, rate: float, demand: Any, state: Array, is_far: Array) -> None:
    """Fill ``state`` from its prices, flag the far nodes, and fold them and their neighbours."""
    starts, others, costs, folds = graph
    for i in range(len(state)):
        price, cheapest = state[i, PRICE], np.inf
        degree = minimise(demand[0][i] + price, 0.0, demand[1], i)[0]
        for k in range(starts[i], starts[i + 1]):
            cheapest = min(cheapest, costs[k])
        if price * rate > _SPARSE * degree:  # a start that is too high would crush its neighbours'
            for k in range(starts[i], starts[i + 1]):
                most = max(costs[k], 0.0) + 4 * degree / rate
                price = min(price, max(most - state[others[k], PRICE], most / 2))
            price = price if demand[0][i] + price > 0 else state[i, PRICE]
            degree = minimise(demand[0][i] + price, 0.0, demand[1], i)[0]
        state[i, PRICE], state[i, UNFOLDED] = price, price
        state[i, SHORTFALL], state[i, DEGREE] = np.inf, degree
        # No price ends much above its node's cheapest cost.
        if cheapest * rate > _FAR * minimise(demand[0][i] + cheapest, 0.0, demand[1], i)[0]:
            is_far[i] = folds[i] = True
            for k in range(starts[i], starts[i + 1]):
                folds[others[k]] = True
    for i in range(len(state)):
        if folds[i]:
            state[i, UNFOLDED] = 0.0
            for k in range(starts[i], starts[i + 1]):
                j = others[k]
                costs[k] = -surplus_of(state[i, PRICE], folds[j] * state[j, PRICE], 0.0, costs[k])
                if not folds[j]:
                    costs[position(graph, j, i)] = costs[k]
