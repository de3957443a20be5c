"""The solver for programs that fall apart into one penalised regression per node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...algebra.directed_views import Coefficients
from ...algebra.losses import LogisticLoss, SquaredLoss
from ...algebra.pairdata import square_table
from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.space import DIAGONAL, REVERSED, WEIGHTS, Block, Point, Space
from ...algebra.support import Array, Support
from ...algebra.views import Entries, View
from ...threads import in_threads, slices
from ..base import Budget, Refusal, Solution
from ..certificate import assess

_ARCS = (Entries(Block(WEIGHTS)), Entries(Block(REVERSED)))


class NodeRegression:
    """For a squared or logistic loss per node, with weighted l1 penalties and masks."""

    name = "regression"

    def is_relevant(self, program: Program) -> bool:
        return any(isinstance(term.view, Coefficients) for term in program.terms)

    def refusals(self, program: Program) -> list[Refusal]:
        losses = [t for t in program.terms if isinstance(t.function, (SquaredLoss, LogisticLoss))]
        if len(losses) != 1:
            return [Refusal("it needs exactly one loss of regressions on the nodes")]
        others = [
            t
            for t in program.terms
            if t is not losses[0] and not (t.view in _ARCS and _is_l1(t.function))
        ]
        sources = [term.source for term in others] + [term.source for term in program.opaque]
        return [Refusal(f"{source} is not an l1 penalty") for source in sources]

    def describe(self, program: Program) -> str:
        return f"{self.name} (one sparse regression per node, by active sets)"

    def solve(self, program: Program, budget: Budget, start: Mapping[View, Array]) -> Solution:
        from .kernels import logistic, regress_columns

        term = next(term for term in program.terms if isinstance(term.view, Coefficients))
        loss, support, n = term.function, program.space.supports[0], program.space.n
        assert isinstance(loss, (SquaredLoss, LogisticLoss))
        # Row j holds the penalties, and then the coefficients, of node j's regression.
        forward, backward = (
            square_table(program.form(v).absolute * (1 / term.weight), support, np.inf)
            for v in _ARCS
        )
        penalty = np.where(np.tri(n, k=-1, dtype=bool), forward, backward)
        betas, steps = np.zeros((n, n)), int(min(budget.iterations_left(0), 200))
        np.fill_diagonal(penalty, 0.0)

        def fit(part: slice) -> None:
            if isinstance(loss, SquaredLoss):
                C, tables = loss.covariance, (penalty, penalty)
                regress_columns(
                    C, C, *tables, part.start, part.stop, budget.tol / 100, False, betas
                )
                return
            features = np.ascontiguousarray(2 * loss.spins.T)
            for j in range(part.start, part.stop):
                signs, features[j] = features[j] / 2, 2.0  # its own place holds the intercept
                logistic(features, signs, penalty[j], budget.tol / 2, steps, betas[j])
                features[j] = 2 * signs

        parts = slices(n, 64 if isinstance(loss, SquaredLoss) else 4)
        for done, _ in enumerate(in_threads(fit, parts if n > 16 else [slice(0, n)]), 1):
            if not budget.watch(self.name, done / len(parts)):
                break
        residual = _residual(loss.gradient(betas.T).T, betas, penalty, loss.gradient_unit())
        budget.record(self.name, 1, residual)
        point = _point(betas.T, program.space)
        solution = Solution(point, assess(program, point).objective, residual, self.name)
        return replace(solution, cut_short=budget.iterations_left(steps) <= 0)


def _is_l1(function: object) -> bool:
    others = ("linear", "quadratic", "centre", "log", "entropy", "lower", "upper")
    return isinstance(function, Separable) and not any(map(function.has, others))


def _residual(gradient: Array, betas: Array, penalty: Array, unit: Array | float) -> float:
    """Return the largest violation of the optimality conditions."""
    moved = np.abs(gradient + np.sign(betas) * np.where(betas != 0, penalty, 0.0))
    return float((np.where(betas != 0, moved, np.maximum(moved - penalty, 0.0)) / unit).max())


def _point(coefficients: Array, space: Space) -> Point:
    pairs = Support.of(space.n, *coefficients.nonzero())
    rows, cols = pairs.pairs
    values = {Block(WEIGHTS): coefficients[rows, cols], Block(REVERSED): coefficients[cols, rows]}
    if Block(DIAGONAL) in space.others:
        values[Block(DIAGONAL)] = np.diag(coefficients).copy()
    return Point(Space((pairs,), {**space.others, Block(REVERSED): len(pairs)}), values)
