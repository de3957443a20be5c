"""What procedures that alternate share: their record, their clock, and the layout of their data."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.labels import pandas_index
from ..data.signals import Signals
from ..errors import ConvergenceWarning
from ..runtime.memory import require_memory
from .procedure import Solve
from .result import Result

SETTLED, OUT_OF_ROUNDS, OUT_OF_TIME = (
    "the objective settled",
    "n_rounds was reached",
    "time ran out",
)


def record(solve: Solve, objective: float, share: float) -> None:
    """Add the objective after a round to the history, and move the progress bar."""
    solve.budget.history.append({"round": solve.n_rounds, "objective": float(objective)})
    solve.budget.show("rounds", share)


def finished(result: Result, reason: str, **changes: Any) -> tuple[Result, str]:
    """Amend the last step's result. If the clock ended the rounds, it has not converged."""
    if reason == OUT_OF_TIME and result.converged:
        message = "Time ran out before the rounds had settled. Raise time_limit."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
        changes["converged"] = False
    return replace(result, **changes), reason


def require_room(n_numbers: float, what: str) -> None:
    require_memory(8 * n_numbers, what, "Use fewer nodes or fewer samples.")


def like_data(raw: Signals, signals: Signals, values: Array) -> Any:
    """Give estimates of ``signals``, which may be standardized, the unit and layout of ``raw``."""
    if signals is not raw:
        data = raw.dense()
        values = values * np.nanstd(data, axis=1)[:, None] + np.nanmean(data, axis=1)[:, None]
    table: Any = values
    if signals.labels is not None:
        import pandas as pd

        labels = pandas_index(signals.labels)
        table = pd.DataFrame(values, labels, signals.samples)
    return table.T if signals.axis == "column" else table
