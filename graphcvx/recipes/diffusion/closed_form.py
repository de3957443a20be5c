"""Network deconvolution in closed form, and the entries of it that stand out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ...algebra.strength import FEW_NODES, above_noise, chance_level, strong_edges
from ...algebra.support import Array
from ...atoms.objectives import PriorGraph
from ...data.labels import Nodes, PerNode
from ...data.numbers import number
from ...errors import InputError
from ...model.problem import Problem
from ...model.procedure import Procedure, Solve
from ...model.result import Result
from ..graphical.correlation import SignedSet
from .common import on_own_edges


def closed_form(
    G: PerNode,
    values: Array,
    V: Array,
    n_samples: int | None,
    params: dict[str, Any],
    notes: list[str],
) -> Procedure:
    n, c = len(V), params["scale"]
    S = (V * (values / (c + values))) @ V.T
    S = (S + S.T) / 2
    W = S * (np.abs(S) > 1e-12 * np.abs(S).max())
    W = to_unit_range(W) if params["rescale"] else W
    np.fill_diagonal(W, 0.0)
    if params["prune"]:
        sizes = np.abs(W)
        if n > FEW_NODES or not n_samples:
            sizes = above_noise(sizes)
        if n_samples and params["standardize"] and not params["rescale"]:
            # By the delta method: S moves by c K dG K, for K = inv(c I + G).
            M = (V * (c * (1 + values) / (c + values) ** 2)) @ V.T
            variances = (np.outer(M.diagonal(), M.diagonal()) + M**2) / n_samples
            sizes *= sizes > chance_level(n) * np.sqrt(variances)
        W *= strong_edges(sizes, params["prune"])
    return Deconvolved(replace(G, values=W, name="direct"), replace(G, values=S), params, notes)


class Deconvolved(Procedure):
    """The graph step is the nearest graph to the closed form."""

    def __init__(
        self, direct: PerNode, shift: PerNode, params: dict[str, Any], notes: list[str]
    ) -> None:
        self._direct, self._shift, self._is_pruned = direct, shift, bool(params["prune"])
        self._plain = Problem(PriorGraph(direct), [SignedSet()]).reporting(**params).noting(*notes)
        super().__init__(self._plain)

    def _describe(self) -> str:
        W0 = "what stands out in " * self._is_pruned + "the closed form G inv(c I + G)"
        return f"W0 is {W0}, and is the answer unless atoms are added."

    def _run(self, solve: Solve) -> tuple[Result, str]:
        if self._problem is self._plain and solve.solver == "auto":
            result = Result(
                sparse.csr_array(self._direct.values),
                self._plain.nodes,
                objective=0.0,
                gap=0.0,
                solver="closed_form",
                notes=list(self._plain._notes),
                params=dict(self._plain._fixed_params()),
            )
        elif self._is_pruned:
            result = on_own_edges(self._problem, self._direct, solve)
        else:
            result = solve(self._problem)
        shift = Nodes(result.nodes).align(self._shift).copy()
        return replace(result, variables={**result.variables, "shift": shift}), "one pass suffices"


def chosen_scale(eigenvalues: Array, radius: float | None, scale: float | None) -> float:
    top, bottom = max(eigenvalues[-1], 0.0), max(-eigenvalues[0], 0.0)
    if scale is None:
        radius = number(0.9 if radius is None else radius, "radius", above=0, most=1 - 1e-9)
        return float(max(top * (1 - radius), bottom * (1 + radius)) / radius)
    if radius is not None:
        raise InputError("Pass either radius, or scale: the first chooses the second.")
    scale = number(scale, "scale", above=0)
    if np.abs(scale + eigenvalues).min() <= 1e-9 * scale:
        raise InputError(
            f"The network has the eigenvalue {-scale:g}, a pole of the closed form. Pass a scale "
            f"above {2 * bottom:.6g}, for which the paths add up, or leave it out."
        )
    return scale


def to_unit_range(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1.0)
