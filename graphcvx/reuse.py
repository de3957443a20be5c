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
_Answers = dict[Any, tuple[Any, Any]]
_current: ContextVar[tuple[_Answers, _Answers] | None] = ContextVar("reuse", default=None)


class Reuse:
    """Remembers what the last fit asked for, and no more."""

    def __init__(self) -> None:
        self._answers: _Answers = {}

    @contextmanager
    def next_fit(self) -> Iterator[None]:
        earlier, self._answers = self._answers, {}
        token = _current.set((earlier, self._answers))
        try:
            yield
        finally:
            _current.reset(token)


def reusable(function: Callable[P, T]) -> Callable[P, T]:
    """Within a ``Reuse``, calls on the very same objects, if unchanged, share one answer."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if (current := _current.get()) is None:
            return function(*args, **kwargs)
        (earlier, answers), given = current, (*args, *kwargs.values())
        key = (function, *kwargs, *map(id, given), *map(_checksum, given))
        if key not in answers:
            # Holding on to the arguments keeps their ids from passing to other objects.
            answers[key] = earlier.get(key) or (function(*args, **kwargs), given)
        return answers[key][0]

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
