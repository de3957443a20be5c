"""Runs Clarabel or SCS on a compiled cone program, and bounds its optimum from the multipliers.

The back ends are called directly, since CVXPY drops the iterate of a run that fails.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from ...arrays import Array
from ...errors import InputError
from ...runtime.budget import Budget
from ...runtime.threads import Pool
from ..base import Finding, Infeasible

_MAX_SCS_ITERATIONS = 50_000  # a safe cap
_MAX_CLARABEL_ITERATIONS = 200  # its own default
# Up to this size Clarabel is done in a fraction of a second, and needs no thread to obey Ctrl-C.
_BRIEF_NONZEROS = 10_000


@dataclass(frozen=True)
class Iterate:
    """A back end's primal, slack and dual vectors, and any verdict: infeasible or unbounded."""

    x: Array
    s: Array
    y: Array
    verdict: str
    iterations: int
    #: Whether the back end stopped short of the accuracy, so that asking for more is futile.
    exhausted: bool = False


class ConeProgram:
    """Minimise x'Px/2 + c'x + offset subject to Ax + s = b, with s in a cone.

    ``size`` is the expected size of the objective's terms.
    """

    def __init__(self, problem: cp.Problem, backend: str, size: float) -> None:
        self.problem, self.backend, self._size = problem, backend, size
        data, self._chain, self._inverse = problem.get_problem_data(
            backend.upper(), ignore_dpp=True, solver_opts={}
        )
        self.A, self.b, self.c, self.cones = data["A"], data["b"], data["c"], data["dims"]
        self.P = data["P"] if "P" in data else sparse.csc_array((self.c.size, self.c.size))
        self._offset = float(self._inverse[-1]["offset"])
        if not np.isfinite(np.r_[self.b, self.c, self.A.data]).all():
            self._drop_infinite_bounds()

    def _drop_infinite_bounds(self) -> None:
        """Turn each row that says a'x <= inf into 0 <= 1, as the back ends need finite data."""
        rows = np.arange(self.b.size) - self.cones.zero  # equations first, then inequalities
        is_linear = rows < self.cones.nonneg
        is_void = is_linear & (rows >= 0) & (self.b == np.inf)
        if np.any(is_linear & np.isinf(self.b) & ~is_void):
            raise Infeasible(Finding("no finite weights can reach an infinite bound"))
        self.A = sparse.csc_array(sparse.diags_array(1.0 * ~is_void) @ self.A)
        self.b = np.where(is_void, 1.0, self.b)
        if not np.isfinite(np.r_[self.b, self.c, self.A.data]).all():
            raise InputError(
                "The CVXPY form of this problem holds an infinity that is not the bound of an "
                "inequality. Use finite numbers in Custom, and in a Function's to_cvxpy."
            )

    def run(self, accuracy: float, budget: Budget, done: int, start: Iterate | None) -> Iterate:
        limit = max(budget.iterations_left(done), 1)
        seconds = max(budget.seconds_left, 1e-6)
        if self.backend == "clarabel":
            return self._run_clarabel(accuracy, int(min(limit, _MAX_CLARABEL_ITERATIONS)), seconds)
        return self._run_scs(accuracy, int(min(limit, _MAX_SCS_ITERATIONS)), seconds, start)

    def assign(self, iterate: Iterate) -> dict[int, Any]:
        """Give the variables the values of ``iterate``; return the multipliers by constraint id."""
        if self.backend == "clarabel":
            raw: Any = SimpleNamespace(
                status="Solved", x=iterate.x, z=iterate.y, obj_val=0.0, solve_time=0.0, iterations=0
            )
        else:
            info = {"status_val": 1, "pobj": 0.0, "solve_time": 0.0, "setup_time": 0.0, "iter": 0}
            raw = {"x": iterate.x, "y": iterate.y, "info": info}
        found = self._chain.invert(raw, self._inverse)
        for variable in self.problem.variables():
            variable.save_value(found.primal_vars[variable.id])
        return found.dual_vars

    def lower_bound(self, iterate: Iterate) -> tuple[float, float]:
        """Return the dual objective, and how far the dual residual could put it off.

        With residual r, the optimum is at least the dual objective plus r'x at the optimum.
        """
        x, y = iterate.x, iterate.y
        curvature = self.P @ x
        residual = np.abs(curvature + self.c + self.A.T @ y)
        bound_error = residual @ np.abs(x) + residual.max()
        return float(self._offset - self.b @ y - x @ curvature / 2), float(bound_error)

    def _run_clarabel(self, accuracy: float, limit: int, seconds: float) -> Iterate:
        import clarabel
        from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones

        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_iter, settings.time_limit = False, limit, seconds
        # Its relative gap divides by the objective, which may be near 0, or mostly a constant.
        settings.tol_gap_abs, settings.tol_gap_rel = accuracy * self._size, 1e-3 * accuracy
        settings.tol_feas = accuracy
        # On exponential cones, it otherwise gives up its better scaling early, and may then stall.
        settings.min_switch_step_length = 1e-2
        if not self.cones.psd and self.A.nnz < 8 * self.A.shape[0]:
            settings.direct_solve_method = "qdldl"  # the supernodal default is slow on edge lists
        is_diagonal = self.P.nnz == np.count_nonzero(self.P.diagonal())
        upper = self.P if is_diagonal else sparse.triu(self.P, format="csc")
        matrices = (_as_lists(upper), self.c.tolist(), _as_lists(self.A), self.b.tolist())
        solver = clarabel.DefaultSolver(*matrices, dims_to_solver_cones(self.cones), settings)
        is_brief = not self.cones.psd and self.A.nnz <= _BRIEF_NONZEROS
        raw = solver.solve() if is_brief else _interruptibly(solver)
        verdicts = {"PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
        verdict = verdicts.get(str(raw.status).removeprefix("Almost"), "")
        return Iterate(
            np.array(raw.x),
            np.array(raw.s),
            np.array(raw.z),
            verdict,
            raw.iterations,
            str(raw.status) != "Solved",
        )

    def _run_scs(
        self, accuracy: float, limit: int, seconds: float, start: Iterate | None
    ) -> Iterate:
        import scs
        from cvxpy.reductions.solvers.conic_solvers.scs_conif import dims_to_solver_dict

        data = {"P": self.P, "A": self.A, "b": self.b, "c": self.c}
        if start is not None:
            data.update(x=start.x, s=start.s, y=start.y)
        raw = scs.solve(
            data,
            dims_to_solver_dict(self.cones),
            eps_abs=accuracy,
            eps_rel=accuracy,
            max_iters=limit,
            time_limit_secs=seconds if np.isfinite(seconds) else 0,
            verbose=False,
        )
        code = raw["info"]["status_val"]
        if code == scs.SIGINT:  # SCS catches Ctrl-C and reports it as a status
            raise KeyboardInterrupt
        verdict = {scs.INFEASIBLE: "infeasible", scs.UNBOUNDED: "unbounded"}.get(code, "")
        done = raw["info"]["iter"]
        return Iterate(raw["x"], raw["s"], raw["y"], verdict, done, done >= limit)


def _as_lists(matrix: Any) -> Any:
    """Clarabel copies a list several times faster than an array."""
    matrix.sum_duplicates()
    parts = {name: getattr(matrix, name).tolist() for name in ("data", "indices", "indptr")}
    return SimpleNamespace(shape=matrix.shape, has_canonical_format=True, **parts)


def _interruptibly(solver: Any) -> Any:
    """Run Clarabel in a thread, since Python sees Ctrl-C only between calls."""
    abandoned = threading.Event()
    solver.set_termination_callback(lambda info: abandoned.is_set())
    pool = Pool(1)
    try:
        return pool.submit(solver.solve).result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False)
