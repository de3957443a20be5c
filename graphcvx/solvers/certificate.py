"""The check that every answer passes, whichever solver found it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..algebra.program import Program
from ..algebra.space import Point
from ..algebra.views import Degrees, Entries, Total

# A residual that the optimum drives to 0 is measured against this share of its uncancelled size.
CANCELLED_SHARE = 1e-3


@dataclass(frozen=True)
class Assessment:
    """The objective at a point, the size of its terms, and the worst relative violation."""

    objective: float = 0.0
    size: float = 0.0
    violation: float = 0.0

    def __add__(self, other: Assessment) -> Assessment:
        violation = float(np.max([self.violation, other.violation]))  # NaN must not vanish
        return Assessment(self.objective + other.objective, self.size + other.size, violation)

    def gap(self, lower_bound: float, doubt: float = 0.0, least_size: float = 0.0) -> float:
        """Return the larger of the relative duality gap and the violation.

        ``doubt`` is how far ``lower_bound`` may be off, if its multipliers are not quite feasible.
        """
        distance, size = abs(self.objective - lower_bound) + doubt, max(self.size, least_size)
        if not np.isfinite([distance, size, self.violation]).all() or (distance and not size):
            return np.inf
        return max(distance / size if distance else 0.0, self.violation)


def assess(program: Program, point: Point) -> Assessment:
    """Evaluate every term of ``program`` but the opaque ones at ``point``."""
    total = Assessment()
    jittered = cache(point.jittered)
    for term in program.merged:
        function, x = term.at(point.space).function, term.view.apply(point)
        typical, size = x, function.size(x)
        if not isinstance(term.view, (Entries, Degrees, Total)):
            typical = term.view.apply(jittered())
            size = max(size, CANCELLED_SHARE * function.size(typical))
        value = term.weight * function.value(x)
        total += Assessment(value, term.weight * size, function.violation(x, typical))
    return total
