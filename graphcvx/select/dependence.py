"""What the memory and the tails of a table's rows cost, for any recipe."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..data.numbers import densified
from ..data.preparation.effective_rows import Rows, between_nodes, standardized
from ..data.signals import read_signals

_MOST_NODES = 200  # their 20,000 pairs settle an average


class Dependence(NamedTuple):
    """The factors by which an average correlation is noisier than on independent Gaussian rows."""

    of_memory: float
    in_all: float


def dependence(tables: list[Any], nodes: str) -> Dependence:
    """Return the means over the tables, in proportion to their rows."""
    factors, sizes = [], []
    for table in tables:
        values = read_signals(table, nodes).values
        rows = Rows(standardized(np.asarray(densified(_some_nodes(values), "X"), float))[0])
        memory, overlaps, effective = (
            np.mean(between_nodes(x)) for x in (rows.memory, rows.overlaps, rows.effective())
        )
        factors.append((memory, overlaps / effective if effective else 1.0))
        sizes.append(values.shape[1])
    return Dependence(*np.average(np.array(factors), axis=0, weights=sizes).tolist())


def _some_nodes(values: Any) -> Any:
    """Pick nodes evenly by the size of their values, which does not depend on their order."""
    if (n := values.shape[0]) <= _MOST_NODES:
        return values
    return values[np.argsort(abs(values).sum(axis=1), kind="stable")[:: -(-n // _MOST_NODES)]]
