"""Dantzig-Wolfe decomposition, for a few linear functionals on a rest that is not strictly convex.

There the minimiser jumps as the multipliers move, and the optimum is a mixture of minimisers. A
small master problem finds the best mixture of those found so far, and its dual gives the next
multipliers. This is Kelley's cutting-plane method on the dual, within a trust region.
"""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from ...algebra.space import Point
from ...arrays import Array
from ...runtime.budget import Budget
from ..base import Solution
from .lagrangian import Iterate, Lagrangian

_MOST_CUTS = 150  # a safe cap; one functional takes about 10, and five take about 50
_LEAST_SHARE = 1e-8  # in a mixture; smaller ones are the master's round-off, and would add edges
_RADIUS_FACTOR = 4.0


def by_cutting_planes(
    lagrangian: Lagrangian, first: Iterate, budget: Budget, name: str
) -> Solution:
    """Return the first certified solution, or else the best one."""
    cuts, centre, best = [first], first, lagrangian.solution(first)
    # In these units of the arguments, a unit of multiplier changes the objective by its size.
    units = np.sqrt(first.size / lagrangian.steps)
    radius = 0.1
    for done in range(1, _MOST_CUTS):
        if best.gap <= budget.tol or budget.iterations_left(done) <= 0:
            return replace(best, cut_short=best.gap > budget.tol)
        if (master := _master(lagrangian, cuts, centre, units, radius)) is None:
            break
        shares, z, y = master
        mixed = {
            block: sum(s * cut.point[block] for s, cut in zip(shares, cuts, strict=True) if s)
            for block in first.point.values
        }
        found = lagrangian.solution(centre, Point(first.point.space, mixed))
        budget.record(name, done, found.gap)
        if (best := min(found, best, key=lambda solution: solution.gap)).gap <= budget.tol:
            break
        new = lagrangian.evaluate(z + y / lagrangian.steps, budget.tol / 10)
        if new is None:
            radius /= _RADIUS_FACTOR
            continue
        cuts.append(new)
        if new.value > centre.value:
            is_at_edge = np.abs((y - centre.y) * units).max() > 0.9 * radius * first.size
            centre, radius = new, radius * (_RADIUS_FACTOR if is_at_edge else 1.0)
        if not 1e-9 < radius < 1e9:  # the multipliers run away, as if nothing were feasible
            break
    return best


def _master(
    lagrangian: Lagrangian, cuts: list[Iterate], centre: Iterate, units: Array, radius: float
) -> tuple[Array, Array, Array] | None:
    """Return the best mixture's shares, and the side terms' arguments and multipliers."""
    import cvxpy as cp

    shares, z = cp.Variable(len(cuts), nonneg=True), cp.Variable(lagrangian.size)
    # A price on this slack keeps the multipliers within the trust region.
    slack, size = cp.Variable(lagrangian.size), centre.size
    values = np.array([cut.core_value - centre.core_value for cut in cuts]) / size
    matching = np.transpose([cut.ax / units for cut in cuts]) @ shares - z == slack
    cost = values @ shares + centre.y * units / size @ slack + radius * cp.norm1(slack)
    constraints = [matching, cp.sum(shares) == 1]
    for side in lagrangian.sides:
        argument = cp.multiply(units[side.at], z[side.at]).reshape(side.shape, order="C")
        form = side.term.function.to_cvxpy(argument)
        for part in form if isinstance(form, (list, tuple)) else [form]:
            if isinstance(part, cp.Constraint):
                constraints.append(part)
            else:
                cost += side.term.weight / size * part
    problem = cp.Problem(cp.Minimize(cost), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):  # the certificate judges its accuracy
            problem.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    except cp.SolverError:
        return None
    if shares.value is None:
        return None
    kept = shares.value * (shares.value > _LEAST_SHARE)
    return kept / kept.sum(), units * z.value, size / units * matching.dual_value
