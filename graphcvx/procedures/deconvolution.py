"""The graph nearest to the closed form of network deconvolution."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from scipy import sparse

from ..atoms.objectives import PriorGraph
from ..atoms.sets import SignedSet
from ..data.labels import Nodes, PerNode
from ..model.drivers import ONE_PASS, NearestGraph, closed_form
from ..model.problem import Problem
from ..model.procedure import Solve
from ..model.result import Result


class Deconvolved(NearestGraph):
    """The graph step is the nearest graph to the closed form."""

    def __init__(
        self, direct: PerNode, shift: PerNode, params: dict[str, Any], notes: list[str]
    ) -> None:
        self._direct, self._shift, self._is_pruned = direct, shift, bool(params["prune"])
        problem = Problem(PriorGraph(direct), [SignedSet()])
        super().__init__(problem.reporting(**params).noting(*notes))

    def _describe(self) -> str:
        W0 = "what stands out in " * self._is_pruned + "the closed form G inv(c I + G)"
        return f"W0 is {W0}, and is the answer unless atoms are added."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        if self._is_closed_form(solve.solver):
            result = closed_form(self._problem, sparse.csr_array(self._direct.values))
        elif self._is_pruned:
            result = self._on_its_edges(solve, self._problem, self._direct)
        else:
            result = solve(self._problem)
        shift = Nodes(result.nodes).align(self._shift).copy()
        return replace(result, variables={**result.variables, "shift": shift}), ONE_PASS
