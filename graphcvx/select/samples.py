"""The observations of one or several tables, cut into folds or halves that are independent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..algebra.support import Array
from ..data.numbers import count, is_a
from ..data.signals import read_signals
from ..errors import InputError
from .method import Method


def tables_of(X: Any) -> dict[Any, Any] | None:
    """Return the tables of a dict or a list of them, or None for a single table."""
    if isinstance(X, Mapping):
        return dict(X)
    is_list = isinstance(X, (list, tuple)) and X and all(getattr(x, "ndim", 0) == 2 for x in X)
    return dict(enumerate(X)) if is_list else None


class Samples:
    """Numbers the observations through all tables. A unit is a run or a group that stays whole."""

    def __init__(self, method: Method, X: Any, groups: Any = None, block_size: Any = None) -> None:
        if X is None:
            raise InputError("Resampling needs the data X, not a statistic of it.")
        self.method, self._X, self._axis = method, X, int(method.nodes == "rows")
        self._tables = list((tables_of(X) or {0: X}).values())
        # Reading the tables now reports bad data as such, and not as a failure of one resample.
        sizes = [read_signals(x, method.nodes).values.shape[1] for x in self._tables]
        self._starts, self._groups = np.cumsum([0, *sizes]), None
        table_of = np.repeat(np.arange(len(sizes)), sizes)
        if groups is not None:
            if block_size is not None:
                raise InputError("Pass either groups or block_size: each says what stays together.")
            self._unit = self._groups = self._read_groups(groups)
        else:
            run = 1 if block_size is None else count(block_size, "block_size", least=1)
            within = np.concatenate([np.arange(size) % run for size in sizes])
            self._unit = np.cumsum(within == 0) - 1
        first_rows = np.unique(self._unit, return_index=True)[1]
        #: The units of each table, so that every part holds its share of every table.
        self._strata = [np.flatnonzero(table_of[first_rows] == t) for t in range(len(sizes))]
        self._strata = [units for units in self._strata if units.size]
        self._kind = "groups" if groups is not None else "blocks" if block_size else "observations"

    def __len__(self) -> int:
        return int(self._starts[-1])

    def take(self, rows: Array) -> tuple[Method, Any]:
        """Return the method and its data on some observations, which keep their order."""
        parts = [
            _taken(table, rows[(rows >= start) & (rows < stop)] - start, self._axis)
            for table, start, stop in zip(
                self._tables, self._starts, self._starts[1:], strict=False
            )
        ]
        method, X = self.method, self._X
        if (inputs := method.setting("inputs")) is not None:
            method = method.having(inputs=_taken(inputs, rows, self._axis))
        if isinstance(X, Mapping):
            return method, dict(zip(X, parts, strict=True))
        return method, parts if tables_of(X) else parts[0]

    def folds(self, cv: Any) -> list[tuple[Array, Array]]:
        """Return each fold's training and test observations."""
        if hasattr(cv, "split") and not isinstance(cv, str):
            cv = cv.split(np.arange(len(self))[:, None], None, self._groups)
        if isinstance(cv, Iterable) and not isinstance(cv, str):
            folds = [(self._positions(train), self._positions(test)) for train, test in cv]
            if folds:
                return folds
        if not isinstance(cv, Integral):
            raise InputError(
                "cv must be a number of folds, a scikit-learn splitter, or pairs of training and "
                f"test positions, not {cv!r}."
            )
        n_folds = count(cv, "cv", least=2)
        self._require(n_folds, f"{n_folds} folds")
        fold = np.empty(self._unit.max() + 1, int)
        for units in self._strata:
            # Single rows go in unbroken runs, which is safe for a time series too.
            places = np.arange(units.size)
            is_run = self._kind == "observations"
            fold[units] = places * n_folds // units.size if is_run else places % n_folds
        held_out = (fold[self._unit] == k for k in range(n_folds))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]

    def halves(self, rng: np.random.Generator) -> Iterator[Array]:
        """Yield two random halves with no unit in common."""
        self._require(4, "Random halves")
        shuffled = [rng.permutation(units)[: units.size // 2 * 2] for units in self._strata]
        for side in (0, 1):
            units = np.concatenate([units[side::2] for units in shuffled])
            yield np.flatnonzero(np.isin(self._unit, units))

    def _require(self, n_units: int, purpose: str) -> None:
        if (fewest := min(units.size for units in self._strata)) < n_units:
            raise InputError(
                f"{purpose} need at least {n_units} {self._kind}, but there are {fewest}."
            )

    def _positions(self, rows: Any) -> Array:
        try:
            positions = np.sort(np.arange(len(self))[np.asarray(rows)])
        except IndexError:
            positions = np.empty(0)
        if not positions.size:
            raise InputError(f"Each part of a fold must hold positions from 0 to {len(self) - 1}.")
        return positions

    def _read_groups(self, groups: Any) -> Array:
        import pandas as pd

        if isinstance(self._X, Mapping) and isinstance(groups, Mapping):
            groups = [groups.get(key) for key in self._X]
        given = groups if tables_of(self._X) else [groups]
        if not isinstance(given, (list, tuple)) or len(given) != len(self._tables):
            raise InputError("With several tables, groups needs one entry for each, as X has.")
        labels = []
        for table, its_groups, size in zip(self._tables, given, np.diff(self._starts), strict=True):
            if np.shape(its_groups) != (size,):
                raise InputError(
                    f"groups must have one label for each of the {size:,} observations, but its "
                    f"shape is {np.shape(its_groups)}."
                )
            series = pd.Series(its_groups)
            if is_a(table, "pandas", "DataFrame") and series.index.is_unique:
                index = table.axes[self._axis]
                if is_a(its_groups, "pandas", "Series") and index.isin(series.index).all():
                    series = series.loc[index]
            labels.append(series)
        codes = pd.factorize(pd.concat(labels))[0]
        if (codes < 0).any():
            raise InputError(f"groups has no label for observation {codes.argmin()}.")
        return codes


def _taken(table: Any, rows: Array, axis: int) -> Any:
    if sparse.issparse(table):
        return table.tocsc()[:, rows] if axis else table.tocsr()[rows]
    return (table if hasattr(table, "take") else np.asarray(table)).take(rows, axis=axis)
