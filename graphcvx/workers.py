"""Tasks that are worth sending to other machines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from .threads import in_threads

T = TypeVar("T")


def spread(task: Callable[[Any, Any], T], data: Any, items: Iterable[Any]) -> Iterator[T]:
    """Yield ``task(data, item)`` in order. The task must pickle, and must not modify ``data``."""
    return in_threads(partial(task, data), items)
