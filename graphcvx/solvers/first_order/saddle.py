"""A program as min g(x) + f(Kx), in units in which the rows and columns of K have length near 1."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import Block, Point
from ...algebra.views import Entries, StackedEdges
from ...arrays import Array
from ..base import WarmStart
from ..certificate import CANCELLED_SHARE, Assessment, assess
from ..scaling import Scaling

_PROBES = 24  # random vectors; they give each length to about 15%, which is enough for a scaling
_POWER_STEPS = 30  # for the norm of K, which is then raised by 5% to be safe


class Saddle:
    """g is one term on each block. Every other term is part of f, and has multipliers y."""

    def __init__(self, program: Program) -> None:
        self._program, space = program, program.space
        self._own: dict[Block, Term] = {}
        self._terms, self._keys = [], []
        for key, term in zip(
            program.keys, (term.at(space) for term in program.merged), strict=True
        ):
            block = term.view.block if isinstance(term.view, Entries) else None
            # Any other function needs one unit for the whole block, which the weights do not have.
            if (
                block
                and block not in self._own
                and (block.is_extra or isinstance(term.function, Separable))
            ):
                self._own[block] = term
            else:
                self._terms.append(term)
                self._keys.append(key)
        self._offsets = [term.view.apply(space.zeros()) for term in self._terms]
        self._offset = _joined(self._offsets)
        self._rows = _slices([offset.size for offset in self._offsets])
        self._columns = dict(zip(space.sizes, _slices(list(space.sizes.values())), strict=True))
        scaling = Scaling.guess(program, lambda point: [])
        self._size = scaling.objective_size or 1.0
        self._x_unit, self._row_unit = self._flat(scaling.units), np.ones(self._offset.size)
        self._equilibrate()
        self.typical = self._flat(scaling.typical.values) / self._x_unit

    def start(self, start: WarmStart) -> tuple[Array, Array]:
        """Return the first x and y, from an earlier solve as far as it fits."""
        y = np.zeros(self._offset.size)
        for key, rows in zip(self._keys, self._rows, strict=True):
            if np.size(duals := start.multipliers.get(key, ())) == rows.stop - rows.start:
                y[rows] = -np.ravel(duals) * self._row_unit[rows] / self._size
        if start.point is None:
            return self.typical, y
        return self._flat(start.point.on(self._program.space).values) / self._x_unit, y

    def forward(self, x: Array) -> Array:
        point = self._point(x)
        return _joined([term.view.apply(point) for term in self._terms]) / self._row_unit

    def backward(self, y: Array) -> Array:
        total = np.zeros(self._x_unit.size)
        for term, part in zip(self._terms, self._parts(y / self._row_unit), strict=True):
            for block, gradient in term.view.adjoint(self._program.space, part).items():
                total[self._columns[block]] += gradient
        return total * self._x_unit

    def primal_prox(self, x: Array, step: float) -> Array:
        x = x * self._x_unit
        for block, term in self._own.items():
            at = self._columns[block]
            unit = self._x_unit[at] if term.function.takes_steps else self._x_unit[at.start]
            x[at] = term.function.prox(x[at], step * term.weight / self._size * unit**2)
        return x / self._x_unit

    def row_prox(self, v: Array, step: float) -> Array:
        parts = []
        for term, x, rows in zip(
            self._terms, self._parts(v * self._row_unit), self._rows, strict=True
        ):
            unit: Any = self._row_unit[rows]
            unit = unit.reshape(x.shape) if term.function.takes_steps else unit[:1].sum()
            parts.append(term.function.prox(x, step * term.weight / self._size * unit**2))
        return _joined(parts) / self._row_unit

    def certified(
        self, x: Array, y: Array, z: Array, step: float
    ) -> tuple[Assessment, float, WarmStart]:
        """Assess one more step from x, given that y is a subgradient of f at z.

        Convexity bounds the optimum from below, up to the length of that step times that of x.
        """
        before, x = x, self.primal_prox(x - step * self.backward(y), step)
        point, arguments = self._point(x), self._parts(z * self._row_unit)
        bound = self._size * y @ (self.forward(x) - z)
        bound += sum(t.weight * t.function.value(point[block]) for block, t in self._own.items())
        radius = max(np.linalg.norm(x), CANCELLED_SHARE * np.linalg.norm(self.typical))
        doubt = self._size * np.linalg.norm(before - x) / step * radius
        if np.linalg.norm(x) < 1e-6 * radius:  # no relative error falls on the way to 0
            point = point.space.zeros()
        for block, term in self._own.items():  # the change of units leaves round-off
            if isinstance(form := term.function, Separable):
                np.clip(point[block], form.lower, form.upper, out=point[block])
        for term, argument in zip(self._terms, arguments, strict=True):
            bound += term.weight * term.function.value(argument)
            if isinstance(term.view, (Entries, StackedEdges)):  # its prox has exact zeros too
                for block, is_kept in term.view.adjoint(point.space, argument != 0).items():
                    point[block][~is_kept] = 0.0
        assessment = assess(self._program, point)
        duals = self._parts(-y * self._size / self._row_unit)
        multipliers = dict(zip(self._keys, duals, strict=True))
        gap = assessment.gap(bound, float(doubt), CANCELLED_SHARE * self._size)
        return assessment, gap, WarmStart(multipliers, point)

    def _equilibrate(self) -> None:
        """Measure the rows, the columns and then the norm of K by random probes."""
        rng = np.random.default_rng(0)

        def linear(x: Array) -> Array:
            return self.forward(x) - self._offset / self._row_unit

        def lengths(product: Callable[[Array], Array], size: int) -> Array:
            probes = (product(rng.choice([-1.0, 1.0], size)) ** 2 for _ in range(_PROBES))
            return np.sqrt(sum(probes) / _PROBES)

        units = lengths(linear, self._x_unit.size)
        for term, rows in zip(self._terms, self._rows, strict=True):
            shared = np.sqrt(units[rows] @ units[rows] / max(units[rows].size, 1)) or 1.0
            is_own = term.function.takes_steps & (units[rows] > 0)
            self._row_unit[rows] = np.where(is_own, units[rows], shared)
        if not (columns := lengths(self.backward, units.size)).any():
            return
        for block, term in self._own.items():
            if not term.function.takes_steps:
                columns[self._columns[block]] = columns[self._columns[block]].max()
        self._x_unit /= np.maximum(columns, 1e-2 * columns.mean())
        x = rng.standard_normal(columns.size)
        for _ in range(_POWER_STEPS):
            x = self.backward(linear(x / np.linalg.norm(x)))
        self._x_unit /= 1.05 * np.sqrt(np.linalg.norm(x))

    def _flat(self, values: Mapping[Block, Array]) -> Array:
        return _joined([values[block] for block in self._columns])

    def _point(self, x: Array) -> Point:
        x = x * self._x_unit
        return Point(self._program.space, {block: x[at] for block, at in self._columns.items()})

    def _parts(self, flat: Array) -> list[Array]:
        return [flat[at].reshape(x.shape) for at, x in zip(self._rows, self._offsets, strict=True)]


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate([np.empty(0), *(x.ravel() for x in arrays)])


def _slices(sizes: list[int]) -> list[slice]:
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
