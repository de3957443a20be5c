"""Picks the solver for a program, from the structure of its terms."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext

from ..algebra.program import Program
from ..algebra.support import Array
from ..algebra.views import View
from ..data.numbers import choice
from ..errors import TooLargeError, UnsupportedError
from ..threads import blas_for
from .base import Budget, Refusal, Solution, Solver
from .conic.solver import Conic
from .coupled.by_graph import ByGraph
from .coupled.regressions import CoupledRegressions
from .coupled.solver import CoupledAscent
from .diagnosis import check_bounded, check_feasible
from .gradient.solver import ProximalGradient
from .logdet.column_sweep import ColumnSweep
from .logdet.hidden import HiddenNodes
from .logdet.newton import Newton
from .logdet.splitting import Splitting
from .logdet.structure import likelihoods
from .primal_dual.solver import PrimalDual
from .projection import Projection
from .reconstruction.solver import ProximalNewton
from .regression.solver import NodeRegression
from .separable.ascent import DualAscent
from .separable.interior import InteriorPoint
from .spectra.polytope import Polytope
from .templates.solver import TemplateSplitting

# In order of preference. One that stalls hands over to the next that takes the program.
_AUTOMATIC: tuple[Solver, ...] = (
    DualAscent(),
    InteriorPoint(),
    Projection(),
    CoupledAscent(),
    ByGraph(),
    ProximalNewton(),
    ColumnSweep(),
    Newton(),
    HiddenNodes(),
    Splitting(),
    NodeRegression(),
    CoupledRegressions(),
    Polytope(),
    TemplateSplitting(),
    ProximalGradient(),
    PrimalDual(),
    Conic("cvxpy"),
)
SOLVERS: dict[str, Solver] = {s.name: s for s in (*_AUTOMATIC, Conic("clarabel"), Conic("scs"))}
_QUICK_CONE_PROGRAM = 20_000  # unknowns


def verdicts(program: Program, solver: str = "auto") -> list[tuple[Solver, list[Refusal]]]:
    """Ask each candidate whether it takes ``program``. This serves solve() and explain()."""
    choice(solver, "solver", ["auto", *SOLVERS])
    relevant = [candidate for candidate in _AUTOMATIC if candidate.is_relevant(program)]
    candidates = relevant if solver == "auto" else [SOLVERS[solver]]
    return [(candidate, candidate.refusals(program)) for candidate in candidates]


def vet(program: Program, solver: str) -> list[Solver]:
    """Return the solvers to try in turn, or raise if there are none or nothing is feasible."""
    check_feasible(program)
    answers = verdicts(program, solver)
    if willing := [candidate for candidate, refusals in answers if not refusals]:
        return worth_trying(willing, program)
    lines = []
    for candidate, refusals in answers:
        lines += [f'Solver "{candidate.name}" cannot take this problem.']
        lines += [f"  {refusal.text}." for refusal in refusals]
    if all(refusal.too_large for refusal in answers[-1][1]):
        other = "" if solver == "auto" else "leave `solver` out to have one chosen, or "
        remedy = f"To solve it, {other}use fewer nodes, or fewer pairs through AllowedEdges."
        raise TooLargeError("\n".join([*lines, remedy]))
    remedy = 'Use solver="cvxpy", or leave `solver` out to have one chosen.'
    raise UnsupportedError("\n".join([*lines, remedy]))


def worth_trying(willing: list[Solver], program: Program) -> list[Solver]:
    """Where a dedicated solver stalls, so does the general one; a small cone program is quick."""
    is_small = sum(program.space.sizes.values()) <= _QUICK_CONE_PROGRAM
    if is_small and any(isinstance(solver, Conic) for solver in willing):
        return [willing[0], *(s for s in willing[1:] if not isinstance(s, PrimalDual))]
    return willing


def solve(
    program: Program, solver: str, budget: Budget, start: Mapping[View, Array]
) -> Solution | None:
    """Return the first solution that reaches the tolerance, or else the best one."""
    candidates = vet(program, solver)
    with blas_for(program.space.n) if likelihoods(program) else nullcontext():
        check_bounded(program)
        return _in_turn(candidates, program, budget, start)


def _in_turn(
    candidates: list[Solver], program: Program, budget: Budget, start: Mapping[View, Array]
) -> Solution | None:
    best = None
    for candidate in candidates:
        budget.has_fallback = candidate is not candidates[-1]
        solution = candidate.solve(program, budget, start)
        if solution is None:
            continue
        if solution.is_rough:
            return solution
        if best is None or solution.gap < best.gap:
            best = solution
        if solution.gap <= budget.tol or solution.cut_short:
            break
        start = solution.multipliers
    return best
