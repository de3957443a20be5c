"""Chooses the weight of the squared norm in GL-SigRep and in graph regression."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..algebra.separable import Separable
from ..algebra.support import Support
from ..algebra.views import edges
from ..model.search import Trials
from ..neighbors.lowest import lowest_pairs
from ..solvers.base import Solution
from ..solvers.first_order.proximal_gradient import distances
from ..solvers.separable.candidates import candidates_for
from .degree import AlphaForDegree, distances_of

# The empirical factor in the rule of ``BetaForContrast``.
_CONTRAST = 0.35
# The median distance is estimated among this many nodes. Their 125,000 pairs are plenty.
_MOST_NODES_SAMPLED = 500
# ``BetaForPower`` gives up at a thousandth of its first guess.
_LOG_SEARCH_RANGE = np.log(1e3)


@dataclass(frozen=True)
class BetaForDegree(AlphaForDegree):
    """For a model whose distances have the factor ``alpha``, where the l2-degree model has 2."""

    alpha: float

    def first_guess(self, trials: Trials) -> float:
        return super().first_guess(trials) * self.alpha / 2


@dataclass(frozen=True)
class BetaForContrast(BetaForDegree):
    """Sparser where nearest neighbours stand out from other pairs, but with ``k`` as a floor.

    The rule is beta / alpha = 0.35 q**2 / median(z), q being the median z of nearest neighbours.
    On measured data they stand out so much that, without the floor, many nodes would be isolated.
    """

    def __str__(self) -> str:
        return f"the contrast among the distances, and a mean of {self.k:.2g} neighbours or more"

    def first_guess(self, trials: Trials) -> float:
        program = trials.program(1.0)
        table, allowed = distances_of(program, 0), program.space.supports[0]
        listed = candidates_for(allowed, Separable(linear=table), trials.budget).listed
        z = table.at(listed)
        nearest = lowest_pairs(listed, z, 1)[0][:, 0]
        if len(listed) < len(allowed):  # evenly by rank, which does not depend on the nodes' order
            some = np.argsort(nearest)[:: 1 + allowed.n // _MOST_NODES_SAMPLED]
            sample = Support.of(allowed.n, *some[np.array(np.triu_indices(some.size, 1))])
            z = table.at(sample & allowed)
        q = np.median(nearest[np.isfinite(nearest)]) if z.any() else 0.0
        if not q:
            return super().first_guess(trials)
        return float(self.alpha * _CONTRAST * q * (q / np.median(z[z > 0])))

    def choose(self, trials: Trials, guess: float) -> float:
        solution = trials.solve(guess)
        if solution is not None and self._counted_degree(trials, solution) >= 0.95 * self.k:
            return guess
        return super().choose(trials, max(guess, super().first_guess(trials)))

    def remark(self, trials: Trials, value: float) -> None:
        return None


@dataclass(frozen=True)
class BetaForPower(AlphaForDegree):
    """For a model whose first term is a function of the Laplacian, and has no distances."""

    #: High powers stay dense however small beta is, so the search stops at this logarithm.
    least: float = -np.inf

    def first_guess(self, trials: Trials) -> float:
        space = trials.program(1.0).space
        nearest = lowest_pairs(space.supports[0], distances(trials.terms(0)[0], space), 1)[0]
        trials.memory["slope"] = self._slope
        guess = float(np.median(nearest[np.isfinite(nearest)])) / 4
        trials.memory["least"] = np.log(guess) - _LOG_SEARCH_RANGE
        return guess

    def choose(self, trials: Trials, guess: float) -> float:
        return AlphaForDegree.choose(replace(self, least=trials.memory["least"]), trials, guess)

    def _next(
        self, tried: list[tuple[float, float]], target: float, densest: float, slope: float
    ) -> float | None:
        least, position = self.least, super()._next(tried, target, densest, slope)
        if position is None or position >= least:
            return position
        return least if tried[-1][0] > least + 1e-6 else None

    def _counted_degree(self, trials: Trials, solution: Solution) -> float:
        return 2 * np.count_nonzero(edges().apply(solution.point)) / solution.point.space.n
