"""Reweighted l1 minimisation: solving again, with penalties that fall as an edge grows."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..atoms.base import Summand
from ..atoms.objectives import L1Sparsity
from ..data.labels import PerNode
from ..data.numbers import count, number
from ..errors import InputError
from .drivers import Alternate, Update
from .problem import Problem
from .procedure import Solve
from .result import Result

#: The weights have settled once none moves by more than this share of a usual one.
SETTLED_CHANGE = 1e-3


class Reweighted(Alternate):
    r"""Replace a problem's ``L1Sparsity`` by a logarithmic penalty (Candès, Wakin and Boyd, 2008).

    The first round solves the problem as it is. Each later one multiplies a pair's penalty by
    :math:`(1 + \delta) / (u + \delta)`, where u is its penalised size in the round before, over
    the mean among the first round's edges. So an average edge keeps its penalty, weak ones pay
    more, and strong ones less. This is what makes a Laplacian likelihood sparse, as plain
    :math:`\ell_1` makes it denser.
    """

    def __init__(self, problem: Problem, n_rounds: int = 5, delta: float = 0.1) -> None:
        if not isinstance(problem, Problem) or not any(map(_is_l1, problem.objective.summands)):
            raise InputError("Reweighted needs a Problem with a positive multiple of L1Sparsity.")
        super().__init__(problem, count(n_rounds, "n_rounds", 1))
        self._delta = number(delta, "delta", above=0)

    def _describe(self) -> str:
        return f"Up to {self._n_rounds} rounds, each with L1Sparsity reweighted by the one before."

    def _update(self, solve: Solve, first: Result) -> Update:
        return _Reweighting(self._problem, first, self._delta)


def reweighting_factors(sizes: Array, delta: float) -> Array:
    """Return the derivative of log(u + delta) at the sizes u, scaled to be 1 at u = 1."""
    return (1 + delta) / (sizes + delta)


class _Reweighting(Update):
    settled = "the weights settled"

    def __init__(self, problem: Problem, first: Result, delta: float) -> None:
        self._problem, self._delta, self._nodes = problem, delta, problem._lower().nodes
        penalties = (s.settled(first._chosen) for s in problem.objective.summands if _is_l1(s))
        self._penalties = sum(s.weight * s.atom.matrix(self._nodes) for s in penalties)
        sizes = self._sizes(first)
        self._usual = sizes[sizes > 0].mean() if sizes.any() else 0.0
        self._before: Array | float = np.inf

    def after(self, result: Result) -> Problem | None:
        before, sizes = self._before, self._sizes(result)
        if not self._usual or np.abs(sizes - before).max() <= SETTLED_CHANGE * self._usual:
            return None
        self._before = sizes
        weights = self._penalties * reweighting_factors(sizes / self._usual, self._delta)
        penalty = L1Sparsity(PerNode(weights, self._nodes.labels, "weights", square=True))
        others = [s for s in self._problem.objective.summands if not _is_l1(s)]
        return self._problem.with_summands([*others, Summand(penalty)])

    def _sizes(self, result: Result) -> Array:
        """Return the penalised sizes of the raw weights; ``adjacency`` may be normalised."""
        raw = result.variables.get("coefficients", result.variables.get("shift"))
        sizes = np.abs(result.adjacency.toarray() if raw is None or result.directed else raw)
        return self._penalties * sizes * (1 - np.eye(len(sizes)))


def _is_l1(summand: Summand) -> bool:
    return isinstance(summand.atom, L1Sparsity) and summand.weight > 0
