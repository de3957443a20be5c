"""Refuses CVXPY code that is of the wrong kind for its place, or not convex."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..algebra.program import Extras, OpaqueTerm
from ..algebra.views import View
from ..errors import InputError, UnsupportedError

_NEEDS = {
    "objective": "is in the objective, so it must return a scalar CVXPY expression",
    "constraints": "is among the constraints, so it must return CVXPY constraints",
    "coupling": "is a coupling, so it must return a scalar CVXPY expression, or constraints",
}


def checked_parts(
    code: OpaqueTerm, expression_of: Callable[[View], Any], extras: Extras
) -> list[Any]:
    """Run the code, and return its expressions and constraints."""
    parts = code.build(expression_of, extras)
    parts = list(parts) if isinstance(parts, (list, tuple)) else [parts]
    for part in parts:
        is_constraint = isinstance(part, cp.Constraint)
        is_scalar = isinstance(part, cp.Expression) and part.is_scalar()
        fits = {"objective": is_scalar, "constraints": is_constraint}
        if not fits.get(code.place, is_scalar or is_constraint):
            raise InputError(f"{code.source} {_NEEDS[code.place]}, not {part!r}.")
        if any(c is None or np.isnan(c).any() for c in constants_in(part)):
            raise InputError(f"{code.source} holds NaN, or a Parameter without a value.")
        is_discrete = any(
            x.attributes["integer"] or x.attributes["boolean"] for x in part.variables()
        )
        if is_discrete or not (part.is_dcp() if is_constraint else part.is_convex()):
            raise UnsupportedError(
                f"{code.source} is not convex by CVXPY's rules. Rewrite it with convex atoms "
                "of continuous variables."
            )
    return parts


def constants_in(part: Any) -> list[Any]:
    """Return the stored values of the constants and parameters."""
    values = (leaf.value for leaf in (*part.constants(), *part.parameters()))
    return [value.data if sparse.issparse(value) else value for value in values]
