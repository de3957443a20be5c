"""Reads CVXPY constraints into terms."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.constraints import PSD, Equality, Inequality, NonNeg, Zero

from ..algebra.composite import AtMost, OfAffine, OfSpectrum, OfTriangle, SumOfTerms
from ..algebra.functions import Ball, Function
from ..algebra.linear_views import Stacked
from ..algebra.norms import ColumnBalls, Norm
from ..algebra.program import Program, Term
from ..algebra.separable import Separable
from ..algebra.spectral import Semidefinite
from .entrywise import bound_terms, link_of
from .layout import FEW_FUNCTIONALS, view_of_rows
from .listing import factor_and_argument
from .objective import Objective
from .symbols import Extra, Symbols, Unreadable, constant, dense, matrix_of
from .whole import columns_term, symmetric_term

#: Terms, each with the factor from its multipliers to those of the constraint as it was written.
Terms = list[tuple[Term, Any]]


def constraint_terms(symbols: Symbols, constraint: Any) -> Terms:
    if isinstance(constraint, (Equality, Zero)):
        return bound_terms(symbols, constraint.expr, is_equation=True)
    if isinstance(constraint, (Inequality, NonNeg)):
        return _at_most_zero(
            symbols, -constraint.expr if isinstance(constraint, NonNeg) else constraint.expr
        )
    if not isinstance(constraint, PSD):
        raise Unreadable(constraint)
    matrix = _without_zeros(constraint.expr)
    if view := matrix_of(matrix):  # as the sets state it, so that a likelihood makes it needless
        return [(Term(Semidefinite(), view), 1.0)]
    return [(symmetric_term(symbols, _SEMIDEFINITE, matrix), 1.0)]


def declared_terms(symbols: Symbols, extra: Extra) -> list[Term]:
    """Return the constraints that a variable's attributes state."""
    x, has = extra.variable, extra.variable.attributes
    terms = [
        t
        for sign, name in ((-1, "nonneg"), (1, "nonpos"))
        if has[name]
        for t, _ in bound_terms(symbols, sign * x, False)
    ]
    signs = [sign for sign, name in ((1, "PSD"), (-1, "NSD")) if has[name]]
    return terms + [symmetric_term(symbols, _SEMIDEFINITE, sign * x) for sign in signs]


def _semidefinite(x: Any) -> Any:
    return x >> 0


_SEMIDEFINITE = OfSpectrum(Separable(lower=0.0), _semidefinite)


def _without_zeros(node: Any) -> Any:
    """Return the X of ``X >> 0``."""
    is_sum = isinstance(node, AddExpression) and len(node.args) == 2 and node.args[1].is_constant()
    return node.args[0] if is_sum and node.args[1].is_zero() else node


def _at_most_zero(symbols: Symbols, node: Any) -> Terms:
    if node.is_affine():
        return bound_terms(symbols, node, is_equation=False)
    summands = _summands(node, 1.0)
    (factor, atom), *others = (summand for summand in summands if not summand[1].is_affine())
    if not others and factor:
        rest = sum((f * x for f, x in summands if x is not atom), cp.Constant(0.0))
        # The constraint is atom <= bound if the atom is convex, and atom >= bound if it is concave.
        if (terms := _one_atom(symbols, atom, rest / -factor)) is not None:
            return [
                (term, None if scale is None else scale * (1 / abs(factor)))
                for term, scale in terms
            ]
    if node.size == 1:
        return _sublevel_set(symbols, node)
    if node.size > FEW_FUNCTIONALS:
        raise Unreadable(atom, "with a bound on each of many entries")
    entries = (cp.vec(node, order="C")[k] for k in range(node.size))
    return [(term, None) for entry in entries for term, _ in _sublevel_set(symbols, entry)]


def _summands(node: Any, factor: float) -> list[tuple[float, Any]]:
    """Split sums and multiples. The summands broadcast to the shape of the whole."""
    if isinstance(node, Promote) or (isinstance(node, AddExpression) and not node.is_affine()):
        return [summand for x in node.args for summand in _summands(x, factor)]
    if isinstance(node, NegExpression):
        return _summands(node.args[0], -factor)
    if isinstance(node, (cp.multiply, DivExpression)) and not node.is_constant():
        scale, x = factor_and_argument(node)
        if isinstance(scale, float):
            return _summands(x, factor * scale)
    return [(factor, node)]


def _one_atom(symbols: Symbols, atom: Any, bound: Any) -> Terms | None:
    """Restate a bound on one atom as bounds on its arguments, where that is possible."""
    x, axis = atom.args[0], getattr(atom, "axis", None)
    if isinstance(atom, (cp.max, cp.min, cp.norm_inf)):
        if axis is not None and (x.ndim != 2 or atom.keepdims or bound.ndim > 1):
            return None
        if axis is None and bound.size > 1:
            return None
        x = x.T if axis is not None and np.ravel(axis)[0] % 2 else x
    sides: list[Any]
    if isinstance(atom, (cp.abs, cp.norm_inf)) and x.is_affine():
        sides = [x - bound, -x - bound]
    elif isinstance(atom, (cp.maximum, cp.max)):
        sides = [x - bound for x in ([x] if isinstance(atom, cp.max) else atom.args)]
    elif isinstance(atom, (cp.minimum, cp.min)):
        sides = [bound - x for x in ([x] if isinstance(atom, cp.min) else atom.args)]
    elif bound.is_constant() and x.is_affine():
        return _inverted(symbols, atom, constant(bound))
    else:
        return None
    return [term for side in sides for term in _at_most_zero(symbols, side)]


def _inverted(symbols: Symbols, atom: Any, bound: Any) -> Terms | None:
    """Solve an atom's bound for its affine argument."""
    x, bound = atom.args[0], bound if isinstance(bound, float) else dense(bound, bound.shape)
    if not isinstance(atom, cp.log) and np.any(bound <= 0):
        return None
    if isinstance(atom, Pnorm) and atom.p == 2 and x.ndim == 2 and atom.size > 1:
        if np.size(bound) not in (1, atom.size) or np.ndim(bound) > atom.ndim:
            return None
        return [(columns_term(symbols, atom, ColumnBalls(np.ravel(bound))), 1.0)]
    if isinstance(atom, cp.exp):
        sides, slope = [x - np.log(bound)], bound
    elif isinstance(atom, cp.log):
        sides, slope = [np.exp(bound) - x], np.exp(-bound)
    elif isinstance(atom, Power):
        name, p = link_of(atom)[:2]
        end = bound ** (1 / p)
        sides = [end - x] if p < 1 else [x - end, -x - end if name == "even_power" else -x]
        slope = abs(p) * end ** (p - 1)
    else:
        return None
    terms = [term for side in sides for term in bound_terms(symbols, side, False)]
    return [(term, None if np.ndim(slope) else scale * (1 / slope)) for term, scale in terms]


def _sublevel_set(symbols: Symbols, node: Any) -> Terms:
    """Return the terms of ``node <= 0``, for a convex scalar."""
    read = Objective(symbols, node)
    if read.unread:
        raise Unreadable(node, f"which holds {read.unread[0]}")
    level, domain = -read.sums.constant, [(term, 0.0) for term in read.domain]
    terms = list(Program(symbols.space, tuple(read.terms)).merged)
    if read.sums.costs or not terms:
        view, scale = view_of_rows([read.sums])
        if not terms:
            side = {"upper" if scale > 0 else "lower": level / scale}
            return [(Term(Separable(**side), view), 1 / scale), *domain]
        terms.append(Term(Separable(linear=scale), view))
    if len(terms) == 1:
        (term,) = terms
        return [
            (Term(_at_most(term.function, level / term.weight), term.view), 1 / term.weight),
            *domain,
        ]
    view = Stacked(tuple((1.0, term.view) for term in terms))
    return [(Term(AtMost(SumOfTerms(tuple(terms)), level), view), 1.0), *domain]


def _at_most(f: Function, level: float) -> Function:
    """Return the constraint ``f <= level``, stated where its projection is the cheapest."""
    if isinstance(f, (OfAffine, OfTriangle)):
        return replace(f, inner=_at_most(f.inner, level))
    if isinstance(f, OfSpectrum):
        return OfSpectrum(AtMost(f.inner, level), lambda x: f.written(x) <= level, f.is_singular)
    return Ball(level) if f == Norm() and level > 0 else AtMost(f, level)
