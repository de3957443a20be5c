"""Intake of binary data, as the spins of an Ising model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .signals import Signals


def as_spins(signals: Signals) -> tuple[Signals, list[str]]:
    """Code each node's two values as -1 and +1, and say what was done about gaps."""
    signals.refuse_constant("Its field would be infinite: drop it.")
    values = signals.dense()
    low, high = (ends(values, axis=1, keepdims=True) for ends in (np.nanmin, np.nanmax))
    remedy = "Recode it to two values, such as 0 and 1, with NaN for a gap."
    signals.refuse(((values > low) & (values < high)).any(axis=1), "a third value", remedy)
    spins = np.where(np.isnan(values), np.nan, np.where(values > low, 1.0, -1.0))
    if not signals.has_gaps:
        return replace(signals, values=spins), []
    # A filled gap conditions only partly on its node, which can leave false edges among the node's
    # neighbours. So complete rows are the safer choice.
    complete = spins[:, ~np.isnan(spins).any(axis=0)]
    n_dropped = spins.shape[1] - complete.shape[1]
    if complete.shape[1] < n_dropped or not np.ptp(complete, axis=1).all():
        return replace(signals, values=spins), ["gaps in predictors are filled by their means"]
    kept = replace(signals, values=complete, has_gaps=False, samples=None)
    return kept, [f"{n_dropped:,} samples with gaps are left out"]
