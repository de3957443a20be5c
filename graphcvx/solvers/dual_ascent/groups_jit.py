"""Block coordinate ascent: one compiled Newton step for a group of nodes.

Where points are sparse, an edge *locks* its ends' multipliers together: one can rise only as far as
the other falls, so moves of single nodes make little progress. A group of locked nodes moves along
its Newton direction, which is found on a spanning tree of its edges.

A far node's weights lie beyond its multiplier's last digit. So it and its neighbours *fold*: they
subtract each move from the costs of their pairs, which keeps the small differences exact.

``graph`` lists the pairs by node, with their costs, and flags the nodes that fold. ``edge`` holds
the weight per unit of violation, and two bounds. ``demand`` holds the degrees' linear parts and
their table. Supply and demand are as in sweeps_jit.py.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ...algebra.separable_jit import minimise
from ...arrays import Array
from ..separable.pairs_jit import violation_of

# Columns of the nodes' state. UNFOLDED is the part of the MULTIPLIER that is not in the costs,
# DEGREE is the demand, and SHORTFALL is the demand less the supply.
UNFOLDED, MULTIPLIER, SHORTFALL, DEGREE = range(4)
# Columns of a group's members. Each moves by _SIDE (1 or -1) times the root's move, plus _OWN.
# _LINK is the Hessian's entry between a member and its parent.
_SENSITIVITY, _SUBTREE_SHORTFALL, _SIDE, _OWN, _MOVE, _LINK = range(6)
_NODE, _PARENT = range(2)

# A node's sensitivity is how fast its demand falls as its multiplier rises. These limits are in
# units of how fast one weight rises. Under 1, an edge outweighs the node's own term, and locks it.
MOST_SENSITIVITY = 1.0
FEW_EDGES = 3  # a node with more is a hub
_MOST_HUB_SENSITIVITY = 0.05  # lower, since a hub's other edges hold it in place
_MOST_GROUP_SENSITIVITY = 4.0  # a group with this much in all can move, and stops growing
_INDEPENDENT_SENSITIVITY = 0.15  # with this much per member, they do as well alone
_NEGLIGIBLE_DEGREE = 1e-6  # as a share of a neighbour's, which then need not move along
_LARGEST_GROUP = 2048  # a cap on the workspace
#: The place of a node that is in no group, and of one that should stay out of them.
OUTSIDE, ALONE = -1, -2
EPSILON = 2.0**-52

# Only compiled code calls these, so they need no wrapper for Python, which is slow to compile.
_inner = register_jitable(error_model="numpy", _nrt=False)


@_inner
def weight_at(violation: float, edge: Any) -> float:
    return min(max(violation * edge[0], edge[1]), edge[2])


@_inner
def _is_free(violation: float, edge: Any) -> bool:
    return (violation * edge[0] > edge[1]) & (violation * edge[0] < edge[2])


@register_jitable(_nrt=False, fastmath={"reassoc", "nsz"})
def _sums(violation: Array, count: int, edge: Any) -> tuple[float, int]:
    supply, n_free = 0.0, 0
    for k in range(count):
        supply += weight_at(violation[k], edge)
        n_free += _is_free(violation[k], edge)
    return supply, n_free


@_inner
def read_pairs(graph: Any, edge: Any, state: Array, node: int, out: Array) -> tuple[float, int]:
    """Fill ``out`` with a node's violations; return its supply and its count of free pairs.

    A pair is free if its weight is strictly between its bounds.
    """
    starts, others, costs, _ = graph
    own, first = state[node, UNFOLDED], starts[node]
    ends, its_costs = others[first : starts[node + 1]], costs[first:]
    for k in range(ends.size):
        out[k] = violation_of(own, state[ends[k], UNFOLDED], 0.0, its_costs[k])
    return _sums(out, ends.size, edge)


@_inner
def _gather(graph: Any, edge: Any, demand: Any, state: Array, root: int, group: Any) -> int:
    """Grow a tree of edges from ``root``, through locked nodes; return its size."""
    (starts, others, _, _), (tree, places, members, violation, _, _) = graph, group
    tree[0, _NODE], tree[0, _PARENT], places[root], members[0, _SIDE] = root, -1, 0, 1.0
    size, head, count, room, total = 1, 0, 0, violation.size - starts[root + 1] + starts[root], 0.0
    while head < size:
        i = tree[head, _NODE]
        supply = read_pairs(graph, edge, state, i, violation[count:])[0]
        degree, curvature = minimise(demand[0][i] + state[i, MULTIPLIER], 0.0, demand[1], i)
        state[i, SHORTFALL], state[i, DEGREE] = degree - supply, degree
        # A degree at its bound has sensitivity 0, and a group of them would have no Newton step.
        sensitivity = max(
            1 / curvature, 1e-3 * degree / (abs(state[i, MULTIPLIER]) + degree / edge[0])
        )
        members[head, _SENSITIVITY], members[head, _SUBTREE_SHORTFALL] = (
            sensitivity,
            degree - supply,
        )
        total += min(sensitivity, MOST_SENSITIVITY * edge[0])
        spreads = (
            sensitivity < MOST_SENSITIVITY * edge[0] and total < _MOST_GROUP_SENSITIVITY * edge[0]
        )
        for k in range(starts[i], starts[i + 1]):
            j = others[k]
            if spreads and _is_free(violation[count], edge) and places[j] == OUTSIDE:
                room -= starts[j + 1] - starts[j]
                theirs = state[j, DEGREE]
                is_hub = theirs > (FEW_EDGES + 1) * weight_at(violation[count], edge)
                is_locked = theirs < (_MOST_HUB_SENSITIVITY if is_hub else MOST_SENSITIVITY) * edge[
                    0
                ] * abs(state[j, MULTIPLIER])
                matters = max(degree, supply) > _NEGLIGIBLE_DEGREE * theirs
                if is_locked and matters and room >= 0 and size < len(tree):
                    tree[size, _NODE], tree[size, _PARENT], places[j] = j, head, size
                    members[size, _SIDE] = -members[head, _SIDE]
                    size += 1
            count += 1
        head += 1
    return size


@_inner
def _direction(graph: Any, edge: Any, size: int, group: Any) -> None:
    """Solve the Newton system on the tree, by elimination from the leaves.

    Edges that leave the tree, or close an odd cycle, add to the diagonal. Those that close an even
    cycle add to the link with the parent.
    """
    (starts, others, _, _), (tree, places, members, violation, _, _) = graph, group
    rate, count = edge[0], 0
    for m in range(size):
        members[m, _LINK] = 0.0
        for k in range(starts[tree[m, _NODE]], starts[tree[m, _NODE] + 1]):
            if _is_free(violation[count], edge):
                place = places[others[k]]
                sides = 1 if place < 0 else abs(members[place, _SIDE] + members[m, _SIDE])
                members[m, _SENSITIVITY] += sides * rate
                members[m, _LINK] += rate if sides == 0 and tree[place, _PARENT] != m else 0.0
            count += 1
    for m in range(size - 1, 0, -1):
        share = members[m, _LINK] / (members[m, _LINK] + members[m, _SENSITIVITY])
        members[tree[m, _PARENT], _SENSITIVITY] += share * members[m, _SENSITIVITY]
        members[tree[m, _PARENT], _SUBTREE_SHORTFALL] -= share * members[m, _SUBTREE_SHORTFALL]
    members[0, _OWN], members[0, _MOVE] = (
        0.0,
        members[0, _SUBTREE_SHORTFALL] / members[0, _SENSITIVITY],
    )
    for m in range(1, size):
        parent, sensitivity = tree[m, _PARENT], members[m, _SENSITIVITY]
        stretch = (members[m, _SUBTREE_SHORTFALL] + sensitivity * members[parent, _MOVE]) / (
            members[m, _LINK] + sensitivity
        )
        members[m, _OWN] = stretch - members[parent, _OWN]
        members[m, _MOVE] = members[m, _SIDE] * members[0, _MOVE] + members[m, _OWN]


@_inner
def _gain(members: Array, member: int, other: int) -> float:
    """Return the rise in a pair's violation. The other end is -1 if it is not to count."""
    if other < 0:
        return members[member, _MOVE]
    common = (members[member, _SIDE] + members[other, _SIDE]) * members[0, _MOVE]
    return common + (members[member, _OWN] + members[other, _OWN])


@_inner
def _affected(graph: Any, edge: Any, size: int, group: Any) -> int:
    """Keep the pairs that have weight somewhere along the step, with their gains; count them."""
    (starts, others, _, _), (tree, places, members, violation, gains, ends) = graph, group
    count, kept = 0, 0
    for m in range(size):
        i = tree[m, _NODE]
        for k in range(starts[i], starts[i + 1]):
            place, present = places[others[k]], violation[count]
            violation[kept], gains[kept] = present, _gain(members, m, place)
            ends[kept, 0], ends[kept, 1] = i, others[k]
            has_weight = max(present, present + gains[kept]) * edge[0] > edge[1]
            kept += has_weight & ((place < 0) | (place > m))
            count += 1
    return kept


@_inner
def _step_length(edge: Any, demand: Any, state: Array, size: int, count: int, group: Any) -> float:
    """Line search: find about where the dual stops rising, by safeguarded Newton steps."""
    tree, _, members, violation, gains, _ = group
    low, high, length, first = 0.0, 1.0, 1.0, 0.0
    for m in range(size):
        first += members[m, _MOVE] * state[tree[m, _NODE], SHORTFALL]
    for _ in range(60):
        # The dual's derivative is about intercept - second_derivative * length, a form that keeps a
        # tiny root exact.
        intercept, second_derivative = 0.0, 0.0
        for m in range(size):
            i, move = tree[m, _NODE], members[m, _MOVE]
            multiplier = demand[0][i] + state[i, MULTIPLIER] + length * move
            degree, curvature = minimise(multiplier, 0.0, demand[1], i)
            intercept += move * degree
            second_derivative += move * move / curvature
        intercept += second_derivative * length
        for k in range(count):
            present = violation[k] + length * gains[k]
            is_free = _is_free(present, edge)
            intercept -= gains[k] * (
                edge[0] * violation[k] if is_free else weight_at(present, edge)
            )
            second_derivative += gains[k] * gains[k] * edge[0] if is_free else 0.0
        derivative, root = intercept - second_derivative * length, intercept / second_derivative
        if abs(root - length) <= 4 * EPSILON * length:
            return length * (1 - 8 * EPSILON)  # a digit too far could make a heavy edge
        if abs(derivative) <= 0.1 * first or (derivative > 0 and length == 1):
            return length
        low, high = (length, high) if derivative > 0 else (low, length)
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
    """Take one step with the nodes that are locked to ``root``; return how many they are."""
    folds, (tree, places, members, violation, gains, ends) = graph[3], group
    size = _gather(graph, edge, demand, state, root, group)
    _direction(graph, edge, size, group)
    count = _affected(graph, edge, size, group)
    length = _step_length(edge, demand, state, size, count, group)
    for k in range(count):
        change = weight_at(violation[k] + length * gains[k], edge) - weight_at(violation[k], edge)
        for end in (ends[k, 0], ends[k, 1]):
            state[end, SHORTFALL] -= np.inf if folds[end] else change
    for m in range(size):
        i = tree[m, _NODE]
        state[i, MULTIPLIER] += length * members[m, _MOVE]
        if folds[i]:
            _fold(graph, m, length, group)
        else:
            state[i, UNFOLDED] = state[i, MULTIPLIER]
        degree = minimise(demand[0][i] + state[i, MULTIPLIER], 0.0, demand[1], i)[0]
        state[i, SHORTFALL] += degree - state[i, DEGREE]
        state[i, DEGREE] = degree
    are_independent = members[0, _SENSITIVITY] > _INDEPENDENT_SENSITIVITY * size * edge[0]
    for m in range(size):
        places[tree[m, _NODE]] = ALONE if are_independent and not folds[tree[m, _NODE]] else OUTSIDE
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
