"""Where to draw the nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array
from ..data.graphs import read_node_table
from ..data.labels import Nodes
from ..data.numbers import is_a
from ..errors import InputError

_MOST_FOR_STRESS = 300


@dataclass(frozen=True)
class Placement:
    """Two coordinates per node, which on a map are longitude and latitude."""

    xy: Array
    is_map: bool = False


def given_placement(positions: Any, nodes: Nodes) -> Placement:
    """Align the user's coordinates. Labelled ones may cover more nodes than are drawn."""
    is_map = False
    if is_a(positions, "pandas", "DataFrame"):
        names = {str(column).lower(): column for column in positions.columns}
        east = [names[name] for name in ("longitude", "lon", "lng", "long") if name in names]
        north = [names[name] for name in ("latitude", "lat") if name in names]
        if is_map := bool(east and north):
            positions = positions[[east[0], north[0]]]
    xy = nodes.pick(read_node_table(positions, "positions"))
    if xy.shape[1] != 2:
        raise InputError(f"positions must have two columns, not {xy.shape[1]}.")
    return Placement(xy, is_map)


def automatic_placement(adjacency: sparse.csr_array) -> Placement:
    """Lay out each component by its hop distances, and pack them in rows, the largest first."""
    from scipy.sparse.csgraph import connected_components

    component = connected_components(adjacency, directed=False)[1]
    order = np.argsort(component, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(component[order])) + 1)
    xy, row_width = np.zeros((component.size, 2)), 1.5 * np.sqrt(component.size)
    left = top = height = 0.0
    for members in sorted(groups, key=len, reverse=True):
        side = np.sqrt(members.size)
        if left + side > row_width:
            left, top, height = 0.0, top - height, 0.0
        local = (
            _embedded(adjacency[members][:, members])
            if members.size > 2
            else np.eye(members.size, 2)
        )
        local -= (local.min(axis=0) + local.max(axis=0)) / 2
        xy[members] = local / (np.ptp(local, axis=0).max() or 1) * (side - 0.7) + (
            left + side / 2,
            top - side / 2,
        )
        left, height = left + side, max(height, side)
    return Placement(xy)


def _embedded(adjacency: sparse.csr_array) -> Array:
    """Scale the hop distances to a few pivots down to the plane (Brandes and Pich, 2006)."""
    from scipy.sparse.csgraph import shortest_path

    n, rng = adjacency.shape[0], np.random.default_rng(0)
    pivots = np.arange(n) if n <= _MOST_FOR_STRESS else rng.choice(n, 40, replace=False)
    hops = shortest_path(adjacency, "D", unweighted=True, indices=pivots).T
    squares = hops**2 - (hops**2).mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    vectors, values, _ = np.linalg.svd(squares, full_matrices=False)
    xy = vectors[:, :2] * np.sqrt(values[:2] / 2)
    xy += 0.01 * xy.std() * rng.standard_normal(xy.shape)  # parts nodes with equal distances
    if n <= _MOST_FOR_STRESS:
        weights = 1 / np.where(hops > 0, hops, np.inf) ** 2
        for _ in range(60):  # stress majorisation
            steps = xy[:, None] - xy
            stretch = hops / np.maximum(np.linalg.norm(steps, axis=2), 1e-9)
            pulled = weights @ xy + np.einsum("ij,ijk->ik", weights * stretch, steps)
            xy = (xy + pulled / weights.sum(axis=1, keepdims=True)) / 2
    return xy
