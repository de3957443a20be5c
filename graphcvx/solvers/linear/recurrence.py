"""Polynomials of a Laplacian, applied to signals by the Chebyshev recurrence."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ...algebra.support import Array
from ...threads import _n_cores, for_slices, mapping_in_threads, slices

#: Lanczos falls short of the largest eigenvalue by more than this share with at most this chance,
#: whatever the graph (Kuczynski and Wozniakowski 1992).
_MARGIN, _RISK = 0.02, 1e-4
#: In products of a weight and a value: what repays a thread, and what Ctrl-C may wait for.
_PER_THREAD, _PER_CALL = 250_000, 50_000_000


def breadth_first(weights: sparse.csr_array) -> tuple[Array, Array]:
    """Return an order that keeps neighbours close, and each node's level in the search."""
    from . import recurrence_kernels as kernels

    order, levels = np.full((2, weights.shape[0]), -1, np.int32)
    kernels.breadth_first(weights.indptr, weights.indices, order, levels)
    return order, levels


class Recurrence:
    """The semidefinite matrix diag(diagonal) - weights, renumbered to suit the cache.

    ``largest`` estimates its largest eigenvalue, and Chebyshev series live on [0, ``bound``].
    """

    def __init__(self, weights: sparse.csr_array, diagonal: Array) -> None:
        from .recurrence_kernels import group_by_length, renumber

        n, unit = diagonal.size, float(diagonal.max()) or 1.0
        self._places = places = np.empty(n, np.uint32)
        group_by_length(weights.indptr, breadth_first(weights)[0], places)
        starts, middle, values = np.zeros(n + 1, np.uint64), np.empty(n), np.empty(weights.nnz)
        starts[1:][places], middle[places] = np.diff(weights.indptr), diagonal / unit
        self._matrix = starts.cumsum(), np.empty(weights.nnz, np.uint32), values, middle
        renumber(weights.indptr, weights.indices, weights.data, places, self._matrix)
        values /= unit
        self.largest = unit * self._lanczos() if weights.nnz else 0.0
        # No Laplacian has an eigenvalue above twice its largest diagonal entry.
        self.bound = min(self.largest / (1 - _MARGIN), 2 * unit) or 1.0
        values *= 4 * (unit / self.bound)
        middle[:] = 4 * (unit / self.bound) * middle - 2
        self._work = weights.nnz + 4 * n

    def analyze(self, series: Array, signals: Array) -> Array:
        """Apply each row of ``series`` to each row of ``signals``: (band, signal, node)."""
        if self._is_dense_quicker(len(signals)):
            return signals @ self.analyze(series, np.eye(self._places.size))
        out = np.empty((len(series), *signals.shape))
        self._run(_second_kind(series), signals[None], out, is_adjoint=False)
        return out

    def synthesize(self, series: Array, bands: Array) -> Array:
        """Sum the filtered bands, in one run of Clenshaw's recurrence."""
        if self._is_dense_quicker(bands.shape[1]):
            return (bands @ self.analyze(series, np.eye(self._places.size))).sum(axis=0)
        out = np.empty((1, *bands.shape[1:]))
        self._run(_second_kind(series)[:, ::-1], bands, out, is_adjoint=True)
        return out[0]

    def _is_dense_quicker(self, n_signals: int) -> bool:
        return 2 * self._places.size < min(n_signals, 600)

    def _run(self, series: Array, given: Array, out: Array, is_adjoint: bool) -> None:
        from .recurrence_kernels import GROUP, RING, sweep, transfer

        n, n_signals, n_terms = self._places.size, given.shape[1], series.shape[1]
        padded = np.zeros((len(series), n_terms + GROUP))
        padded[:, :n_terms] = series
        given, width = np.require(given, float, "CW"), 1 if n_signals == 1 else 4
        work = self._work * (1 if width == 1 else 2)

        def filter_some(signals: slice, advance: Callable[[Any], None]) -> None:
            terms, bands = np.empty((RING, n * width)), np.empty((len(series), n * width))
            for first in range(signals.start, signals.stop, width):
                terms[:] = bands[:] = 0.0
                last = terms[(n_terms - 1) % RING, None]
                transfer(given, first, bands if is_adjoint else terms[:1], self._places, True)
                advance(partial(sweep, self._matrix, terms, bands, padded, is_adjoint))
                transfer(out, first, last if is_adjoint else bands, self._places, False)

        def whole(step: Any) -> None:
            for some in slices(n_terms, _PER_CALL // work):
                step((some.start, some.stop, n_terms - 1), (0, n))

        def by_rows(step: Any) -> None:
            for k in range(n_terms):
                task = partial(step, (k, k + 1, n_terms - 1))
                others = in_parallel(task, parts[1:])
                task(parts[0])
                list(others)

        if (n_parts := min(work // _PER_THREAD, _n_cores())) > 1:
            parts = [(rows.start, rows.stop) for rows in slices(n, -(-n // n_parts))]
            with mapping_in_threads() as in_parallel:
                filter_some(slice(0, n_signals), by_rows)
        else:
            at_once = width * max(20 * _PER_THREAD // (work * n_terms), 1)
            for_slices(partial(filter_some, advance=whole), n_signals, at_once)

    def _lanczos(self) -> float:
        from .recurrence_kernels import lanczos_step

        n = self._places.size
        n_steps = int(np.log(1.648 * np.sqrt(n) / _RISK) / np.sqrt(4 * _MARGIN)) + 2
        now, (before, new) = np.random.default_rng(0).standard_normal(n), np.zeros((2, n))
        now /= np.sqrt(np.square(now).sum())
        entries = np.zeros((n_steps, 2))
        for row in entries:
            lanczos_step(self._matrix, now, before, new, row)
            before, now, new = now, new, before
            if row[1] < 1e-10:  # every eigenvalue has been met
                break
        tridiagonal = np.diag(entries[:, 0]) + np.diag(entries[:-1, 1], -1)
        return float(np.linalg.eigvalsh(tridiagonal)[-1])


def _second_kind(series: Array) -> Array:
    """Rewrite in the polynomials U, whose recurrence has no special first or last step."""
    halves = series / 2
    halves[:, 0] = series[:, 0]
    halves[:, :-2] -= series[:, 2:] / 2
    return halves
