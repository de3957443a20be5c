"""Greedy dual coordinate ascent, for degrees under a log barrier.

Like Southwell's relaxation, it visits only the nodes whose degree is off, and it keeps each node's
shortfall up to date as its neighbours move. See groups_jit.py for the nodes that move together.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algebra.separable import Separable
from ...algebra.support import Support
from ...arrays import Array
from ...runtime.budget import Budget
from ..separable.program import SeparableProgram

# Far nodes' multipliers are reported lower by this share, which covers their drift from what has
# been folded into the costs. One that was too high would give a heavy edge.
_FAR_ROUND_OFF = 1e-12
_FIRST_LEVEL = 3e-2  # the imbalance is lowered level by level, starting with this one
_LEVEL_RATIO = 1e-2  # from one level to the next
_LAST_LEVEL = 1e-12  # lower ones would be lost in round-off
_MOST_VISITS_PER_NODE = 100  # a safe cap for one level
_EXTRA_VISITS = 20_000  # added to that cap, as they cost little on a small problem
_TRIAL_VISITS_PER_NODE = 4  # after these, the share of nodes that are still off is checked
_MOST_SHARE_OFF = 0.4  # if more are off, sweeps with Anderson acceleration are faster
_VISITS_PER_CALL = 2**19  # so that the time limit and Ctrl-C are checked now and then


def can_relax(problem: SeparableProgram, edge: Separable) -> bool:
    """Tell whether each multiplier sets its degree, and any pairs can supply those degrees."""
    degree = problem.degree
    has_floor = np.any(degree.lower > 0) or np.any(edge.lower > 0)
    has_cap = np.isfinite(degree.upper).any() or np.isfinite(edge.upper).any()
    return bool(np.all(degree.log > 0) and not (problem.has_total or (has_floor and has_cap)))


class Relaxation:
    """Takes ``Ascent``'s listing of pairs that share one quadratic, and multipliers to start at."""

    def __init__(self, listing: Any, multipliers: Array) -> None:
        from ...algebra.separable_jit import QUADRATIC
        from .groups_jit import MULTIPLIER, workspace
        from .relaxation_jit import begin

        starts, others, costs, self._table, _, linear, table, _ = listing
        n = starts.size - 1
        self._rate, self._demand = 0.5 / self._table[0, QUADRATIC], (linear, table)
        self._state, self._level, self._visits = np.empty((n, 4), order="F"), np.inf, 0
        self._state[:, MULTIPLIER] = multipliers[:-1]
        self._is_far, folds = np.zeros((2, n), bool)
        self._graph = starts, others, costs, folds
        self._group = workspace(n, (starts[1:] - starts[:-1]).max())
        begin(self._graph, self._rate, self._demand, self._state, self._is_far)
        #: If so, the listed costs have changed, and sweeps could not resolve their weights anyway.
        self.has_far_nodes = self._is_far.any()

    def run(
        self, multipliers: Array, target: float, budget: Budget, done: int
    ) -> tuple[float, int]:
        """Balance to ``target``, unless that is slow; return the imbalance, and the sweeps."""
        from .groups_jit import MULTIPLIER

        self._visits = 0
        while self._level > target:
            level = max(min(self._level * _LEVEL_RATIO, _FIRST_LEVEL), target)
            if not self._balance_to(max(level, _LAST_LEVEL), budget, done):
                break
            self._level = level
        own = self._state[:, MULTIPLIER]
        multipliers[:-1] = (
            own - _FAR_ROUND_OFF * np.abs(own) * self._is_far if self.has_far_nodes else own
        )
        return self._level, -(-self._visits // own.size)

    def _balance_to(self, level: float, budget: Budget, done: int) -> bool:
        from .groups_jit import DEGREE, SHORTFALL
        from .relaxation_jit import relax

        state, n = self._state, len(self._state)
        end_of_trial = self._visits + _TRIAL_VISITS_PER_NODE * n
        most = self._visits + _MOST_VISITS_PER_NODE * n + _EXTRA_VISITS
        while True:
            allowed = n * max(budget.iterations_left(done), 1)
            quota = int(
                min(allowed - self._visits, _TRIAL_VISITS_PER_NODE * n + 500, _VISITS_PER_CALL)
            )
            visits, is_met = relax(
                self._graph, self._table, self._demand, state, level, quota, self._group
            )
            self._visits += visits
            if is_met or self._visits >= min(most, allowed):
                return is_met
            if self._visits > end_of_trial and not self.has_far_nodes:
                is_off = np.abs(state[:, SHORTFALL]) > level * state[:, DEGREE]
                if is_off.mean() > _MOST_SHARE_OFF:
                    return False

    def weights(self, pairs: Support) -> Array:
        """Return the weights of the listed ``pairs``."""
        from ...algebra.separable_jit import LOWER, UPPER
        from .groups_jit import UNFOLDED

        (starts, others, costs, _), (rows, cols) = self._graph, pairs.pairs
        unfolded = self._state[:, UNFOLDED].copy()
        is_upper = others > np.repeat(np.arange(pairs.n, dtype=others.dtype), np.diff(starts))
        violation = unfolded[rows] + unfolded[cols] - costs[is_upper]
        return np.clip(self._rate * violation, *self._table[0, [LOWER, UPPER]])
