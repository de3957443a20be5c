"""The graph nearest to the closed form of network deconvolution."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from scipy import sparse

from ..atoms.objectives import PriorGraph
from ..atoms.sets import SignedSet
from ..data.labels import Nodes, PerNode
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..solvers.certificate import Certificate
from .steps import on_own_edges


class Deconvolved(Procedure):
    """The graph step is the nearest graph to the closed form."""

    def __init__(
        self, direct: PerNode, shift: PerNode, params: dict[str, Any], notes: list[str]
    ) -> None:
        self._direct, self._shift, self._is_pruned = direct, shift, bool(params["prune"])
        self._plain = Problem(PriorGraph(direct), [SignedSet()]).reporting(**params).noting(*notes)
        super().__init__(self._plain)

    def _describe(self) -> str:
        W0 = "what stands out in " * self._is_pruned + "the closed form G inv(c I + G)"
        return f"W0 is {W0}, and is the answer unless atoms are added."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        if self._problem is self._plain and solve.solver == "auto":
            result = Result(
                sparse.csr_array(self._direct.values),
                self._plain.nodes,
                objective=0.0,
                gap=0.0,
                solver="closed_form",
                _certificate=Certificate.CLOSED_FORM,
                notes=list(self._plain._notes),
                params=dict(self._plain._fixed_params()),
            )
        elif self._is_pruned:
            result = on_own_edges(self._problem, self._direct, solve)
        else:
            result = solve(self._problem)
        shift = Nodes(result.nodes).align(self._shift).copy()
        return replace(result, variables={**result.variables, "shift": shift}), "one pass suffices"
