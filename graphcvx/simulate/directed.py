"""Directed graphs, and the processes that run on them. ``graph[i, j]`` is the effect of i on j.

``noise`` is the standard deviation of each node's own disturbance. A graph with labels gives
DataFrames. A process that would grow without limit is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..data.graphs import read_graph, read_node_values
from ..data.labels import Nodes
from ..data.numbers import count, number, numeric
from ..errors import InputError
from .graphs import Range, erdos_renyi
from .signals import labelled, require_eigenvector_room

#: A safe cap on the steps that are dropped at the start, for a process that is barely stable.
_LONGEST_BURN_IN = 100_000


def random_digraph(
    n: int,
    p: float,
    *,
    weights: Range = (0.3, 0.6),
    signed: bool = True,
    acyclic: bool = False,
    max_radius: float | None = 0.8,
    random_state: Any = None,
) -> sparse.csr_array:
    """Make each ordered pair an arc with probability ``p``; if ``acyclic``, only those with i < j.

    Sizes are uniform on ``weights``, with random signs if ``signed``. All are scaled down if the
    spectral radius would exceed ``max_radius``.
    """
    rng = np.random.default_rng(random_state)
    up, down = (erdos_renyi(n, p, weights=weights, random_state=rng) for _ in range(2))
    graph = sparse.csr_array(sparse.triu(up) if acyclic else sparse.triu(up) + sparse.tril(down))
    if signed:
        graph.data *= rng.choice([-1.0, 1.0], graph.nnz)
    if max_radius is None or acyclic:
        return graph
    most = number(max_radius, "max_radius", above=0)
    return graph * (most / max(_radius(_arcs(graph)[0]), most))


def causal_process_signals(
    graph: Any,
    n_samples: int,
    noise: float = 1.0,
    *,
    coefficients: Sequence[Sequence[float]] = ((0, 1),),
    random_state: Any = None,
) -> Any:
    """Draw consecutive times of x[t] = sum over s of x[t - s] P_s(W), plus noise.

    ``coefficients[s - 1]`` lists those of the polynomial P_s, from the constant up. The start is
    dropped, for as long as the process remembers it.
    """
    (W, nodes), m = _arcs(graph), count(n_samples, "n_samples", 1)
    rows = (
        [numeric(row, "coefficients") for row in coefficients] if np.iterable(coefficients) else []
    )
    if not rows or not all(row.ndim == 1 and row.size and np.isfinite(row).all() for row in rows):
        raise InputError(
            "coefficients must hold a list of numbers per lag: [[0, 1], [-0.2, 0, 0.3]]."
        )
    n, order = len(W), len(rows)
    lags = np.vstack([sum(c * np.linalg.matrix_power(W, j) for j, c in enumerate(r)) for r in rows])
    companion = np.hstack([lags, np.eye(order * n, (order - 1) * n)])
    radius = _stable(companion, "The companion matrix of the lags", "or the coefficients ")
    burn_in = min(order * n + int(np.log(1e-6) / np.log(max(radius, 0.5))), _LONGEST_BURN_IN)
    X = _noise((order + burn_in + m, n), noise, np.random.default_rng(random_state))
    for t in range(order, len(X)):
        X[t] += X[t - order : t][::-1].ravel() @ lags
    return labelled(X[-m:], nodes)


def sem_signals(
    graph: Any, n_samples: int, noise: float = 0.0, *, gains: Any = 1.0, random_state: Any = None
) -> tuple[Any, Any]:
    """Draw white inputs U, and return X and U, where X = X W + U diag(gains) + noise."""
    model = _Structure(graph, "graph", gains)
    return model.draw(count(n_samples, "n_samples", 1), noise, np.random.default_rng(random_state))


def switched_sem_signals(
    graphs: Sequence[Any],
    n_batches: int,
    batch_size: int,
    noise: float = 0.0,
    *,
    stay: float = 0.0,
    gains: Any = 1.0,
    random_state: Any = None,
) -> tuple[list[Any], list[Any], Array]:
    """Return batches of ``sem_signals``, their inputs, and which of ``graphs`` each came from.

    A batch keeps the state before it with probability ``stay``, and otherwise draws one.
    """
    rng, stay = np.random.default_rng(random_state), number(stay, "stay", 0, 1)
    given = graphs if isinstance(graphs, (list, tuple)) else []
    models = [_Structure(graph, f"graphs[{s}]", gains) for s, graph in enumerate(given)]
    if len({tuple(model.nodes.labels) for model in models}) != 1:
        raise InputError("graphs must be a list of graphs on the same nodes, in the same order.")
    states = rng.integers(len(graphs), size=count(n_batches, "n_batches", 1))
    for t in np.flatnonzero(rng.random(n_batches - 1) < stay):
        states[t + 1] = states[t]
    size = count(batch_size, "batch_size", 1)
    drawn = [models[s].draw(size, noise, rng) for s in states]
    return [X for X, _ in drawn], [U for _, U in drawn], states


def kernel_sem_signals(
    graph: Any,
    n_samples: int,
    noise: float = 1.0,
    *,
    link: Callable[[Array], Array] | Sequence[Callable[[Array], Array]] = (np.tanh, np.sin, np.cos),
    lag: int = 0,
    random_state: Any = None,
) -> Any:
    """Draw x_j[t] = sum over i of W_ij link(x_i[t - lag]), plus noise.

    If ``link`` lists several functions, each arc draws one. Without a lag there must be no cycle.
    """
    (W, nodes), rng = _arcs(graph), np.random.default_rng(random_state)
    links: list[Any] = list(link) if isinstance(link, (list, tuple)) else [link]
    if not links or not all(map(callable, links)):
        raise InputError(
            "link must be a function of an array, such as numpy.tanh, or a list of them."
        )
    kinds, m = rng.integers(len(links), size=W.shape), count(n_samples, "n_samples", 1)
    parts = [(f, W * (kinds == k)) for k, f in enumerate(links)]
    X = _noise((m + 200 * count(lag, "lag"), len(W)), noise, rng)
    with np.errstate(all="ignore"):
        for t in range(lag, len(X)) if lag else ():
            X[t] += sum(f(X[t - lag]) @ part for f, part in parts)
        for j in () if lag else _in_causal_order(W):
            causes = np.flatnonzero(W[:, j])
            X[:, j] += sum(f(X[:, causes]) @ part[causes, j] for f, part in parts)
        if not np.abs(X).max() < 1e8 * (1 + noise):
            raise InputError(
                "The process is unstable: it diverged. Use smaller weights or a bounded link."
            )
    return labelled(X[-m:], nodes)


class _Structure:
    """A checked structural model, from which any number of batches may be drawn."""

    def __init__(self, graph: Any, name: str, gains: Any) -> None:
        from scipy.linalg import lu_factor

        W, self.nodes = _arcs(graph)
        if W.diagonal().any():
            raise InputError(
                f"{name} has a self-loop, which a structural model cannot. Zero its diagonal."
            )
        _stable(W, name)
        self._factors = lu_factor(np.eye(len(W)) - W.T)
        self._gains = self.nodes.align(read_node_values(gains, "gains"))

    def draw(self, size: int, noise: float, rng: np.random.Generator) -> tuple[Any, Any]:
        from scipy.linalg import lu_solve

        U = rng.standard_normal((size, len(self.nodes)))
        X = lu_solve(self._factors, (U * self._gains + _noise(U.shape, noise, rng)).T).T
        return labelled(X, self.nodes), labelled(U, self.nodes)


def _arcs(graph: Any) -> tuple[Array, Nodes]:
    matrix = read_graph(graph)
    nodes = Nodes.among([matrix])
    require_eigenvector_room(len(nodes))
    return sparse.csr_array(nodes.align(matrix)).toarray(), nodes


def _noise(shape: tuple[int, ...], noise: float, rng: np.random.Generator) -> Array:
    return number(noise, "noise", least=0) * rng.standard_normal(shape)


def _radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def _stable(matrix: Array, name: str, also: str = "") -> float:
    if (radius := _radius(matrix)) > 1 - 1e-9:
        raise InputError(
            f"{name} has spectral radius {radius:.3g}, so the process is unstable. "
            f"Scale the weights {also}down until it is below 1."
        )
    return radius


def _in_causal_order(W: Array) -> list[int]:
    import networkx as nx

    graph = nx.from_numpy_array(W, create_using=nx.DiGraph)
    if not nx.is_directed_acyclic_graph(graph):
        raise InputError("graph has a cycle. Pass lag=1, or draw one with acyclic=True.")
    return list(nx.topological_sort(graph))
