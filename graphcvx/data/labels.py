"""Node labels, and the alignment of arguments to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..errors import InputError

Labels = Sequence[Hashable]


def named(labels: Iterable[Any], most: int = 5) -> str:
    """List a few labels for a message."""
    labels = list(labels)
    shown = ", ".join(map(repr, labels[:most]))
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def unique_labels(labels: Any, what: str) -> list[Hashable]:
    """Return the labels as plain Python values, refusing repeats."""
    labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise InputError(f"{what} has duplicate labels: {named(repeated)}. Name each node once.")
    return labels


def pandas_index(labels: Any) -> Any:
    """Return an index in which a tuple stays one label."""
    import pandas as pd

    return pd.Index(labels, tupleize_cols=False)


def _is_numbering(labels: Labels) -> bool:
    """Tell whether the labels are 0..n-1 in some order; quickly, if it is their own."""
    numbered = list(range(len(labels)))
    return labels == numbered or set(labels) == set(numbered)


class Role(IntEnum):
    """An argument's priority in naming and ordering the nodes. The lowest comes first."""

    DATA = 0  # signals and their statistics
    SETTING = 1  # masks, bounds and weights
    GRAPH = 2  # a NetworkX graph, which may leave nodes out
    PAIRS = 3  # pairs of labels, which cannot tell how many nodes there are


@dataclass(frozen=True, eq=False)
class PerNode:
    """An argument whose first axis, or both axes if ``square``, runs over nodes."""

    values: Any
    labels: Labels | None
    name: str
    role: Role = Role.SETTING
    square: bool = False

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __repr__(self) -> str:
        return f"{self.name}: {'x'.join(map(str, self.values.shape))}"

    def label(self, position: Any) -> Hashable:
        return int(position) if self.labels is None else self.labels[position]


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of a problem, in order. Unlabelled arguments follow ``data_order``, if set."""

    labels: Labels
    data_order: Labels | None = None

    @classmethod
    def given(cls, nodes: Any) -> Nodes:
        """Read a count or a list of labels."""
        if isinstance(nodes, Integral):
            return cls(range(int(nodes)))
        if isinstance(nodes, str) or not isinstance(nodes, Iterable):
            raise InputError(f"nodes must be a count or a list of labels, not {nodes!r}.")
        return cls(unique_labels(nodes, "nodes"))

    @classmethod
    def among(cls, arguments: Iterable[PerNode]) -> Nodes:
        """Take the nodes from the data if there is any, else from another argument."""
        able = [argument for argument in arguments if argument.role < Role.PAIRS]
        if not able:
            raise InputError(
                "No atom says what the nodes are. Pass Problem(..., nodes=) a count or labels."
            )
        source = min(able, key=lambda a: (a.role > Role.DATA, a.labels is None, -len(a)))
        labels = source.labels
        if all(argument.role == Role.GRAPH for argument in able):
            labels = list(dict.fromkeys(label for graph in able for label in graph.labels or ()))
        numbered = range(len(source if labels is None else labels))
        # The order in which a NetworkX graph met nodes 0..n-1 is an accident.
        if labels is None or (source.role > Role.DATA and _is_numbering(labels)):
            return cls(numbered)
        return cls(labels)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def index(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def align(self, argument: Any) -> Any:
        """Return an argument's values in the order of these nodes; scalars pass through."""
        if not isinstance(argument, PerNode):
            return argument
        values, places = argument.values, self._places(argument)
        if places is None:
            return values
        if argument.square and sparse.issparse(values):
            entries = values.tocoo()
            moved = (entries.data, (places[entries.row], places[entries.col]))
            return sparse.csr_array(moved, shape=(len(self), len(self)))
        order = np.argsort(places)
        return values[np.ix_(order, order)] if argument.square else values[order]

    def pick(self, argument: PerNode) -> Any:
        """Align the rows of an argument that may have labels beyond these nodes."""
        wanted = [k for k, label in enumerate(argument.labels or ()) if label in self.index]
        if argument.labels is None or not wanted:
            return self.align(argument)
        labels = [argument.labels[k] for k in wanted]
        return self.align(replace(argument, values=argument.values[wanted], labels=labels))

    def _places(self, argument: PerNode) -> Array | None:
        """Return where each of the argument's nodes belongs, or None if all are in place."""
        labels = argument.labels
        if labels is None and len(argument) == len(self):
            labels = self.data_order
        if labels is self.labels or (labels is None and len(argument) == len(self)):
            return None
        if isinstance(self.labels, range) and labels == list(self.labels):
            return None
        unknown = [label for label in labels or () if label not in self.index]
        default_numbering = argument.role < Role.PAIRS and labels == list(range(len(argument)))
        if labels is None or (len(unknown) == len(labels) and default_numbering):
            if len(argument) != len(self):
                raise InputError(
                    f"{argument.name} covers {len(argument):,} nodes, but the problem has "
                    f"{len(self):,}."
                )
            return None
        if unknown:
            raise InputError(
                f"{argument.name} has labels that are not nodes: {named(unknown)}. "
                f"The nodes are {named(self.labels, 3)}."
            )
        if len(labels) < len(self) and argument.role < Role.GRAPH:
            present = set(labels)
            missing = [label for label in self.labels if label not in present]
            raise InputError(f"{argument.name} has no entry for the nodes {named(missing)}.")
        places = np.array([self.index[label] for label in labels], dtype=int)
        return None if np.array_equal(places, np.arange(len(self))) else places
