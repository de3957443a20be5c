"""How many rows each arc of a directed model is worth, judged by the noise of its target."""

from __future__ import annotations

from math import ceil
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...runtime.threads import slices
from ..series import usable
from .effective_rows import (
    SHORT_MEMORY,
    Rows,
    between_nodes,
    counted,
    mean_products,
    standardized,
    z_scores,
)
from .memory import innovations, memory_inflation, own_filter
from .table import best_order, highest_order
from .tails import tail_inflation, zero_filled

_N_RUNS = 10
_LEVEL = 0.001  # the chance that idle inputs seem to drive their nodes


class Residuals:
    """Regressions of standardized series on their ``inputs``, or else on their ``lags``."""

    def __init__(self, series: Array, inputs: Array | None, lags: range) -> None:
        causes = series if inputs is None else standardized(inputs)[0]
        own = innovations(series, lags[-1]) if lags[-1] else series
        if inputs is not None:
            products, counts = zero_filled(series * causes)
            own = series - (products.sum(axis=1) / counts)[:, None] * causes
        # Counts need few digits, and single precision halves the time of the passes that follow.
        own, causes = own.astype(np.float32), causes.astype(np.float32)
        kept = np.flatnonzero(~np.isnan(own).all(axis=0))
        if not kept.size:
            raise InputError(
                f"No node has {lags[-1] + 1} values in a row, so no lag can be estimated. "
                "Drop the rows that are empty, or use a lower order."
            )
        parts = (causes.take(kept - lag, axis=1) for lag in lags)
        stack = usable(np.vstack([standardized(own.take(kept, axis=1))[0], *parts]))
        #: What each node's own past or own input leaves unexplained, and the sources at each lag.
        self._own, *self._sources = np.split(stack, len(lags) + 1)
        self._has_inputs, self._causes = inputs is not None, Rows(self._sources[0])
        self._count(self._own)
        if self.is_inflated and (self._has_inputs or lags[0]):
            # The memory or the tails may be those of the causes, which do no harm.
            residuals = _held_out_residuals(self._own, stack[len(series) :])
            is_driven = self._is_driven(series.take(kept, axis=1))
            self._count(np.where(is_driven[:, None], residuals, self._own))

    def _is_driven(self, series: Array) -> Array:
        """Flag the nodes whose surprises follow those of their causes (Haugh, 1976).

        Unrelated series with seasons or trends predict each other too, but their surprises do not.
        """
        from scipy.special import chdtrc

        n, m = series.shape
        order = max(best_order(self._causes, False, highest_order(m)), 1)

        def surprises(values: Array) -> Rows:
            return Rows(standardized(own_filter(values, order))[0])

        targets, squares = surprises(series if self._has_inputs else self._own), np.zeros((n, n))
        for sources in map(surprises, self._sources):
            overlaps, correlations = mean_products(sources.series, targets.series)
            rows = overlaps / memory_inflation(sources.autocorrelations, targets.autocorrelations)
            squares = np.maximum(squares, z_scores(np.abs(correlations), rows) ** 2)
        if self._has_inputs:  # the model says that each drives its node, so one test serves all
            return np.full(n, chdtrc(n, squares.trace()) < _LEVEL)
        np.fill_diagonal(squares, 0)
        return squares.max(axis=0) > np.log(m * n * n)

    def _count(self, noise: Array) -> None:
        self.noise = Rows(noise)
        memory: Array | float = 1.0
        if self.noise.autocorrelations.any():
            memory = memory_inflation(self._causes.autocorrelations, self.noise.autocorrelations)
        self._overlaps, self._effective = [], []
        for sources in self._sources:
            overlaps, correlations = mean_products(sources, noise)
            tails = tail_inflation(sources, noise, correlations, overlaps)
            self._overlaps.append(overlaps)
            self._effective.append(overlaps / memory / tails)
        self.is_inflated = not all(map(np.array_equal, self._overlaps, self._effective))
        #: The rows that an average arc has.
        self.n_rows = max(ceil(np.mean(between_nodes(self._overlaps[0]))), 1)

    def n_samples(self) -> int:
        """Return the effective rows of an average arc, at the lag that has the fewest."""
        pairs = zip(self._overlaps, self._effective, strict=True)
        return min(counted(overlaps, effective)[0] for overlaps, effective in pairs)

    def plausible_arcs(self, is_linear: bool) -> Array | bool:
        """Flag all arcs but those that are worth under half the rows, and insignificant on them.

        The BIC counts the same rows for every arc, so it would overrate these.
        """
        n, flags = len(self._own), []
        if all(np.all(SHORT_MEMORY * rows > self.n_rows) for rows in self._effective):
            return True
        for sources, rows in zip(self._sources, self._effective, strict=True):
            is_reliable: Any = np.broadcast_to(SHORT_MEMORY * rows > self.n_rows, (n, n))
            if self._has_inputs:  # every input is an instrument for all the arcs into a node
                is_reliable = is_reliable.all(axis=0)
            # An effect that is even, such as a square, shows in the source's size.
            shapes = [sources] if is_linear else [sources, standardized(np.abs(sources))[0]]
            sizes = np.max([np.abs(mean_products(x, self._own)[1]) for x in shapes], axis=0)
            scores = z_scores(sizes, rows)
            is_significant = scores**2 > np.log(self.n_rows * n)
            flags.append(is_reliable | is_significant | np.eye(n, dtype=bool))
        return np.array(flags)


def _held_out_residuals(targets: Array, features: Array) -> Array:
    """Predict each run of rows from a least-squares fit to the others, where that helps.

    On its own rows, a fit would also explain away the trends and the spikes of pure noise.
    """
    Y, F = zero_filled(targets)[0], zero_filled(features)[0]
    if Y.shape[1] <= 2 * len(F):
        return targets
    # A ridge worth one row allows for features that are copies.
    gram, cross, residuals = F @ F.T + np.eye(len(F)), F @ Y.T, targets.copy()
    for run in slices(Y.shape[1], ceil(Y.shape[1] / _N_RUNS)):
        held = F[:, run]
        slopes = np.linalg.solve(gram - held @ held.T, cross - held @ Y[:, run].T)
        residuals[:, run] -= slopes.T.astype(held.dtype) @ held
    residuals, _, deviations = standardized(residuals)
    # A fit that leaves a long memory behind may only have followed a drift, as any trends can.
    products, counts = zero_filled(residuals[:, 1:] * residuals[:, :-1])
    is_white = np.abs(products.sum(axis=1) / counts) < 0.5
    return np.where((deviations < 1) & is_white[:, None], residuals, targets)
