"""Objectives and constraints that the user writes in CVXPY."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Self

from ..algebra.program import OpaqueTerm
from ..algebra.space import Point
from ..errors import InputError
from .base import Constraint, Objective, Terms
from .graph import GraphSpace


class Custom(Objective, Constraint):
    """An objective or constraints written in CVXPY. It takes the conic route.

    ``f(g)`` receives a ``GraphExpressions``. In an objective it returns a convex scalar
    expression; among the constraints, one constraint or a list of them.

    Examples
    --------
    >>> heavy_first_edge = Custom(lambda g: g.adjacency[0, 1] >= 0.2)
    """

    formula = "CVXPY code"

    def __init__(self, f: Callable[[GraphExpressions], Any]) -> None:
        if not callable(f):
            raise InputError("Custom takes a function of the graph, such as lambda g: ...")
        self.f = f

    def terms(self, graph: GraphSpace) -> Terms:
        return [OpaqueTerm(lambda point, extras: self.f(GraphExpressions(graph, point, extras)))]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the function by value, as it is usually a lambda."""
        import cloudpickle

        return {**vars(self), "f": cloudpickle.dumps(self.f)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, f=pickle.loads(state["f"]))

    def __copy__(self) -> Self:
        """Keep the function itself, which may hold things that do not pickle."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate


class GraphExpressions:
    """The unknown graph as CVXPY expressions, in the units of the problem."""

    def __init__(self, graph: GraphSpace, point: Point, extras: dict[tuple[int, str], Any]) -> None:
        self._graph, self._point, self._extras = graph, point, extras

    @cached_property
    def adjacency(self) -> Any:
        """W."""
        return self._graph.adjacency.apply(self._point)

    @cached_property
    def laplacian(self) -> Any:
        """diag(d) - W."""
        return self._graph.laplacian.apply(self._point)

    @cached_property
    def shift(self) -> Any:
        """The matrix S of the problem's set."""
        return self._graph.shift.apply(self._point)

    @cached_property
    def precision(self) -> Any:
        """The precision matrix of a ``PrecisionSet`` or a ``LaplacianSet``."""
        return self._graph.precision("g.precision").apply(self._point)

    @cached_property
    def degrees(self) -> Any:
        """Each node's summed weights."""
        return self._graph.degrees.apply(self._point)

    @property
    def weights(self) -> Any:
        """One weight per allowed pair, in the order of ``pairs``."""
        return self._graph.edges.apply(self._point)

    @property
    def pairs(self) -> tuple[Any, Any]:
        """The positions i < j of the two ends of each allowed pair."""
        rows, cols = self._graph.support.pairs
        return rows.copy(), cols.copy()

    @property
    def nodes(self) -> list[Hashable]:
        """The labels, in the order of the rows: ``g.nodes.index("a")`` is a position."""
        return list(self._graph.nodes.labels)

    def variable(self, name: str, shape: Any = (), **attributes: Any) -> Any:
        """Return an extra ``cvxpy.Variable``, shared by name among this graph's ``Custom`` atoms.

        Its value comes back as ``result.variables[name]``.
        """
        import cvxpy as cp

        wanted = cp.Variable(shape, name=name, **attributes)
        shared = self._extras.setdefault((self._graph.index, name), wanted)
        if (shape != () and shared.shape != wanted.shape) or (
            attributes and repr(shared.attributes) != repr(wanted.attributes)
        ):
            raise InputError(
                f"Variable {name!r} is declared twice, with different shapes or attributes. "
                "Declare it the same way in every Custom atom."
            )
        return shared
