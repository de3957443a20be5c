"""The compiled move of a group of tied nodes.

An edge between two sparse nodes ties their prices: one can rise only as far as the other falls, so
single moves creep. A group moves along its Newton direction, which a spanning tree gives.

``graph`` lists the pairs by node, with their costs, and flags the nodes that fold. ``edge`` is a
weight's slope and two bounds. ``demand`` holds the degrees' linear parts and their table.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ...algebra.separable_jit import minimise
from ...arrays import Array
from .sweeps_jit import surplus_of

# Columns of the nodes' state. A far node's weights lie beyond its price's last digit. So it and its
# neighbours fold their moves into the costs of their pairs; the others' price is all UNFOLDED.
UNFOLDED, PRICE, SHORTFALL, DEGREE = range(4)
# Columns of a group's members. _PULL is the shortfall of a member's subtree.
# Each moves by _SIDE times the first one's move, plus _OWN.
_GIVE, _PULL, _SIDE, _OWN, _MOVE, _STIFFNESS = range(6)
_NODE, _PARENT = range(2)

# A node's give is how fast its degree falls with its price, in units of an edge's slope.
TIED = 1.0  # the most give of a node that joins a group
FEW_EDGES = 3
_TIED_HUB = 0.05  # the same, if it has more edges than a few
_ENOUGH = 4.0  # the give at which a group stops growing
_HELD = 0.15  # the give per member at which they do as well alone
_NEGLIGIBLE = 1e-6  # a degree, as a share of a neighbour's
_LARGEST_GROUP = 2048
#: The place of a node that is in no group, and of one that should stay out of them.
OUTSIDE, ALONE = -1, -2
EPSILON = 2.0**-52

# Called only from kernels, so they need no wrapper for Python, which is slow to compile.
_inner = register_jitable(error_model="numpy", _nrt=False)


@_inner
def weight_at(surplus: float, edge: Any) -> float:
    return min(max(surplus * edge[0], edge[1]), edge[2])


@_inner
def _is_free(surplus: float, edge: Any) -> bool:
    return (surplus * edge[0] > edge[1]) & (surplus * edge[0] < edge[2])


@register_jitable(_nrt=False, fastmath={"reassoc", "nsz"})
def _sums(surplus: Array, count: int, edge: Any) -> tuple[float, int]:
    supply, n_free = 0.0, 0
    for k in range(count):
        supply += weight_at(surplus[k], edge)
        n_free += _is_free(surplus[k], edge)
    return supply, n_free


@_inner
def look(graph: Any, edge: Any, state: Array, node: int, out: Array) -> tuple[float, int]:
    """Fill ``out`` with what a node's pairs earn; return its degree and its count of free pairs."""
    starts, others, costs, _ = graph
    own, first = state[node, UNFOLDED], starts[node]
    ends, its_costs = others[first : starts[node + 1]], costs[first:]
    for k in range(ends.size):
        out[k] = surplus_of(own, state[ends[k], UNFOLDED], 0.0, its_costs[k])
    return _sums(out, ends.size, edge)


@_inner
def _gather(graph: Any, edge: Any, demand: Any, state: Array, root: int, group: Any) -> int:
    """Grow a tree of edges from ``root``, through tied nodes; return its size."""
    (starts, others, _, _), (tree, places, members, surplus, _, _) = graph, group
    tree[0, _NODE], tree[0, _PARENT], places[root], members[0, _SIDE] = root, -1, 0, 1.0
    size, head, count, room, total = 1, 0, 0, surplus.size - starts[root + 1] + starts[root], 0.0
    while head < size:
        i = tree[head, _NODE]
        supply = look(graph, edge, state, i, surplus[count:])[0]
        degree, curvature = minimise(demand[0][i] + state[i, PRICE], 0.0, demand[1], i)
        state[i, SHORTFALL], state[i, DEGREE] = degree - supply, degree
        # A degree at its bound has no give, and a group of them would have no Newton step.
        give = max(1 / curvature, 1e-3 * degree / (abs(state[i, PRICE]) + degree / edge[0]))
        members[head, _GIVE], members[head, _PULL] = give, degree - supply
        total += min(give, TIED * edge[0])
        spreads = give < TIED * edge[0] and total < _ENOUGH * edge[0]
        for k in range(starts[i], starts[i + 1]):
            j = others[k]
            if spreads and _is_free(surplus[count], edge) and places[j] == OUTSIDE:
                room -= starts[j + 1] - starts[j]
                theirs = state[j, DEGREE]
                is_hub = theirs > (FEW_EDGES + 1) * weight_at(surplus[count], edge)
                is_tied = theirs < (_TIED_HUB if is_hub else TIED) * edge[0] * abs(state[j, PRICE])
                matters = max(degree, supply) > _NEGLIGIBLE * theirs
                if is_tied and matters and room >= 0 and size < len(tree):
                    tree[size, _NODE], tree[size, _PARENT], places[j] = j, head, size
                    members[size, _SIDE] = -members[head, _SIDE]
                    size += 1
            count += 1
        head += 1
    return size


@_inner
def _direction(graph: Any, edge: Any, size: int, group: Any) -> None:
    """Solve the tree's Newton system.

    Edges that leave it, or close an odd cycle, add give. Those of even cycles stiffen its own.
    """
    (starts, others, _, _), (tree, places, members, surplus, _, _) = graph, group
    rate, count = edge[0], 0
    for m in range(size):
        members[m, _STIFFNESS] = 0.0
        for k in range(starts[tree[m, _NODE]], starts[tree[m, _NODE] + 1]):
            if _is_free(surplus[count], edge):
                place = places[others[k]]
                sides = 1 if place < 0 else abs(members[place, _SIDE] + members[m, _SIDE])
                members[m, _GIVE] += sides * rate
                members[m, _STIFFNESS] += rate if sides == 0 and tree[place, _PARENT] != m else 0.0
            count += 1
    for m in range(size - 1, 0, -1):
        share = members[m, _STIFFNESS] / (members[m, _STIFFNESS] + members[m, _GIVE])
        members[tree[m, _PARENT], _GIVE] += share * members[m, _GIVE]
        members[tree[m, _PARENT], _PULL] -= share * members[m, _PULL]
    members[0, _OWN], members[0, _MOVE] = 0.0, members[0, _PULL] / members[0, _GIVE]
    for m in range(1, size):
        parent, give = tree[m, _PARENT], members[m, _GIVE]
        stretch = (members[m, _PULL] + give * members[parent, _MOVE]) / (
            members[m, _STIFFNESS] + give
        )
        members[m, _OWN] = stretch - members[parent, _OWN]
        members[m, _MOVE] = members[m, _SIDE] * members[0, _MOVE] + members[m, _OWN]


@_inner
def _gain(members: Array, member: int, other: int) -> float:
    """Return the rise in a pair's surplus. The other end is -1 if it is not to count."""
    if other < 0:
        return members[member, _MOVE]
    common = (members[member, _SIDE] + members[other, _SIDE]) * members[0, _MOVE]
    return common + (members[member, _OWN] + members[other, _OWN])


@_inner
def _affected(graph: Any, edge: Any, size: int, group: Any) -> int:
    """Keep the pairs that have weight somewhere along the step, with their gains; count them."""
    (starts, others, _, _), (tree, places, members, surplus, gains, ends) = graph, group
    count, kept = 0, 0
    for m in range(size):
        i = tree[m, _NODE]
        for k in range(starts[i], starts[i + 1]):
            place, earned = places[others[k]], surplus[count]
            surplus[kept], gains[kept] = earned, _gain(members, m, place)
            ends[kept, 0], ends[kept, 1] = i, others[k]
            has_weight = max(earned, earned + gains[kept]) * edge[0] > edge[1]
            kept += has_weight & ((place < 0) | (place > m))
            count += 1
    return kept


@_inner
def _step_length(edge: Any, demand: Any, state: Array, size: int, count: int, group: Any) -> float:
    """Find about where the dual stops rising, by Newton's method inside a bracket."""
    tree, _, members, surplus, gains, _ = group
    low, high, length, first = 0.0, 1.0, 1.0, 0.0
    for m in range(size):
        first += members[m, _MOVE] * state[tree[m, _NODE], SHORTFALL]
    for _ in range(60):
        # The dual's slope is about intercept - bend * length, a form that keeps a tiny root exact.
        intercept, bend = 0.0, 0.0
        for m in range(size):
            i, move = tree[m, _NODE], members[m, _MOVE]
            price = demand[0][i] + state[i, PRICE] + length * move
            degree, curvature = minimise(price, 0.0, demand[1], i)
            intercept += move * degree
            bend += move * move / curvature
        intercept += bend * length
        for k in range(count):
            earned = surplus[k] + length * gains[k]
            is_free = _is_free(earned, edge)
            intercept -= gains[k] * (edge[0] * surplus[k] if is_free else weight_at(earned, edge))
            bend += gains[k] * gains[k] * edge[0] if is_free else 0.0
        slope, root = intercept - bend * length, intercept / bend
        if abs(root - length) <= 4 * EPSILON * length:
            return length * (1 - 8 * EPSILON)  # a digit too far could make a heavy edge
        if abs(slope) <= 0.1 * first or (slope > 0 and length == 1):
            return length
        low, high = (length, high) if slope > 0 else (low, length)
        length = root if low < root < high else (low + high) / 2
    return low


@_inner
def position(graph: Any, node: int, other: int) -> int:
    starts, others, _, _ = graph
    return starts[node] + np.searchsorted(others[starts[node] : starts[node + 1]], other)


@_inner
def _fold(graph: Any, member: int, length: float, group: Any) -> None:
    """Take a member's move off the costs of its pairs, as listed under both their ends."""
    (starts, others, costs, folds), (tree, places, members, _, _, _) = graph, group
    i = tree[member, _NODE]
    for k in range(starts[i], starts[i + 1]):
        j = others[k]
        costs[k] -= length * _gain(members, member, places[j] if folds[j] else -1)
        if places[j] < 0 or not folds[j]:
            costs[position(graph, j, i)] = costs[k]


@_inner
def move_group(graph: Any, edge: Any, demand: Any, state: Array, root: int, group: Any) -> int:
    """Take one step with the nodes that are tied to ``root``; return how many they are."""
    folds, (tree, places, members, surplus, gains, ends) = graph[3], group
    size = _gather(graph, edge, demand, state, root, group)
    _direction(graph, edge, size, group)
    count = _affected(graph, edge, size, group)
    length = _step_length(edge, demand, state, size, count, group)
    for k in range(count):
        change = weight_at(surplus[k] + length * gains[k], edge) - weight_at(surplus[k], edge)
        for end in (ends[k, 0], ends[k, 1]):
            state[end, SHORTFALL] -= np.inf if folds[end] else change
    for m in range(size):
        i = tree[m, _NODE]
        state[i, PRICE] += length * members[m, _MOVE]
        if folds[i]:
            _fold(graph, m, length, group)
        else:
            state[i, UNFOLDED] = state[i, PRICE]
        degree = minimise(demand[0][i] + state[i, PRICE], 0.0, demand[1], i)[0]
        state[i, SHORTFALL] += degree - state[i, DEGREE]
        state[i, DEGREE] = degree
    is_held = members[0, _GIVE] > _HELD * size * edge[0]
    for m in range(size):
        places[tree[m, _NODE]] = ALONE if is_held and not folds[tree[m, _NODE]] else OUTSIDE
    return size


def workspace(n: int, most_pairs: int) -> Any:
    """Return the arrays that hold a group, for ``n`` nodes with at most so many pairs each."""
    size = min(n, _LARGEST_GROUP)
    room = most_pairs + min(size * most_pairs, 2**17)
    tree, places, members = (
        np.zeros((size, 2), np.int64),
        np.full(n, OUTSIDE, np.int32),
        np.empty((size, 6)),
    )
    return tree, places, members, np.empty(room), np.empty(room), np.empty((room, 2), np.int32)
