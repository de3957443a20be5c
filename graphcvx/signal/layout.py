"""Signals come in as vectors, tables or labelled ones, and go out as they came."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..data.numbers import as_pandas, choice, is_a, numeric
from ..errors import InputError
from ..runtime.memory import require_memory
from .domain import Domain


@dataclass(frozen=True)
class Layout:
    """How the caller held the signals. Inside, they are rows in the order of the graph's nodes."""

    is_single: bool
    is_transposed: bool = False
    #: For pandas: the labels of the nodes, and where each of the graph's nodes is among them.
    labels: Any = None
    order: Array | None = None
    #: A DataFrame's labels for the signals, or the name of a Series.
    samples: Any = None

    @classmethod
    def of_graph(cls, domain: Domain, is_single: bool = True) -> Layout:
        """For signals that the graph itself gives: labelled if it is."""
        is_bare = isinstance(domain.nodes.labels, range)
        return cls(is_single, labels=None if is_bare else domain.index)

    def signals(self, values: Array) -> Any:
        """Give back an array of (signal, node)."""
        if self.labels is None:
            return values[0] if self.is_single else values.T if self.is_transposed else values
        import pandas as pd

        if self.is_single:
            return pd.Series(self._sorted(values)[0], self.labels, name=self.samples)
        return self._frame(values, self.samples)

    def bands(self, values: Array) -> Any:
        """Give back an array of (band, signal, node)."""
        if self.labels is None and self.is_single:
            return values[:, 0]
        if self.labels is None:
            return values.swapaxes(1, 2) if self.is_transposed else values
        import pandas as pd

        index = pd.RangeIndex(len(values), name="band")
        if not self.is_single:
            stacked = self.samples[np.tile(np.arange(values.shape[1]), len(values))]
            levels = map(stacked.get_level_values, range(stacked.nlevels))
            index = pd.MultiIndex.from_arrays([index.repeat(values.shape[1]), *levels])
        return self._frame(values.reshape(-1, values.shape[2]), index)

    def _sorted(self, values: Array) -> Array:
        return values if self.order is None else values[:, np.argsort(self.order)]

    def _frame(self, values: Array, index: Any) -> Any:
        import pandas as pd

        frame = pd.DataFrame(self._sorted(values), index, self.labels, copy=False)
        return frame.T if self.is_transposed else frame


_VECTOR = Layout(True)


def read_table(x: Any, name: str, nodes: str, copies: int = 1) -> tuple[Array, Layout]:
    """Read a vector or a table as rows of floats, with room for so many ``copies`` of it."""
    is_transposed = choice(nodes, "nodes", ("columns", "rows")) == "rows"
    if type(x) is np.ndarray and x.ndim == 1 and x.dtype == float:
        return x[None], _VECTOR
    if isinstance(x := as_pandas(x), Mapping):
        import pandas as pd

        x = pd.Series(x)
    values = numeric(x, name)
    if values.ndim not in (1, 2):
        raise InputError(
            f"{name} must be a vector, or a table with one node per {nodes[:-1]}, but its shape "
            f"is {values.shape}."
        )
    require_memory(8.0 * copies * prod(values.shape), f"Working on {name}", "Pass fewer at a time.")
    if sparse.issparse(values):
        values = values.toarray()
    values, labels, samples = values.astype(float, copy=False), None, None
    if is_a(x, "pandas", "Series"):
        labels, samples = x.index, x.name
    elif is_a(x, "pandas", "DataFrame"):
        labels, samples = x.axes if is_transposed else x.axes[::-1]
    if values.ndim == 1:
        return values[None], Layout(True, False, labels, None, samples)
    return values.T if is_transposed else values, Layout(
        False, is_transposed, labels, None, samples
    )


def read_signals(
    domain: Domain,
    x: Any,
    nodes: str = "columns",
    name: str = "x",
    gaps: bool = False,
    copies: int = 3,
) -> tuple[Array, Layout]:
    """Read one signal or several, as rows in the order of the graph's nodes."""
    values, layout = read_table(x, name, nodes, copies)
    if values.shape[1] != domain.n and (layout.labels is None or len(values) == domain.n):
        other = "columns" if layout.is_transposed else "rows"
        remedy = f'If its {other} are the nodes, pass nodes="{other}".'
        raise InputError(
            f"{name} covers {values.shape[1]:,} nodes, but the graph has {domain.n:,}. "
            + (remedy if len(values) == domain.n else "Give one value per node.")
        )
    if not len(values):
        raise InputError(f"{name} holds no signals.")
    order = None if layout.labels is None else domain.order_of(layout.labels, name)
    if order is not None:
        values = values[:, order]
        layout = replace(layout, order=order)
    if not is_finite(values) and (bad := np.isinf(values) if gaps else ~np.isfinite(values)).any():
        row, node = np.argwhere(bad)[0]
        raise InputError(
            f"{name} has {values[row, node]} at node {domain.nodes.labels[node]!r}. "
            "Mark what is missing as NaN, and fill it with fill_gaps()."
        )
    return values, layout


def read_bands(domain: Domain, c: Any, n_bands: int, nodes: str) -> tuple[Array, Layout]:
    """Read what ``Layout.bands`` gives, as (band, signal, node)."""
    name, samples = "coefficients", None
    if is_a(c, "pandas", "DataFrame"):
        nodes = "rows" if c.columns.names[0] == "band" else "columns"
        index = c.columns if nodes == "rows" else c.index
        bands = index.get_level_values(0)
        is_single = index.nlevels == 1
        if not bands.is_monotonic_increasing:
            c = c.take(np.argsort(bands, kind="stable"), axis=int(nodes == "rows"))
        if not is_single:
            each = [index[bands == band].droplevel(0) for band in bands.unique()]
            samples = each[0]
            if not all(samples.equals(others) for others in each):
                raise InputError(f"{name} must list the same signals in every band.")
        n_given = len(index) if is_single else bands.nunique()
    else:
        c = numeric(c, name)
        if c.ndim not in (2, 3):
            raise InputError(
                f"{name} must be (band, node) or (band, signal, node), as from analyze(), but "
                f"its shape is {c.shape}."
            )
        n_given, is_single = c.shape[0], c.ndim == 2
        if is_single:
            nodes = "columns"
        else:
            c = np.hstack(list(c)) if nodes == "rows" else c.reshape(-1, c.shape[2])
    if n_given != n_bands:
        raise InputError(
            f"{name} must have the bank's {n_bands} bands along its first axis, not {n_given}. "
            "Pass what analyze() returns."
        )
    values, layout = read_signals(domain, c, nodes, name, copies=1)
    layout = replace(layout, is_single=is_single, samples=samples)
    return values.reshape(n_bands, -1, domain.n), layout


def is_finite(values: Array) -> bool:
    return np.count_nonzero(np.isfinite(values)) == values.size  # far quicker than all() if small


def check_room(*shape: int, remedy: str = "Pass fewer signals at a time.") -> None:
    require_memory(8.0 * prod(shape), f"An array of shape {shape}", remedy)
