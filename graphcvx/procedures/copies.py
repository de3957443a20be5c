"""A problem on the distinct points, whose answer is shared out among their copies."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..atoms.base import Objective
from ..atoms.matrix import Reconstruction, SharedDegrees, least_degrees
from ..data.signals import Signals
from ..errors import ConvergenceError
from ..heuristics.copies import Copies
from ..model.lowering import Lowering
from ..model.problem import Problem, sum_of
from ..model.result import Result
from ..solvers.base import COLD


class WithCopies(Problem):
    """The graph of the distinct points, whose copies then share its edges.

    Added atoms and couplings may tell copies apart. They get a problem on all the nodes, in which
    copies cannot take their whole degrees from each other.
    """

    def __init__(self, signals: Signals, copies: Copies, alpha: float | None) -> None:
        merged = copies.merged(signals)
        alike = replace(signals, values=merged.values[copies.group])
        # Copies have a floor of their own, so they must not add to the others' allowance.
        share = np.mean(1.0 / copies.sizes[copies.group] ** 2)
        limits = [
            least_degrees(alpha and float(alpha * share)),
            SharedDegrees(signals, copies, alpha),
        ]
        super().__init__(Reconstruction(alike), limits)
        self._distinct = Problem(Reconstruction(merged), least_degrees(alpha))
        self._copies, self._unextended = copies, self._statement

    def __add__(self, objective: Any) -> Self:
        is_zero = not any(summand.weight for summand in sum_of(Objective, objective).summands)
        return self if is_zero else super().__add__(objective)

    def _lower(self) -> Lowering:
        return self._distinct._lower() if self._statement is self._unextended else super()._lower()

    def solve(self, *args: Any, **settings: Any) -> Result:
        try:
            return self._on_all_nodes(super().solve(*args, **settings))
        except ConvergenceError as error:
            error.result = error.result and self._on_all_nodes(error.result)
            raise

    def _on_all_nodes(self, result: Result) -> Result:
        if self._statement is not self._unextended:
            return result
        adjacency = self._copies.shared(result.adjacency)
        return replace(result, _adjacency=adjacency, nodes=self.nodes, _restart=COLD)
