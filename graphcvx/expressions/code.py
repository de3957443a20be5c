"""A function of the degrees that stays CVXPY code. Column generation can still price its pairs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from ..algebra.functions import Function
from ..algebra.program import Term
from ..algebra.views import Degrees
from ..arrays import Array
from .evaluation import value_of
from .symbols import Symbol


def is_of_degrees(node: Any) -> bool:
    """Tell whether one graph's degrees are the only unknowns in an expression."""
    first, *others = node.variables() or [None]
    return not others and isinstance(first, Symbol) and isinstance(first.view, Degrees)


@dataclass(frozen=True, eq=False)
class Code(Function):
    """A scalar expression in the symbol of the degrees."""

    expression: Any

    @classmethod
    def term(cls, node: Any, weight: Any) -> Term:
        return Term(cls(cp.sum(cp.multiply(weight, node))), node.variables()[0].view)

    def value(self, x: Array) -> float:
        value = float(value_of(self.expression, lambda symbol: x))
        return np.inf if np.isnan(value) else value

    def to_cvxpy(self, x: Any) -> Any:
        return self.expression.tree_copy({id(self.expression.variables()[0]): x})
