"""Real sparsity, by solving again with penalties that fall as an edge grows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..atoms.base import Summand
from ..atoms.objectives import L1Sparsity
from ..data.labels import Nodes, PerNode
from ..data.numbers import count, number
from ..errors import InputError
from .problem import Problem
from .procedure import Procedure, Solve
from .result import Result
from .rounds import OUT_OF_ROUNDS


class Reweighted(Procedure):
    r"""Replace a problem's ``L1Sparsity`` by a logarithmic penalty (Candès, Wakin and Boyd, 2008).

    The first round solves the problem as it is. Each later one multiplies a pair's penalty by
    :math:`(1 + \delta) / (u + \delta)`, where u is its penalised size in the round before, over
    the mean among the first round's edges. So an average edge keeps its penalty, weak ones pay
    more, and strong ones less. This is what makes a Laplacian likelihood sparse, as plain
    :math:`\ell_1` makes it denser.
    """

    kind = "local"

    def __init__(self, problem: Problem, n_rounds: int = 5, delta: float = 0.1) -> None:
        if not isinstance(problem, Problem) or not any(map(_is_l1, problem.objective.summands)):
            raise InputError("Reweighted needs a Problem with a positive multiple of L1Sparsity.")
        super().__init__(problem)
        self._n_rounds, self._delta = (
            count(n_rounds, "n_rounds", 1),
            number(delta, "delta", above=0),
        )

    def _describe(self) -> str:
        return f"Up to {self._n_rounds} rounds, each with L1Sparsity reweighted by the one before."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        first = result = solve(self._problem)
        nodes = self._problem._lower().nodes
        penalties = [
            s.settled(first._chosen) for s in self._problem.objective.summands if _is_l1(s)
        ]
        base = sum(s.weight * s.atom.matrix(nodes) for s in penalties)
        others = [s for s in self._problem.objective.summands if not _is_l1(s)]
        sizes, reason = base * _sizes(result), OUT_OF_ROUNDS
        if not sizes.any():
            return result, "no edge is penalised"
        usual = sizes[sizes > 0].mean()
        for _ in range(self._n_rounds - 1):
            if not result.converged:
                break
            weights = base * (1 + self._delta) / (sizes / usual + self._delta)
            penalty = L1Sparsity(_labelled(weights, nodes))
            result = solve(self._problem.with_summands([*others, Summand(penalty)]))
            before, sizes = sizes, base * _sizes(result)
            if np.abs(sizes - before).max() <= 1e-3 * usual:
                reason = "the weights settled"
                break
        return replace(result, params={**first.params, **result.params}), reason


def _is_l1(summand: Summand) -> bool:
    return isinstance(summand.atom, L1Sparsity) and summand.weight > 0


def _sizes(result: Result) -> Array:
    """Return the sizes that the penalty sees, which ``adjacency`` may have normalised."""
    raw = result.variables.get("coefficients", result.variables.get("shift"))
    sizes = np.abs(result.adjacency.toarray() if raw is None or result.directed else raw)
    return sizes * (1 - np.eye(len(sizes)))


def _labelled(matrix: Array, nodes: Nodes) -> PerNode:
    return PerNode(matrix, nodes.labels, "weights", square=True)
