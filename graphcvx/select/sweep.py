"""Finds the values of a parameter at which a graph has some number of edges."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from ..data.numbers import count
from ..errors import GraphCVXError, InputError
from ..model.result import Result
from ..reuse import Reuse
from .method import Method

_MOST_STEPS = 12  # each way, which spans 1e-30 to 1e30 times the start
_MOST_REFINEMENTS = 40
_DENSEST_DEGREE, _DENSEST_SHARE = 20, 0.6


class Sweep:
    """Solves at the values that it needs, each from the nearest answer so far.

    It assumes only that the count of edges mostly rises, or mostly falls, with the parameter.
    """

    def __init__(self, method: Method, X: Any) -> None:
        self.method, self._X, self._reuse = method, X, Reuse()
        self.results: dict[Any, Result] = {}
        self._failures: dict[Any, GraphCVXError] = {}
        self._start = self._first_value()
        #: How many steps have been taken upwards (1) and downwards (-1).
        self._steps = {1: 0, -1: 0}
        self._try(self._start)
        while not self.results:
            if not any([self._extend(1), self._extend(-1)]):
                raise self._failures[self._start]

    def nearest(self, target: int, width: float = 1e-7) -> Any:
        """Return the value whose count of edges is nearest to ``target``."""
        self._reach(target)
        for step in range(_MOST_REFINEMENTS):
            if target in self._counts() or not self._split(target, width, bisect=step % 3 == 2):
                break
        return min(self.results, key=lambda value: abs(self.results[value].n_edges - target))

    def grid(self, size: int) -> list[Any]:
        """Return values in geometric steps, from the sparsest graph to a dense one."""
        sample = next(iter(self.results.values()))
        densest = sum(
            min(_DENSEST_DEGREE, _DENSEST_SHARE * (len(g.nodes) - 1)) * len(g.nodes) / 2
            for g in sample.graphs
        )
        targets = 0, int(densest) * (1 + sample.directed)
        for target in targets:
            self._reach(target)
        if (fewest := min(self._counts())) == (most := max(self._counts())):
            raise InputError(
                f"{self.method.param} does not change the number of edges, so it has no natural "
                "range. Pass values=."
            )
        # Where a target is out of reach, the grid ends where the count stops changing.
        levels = [min(max(target, fewest), most - 1) + 0.5 for target in targets]
        for level in levels:
            for _ in range(_MOST_REFINEMENTS):
                if not self._split(level, 0.1, bisect=True):
                    break
        (first, _), (_, last) = map(self._bracket, levels)
        return list(dict.fromkeys(map(self._rounded, np.geomspace(first, last, size))))

    def _first_value(self) -> Any:
        """Start from the recipe's own choice, which is in the data's unit."""
        method = self.method
        value = method.setting(method.param)
        is_unit_free = method.param == "k" or method.setting("standardize")
        if value is None and not is_unit_free and not method.unset:
            value = method.solve(self._X).params.get(method.param)
        return self._rounded(float(value) if isinstance(value, Real) and value > 0 else 1.0)

    def _rounded(self, value: float) -> Any:
        return max(1, round(value)) if self.method.is_whole else float(f"{value:.10g}")

    def _counts(self) -> list[int]:
        return [self.results[value].n_edges for value in sorted(self.results)]

    def _try(self, value: Any) -> None:
        if value in self.results or value in self._failures:
            return
        near = min(self.results, key=lambda known: abs(np.log(known / value)), default=None)
        try:
            with self._reuse.next_fit():
                self.results[value] = self.method.at(value).solve(self._X, self.results.get(near))
        except GraphCVXError as failure:  # beyond what the recipe or the data allows
            self._failures[value] = failure

    def _extend(self, way: int) -> bool:
        """Try a value further out, in steps that grow; return False if there is none."""
        edge = max(self.results, key=lambda value: way * value, default=None)
        if edge is not None and (walls := [v for v in self._failures if way * (v - edge) > 0]):
            wall = min(walls, key=lambda value: way * value)
            middle = self._rounded(np.sqrt(wall * edge))
            if middle in (wall, edge) or abs(np.log(wall / edge)) < 0.02:
                return False
            self._try(middle)
            return True
        if self._steps[way] >= _MOST_STEPS:
            return False
        self._steps[way] += 1
        octaves = self._steps[way] + 1.9 ** max(self._steps[way] - 5, 0) - 1
        self._try(self._rounded(self._start * 2.0 ** (way * octaves)))
        return True

    def _reach(self, target: int) -> None:
        """Extend the range of values until it spans ``target``, or can go no further."""
        while not min(counts := self._counts()) <= target <= max(counts):
            rise = (counts[-1] - counts[0]) * (target - counts[0])
            ways = [1] if rise > 0 else [-1] if rise < 0 else [1, -1]
            outermost = counts[-4:] if rise > 0 else counts[:4]
            has_levelled = rise and len(outermost) == 4 and len(set(outermost)) == 1
            if has_levelled or not any([self._extend(way) for way in ways]):  # noqa: C419
                return

    def _bracket(self, level: float) -> Any:
        """Return neighbouring values with fewer and with more edges than ``level``, or None."""
        values, counts = sorted(self.results), np.array(self._counts())
        crossings = np.flatnonzero(np.diff(counts > level))
        if not crossings.size:
            return None
        first, second = values[crossings[0] : crossings[0] + 2]
        return (first, second) if counts[crossings[0]] <= level else (second, first)

    def _split(self, level: float, width: float, bisect: bool) -> bool:
        """Try a value inside the bracket; return False once that is too narrow."""
        if (ends := self._bracket(level)) is None or abs(np.log(ends[0] / ends[1])) < width:
            return False
        few, many = (np.log1p(self.results[end].n_edges) for end in ends)
        share = 0.5 if bisect else np.clip((np.log1p(level) - few) / (many - few), 0.1, 0.9)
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
    method = method.varying(param)
    if values is None:
        size, method = count(n_values, "n_values", least=2), method.scale_free()
        return method, Sweep(method, X).grid(size)
    if isinstance(values, str) or not isinstance(values, Iterable) or not (values := list(values)):
        raise InputError(f"values must list one or more values of {method.param}, not {values!r}.")
    return method, [v.item() if isinstance(v, np.generic) else v for v in values]
