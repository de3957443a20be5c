"""Graphs over time, each from its own window and the graph before."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from ..atoms.arcs import EdgeChanges
from ..atoms.base import Sum
from ..atoms.couplings import SquaredCoupling
from ..data.labels import PerNode
from ..errors import UnsupportedError
from ..model.drivers import joined
from ..model.explanation import Explanation
from ..model.problem import JointProblem
from ..model.procedure import Procedure, Solve
from ..model.result import Result


class Causal(Procedure):
    """Shared settings come from the first window, and the strength from the first two."""

    def __init__(self, problem: JointProblem) -> None:
        self._problem: Any = problem

    def _describe(self) -> str:
        return f"The windows in order, each tied to the graph before by {self._problem.coupling!r}."

    def explain(self, solver: str = "auto") -> Explanation:
        first = next(iter(self._problem.problems.values()))
        return Explanation(f"{self._describe()} The first:\n{first.explain(solver)}")

    def _run(self, solve: Solve) -> tuple[Result, str]:
        (name, first), *rest = self._problem.problems.items()
        (coupling, *others), graphs = self._problem.coupling.summands, {name: solve(first)}
        if others:
            raise UnsupportedError("With causal=True there is one coupling: set it by coupling=.")
        last = opening = graphs[name]
        params = {**opening.params, **self._problem._fixed_params()}
        both = [p.with_values(opening._chosen) for p in (first, *(p for _, p in rest[:1]))]
        start = JointProblem(both, Sum((coupling,)))
        units = start._lower().coupling_units
        if coupling.deferred:
            coupling = coupling.settled(solve(start)._chosen)
            params["strength"] = coupling.weight
        degree = 2 if isinstance(coupling.atom, SquaredCoupling) else 1
        for name, problem in rest:
            tie = EdgeChanges(_coupled_weights(last), degree, units)
            last = graphs[name] = solve(
                problem.with_values(opening._chosen) + coupling.weight * tie
            )
        whole = joined([*graphs.values()], opening.nodes, params=params, notes=opening.notes)
        return whole.with_graphs(graphs), "the last window was solved"


def _coupled_weights(result: Result) -> PerNode:
    """Return W as the couplings see it; ``adjacency`` may have normalised it."""
    weights = result.adjacency
    if (shift := result.variables.get("shift")) is not None and result.precision is not None:
        weights = sparse.csr_array(np.diag(np.diag(shift)) - shift)
    return PerNode(weights, result.nodes, "the graph before", square=True)
