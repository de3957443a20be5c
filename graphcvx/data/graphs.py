"""Intake of arguments with one value per node or per pair: graphs, masks, bounds, weights."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations_with_replacement
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..errors import InputError
from ..runtime.threads import slices
from .labels import Nodes, PerNode, Role, unique_labels
from .numbers import as_pandas, is_a, number, numeric


def read_matrix(graph: Any, name: str, role: Role = Role.SETTING) -> PerNode:
    """Read a square array, sparse matrix or DataFrame, a Result, or a NetworkX or PyGSP graph."""
    if isinstance(graph, PerNode):
        return graph
    labels: Any = None
    if is_a(graph, "networkx", "Graph"):
        import networkx as nx

        labels, role = list(graph), Role.GRAPH
        for *ends, weight in graph.edges(data="weight", default=1):
            if not isinstance(weight, (Real, np.bool_)):
                raise InputError(
                    f"In {name}, the weight of {tuple(ends)!r} is {weight!r}, not a number."
                )
        graph = nx.to_scipy_sparse_array(graph) if labels else sparse.csr_array((0, 0))
    elif is_a(graph, "pygsp.graphs", "Graph"):
        graph = graph.W
    elif is_a(graph, "graphcvx", "Result"):
        graph, labels = graph.adjacency, graph.nodes
    elif is_a(graph := as_pandas(graph), "pandas", "DataFrame"):
        graph, labels = _square_frame(graph, name)
    values = numeric(graph, name)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(
            f"{name} must be a graph or a square matrix, but its shape is {values.shape}."
        )
    own = values if sparse.issparse(values) else values.astype(float)  # sparse is already a copy
    return PerNode(own, labels, name, role, square=True)


def read_graph(graph: Any, name: str = "graph") -> PerNode:
    """Read a graph whose weights must all be finite."""
    matrix = read_matrix(graph, name)
    refuse_entries(matrix, lambda values: ~np.isfinite(values), "must be finite")
    return matrix


def is_edge_table(table: Any) -> bool:
    """Tell a DataFrame with a row for each edge, like ``Result.edges()``, from a matrix."""
    if not is_a(table, "pandas", "DataFrame"):
        return False
    return "source" in table.columns and "target" in table.columns and "source" not in table.index


def read_edge_table(table: Any, name: str) -> PerNode:
    """Read each row as an arc from its source to its target, with its weight or else 1."""
    if table[["source", "target"]].isna().any(axis=None):
        raise InputError(f"{name} has a row without a source or a target. Drop that row.")
    pairs = list(zip(table["source"].tolist(), table["target"].tolist(), strict=True))
    weights = numeric(table["weight"], name).astype(float) if "weight" in table else None
    return read_graph(_from_pairs(pairs, name, weights), name)


def read_mask(mask: Any, name: str = "mask") -> PerNode:
    """Read a graph, or pairs of labels. Non-zero entries mark the pairs."""
    if is_edge_table(mask := as_pandas(mask)):
        mask = list(zip(mask["source"].tolist(), mask["target"].tolist(), strict=True))
    elif isinstance(mask, np.ndarray) and mask.shape[1:] == (2,) and not _is_two_node_mask(mask):
        mask = [tuple(pair) for pair in mask.tolist()]
    is_matrix = hasattr(mask, "shape") or is_a(mask, "networkx", "Graph")
    if is_matrix or isinstance(mask, str) or not isinstance(mask, Iterable):
        matrix = read_matrix(mask, name)
        if isinstance(matrix.values, np.ndarray):  # a table often leaves its diagonal blank
            np.fill_diagonal(matrix.values, np.nan_to_num(matrix.values.diagonal()))
        return read_graph(matrix, name)
    items = list(mask)
    rows_of_matrix = all(isinstance(row, list) and len(row) == len(items) for row in items)
    if items and rows_of_matrix and (len(items) != 2 or _is_two_node_mask(np.array(items))):
        return read_graph(items, name)
    return _from_pairs(items, name)


def read_pair_values(values: Any, name: str, allow: float = np.nan) -> PerNode | float:
    """Read a number or one per pair. The diagonal is ignored; ``allow`` is a permitted infinity."""
    if np.isscalar(values):
        return allow if values == allow else number(values, name)
    matrix = read_matrix(values, name)
    if isinstance(matrix.values, np.ndarray):
        np.fill_diagonal(matrix.values, 0.0)
    refuse_entries(matrix, lambda v: ~np.isfinite(v) & (v != allow), "must be finite")
    return matrix


def read_node_values(values: Any, name: str, allow: float = np.nan) -> PerNode | float:
    """Read a number or one per node: a vector, a Series or a dict."""
    if np.isscalar(values):
        return read_pair_values(values, name, allow)
    values, labels = _with_labels(values, name)
    vector = PerNode(numeric(values, name).astype(float), labels, name)
    if vector.values.ndim != 1:
        raise InputError(
            f"{name} must be a number or one per node, but its shape is {vector.values.shape}."
        )
    refuse_entries(vector, lambda v: ~np.isfinite(v) & (v != allow), "must be finite")
    return vector


def read_classes(classes: Any, name: str = "classes") -> PerNode:
    """Read one value of any type per node: a vector, a Series or a dict."""
    classes, labels = _with_labels(classes, name)
    values = np.asarray(classes)
    if values.dtype.kind == "U" and not isinstance(classes, np.ndarray):
        values = np.array(classes, dtype=object)  # or -1 among names would become "-1"
    if values.ndim != 1:
        raise InputError(f"{name} must have one value per node, but its shape is {values.shape}.")
    return PerNode(values, labels, name)


def read_node_table(table: Any, name: str, role: Role = Role.SETTING) -> PerNode:
    """Read finite numbers with one row per node: an array, a DataFrame or a dict of rows."""
    table, labels = _with_labels(table, name)
    values = numeric(table, name)
    if values.ndim != 2 or sparse.issparse(values) or not values.size:
        raise InputError(
            f"{name} must be dense with one row per node, not of shape {values.shape}."
        )
    rows = PerNode(values.astype(float), labels, name, role)
    refuse_entries(rows, lambda v: ~np.isfinite(v), "must be finite")
    return rows


def symmetric_adjacency(graph: Any, name: str = "graph") -> tuple[sparse.csr_array, Nodes]:
    """Read an undirected graph, without its self-loops."""
    if is_a(graph, "graphcvx", "Result") and graph.directed:
        raise InputError(f"{name} is directed, and this needs symmetry. Pass its .undirected().")
    matrix = read_graph(graph, name)
    nodes = Nodes.among([matrix])
    weights = sparse.csr_array(nodes.align(matrix))
    mirror = weights.T.tocsr()
    parts = ("indptr", "indices", "data")
    if not all(np.array_equal(getattr(weights, part), getattr(mirror, part)) for part in parts):
        remedy = " If the graph is directed, pass (W + W.T) / 2, or NetworkX's to_undirected()."
        weights = nodes.align(symmetrized(matrix, remedy))
    elif weights.data.all() and not weights.diagonal().any():  # the usual case
        return weights, nodes
    return off_diagonal(weights), nodes


def off_diagonal(matrix: Any) -> sparse.csr_array:
    """Return the non-zeros of a dense or sparse matrix, without its diagonal."""
    matrix = sparse.csr_array(matrix)
    if not (diagonal := matrix.diagonal()).any() and matrix.has_canonical_format:
        matrix = matrix.astype(float)
        matrix.eliminate_zeros()
        return matrix
    return matrix - sparse.diags_array(diagonal)


def symmetrized(matrix: PerNode, remedy: str = "") -> PerNode:
    """Remove asymmetry at the level of round-off, and refuse any more."""
    values = matrix.values
    if isinstance(values, np.ndarray) and _averaged_in_place(values):  # the usual case
        return matrix
    roots = np.sqrt(np.abs(values.diagonal()))
    dense_scale = isinstance(values, np.ndarray) and roots.all()
    scale = np.outer(roots, roots) if dense_scale else abs(values).max() or 1.0
    skew = abs(values - values.T) / scale
    if skew.max() > 1e-6:
        i, j = np.unravel_index(skew.argmax(), values.shape)
        a, b = matrix.label(int(i)), matrix.label(int(j))
        raise InputError(
            f"{matrix.name} must be symmetric, but entry ({a!r}, {b!r}) is {values[i, j]:g} and "
            f"entry ({b!r}, {a!r}) is {values[j, i]:g}.{remedy}"
        )
    return replace(matrix, values=(values + values.T) / 2)


def _averaged_in_place(values: Array) -> bool:
    """Symmetrize in tiles that fit the cache. Return False at any asymmetry beyond round-off."""
    slack = 1e-12 * np.abs(values.diagonal()).min()
    for rows, cols in combinations_with_replacement(slices(len(values), 200), 2):
        skew = values[rows, cols] - values[cols, rows].T
        if not (largest := np.abs(skew).max()) <= slack:
            return False
        if largest:
            middle = (values[rows, cols] + values[cols, rows].T) / 2
            values[rows, cols], values[cols, rows] = middle, middle.T
    return True


def refuse_entries(argument: PerNode, is_bad: Callable[[Array], Array], rule: str) -> None:
    """Raise an error that names the first bad entry, if there is one."""
    values = argument.values
    if sparse.issparse(values):
        if not is_bad(values.data).any():
            return
        entries = values.tocoo()
        places = np.column_stack([entries.row, entries.col])[is_bad(entries.data)]
    else:
        flags = is_bad(values)
        places = np.argwhere(flags) if flags.any() else np.empty((0, 2), dtype=int)
    if len(places):
        ends = places[0][: 1 + argument.square]
        where = " and ".join(repr(argument.label(end)) for end in ends)
        raise InputError(
            f"{argument.name} {rule}, but has {values[tuple(places[0])]:g} at "
            f"node{'s' * argument.square} {where}."
        )


def _is_two_node_mask(table: Array) -> bool:
    """Tell a 2 x 2 mask from two pairs of labels, of which one at least is not 0 or 1."""
    return len(table) == 2 and (table.dtype.kind in "bf" or set(table.ravel().tolist()) <= {0, 1})


def _with_labels(values: Any, name: str) -> tuple[Any, list[Any] | None]:
    if isinstance(values := as_pandas(values), Mapping):
        return list(values.values()), list(values)
    if is_a(values, "pandas", "Series", "DataFrame"):
        return values, unique_labels(values.index, name)
    return values, None


def _square_frame(frame: Any, name: str) -> tuple[Any, list[Any]]:
    """Put a DataFrame's rows in the order of its columns."""
    rows, columns = unique_labels(frame.index, name), unique_labels(frame.columns, name)
    if set(rows) == set(columns):
        return frame.iloc[frame.index.get_indexer(frame.columns)], columns
    if rows == list(range(len(rows))) or len(rows) != len(columns):
        return frame, columns
    if columns == list(range(len(columns))):
        return frame, rows
    odd = next(label for label in rows if label not in columns)
    raise InputError(f"{name} needs the same labels on both axes, but {odd!r} is only a row.")


def _from_pairs(pairs: list[Any], name: str, weights: Array | None = None) -> PerNode:
    index: dict[Any, int] = {}
    ends = []
    for pair in pairs:
        if not isinstance(pair, (tuple, list, frozenset, set)) or len(pair) != 2:
            raise InputError(
                f"{name} must be a matrix, a graph, or pairs of labels such as [('a', 'b')], "
                f"but it holds {pair!r}."
            )
        places = [index.setdefault(label, len(index)) for label in pair]
        ends += places if isinstance(pair, (tuple, list)) else places + places[::-1]
    rows, cols = np.array(ends, dtype=int).reshape(-1, 2).T
    weights = np.ones(len(rows)) if weights is None else weights
    marks = sparse.csr_array((weights, (rows, cols)), shape=(len(index), len(index)))
    return PerNode(marks, list(index), name, Role.PAIRS, square=True)


def read_templates(V: Any, name: str = "V") -> PerNode:
    """Read orthonormal columns with one row per node, and undo the rounding of a stored copy."""
    table = V if isinstance(V, PerNode) else read_node_table(V, name, Role.DATA)
    vectors, (n, k) = table.values, table.values.shape
    if k > n:
        raise InputError(
            f"{name} has {k} columns for {n} nodes, so they cannot be orthonormal. "
            "Give one row per node: transpose it."
        )
    while (error := np.abs(skew := vectors.T @ vectors - np.eye(k)).max()) > 1e-12:
        if error > 1e-5:
            raise InputError(
                f"The columns of {name} must be orthonormal, but V'V differs from I by "
                f"{error:.2g}. Use the eigenvectors from numpy.linalg.eigh, or "
                f"numpy.linalg.qr({name}).Q."
            )
        vectors = vectors - vectors @ skew / 2  # a Newton-Schulz step
    return replace(table, values=vectors)
