"""Moves that lower a quadratic model within bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ...arrays import Array
from ...linalg.conjugate_gradient import conjugate_gradient
from ...runtime.budget import Budget

_MOST_CG_STEPS = 300


def bounded_moves(
    low: Array,
    high: Array,
    slopes: Array,
    curvatures: Array,
    residual: float,
    solve: Callable[[Array, Array], Array],
) -> Iterator[tuple[Array, int]]:
    """Yield ever safer moves within bounds, each with how often it is worth halving."""
    own = -slopes / curvatures
    is_near = ((own <= low) & (slopes > 0)) | ((own >= high) & (slopes < 0))
    is_near &= np.abs(np.clip(own, low, high)) * np.sqrt(curvatures) < min(residual, 1e-2)
    start = np.where(is_near, np.clip(own, low, high), 0.0)
    # Unknowns that would pass a bound are held at it, and the rest solved for again.
    first = move = solve(start, is_held := is_near)
    for _ in range(2):
        inside = np.clip(move, low, high)
        if (move - inside) ** 2 @ curvatures <= 1e-3 * move**2 @ curvatures:
            break
        move = solve(inside, is_held := is_held | (move != inside))
    yield move, 3
    if residual < 1e-2:  # near copies trade edges, and only the first to meet a bound belongs there
        move, goal, is_held = start, first, is_near
        for _ in range(30):
            if not (passing := goal != (inside := np.clip(goal, low, high))).any():
                move = goal
                break
            shares = np.where(passing, (inside - move) / np.where(passing, goal - move, 1), 1)
            is_held = is_held | (is_first := shares == shares.min())
            move = np.where(is_first, inside, move + shares.min() * (goal - move))
            goal = solve(move, is_held)
        yield move, 3
    yield first, 8
    yield own, 50


def improved(
    move: Array,
    is_free: Array,
    slopes: Array,
    hessian: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: float,
    budget: Budget,
) -> Array:
    """Improve the free entries of ``move``, by conjugate gradients."""
    right = -slopes * is_free
    rtol = min(0.1, max(np.sqrt(residual) / 3, 0.1 * budget.tol / residual))
    return move + conjugate_gradient(
        lambda direction: is_free * hessian(direction),
        right - is_free * hessian(move) if move.any() else right,
        lambda left: is_free * precondition(left),
        max_steps=_MOST_CG_STEPS,
        atol=rtol * np.sqrt(abs(right @ precondition(right))),
        is_out_of_time=lambda: budget.seconds_left <= 0,
    )
