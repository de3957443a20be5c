"""Whether spectral templates suffice to recover an adjacency matrix.

The certificates are those of Segarra, Marques, Mateos and Ribeiro (2017), for the program that
minimises the total weight with the first node's degree fixed at 1. They need the true graph, so
they serve analysis. They are sufficient but not necessary, as they ignore that weights are
non-negative.

The published formulas invert matrices of order n^2. Each is a simple matrix plus a term of low
rank, so Woodbury's identity cuts the cost from n^6 to n^4 for a graph of bounded degree.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array
from .data.graphs import read_templates, symmetric_adjacency
from .data.numbers import number
from .errors import InputError
from .runtime.memory import require_memory

__all__ = ["degrees_of_freedom", "eta_p", "is_unique", "psi_r"]

# The certificates hold for any delta, so the least over this grid is reported.
_DELTAS = np.geomspace(1e-3, 10, 9)
# The Gram matrices have entries of about 1, so a smaller eigenvalue is round-off.
_SINGULAR = 1e-11


def degrees_of_freedom(templates: Any) -> int:
    """Return the dimension of the symmetric matrices with these eigenvectors and no diagonal.

    ``templates`` has one row per node and orthonormal columns. With all n of them, the answer is
    n - rank(V * V). It is 0 if no graph fits exactly, as is usual for estimated templates.
    """
    V = read_templates(templates).values
    n, k = V.shape
    # Such a matrix is V diag(eigenvalues) V' plus any symmetric matrix on the complement of V.
    eigenvalues = np.linalg.eigvalsh(V**2 @ (V**2).T + (np.eye(n) - V @ V.T) ** 2)
    rank = np.count_nonzero(eigenvalues > n * np.finfo(float).eps * eigenvalues[-1])
    return int(k + (n - k) * (n - k + 1) // 2 - rank)


def is_unique(templates: Any) -> bool:
    """Tell whether the templates alone fix an adjacency matrix, up to its scale.

    With all n templates, this is the test rank(V * V) = n - 1.

    >>> is_unique(np.linalg.eigh([[0, 1, 0], [1, 0, 2], [0, 2, 0]])[1])
    True
    """
    return degrees_of_freedom(templates) == 1


def psi_r(graph: Any, templates: Any = None, delta: float | None = None) -> float:
    r"""Return :math:`\psi_R`. Below 1, all n templates are sure to recover ``graph``.

    It is infinite if the rank condition fails: then other graphs on the same edges fit too.

    Parameters
    ----------
    graph : graph
        The truth, at any scale.
    templates : array or DataFrame, optional
        Its eigenvectors, one per column. They matter only where eigenvalues repeat.
    delta : float, optional
        The formula's free constant. By default, the best of a grid from 0.001 to 10.
    """
    is_edge, V = _read(graph, templates)
    n = len(V)
    if V.shape[1] < n:
        raise InputError(f"psi_r needs all {n} templates, not {V.shape[1]}. Use eta_p.")
    pairs = ~np.eye(n, dtype=bool).ravel()
    # R R' = I + F diag(signs) F'
    F, signs, is_edge = _outer_products(V)[pairs], np.r_[-np.ones(n), 1.0], is_edge[pairs]
    inside, outside = F[is_edge], F[~is_edge]
    if _is_singular(np.eye(len(inside)) + (inside * signs) @ inside.T):
        return np.inf
    gram_inside, gram_outside = inside.T @ inside, outside.T @ outside

    def at(squared: float) -> float:
        core = np.diag(signs) + gram_inside + gram_outside / (1 + squared)
        return squared / (1 + squared) * _row_norm(outside @ np.linalg.solve(core, inside.T))

    return _least(at, delta)


def eta_p(graph: Any, templates: Any, delta: float | None = None) -> float:
    r"""Return :math:`\eta_P`. Below 1, these few templates are sure to recover ``graph``.

    It is infinite if the rank condition fails: then other graphs on the same edges fit too.

    Parameters
    ----------
    graph : graph
        The truth, at any scale.
    templates : array or DataFrame
        Some of its eigenvectors, one per column.
    delta : float, optional
        The formula's free constant. By default, the best of a grid from 0.001 to 10.
    """
    is_edge, V = _read(graph, templates)
    (n, k), span = V.shape, V @ V.T
    # Eliminating the part of the shift that lies outside the templates leaves the quadratic form
    # |S - S'|^2 / 2 + (|S V|^2 - |diag(V'S V)|^2) / 2 + |diag S|^2 + (first degree)^2.
    # Its first two terms are `simple`, and the rest is F diag(signs) F'.
    edges, loops = np.flatnonzero(is_edge), np.arange(n) * (n + 1)
    units = np.zeros((n * n, n + edges.size))
    units[np.r_[loops, edges], np.arange(n + edges.size)] = 1
    outer, signs = _outer_products(V), np.r_[np.full(k, -0.5), np.ones(1 + n)]
    F = np.hstack([outer, units])
    rows, cols = np.divmod(edges, n)
    simple = np.eye(edges.size) - (edges[:, None] == cols * n + rows)
    simple += (rows[:, None] == rows) * span[np.ix_(cols, cols)] / 2
    if _is_singular(simple + (outer[edges] * signs[: k + 1]) @ outer[edges].T):
        return np.inf
    basis = np.linalg.eigh(span)[1]
    rotated = basis.T @ F.T.reshape(-1, n, n) @ basis
    is_known = np.arange(n) >= n - k

    def at(squared: float) -> float:
        # In this basis, `simple` couples each entry to its mirror image alone.
        own = np.broadcast_to(squared + 1 + is_known / 2, (n, n))
        solved = (own.T * rotated + rotated.transpose(0, 2, 1)) / (own * own.T - 1)
        solved = (basis @ solved @ basis.T).reshape(-1, n * n).T
        core = np.vstack([outer.T @ solved, solved[loops], solved[edges]])
        core += np.diag(np.r_[1 / signs, np.full(edges.size, -1 / squared)])
        return _row_norm(solved[~is_edge] @ np.linalg.inv(core)[:, -edges.size :])

    return _least(at, delta)


def _read(graph: Any, templates: Any) -> tuple[Array, Array]:
    """Return which entries of the flattened adjacency are edges, and the aligned templates."""
    adjacency, nodes = symmetric_adjacency(graph)
    n = len(nodes)
    needed = 56 * n**2 * (2 * n + adjacency.nnz)
    require_memory(needed, "The certificate", "Use fewer nodes, or is_unique.")
    W = adjacency.toarray()
    if W.min() < 0 or not W[0].any():
        raise InputError(
            f"graph must have no negative weight, and an edge at its first node, "
            f"{nodes.labels[0]!r}, whose degree fixes the scale."
        )
    if templates is None:
        return W.ravel() != 0, np.linalg.eigh(W)[1]
    V = nodes.align(read_templates(templates))
    error = np.linalg.norm(W @ V - V * np.diag(V.T @ W @ V)) / np.linalg.norm(W)
    if error > 1e-6:
        raise InputError(
            f"templates must be eigenvectors of graph, but they miss by {error:.2g} of its norm. "
            "Take them from numpy.linalg.eigh of its adjacency."
        )
    return W.ravel() != 0, V


def _outer_products(V: Array) -> Array:
    """Return as columns each flattened v v', then the entries that sum to the first degree."""
    n = len(V)
    return np.c_[(V[:, None] * V).reshape(n * n, -1), np.arange(n * n) < n]


def _is_singular(gram: Array) -> bool:
    return bool(np.linalg.eigvalsh(gram)[0] < _SINGULAR)


def _row_norm(matrix: Array) -> float:
    return float(np.abs(matrix).sum(axis=1).max(initial=0.0))


def _least(at: Callable[[float], float], delta: float | None) -> float:
    deltas = _DELTAS if delta is None else [number(delta, "delta", above=0)]
    least = float(min(at(value**2) for value in deltas))
    # Graphs that tie with another optimum give exactly 1, which round-off must not certify.
    return 1.0 if abs(least - 1) < 1e-6 else least
