"""The objective of a structural equation model, for any moments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algebra.losses import InstrumentedLoss, SquaredLoss
from ..arrays import Array
from ..atoms.base import Sum
from ..atoms.directed import ArcLoss
from ..data.labels import PerNode
from ..data.numbers import choice
from ..data.preparation.series import PreparedSeries
from ..data.series import Moments
from ..data.statistics import correlations
from ..errors import InputError
from ..tuning.bic import FEWEST_TO_CHOOSE, arc_penalty


@dataclass(frozen=True)
class Equations:
    """The settings of a structural model. Its moments are those of the nodes, then the inputs."""

    method: str
    alpha: float | None
    weights: Any
    standardize: bool | None
    prepared: PreparedSeries

    @classmethod
    def of(
        cls,
        method: str | None,
        alpha: Any,
        weights: Any,
        standardize: Any,
        prepared: PreparedSeries,
    ) -> Equations:
        method = method or ("two_stage" if alpha is None else "lasso")
        if choice(method, "method", ("two_stage", "closed_form", "lasso")) == "closed_form":
            if alpha:
                raise InputError('The closed form has no alpha. Use method="two_stage".')
            alpha = 0.0
        return cls(method, alpha, weights, standardize, prepared)

    @property
    def deviations(self) -> PerNode:
        return self.prepared.data.deviations

    def stacks(self) -> list[Array]:
        """Return each table above its inputs."""
        pairs = zip(self.prepared.data.tables, self.prepared.inputs or (), strict=True)
        return [np.vstack(pair) for pair in pairs]

    def objective(
        self, moments: Moments, share: float = 1.0, where: str = ""
    ) -> tuple[Sum, dict[str, Any]]:
        """Return ``share`` times the loss, plus the penalty; and the params."""
        n, C = len(self.deviations), moments.covariance
        loss = SquaredLoss(C, n_targets=n)
        formula, latex = "X - X W - U diag(b)", r"X - XW - U \operatorname{diag}(b)"
        if self.method != "lasso" or self.alpha == 0:
            self._check_rank(moments, where)
        if self.alpha is None and moments.count < FEWEST_TO_CHOOSE:
            raise InputError(
                f"{moments.count:g} samples{where} are too few to choose alpha. Pass it."
            )
        if self.method != "lasso":
            scales = np.sqrt(np.diag(C)[n:, None])
            root = np.linalg.solve(np.linalg.cholesky(correlations(C[n:, n:])), C[n:] / scales)
            loss = InstrumentedLoss(root.T @ root, n_targets=n, observed=loss)
            formula, latex = f"P_U ({formula})", f"P_U ({latex})"
        atom = ArcLoss(
            self.deviations, loss, f"||{formula}||^2 / 2m", rf"\tfrac{{1}}{{2m}} \|{latex}\|_F^2"
        )
        # Two-stage fits take their noise from the observed series, which they cannot overfit.
        n_free = n if self.method == "lasso" else 0
        sparsity, params = arc_penalty(
            self.alpha,
            self.weights,
            self.standardize,
            self.deviations,
            moments.count,
            self.prepared,
            n_free,
        )
        return share * atom + sparsity, {**params, "method": self.method}

    def _check_rank(self, moments: Moments, where: str) -> None:
        n = len(self.deviations)
        values = np.linalg.eigvalsh(correlations(moments.covariance[n:, n:]))
        if (rank := np.count_nonzero(values > 1e-11 * values[-1])) < n:
            cause = "some are combinations of others"
            if moments.count <= n:
                cause = f"there are {moments.count:.0f} samples, and centring costs one"
            raise InputError(
                f"The inputs{where} have rank {rank}, and {n} nodes need rank {n}: {cause}. "
                'Add samples or independent inputs, or use method="lasso" with a penalty.'
            )
