"""The primal-dual hybrid gradient, reflected, anchored and restarted (Lu and Yang, 2024)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...algebra.program import Program
from ...arrays import Array
from ...runtime.budget import Budget
from ..base import Need, Solution, Solver, WarmStart
from ..structure import ALL_KINDS, Kind, Structure

_MOST_STEPS, _PATIENCE = 200_000, 10_000
_CHECK_EVERY = 64
_BYTES_PER_UNKNOWN = 300


class PrimalDual(Solver):
    """For any terms with a prox, but semidefinite ones, where SCS does the same work faster."""

    name, method = "primal_dual", "the primal-dual hybrid gradient, on the terms' proxes"
    takes, graphs = ALL_KINDS - {Kind.CODE}, "any"

    def is_relevant(self, structure: Structure) -> bool:
        return not (structure[Kind.LIKELIHOOD] or structure[Kind.REGRESSION])

    def limits(self, structure: Structure) -> Iterator[str]:
        terms, n = structure.program.terms, structure.n_nodes
        yield from (f"{t.source} is semidefinite" for t in terms if t.function.cone_order(n))
        yield from (f"{t.source} has no prox" for t in terms if not t.function.has_prox)

    def memory(self, structure: Structure) -> Need:
        size = structure.n_unknowns
        return Need(_BYTES_PER_UNKNOWN * size, f"working on {size:,} unknowns")

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution:
        from .saddle import Saddle

        saddle = Saddle(program)
        x, y = saddle.start(start)
        balance = 1 / (float(saddle.typical @ saddle.typical) or 1.0)  # the dual step
        epoch, most = _Epoch(x, y), _PATIENCE if budget.has_fallback else _MOST_STEPS
        for done in range(1, most + 1):
            new_x = saddle.primal_prox(x - saddle.backward(y) / balance, 1 / balance)
            reached = saddle.forward(2 * new_x - x) + y / balance
            z = saddle.row_prox(reached, 1 / balance)
            new_y = balance * (reached - z)
            move = np.sqrt(balance * _square(new_x - x) + _square(new_y - y) / balance)
            is_over = budget.iterations_left(done) <= 0
            is_last = is_over or done == most or not 0 < move < 1e100
            if done % _CHECK_EVERY == 0 or is_last:
                assessment, gap, restart = saddle.certified(new_x, new_y, z, 1 / balance)
                budget.record(self.name, done, gap)
                if gap <= budget.tol or is_last:
                    break
            if epoch.has_ended(move, done):
                balance = epoch.rebalanced(balance, new_x, new_y)
                x, y, epoch = new_x, new_y, _Epoch(new_x, new_y)
            else:
                x, y = epoch.anchored(2 * new_x - x, 2 * new_y - y)
        assert restart.point is not None
        return Solution(
            restart.point, assessment.objective, gap, self.name, restart, cut_short=is_over
        )


class _Epoch:
    """The steps from one restart to the next, which are drawn towards its first point."""

    def __init__(self, x: Array, y: Array) -> None:
        self._x, self._y, self._length, self._first, self._last = x, y, 0, 0.0, np.inf

    def has_ended(self, move: float, done: int) -> bool:
        self._length += 1
        self._first, before, self._last = self._first or move, self._last, move
        return self._length >= 8 and (
            move <= 0.2 * self._first
            or before < move <= 0.8 * self._first
            or self._length >= 0.36 * done
        )

    def anchored(self, x: Array, y: Array) -> tuple[Array, Array]:
        pull = 1 / (self._length + 1)
        return x + pull * (self._x - x), y + pull * (self._y - y)

    def rebalanced(self, balance: float, x: Array, y: Array) -> float:
        """Move the ratio of the steps towards that of the distances that were travelled."""
        primal, dual = _square(x - self._x), _square(y - self._y)
        if not (primal and dual):
            return balance * (2.0 if dual else 0.5)
        return balance * float(np.clip(np.sqrt(dual / primal) / balance, 1e-2, 1e2)) ** 0.5


def _square(x: Array) -> float:
    return float(np.einsum("i,i", x, x))
