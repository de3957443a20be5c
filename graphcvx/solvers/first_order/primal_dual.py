"""The primal-dual hybrid gradient (PDHG) of Chambolle and Pock (2011).

This is the restarted, reflected Halpern variant of Lu and Yang (2024).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...algebra.program import Program, Term
from ...algebra.spectral import Semidefinite
from ...algebra.views import Matrix
from ...arrays import Array
from ...runtime.budget import Budget
from ..base import Need, Solution, Solver, WarmStart
from ..certificate import assess
from ..structure import ALL_KINDS, Kind, Structure

_MOST_STEPS = 200_000  # a safe cap, for when no other solver can take over
_MOST_STEPS_WITH_FALLBACK = 10_000  # the conic route is then the better bet
_MOST_EIGENDECOMPOSITIONS = 2000  # the same, where each step takes one
_STEPS_PER_CHECK = 64  # a certificate costs several steps
_BYTES_PER_UNKNOWN = 300  # for the iterates, their units and the terms' arguments
# The three restart rules of PDLP (Applegate et al., 2021): the step has shrunk to this share of the
# first one since the last restart,
_SUFFICIENT_DECAY = 0.2
_NECESSARY_DECAY = 0.8  # or to this share, and it has begun to grow again,
_LONGEST_EPOCH = 0.36  # or this share of all steps has passed without a restart


class PrimalDual(Solver):
    """For any terms with a prox. On built-in semidefinite ones, SCS does the same work faster."""

    name, method = "primal_dual", "the primal-dual hybrid gradient, on the terms' proxes"
    takes, graphs = ALL_KINDS - {Kind.CODE}, "any"
    is_general = reports_multipliers = True

    def is_relevant(self, structure: Structure) -> bool:
        return not (structure[Kind.LIKELIHOOD] or structure[Kind.REGRESSION])

    def limits(self, structure: Structure) -> Iterator[str]:
        terms, n = structure.program.terms, structure.n_nodes
        built_in = (t for t in terms if not (t.origin or _is_rarely_active(t)))
        yield from (f"{t.source} is semidefinite" for t in built_in if t.function.cone_order(n))
        yield from (f"{t.source} has no prox" for t in terms if not t.function.has_prox)

    def memory(self, structure: Structure) -> Need:
        size = structure.n_unknowns
        return Need(_BYTES_PER_UNKNOWN * size, f"working on {size:,} unknowns")

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        # An optimum without a constraint that meets it anyway is an optimum with it.
        relaxed = tuple(term for term in program.terms if not _is_rarely_active(term))
        if len(relaxed) < len(program.terms):
            found = self._iterate(replace(program, terms=relaxed), budget, start)
            violation = assess(program, found.point).violation
            if found.cut_short or max(found.gap, violation) <= budget.tol:
                return replace(found, gap=max(found.gap, violation))
        return self._iterate(program, budget, start)

    def _iterate(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        from .saddle import Saddle

        saddle = Saddle(program)
        x, y = saddle.start(start)
        dual_step = 1 / (
            float(saddle.typical @ saddle.typical) or 1.0
        )  # the primal step is its inverse
        epoch, most = _Epoch(x, y), _MOST_STEPS
        if budget.has_fallback:
            has_cone = any(term.function.cone_order(program.space.n) for term in program.terms)
            most = _MOST_EIGENDECOMPOSITIONS if has_cone else _MOST_STEPS_WITH_FALLBACK
        for done in range(1, most + 1):
            new_x = saddle.primal_prox(x - saddle.backward(y) / dual_step, 1 / dual_step)
            reached = saddle.forward(2 * new_x - x) + y / dual_step
            z = saddle.row_prox(reached, 1 / dual_step)
            new_y = dual_step * (reached - z)
            move = np.sqrt(dual_step * _square(new_x - x) + _square(new_y - y) / dual_step)
            is_over = budget.iterations_left(done) <= 0
            is_last = is_over or done == most or not 0 < move < 1e100
            if done % _STEPS_PER_CHECK == 0 or is_last:
                assessment, gap, restart = saddle.certified(new_x, new_y, z, 1 / dual_step)
                budget.record(self.name, done, gap)
                if gap <= budget.tol or is_last:
                    break
            if epoch.has_ended(move, done):
                dual_step = epoch.rebalanced(dual_step, new_x, new_y)
                x, y, epoch = new_x, new_y, _Epoch(new_x, new_y)
            else:
                x, y = epoch.anchored(2 * new_x - x, 2 * new_y - y)
        assert restart.point is not None
        return Solution(
            restart.point, assessment.objective, gap, self.name, restart, cut_short=is_over
        )


def _is_rarely_active(term: Term) -> bool:
    """Tell whether a term only keeps a precision semidefinite, as most losses do by themselves."""
    is_precision = isinstance(term.view, Matrix) and term.view.diagonal == "free"
    return is_precision and isinstance(term.function, Semidefinite)


class _Epoch:
    """The steps between two restarts. Halpern's iteration draws them towards the first point."""

    def __init__(self, x: Array, y: Array) -> None:
        self._x, self._y, self._length, self._first, self._last = x, y, 0, 0.0, np.inf

    def has_ended(self, move: float, done: int) -> bool:
        self._length += 1
        self._first, before, self._last = self._first or move, self._last, move
        return self._length >= 8 and (
            move <= _SUFFICIENT_DECAY * self._first
            or before < move <= _NECESSARY_DECAY * self._first
            or self._length >= _LONGEST_EPOCH * done
        )

    def anchored(self, x: Array, y: Array) -> tuple[Array, Array]:
        share = 1 / (self._length + 1)
        return x + share * (self._x - x), y + share * (self._y - y)

    def rebalanced(self, dual_step: float, x: Array, y: Array) -> float:
        """Move the ratio of the steps towards that of the distances that were travelled."""
        primal, dual = _square(x - self._x), _square(y - self._y)
        if not (primal and dual):
            return dual_step * (2.0 if dual else 0.5)
        return dual_step * float(np.clip(np.sqrt(dual / primal) / dual_step, 1e-2, 1e2)) ** 0.5


def _square(x: Array) -> float:
    return float(np.einsum("i,i", x, x))
