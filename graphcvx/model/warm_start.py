"""From an earlier ``Result`` to a solver's starting point."""

from __future__ import annotations

import numpy as np

from ..algebra.support import Array
from ..algebra.views import Degrees, View
from ..errors import InputError
from .lowering import Lowering
from .result import Result


def starting_multipliers(result: Result | None, lowering: Lowering) -> dict[View, Array]:
    """Match an earlier result's multipliers to the nodes; a new node gets the median."""
    if result is None:
        return {}
    if not isinstance(result, Result):
        raise InputError(f"warm_start must be a Result, not {type(result).__name__}.")
    start, labels = dict(result._multipliers), lowering.nodes.labels
    if Degrees() in start and list(labels) != result.nodes:
        prices, median = (
            dict(zip(result.nodes, start[Degrees()], strict=True)),
            np.median(start[Degrees()]),
        )
        start[Degrees()] = np.array([prices.get(label, median) for label in labels])
    return start
