"""Graphs over time: any convex recipe on windows, coupled to their neighbours."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ...algebra.pairdata import pair_table
from ...algebra.program import Term
from ...algebra.separable import Separable
from ...algebra.support import Array
from ...atoms.arcs import ArcSpace, OnArcs, coupling_factors
from ...atoms.base import Deferred, Objective, Sum, Terms
from ...atoms.couplings import FusedCoupling, SquaredCoupling
from ...atoms.graph import GraphSpace
from ...atoms.matrix import Reconstruction
from ...atoms.objectives import Smoothness
from ...atoms.spectral_smoothness import SpectralSmoothness
from ...data.labels import PerNode
from ...data.numbers import choice, number
from ...data.windows import split
from ...errors import InputError, UnsupportedError
from ...model.explanation import Explanation
from ...model.problem import JointProblem, Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from ...tuning.coupling import Regret
from ..settings import recipe
from .degree_models import log_degree

_COUPLINGS = {"squared": SquaredCoupling, "fused": FusedCoupling}


@recipe
def time_varying(
    X: Any,
    window: int | str | list[Any] | None = None,
    step: int | None = None,
    *,
    model: str | Callable[..., Any] = log_degree,
    coupling: str = "squared",
    strength: float | None = None,
    causal: bool = False,
    k: float | None = None,
    alpha: float | None = None,
    standardize: bool | None = None,
    nodes: str = "columns",
    **options: Any,
) -> Any:
    r"""Learn one graph per window of time, each close to the one before.

    .. math:: \min \sum_t F_t(W_t) + \gamma \sum_{t > 1} R(W_t - W_{t-1})

    F is the model's objective on a window. R is the squared Frobenius norm or the l1 norm. The
    result's ``graphs`` are named by its ``keys``: the beginning of each window.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix, or a list or dict of them
        Observations in the order of time, or blocks of them that are the windows.
    window : int, str or list
        A number of observations (by default a tenth; the last window takes any that are left
        over), a pandas frequency such as "MS", or a list of slices or positions.
    step : int
        The distance between the beginnings of windows. The default is their length.
    model : recipe or its name
        Any function from a table to a ``Problem``. The default is log_degree.
    coupling : str
        "squared" for graphs that drift, or "fused" for a few edges that change at a time.
    strength : float
        The factor on the coupling. By default it is measured on the uncoupled graphs.
    causal : bool
        Solve the windows in order, each coupled only to the graph before, so none sees the future.
    k, alpha, standardize, options
        Settings of the model, as is any other keyword.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Kalofolias, Loukas, Thanou and Frossard (2017), Learning time varying graphs. Yamada, Tanaka
    and Ortega (2020), Time-varying graph learning with constraints on graph temporal variation.
    """
    from ... import recipes

    recipe: Any = model
    if not callable(model):
        recipe = getattr(recipes, choice(model, "model", recipes.__all__))
    given = {"k": k, "alpha": alpha, "standardize": standardize}
    options |= {name: value for name, value in given.items() if value is not None}
    windows = split(X, window, step, nodes)
    length = next(iter(windows.values())).shape[0]
    problems = {
        key: _problem(recipe, block, key, length, options) for key, block in windows.items()
    }

    params: dict[str, Any] = {"window": window, "step": step, "coupling": coupling}
    params |= {"model": None if recipe is log_degree else model, "causal": causal or None}
    factor: Deferred | float = Deferred("strength", Regret())
    if strength is not None:
        factor = params["strength"] = number(strength, "strength", least=0)
    atom = _COUPLINGS[choice(coupling, "coupling", _COUPLINGS)]("consecutive")
    joint = JointProblem(problems, atom * factor)
    joint = joint.reporting(**{name: value for name, value in params.items() if value is not None})
    return Causal(joint) if causal else joint


def _problem(recipe: Any, block: Any, key: Hashable, length: int, options: Any) -> Problem:
    """Return a window's problem, with its sums over observations scaled to ``length`` of them."""
    try:
        problem = recipe(block, **options)
    except InputError as error:
        raise InputError(f"In the window {key}: {error}") from None
    except TypeError as error:
        raise InputError(
            f"The model does not take a window and {sorted(options)}: {error}"
        ) from error
    if not isinstance(problem, Problem):
        raise UnsupportedError(f"The model must be one convex Problem, but it is {problem!r}.")
    return problem.with_summands(
        replace(s, weight=s.weight * length / block.shape[0])
        if isinstance(s.atom, (Smoothness, SpectralSmoothness, Reconstruction))
        else s
        for s in problem.objective.summands
    )


class Causal(Procedure):
    """Shared settings come from the first window, and the strength from the first two."""

    def __init__(self, problem: JointProblem) -> None:
        self._problem: Any = problem

    def _describe(self) -> str:
        return f"The windows in order, each tied to the graph before by {self._problem.coupling!r}."

    def explain(self, solver: str = "auto") -> Explanation:
        first = next(iter(self._problem.problems.values()))
        return Explanation(f"{self._describe()} The first:\n{first.explain(solver)}")

    def _run(self, solve: Solve) -> tuple[Result, str]:
        (name, first), *rest = self._problem.problems.items()
        (coupling, *others), graphs = self._problem.coupling.summands, {name: solve(first)}
        if others:
            raise UnsupportedError("With causal=True there is one coupling: set it by coupling=.")
        last = opening = graphs[name]
        params = {**opening.params, **self._problem._fixed_params()}
        both = [p.with_values(opening._chosen) for p in (first, *(p for _, p in rest[:1]))]
        start = JointProblem(both, Sum((coupling,)))
        units = start._lower().coupling_units
        if coupling.deferred:
            coupling = coupling.settled(solve(start)._chosen)
            params["strength"] = coupling.weight
        degree = 2 if isinstance(coupling.atom, SquaredCoupling) else 1
        for name, problem in rest:
            tie = _EdgeChanges(_weights(last), degree, units)
            last = graphs[name] = solve(
                problem.with_values(opening._chosen) + coupling.weight * tie
            )
        whole = Result(
            None,
            opening.nodes,
            objective=sum(graph.objective for graph in graphs.values()),
            gap=max(graph.gap for graph in graphs.values()),
            converged=all(graph.converged for graph in graphs.values()),
            exact=all(graph.exact for graph in graphs.values()),
            solver=last.solver,
            params=params,
            notes=opening.notes,
        )
        return whole.with_graphs(graphs), "the last window was solved"


class _EdgeChanges(OnArcs, Objective):
    """A coupling to a graph that is known. ``units`` are in the order of that graph's nodes."""

    formula = "the coupling of W to the graph before"

    def __init__(self, graph: PerNode, degree: int, units: Array | None) -> None:
        self.graph, self._degree, self._units = graph, degree, units

    def terms(self, graph: GraphSpace) -> Terms:
        units: Any = self._units
        if np.ndim(units):
            units = graph.nodes.align(replace(self.graph, values=units, square=False))
        factors = coupling_factors(graph, units, self._degree)
        if isinstance(graph, ArcSpace):
            return graph.changes(self.graph, factors, self._degree)
        before = graph.nodes.align(self.graph)
        constant = float((factors * abs(before) ** self._degree).sum())
        both_ways = pair_table(factors, np.add) if np.ndim(factors) else 2.0 * factors
        if self._degree == 1:
            centre = pair_table(before, np.maximum)
            form = Separable(absolute=both_ways, centre=centre, constant=constant)
        else:
            linear = pair_table(sparse.csr_array(-2 * factors * before), np.add)
            form = Separable(quadratic=both_ways, linear=linear, constant=constant)
        return [Term(form, graph.edges)]


def _weights(result: Result) -> PerNode:
    """Return W as the couplings see it; ``adjacency`` may have normalised it."""
    weights = result.adjacency
    if (shift := result.variables.get("shift")) is not None and result.precision is not None:
        weights = sparse.csr_array(np.diag(np.diag(shift)) - shift)
    return PerNode(weights, result.nodes, "the graph before", square=True)
