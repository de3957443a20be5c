"""Finds the entries of the graph's views that the entries of an affine expression stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.diag import diag_vec
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from ..algebra.linear_views import Functionals
from ..algebra.pairdata import SparsePairs, on_all_of
from ..algebra.support import Support
from ..algebra.views import Entries, LeftProduct, Total, View, edges, is_edges, total_weight
from ..arrays import Array
from .listing import (
    UNCHANGED,
    Listing,
    as_row_sums,
    factor_and_argument,
    values_at,
    view_of_listing,
)
from .sums import Listed, Sums, pair_coefficient
from .symbols import Symbol, Symbols, Unreadable, constant, dense, matrix_of, sign_of

#: Up to this many sums are read one by one, as linear functionals, which need not list any pairs.
FEW_FUNCTIONALS = 32
# A weight is in a matrix twice. If it is used more often, a general view is the smaller program.
_MOST_LAYERS = 2

#: By name, a number or one for each entry. ``"weight"`` is what an entry counts for in a sum.
Values = dict[str, Any]


class Multiple(NamedTuple):
    """``scale * leaf + offset``, entry by entry. Both are constants; ``leaf`` may be None."""

    leaf: Any
    scale: Any = 1.0
    offset: Any = 0.0


class Part(NamedTuple):
    """Entries that each are ``scale * x + offset``, for distinct entries x of one view.

    Without a view they are constant. ``values`` holds their scale, offset and other constants.
    """

    view: View | None
    values: Values
    #: Turns values into a coefficient on the whole view, given the value for its other entries.
    lift: Callable[[Any, float], Any]
    total: Callable[[Any], float]
    #: The pairs that it covers although the masks rule them out.
    masked: Support | None = None


def multiple_of(
    node: Any, is_leaf: Callable[[Any], bool] = lambda node: False, off_diagonal: bool = False
) -> Multiple | None:
    """Return an expression as an entrywise multiple of one variable or other leaf, if it is."""
    if node.is_constant():
        return Multiple(None, 0.0, constant(node))
    if isinstance(node, cp.Variable) or is_leaf(node):
        return Multiple(node)
    if off_diagonal and isinstance(node, diag_vec) and node.k == 0:
        return Multiple(None, 0.0)
    if isinstance(node, cp.transpose) and matrix_of(node.args[0]):
        return Multiple(node.args[0])
    factor, arguments = -1.0 if isinstance(node, NegExpression) else 1.0, node.args
    if isinstance(node, (cp.multiply, DivExpression)):
        factor, *arguments = factor_and_argument(node)
    elif not isinstance(node, (AddExpression, NegExpression, *UNCHANGED)):
        return None
    total = Multiple(None, 0.0)
    for x in arguments:
        found = multiple_of(x, is_leaf, off_diagonal) if x.shape == node.shape else None
        if found is None or len({id(m.leaf) for m in (found, total) if m.leaf is not None}) > 1:
            return None
        scale, offset = (
            _plus(a, _times(factor, b)) for a, b in zip(total[1:], found[1:], strict=True)
        )
        total = Multiple(total.leaf if found.leaf is None else found.leaf, scale, offset)
    return total


def _plus(a: Any, b: Any) -> Any:
    if isinstance(a, float) and not a:
        return b
    if isinstance(b, float) and not b:
        return a
    if sparse.issparse(a) != sparse.issparse(b):
        a, b = (dense(x, x.shape) if sparse.issparse(x) else x for x in (a, b))
    return a + b


def _times(a: Any, b: Any) -> Any:
    if isinstance(b, float) and b in (0, 1):
        return a if b else 0.0
    return sparse.csr_array(a * b) if sparse.issparse(a) or sparse.issparse(b) else a * b


def parts_of(symbols: Symbols, node: Any, constants: Values) -> list[Part]:
    """Split an affine expression, with some constants for each of its entries, into parts."""
    is_uniform = all(isinstance(value, float) for value in constants.values())
    while is_uniform and isinstance(node, (cp.reshape, cp.transpose)):
        node = node.args[0]
    if is_uniform and isinstance(node, cp.upper_tri) and (matrix := matrix_of(node.args[0])):
        values = {**constants, "scale": sign_of(matrix), "offset": 0.0}
        return [_on_pairs(symbols, matrix.graph, values, lambda x, _: float(x))]
    found = multiple_of(node, off_diagonal=True)
    if found and isinstance(found.leaf, Symbol):
        values = {**constants, "scale": found.scale, "offset": found.offset}
        if is_edges(found.leaf.view):
            return [_of_weights(symbols, found.leaf.view, values)]
        if matrix_of(found.leaf):
            diagonal = np.arange(symbols.space.n) * (symbols.space.n + 1)
            on_diagonal = _of_listing(
                symbols, Listing(symbols, node, diagonal), _at(constants, node, diagonal)
            )
            if on_diagonal is not None:
                return [*_of_matrix(symbols, found.leaf, values), *on_diagonal]
    if node.size > FEW_FUNCTIONALS or not _adds_up(symbols, node):
        listing = Listing(symbols, node)
        parts = _of_listing(symbols, listing, _at(constants, node, np.arange(node.size)))
        if parts is not None:
            return parts
    if node.size <= FEW_FUNCTIONALS:
        view, scale, offset = functionals(symbols, node)
        constants, shape = _at(constants, node, np.arange(node.size)), (node.size,)
    else:
        (view, offset), scale, shape = view_of_listing(listing, node), 1.0, node.shape
        constants = {
            k: v if isinstance(v, float) else dense(v, shape) for k, v in constants.items()
        }
    values = {**constants, "scale": scale, "offset": offset}
    return [
        Part(view, values, lambda x, _: _plain(x), lambda x: float(np.broadcast_to(x, shape).sum()))
    ]


def functionals(symbols: Symbols, node: Any) -> tuple[View, float, Array]:
    """Return a small affine expression, flattened, as a multiple of a view plus an offset."""
    rows = [Sums(symbols) for _ in range(node.size)]
    for k, row in enumerate(rows):
        row.add(node, Listed(np.array([k]), np.ones(1)))
        if row.nonlinear:
            raise Unreadable(row.nonlinear[0][0], "inside another function")
    return *view_of_rows(rows), np.array([row.constant for row in rows])


def view_of_rows(rows: list[Sums]) -> tuple[View, float]:
    """Return the view and the factor that give these linear functions. A plain sum is a total."""
    if len(rows) == len(rows[0].costs) == 1:
        ((view, cost),) = rows[0].costs.items()
        if is_edges(view) and isinstance(cost, float) and cost:
            return total_weight(view.block.graph), cost / 2
        if (
            isinstance(view, Entries)
            and isinstance(cost, np.ndarray)
            and cost[0]
            and not np.ptp(cost)
        ):
            return Total(view.block), float(cost[0])
    return Functionals(tuple(row.costs for row in rows)), 1.0


def _adds_up(symbols: Symbols, node: Any) -> bool:
    """Tell whether an expression holds a sum other than the degrees."""
    if node.is_constant() or not node.args or as_row_sums(symbols, node) is not None:
        return False
    is_sum = isinstance(node, (cp.Sum, Trace)) or type(node) is MulExpression
    return is_sum or any(_adds_up(symbols, x) for x in node.args)


def _at(constants: Values, node: Any, positions: Array) -> Values:
    return {name: values_at(value, node, positions) for name, value in constants.items()}


def _plain(values: Any) -> Any:
    """Return one number in place of equal ones, which solvers handle faster."""
    values = np.asarray(values, float)
    return float(values.flat[0]) if np.all(values == values.flat[0]) else values


def _of_weights(symbols: Symbols, view: Entries, values: Values) -> Part:
    support = symbols.space.supports[view.block.graph]

    def lift(x: Any, elsewhere: float) -> Any:
        return x if isinstance(x := _plain(x), float) else on_all_of(support, x)

    return Part(view, values, lift, lambda x: float(np.sum(x) if np.ndim(x) else x * len(support)))


def _on_pairs(
    symbols: Symbols,
    graph: int,
    values: Values,
    lift: Callable[[Any, float], Any],
    total: Callable[[Any], float] | None = None,
) -> Part:
    """Return a part with an entry for every pair. ``total`` adds up values that vary."""
    n, support = symbols.space.n, symbols.space.supports[graph]
    return Part(
        edges(graph),
        values,
        lambda x, elsewhere: lift(x, elsewhere) if np.ndim(x) else float(x),
        lambda x: total(x) if total and np.ndim(x) else float(x) * (n * (n - 1) // 2),
        None if support.is_complete else ~support,
    )


def _of_matrix(symbols: Symbols, leaf: Symbol, values: Values) -> Iterator[Part]:
    """Yield the upper and the lower triangle; if only their weights differ, as one part."""
    n, matrix = symbols.space.n, matrix_of(leaf)
    assert matrix is not None
    values = {**values, "scale": _times(sign_of(matrix), values["scale"])}
    tables = {name: value for name, value in values.items() if not isinstance(value, float)}
    if all(sparse.issparse(table) and table.shape == (n, n) for table in tables.values()):
        # Each is read at the pairs where any has an entry, and then at one pair where none has.
        stored = (
            sum(map(abs, tables.values()), sparse.csr_array((n, n))).nonzero() if tables else None
        )
        special = Support.of(n, *stored) if stored else ~Support.complete(n)
        n_others = len(~special)
        upper, lower = (
            {
                name: np.r_[table[ends] if len(special) else [], 0.0]
                for name, table in tables.items()
            }
            for ends in (special.pairs, special.pairs[::-1])
        )

        def lift(x: Array, elsewhere: float) -> Any:
            return x if isinstance(x := _plain(x), float) else SparsePairs(special, x[:-1], x[-1])

        def total(x: Array) -> float:
            return float(x[:-1].sum() + (n_others and n_others * x[-1]))
    else:
        upper = {name: dense(table, (n, n)) for name, table in tables.items()}
        lower = {name: table.T for name, table in upper.items()}

        def lift(x: Array, elsewhere: float) -> Any:
            return pair_coefficient(x)

        def total(x: Array) -> float:
            return float(np.triu(x, 1).sum())

    halves = [{**values, **upper}, {**values, **lower}]
    if all(np.array_equal(upper[name], lower[name]) for name in tables if name != "weight"):
        halves = [{**halves[0], "weight": halves[0]["weight"] + halves[1]["weight"]}]
    yield from (_on_pairs(symbols, matrix.graph, half, lift, total) for half in halves)


def _of_listing(symbols: Symbols, listing: Listing, constants: Values) -> list[Part] | None:
    """Return the parts of listed entries, or None unless each is a multiple of one unknown."""
    values, n_sources = {**constants, "offset": listing.offset}, np.zeros(listing.offset.size, int)
    parts = []
    for view, (rows, cols, scales) in listing.parts.items():
        if (np.diff(rows) <= 0).any():  # an entry may name one unknown twice, as W + W.T does
            order = np.lexsort((cols, rows))
            firsts = np.flatnonzero(np.r_[True, (np.diff(rows[order]) | np.diff(cols[order])) != 0])
            rows, cols, scales = (
                rows[order[firsts]],
                cols[order[firsts]],
                np.add.reduceat(scales[order], firsts),
            )
        rows, cols, scales = (x[scales != 0] for x in (rows, cols, scales))
        n_sources += np.bincount(rows, minlength=n_sources.size)
        if isinstance(view, LeftProduct) or n_sources.max() > 1:
            return None
        layers = _layers(cols, {**_taken(values, rows), "scale": scales}) if rows.size else []
        if len(layers) > _MOST_LAYERS:
            return None
        parts += [_listed_part(symbols, view, *layer) for layer in layers]
    if (rest := np.flatnonzero(n_sources == 0)).size:
        fixed = {**_taken(values, rest), "scale": 0.0}
        parts.append(Part(None, fixed, lambda x, _: x, _adder(rest.size)))
    return parts


def _taken(values: Values, which: Any) -> Values:
    return {name: x[which] if np.ndim(x) else x for name, x in values.items()}


def _adder(count: int) -> Callable[[Any], float]:
    return lambda x: float(np.sum(x) if np.ndim(x) else x * count)


def _layers(cols: Array, values: Values) -> list[tuple[Array, Values]]:
    """Split entries into groups that each name an unknown once. Equal entries add their weights."""
    if (np.diff(cols) > 0).all():
        return [(cols, values)]
    order = np.argsort(cols, kind="stable")
    cols, values = cols[order], _taken(values, order)
    differs = cols[1:] != cols[:-1]
    for name, x in values.items():
        if np.ndim(x) and name != "weight":
            differs |= x[1:] != x[:-1]
    firsts = np.flatnonzero(np.r_[True, differs])
    weight = np.add.reduceat(values["weight"] + np.zeros(cols.size), firsts)
    cols, values = cols[firsts], {**_taken(values, firsts), "weight": weight}
    ranks = np.arange(cols.size) - np.searchsorted(cols, cols)
    return [
        (cols[ranks == k], _taken(values, ranks == k))
        for k in range(min(ranks.max(), _MOST_LAYERS) + 1)
    ]


def _listed_part(symbols: Symbols, view: View, cols: Array, values: Values) -> Part:
    size = symbols.size_of(view)
    pairs = Support(symbols.space.n, cols) if is_edges(view) else None

    def lift(x: Any, elsewhere: float) -> Any:
        if isinstance(x := _plain(x), float) and (cols.size == size or x == elsewhere):
            return x
        if pairs is not None:
            x = x + np.zeros(cols.size)
            return on_all_of(pairs, x) if cols.size == size else SparsePairs(pairs, x, elsewhere)
        whole = np.full(size, elsewhere)
        whole[cols] = x
        return whole

    return Part(view, values, lift, _adder(cols.size))
