"""Graphs to simulate on. Each is a symmetric ``scipy.sparse.csr_array``.

``weights=(low, high)`` draws the weights uniformly; otherwise they are 1. ``connected=True``
draws again until the graph is connected. ``random_state`` is a seed or a NumPy generator.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Support
from ..data.numbers import count, number
from ..errors import InputError
from ..runtime.memory import require_memory

Range = tuple[float, float] | None
#: A safe cap on the attempts to draw a connected graph.
_MOST_DRAWS = 1000


def erdos_renyi(
    n: int, p: float, *, weights: Range = None, connected: bool = False, random_state: Any = None
) -> sparse.csr_array:
    """Make each pair an edge with probability ``p``."""
    sizes, p = [count(n, "n", 2)], number(p, "p", 0, 1)
    return stochastic_block(
        sizes, p, p, weights=weights, connected=connected, random_state=random_state
    )


def stochastic_block(
    sizes: Sequence[int],
    p_within: float,
    p_between: float,
    *,
    weights: Range = None,
    connected: bool = False,
    random_state: Any = None,
) -> sparse.csr_array:
    """Join consecutive groups of nodes, with one probability within a group and one between."""
    rng = np.random.default_rng(random_state)
    starts = np.cumsum([0, *(count(size, "Each size", 1) for size in sizes)])
    chances = number(p_within, "p_within", 0, 1), number(p_between, "p_between", 0, 1)

    def draw() -> sparse.csr_array:
        ends = []
        for a, b in combinations_with_replacement(range(len(sizes)), 2):
            cells = int(sizes[a]) * int(sizes[b])
            drawn = rng.binomial(cells, chances[int(a != b)])
            require_memory(100 * drawn, f"A graph of {drawn // 2:,} edges", "Lower the density.")
            picks = rng.choice(cells, drawn, replace=False)
            rows, cols = starts[a] + picks // sizes[b], starts[b] + picks % sizes[b]
            ends.append(np.array([rows, cols])[:, rows < cols])
        return _weighted(int(starts[-1]), np.hstack(ends), weights, rng)

    return _redrawn(draw, connected)


def barabasi_albert(
    n: int, m: int = 1, *, weights: Range = None, random_state: Any = None
) -> sparse.csr_array:
    """Grow a graph with hubs: each new node joins ``m`` others, in proportion to their degrees."""
    import networkx as nx

    rng = np.random.default_rng(random_state)
    graph = nx.barabasi_albert_graph(
        count(n, "n", 2), count(m, "m", 1, n - 1), int(rng.integers(2**32))
    )
    return _weighted(n, np.array(graph.edges).T, weights, rng)


def random_geometric(
    n: int,
    sigma: float = 0.5,
    threshold: float = 0.75,
    *,
    connected: bool = False,
    return_positions: bool = False,
    random_state: Any = None,
) -> Any:
    """Join uniform points of the unit square by the weights exp(-distance**2 / (2 sigma**2)).

    Weights under ``threshold`` are dropped. The defaults are those of Dong et al. (2016).
    """
    from scipy.spatial import KDTree

    rng, positions = np.random.default_rng(random_state), np.empty((count(n, "n", 2), 2))
    spread = 2 * number(sigma, "sigma", above=0) ** 2
    radius = np.sqrt(-spread * np.log(number(threshold, "threshold", above=0, most=1)))

    def draw() -> sparse.csr_array:
        rng.random(out=positions)
        pairs = Support.of(n, *KDTree(positions).query_pairs(radius, output_type="ndarray").T)
        steps = positions[pairs.pairs[0]] - positions[pairs.pairs[1]]
        return pairs.matrix(np.exp(-(steps**2).sum(axis=1) / spread))

    graph = _redrawn(draw, connected)
    return (graph, positions) if return_positions else graph


def grid(
    n_rows: int, n_columns: int, *, weights: Range = None, random_state: Any = None
) -> sparse.csr_array:
    """Join each cell of a grid to the four beside it. Nodes are numbered row by row."""
    cells = np.arange(count(n_rows, "n_rows", 1) * count(n_columns, "n_columns", 1)).reshape(
        n_rows, -1
    )
    ends = [
        np.r_[cells[:, :-1].ravel(), cells[:-1].ravel()],
        np.r_[cells[:, 1:].ravel(), cells[1:].ravel()],
    ]
    return _weighted(cells.size, ends, weights, np.random.default_rng(random_state))


def path(n: int, *, weights: Range = None, random_state: Any = None) -> sparse.csr_array:
    """Join ``n`` nodes in a chain."""
    return grid(1, count(n, "n", 2), weights=weights, random_state=random_state)


def _weighted(n: int, ends: Any, weights: Range, rng: np.random.Generator) -> sparse.csr_array:
    pairs = Support.of(n, *ends)
    if weights is None:
        return pairs.matrix(np.ones(len(pairs)))
    if np.shape(weights) != (2,):
        raise InputError(f"weights must be a range (low, high), not {weights!r}.")
    low = number(weights[0], "The lowest weight")
    return pairs.matrix(rng.uniform(low, number(weights[1], "The highest weight", low), len(pairs)))


def _redrawn(draw: Callable[[], sparse.csr_array], connected: bool) -> sparse.csr_array:
    from scipy.sparse.csgraph import connected_components

    for _ in range(_MOST_DRAWS):
        graph = draw()
        if not connected or connected_components(graph, return_labels=False) == 1:
            return graph
    raise InputError(f"None of {_MOST_DRAWS} draws was connected. Ask for a denser graph.")
