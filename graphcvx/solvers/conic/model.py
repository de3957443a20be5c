"""A program written in CVXPY."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ...algebra.program import Extras, OpaqueTerm, Program, Term
from ...algebra.separable import Separable
from ...algebra.space import Block, Point
from ...algebra.views import Entries, multiply
from ...expressions.validity import checked_parts
from ..audit import users_terms
from ..certificate import Assessment
from ..scaling import Scaling
from .size import Size

_LOGS = {cp.log, cp.log1p, cp.log_det}


class ConicModel:
    """``problem`` is the program as a ``cvxpy.Problem``, in the units of ``scaling`` if given.

    Data enters as constants: a vector ``Parameter`` would cost memory quadratic in its length.
    If it ``has_copies``, each function acts on a copy of its argument, which gives its multipliers.
    """

    def __init__(
        self, program: Program, scaling: Scaling | None = None, has_copies: bool = False
    ) -> None:
        space, self._scaling = program.space, scaling
        several = len(space.supports) > 1
        self._variables = {
            block: cp.Variable(size, name=f"{block.name}_{block.graph}" if several else block.name)
            for block, size in space.sizes.items()
            if size
        }
        self._units: dict[Block, Any] = (
            scaling.units if scaling else dict.fromkeys(space.sizes, 1.0)
        )
        in_units = {
            b: multiply(self._units[b], x) if scaling else x for b, x in self._variables.items()
        }
        self._point = space.zeros().updated(in_units)
        self.extras: Extras = {}
        self._code = {term: self._opaque_parts(term) for term in program.opaque}
        self._opaque = [(term.weight, part) for term, own in self._code.items() for part in own]
        #: By a term's key, the equation that ties a copy to its argument, and that one's unit.
        self._copies: dict[Any, tuple[Any, Any]] = {}

        self.size = (scaling.objective_size if scaling else 0.0) or float(space.n)
        self.objective_unit = self.size / space.n if scaling else 1.0
        terms = [_with_weight(term.at(space), self.objective_unit) for term in program.merged]
        keys = program.keys if has_copies else [None] * len(terms)
        written = [(term, self._parts(term, key)) for term, key in zip(terms, keys, strict=True)]
        parts = self._opaque + [(t.weight, part) for t, own in written for part in own]
        theirs = {id(term.function) for term in users_terms(program)}
        self._users_parts = [p for t, own in written if id(t.function) in theirs for p in own]
        constraints = [part for _, part in parts if isinstance(part, cp.Constraint)]
        costs = [(w, part) for w, part in parts if not isinstance(part, cp.Constraint)]
        constant = sum(w * part for w, part in costs if not isinstance(part, cp.Expression))
        expressions = [
            part if w == self.objective_unit else w / self.objective_unit * part
            for w, part in costs
            if isinstance(part, cp.Expression)
        ]
        objective = sum(expressions, cp.Constant(constant / self.objective_unit))
        self.problem = cp.Problem(cp.Minimize(objective), constraints)

    def users_size(self) -> Size:
        """Measure the CVXPY code that the user wrote, in ``Custom`` or in a ``Function``."""
        return Size([*(part for _, part in self._opaque), *self._users_parts])

    def read(self) -> Point:
        """Return the variables' values in the program's units."""
        solved = {b: x for b, x in self._variables.items() if x.value is not None}
        return self._point.space.zeros().updated(
            {b: self._units[b] * x.value for b, x in solved.items()}
        )

    def multipliers(self, duals: Mapping[int, Any]) -> dict[Any, Any]:
        """Return the terms' multipliers by their keys, given CVXPY's by the constraints' ids."""
        return {
            key: self.objective_unit / unit * np.reshape(duals[tie.id], tie.shape, order="F")
            for key, (tie, unit) in self._copies.items()
        }

    def code_multipliers(self, duals: Mapping[int, Any]) -> dict[Any, list[Any]]:
        """Return the multipliers of the constraints in each opaque term, by its code."""

        def of(constraint: Any) -> Any:
            values = np.asarray(duals.get(constraint.id, np.nan), float) * self.objective_unit
            fits = values.size == constraint.size
            return values.reshape(constraint.shape, order="F") if fits else values

        return {
            term.build: [of(part) for part in parts if isinstance(part, cp.Constraint)]
            for term, parts in self._code.items()
        }

    def opaque_values(self, point: Point) -> list[float]:
        """Evaluate the opaque objectives at ``point``, with their own variables at 0."""
        costs = [(w, part) for w, part in self._opaque if not isinstance(part, cp.Constraint)]
        self._assign(point, {x: np.zeros(x.shape) for x in self._own_variables()})
        with np.errstate(all="ignore"):
            return [weight * np.asarray(part.value).item() for weight, part in costs]

    def assess_opaque(self, point: Point) -> Assessment:
        """Evaluate the opaque terms at ``point``, and at the solved values of their variables."""
        total = Assessment()
        if not self._opaque:
            return total
        own = {variable: dense(variable.value) for variable in self._own_variables()}
        is_empty = not any(x.any() for x in point.values.values())
        rough = self._scaling.typical if is_empty and self._scaling else point
        offset = max(np.abs(x).max(initial=0.0) for x in rough.values.values())
        with np.errstate(all="ignore"):
            # What cancels at the optimum is judged by its size at a point nearby.
            nearby = {b: x + np.abs(x).sum() / max(x.size, 1) for b, x in rough.values.items()}
            self._assign(rough.updated(nearby).jittered(), {x: v + offset for x, v in own.items()})
            usual = [_magnitude(part) for _, part in self._opaque]
            self._assign(point, own)
            for (weight, part), size in zip(self._opaque, usual, strict=True):
                if isinstance(part, cp.Constraint):
                    excess = float(np.max(part.violation(), initial=0.0))
                    total += Assessment(violation=excess and excess / max(_magnitude(part), size))
                else:
                    value, has_log = np.asarray(part.value).item(), _LOGS & set(part.atoms())
                    sizes = weight * _magnitude(part), 0.0, 0.0 if is_empty else weight * size
                    total += Assessment(weight * value, *sizes, bool(has_log))
        return total

    def _own_variables(self) -> list[Any]:
        ours = {variable.id for variable in self._variables.values()}
        return [x for _, part in self._opaque for x in part.variables() if x.id not in ours]

    def _assign(self, point: Point, own: dict[Any, Any]) -> None:
        for variable, value in own.items():
            is_diagonal = variable.attributes["diag"]  # CVXPY stores only its diagonal
            variable.save_value(sparse.diags_array(value.diagonal()) if is_diagonal else value)
        for block, variable in self._variables.items():
            variable.save_value(point[block] / self._units[block])

    def _parts(self, term: Term, key: Any) -> list[Any]:
        function, view = term.function, term.view
        if (
            isinstance(function, Separable)
            and isinstance(view, Entries)
            and view.block in self._variables
            # Stationarity gives these multipliers, unless code hides some of the gradient.
            and not (key and self._opaque)
        ):
            # On a bare variable, squares and bounds need no further unknowns.
            return function.to_scaled_cvxpy(self._variables[view.block], self._units[view.block])
        x = view.apply(self._point)
        if x.size == 0:
            return [function.value(np.empty(x.shape))]
        x = x if isinstance(x, cp.Expression) else cp.Constant(x)
        if self._scaling is None:
            return _flat(function.to_cvxpy(x))
        unit = function.unit(view.apply(self._scaling.typical))
        if key is None:
            return _flat(function.to_scaled_cvxpy(multiply(1 / unit, x), unit))
        copy = cp.Variable(x.shape)
        self._copies[key] = (tie := copy == multiply(1 / unit, x)), unit
        return [tie, *_flat(function.to_scaled_cvxpy(copy, unit))]

    def _opaque_parts(self, term: OpaqueTerm) -> list[Any]:
        symbolic = {
            b: cp.Constant(x) for b, x in self._point.values.items() if b not in self._variables
        }
        point = self._point.updated(symbolic)
        return checked_parts(term, lambda view: view.apply(point), self.extras)


def dense(value: Any) -> Any:
    """Return the value of a CVXPY expression as an array."""
    return value.toarray() if sparse.issparse(value) else np.array(value, dtype=float)


def _with_weight(term: Term, weight: float) -> Term:
    """Move a factor into a normal form's coefficients, where it costs CVXPY nothing to compile."""
    if not isinstance(term.function, Separable):
        return term
    return replace(term, function=term.function.times(term.weight / weight), weight=weight)


def _flat(parts: Any) -> list[Any]:
    return list(parts) if isinstance(parts, (list, tuple)) else [parts]


def _magnitude(part: Any) -> float:
    """Return the size of the sides of a constraint, or of the summands of an expression."""
    if isinstance(part, (cp.Constraint, cp.atoms.affine.add_expr.AddExpression)):
        return sum(_magnitude(side) for side in part.args)
    values = np.abs(dense(part.value))
    return float(values[np.isfinite(values)].max(initial=0.0))
