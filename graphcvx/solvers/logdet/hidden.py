"""The latent-variable graphical lasso (Chandrasekaran, Parrilo and Willsky, 2012), by alternation.

The precision is S - R, with S sparse and R of low rank. Given S, the best R comes from the
generalised eigenvalues above 1 of C - diag(costs) against inverse(S). It adds some H to the
covariance, and S is optimal if it is the fit, without hidden nodes, to C - H. So the solver seeks
a fixed point in H, with Anderson acceleration.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...algebra.program import Program
from ...algebra.space import Point, Space
from ...algebra.spectral import LogDetLoss, SemidefiniteTrace, log_determinant
from ...algebra.views import Matrix
from ...arrays import Array
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget
from ..base import COLD, Need, Solution, Solver, Unbounded, WarmStart
from ..certificate import Certificate, assess
from ..structure import Kind, Structure
from .column_sweep import ColumnSweep
from .newton import Newton
from .program import dense_matrices

_MAX_ROUNDS = 200  # a safe cap, after which ADMM takes over
_SPARSE = Matrix(0, "free")


class HiddenNodes(Solver):
    """For one likelihood with hidden nodes, and whatever else Newton's method takes."""

    name, method = "hidden_nodes", "sparse fits, in turn with the hidden nodes' closed form"
    takes = Newton.takes - {Kind.DIAGONAL_COST} | {Kind.HIDDEN_NODES, Kind.MATRIX}
    needs = Kind.HIDDEN_NODES
    certificate = Certificate.KKT_RESIDUAL

    def limits(self, structure: Structure) -> Iterator[str]:
        traces, losses = structure[Kind.HIDDEN_NODES], structure[Kind.LIKELIHOOD]
        difference = (1, _SPARSE), (-1, traces[0].view)
        if len(traces) > 1 or [getattr(t.view, "parts", None) for t in losses] != [difference]:
            yield "it takes exactly one likelihood with hidden nodes"
        visible = Structure(_visible(structure.program, losses[0].function.covariance))
        yield from (refusal.text for refusal in Newton().refusals(visible) if not refusal.too_large)

    def memory(self, structure: Structure) -> Need:
        return dense_matrices(structure, 50)

    def solve(self, program: Program, budget: Budget, start: WarmStart) -> Solution | None:
        structure = Structure(program)
        (loss,), (trace,) = structure[Kind.LIKELIHOOD], structure[Kind.HIDDEN_NODES]
        C: Array = loss.function.covariance
        costs = trace.function.costs * trace.weight / loss.weight
        penalised, unit = C - np.diag(costs), np.sqrt(np.outer(np.diag(C), np.diag(C)))
        # Against a multiple of the costs, the first H only caps the eigenvalues of C.
        H = _best_hidden(penalised, np.diag(costs * np.median(np.diag(C) / costs)))[0]
        inner = (
            Newton() if ColumnSweep().refusals(Structure(_visible(program, C))) else ColumnSweep()
        )
        restart = COLD
        error, anderson, found = 1.0, Anderson(C.size, lambda point: -error), None
        for done in range(1, _MAX_ROUNDS + 1):
            inner_budget = Budget(
                max(3e-3 * error, budget.tol / 30), time_limit=budget.seconds_left
            )
            try:
                fit = inner.solve(_visible(program, C - H), inner_budget, restart)
            except Unbounded:  # at this H, which proves nothing about the whole program
                break
            if fit is None:
                break
            W = np.linalg.inv(_SPARSE.apply(fit.point))
            if log_determinant(W) == -np.inf:
                break
            best, R = _best_hidden(penalised, W)
            roots, found = np.sqrt(np.diag(W)), (fit.point, R)
            error = max(float(np.abs((best - H) / roots / roots[:, None]).max()), fit.gap)
            budget.record(self.name, done, error)
            is_solved, is_stalled = (
                max(error, inner_budget.tol) <= budget.tol,
                fit.gap > inner_budget.tol,
            )
            if is_solved or is_stalled or budget.iterations_left(done) <= 0:
                break
            step = anderson.next_input((H / unit).ravel(), (best / unit).ravel())
            step = step.reshape(C.shape) * unit - H
            # While W - step is definite, it proves that the next fit has an optimum.
            for _ in range(50):
                if log_determinant(0.7 * W - step) > -np.inf:
                    break
                step /= 2
            H, restart = H + step, fit.restart
            if (dual := restart.states.get(ColumnSweep.name)) is not None:
                restart = replace(restart, states={ColumnSweep.name: dual - step})
        if found is None:
            return None
        (sparse, R), block = found, trace.view.block
        space = Space(sparse.space.supports, program.space.others)
        point = Point(space, {**sparse.values, block: R.ravel()})
        assessment, is_over = assess(program, point), budget.iterations_left(done) <= 0
        gap = max(error, assessment.violation)
        return Solution(point, assessment.objective, gap, self.name, cut_short=is_over)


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


def _best_hidden(penalised: Array, W: Array) -> tuple[Array, Array]:
    """Return what the hidden nodes add to the covariance W, and take from its inverse."""
    from scipy.linalg import eigh

    values, vectors = eigh(penalised, W, subset_by_value=(1, np.inf), check_finite=False)
    added, taken = W @ vectors * np.sqrt(values - 1), vectors * np.sqrt(1 - 1 / values)
    return added @ added.T, taken @ taken.T
