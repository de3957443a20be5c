"""Runs many fits: in turn, in threads or on a cluster, with a progress bar."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, TypeVar

from ..model.result import Result
from ..runtime.budget import Budget
from ..runtime.threads import MOST_SERIAL_NODES, in_threads, on_one_core, own_cores
from ..runtime.workers import cluster_threads, spread
from .method import Method

T = TypeVar("T")
#: From here on, a fit spends most of its time outside Python's lock.
MANY_NODES = 300
_SHORT_SECONDS = 0.008
_MOST_LANES = 4  # with more, each start would be too far from its answer
_LANE_NODES = range(100, MOST_SERIAL_NODES + 1)


def cores_for(n_nodes: int, seconds: float) -> AbstractContextManager[None]:
    """Keep short fits out of threads, where they would only queue for Python's lock."""
    return on_one_core() if n_nodes < MANY_NODES and seconds < _SHORT_SECONDS else nullcontext()


def along(method: Method, X: Any, values: list[Any], keep: Callable[[Result], T]) -> list[T]:
    """Walk a path in lanes, which take turns at the values so that they cost about the same."""
    if width := min(cluster_threads(), len(values)):
        lanes = list(spread(_walk, (method, X, keep), [values[k::width] for k in range(width)]))
        return [lanes[k % width][k // width] for k in range(len(values))]
    n_nodes = X.shape[method.nodes == "columns"] if getattr(X, "ndim", 0) == 2 else 0
    width = min(own_cores(), _MOST_LANES) if n_nodes in _LANE_NODES else 1
    walks = [method.walk(X, values[k::width], keep) for k in range(width)]
    steps = _in_rounds(walks, len(values), n_nodes) if width > 1 else walks[0]
    return list(watched(steps, len(values), "path"))


def watched(answers: Iterable[T], total: int, stage: str) -> Iterator[T]:
    """Pass ``answers`` on, with a progress bar if they take long and someone is watching."""
    with closing(Budget(progress="auto")) as budget:
        for done, answer in enumerate(answers, 1):
            budget.show(stage, done / total)
            yield answer


def _in_rounds(walks: list[Iterator[T]], total: int, n_nodes: int) -> Iterator[T]:
    seconds = 0.0
    for done in range(0, total, len(walks)):
        started = time.perf_counter()
        with cores_for(n_nodes, seconds):
            answers = list(in_threads(next, walks[: total - done]))
        seconds = (time.perf_counter() - started) / len(answers)
        yield from answers


def _walk(job: tuple[Method, Any, Any], values: list[Any]) -> list[Any]:
    method, X, keep = job
    return list(method.walk(X, values, keep))
