"""Picks the solver for a program, from the structure of its terms."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from ..algebra.program import Program
from ..data.numbers import choice
from ..errors import TooLargeError, UnsupportedError
from ..runtime.budget import Budget
from ..runtime.threads import blas_for
from .admm.by_graph import ByGraph
from .admm.likelihood import LikelihoodADMM
from .admm.templates.solver import TemplateADMM
from .audit import check_cvxpy_forms, check_proxes
from .base import Refusal, Solution, Solver, WarmStart
from .conic.solver import Conic
from .diagnosis import check_bounded, check_feasible
from .dual_ascent.coupled import CoupledAscent
from .dual_ascent.projection import Projection
from .dual_ascent.solver import DualAscent
from .first_order.primal_dual import PrimalDual
from .first_order.proximal_gradient import ProximalGradient
from .interior_point.reconstruction.solver import ReconstructionInteriorPoint
from .interior_point.solver import InteriorPoint
from .logdet.column_sweep import ColumnSweep
from .logdet.hidden import HiddenNodes
from .logdet.newton import Newton
from .regression.coupled import CoupledRegressions
from .regression.solver import NodeRegression
from .simplex.solver import Polytope
from .structure import Kind, Structure

_QUICK_CONE_PROGRAM = 20_000  # unknowns


class Route(NamedTuple):
    """The solvers that are tried in turn, and those that decline, with their reasons."""

    solvers: list[Solver]
    declined: list[tuple[Solver, list[Refusal]]]
    structure: Structure


def checked_name(solver: str) -> str:
    return choice(solver, "solver", ["auto", *SOLVERS])


def route(program: Program, solver: str = "auto") -> Route:
    """Ask each candidate whether it takes ``program``. This serves solve() and explain()."""
    structure = Structure(program)
    if checked_name(solver) == "auto":
        candidates = [candidate for candidate in _AUTOMATIC if candidate.is_relevant(structure)]
    else:
        candidates = [SOLVERS[solver]]
    answers = [(candidate, candidate.refusals(structure)) for candidate in candidates]
    willing = [candidate for candidate, refusals in answers if not refusals]
    # Where a dedicated solver stalls, so does the general one; a small cone program is quick.
    is_small = structure.n_unknowns <= _QUICK_CONE_PROGRAM
    if is_small and any(isinstance(candidate, Conic) for candidate in willing):
        willing[1:] = [other for other in willing[1:] if not isinstance(other, PrimalDual)]
    return Route(willing, [answer for answer in answers if answer[1]], structure)


def vet(program: Program, solver: str) -> Route:
    """Return the route, or raise if no solver is on it or nothing is feasible."""
    check_feasible(program)
    willing, answers, _ = found = route(program, solver)
    if willing:
        return found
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


def solve(program: Program, solver: str, budget: Budget, start: WarmStart) -> Solution | None:
    """Return the first solution that reaches the tolerance, or else the best one."""
    candidates, _, structure = vet(program, solver)
    with blas_for(program.space.n) if structure[Kind.LIKELIHOOD] else nullcontext():
        check_bounded(program)
        return _in_turn(candidates, program, budget, start)


def _in_turn(
    candidates: list[Solver], program: Program, budget: Budget, start: WarmStart
) -> Solution | None:
    best = None
    if not isinstance(candidates[0], Conic):  # which alone never calls a prox
        check_proxes(program)
    for candidate in candidates:
        budget.has_fallback = candidate is not candidates[-1]
        solution = candidate.solve(program, budget, start)
        if solution is None:
            continue
        if candidate.certificate is not solution.certificate:
            solution = replace(solution, certificate=candidate.certificate)
        if not isinstance(candidate, Conic):
            check_proxes(program, solution.point)
        elif solution.gap > budget.tol:
            check_cvxpy_forms(program, solution.point)
        if solution.is_rough:
            return solution
        if best is None or solution.gap < best.gap:
            best = solution
        if solution.gap <= budget.tol or solution.cut_short:
            break
        start = solution.restart
    return best


# In order of preference. One that stalls hands over to the next that takes the program.
# Two of them solve smaller programs on the way, and are handed the router for that.
_AUTOMATIC: tuple[Solver, ...] = (
    DualAscent(),
    InteriorPoint(),
    Projection(),
    CoupledAscent(),
    ByGraph(route, solve),
    ReconstructionInteriorPoint(),
    ColumnSweep(),
    Newton(),
    HiddenNodes(),
    LikelihoodADMM(),
    NodeRegression(),
    CoupledRegressions(),
    Polytope(),
    TemplateADMM(),
    ProximalGradient(solve),
    PrimalDual(),
    Conic("cvxpy"),
)
SOLVERS: dict[str, Solver] = {s.name: s for s in (*_AUTOMATIC, Conic("clarabel"), Conic("scs"))}
