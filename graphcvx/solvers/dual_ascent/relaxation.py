"""The ascent for degrees under a barrier, which works only where the degrees are off."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...algebra.separable import Separable
from ...algebra.support import Support
from ...arrays import Array
from ...runtime.budget import Budget
from ..separable.program import SeparableProgram

_DRIFT = 1e-12  # between a far node's price and what it has folded into the costs
# The imbalance falls by levels, each within so many visits per node, and some more.
_FIRST_LEVEL, _LEVEL_RATIO, _LAST_LEVEL = 3e-2, 1e-2, 1e-12
_MOST_VISITS, _MORE_VISITS = 100, 20_000
# If this share of the nodes is still off after so many visits each, extrapolated sweeps are faster.
_WIDESPREAD, _FAIR_VISITS = 0.4, 4
_VISITS_PER_CALL = 2**19


def suits(problem: SeparableProgram, edge: Separable) -> bool:
    """Tell whether each price sets its degree, and any pairs can supply those degrees."""
    degree = problem.degree
    has_floor = np.any(degree.lower > 0) or np.any(edge.lower > 0)
    has_cap = np.isfinite(degree.upper).any() or np.isfinite(edge.upper).any()
    return bool(np.all(degree.log > 0) and not (problem.has_total or (has_floor and has_cap)))


class Relaxation:
    """Takes ``Ascent``'s listing of pairs that share one quadratic, and prices to start from."""

    def __init__(self, listing: Any, prices: Array) -> None:
        from ...algebra.separable_jit import QUADRATIC
        from .groups_jit import PRICE, workspace
        from .relaxation_jit import begin

        starts, others, costs, self._table, _, linear, table, _ = listing
        n = starts.size - 1
        self._rate, self._demand = 0.5 / self._table[0, QUADRATIC], (linear, table)
        self._state, self._level, self._visits = np.empty((n, 4), order="F"), np.inf, 0
        self._state[:, PRICE] = prices[:-1]
        self._is_far, folds = np.zeros((2, n), bool)
        self._graph = starts, others, costs, folds
        self._group = workspace(n, (starts[1:] - starts[:-1]).max())
        begin(self._graph, self._rate, self._demand, self._state, self._is_far)
        #: If so, the listed costs have changed, and sweeps could not resolve their weights anyway.
        self.has_far_nodes = self._is_far.any()

    def run(self, prices: Array, target: float, budget: Budget, done: int) -> tuple[float, int]:
        """Balance to ``target``, unless that is slow; return the imbalance, and the sweeps."""
        from .groups_jit import PRICE

        self._visits = 0
        while self._level > target:
            level = max(min(self._level * _LEVEL_RATIO, _FIRST_LEVEL), target)
            if not self._reach(max(level, _LAST_LEVEL), budget, done):
                break
            self._level = level
        own = self._state[:, PRICE]
        prices[:-1] = own - _DRIFT * np.abs(own) * self._is_far if self.has_far_nodes else own
        return self._level, -(-self._visits // own.size)

    def _reach(self, level: float, budget: Budget, done: int) -> bool:
        from .groups_jit import DEGREE, SHORTFALL
        from .relaxation_jit import relax

        state, n = self._state, len(self._state)
        fair = self._visits + _FAIR_VISITS * n
        most = self._visits + _MOST_VISITS * n + _MORE_VISITS
        while True:
            allowed = n * max(budget.iterations_left(done), 1)
            quota = int(min(allowed - self._visits, _FAIR_VISITS * n + 500, _VISITS_PER_CALL))
            visits, is_met = relax(
                self._graph, self._table, self._demand, state, level, quota, self._group
            )
            self._visits += visits
            if is_met or self._visits >= min(most, allowed):
                return is_met
            if self._visits > fair and not self.has_far_nodes:
                is_off = np.abs(state[:, SHORTFALL]) > level * state[:, DEGREE]
                if is_off.mean() > _WIDESPREAD:
                    return False

    def weights(self, pairs: Support) -> Array:
        """Return the weights of the listed ``pairs``."""
        from ...algebra.separable_jit import LOWER, UPPER
        from .groups_jit import UNFOLDED

        (starts, others, costs, _), (rows, cols) = self._graph, pairs.pairs
        unfolded = self._state[:, UNFOLDED].copy()
        is_upper = others > np.repeat(np.arange(pairs.n, dtype=others.dtype), np.diff(starts))
        surplus = unfolded[rows] + unfolded[cols] - costs[is_upper]
        return np.clip(self._rate * surplus, *self._table[0, [LOWER, UPPER]])
