"""From atoms to a program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import is_
from typing import Any

import numpy as np

from ..algebra.program import OpaqueTerm, Program, Term
from ..algebra.space import Space
from ..algebra.support import Support
from ..arrays import Array
from ..atoms.arcs import coupling_terms
from ..atoms.base import (
    AdaptiveConstraint,
    Constraint,
    Deferred,
    GraphAtom,
    Sum,
    Summand,
    Terms,
    allowed_by,
    picked_by,
)
from ..atoms.graph import GraphSpace
from ..atoms.sets import AdjacencySet, GraphSet
from ..data.labels import Nodes, PerNode, Role, named
from ..data.signals import Signals
from ..errors import InputError, UnsupportedError
from ..solvers.base import Finding, Infeasible
from .user_terms import terms_of


@dataclass(frozen=True)
class Statement:
    """The atoms about one graph."""

    objective: Sum
    constraints: tuple[Constraint, ...]
    given_nodes: Nodes | None = None

    @property
    def graph_set(self) -> GraphSet:
        return next(
            (atom for atom in self.constraints if isinstance(atom, GraphSet)), AdjacencySet()
        )

    @property
    def restrictions(self) -> list[Constraint]:
        """The set, then the other constraints."""
        return [self.graph_set, *(a for a in self.constraints if not isinstance(a, GraphSet))]

    @property
    def atoms(self) -> list[GraphAtom]:
        return [*(summand.atom for summand in self.objective.summands), *self.restrictions]

    def graph(self, nodes: Nodes, index: int) -> GraphSpace:
        """Return the unknown graph, as the set and the masks fix it."""
        return self.graph_set.space(nodes, self.atoms, index)

    def nodes(self) -> Nodes:
        arguments = [argument for atom in self.atoms for argument in atom.settings(PerNode)]
        given = self.given_nodes
        if given is None:
            nodes = Nodes.among(arguments)
        elif isinstance(given.labels, range) and any(
            a.labels and len(a) == len(given) for a in arguments
        ):
            nodes = Nodes.among(arguments)  # a count agrees with any labels
        else:
            data = [a.labels for a in arguments if a.role == Role.DATA and a.labels is not None]
            nodes = Nodes(given.labels, data[0] if data else None)
        if len(nodes) < 2:
            raise InputError(f"A graph needs at least 2 nodes, and this problem has {len(nodes)}.")
        return nodes


@dataclass(frozen=True, eq=False)
class Piece:
    """One atom of one graph (or a coupling, of none), with its terms."""

    summand: Summand
    graph: int | None
    is_constraint: bool
    terms: Terms
    #: For an atom with a deferred setting, the graph before it added blocks, to lower it again.
    before: GraphSpace | None = None
    _last: list[Any] = field(default_factory=list)

    @cached_property
    def source(self) -> str:
        return repr(self.summand.atom)

    @cached_property
    def deferred(self) -> list[Deferred]:
        coefficient = self.summand.deferred
        return [*([coefficient] if coefficient else []), *self.summand.atom.settings(Deferred)]

    def _lowered_at(self, graph: GraphSpace, values: Mapping[Deferred, float]) -> Terms:
        """Lower again, unless the settings are those of the last time."""
        settings = [values.get(deferred) for deferred in self.summand.atom.settings(Deferred)]
        if not (self._last and all(map(is_, settings, self._last[0]))):
            self._last[:] = settings, terms_of(self.summand.atom.with_values(values), graph.copy())
        return self._last[1]

    def weighted_terms(self, values: Mapping[Deferred, float]) -> Iterator[Term | OpaqueTerm]:
        terms = self.terms
        if self.before is not None:
            terms = self._lowered_at(self.before, values)
        weight = self.summand.weight * (
            values[self.summand.deferred] if self.summand.deferred else 1
        )
        for term in terms if weight else ():
            if isinstance(term, OpaqueTerm):
                yield OpaqueTerm(term.build, weight * term.weight, self.source, self.is_constraint)
            else:
                yield Term(term.function, term.view, weight * term.weight, self.source)


class Lowering:
    """The graphs of a problem and their terms. It allocates nothing of size n squared."""

    def __init__(self, statements: Sequence[Statement], coupling: Sum) -> None:
        self.statements, self.coupling = statements, coupling
        self.graphs: list[GraphSpace] = []
        self.pieces: list[Piece] = []
        for index, (statement, nodes) in enumerate(
            zip(statements, _common(statements), strict=True)
        ):
            graph = statement.graph(nodes, index)
            self.graphs.append(graph)
            self.pieces += [_piece(s, graph, False) for s in statement.objective.summands]
            self.pieces += [_piece(Summand(atom), graph, True) for atom in statement.restrictions]
        for summand in coupling.summands:
            terms = coupling_terms(summand.atom, self.graphs, self.coupling_units)
            self.pieces.append(Piece(summand, None, False, terms))
        blocks = {block: size for graph in self.graphs for block, size in graph.blocks.items()}
        self.space = Space(tuple(graph.pairs for graph in self.graphs), blocks)

    @property
    def nodes(self) -> Nodes:
        return self.graphs[0].nodes

    @cached_property
    def coupling_units(self) -> Array | None:
        """The data's deviation, or each node's, if every graph asks for standardized couplings."""
        logarithms = []
        for statement, graph in zip(self.statements, self.graphs, strict=True):
            units = next((a._coupling_units for a in statement.atoms if a._coupling_units), None)
            if units is None:
                return None
            sizes = _spread(units) if isinstance(units, Signals) else graph.nodes.align(units)
            logarithms.append(np.log(sizes))
        if len({np.ndim(x) for x in logarithms}) > 1:
            return None
        return np.exp(np.mean(logarithms, axis=0))

    @property
    def placeholders(self) -> dict[Deferred, float]:
        """A value of 1 for each deferred number, which is enough to show the structure."""
        return {deferred: 1.0 for piece in self.pieces for deferred in piece.deferred}

    def program(self, values: Mapping[Deferred, float], without: Sequence[Piece] = ()) -> Program:
        """Return the program at these values of the deferred numbers."""
        pieces = [piece for piece in self.pieces if piece not in without]
        space = self.space if not without else replace(self.space, supports=self._supports(pieces))
        for piece in pieces:
            graph = None if piece.graph is None else self.graphs[piece.graph]
            if piece.is_constraint and graph is not None and not graph.directed:
                needed = piece.summand.atom.required_pairs(graph.nodes)
                if len(lost := needed & ~space.supports[graph.index]):
                    text = "the edge between {} and {} is both required and ruled out"
                    raise Infeasible(Finding(text, tuple(e[0] for e in lost.pairs), piece.graph))
        terms = [term for piece in pieces for term in piece.weighted_terms(values)]
        opaque = tuple(term for term in terms if isinstance(term, OpaqueTerm))
        rest = Program(space, tuple(term for term in terms if isinstance(term, Term)), opaque)
        adapted = [
            replace(term, source=piece.source)
            for piece in pieces
            if isinstance(piece.summand.atom, AdaptiveConstraint) and piece.graph is not None
            for term in piece.summand.atom.terms_beside(rest, piece.graph)
        ]
        return replace(rest, terms=(*rest.terms, *adapted)) if adapted else rest

    def _supports(self, pieces: list[Piece]) -> tuple[Support, ...]:
        def support(graph: GraphSpace) -> Support:
            if graph.directed:
                return graph.pairs
            atoms = [piece.summand.atom for piece in pieces if piece.graph == graph.index]
            return picked_by(atoms, graph.nodes, allowed_by(atoms, graph.nodes))

        return tuple(map(support, self.graphs))


def _spread(signals: Signals) -> float:
    """Return the root of the variance among the nodes, in an average observation."""
    values = signals.dense()
    values = values[:, np.isfinite(values).any(axis=0)]
    return float(np.sqrt(np.nanvar(values, axis=0).mean())) or 1.0


def _piece(summand: Summand, graph: GraphSpace, is_constraint: bool) -> Piece:
    atom, before = summand.atom, None
    if deferred := atom.settings(Deferred):
        atom, before = atom.with_values(dict.fromkeys(deferred, 1.0)), graph.copy()
    try:
        terms = terms_of(atom, graph)
    except UnsupportedError:
        if summand.weight:
            raise
        terms = []  # a term that does nothing need not suit the set
    return Piece(summand, graph.index, is_constraint, terms, before)


def _common(statements: Sequence[Statement]) -> list[Nodes]:
    """Put every graph's nodes in the order of the first."""
    first, *others = (statement.nodes() for statement in statements)
    for nodes in others:
        if odd := [
            n for a, b in ((first, nodes), (nodes, first)) for n in a.labels if n not in b.index
        ]:
            raise InputError(f"Joint graphs need the same nodes, but only some have {named(odd)}.")
    return [first, *(Nodes(first.labels, nodes.data_order or nodes.labels) for nodes in others)]
