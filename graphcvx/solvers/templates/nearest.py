"""The smallest tolerance that a template or commutator bound can have."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...algebra.functions import Ball, Function, SumSquares
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.template_views import Mismatch
from ..base import Budget, Solution
from .rays import only_graph

# A residual this far below that of a graph with unrelated weights is round-off.
_EXACT = 1e-8
ACCURACY = 1e-4


class Nearest(NamedTuple):
    """The least residual lies between ``least`` and ``reached``."""

    least: float
    reached: float
    solution: Solution


def residual_program(program: Program, bound: Term, function: Function) -> Program:
    """Return ``function`` of the residual in ``bound``, under the other constraints."""
    terms = [replace(bound, function=function, weight=1.0)]
    for term in program.terms:
        f, view = term.function, term.view
        if term is bound or (isinstance(view, Mismatch) and view.shift != bound.view.shift):  # type: ignore[attr-defined]
            continue
        if isinstance(f, Separable):
            terms.append(replace(term, function=Separable(lower=f.lower, upper=f.upper)))
        elif type(f).violation is not Function.violation:  # only constraints can be violated
            terms.append(term)
    opaque = tuple(term for term in program.opaque if term.is_constraint)
    return Program(program.space, tuple(terms), opaque)


def nearest(program: Program, bound: Term, budget: Budget, enough: float = 0.0) -> Nearest:
    """Minimise the residual in ``bound`` to four digits, or until it is at most ``enough``."""
    from .iteration import Splitting

    if (exact := only_graph(residual_program(program, bound, Ball(0.0)), budget.tol)) is not None:
        return Nearest(0.0, 0.0, exact)
    splitting = Splitting(residual_program(program, bound, SumSquares()), {})
    for found in splitting.checks(budget, ACCURACY):
        reached = found.objective**0.5
        if reached <= _EXACT * np.linalg.norm(bound.view.apply(found.point.jittered())):
            return Nearest(0.0, 0.0, found)
        is_settled = reached <= enough or splitting.bound >= (1 - ACCURACY) * found.objective
        if is_settled and found.gap <= ACCURACY:
            break
    found = replace(found, cut_short=budget.iterations_left(splitting.n_steps) <= 0)
    return Nearest(max(splitting.bound, 0.0) ** 0.5, reached, found)
