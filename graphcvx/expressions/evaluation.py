"""The value of the user's own expression at an answer, by CVXPY's numerics.

It shares no logic with the reading, so it can expose a misreading. A large graph stays sparse.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.diag import diag_mat, diag_vec
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.pnorm import Pnorm
from scipy import sparse

from ..arrays import Array
from ..runtime.memory import require_room
from .symbols import Selection

_ENTRYWISE = (Elementwise, AddExpression, NegExpression, cp.multiply, DivExpression, cp.conj)
# These do not depend on the order of the entries, nor on zeros beyond the first k.
_UNORDERED = (Pnorm, cp.norm1, cp.norm_inf, cp.max, cp.min, cp.sum_largest, cp.quad_over_lin)


class Mostly(NamedTuple):
    """An array whose entries are all ``usual``, but for ``values`` at some flat ``positions``."""

    shape: tuple[int, ...]
    positions: Array
    values: Array
    usual: float = 0.0

    @classmethod
    def of(cls, matrix: Any, usual: float = 0.0) -> Mostly:
        """Return a sparse matrix plus a number."""
        stored = sparse.csr_array(matrix).tocoo()
        positions = stored.row.astype(int) * matrix.shape[1] + stored.col
        return cls(matrix.shape, positions, stored.data + usual, usual)

    @property
    def n_usual(self) -> int:
        return int(np.prod(self.shape)) - self.positions.size

    def less_usual(self) -> sparse.csr_array:
        places = np.divmod(self.positions, self.shape[1])
        return sparse.csr_array((self.values - self.usual, places), self.shape)


def value_of(node: Any, value_of_variable: Callable[[Any], Any]) -> Any:
    """Return the value of an expression: an array, or a ``Mostly`` if some variable's is one."""
    known: dict[int, Any] = {}

    def value(x: Any) -> Any:
        if id(x) not in known:
            if isinstance(x, cp.Variable):
                known[id(x)] = value_of_variable(x)
            elif not x.args:
                is_matrix = sparse.issparse(x.value) and x.ndim == 2
                known[id(x)] = Mostly.of(x.value) if is_matrix else _dense(x.value)
            else:
                known[id(x)] = _applied(x, [value(argument) for argument in x.args])
        return known[id(x)]

    with np.errstate(all="ignore"):
        return value(node)


def entries_of(value: Any) -> Array:
    """Return each value that occurs in an array."""
    if isinstance(value, Mostly):
        return np.r_[value.values, [value.usual] * (value.n_usual > 0)]
    return np.ravel(value)


def _applied(node: Any, values: list[Any]) -> Any:
    if isinstance(node, Promote) and node.size > 10_000:
        return Mostly(node.shape, np.empty(0, int), np.empty(0), _dense(values[0]).item())
    if isinstance(node, diag_vec) and node.k == 0 and node.size > 10_000:
        return Mostly.of(sparse.diags_array(_dense(values[0])))
    if (
        any(isinstance(x, Mostly) for x in values)
        and (found := _kept_sparse(node, values)) is not None
    ):
        return found
    return _dense(node.numeric([_dense(x) for x in values])).reshape(node.shape)


def _kept_sparse(node: Any, values: list[Any]) -> Any:
    """Apply an atom without making its arguments dense, or return None."""
    x, axis = values[0], getattr(node, "axis", None)
    if isinstance(node, _ENTRYWISE):
        return _entry_by_entry(node, values)
    if type(node) is MulExpression and not any(getattr(x, "usual", 0) for x in values):
        left, right = (
            x.less_usual() if isinstance(x, Mostly) and len(x.shape) == 2 else _dense(x)
            for x in values
        )
        product = left @ right
        return Mostly.of(product) if sparse.issparse(product) else np.reshape(product, node.shape)
    if not isinstance(x, Mostly):
        return None
    if isinstance(node, cp.Sum) and node.size == 1:
        return np.reshape(x.values.sum() + (x.n_usual and x.n_usual * x.usual), node.shape)
    if isinstance(node, _UNORDERED) and axis is None and not x.usual:
        zeros = np.zeros(min(x.n_usual, int(getattr(node, "k", 0)) + 1))
        return np.reshape(node.numeric([np.r_[x.values, zeros], *values[1:]]), node.shape)
    if isinstance(node, cp.reshape):
        at = np.ravel_multi_index(np.unravel_index(x.positions, x.shape), x.shape, order=node.order)
        at = np.ravel_multi_index(np.unravel_index(at, node.shape, order=node.order), node.shape)
        return x._replace(shape=node.shape, positions=at)
    if len(x.shape) != 2:
        return None
    if isinstance(node, cp.transpose):
        return Mostly.of(x.less_usual().T, x.usual)
    if isinstance(node, cp.Sum) and isinstance(axis, int):
        return np.reshape(x.less_usual().sum(axis) + x.shape[axis] * x.usual, node.shape)
    if isinstance(node, (Trace, diag_mat)):
        diagonal = x.less_usual().diagonal(getattr(node, "k", 0)) + x.usual
        return np.array(diagonal.sum()) if isinstance(node, Trace) else diagonal
    if isinstance(node, cp.upper_tri) and not x.usual:
        (rows, cols), n = np.divmod(x.positions, x.shape[1]), x.shape[1]
        places = rows * n - (rows + 1) * (rows + 2) // 2 + cols
        return Mostly(node.shape, places[rows < cols], x.values[rows < cols])
    if isinstance(node, Selection) and node.is_block:
        return Mostly.of(x.less_usual()[node.rows.ravel()][:, node.cols.ravel()], x.usual)
    if isinstance(node, Selection) and node.size:
        rows, cols = (ends.ravel() for ends in np.broadcast_arrays(node.rows, node.cols))
        return np.reshape(x.less_usual()[rows, cols] + x.usual, node.shape)
    return None


def _entry_by_entry(node: Any, values: list[Any]) -> Mostly | None:
    """Apply an entrywise atom where any argument is unusual, and then to the usual values."""
    arrays = [x for x in values if isinstance(x, Mostly) or np.size(x) > 1]
    if not all(isinstance(x, Mostly) and x.shape == node.shape for x in arrays):
        return None
    first, *others = [x.positions for x in arrays if x.positions.size] or [np.empty(0, int)]
    is_shared = all(positions is first for positions in others)
    positions = first if is_shared else np.unique(np.concatenate([first, *others]))

    def listed(x: Any) -> Array:
        if not isinstance(x, Mostly):
            return np.full(positions.size + 1, np.ravel(x)[0])
        entries = np.full(positions.size + 1, x.usual)
        at = slice(x.positions.size) if is_shared else np.searchsorted(positions, x.positions)
        entries[at] = x.values
        return entries

    result = node.numeric([listed(x) for x in values])
    return Mostly(node.shape, positions, result[:-1], result[-1])


def _dense(value: Any) -> Array:
    if not isinstance(value, Mostly):
        return np.asarray(value.toarray() if sparse.issparse(value) else value, float)
    require_room(
        2 * np.prod(value.shape, dtype=float), "Checking a Custom expression at the answer"
    )
    array = np.full(value.shape, value.usual)
    array.flat[value.positions] = value.values
    return array
