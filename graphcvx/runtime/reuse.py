"""Lets a run of fits to one data set read it, and take its statistics, only once."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from zlib import crc32

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")
_current: ContextVar[Reuse | None] = ContextVar("reuse", default=None)


class Reuse:
    """A cache of ``reusable`` calls that keeps only what the previous fit asked for.

    Unless the fits are ``trusted`` to leave their data alone, checksums watch it for changes.
    """

    def __init__(self, trusted: bool = False) -> None:
        self._trusted = trusted
        self._earlier: dict[Any, tuple[Any, Any]] = {}
        self._answers: dict[Any, tuple[Any, Any]] = {}

    @contextmanager
    def next_fit(self) -> Iterator[None]:
        self._earlier, self._answers = self._answers, {}
        token = _current.set(self)
        try:
            yield
        finally:
            self._earlier = {}
            _current.reset(token)

    def answer(self, function: Callable[..., T], args: Any, kwargs: dict[str, Any]) -> T:
        given = (*args, *kwargs.values())
        key = (function, *kwargs, *map(self._cache_key, given))
        if key not in self._answers:
            # Holding on to the arguments keeps their ids from passing to other objects.
            self._answers[key] = self._earlier.get(key) or (function(*args, **kwargs), given)
        return self._answers[key][0]

    def _cache_key(self, given: Any) -> Any:
        try:
            hash(given)
        except TypeError:
            return id(given), None if self._trusted else _checksum(given)
        return type(given), given


def reusable(function: Callable[P, T]) -> Callable[P, T]:
    """Within a ``Reuse``, calls on the very same objects, if unchanged, share one answer."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        reuse = _current.get()
        return function(*args, **kwargs) if reuse is None else reuse.answer(function, args, kwargs)

    return call


def _checksum(given: Any) -> Any:
    """Notice if a table, or a collection of tables, was overwritten in place."""
    if not isinstance(given, (list, tuple, dict)) and not hasattr(given, "shape"):
        return None
    given = np.asarray(given) if isinstance(given, np.memmap) else given
    buffers: list[pickle.PickleBuffer] = []  # views of the arrays' memory, not copies
    try:
        layout = pickle.dumps(given, protocol=5, buffer_callback=buffers.append)
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()  # equal to no other, so nothing is shared
    return crc32(layout), *(crc32(buffer.raw()) for buffer in buffers)
