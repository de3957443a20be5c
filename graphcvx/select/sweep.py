"""Finds the values of a parameter at which a graph has some number of edges."""

from __future__ import annotations

from contextlib import suppress
from itertools import takewhile
from numbers import Real
from typing import Any

import numpy as np

from ..data.numbers import count
from ..errors import GraphCVXError, InputError
from ..model.result import Result
from .method import DENSITY_NAMES, STRONGEST, Method, bare

# Distances along the parameter are in octaves, that is, in factors of 2.
# A safe cap on the search, each way from its start: a factor of 1e30.
_MOST_OCTAVES = 100
# A count of edges that makes no progress over a factor of 4,000 is taken to be final.
_LEVEL_OCTAVES = 12
# Dense fits are slow, so a count below its target is final if it is flat over a factor of 16.
_SATURATED_OCTAVES = 4
# Counts that differ by this share or less are flat in that sense.
_SAME_COUNT = 0.03
# A longer step could land on a very dense graph, which is slow to solve.
_LONGEST_STEP = 6
# A safe cap on the fits that narrow one bracket.
_MOST_REFINEMENTS = 40
# The default grid ends at this mean degree or, among few nodes, at this share of all pairs.
_DENSEST_DEGREE = 20
_DENSEST_SHARE = 0.9
# Below this k, recipes search long for a mean degree that they cannot reach.
_LEAST_K = 2


class Sweep:
    """Brackets a count of edges, and narrows the bracket by regula falsi. Fits are warm-started.

    It assumes only that the count mostly rises, or mostly falls, with the parameter. Unlike the
    secant search of ``tuning.degree``, it knows no slope and no scale, and a value may fail.
    """

    def __init__(self, method: Method, X: Any) -> None:
        self._X, self._reuse = X, method.reuse()
        with self._reuse.next_fit():
            self.method = method.as_when_choosing(X)
            self._start = self._first_value()
        #: The bare graphs. Only the last result is kept whole, as each may be of size n squared.
        self.results: dict[Any, Result] = {}
        self._last: tuple[Any, Any] = None, None
        self._failures: dict[Any, GraphCVXError] = {}
        self._try(self._start)
        for octaves in (1, -1, 2, -2, 4, -4, 8, -8, 16, -16, 32, -32, 64, -64):
            if not self.results:
                self._try(self._rounded(self._start * 2.0**octaves))
        if not self.results and method.param == "k":  # two nodes have one neighbour each
            self._try(1.0)
        if not self.results:
            raise self._failures[self._start]

    @classmethod
    def of(cls, method: Method, X: Any, param: str | None, is_exact: bool = False) -> Sweep:
        """Sweep ``param``, or else the first likely parameter that changes the count of edges."""
        # Recipes meet k only roughly, and a parameter with a default has some other job.
        by_exactness = sorted(DENSITY_NAMES, key=lambda n: (bool(method.setting(n)), n == "k"))
        failures: list[GraphCVXError] = []
        for variation in method.variations(param, by_exactness if is_exact else DENSITY_NAMES):
            try:
                sweep = cls(variation, X)
            except GraphCVXError as failure:
                failures.append(failure)
                continue
            if sweep._finds_a_change():
                return sweep
            flat = f"Every value of {variation.param} gives {(same := sweep._counts()[0]):,} edge"
            flat += "." if same == 1 else "s."
            failures.append(InputError(f"{flat} Vary another param=, or list the values= to try."))
        raise failures[0]

    def nearest(self, target: int, width: float = 1e-7) -> Any:
        """Return the value whose count of edges is nearest to ``target``."""
        self._widen_to(target)
        weights: dict[Any, float] = {}
        for _ in range(_MOST_REFINEMENTS):
            if target in self._counts() or (ends := self._bracket(target)) is None:
                break
            # The Illinois method: the weight of an end that stays is halved each time.
            weights = {end: weights.get(end, 4) / 2 for end in ends}
            few, many = (
                min(weights[end], 1) * abs(np.log((self.results[end].n_edges + 1) / (target + 1)))
                for end in ends
            )
            if not self._split(ends, few / (few + many), width):
                break
        return min(self.results, key=lambda value: abs(self.results[value].n_edges - target))

    def solved(self, value: Any) -> Result:
        """Return the whole result at a value."""
        if value != self._last[0]:
            with self._reuse.next_fit():
                self._last = value, self.method.at(value).solve(self._X, self._last[1])
        return self._last[1]

    def grid(self, size: int) -> list[Any]:
        """Return values in geometric steps, from the sparsest graph to a dense one."""
        sample = next(iter(self.results.values()))
        densest = sum(
            min(_DENSEST_DEGREE, _DENSEST_SHARE * (len(g.nodes) - 1)) * len(g.nodes) / 2
            for g in sample.graphs
        )
        self._widen_to(0)
        self._widen_to(target := int(densest) * (1 + sample.directed))
        fewest, most = min(self._counts()), max(self._counts())
        # Where a target is out of reach, the grid ends where the count all but stops changing.
        last = min(max(target, fewest), most - 1)
        slack = (last - fewest) // 40 if fewest and self.method.param != "k" else 0
        start, end = self._crossing(fewest + slack)[0], self._crossing(last)[1]
        if not fewest and end < start and not self.method.is_whole:
            end = self._lowered_while_flat(start, end)
        return list(dict.fromkeys(map(self._rounded, np.geomspace(start, end, size))))

    def _crossing(self, n_edges: int) -> Any:
        """Return close values that give at most ``n_edges`` edges, and more."""
        for _ in range(_MOST_REFINEMENTS):
            if not self._split(self._bracket(n_edges + 0.5), 0.5, 0.1):
                break
        return self._bracket(n_edges + 0.5)

    def _lowered_while_flat(self, start: float, end: float) -> float:
        """Lower a penalty until the edges double, or it is a hundredth of ``start``.

        If all nodes share one driver, many edges enter at once, long before the penalty is useful.
        """
        most = 2 * self.results[end].n_edges
        while end > start / 100:
            self._try(lower := self._rounded(max(end / 2, start / 101)))
            if lower not in self.results or self.results[lower].n_edges > most:
                break
            end = lower
        return end

    def _first_value(self) -> Any:
        """Start from the recipe's own choice, which is in the data's unit."""
        method = self.method
        value = method.setting(method.param)
        if value is None and method.param == "alpha" and method.settings.get("standardize"):
            return 0.5  # between the correlations of noise and the largest
        if value is None and method.param not in ("k", STRONGEST) and not method.unset:
            with suppress(GraphCVXError):  # it may lack what it needs to choose
                value = method.solve(self._X).params.get(method.param)
        return self._rounded(float(value) if isinstance(value, Real) and float(value) > 0 else 1.0)

    def _rounded(self, value: float) -> Any:
        if self.method.is_whole:
            return max(1, round(value))
        return float(f"{max(value, _LEAST_K * (self.method.param == 'k')):.10g}")

    def _counts(self) -> list[int]:
        return [self.results[value].n_edges for value in sorted(self.results)]

    def _try(self, value: Any) -> None:
        if value in self.results or value in self._failures:
            return
        try:
            self.results[value] = bare(self.solved(value))
        except GraphCVXError as failure:  # beyond what the recipe or the data allows
            self._failures[value] = failure

    def _finds_a_change(self) -> bool:
        """Look further and further out, until two values differ in their count of edges."""
        is_too_high = self.method.param == "alpha" and self._counts() == [0]
        directions = [-1] if is_too_high else [-1, 1]
        while directions and len(set(self._counts())) < 2:
            direction = directions.pop(0)
            if self._extend(direction):  # The two directions take turns, while each can go on.
                directions.append(direction)
        return bool(directions)

    def _plateau(self, direction: int, slack: float = 0.0) -> float:
        """Return over how many octaves the count has not changed, at one end of the values."""
        outermost, *inner = sorted(self.results, reverse=direction > 0)
        last = self.results[outermost].n_edges
        same = takewhile(lambda v: abs(self.results[v].n_edges - last) <= slack * last, inner)
        return abs(float(np.log2(outermost / [outermost, *same][-1])))

    def _extend(self, direction: int) -> bool:
        """Try a value further out, by more the longer nothing changed. False if none is left."""
        outermost = max(self.results, key=lambda value: direction * value)
        if failed := [value for value in self._failures if direction * (value - outermost) > 0]:
            value = np.sqrt(outermost * min(failed, key=lambda value: direction * value))
        else:
            # Sparser graphs are cheap, so a count that falls slowly also gets longer steps.
            slack = 0.5 * (self.results[outermost].n_edges < max(self._counts()))
            octaves = np.clip(self._plateau(direction, slack), 1, _LONGEST_STEP)
            value = outermost * 2.0 ** (direction * octaves)
        value = self._rounded(value)
        is_new = value not in self._failures and abs(np.log2(value / outermost)) > 0.02
        if is_open := is_new and abs(np.log2(outermost / self._start)) < _MOST_OCTAVES:
            self._try(value)
        return bool(is_open)

    def _widen_to(self, target: int) -> None:
        """Extend the range of values until it spans ``target``, or can go no further."""
        while not min(counts := self._counts()) <= target <= max(counts):
            direction = 1 if (counts[-1] > counts[0]) == (target > counts[0]) else -1
            # With few samples the count saturates, and solves at tiny penalties are very slow.
            is_flat = self._plateau(direction, _SAME_COUNT) >= _SATURATED_OCTAVES
            is_saturated = target > max(counts) and is_flat
            is_stalled = self._octaves_without_progress(direction, target) >= _LEVEL_OCTAVES
            if is_saturated or is_stalled or not self._extend(direction):
                return

    def _octaves_without_progress(self, direction: int, target: int) -> float:
        """Return how far the range extends beyond the value that first came nearest to ``target``.

        Among tied optima the count jitters, so a count that is stuck need not be constant. A gain
        that is no larger than the setbacks along the way is not progress.
        """
        values = sorted(self.results, reverse=direction < 0)
        counts = np.array([self.results[value].n_edges for value in values])
        misses = np.abs(counts - target)
        jitter = min(np.diff(misses).max(initial=0), _SAME_COUNT * counts[-1])
        best = values[np.argmax(misses <= misses.min() + jitter)]
        return abs(float(np.log2(values[-1] / best)))

    def _bracket(self, level: float) -> Any:
        """Return neighbouring values with fewer and with more edges than ``level``, or None."""
        values, counts = sorted(self.results), np.array(self._counts())
        crossings = np.flatnonzero(np.diff(counts > level))
        if not crossings.size:
            return None
        first, second = values[crossings[0] : crossings[0] + 2]
        return (first, second) if counts[crossings[0]] <= level else (second, first)

    def _split(self, ends: Any, share: float, width: float) -> bool:
        """Try a value between the ends of a bracket; return False once that is too narrow."""
        if ends is None or abs(np.log(ends[0] / ends[1])) < width:
            return False
        for part in (share, 0.5):
            value = self._rounded(ends[0] * (ends[1] / ends[0]) ** part)
            if value not in self.results and value not in self._failures:
                self._try(value)
                return True
        return False


def values_for(
    method: Method, X: Any, param: str | None, values: Any, n_values: int
) -> tuple[Method, list[Any]]:
    """Return the method with its varying parameter, and the given values or else a grid."""
    if values is None:
        size, sweep = count(n_values, "n_values", least=2), Sweep.of(method, X, param)
        return sweep.method, sweep.grid(size)
    method = method.variations(param)[0]
    if method.param == STRONGEST and param is None:
        raise InputError(f"Say which parameter of {method.name} the values are for, by param=.")
    if isinstance(values, str) or not np.iterable(values) or not (values := list(values)):
        raise InputError(f"values must list one or more values of {method.param}, not {values!r}.")
    return method, [v.item() if isinstance(v, np.generic) else v for v in values]
