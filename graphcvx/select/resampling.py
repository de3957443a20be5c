"""Stability selection, on complementary pairs of halves."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array, Support
from ..data.numbers import count, number
from ..errors import InputError
from ..model.problem import JointProblem, Problem
from ..model.result import Result
from ..workers import spread_fits
from .method import Method, saying_where
from .paths import for_edge_count
from .reports import Stability
from .samples import Samples
from .sweep import Sweep


def stability(
    recipe: Any,
    X: Any,
    groups: Any = None,
    block_size: int | None = None,
    n_resamples: int = 100,
    *,
    fdr: float = 0.1,
    threshold: float | None = None,
    n_edges: int | None = None,
    param: str | None = None,
    random_state: Any = 0,
    solve: dict[str, Any] | None = None,
    **settings: Any,
) -> Stability:
    """Fit random halves of the observations, and keep the edges that are found often enough.

    Parameters
    ----------
    recipe, X, solve, **settings
        As in ``path``. What the recipe chooses from the data, it chooses anew in each half.
    groups : one label per observation
        Observations with one label, such as a subject's, stay in one half.
    block_size : int
        Runs of this many consecutive observations stay in one half. Use it for time series.
    n_resamples : int
        How many halves to fit. They come in pairs, so it must be even.
    fdr : float
        The threshold is the lowest frequency, above one half, at which the bound on the expected
        number of false edges is at most this share of the edges kept.
    threshold : float
        The least frequency of a stable edge, in place of ``fdr``.
    n_edges, param
        Set ``param`` so that a half has about this many edges. For a function whose parameter
        has no value, the default is 2 edges a node.
    random_state : int or Generator
        The seed of the halves.

    References
    ----------
    Meinshausen and Bühlmann (2010), Stability selection. Shah and Samworth (2013), Variable
    selection with error control: another look at stability selection.
    """
    fdr, n_resamples = number(fdr, "fdr", above=0, most=1), count(n_resamples, "n_resamples", 2)
    if n_resamples % 2:
        raise InputError(f"Halves come in pairs, so n_resamples must be even, not {n_resamples}.")
    if threshold is not None:
        threshold = number(threshold, "threshold", above=0, most=1)
    samples = Samples(Method.of(recipe, settings, solve), X, groups, block_size)
    rng = np.random.default_rng(random_state)
    halves = [half for _ in range(n_resamples // 2) for half in samples.halves(rng)]
    if n_edges is not None or param is not None or samples.method.unset:
        samples.method = _calibrated(samples, halves[0], param, n_edges)

    fits = spread_fits(_fit, samples, list(enumerate(halves, 1)))
    first = next(fits)
    sums = [graph.adjacency for graph in first.graphs]
    counts = [(weights != 0).astype(float) for weights in sums]
    for fit in fits:
        for index, graph in enumerate(fit.graphs):
            sums[index] = sums[index] + graph.adjacency
            counts[index] = counts[index] + (graph.adjacency != 0)

    frequencies = _like(first, [_with_data(c, c.data / n_resamples) for c in counts])
    table = frequencies.edges().rename(columns={"weight": "frequency"})
    found = table["frequency"].to_numpy()
    candidates = _n_candidates(samples.method.problem(X), first)
    levels = np.arange(n_resamples // 2 + 1, n_resamples + 1) / n_resamples
    if threshold is None:
        safe = (
            level
            for level in levels
            if false_edges(found, level, candidates, n_resamples) <= fdr * np.sum(found >= level)
        )
        threshold = float(next(safe, np.inf))
    means = [s.multiply(_with_data(c, 1 / c.data)) for s, c in zip(sums, counts, strict=True)]
    stable = [
        m.multiply(f.adjacency >= threshold) for m, f in zip(means, frequencies.graphs, strict=True)
    ]
    table["weight"] = np.concatenate(
        [_at_edges(m, f) for m, f in zip(means, frequencies.graphs, strict=True)]
    )
    table = table.assign(stable=found >= threshold)
    table = table.sort_values("frequency", ascending=False, kind="stable", ignore_index=True)
    expected = false_edges(found, threshold, candidates, n_resamples)
    return Stability(table, _like(first, stable), frequencies, threshold, expected, n_resamples)


def false_edges(frequencies: Array, level: float, n_candidates: int, n_resamples: int) -> float:
    """Bound the expected count of edges that reach ``level`` though found no more than by chance.

    This is the bound of Shah and Samworth under unimodality, or where its conditions fail, that
    of Meinshausen and Bühlmann. Neither says anything at a level of one half or less.
    """
    n_kept, per_fit, step = int(np.sum(frequencies >= level)), frequencies.sum(), 1 / n_resamples
    if level <= 0.5 or not n_kept:
        return float(n_kept)
    chance, factor = per_fit / max(n_candidates, per_fit), 1 / (2 * level - 1)
    if chance**2 <= 1 / 3 and level > 0.5 + min(chance**2, step + 0.75 * chance**2):
        if level > 0.75:
            factor = min(factor, 4 * (1 - level + step) / (1 + 2 * step))
        else:
            factor = min(factor, 1 / (2 * (2 * level - 1 - step)))
    return float(min(factor * chance * per_fit, n_kept))


def _calibrated(samples: Samples, half: Array, param: str | None, n_edges: int | None) -> Method:
    """Fix the parameter on one half, since a penalty's effect depends on the number of rows."""
    samples.method = for_edge_count(samples.method, param)
    sweep = Sweep(*samples.take(half))
    if n_edges is None:
        sizes = [len(graph.nodes) for graph in next(iter(sweep.results.values())).graphs]
        n_edges = sum(min(2 * n, max(n * (n - 1) // 8, 1)) for n in sizes)
    return samples.method.at(sweep.nearest(count(n_edges, "n_edges", least=1), width=0.01))


def _fit(samples: Samples, task: tuple[int, Array]) -> Result:
    """Return a half's graphs, without the variables that would be costly to send back."""
    method, X = samples.take(task[1])
    with saying_where(f"In resample {task[0]}, on half of the observations"):
        return method.solve(X)._each(lambda graph: graph._derived(graph.adjacency, graph.nodes))


def _like(model: Result, matrices: list[Any]) -> Result:
    """Return graphs on the nodes of ``model``."""
    rest = (sparse.csr_array(matrix) for matrix in matrices)
    return model._each(lambda graph: replace(graph, _adjacency=next(rest), solver="stability"))


def _with_data(matrix: sparse.csr_array, data: Array) -> sparse.csr_array:
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _at_edges(matrix: sparse.csr_array, graph: Result) -> Array:
    rows, cols, _ = graph._edge_list()
    return sparse.csr_array(matrix)[rows, cols] if rows.size else np.empty(0)


def _n_candidates(problem: Any, result: Result) -> int:
    """Count the pairs that could have been edges, given the problem's masks."""
    sizes = np.array([len(graph.nodes) for graph in result.graphs])
    total = float(sizes @ (sizes - 1)) / (1 if result.directed else 2)
    step = getattr(problem, "problem", problem)
    shares = []
    for part in step.problems.values() if isinstance(step, JointProblem) else [step]:
        if isinstance(part, Problem):
            nodes = part._statement.nodes()
            pairs = Support.complete(len(nodes))
            allowed = reduce(and_, (c.allowed_pairs(nodes) for c in part.constraints), pairs)
            shares.append(len(allowed) / len(pairs))
    return round(total * np.mean(shares or [1.0]))
