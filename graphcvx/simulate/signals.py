"""Gaussian signals on a graph: one per row. A graph with labels gives a DataFrame.

``noise`` is the standard deviation of added white noise.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..algebra.support import Array
from ..data.graphs import read_graph, symmetric_adjacency, symmetrized
from ..data.labels import Nodes
from ..data.numbers import choice, count, number
from ..data.statistics import only_one
from ..errors import InputError, TooLargeError
from ..runtime import memory_shortfall


def smooth_signals(
    graph: Any,
    n_samples: int,
    noise: float = 0.0,
    *,
    kind: str = "pseudoinverse",
    strength: float = 1.0,
    random_state: Any = None,
) -> Any:
    """Draw signals that vary little along the edges.

    With u white and t = ``strength``, ``kind`` is ``"pseudoinverse"``, whose covariance is
    pinv(t L); ``"tikhonov"``, inv(I + t L) u; or ``"heat"``, exp(-t L) u.
    """
    laplacian, nodes = _shift(graph, "laplacian")
    values, vectors = np.linalg.eigh(number(strength, "strength", above=0) * laplacian)
    varying = values > len(values) * np.finfo(float).eps * values[-1]
    gains = {
        "pseudoinverse": varying / np.sqrt(np.where(varying, values, 1.0)),
        "tikhonov": 1 / (1 + values),
        "heat": np.exp(-values),
    }
    return _filtered(
        vectors, gains[choice(kind, "kind", gains)], nodes, n_samples, noise, random_state
    )


def gmrf_signals(
    graph: Any = None,
    n_samples: int = 100,
    noise: float = 0.0,
    *,
    ridge: float = 1.0,
    precision: Any = None,
    random_state: Any = None,
) -> Any:
    """Draw from a Gaussian Markov random field.

    Give its ``precision``, or a ``graph``, whose precision is diag(sum |W| + ridge) - W.
    That is L + ridge I if no weight is negative.
    """
    if only_one(graph=graph, precision=precision) == "graph":
        adjacency, nodes = _shift(graph, "adjacency")
        matrix = (
            np.diag(np.abs(adjacency).sum(axis=1) + number(ridge, "ridge", above=0)) - adjacency
        )
    else:
        given = symmetrized(read_graph(precision, "precision"))
        nodes = Nodes.among([given])
        matrix = _dense(nodes.align(given))
    values, vectors = np.linalg.eigh(matrix)
    if values[0] <= len(values) * np.finfo(float).eps * values[-1]:
        raise InputError(
            f"precision must be positive definite, but has the eigenvalue {values[0]:.3g}."
        )
    return _filtered(vectors, values**-0.5, nodes, n_samples, noise, random_state)


def stationary_signals(
    graph: Any,
    n_samples: int,
    noise: float = 0.0,
    *,
    filter: Callable[[Array], Array] | Sequence[float] | None = None,
    shift: str = "adjacency",
    random_state: Any = None,
) -> Any:
    """Draw h(S) u for white u, where S is the graph's "adjacency" or "laplacian".

    ``filter`` is h: a function of the eigenvalues, or a polynomial's coefficients from the
    constant up. The default is the low-pass exp(W / r) or exp(-L / r), r being the spectral radius.
    """
    matrix, nodes = _shift(graph, choice(shift, "shift", ("adjacency", "laplacian")))
    values, vectors = np.linalg.eigh(matrix)
    if filter is None:
        gains = np.exp((1 if shift == "adjacency" else -1) * values / (np.abs(values).max() or 1))
    else:
        gains = (
            filter(values) if callable(filter) else np.polynomial.polynomial.polyval(values, filter)
        )
    if not np.isfinite(gains).all():
        raise InputError("filter must be finite at every eigenvalue of the shift.")
    return _filtered(vectors, gains, nodes, n_samples, noise, random_state)


def _shift(graph: Any, kind: str) -> tuple[Array, Nodes]:
    adjacency, nodes = symmetric_adjacency(graph)
    weights = _dense(adjacency)
    if kind == "adjacency":
        return weights, nodes
    if weights.min() < 0:
        raise InputError("A Laplacian needs non-negative weights: use positive() or absolute().")
    return np.diag(weights.sum(axis=1)) - weights, nodes


def _dense(matrix: Any) -> Array:
    if shortfall := memory_shortfall(48 * matrix.shape[0] ** 2):
        raise TooLargeError(f"The eigenvectors of this graph {shortfall}. Use fewer nodes.")
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _filtered(
    vectors: Array, gains: Array, nodes: Nodes, n_samples: int, noise: float, random_state: Any
) -> Any:
    rng, shape = np.random.default_rng(random_state), (count(n_samples, "n_samples", 1), len(nodes))
    # Filtering in the node domain keeps a seed's draw free of the eigenvectors' arbitrary signs.
    signals = (rng.standard_normal(shape) @ vectors * gains) @ vectors.T
    if number(noise, "noise", least=0):
        signals += noise * rng.standard_normal(shape)
    if isinstance(nodes.labels, range):
        return signals
    import pandas as pd

    return pd.DataFrame(signals, columns=pd.Index(nodes.labels, tupleize_cols=False))
