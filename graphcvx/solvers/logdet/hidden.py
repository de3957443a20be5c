"""Hidden nodes: a sparse fit to what they leave of the covariance, in turn with their closed form.

Given S, the best R comes from the eigenvalues above 1 of C - diag(costs) against inverse(S). It
adds some H to the covariance, and S is optimal if it is the fit, without hidden nodes, to C - H.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...algebra.program import Program, Term
from ...algebra.space import Point, Space
from ...algebra.spectral import LogDetLoss, SemidefiniteTrace, log_determinant
from ...algebra.views import Combination, Matrix, Symmetric, View
from ...arrays import Array
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget
from ..base import Refusal, Solution, Unbounded
from ..certificate import assess
from . import program as structure
from .column_sweep import LAST_DUAL, ColumnSweep
from .newton import Newton

_MOST_ROUNDS, _SPARSE = 200, Matrix(0, "free")


class HiddenNodes:
    """For one likelihood with hidden nodes, and whatever else Newton's method takes."""

    name = "hidden_nodes"

    def is_relevant(self, program: Program) -> bool:
        return bool(_traces(program))

    def refusals(self, program: Program) -> list[Refusal]:
        traces, losses = _traces(program), structure.likelihoods(program)
        view = losses[0].view if len(losses) == len(traces) == 1 else None
        if not (
            isinstance(view, Combination) and view.parts == ((1, _SPARSE), (-1, traces[0].view))
        ):
            return [Refusal("it takes exactly one likelihood with hidden nodes")]
        visible = _visible(program, losses[0].function.covariance)  # type: ignore[attr-defined]
        return Newton().refusals(visible) or structure.size_refusals(program, 50)

    def describe(self, program: Program) -> str:
        return f"{self.name} (sparse fits, in turn with the hidden nodes' closed form)"

    def solve(self, program: Program, budget: Budget, start: Mapping[View, Any]) -> Solution | None:
        (loss,), (trace,) = structure.likelihoods(program), _traces(program)
        C: Array = loss.function.covariance  # type: ignore[attr-defined]
        costs = trace.function.costs * trace.weight / loss.weight  # type: ignore[attr-defined]
        net, unit = C - np.diag(costs), np.sqrt(np.outer(np.diag(C), np.diag(C)))
        # Against a multiple of the costs, the first H only caps the eigenvalues of C.
        H = _best_hidden(net, np.diag(costs * np.median(np.diag(C) / costs)))[0]
        inner = Newton() if ColumnSweep().refusals(_visible(program, C)) else ColumnSweep()
        kept: dict[Any, Any] = {}
        error, anderson, found = 1.0, Anderson(C.size, lambda point: -error), None
        for done in range(1, _MOST_ROUNDS + 1):
            share = Budget(max(3e-3 * error, budget.tol / 30), time_limit=budget.seconds_left)
            try:
                fit = inner.solve(_visible(program, C - H), share, kept)
            except Unbounded:  # at this H, which proves nothing about the whole program
                break
            if fit is None:
                break
            W = np.linalg.inv(_SPARSE.apply(fit.point))
            if log_determinant(W) == -np.inf:
                break
            best, R = _best_hidden(net, W)
            roots, found = np.sqrt(np.diag(W)), (fit.point, R)
            error = max(float(np.abs((best - H) / roots / roots[:, None]).max()), fit.gap)
            budget.record(self.name, done, error)
            is_solved, is_stalled = max(error, share.tol) <= budget.tol, fit.gap > share.tol
            if is_solved or is_stalled or budget.iterations_left(done) <= 0:
                break
            step = anderson.next_input((H / unit).ravel(), (best / unit).ravel())
            step = step.reshape(C.shape) * unit - H
            # While W - step is definite, it proves that the next fit has an optimum.
            for _ in range(50):
                if log_determinant(0.7 * W - step) > -np.inf:
                    break
                step /= 2
            H, kept = H + step, dict(fit.multipliers)
            if LAST_DUAL in kept:
                kept[LAST_DUAL] = kept[LAST_DUAL] - step
        if found is None:
            return None
        (sparse, R), block = found, trace.view.block  # type: ignore[attr-defined]
        space = Space(sparse.space.supports, program.space.others)
        point = Point(space, {**sparse.values, block: R.ravel()})
        assessment, is_over = assess(program, point), budget.iterations_left(done) <= 0
        gap = max(error, assessment.violation)
        return Solution(point, assessment.objective, gap, self.name, cut_short=is_over)


def _traces(program: Program) -> list[Term]:
    terms = (term for term in program.terms if isinstance(term.function, SemidefiniteTrace))
    return [term for term in terms if isinstance(term.view, Symmetric)]


def _visible(program: Program, covariance: Array) -> Program:
    """Return the program without its hidden nodes, on another covariance."""
    terms = [
        replace(t, function=LogDetLoss(covariance), view=_SPARSE)
        if isinstance(t.function, LogDetLoss)
        else t
        for t in program.terms
        if not isinstance(t.function, SemidefiniteTrace)
    ]
    return replace(program, terms=tuple(terms))


def _best_hidden(net: Array, W: Array) -> tuple[Array, Array]:
    """Return what the hidden nodes add to the covariance W, and take from its inverse."""
    from scipy.linalg import eigh

    values, vectors = eigh(net, W, subset_by_value=(1, np.inf), check_finite=False)
    added, taken = W @ vectors * np.sqrt(values - 1), vectors * np.sqrt(1 - 1 / values)
    return added @ added.T, taken @ taken.T
