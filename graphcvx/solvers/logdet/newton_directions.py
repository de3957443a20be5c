"""Search directions for a projected Newton method (Bertsekas, 1982), within bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ...arrays import Array
from ...linalg.conjugate_gradient import conjugate_gradient
from ...runtime.budget import Budget

_MAX_CG_STEPS = 300  # a safe cap: a truncated solve still gives a descent direction


def bounded_moves(
    low: Array,
    high: Array,
    gradient: Array,
    curvatures: Array,
    residual: float,
    solve: Callable[[Array, Array], Array],
) -> Iterator[tuple[Array, int]]:
    """Yield ever safer moves, each with the number of backtracking steps that it is worth.

    ``solve(move, is_held)`` returns the Newton step that keeps the held entries of ``move``.
    """
    diagonal_step = -gradient / curvatures
    is_near = ((diagonal_step <= low) & (gradient > 0)) | ((diagonal_step >= high) & (gradient < 0))
    is_near &= np.abs(np.clip(diagonal_step, low, high)) * np.sqrt(curvatures) < min(residual, 1e-2)
    start = np.where(is_near, np.clip(diagonal_step, low, high), 0.0)
    # Unknowns that would pass a bound are held at it, and the rest solved for again.
    first = move = solve(start, is_held := is_near)
    for _ in range(2):
        inside = np.clip(move, low, high)
        if (move - inside) ** 2 @ curvatures <= 1e-3 * move**2 @ curvatures:
            break
        move = solve(inside, is_held := is_held | (move != inside))
    yield move, 3
    # Between nearly identical nodes many weights pass a bound at once, though only the first to
    # reach it belongs there. So near the optimum, hold one at a time, as an active-set method does.
    if residual < 1e-2:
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
    yield diagonal_step, 50


def newton_move(
    move: Array,
    is_free: Array,
    gradient: Array,
    hessian: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    residual: float,
    budget: Budget,
) -> Array:
    """Improve the free entries of ``move``, by conjugate gradients."""
    right = -gradient * is_free
    rtol = min(0.1, max(np.sqrt(residual) / 3, 0.1 * budget.tol / residual))
    return move + conjugate_gradient(
        lambda direction: is_free * hessian(direction),
        right - is_free * hessian(move) if move.any() else right,
        lambda left: is_free * precondition(left),
        max_steps=_MAX_CG_STEPS,
        atol=rtol * np.sqrt(abs(right @ precondition(right))),
        is_out_of_time=lambda: budget.seconds_left <= 0,
    )
