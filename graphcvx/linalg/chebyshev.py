"""Chebyshev polynomials of a Laplacian, applied to signals by the three-term recurrence.

This is the fast filtering of Hammond, Vandergheynst and Gribonval (2011).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..runtime.threads import for_slices, mapping_in_threads, own_cores, slices
from .breadth_first import breadth_first, rows_of

#: On any graph, Lanczos falls short of the largest eigenvalue by more than this share...
_MARGIN = 0.02
#: ...with at most this probability (Kuczynski and Wozniakowski 1992).
_RISK = 1e-4
#: The fewest multiplications in a step that repay another thread.
_LEAST_WORK_PER_THREAD = 250_000
#: The most multiplications in one compiled call, which Ctrl-C cannot interrupt.
_MOST_WORK_PER_CALL = 50_000_000


class Recurrence:
    """The semidefinite matrix diag(diagonal) - weights, renumbered to suit the cache.

    ``largest`` estimates its largest eigenvalue, and Chebyshev series live on [0, ``bound``].
    """

    def __init__(self, weights: sparse.csr_array, diagonal: Array) -> None:
        from .chebyshev_jit import group_by_length, renumber

        n, unit = diagonal.size, float(diagonal.max()) or 1.0
        self._places = places = np.empty(n, np.uint32)
        group_by_length(weights.indptr, breadth_first(weights)[0], places)
        starts, middle, values = np.zeros(n + 1, np.uint64), np.empty(n), np.empty(weights.nnz)
        starts[1:][places], middle[places] = np.diff(weights.indptr), diagonal / unit
        self._matrix = starts.cumsum(), np.empty(weights.nnz, np.uint32), values, middle
        self._work, given = weights.nnz + 4 * n, rows_of(weights)
        with _on_rows(n, _n_parts(self._work)) as run:
            run(partial(renumber, given, unit, places, self._matrix))
            self.largest = unit * self._lanczos(run) if weights.nnz else 0.0
        # No Laplacian has an eigenvalue above twice its largest diagonal entry.
        self.bound = min(self.largest / (1 - _MARGIN), 2 * unit) or 1.0
        values *= 4 * (unit / self.bound)
        middle[:] = 4 * (unit / self.bound) * middle - 2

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
        from .chebyshev_jit import GROUP, LANES, RING, sweep, transfer

        n, n_signals, n_terms = self._places.size, given.shape[1], series.shape[1]
        padded = np.zeros((len(series), n_terms + GROUP))
        padded[:, :n_terms] = series
        given, width = np.require(given, float, ["C", "W"]), 1 if n_signals < LANES / 2 else LANES
        work = self._work * (1 if width == 1 else 3)
        n_parts = _n_parts(work)
        # Threads that share a step must all finish it before the next.
        runs = slices(n_terms, 1 if n_parts > 1 else _MOST_WORK_PER_CALL // work)

        def filter_some(signals: slice) -> None:
            terms, bands = _aligned(RING, n * width), np.empty((len(series), n * width))
            advance = partial(sweep, self._matrix, terms, bands, padded, is_adjoint)
            source, result = terms[:1], bands
            if is_adjoint:
                source, result = bands, terms[(n_terms - 1) % RING, None]
            with _on_rows(n, n_parts) as run:
                for first in range(signals.start, signals.stop, width):
                    run(partial(_clear, (terms, bands), width))
                    run(partial(transfer, given, first, source, self._places, True))
                    for steps in runs:
                        run(partial(advance, (steps.start, steps.stop, n_terms - 1)))
                    run(partial(transfer, out, first, result, self._places, False))

        per_task = width * max(20 * _LEAST_WORK_PER_THREAD // (work * n_terms), 1)
        for_slices(filter_some, n_signals, n_signals if n_parts > 1 else per_task)

    def _lanczos(self, run: Callable[[Any], None]) -> float:
        """Estimate the largest eigenvalue by the Lanczos method, from a random start."""
        from scipy.linalg.lapack import dsterf

        from .chebyshev_jit import orthonormalize, step_one

        n = self._places.size
        n_steps = int(np.log(1.648 * np.sqrt(n) / _RISK) / np.sqrt(4 * _MARGIN)) + 2
        now, (before, new) = np.random.default_rng(0).standard_normal(n), np.zeros((2, n))
        now /= np.sqrt(np.square(now).sum())
        entries = np.zeros((n_steps, 2))
        for k, row in enumerate(entries, 1):
            run(partial(step_one, self._matrix, now, before, new, 0.0))
            orthonormalize(now, new, row)
            before, now, new = now, new, before
            is_last = k == n_steps or row[1] < 1e-10  # if so, every eigenvalue has been met
            if is_last or (k > 15 and k % 3 == 0):
                ritz = dsterf(entries[:k, 0], entries[: max(k - 1, 1), 1])[0]
                if is_last or _rules_out(ritz[-1] / (1 - _MARGIN), ritz, entries[:k, 1], n):
                    break
        return float(ritz[-1])


def _rules_out(value: float, ritz: Array, norms: Array, n: int) -> bool:
    """Whether only a start nearly orthogonal to its mode could hide an eigenvalue above ``value``.

    Lanczos has applied a known polynomial to the start and got a unit vector, so the start has
    little of any mode where that is large (van Dorsselaer, Hochstenbach and van der Vorst 2000).
    """
    return bool(np.log((value - ritz) / norms).sum() > np.log(np.sqrt(2 * n / np.pi) / _RISK))


def _n_parts(work: int) -> int:
    return min(work // _LEAST_WORK_PER_THREAD, own_cores()) if work > _LEAST_WORK_PER_THREAD else 1


@contextmanager
def _on_rows(n: int, n_parts: int) -> Iterator[Callable[[Any], None]]:
    """Yield a function that runs a task on ranges of rows, each in a thread."""
    first, *others = [(rows.start, rows.stop) for rows in slices(n, -(-n // n_parts))]
    with mapping_in_threads() if others else nullcontext(map) as mapped:

        def run(task: Any) -> None:
            pending = mapped(task, others)
            task(first)
            list(pending)

        yield run


def _clear(arrays: tuple[Array, ...], width: int, rows: tuple[int, int]) -> None:
    for array in arrays:
        array[:, rows[0] * width : rows[1] * width] = 0.0


def _aligned(*shape: int) -> Array:
    """Allocate so that no node's values straddle two cache lines."""
    room = np.empty(shape[0] * shape[1] + 8)
    return room[-room.ctypes.data % 64 // 8 :][: room.size - 8].reshape(shape)


def _second_kind(series: Array) -> Array:
    """Rewrite in the polynomials U, whose recurrence has no special first or last step."""
    halves = series / 2
    halves[:, 0] = series[:, 0]
    halves[:, :-2] -= series[:, 2:] / 2
    return halves
