"""How large the cone program of some CVXPY code will be, told from its tree before it compiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import MulExpression
from scipy import sparse

# A nonzero of a product that CVXPY forms on its way, and then sums away, took 25 to 60 bytes.
_TEMPORARY_SHARE = 0.15


class Size:
    """The nonzeros that some expressions and constraints compile to, and their largest cone."""

    def __init__(self, parts: Sequence[Any]) -> None:
        #: The order of the largest semidefinite cone.
        self.cone_order = 0
        self._stored = self._temporary = 0.0
        self._known: dict[int, float] = {}
        parts = [part for part in parts if isinstance(part, (cp.Expression, cp.Constraint))]
        self._n_unknowns = sum({x.id: x.size for p in parts for x in p.variables()}.values())
        for part in parts:
            self._per_entry(part)

    @property
    def nonzeros(self) -> float:
        return self._stored + self.cone_order**2 + _TEMPORARY_SHARE * self._temporary

    def _per_entry(self, node: Any) -> float:
        """Return how many unknowns an entry of ``node`` depends on, and count what it needs."""
        if id(node) not in self._known:  # an expression that is used twice compiles once
            self.cone_order = max(self.cone_order, _cone_order(node))
            self._known[id(node)] = self._counted(node)
        return self._known[id(node)]

    def _counted(self, node: Any) -> float:
        if not node.args:
            return float(isinstance(node, cp.Variable))
        counts = [self._per_entry(arg) for arg in node.args]
        total = sum(count * arg.size for count, arg in zip(counts, node.args, strict=True))
        if not total:
            return 0.0
        if not isinstance(node, AffAtom):  # its arguments become rows of the cone program
            self._stored += total
            return 1.0
        if isinstance(node, AddExpression):
            count = sum(counts)
        elif type(node) is MulExpression:
            count = max(counts) * _terms_per_entry(node, constant=int(counts[0] > 0))
        elif isinstance(node, cp.Sum):
            count = total / node.size
        else:
            count = max(counts)
        count = min(count, self._n_unknowns)
        self._temporary = max(self._temporary, count * node.size)
        return count


def _terms_per_entry(product: Any, constant: int) -> float:
    """Return the mean number of nonzero terms in an entry of a product of matrices."""
    factor = product.args[constant]
    values = factor.value
    nonzeros = values.nnz if sparse.issparse(values) else np.count_nonzero(values)
    return nonzeros / (factor.shape[constant] if factor.ndim == 2 else 1)


def _cone_order(node: Any) -> int:
    if isinstance(node, cp.Variable) and (node.attributes["PSD"] or node.attributes["NSD"]):
        return int(node.shape[0])
    if isinstance(node, cp.constraints.PSD):
        return int(node.shape[0])
    needs_cone = type(node) in cp.atoms.PSD_ATOMS and not node.is_constant()
    return sum(node.args[0].shape) if needs_cone else 0
