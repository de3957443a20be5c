"""Chooses a tolerance a little above the smallest that any graph meets."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...algebra.functions import Ball, SumSquares
from ...model.search import Trials
from ...solvers import router


@dataclass(frozen=True, eq=False)
class NearSmallest:
    """``factor`` times the least residual of any graph that meets the other constraints."""

    factor: float

    def __str__(self) -> str:
        return f"{self.factor:g} times the smallest residual that any graph has"

    def first_guess(self, trials: Trials) -> float:
        return 1.0

    def choose(self, trials: Trials, guess: float) -> float:
        search = trials.search
        costs = [piece for piece in search.lowering.pieces if not piece.is_constraint]
        program = search.lowering.program(search.values, costs)
        terms = [
            replace(t, function=SumSquares()) if isinstance(t.function, Ball) else t
            for t in program.terms
        ]
        nearest = router.solve(
            replace(program, terms=tuple(terms)), search.solver, search.budget, {}
        )
        assert nearest is not None
        return self.factor * nearest.objective**0.5 + 1e-7

    def remark(self, trials: Trials, value: float) -> str | None:
        return None
