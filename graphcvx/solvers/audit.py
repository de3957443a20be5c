"""Checks that the value, the prox and the CVXPY form of a user's ``Function`` agree.

The certificate trusts all three, so a mistake in one would give a wrong graph with a small gap.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..algebra.functions import Function
from ..algebra.pairdata import extent
from ..algebra.program import Program, Term
from ..algebra.separable import Separable
from ..algebra.space import Point
from ..algebra.views import edges
from ..arrays import Array
from ..errors import InputError

# The relative error that is put down to round-off, or to a prox that is computed by iteration.
_TOLERANCE = 1e-5


def users_terms(program: Program) -> list[Term]:
    """Return the terms whose functions were written outside graphcvx."""
    return [
        term
        for term in program.terms
        if not isinstance(term.function, Separable)
        and not type(term.function).__module__.startswith("graphcvx.")
    ]


def check_proxes(program: Program, answer: Point | None = None) -> None:
    """Raise if some point does better than a prox at the prox's own problem.

    The probes lie near ``answer`` or, before there is one, near weights of 1.
    """
    for term in users_terms(program):
        f, rng = term.function, np.random.default_rng(0)
        answer = answer or program.space.zeros()
        if (
            not f.has_prox
            or not (x := term.view.apply(_random_point_near(answer, program, rng))).size
        ):
            continue
        # A formula needs to hold only where the weights' signs let the argument go.
        graphs = range(len(program.space.supports))
        is_signed = any(extent(program.form(edges(g)).lower)[0] < 0 for g in graphs)
        floor = -np.inf if is_signed or x.min() < 0 else 0.0
        with np.errstate(all="ignore"):
            size = f.size(x)
            usual_step = np.vdot(x, x) / size if 0 < size < np.inf else 1.0
            for step in usual_step * np.array([0.01, 0.3, 10.0]):
                first, second = (
                    term.view.apply(_random_point_near(answer, program, rng)) for _ in range(2)
                )
                for v in (first, 3 * first - 2 * second, 5 * first):
                    if flaw := _flaw(f, v, float(step), x, floor):
                        raise InputError(
                            f"The prox of {type(f).__name__}, in {term.source}, does not match "
                            f"its value: {flaw}. prox(v, step) must return the x that minimises "
                            "step * value(x) + ||x - v||**2 / 2 among those whose violation is 0."
                        )


def check_cvxpy_forms(program: Program, answer: Point) -> None:
    """Raise if, at ``answer``, a function's CVXPY form has another value than the function."""
    import cvxpy as cp

    for term in users_terms(program):
        f, x = term.function, term.view.apply(answer)
        parts = f.to_cvxpy(cp.Constant(x)) if x.size else []
        parts = parts if isinstance(parts, (list, tuple)) else [parts]
        costs = [getattr(p, "value", p) for p in parts if not isinstance(p, cp.Constraint)]
        if not costs or any(cost is None for cost in costs):  # it has variables of its own
            continue
        theirs, ours = sum(np.asarray(cost).item() for cost in costs), f.value(x)
        if abs(theirs - ours) > _TOLERANCE * max(f.size(x), abs(theirs)):
            raise InputError(
                f"The CVXPY form of {type(f).__name__}, in {term.source}, does not match its "
                f"value: to_cvxpy gives {theirs:.6g} where value gives {ours:.6g}."
            )


def _random_point_near(answer: Point, program: Program, rng: np.random.Generator) -> Point:
    """Return a random point of the answer's size and signs; of size 1 if the answer has none."""
    values = {}
    for block, x in answer.on(program.space).values.items():
        x = x if x.any() and np.abs(x).max() < 1e100 else np.ones(x.shape)
        usual = np.abs(x).sum() / max(x.size, 1)
        values[block] = x * rng.uniform(0.5, 1.5, x.shape) + usual * rng.uniform(0, 0.5, x.shape)
    return Point(program.space, values)


def _flaw(f: Function, v: Array, step: float, typical: Array, floor: float) -> str | None:
    """Say what is wrong with the prox at ``v``, if anything."""

    def cost(x: Array) -> float:
        return step * f.value(x) + float(np.vdot(x - v, x - v)) / 2

    prox = f.prox(v.copy(), step)
    if np.shape(prox) != v.shape or not np.isfinite(prox).all():
        return "it returns NaN, or another shape than it is given"
    if f.violation(prox, typical) > _TOLERANCE:
        return "it returns a point that violates the constraint"
    least, moved = cost(prox), np.linalg.norm(prox - v)
    allowance = _TOLERANCE * (step * f.size(prox) + (moved + _TOLERANCE * np.linalg.norm(v)) ** 2)
    for other in _competitors(f, v, step, prox):
        other = np.maximum(other, floor)
        if cost(other) < least - allowance and not f.violation(other, typical):
            return f"at step={step:.3g} it reaches {least:.6g}, where {cost(other):.6g} is possible"
    return None


def _competitors(f: Function, v: Array, step: float, prox: Array) -> Iterator[Array]:
    """Yield points that beat a prox with a usual mistake: too long a move, or too short."""
    for share in (1.0, 0.1, 0.01):
        for direction in (v - prox, prox, np.sign(prox) * np.abs(v).mean()):
            yield prox + share * direction
            yield prox - share * direction
    for factor in (0.5, 2.0):
        yield f.prox(v.copy(), factor * step)
