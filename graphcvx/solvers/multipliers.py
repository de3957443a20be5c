"""Finds each constraint's share of the KKT multipliers at a solution.

Solvers merge the entrywise terms on a view, and most report no multipliers for the bounds on the
unknowns themselves. Stationarity gives those, and complementary slackness tells whose they are.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.linear_views import Functionals
from ..algebra.pairdata import exceptions, extent, without_exceptions
from ..algebra.program import Program, Term
from ..algebra.separable import Separable
from ..algebra.space import Point
from ..algebra.views import Degrees, Entries, Matrix, Total, View, edges
from ..arrays import Array
from .base import Solution

# A bound is active if it is this near, relatively: the root of the default tolerance.
_ACTIVE = 1e-3


class NotReported(Exception):
    """The solver left out a multiplier that is needed."""


class KKTPoint:
    """A solution's point and multipliers. ``point`` also lists the pairs that are held at 0."""

    def __init__(self, program: Program, solution: Solution) -> None:
        self._program, self._reported = program, solution.restart.multipliers
        self.point = _with_pairs_held_at_zero(program, solution.point)
        self._has_solvers_pairs = self.point.space.supports == solution.point.space.supports
        self._merged = dict(zip(program.keys, program.merged, strict=True))

    def subgradient(self, constraint: Term) -> Array:
        """Return the subgradient of a constraint's indicator, in the shape of its view."""
        if isinstance(constraint.function, Separable):
            return self._share_of_bounds(constraint)
        for key, term in self._merged.items():
            if term.function is constraint.function and term.view == constraint.view:
                return self._of_merged(key)
        return 0 * constraint.view.apply(self.point)  # another term implies it

    def _of_merged(self, key: Any) -> Array:
        term = self._merged[key].at(self.point.space)
        f, x = term.function, term.view.apply(self.point)
        if isinstance(key, Entries) and not self._program.opaque:
            return self._by_stationarity(key)
        fits = self._has_solvers_pairs or isinstance(
            term.view, (Degrees, Total, Functionals, Matrix)
        )
        if fits and np.size(self._reported.get(key, ())) == x.size:
            return -np.reshape(self._reported[key], x.shape)
        if isinstance(f, Separable) and not any(map(f.has, ("lower", "upper", "absolute"))):
            return _derivatives(f, x)[0]
        if f.defines("gradient"):
            return term.weight * f.gradient(x)
        raise NotReported

    def _by_stationarity(self, view: Entries) -> Array:
        space, total = self.point.space, np.zeros(self.point[view.block].size)
        for key, term in self._merged.items():
            if not isinstance(key, Entries):
                total -= term.view.adjoint(space, self._of_merged(key)).get(view.block, 0.0)
        return total

    def _share_of_bounds(self, constraint: Term) -> Array:
        """Of equal bounds, the first in the program takes the whole multiplier."""
        view, space = constraint.view, self.point.space
        x, form = view.apply(self.point), self._program.form(view).restricted(space, view)
        reach = _ACTIVE * np.maximum(np.abs(x), np.abs(x).sum() / max(np.count_nonzero(x), 1))
        shares = np.zeros(x.shape)
        for side, sign in (("lower", -1), ("upper", 1)):
            bound = getattr(form, side)
            is_ours = (sign * (bound - x) <= reach) & self._sets(constraint, side, bound)
            if is_ours.any():
                whole = self._of_merged(view)
                beyond = whole - np.clip(whole, *_derivatives(form, x))
                shares += is_ours * sign * np.maximum(sign * beyond, 0)
        return shares

    def _sets(self, constraint: Term, side: str, bound: Any) -> Any:
        """Flag the entries at which ``constraint`` is the first term with this bound."""
        is_open: Any = True
        for term in self._bounds_on(constraint.view):
            is_equal = np.equal(getattr(term.at(self.point.space).function, side), bound)
            if term.function is constraint.function:
                return is_open & is_equal
            is_open = is_open & ~is_equal
        return False

    def _bounds_on(self, view: View) -> list[Term]:
        terms = self._program.terms
        return [t for t in terms if t.view == view and isinstance(t.function, Separable)]


def _derivatives(f: Separable, x: Array) -> tuple[Array, Array]:
    """Return the derivatives from the left and from the right, leaving out the bounds."""
    positive = np.maximum(x, 1e-300)
    smooth = f.linear + 2 * f.quadratic * x - f.log / positive + f.entropy * (1 + np.log(positive))
    left, right = (np.where(is_past, 1, -1) for is_past in (x > f.centre, x >= f.centre))
    return smooth + f.absolute * left, smooth + f.absolute * right


def _with_pairs_held_at_zero(program: Program, point: Point) -> Point:
    supports = list(point.space.supports)
    for graph, allowed in enumerate(program.space.supports):
        upper = program.form(edges(graph)).upper
        if extent(without_exceptions(upper))[0] <= 0:
            supports[graph] = allowed
        elif extent(upper)[0] <= 0:
            supports[graph] |= exceptions(upper, allowed.n) & allowed
    return point.on(replace(point.space, supports=tuple(supports)))
