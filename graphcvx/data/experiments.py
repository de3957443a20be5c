"""Intake of several experiments on one filter, each with its outputs and its inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..algebra.spectral import is_definite
from ..arrays import Array
from ..errors import InputError
from .labels import Nodes, named
from .series import is_several
from .statistics import correlations, read_covariance


def by_experiment(data: Any, name: str) -> dict[Any, Any]:
    """Return one table for each experiment."""
    if is_several(data):
        return dict(enumerate(data))
    if isinstance(data, Mapping) and not data:
        raise InputError(f"{name} holds no experiment.")
    return dict(data) if isinstance(data, Mapping) else {0: data}


def matched_to_outputs(data: Any, name: str, outputs: Mapping[Any, Any]) -> list[Any]:
    """Return one table for each experiment, in the order of ``outputs``."""
    tables = by_experiment(data, name)
    if tables.keys() != outputs.keys():
        raise InputError(
            f"{name} needs one entry for each experiment ({named(outputs)}), "
            f"but has {named(tables)}."
        )
    return [tables[key] for key in outputs]


def read_input_covariances(
    given: Any, outputs: Mapping[Any, Any], order: Nodes, standardize: bool
) -> Array:
    """Stack the covariances of the inputs. If none is given, the inputs are white."""
    if given is None:
        return np.array([np.eye(len(order))] * len(outputs))
    name = "input_covariance"
    stack = [
        order.align(read_covariance(C, name)) for C in matched_to_outputs(given, name, outputs)
    ]
    if not all(is_definite(C, 1e-12) for C in stack):
        raise InputError(
            f"{name} is singular, so the inputs leave part of the filter unseen. "
            "It must be positive definite."
        )
    return np.array([correlations(C) if standardize else C for C in stack])
