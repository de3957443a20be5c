"""Intake of data on layers of the same nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ..errors import InputError
from .labels import Labels, Nodes, PerNode, named
from .numbers import count, is_a, numeric
from .signals import Signals, read_signals
from .statistics import only_one, read_covariance


@dataclass(frozen=True)
class Layered:
    """Signals or a covariance, ordered layer after layer. Unlabelled factors have a range."""

    data: PerNode
    layers: Labels
    nodes: Labels

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.layers), len(self.nodes)


def read_layered(X: Any, covariance: Any, n_layers: int | None, nodes: str) -> Layered:
    """Take the layout from three axes or from two levels of labels, or else from ``n_layers``."""
    given, found = None if n_layers is None else count(n_layers, "n_layers", 2), None
    if is_a(X, "xarray", "DataArray") and X.ndim == 3 and nodes == "columns":
        X = X.stack({"layer and node": X.dims[1:]})  # two levels of labels, as in a DataFrame
    if only_one(X=X, covariance=covariance) == "covariance":
        data = read_covariance(covariance)
    elif (values := numeric(X, "X")).ndim == 3:
        if nodes != "columns":
            raise InputError("X with three axes must be (samples, layers, nodes): leave nodes out.")
        n_samples, found, n = values.shape
        data = read_signals(values.reshape(n_samples, found * n))
    else:
        data = read_signals(X, nodes)

    if data.labels and all(isinstance(label, tuple) and len(label) == 2 for label in data.labels):
        layered = _by_label(data)
    else:
        n_layers = _dividing(found or given, data)
        layers, places = range(n_layers), range(len(data) // n_layers)
        labels = data.labels or list(product(layers, places))
        layered = Layered(replace(data, labels=labels), layers, places)
    n_layers, n = layered.shape
    if given not in (None, n_layers):
        raise InputError(
            f"n_layers is {given}, but {data.name} has {n_layers} layers of {n} nodes. The layer "
            "must come before the node: swap the two if it does not, or leave n_layers out."
        )
    if min(n_layers, n) < 2:
        raise InputError(
            f"A product graph needs at least 2 layers of 2 nodes, not {n_layers} of {n}."
        )
    return layered


def _dividing(n_layers: int | None, data: PerNode) -> int:
    size = len(data)
    if n_layers is not None and size % n_layers == 0:
        return n_layers
    divisors = [k for k in range(2, size // 2 + 1) if size % k == 0]
    cause = f"n_layers={n_layers} does not divide" if n_layers else "Pass n_layers= to split"
    remedy = f"It can be {named(divisors, 20)}" if divisors else "No n_layers does, as it is prime"
    raise InputError(
        f"{cause} the {size} nodes of {data.name}. {remedy}. Or pass an array of shape "
        "(samples, layers, nodes), or a DataFrame whose two column levels are layer and node."
    )


def _by_label(data: PerNode) -> Layered:
    layers, places = (list(dict.fromkeys(level)) for level in zip(*data.labels or (), strict=True))
    labels, present = list(product(layers, places)), set(data.labels or ())
    if missing := [label for label in labels if label not in present]:
        raise InputError(
            f"Every layer needs every node, but {data.name} lacks {named(missing)}. "
            "Drop those layers or nodes."
        )
    ordered = replace(data, values=Nodes(labels).align(data), labels=labels)
    return Layered(ordered, layers, places)


def unfoldings(signals: Signals, layout: Layered) -> tuple[Signals, Signals]:
    """Return the series of each layer over all nodes, and of each node over all layers."""
    values = signals.dense().reshape(*layout.shape, -1)
    by_layer, by_node = (
        replace(signals, values=np.reshape(table, (len(table), -1)), labels=labels, samples=None)
        for table, labels in ((values, layout.layers), (values.swapaxes(0, 1), layout.nodes))
    )
    return by_layer, by_node
