"""The smallest tolerance that a template or commutator bound can have."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....algebra.functions import Ball, Function, SumSquares
from ....algebra.program import Program, Term
from ....algebra.separable import Separable
from ....algebra.template_views import Mismatch
from ....runtime.budget import Budget
from ...base import Solution, WarmStart
from .rays import unique_solution

# A residual this far below that of a graph with unrelated weights is round-off.
_EXACT = 1e-8


class Nearest(NamedTuple):
    """The least residual lies between ``least`` and ``reached``."""

    least: float
    reached: float
    solution: Solution


def residual_program(program: Program, bound: Term, function: Function) -> Program:
    """Return ``function`` of the residual in ``bound``, under the other constraints."""
    assert isinstance(bound.view, Mismatch)
    if any(block.is_extra for block in program.space.others):
        program = program.as_written()
    terms = [replace(bound, function=function, weight=1.0)]
    for term in program.terms:
        f, view = term.function, term.view
        if term is bound or (isinstance(view, Mismatch) and view.shift != bound.view.shift):
            continue
        if isinstance(f, Separable):
            terms.append(replace(term, function=Separable(lower=f.lower, upper=f.upper)))
        elif f.defines("violation"):  # only constraints can be violated
            terms.append(term)
    opaque = tuple(term for term in program.opaque if term.place == "constraints")
    return Program(program.space, tuple(terms), opaque).as_read()


def nearest(
    program: Program,
    bound: Term,
    budget: Budget,
    start: WarmStart,
    enough: float | None = None,
) -> Nearest:
    """Minimise the residual in ``bound``, to ``budget.tol`` of its own size.

    With ``enough``, stop once it is clear on which side of that the least residual lies.
    """
    from .iteration import TemplateIteration

    exact = (
        None
        if start.point is not None
        else unique_solution(residual_program(program, bound, Ball(0.0)), _EXACT)
    )
    if exact is not None:
        return Nearest(0.0, 0.0, exact)
    iteration = TemplateIteration(residual_program(program, bound, SumSquares()), start, budget)
    accuracy = budget.tol if enough is None else 0.02
    for found in iteration.solutions(budget, accuracy):
        reached = found.objective**0.5
        if reached <= _EXACT * np.linalg.norm(bound.view.apply(found.point.jittered())):
            reached = 0.0
        least = max(iteration.bound, 0.0) ** 0.5
        is_close = least**2 >= (1 - accuracy) * reached**2 and least >= (enough or 0.0)
        if (is_close or reached <= (enough or 0.0)) and iteration.violation <= accuracy:
            break
    return Nearest(least, reached, found)
