"""Reads a weighted sum of an entrywise function, and entrywise bounds."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power

from ..algebra.entrywise import SCALARS, Entrywise, Link
from ..algebra.functions import Function, SumSquares
from ..algebra.matrix_functions import laplacian_factor
from ..algebra.pairdata import read
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.views import LaplacianProduct, LeftProduct
from .layout import Part, multiple_of, parts_of
from .symbols import Symbols, Unreadable, constant

_NAMES = {
    cp.abs: "abs",
    cp.exp: "exp",
    cp.xexp: "xexp",
    cp.log: "log",
    cp.entr: "entr",
    cp.logistic: "logistic",
}


def in_simpler_atoms(node: Any) -> Any:
    """Return an entrywise atom in terms of those that a chain can hold, or None if it is one."""
    x, *others = node.args
    if isinstance(node, cp.log1p):
        return cp.log(1 + x)
    if isinstance(node, Power) and constant(node.p) == 1:
        return x
    if isinstance(node, (cp.kl_div, cp.rel_entr)):
        (y,) = others
        if not (x.is_constant() or y.is_constant()):
            raise Unreadable(node, "both of whose arguments are unknown")
        if any(np.min(constant(c)) <= 0 for c in (x, y) if c.is_constant()):
            raise Unreadable(node, "whose constant argument is not positive")
        relative = -cp.entr(x) - cp.multiply(x, cp.log(y))
        return relative - x + y if isinstance(node, cp.kl_div) else relative
    if not isinstance(node, (cp.maximum, cp.minimum)):
        return None
    if isinstance(node, cp.minimum):
        return -cp.maximum(*(-x for x in node.args))
    if len(node.args) > 2:
        raise Unreadable(node, "which has more than two arguments")
    y = others[0]
    if y.is_constant() and isinstance(floor := constant(y), float) and floor == 0:
        return None
    x, y = (y, x) if x.is_constant() else (x, y)
    if not y.is_affine():
        raise Unreadable(node, "inside which is another function")
    return y + cp.pos(x - y)


def unwound(node: Any) -> tuple[list[Link], Any]:
    """Return an entrywise function as a chain, and the affine expression on which that acts."""
    (argument, *_), link = node.args, link_of(node)
    if argument.shape != node.shape:
        argument = cp.broadcast_to(argument, node.shape)
    if argument.is_affine():
        return [link], argument
    inner = multiple_of(argument, lambda x: isinstance(x, Elementwise))
    if inner and (simpler := in_simpler_atoms(inner.leaf)) is not None:
        return unwound(node.copy([argument.tree_copy({id(inner.leaf): simpler}), *node.args[1:]]))
    # A domain would be a constraint on the inner function.
    if inner is None or (SCALARS[link.name].is_one_sided and not argument.is_nonneg()):
        raise Unreadable(node, "inside which is another function")
    chain, core = unwound(inner.leaf)
    return [*chain, link._replace(scale=inner.scale, offset=inner.offset)], core


def link_of(node: Any) -> Link:
    if isinstance(node, HuberAtom) and len(node.args) == 1:
        return Link("huber", constant(node.M))
    if isinstance(node, Power):
        # CVXPY gives x**2, x**4, x**8 and so on the whole line, and other powers only x >= 0.
        p = constant(node.p)
        return Link("even_power" if p > 1 and np.log2(p) % 1 == 0 else "power", p)
    if isinstance(node, cp.maximum):
        return Link("pos")
    if type(node) not in _NAMES:
        raise Unreadable(node)
    return Link(_NAMES[type(node)])


def entrywise_terms(
    symbols: Symbols, chain: list[Link], core: Any, weight: Any
) -> tuple[list[Term], float]:
    """Return the terms and the constant that add up to ``sum(weight * chain(core))``."""
    constants = {"weight": weight}
    for k, link in enumerate(chain[1:], 1):
        constants |= {f"scale {k}": link.scale, f"offset {k}": link.offset}
    terms, total = [], 0.0
    for part in parts_of(symbols, core, constants):
        links = [
            link._replace(
                **{name: part.values[f"{name} {k}" if k else name] for name in ("scale", "offset")}
            )
            for k, link in enumerate(chain)
        ]
        f = Entrywise(tuple(links), part.values["weight"])
        at_zero = f.entries(0.0)
        if (part.view is None or part.masked) and not np.isfinite(part.total(at_zero)):
            raise Unreadable(core, "some of whose entries are fixed outside a function's domain")
        if part.view is None:
            total += part.total(at_zero)
            continue
        with np.errstate(all="ignore"):
            function, rest = _normal_form(f, symbols.is_non_negative(part.view)) or _general(
                f, at_zero
            )
        terms.append(_term(function, part))
        total += part.total(rest)
    return terms, total


def _normal_form(f: Entrywise, is_non_negative: bool) -> tuple[Function, Any] | None:
    """Return a ``Separable`` and each entry's constant, if they can stand for ``f``."""
    (name, setting, scale, offset), *others = f.chain
    w = f.weight
    if others:
        return None
    if name == "even_power" and setting == 2:
        return Separable(linear=2 * w * scale * offset, quadratic=w * scale**2), w * offset**2
    if name in ("abs", "pos"):  # the positive part is the mean of a number and its absolute value
        w, share = (w, 0.0) if name == "abs" else (w / 2, 1.0)
        centre, size = np.where(scale != 0, np.divide(-offset, scale), 0.0), w * np.abs(scale)
        has_kink = (centre > 0) | (not is_non_negative)
        linear = share * w * scale + size * ~has_kink
        form = Separable(linear, absolute=size * has_kink, centre=centre * has_kink + 0.0)
        return form, w * (np.abs(offset) + share * offset)
    if np.any(offset) or np.any(scale <= 0) or name not in ("log", "entr"):
        return None
    if name == "log":
        return Separable(log=-w), w * np.log(scale)
    return Separable(linear=-w * scale * np.log(scale), entropy=-w * scale), 0.0


def _general(f: Entrywise, at_zero: Any) -> tuple[Function, Any]:
    baseline = np.where(np.isfinite(at_zero), at_zero, 0.0)
    return Entrywise(f.chain, f.weight, baseline), baseline


def _term(f: Function, part: Part) -> Term:
    """Spread a function's coefficients over the whole view. Other entries get no weight."""
    lift, view = part.lift, part.view
    assert view is not None
    if isinstance(f, Entrywise):
        chain = [k._replace(scale=lift(k.scale, 0.0), offset=lift(k.offset, 1.0)) for k in f.chain]
        return Term(Entrywise(tuple(chain), lift(f.weight, 0.0), lift(f.baseline, 0.0)), view)
    assert isinstance(f, Separable)
    names = [name for name in vars(f) if np.any(getattr(f, name) != getattr(Separable, name))]
    f = Separable(**{name: lift(getattr(f, name), 0.0) for name in names})
    if names == ["quadratic"] and isinstance(view, LeftProduct) and isinstance(f.quadratic, float):
        return Term(SumSquares(), _with_fewer_rows(view), f.quadratic)
    return Term(f, view)


def _with_fewer_rows(view: LeftProduct) -> LeftProduct:
    """Return a product with the same norm, and no more rows than columns."""
    if isinstance(view, LaplacianProduct):
        return LaplacianProduct(laplacian_factor(view.left.T), view.inner)
    is_tall = isinstance(view.left, np.ndarray) and len(view.left) > view.left.shape[1]
    return LeftProduct(np.linalg.qr(view.left, mode="r"), view.inner) if is_tall else view


def bound_terms(symbols: Symbols, node: Any, is_equation: bool) -> list[tuple[Term, Any]]:
    """Return the terms of ``node <= 0``, or of ``node == 0``, for an affine expression.

    With each comes the factor from the multipliers of its bounds to those of the constraint.
    """
    terms = []
    for part in parts_of(symbols, node, {"weight": 1.0}):
        scale, offset = part.values["scale"], part.values["offset"]
        fails_at_zero = 1.0 * ((offset != 0) if is_equation else (offset > 0))
        is_impossible = part.total(fails_at_zero * ((scale == 0) | np.isinf(offset))) > 0
        if part.masked and np.any(fails_at_zero):
            is_impossible |= bool(np.any(read(part.lift(fails_at_zero, 0.0), part.masked)))
        if is_impossible:
            raise Unreadable(node, "some of whose entries cannot meet their bounds")
        if part.view is None:
            continue
        with np.errstate(all="ignore"):
            inverse = np.where(scale != 0, np.divide(1.0, scale), 0.0)
            bound = np.divide(-offset, scale) + 0.0
        lower = np.where((scale < 0) | (is_equation & (scale != 0)), bound, -np.inf)
        upper = np.where((scale > 0) | (is_equation & (scale != 0)), bound, np.inf)
        form = Separable(lower=part.lift(lower, -np.inf), upper=part.lift(upper, np.inf))
        terms.append((Term(form, part.view), part.lift(inverse, 0.0)))
    return terms
