"""The variable: named blocks of numbers, for one graph or several."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .support import Support

WEIGHTS = "weights"
DIAGONAL = "diagonal"
#: The names of the blocks that hold the variables of a user's CVXPY code start with this.
EXTRA = "variable "


class Block(NamedTuple):
    """One vector of unknowns, belonging to one graph."""

    name: str
    graph: int = 0

    @property
    def is_extra(self) -> bool:
        return self.name.startswith(EXTRA)


@dataclass(frozen=True)
class Space:
    """Each graph's weights live on its support; ``others`` gives the sizes of further blocks."""

    supports: tuple[Support, ...]
    others: Mapping[Block, int] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return self.supports[0].n

    @property
    def sizes(self) -> dict[Block, int]:
        weights = {Block(WEIGHTS, g): len(support) for g, support in enumerate(self.supports)}
        return {**weights, **self.others}

    @cached_property
    def union(self) -> tuple[Support, list[Array]]:
        """The pairs that any graph allows, and where among them each graph's own are."""
        union = reduce(or_, self.supports)
        if all(len(support) == len(union) for support in self.supports):
            return union, [np.arange(len(union))] * len(self.supports)
        return union, [union.locate(support)[0] for support in self.supports]

    def zeros(self) -> Point:
        return Point(self, {block: np.zeros(size) for block, size in self.sizes.items()})


@dataclass(frozen=True)
class Point:
    """A value for every block: arrays, or CVXPY expressions."""

    space: Space
    values: Mapping[Block, Any]

    def __getitem__(self, block: Block) -> Any:
        return self.values[block]

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(x, np.ndarray) for x in self.values.values())

    def updated(self, values: Mapping[Block, Any]) -> Point:
        return replace(self, values={**self.values, **values})

    def on(self, space: Space) -> Point:
        """Return these values in another space on the same nodes, with 0 for what is new there."""
        moved = space.zeros()
        for block in moved.values.keys() & self.values.keys():
            if block.name == WEIGHTS:
                here, there = space.supports[block.graph].locate(self.space.supports[block.graph])
                moved[block][here] = self[block][there]
            elif moved[block].size == self[block].size:
                moved[block][:] = self[block]
        return moved

    def jittered(self) -> Point:
        """Perturb each entry at random, so that no view of the point is 0 merely by symmetry."""
        rng = np.random.default_rng(0)
        return self.updated({b: x * rng.uniform(0.5, 1.5, x.shape) for b, x in self.values.items()})
