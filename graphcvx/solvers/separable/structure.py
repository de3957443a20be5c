"""The separable structure of a program, and the certificate that its dual gives."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...algebra.pairdata import extent
from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.space import Point, Space
from ...algebra.support import Array, Support
from ...algebra.views import Degrees, edges, total_weight
from ..base import Refusal, Solution
from ..certificate import assess


def refusals(program: Program) -> list[Refusal]:
    """Say what keeps ``program`` from being separable."""
    if len(program.space.supports) > 1:
        return [Refusal("it solves one graph at a time")]
    reasons = [f"{term.source} is CVXPY code" for term in program.opaque]
    views = (edges(), Degrees(), total_weight())
    for term in program.terms:
        if term.view not in views:
            reasons.append(f"{term.source} is not a term on single edges or single degrees")
        elif not isinstance(term.function, Separable):
            reasons.append(f"{term.source} has a function that the compiled kernels cannot call")
    if not reasons and len(program.merged) > len({term.view for term in program.merged}):
        reasons.append("it has absolute values about two different centres")
    return [Refusal(reason) for reason in dict.fromkeys(reasons)]


@dataclass(frozen=True)
class SeparableProgram:
    """Minimise edge(w) + degree(d) + total(sum of d).

    Its dual has a price for each degree and a last one for the total. At given prices, pair
    (i, j) earns ``credit[i] + credit[j]`` per unit of weight, and the pairs decouple.
    """

    program: Program
    support: Support
    edge: Separable
    degree: Separable
    total: Separable

    @classmethod
    def of(cls, program: Program) -> SeparableProgram:
        forms = map(program.form, (edges(), Degrees(), total_weight()))
        return cls(program, program.space.supports[0], *forms)

    @property
    def has_total(self) -> bool:
        return any(term.view == total_weight() for term in self.program.merged)

    @property
    def is_strictly_convex(self) -> bool:
        return extent(self.edge.quadratic + self.edge.entropy)[0] > 0

    @staticmethod
    def credit(prices: Array) -> Array:
        return prices[:-1] + prices[-1]

    @staticmethod
    def surplus(pairs: Support, edge: Separable, prices: Array) -> Array:
        """Return what each pair earns over its linear cost, computed as the sweeps do."""
        first, second = (prices[ends] for ends in pairs.pairs)
        larger, smaller = np.maximum(first, second), np.minimum(first, second)
        return (larger - edge.linear) + (smaller + 2 * prices[-1])

    def dual_value(self, pairs: Support, edge: Separable, prices: Array) -> float:
        """Return a lower bound on the optimum, provided that no pair left out would enter."""
        nodes = (
            _with_finite_dual(self.degree, prices[:-1]),
            _with_finite_dual(self.total, prices[-1:]),
        )
        prices = np.concatenate([price for _, price in nodes])
        of_edges = replace(edge, linear=0.0).least_value(self.surplus(pairs, edge, prices))
        return of_edges + sum(form.least_value(-price) for form, price in nodes)

    def solution(
        self, pairs: Support, weights: Array, prices: Array, lower_bound: float, solver: str
    ) -> Solution:
        """Certify ``weights``, and keep only the pairs that are edges."""
        is_edge = weights != 0
        point = Point(Space((pairs.subset(is_edge),)), {edges().block: weights[is_edge]})
        assessment = assess(self.program, point)
        multipliers = {Degrees(): prices[:-1], total_weight(): prices[-1:]}
        return Solution(
            point, assessment.objective, assessment.gap(lower_bound), solver, multipliers
        )


def _with_finite_dual(form: Separable, prices: Array) -> tuple[Separable, Array]:
    """Undo the round-off that would let a sum of weights run off to either infinity."""
    runs_away = np.isinf(form.upper) & (form.quadratic + form.entropy == 0)
    least = np.where(runs_away, -(form.linear + form.absolute), -np.inf)
    return replace(form, lower=np.maximum(form.lower, 0.0)), np.maximum(prices, least)
