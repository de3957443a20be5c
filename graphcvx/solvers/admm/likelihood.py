"""ADMM on the terms' proxes, for likelihoods with couplings, hidden nodes or any other atoms."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from ...algebra.columns import OfColumns
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import DIAGONAL, Block, Point
from ...algebra.spectral import LogDetLoss, Semidefinite
from ...algebra.views import Entries, Matrix, StackedEdges, Symmetric
from ...arrays import Array
from ...linalg.anderson import Anderson
from ...linalg.conjugate_gradient import conjugate_gradient
from ...runtime.budget import Budget
from ...runtime.threads import mapping_in_threads
from ..base import Need, Solution, Solver, WarmStart
from ..certificate import Certificate, assess
from ..diagnosis import check_ray
from ..logdet.program import dense_matrices, likelihoods
from ..scaling import Scaling
from ..structure import ALL_KINDS, Kind, Structure
from .likelihood_step import direct_prox

_MOST_STEPS, _PATIENCE = 20_000, 3000
_REBALANCE_EVERY = 16


class Splitting(Solver):
    """For any program with a likelihood whose terms all have a prox."""

    name, method = "admm", "ADMM with the prox of the log-determinant"
    takes, needs, graphs = ALL_KINDS - {Kind.CODE}, Kind.LIKELIHOOD, "any"
    certificate = Certificate.KKT_RESIDUAL

    def memory(self, structure: Structure) -> Need:
        return dense_matrices(structure, 50)

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        split = _Split(program)
        most, target = _PATIENCE if budget.has_fallback else _MOST_STEPS, budget.tol
        with mapping_in_threads() if program.space.n >= 40 else nullcontext(map) as each:
            state, anderson = split.first_state(start), None
            for done in range(1, most + 1):
                after, primal, dual = split.step(state, each)
                residual, is_over = max(primal, dual), budget.iterations_left(done) <= 0
                if residual <= target or is_over or done == most or not np.isfinite(residual):
                    budget.record(self.name, done, residual)
                    point = split.answer()
                    assessment = assess(program, point)
                    gap = (
                        max(residual, assessment.violation)
                        if np.isfinite(assessment.objective)
                        else np.inf
                    )
                    if (
                        gap <= budget.tol
                        or is_over
                        or done == most
                        or not 1e-15 < residual < np.inf
                    ):
                        break
                    target = residual / 3
                ratio = np.sqrt((primal + 1e-300) / (dual + 1e-300))
                if done % (_REBALANCE_EVERY * (1 + done // 100)) == 0 or done == 4:
                    budget.record(self.name, done, residual)
                    if split.has_negative_trace():
                        check_ray(program, _made_definite(program, split.answer()))
                    if not 0.5 < ratio < 2:
                        state, anderson = (
                            split.rebalanced(after, float(np.clip(ratio, 0.1, 10))),
                            None,
                        )
                        continue
                anderson = anderson or Anderson(state.size, lambda point: -split.last_step)
                state = anderson.next_input(state, after)
        if not np.isfinite(assessment.objective):
            point = _made_definite(program, point)
            assessment = assess(program, point)
        return Solution(
            point, assessment.objective, gap, self.name, split.kept(), cut_short=is_over
        )


class _Split:
    """Terms get a copy of their argument, in its own unit, which must come to agree with x.

    Where x only has to match matrices entry by entry, the entrywise terms need no copy.
    """

    def __init__(self, program: Program) -> None:
        space = self._space = program.space
        scaling = Scaling.guess(program, lambda point: [])
        self._x, self._units = scaling.typical, scaling.units
        terms = [term.at(space) for term in program.merged]
        self._size = np.mean([term.weight for term in likelihoods(program)])
        self._rho, self.last_step = 1.0, np.inf
        matrices = [t for t in terms if isinstance(t.view, Matrix) and t.view.diagonal == "free"]
        matrices = [t for t in matrices if isinstance(t.function, (LogDetLoss, Semidefinite))]
        rest = [term for term in terms if term not in matrices]
        self._direct, self._copies = direct_prox(program, rest, matrices), matrices
        if not self._direct:  # the couplings get copies, which still meet x entry by entry
            couplings = [term for term in rest if isinstance(term.function, OfColumns)]
            self._direct = direct_prox(program, [t for t in rest if t not in couplings], matrices)
            self._copies = matrices + couplings if self._direct else terms
        if self._direct:  # a coupling compares entries across graphs, so they share units
            unit = np.exp(np.mean(np.log([self._unit_of(term) for term in matrices]), axis=0))
            self._scales = [
                unit if t in matrices else unit[space.union[0].pairs] for t in self._copies
            ]
            metrics = [
                t.view.adjoint(space, u**-2.0 + 0 * t.view.apply(self._x))
                for t, u in zip(self._copies, self._scales, strict=True)
            ]
            self._metric = {b: sum(np.abs(m.get(b, 0.0)) for m in metrics) for b in space.sizes}
        else:
            self._scales = [self._unit_of(term) for term in self._copies]
        self._offsets = [term.view.apply(space.zeros()) for term in self._copies]
        self._cuts = np.cumsum([offset.size for offset in self._offsets])[:-1]

    def first_state(self, start: WarmStart) -> Array:
        """Resume from an earlier solve whose copies were of these shapes and about these units."""
        arguments, slopes, rho = start.states.get(Splitting.name, ([], [], 1.0))
        typical = self._joined([term.view.apply(self._x) for term in self._copies])
        if [x.shape for x in arguments] == [offset.shape for offset in self._offsets]:
            z = self._joined(arguments)
            if 1e-2 < np.linalg.norm(z) / np.linalg.norm(typical) < 1e3:
                self._rho = rho
                shifts = [y * scale**2 / rho for y, scale in zip(slopes, self._scales, strict=True)]
                return z + self._joined(shifts)
        return typical

    def kept(self) -> WarmStart:
        """Return what a later solve can resume from, in the problem's own units."""
        shifts = zip(self._parts(self._u), self._scales, strict=True)
        state = self._z, [self._rho * u / scale**2 for u, scale in shifts], self._rho
        return WarmStart(states={Splitting.name: state})

    def step(self, state: Array, each: Callable[..., Any]) -> tuple[Array, float, float]:
        """Take one Douglas-Rachford step; return the next state and the relative residuals."""
        self._z = list(each(self._prox, range(len(self._copies)), self._parts(state)))
        z = self._joined(self._z)
        self._u = state - z
        self._x = self._fit(z - self._u)
        image = self._joined([term.view.apply(self._x) for term in self._copies])
        mismatch = image - z
        self.last_step = float(np.sqrt(np.einsum("i,i", mismatch, mismatch)))
        # Both residuals are the mismatch: as an error in the entries, and in the forces on them.
        largest = float(np.abs(mismatch).max())
        forces = max(1.0, self._rho * float(np.abs(self._u).max()))
        entries = float(np.clip(np.abs(z).max(), 1e-300, 1e3))
        # An error in the forces moves a precision, relatively, by that error times its size.
        return image + self._u, largest / entries, self._rho * largest * max(entries, 1.0) / forces

    def has_negative_trace(self) -> bool:
        """Tell whether some tr(CS) is negative, as only an indefinite covariance allows."""
        return any(
            isinstance(term.function, LogDetLoss) and np.vdot(term.function.covariance, z) < 0
            for term, z in zip(self._copies, self._z, strict=True)
        )

    def rebalanced(self, state: Array, factor: float) -> Array:
        self._rho *= factor
        return state - self._u * (1 - 1 / factor)

    def answer(self) -> Point:
        """Return x, with the exact zeros and bounds that the entrywise proxes found."""
        values = dict(self._x.values)
        for term, z in zip(self._copies, self._z, strict=True):
            if isinstance(term.view, (Entries, Symmetric)):
                values[term.view.block] = z.ravel()
        for term, z in zip(self._copies, self._z, strict=True):
            if isinstance(term.view, StackedEdges):
                for block, is_kept in term.view.adjoint(self._space, 1.0 * (z != 0)).items():
                    values[block] = values[block] * is_kept
        return Point(self._space, values)

    def _unit_of(self, term: Term) -> Any:
        if isinstance(term.view, Entries) and isinstance(term.function, Separable):
            return self._units[term.view.block]
        if isinstance(term.function, OfColumns):
            return term.view.apply(Point(self._space, self._units)).max(axis=0)
        unit = term.function.unit(term.view.apply(self._x))
        if getattr(term.function, "laplacian", False):  # a congruence would move its null space
            return float(np.exp(np.log(unit).mean()))
        return unit

    def _parts(self, flat: Array) -> list[Array]:
        """Cut a state into the terms' arguments, in their own units."""
        parts = zip(np.split(flat, self._cuts), self._offsets, self._scales, strict=True)
        return [part.reshape(offset.shape) * scale for part, offset, scale in parts]

    def _joined(self, arguments: list[Array]) -> Array:
        return np.concatenate(
            [(x / scale).ravel() for x, scale in zip(arguments, self._scales, strict=True)]
        )

    def _prox(self, index: int, v: Array) -> Array:
        term = self._copies[index]
        step = term.weight / (self._rho * self._size)
        return term.function.scaled_prox(v, step, self._scales[index])

    def _gradient(self, arguments: list[Array]) -> dict[Block, Array]:
        total = dict(self._space.zeros().values)
        for term, x, scale in zip(self._copies, arguments, self._scales, strict=True):
            for block, part in term.view.adjoint(self._space, x / scale**2).items():
                total[block] += part
        return total

    def _fit(self, target: Array) -> Point:
        """Return the x whose views are nearest to ``target``."""
        right = self._gradient(
            [x - offset for x, offset in zip(self._parts(target), self._offsets, strict=True)]
        )
        if self._direct:
            centres = {block: right[block] / self._metric[block] for block in right}
            steps = {block: 1 / (self._rho * self._size * x) for block, x in self._metric.items()}
            return Point(self._space, self._direct(centres, steps))
        blocks = list(self._x.values)
        units, cuts = (
            np.concatenate([self._units[b] for b in blocks]),
            np.cumsum([right[b].size for b in blocks])[:-1],
        )

        def point(flat: Array) -> Point:
            return Point(self._space, dict(zip(blocks, np.split(flat * units, cuts), strict=True)))

        def normal(flat: Array) -> Array:
            x = point(flat)
            images = [
                t.view.apply(x) - offset
                for t, offset in zip(self._copies, self._offsets, strict=True)
            ]
            gradient = self._gradient(images)
            return units * np.concatenate([gradient[b] for b in blocks])

        start = np.concatenate([self._x[b] for b in blocks]) / units
        left = units * np.concatenate([right[b] for b in blocks]) - normal(start)
        # The error is relative to this step's change, so it shrinks as the iteration converges.
        # The first step has no earlier x, and a rough one would spoil a warm start.
        rtol = 3e-2 if self.last_step < np.inf else 1e-8
        return point(start + conjugate_gradient(normal, left, max_steps=200, rtol=rtol))


def _made_definite(program: Program, point: Point) -> Point:
    """Raise the free diagonals of an unconverged point until every likelihood is finite."""
    for term in likelihoods(program):
        for block in term.view.adjoint(point.space, np.eye(point.space.n)):
            if block.name == DIAGONAL:
                values = np.linalg.eigvalsh(term.view.apply(point))
                lift = max(0.0, 1e-6 * np.abs(values).max() - 2 * values[0])
                point = point.updated({block: point[block] + lift})
    return point
