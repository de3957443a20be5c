"""Problems in one unknown: the scale of a graph whose shape is known."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....algebra.functions import Ball
from ....algebra.program import Program
from ....algebra.separable import Separable
from ....algebra.space import Point
from ....algebra.views import edges
from ....arrays import Array
from ...base import Solution, WarmStart
from ...certificate import assess
from ...structure import Kind, Structure
from .program import (
    NAME,
    graph_views,
    held_at_zero,
    is_in_graph_step,
    point_at,
    rotation,
)

# The least singular value of V * V counts as 0 if it is below about the root of the machine's
# precision, and the next one is larger by the given factor.
_MAX_NULL_VALUE = 1e-7
_MIN_SEPARATION = 1e4


def best_scale(program: Program, graph: int, shape: Array) -> float:
    """Minimise a graph's entrywise terms, but absolute values, over the multiples of ``shape``."""
    point, along = Point(program.space, {edges(graph).block: shape}), Separable(lower=0.0)
    for view in graph_views(graph):
        x = view.apply(point)
        form = program.form(view).at(program.space.supports[graph]).take(x > 0)
        x = x[x > 0]
        part = Separable(
            linear=float(np.sum((form.linear + form.entropy * np.log(x)) * x)),
            quadratic=float(np.sum(form.quadratic * x**2)),
            log=float(np.sum(form.log + 0 * x)),
            entropy=float(np.sum(form.entropy * x)),
            lower=float(np.max(form.lower / x, initial=0.0)),
            upper=float(np.min(form.upper / x, initial=np.inf)),
        )
        along = along.plus(part) or along
    if along.linear >= 0 and not (along.log or along.entropy):  # spares loading compiled code
        return float(min(along.lower, along.upper))
    return float(along.minimiser(np.zeros(1))[0])


def unique_solution(program: Program, tol: float) -> Solution | None:
    """Return the optimum if exact templates leave only the multiples of one graph.

    A zero diagonal means (V * V) @ eigenvalues = 0, so they do if V * V has rank n - 1.
    The scale is then found exactly, so the gap is the violation of the constraints.
    """
    if (point := _on_the_ray(program)) is None or (found := assess(program, point)).violation > tol:
        return None
    return Solution(point, found.objective, found.violation, NAME, WarmStart(point=point))


def _on_the_ray(program: Program) -> Point | None:
    """Return the best multiple of the only graph that has the templates, if there is one."""
    space, terms = program.space, Structure(program)[Kind.TEMPLATE]
    exact = [term for term in terms if isinstance(term.function, Ball) and not term.function.radius]
    if len(space.supports) > 1 or not exact or (shape := _shape(exact[0], program)) is None:
        return None
    view = exact[0].view
    held = held_at_zero(view, program)
    if view.shift.diagonal == "unit" and held.size:
        null = view.templates[:, held[0]]
        rows, cols = space.supports[0].pairs
        eigenvalue = 2 * shape @ (null[rows] * null[cols])
        return point_at(program, [shape / eigenvalue]) if eigenvalue > 0 else None
    others: list[Any] = [term for term in program.merged if term is not exact[0]]
    if not all(
        is_in_graph_step(term, program) and not term.function.has("absolute") for term in others
    ):
        return None
    scale = best_scale(program, 0, shape)
    return point_at(program, [scale * shape]) if 0 < scale < np.inf else None


def _shape(term: Any, program: Program) -> Array | None:
    """Return the weights, up to a factor, if only one graph has these templates."""
    if term.view.shift.diagonal == "degrees":
        return None
    V, weights = rotation(term.view, program)
    if not (weights + np.eye(len(V))).all():
        return None
    _, values, vectors = np.linalg.svd(V * V)
    if values[-1] > _MAX_NULL_VALUE or values[-2] < _MIN_SEPARATION * max(values[-1], 1e-15):
        return None
    matrix = (V * vectors[-1]) @ V.T
    matrix /= matrix.flat[np.abs(matrix).argmax()]
    # No entry should be negative and the diagonal should be 0, so these show the round-off.
    noise = max(-matrix.min(), np.abs(matrix.diagonal()).max(), 1e-14)
    if noise > 1e-4:
        return None
    shape = matrix.take(program.space.supports[0].keys)
    return np.where(shape > 30 * noise, shape, 0.0)
