"""What the diffusion recipes share: the steps from templates, or from an estimate, to a graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Array
from ...data.labels import PerNode, Role
from ...errors import InputError
from ...heuristics.spectrum import eigenvalue_gaps
from ...model.drivers import Step
from ..templates.spectral import spectral_templates


def refuse_unused(method: str, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None:
            raise InputError(f"method={method!r} has no use for {name}. Leave it out.")


def template_step(
    V: Array, labels: Any, gaps: Array, n_samples: int | None, settings: Mapping[str, Any]
) -> Step:
    """Return ``spectral_templates`` for estimated templates, with these weights on the residual."""
    given = {name: value for name, value in settings.items() if value is not None}
    templates = PerNode(V, labels, "templates", Role.DATA)
    weights = "equal" if given.get("published") else gaps + np.eye(len(gaps))
    return spectral_templates(templates=templates, weights=weights, n_samples=n_samples, **given)


def absolute_gaps(eigenvalues: Array) -> Array:
    """Return |a - b| over twice the spectral radius, for errors that are alike everywhere."""
    return eigenvalue_gaps(eigenvalues) / (2 * np.abs(eigenvalues).max())
