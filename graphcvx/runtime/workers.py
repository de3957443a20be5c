"""Tasks that are worth sending to other machines: to a Dask cluster, or else to threads."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from .threads import in_threads, is_dask_task, on_one_core

T = TypeVar("T")
#: Batches are kept short, as one cannot be interrupted, and its results come back together.
_MOST_PER_BATCH = 16
#: How often data is sent again after a worker is lost. A safe cap, so that a failing cluster ends
#: in an error.
_MOST_LOSSES = 3


class Kept:
    """Data for several calls of ``spread``. It stays on the cluster for as long as this lives."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._future: Any = None

    def __reduce__(self) -> tuple[type[Kept], tuple[Any]]:
        return Kept, (self.value,)

    def on(self, client: Any) -> Any:
        """Return the future of a copy on the workers, sending one if none is left there."""
        future = self._future
        if future is None or future.client is not client or future.status != "finished":
            self._future = self._scattered(client, _MOST_LOSSES)
        return self._future

    def _scattered(self, client: Any, retries: int) -> Any:
        if not client.nthreads():  # an adaptive cluster starts a worker for a task, not for data
            client.submit(int, pure=False).result()
        try:
            return client.scatter([self], broadcast=True, hash=False)[0]
        except OSError:  # a worker left meanwhile: CommClosedError or TimeoutError
            if not retries or client.status != "running":
                raise
        return self._scattered(client, retries - 1)


def spread(task: Callable[[Any, Any], T], data: Any, items: Iterable[Any]) -> Iterator[T]:
    """Yield ``task(data, item)`` in order. The task must pickle, and must not modify ``data``.

    Under ``joblib.parallel_config(backend="dask")`` the cluster does the work, and each worker
    gets the task and the data once.
    """
    items, data = list(items), data if isinstance(data, Kept) else Kept(data)
    client = _client() if len(items) > 1 else None
    if client is None:
        return in_threads(partial(task, data.value), items)
    return _on_cluster(client, Kept(task), data, items)


def spread_fits(task: Callable[[Any, Any], T], data: Any, items: Iterable[Any]) -> Iterator[T]:
    """Spread whole fits, which are long enough for ``joblib.parallel_config(n_jobs=)`` too."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, n_jobs = get_active_backend()
    if n_jobs is None or hasattr(backend, "client"):
        return spread(task, data, items)
    calls = (delayed(_graphcvx_batch)(Kept(task), Kept(data), Kept([item])) for item in items)
    form = "generator" if backend.supports_return_generator else "list"
    return (result for (result,) in Parallel(return_as=form)(calls))


def cluster_threads() -> int:
    """Return how many tasks the cluster can run at once, or 0 if none is in use."""
    client = _client()
    return 0 if client is None else max(1, sum(client.nthreads().values()))


def _client() -> Any:
    if "distributed" not in sys.modules or "joblib" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    # A worker that waited for other workers could leave none free.
    return None if is_dask_task() else getattr(get_active_backend()[0], "client", None)


def _on_cluster(client: Any, task: Kept, data: Kept, items: list[Any]) -> Iterator[Any]:
    width = max(1, sum(client.nthreads().values()))
    waiting: deque[list[Any]] = deque()
    start = 0
    while start < len(items):  # Batches shrink towards the end, so that workers finish together.
        size = min((len(items) - start) // (3 * width) + 1, _MOST_PER_BATCH)
        waiting.append(items[start : (start := start + size)])
    running: deque[tuple[Any, list[Any]]] = deque()
    losses = 0
    try:
        while waiting or running:
            try:
                while waiting and len(running) < 4 * width:
                    shared = task.on(client), data.on(client)
                    future = client.submit(_graphcvx_batch, *shared, Kept(waiting[0]), pure=False)
                    running.append((future, waiting.popleft()))
                results = running[0][0].result()
            except CancelledError:
                # Dask reruns a lost worker's tasks, but cannot bring back the last copy of data.
                if (losses := losses + 1) > _MOST_LOSSES or client.status != "running":
                    raise
                task._future = data._future = None
                waiting.extendleft(batch for _, batch in reversed(running))
                running.clear()
                continue
            running.popleft()
            yield from results
    finally:
        for future, _ in running:
            future.release()


def _graphcvx_batch(task: Kept, data: Kept, items: Kept) -> list[Any]:
    with on_one_core():
        return [task.value(data.value, item) for item in items.value]
