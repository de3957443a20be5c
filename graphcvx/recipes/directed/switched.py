"""A structural equation model that switches among a few graphs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ...algebra.support import Array
from ...atoms.directed import StructuralSet
from ...data.numbers import count, number
from ...data.series import Moments, Series, read_inputs, read_series
from ...errors import InputError
from ...model.problem import Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from ...tuning.states import Tracker
from .structural import Equations

_MOST_ROUNDS = 50


def switched_sem(
    X: Any,
    inputs: Any = None,
    n_states: int | None = None,
    alpha: float | None = None,
    *,
    batch_size: int | None = None,
    online: bool = False,
    forgetting: float = 1.0,
    previous: Result | None = None,
    method: str | None = None,
    weights: Any = None,
    standardize: bool | None = None,
    center: bool = True,
    nodes: str = "columns",
) -> SwitchedSem:
    r"""Learn the graphs among which batches of data switch, and the state of each batch.

    Batch t follows the model of ``sem`` with the graph of its state :math:`\sigma_t`:

    .. math:: \min \sum_t \|X_t - X_t W_{\sigma_t} - U_t \operatorname{diag}(b_{\sigma_t})\|_F^2
        / 2m + \alpha \sum_s \|W_s\|_1

    ``graphs`` holds one graph per state, and ``variables["states"]`` the state of each batch.
    States are numbered as they first appear.

    Parameters
    ----------
    X : list of tables, or a 3-D array
        The batches, each as in ``sem``. Or one table, with ``batch_size``.
    inputs : like X
        The inputs of each batch, or one table that all batches share.
    n_states : int
        The number of graphs. By default, batches share a state wherever that is more likely,
        and there are at most 20. Online, fewer may have shown so far.
    alpha : float
        The penalty; m counts the samples of all batches. By default each state's is chosen.
    batch_size : int
        Cut X into batches of this many consecutive samples.
    online : bool
        Place each batch when it arrives, from it and the earlier ones alone. Otherwise batches
        then move to the state that fits them best, until none does.
    forgetting : float
        Online, a state's earlier batches are weighted by this whenever it gets a new one.
    previous : Result
        An online result to go on from, with X holding only the new batches.
    method, weights, standardize, center, nodes
        As in ``sem``.

    References
    ----------
    Baingana and Giannakis (2017), Tracking switched dynamic network topologies from information
    cascades.
    """
    data = read_series(X, nodes)
    if batch_size is not None:
        size = count(batch_size, "batch_size", 1)
        cuts = (np.split(x, range(size, x.shape[1], size), axis=1) for x in data.tables)
        data = Series([batch for batches in cuts for batch in batches], data.deviations)
    model = Equations.of(method, alpha, weights, standardize, data.deviations)
    pairs = zip(data.tables, read_inputs(inputs, data, nodes), strict=True)
    batches = _Batches([np.vstack(pair) for pair in pairs], center)
    forgetting = number(forgetting, "forgetting", above=0, most=1)
    if not online and (forgetting < 1 or previous is not None):
        raise InputError("forgetting and previous need online=True.")
    n_states = None if n_states is None else count(n_states, "n_states", 1)
    labels = list(data.deviations.labels or range(len(data.deviations)))
    start = Tracker(n_states, forgetting, data.deviations.values**2)
    if previous is not None:
        if getattr(previous, "_tracker", None) is None or previous.nodes != labels:
            raise InputError(
                "previous must be a result of switched_sem on the same nodes, in order."
            )
        start = replace(previous._tracker, most=n_states, forgetting=forgetting)
    elif len(batches.tables) < (n_states or 2) and not online:
        raise InputError(
            f"X has {len(batches.tables)} batches for {n_states or 'several'} states, so a state "
            "would be empty. Pass a list of batches or batch_size=, or lower n_states."
        )
    settings = {"batch_size": batch_size, "online": online, "forgetting": forgetting}
    return SwitchedSem(model, batches, start, online, {**settings, "center": center})


@dataclass(frozen=True)
class _Batches:
    """Each table has the nodes' series, then the inputs'."""

    tables: list[Array]
    center: bool

    def moments(self, which: Any = None) -> Iterator[Moments]:
        chosen = self.tables if which is None else (self.tables[t] for t in np.flatnonzero(which))
        return (Moments.of(table, self.center) for table in chosen)


class SwitchedSem(Procedure):
    """Groups the batches into states, and fits each state's graph."""

    def __init__(
        self, model: Equations, batches: _Batches, start: Tracker, online: bool, params: Any
    ) -> None:
        objective, self._params = model.objective(reduce(add, batches.moments(), *start.states[:1]))
        super().__init__(Problem(objective, [StructuralSet()]))
        self._model, self._batches, self._start, self._online = model, batches, start, online
        self._params |= params

    def _describe(self) -> str:
        then = "" if self._online else " Batches then move to the best fit, until none moves."
        return (
            f"{len(self._batches.tables)} batches are grouped into states in one pass, and this "
            f"problem is solved on the samples of each state.{then}"
        )

    def _run(self, solve: Solve) -> tuple[Result, str]:
        tracker = self._start
        for t, moments in enumerate(self._batches.moments()):
            is_in_time = solve.budget.watch("states", t / len(self._batches.tables))
            tracker = tracker.after(moments, hurry=not is_in_time)
        # A state that is too small to fit is an error only if the caller insists on their number.
        is_free = self._online or tracker.most is None
        found = tracker.settled(len(tracker.variances) + 1 if is_free else 0)
        pooled, states = list(found.states), np.array(found.labels)
        for _ in range(_MOST_ROUNDS):
            graphs = self._fit(solve, pooled)
            objective = sum(graph.objective for graph in graphs)
            solve.budget.history.append({"round": solve.n_rounds, "objective": objective})
            fitted, reason = states, "every batch was seen"
            if self._online or not all(graph.converged for graph in graphs):
                break
            states, reason = self._best_states(graphs, pooled), "no batch changed its state"
            if np.array_equal(states, fitted):
                break
            pooled = [reduce(add, self._batches.moments(states == s)) for s in np.unique(states)]
            reason = f"{_MOST_ROUNDS} rounds were reached"
        whole = Result(
            None,
            graphs[0].nodes,
            objective=objective,
            gap=max(graph.gap for graph in graphs),
            converged=all(graph.converged for graph in graphs),
            solver=graphs[0].solver,
            params={**self._params, "n_states": self._start.most},
            variables={"states": fitted},
            _tracker=tracker if self._online else None,
        )
        return whole.with_graphs(dict(enumerate(graphs))), reason

    def _fit(self, solve: Solve, pooled: list[Moments]) -> list[Result]:
        total, graphs = sum(moments.count for moments in pooled), []
        for s, moments in enumerate(pooled):
            share = 1.0 if self._model.alpha is None else moments.count / total
            own, params = self._model.objective(moments, share, f" of state {s}")
            summands = [*own.summands, *self._problem.objective.summands[len(own.summands) :]]
            graphs.append(solve(self._problem.with_summands(summands).reporting(**params)))
        return graphs

    def _best_states(self, graphs: list[Result], pooled: list[Moments]) -> Array:
        """Move each batch to the least residual, or without a fixed objective the most likely."""
        is_plain = self._model.method == "lasso" and self._model.alpha is not None
        costs = []
        for graph, moments in zip(graphs, pooled, strict=True):
            n = len(graph.nodes)
            mixing = np.eye(n) - graph.adjacency.toarray().T
            equations = np.hstack([mixing, -np.diag(graph.variables["gains"])])
            noise, constant = np.ones(n), 0.0
            if not is_plain:
                noise = np.maximum(
                    np.sum(equations @ moments.covariance * equations, axis=1),
                    1e-12 * self._model.deviations.values**2,
                )
                constant = np.log(noise).sum() - 2 * np.linalg.slogdet(mixing)[1]
            residuals = (equations @ (x - moments.mean[:, None]) for x in self._batches.tables)
            costs.append([(r**2).mean(axis=1) @ (1 / noise) + constant for r in residuals])
        best = np.argmin(costs, axis=0)
        used, first, position = np.unique(best, return_index=True, return_inverse=True)
        if len(used) < (self._start.most or 0):
            raise InputError(
                f"A state is empty: every batch fits one of {len(used)} graphs best. "
                f"Pass n_states={len(used)}, or leave it out."
            )
        return np.argsort(np.argsort(first))[position]
