"""Reads the atoms that act on a whole array: norms, largest entries, and eigenvalues."""

from __future__ import annotations

from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.matrix_frac import MatrixFrac
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm
from scipy import sparse

from ..algebra.columns import ColumnNorms
from ..algebra.completion import Completed
from ..algebra.composite import OfAffine, OfSpectrum, OfTriangle
from ..algebra.entrywise import Entrywise, Link
from ..algebra.functions import Function
from ..algebra.linear_views import Stacked
from ..algebra.matrix_functions import InverseTrace
from ..algebra.norms import LogSumExp, Norm, OfMagnitudes, SumLargest
from ..algebra.program import Term
from ..algebra.separable import Separable
from ..algebra.space import Space
from ..algebra.spectral import LogDetLoss
from ..algebra.views import Entries, View, edges
from .layout import FEW_FUNCTIONALS, functionals, multiple_of
from .listing import linear_view
from .symbols import Symbol, Symbols, Unreadable, constant, dense, matrix_of


def as_entrywise_sum(node: Any) -> Any:
    """Return an atom as a sum of entrywise ones, or None if it is not one."""
    x, axes = node.args[0], {"axis": getattr(node, "axis", None)}
    axes["keepdims"] = getattr(node, "keepdims", False)
    if isinstance(node, cp.norm1) or (isinstance(node, Pnorm) and node.p == 1):
        return cp.sum(x if x.is_nonneg() else cp.abs(x), **axes)
    if isinstance(node, cp.quad_over_lin) and node.args[1].is_constant():
        return cp.sum(cp.square(x), **axes) / node.args[1]
    if isinstance(node, Power) and isinstance(x, Pnorm) and constant(node.p) == x.p >= 1:
        return cp.sum(
            cp.power(cp.abs(x.args[0]) if x.p != 2 else x.args[0], float(x.p)),
            axis=x.axis,
            keepdims=x.keepdims,
        )
    if isinstance(node, (QuadForm, MatrixFrac)) and node.args[1].is_constant():
        P = dense(constant(node.args[1]), node.args[1].shape)
        values, vectors = (
            np.linalg.eigh(P) if np.any(P - np.diag(np.diag(P))) else (np.diag(P), None)
        )
        values = 1 / values if isinstance(node, MatrixFrac) else values
        sign = 1.0 if node.is_convex() else -1.0
        root = sparse.diags_array(np.sqrt(np.maximum(sign * values, 0)))
        return sign * cp.sum_squares((root if vectors is None else root @ vectors.T) @ x)
    return None


def whole_term(symbols: Symbols, node: Any, weight: Any) -> tuple[Term, float]:
    """Return the term and the constant that add up to ``sum(weight * node)``."""
    x = node.args[0]
    if isinstance(node, Pnorm) and node.p == 2 and x.ndim == 2 and node.axis is not None:
        factors = weight if isinstance(weight, float) else dense(weight, node.shape).ravel()
        return columns_term(symbols, node, ColumnNorms(factors=factors)), 0.0
    if node.size > 1:
        raise Unreadable(node, "along an axis")
    if isinstance(node, cp.log_det):
        term, constant_part = _log_det(symbols, node)
        return Term(term.function, term.view, -weight), weight * constant_part
    if isinstance(node, cp.min):
        node, weight = cp.max(-x), -weight
    if isinstance(node, (Pnorm, cp.norm_inf, cp.max, cp.sum_largest)):
        term = _largest_or_norm(symbols, node)
    elif isinstance(node, cp.log_sum_exp):
        term = term_on(symbols, Completed(LogSumExp()), x)
    elif isinstance(node, MatrixFrac) and x.is_constant():
        X = dense(constant(x), x.shape).reshape(x.shape[0], -1)
        term = symmetric_term(symbols, Completed(InverseTrace(X)), node.args[1])
    else:
        term = _spectral(symbols, node)
    return Term(term.function, term.view, weight * term.weight), 0.0


def term_on(symbols: Symbols, f: Function, x: Any) -> Term:
    """Return the term of ``f(x)``, for an affine expression x."""
    found, shape = multiple_of(x), x.shape or (1,)
    leaf = found.leaf if found and isinstance(found.scale, float) and found.scale else None
    view: View
    if found and isinstance(leaf, Symbol) and getattr(leaf.view, "diagonal", None) != "unit":
        view, scale, offset = leaf.view, found.scale, found.offset
    elif (
        found
        and isinstance(leaf, cp.Variable)
        and not isinstance(leaf, Symbol)
        and not symbols.extra(leaf).is_symmetric
    ):
        view, scale, offset = Entries(symbols.extra(leaf).block), found.scale, found.offset
    elif x.size <= FEW_FUNCTIONALS:
        view, scale, offset = functionals(symbols, x)
        offset = offset.reshape(shape)
    else:
        (view, offset), scale = linear_view(symbols, x), 1.0
    offset = offset if isinstance(offset, float) else dense(offset, shape)
    if isinstance(leaf, Symbol) and view is leaf.view and scale == 1 and not np.any(offset):
        return Term(f, view)
    # A vector keeps whatever length it is given, since column generation shortens the weights.
    return Term(OfAffine(f, scale, offset, shape if len(shape) > 1 else (-1,)), view)


def columns_term(symbols: Symbols, node: Any, function: Function) -> Term:
    """Return a term on the columns or the rows over which an atom takes its norms."""
    x = node.args[0]
    return term_on(symbols, function, x.T if np.ravel(node.axis)[0] % 2 else x)


def symmetric_term(symbols: Symbols, f: Function, x: Any) -> Term:
    """Return the term of a function that is defined on symmetric matrices alone."""
    if x.ndim != 2:
        raise Unreadable(x, "which is a stack of matrices")
    found = multiple_of(x)
    leaf = found.leaf if found and isinstance(found.scale, float) and found.scale else None
    if found and leaf is not None and (matrix_of(leaf) or leaf.is_symmetric()):
        offset = found.offset if isinstance(found.offset, float) else dense(found.offset, x.shape)
        if _is_symmetric(offset) and matrix_of(leaf):
            return term_on(symbols, f, x)
        if _is_symmetric(offset):
            shifted = OfAffine(f, found.scale, offset, x.shape)
            return Term(OfTriangle(shifted, x.shape[0]), Entries(symbols.extra(leaf).block))
    (view, offset), rng = linear_view(symbols, x), np.random.default_rng(0)
    point = Space(symbols.space.supports, {**symbols.space.others, **symbols.blocks}).zeros()
    point = point.updated({block: rng.random(v.size) for block, v in point.values.items()})
    if not (_is_symmetric(offset) and _is_symmetric(view.apply(point))):
        raise Unreadable(x, "which is not symmetric")
    return Term(OfAffine(f, 1.0, offset, x.shape) if np.any(offset) else f, view)


def _is_symmetric(matrix: Any) -> bool:
    return bool(np.abs(matrix - np.transpose(matrix)).max() <= 1e-12 * np.abs(matrix).max())


def _is_positive_part(node: Any) -> bool:
    if not isinstance(node, cp.maximum) or len(node.args) > 2:
        return False
    x, floor = node.args
    return x.shape == node.shape and floor.is_constant() and floor.is_zero()


def _largest_or_norm(symbols: Symbols, node: Any) -> Term:
    (x,), kind = node.args, "abs" if isinstance(node, cp.norm_inf) else None
    while isinstance(x, (cp.reshape, cp.transpose)):  # the entries' order does not matter
        x = x.args[0]
    if isinstance(x, cp.abs):
        x, kind = x.args[0], "abs"
    elif _is_positive_part(x):
        x, kind = x.args[0], "pos"
    if isinstance(node, Pnorm) and node.p <= 1:
        raise Unreadable(node, "with p below 1")

    def function(k: float) -> Function:
        f = Norm(float(node.p)) if isinstance(node, Pnorm) else SumLargest(k)
        return OfMagnitudes(f, "pos" if kind == "pos" else "abs") if kind else f

    k, found = float(getattr(node, "k", 1)), multiple_of(x)
    matrix = matrix_of(found.leaf) if found else None
    is_plain = (
        found
        and all(isinstance(c, float) for c in found[1:])
        and found.scale > 0
        and not found.offset
    )
    if found and matrix and is_plain:  # the matrix holds each weight twice
        weights, diagonal = edges(matrix.graph), symbols.diagonal(matrix)
        if isinstance(node, Pnorm) and matrix.diagonal == "zero":
            return Term(function(k), weights, found.scale * 2 ** (1 / float(node.p)))
        if isinstance(node, Pnorm) and isinstance(diagonal, View) and kind != "pos":
            view = Stacked(((2 ** (1 / float(node.p)), weights), (1.0, diagonal)))
            return Term(function(k), view, found.scale)
        if matrix.diagonal == "zero" and (kind or symbols.is_non_negative(weights)):
            share = 1 if k == 1 else 2
            return Term(function(k / share), weights, found.scale * share)
    return term_on(symbols, function(k), x)


def _spectral(symbols: Symbols, node: Any) -> Term:
    if isinstance(node, (cp.sigma_max, cp.normNuc)) and node.args[0].ndim == 2:
        is_sum = isinstance(node, cp.normNuc)
        inner = Separable(absolute=1.0) if is_sum else OfMagnitudes(SumLargest(), "abs")
        return term_on(symbols, OfSpectrum(inner, type(node), is_singular=True), node.args[0])
    if isinstance(node, cp.lambda_sum_largest):
        f = OfSpectrum(SumLargest(float(node.k)), partial(cp.lambda_sum_largest, k=node.k))
    elif isinstance(node, cp.lambda_max):
        f = OfSpectrum(SumLargest(), cp.lambda_max)
    elif isinstance(node, cp.tr_inv):
        f = OfSpectrum(Entrywise((Link("power", -1.0),)), cp.tr_inv)
    else:
        raise Unreadable(node)
    return symmetric_term(symbols, f, node.args[0])


def _log_det(symbols: Symbols, node: Any) -> tuple[Term, float]:
    """Return the term whose value, negated, plus a constant, is the log-determinant."""
    (x,), n = node.args, symbols.space.n
    found = multiple_of(x)
    matrix = matrix_of(found.leaf) if found else None
    if found and matrix and isinstance(found.scale, float) and found.scale > 0:
        offset, loss = dense(found.offset, x.shape), partial(LogDetLoss, np.zeros((n, n)))
        # A multiple of 11' only gives the Laplacian's null vector an eigenvalue.
        if matrix.diagonal == "degrees" and np.ptp(offset) == 0 and offset[0, 0] > 0:
            return Term(loss(True), matrix), (n - 1) * np.log(found.scale) + np.log(
                n * offset[0, 0]
            )
        if matrix.diagonal == "free" and not offset.any():
            return Term(loss(), matrix), n * np.log(found.scale)
    term = symmetric_term(symbols, OfSpectrum(Separable(log=1.0), _minus_log_det), x)
    # A matrix like the precision less the effect of hidden nodes is for the likelihoods' ADMM.
    if x.shape == (n, n) and isinstance(term.function, OfSpectrum) and not matrix:
        return Term(LogDetLoss(np.zeros((n, n))), term.view), 0.0
    return term, 0.0


def _minus_log_det(x: Any) -> Any:
    return -cp.log_det(x)
