"""Fits a resample in which some nodes are constant, as a rare item often is.

Many models have no optimum with a constant node. Dropping it would misalign the caller's masks,
weights and inputs. So the node stays, with placeholder values that vary, and gets no edges.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..atoms.constraints import ForbiddenEdges
from ..errors import InfeasibleError, InputError, UnboundedError, UnsupportedError
from ..model.result import Result


def placeholder(series: Array, size: int, seed: int) -> Array:
    """Return a shuffled sample of a node's whole series, in which at least two values differ.

    It has the node's unit and its levels, so a binary node stays binary.
    """
    series = series[~np.isnan(series)]
    values = series[np.arange(size) * series.size // size]
    if np.ptp(values) == 0:
        values[0] = series[np.argmax(series != values[0])]
    return np.random.default_rng(seed).permutation(values)


@dataclass(frozen=True, eq=False)
class Isolation:
    """The nodes that are to have no edges."""

    #: One row for each table of the resample, and one column for each node.
    flags: Array

    @property
    def _everywhere(self) -> Array:
        return np.asarray(self.flags.all(axis=0))

    def solve(self, problem: Any, options: dict[str, Any]) -> Result:
        """Solve without the nodes' edges. If the model needs them, delete them afterwards."""
        everywhere = self._everywhere
        if everywhere.any() and hasattr(problem, "subject_to"):
            mask = ForbiddenEdges(everywhere[:, None] | everywhere)
            with suppress(InfeasibleError, InputError, UnboundedError, UnsupportedError):
                return self._without_edges(problem.subject_to(mask).solve(**options))
        result = problem if isinstance(problem, Result) else problem.solve(**options)
        return self._without_edges(result)

    def _without_edges(self, result: Result) -> Result:
        graphs = result.graphs
        is_per_table = len(graphs) == len(self.flags) and "states" not in result.variables
        by_graph = self.flags if is_per_table else [self._everywhere] * len(graphs)
        graphs = [*map(_isolated, graphs, by_graph)]
        if len(graphs) == 1 and result.graphs[0] is result:
            return graphs[0]
        return result.with_graphs(dict(zip(result.keys, graphs, strict=True)))


def _isolated(graph: Result, flags: Array) -> Result:
    if len(graph.nodes) != flags.size:  # a factor of a product graph, which has other nodes
        return graph
    keep = sparse.diags_array(1.0 - flags)
    adjacency = sparse.csr_array(keep @ graph.adjacency @ keep)
    adjacency.eliminate_zeros()
    adjacency.sort_indices()
    return replace(graph, _adjacency=adjacency)
