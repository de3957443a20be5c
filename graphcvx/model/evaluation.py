"""The value of an objective at a given graph."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.separable import Separable
from ..algebra.space import DIAGONAL, Block
from ..algebra.support import Support
from ..algebra.template_views import SpectrumResidual, TemplateResidual
from ..algebra.views import edges
from ..atoms.base import Additive, Objective, Sum
from ..atoms.sets import AdjacencySet, GraphSet
from ..data.graphs import read_graph, symmetrized
from ..data.labels import Nodes, PerNode
from ..errors import UnsupportedError
from .lowering import Lowering, Statement


class _AnySigns(AdjacencySet):
    _signed = True

    def __repr__(self) -> str:
        return "this graph"


def value_at(objective: Additive, graph: Any, within: GraphSet | None) -> float:
    """Evaluate ``objective`` at an adjacency, or at a shift whose diagonal is free."""
    if not all(isinstance(s.atom, Objective) and not s.deferred for s in objective.summands):
        raise UnsupportedError(f"{objective!r} has no value at a single graph before it is solved.")
    matrix = symmetrized(read_graph(graph))
    if within is None:
        within = _AnySigns() if matrix.values.min() < 0 else AdjacencySet()
    elif within.has_free_diagonal and getattr(graph, "precision", None) is not None:
        matrix = replace(matrix, values=graph.precision)
    arguments = [a for s in objective.summands for a in s.atom.settings(PerNode)]
    nodes = Nodes.among([*arguments, matrix])
    lowering = Lowering([Statement(Sum(objective.summands), (within,), nodes)], Sum())
    program = lowering.program({}, without=[p for p in lowering.pieces if p.is_constraint])
    if program.opaque or (lowering.reader and lowering.reader.symbols.extras):
        raise UnsupportedError("This Custom atom has no value outside a solve.")

    values = nodes.align(matrix)
    support = program.space.supports[0]
    # A pair at 0 adds nothing to a Separable term, so a large sparse graph stays cheap.
    if all(isinstance(t.function, Separable) for t in program.terms if t.view == edges()):
        support = Support.of(len(nodes), *values.nonzero())
    weights = values[support.pairs] if len(support) else np.empty(0)
    blocks = {edges().block: weights}
    if within.has_free_diagonal:
        blocks = {edges().block: -weights, Block(DIAGONAL): values.diagonal()}
    point, total = replace(program.space, supports=(support,)).zeros().updated(blocks), 0.0
    for term in program.terms:
        if isinstance(view := term.view, (SpectrumResidual, TemplateResidual)):
            V = view.templates
            point = point.updated({view.eigenvalues: np.sum(V * (view.shift.apply(point) @ V), 0)})
        total += term.weight * term.at(point.space).function.value(view.apply(point))
    return float(total)
