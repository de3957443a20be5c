"""The procedure of ``switched_sem``."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..atoms.directed import StructuralSet
from ..data.series import Moments
from ..errors import InputError
from ..model.drivers import joined
from ..model.problem import Problem
from ..model.procedure import Procedure, Solve
from ..model.result import Result
from ..tuning.states import Tracker
from .equations import Equations

_MOST_ROUNDS = 50  # a safe cap: as in k-means, the states settle within a few rounds
_PATIENCE = 2  # further numbers of states that are tried beyond the one of lowest BIC


class _Fit(NamedTuple):
    """A state's graph, with each batch's deviance and summed squares under it."""

    graph: Result
    deviances: Array
    squares: Array


@dataclass(frozen=True)
class Switching:
    """The data and settings. Each batch has the nodes' series, and then the inputs'."""

    model: Equations
    batches: list[Array]
    start: Tracker
    online: bool
    forgetting: float
    center: bool

    def pooled(self, which: Any) -> Moments:
        return reduce(add, (Moments.of(self.batches[t], self.center) for t in which))

    def fit(self, graph: Result, moments: Moments) -> _Fit:
        """Measure how well a state's graph explains each batch."""
        n = len(graph.nodes)
        mixing = np.eye(n) - graph.adjacency.toarray().T
        equations: Any = np.hstack([mixing, -np.diag(graph.variables["gains"])])
        equations = sparse.csr_array(equations) if n > 100 + 20 * graph.n_edges / n else equations
        noise = (equations * (equations @ moments.covariance)).sum(axis=1)
        noise = np.maximum(noise, 1e-12 * self.start.variances)
        constant = np.log(noise).sum() - 2 * np.linalg.slogdet(mixing)[1]
        offsets = (equations @ moments.mean)[:, None]
        squares = np.array([((equations @ x - offsets) ** 2).sum(axis=1) for x in self.batches])
        sizes = np.array([x.shape[1] for x in self.batches])
        return _Fit(graph, squares @ (1 / noise) + constant * sizes, squares.sum(axis=1))


class SwitchedSem(Procedure):
    """Groups the batches into states, and fits each state's graph."""

    kind = "local"

    def __init__(self, data: Switching, n_states: int | None, batch_size: int | None) -> None:
        everything = sum(data.start.states, data.pooled(range(len(data.batches))))
        objective, params = data.model.objective(everything)
        super().__init__(Problem(objective, [StructuralSet()]))
        self._data, self._n_states, self._n_samples = data, n_states, everything.count
        self._params = {**params, **data.model.prepared.params}
        self._params |= {"batch_size": batch_size, "center": data.center}
        self._params |= {"online": True, "forgetting": data.forgetting} if data.online else {}

    def _describe(self) -> str:
        then = "" if self._data.online else " Batches then move to the best fit, until none moves."
        return (
            f"{len(self._data.batches)} batches are grouped into {self._n_states or 'some'} states "
            f"in one pass, and this problem is solved on the samples of each state.{then}"
        )

    def _run(self, solve: Solve) -> tuple[Result, str]:
        known: dict[bytes, _Fit] = {}
        if self._n_states:
            return self._with_states(solve, self._n_states, known)[1:]
        tried = [self._with_states(solve, 1, known)]
        for n_states in range(2, len(self._data.batches) + 1):
            best = min(tried, key=lambda trial: trial[0])[1]
            if n_states > len(best.graphs) + _PATIENCE or solve.budget.seconds_left <= 0:
                break
            try:
                tried.append(self._with_states(solve, n_states, known))
            except InputError:  # a state is empty, or too small to fit
                break
        return min(tried, key=lambda trial: trial[0])[1:]

    def _with_states(
        self, solve: Solve, n_states: int, known: dict[bytes, _Fit]
    ) -> tuple[float, Result, str]:
        """Return the BIC, the result, and why the rounds ended."""
        data, tracker = self._data, self._data.start
        room = n_states if data.online else 2 * n_states  # spare states put off early mistakes
        for t in range(len(data.batches)):
            is_late = not solve.budget.watch("states", t / len(data.batches))
            tracker = tracker.after(data.pooled([t]), room, data.forgetting, is_late)
        found = tracker.reduced(n_states, len(tracker.variances) + 1)
        if len(found.states) < n_states and not data.online:
            found = tracker.reduced(n_states, 0)
        pooled, moved = list(found.states), np.array(found.labels)
        is_plain = data.model.method == "lasso" and data.model.alpha is not None
        for done in range(1, _MOST_ROUNDS + 1):
            states, fits = moved, self._fits(solve, pooled, moved, {} if data.online else known)
            graphs = [fit.graph for fit in fits]
            solve.record_objective(sum(graph.objective for graph in graphs))
            reason = "every batch was seen"
            if data.online or not all(graph.converged for graph in graphs):
                break
            moved = _best([fit.squares if is_plain else fit.deviances for fit in fits])
            is_settled = np.array_equal(moved, states)
            reason = "no batch changed its state" if is_settled else f"{done} rounds were reached"
            if is_settled:
                break
            pooled = [data.pooled(np.flatnonzero(moved == s)) for s in range(n_states)]
        whole = joined(
            graphs,
            graphs[0].nodes,
            params={**self._params, "n_states": n_states},
            variables={"states": states},
            notes=list(data.model.prepared.notes),
            _tracker=tracker if data.online else None,
        ).with_graphs(dict(enumerate(graphs)))
        misfits = np.array([fit.deviances for fit in fits])
        bic = misfits[states[-len(data.batches) :], np.arange(len(data.batches))].sum()
        bic *= data.model.prepared.efficiency
        bic += (whole.n_edges + 3 * len(whole.nodes) * len(graphs)) * np.log(self._n_samples)
        return bic + 2 * len(states) * np.log(len(graphs)), whole, reason

    def _fits(
        self, solve: Solve, pooled: list[Moments], states: Array, known: dict[bytes, _Fit]
    ) -> list[_Fit]:
        """Fit each state, unless one with the same batches is ``known``."""
        model, total = self._data.model, sum(state.count for state in pooled)
        keys = [np.flatnonzero(states == s).tobytes() for s in range(len(pooled))]
        for s, (key, moments) in enumerate(zip(keys, pooled, strict=True)):
            if key not in known:
                share = 1.0 if model.alpha is None else moments.count / total
                own, params = model.objective(moments, share, f" of state {s}")
                graph = solve(self._with_own(*own.summands).reporting(**params))
                known[key] = self._data.fit(graph, moments)
        fits = [known[key] for key in keys]
        known.clear()  # each holds dense matrices, and older ones seldom come back
        known.update(zip(keys, fits, strict=True))
        return fits


def _best(misfits: list[Array]) -> Array:
    """Return each batch's best state, numbering the states as they first appear."""
    used, first, place = np.unique(np.argmin(misfits, 0), return_index=True, return_inverse=True)
    if len(used) < len(misfits):
        raise InputError(
            f"A state is empty: every batch fits one of {len(used)} graphs best. "
            f"Pass n_states={len(used)}, or leave it out."
        )
    return np.argsort(np.argsort(first))[place]
