"""The exact k nearest neighbours."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..runtime.threads import unwatched
from .distances import Distances
from .points import Points


def nearest_neighbours(points: Points, k: int) -> tuple[Array, Array]:
    """Return each point's ``k`` nearest others, and their squared distances, in ascending order.

    With gaps there may be fewer, and rows are then padded with -1 and infinity.
    """
    finder = Distances(points, "exact").finder
    others, distances = finder.nearest(k, unwatched)
    if finder.twins.any:
        others = finder.twins.first_members(others, k)
        rows, ranks = np.nonzero(others >= 0)
        distances = np.full(others.shape, np.inf)
        distances[rows, ranks] = points.distances(rows, others[rows, ranks])
    return others, distances
