"""Short tasks on all cores. Compiled loops release the GIL, so plain threads suffice."""

from __future__ import annotations

import concurrent.futures.process  # noqa: F401  (joblib needs it, and it cannot load at shutdown)
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from typing import Any, TypeVar

T = TypeVar("T")
#: A progress callback. It gets the stage and the share done, and returns False once time is up.
Watch = Callable[[str, float], bool]

#: Dense work on more nodes than this uses all the cores by itself.
MOST_SERIAL_NODES = 1500

_lock = threading.Lock()
_users = 0
_limits: Any = None
_this_thread = threading.local()


class Pool(ThreadPoolExecutor):
    """A thread pool that runs tasks in the caller's thread once Python has begun to shut down."""

    def submit(self, task: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        try:
            return super().submit(task, *args, **kwargs)
        except RuntimeError as error:
            if "after interpreter shutdown" not in str(error):
                raise
        future: Future[T] = Future()
        future.set_result(task(*args, **kwargs))
        return future


def unwatched(stage: str, share: float) -> bool:
    """The ``Watch`` that shows nothing and sets no time limit."""
    return True


def in_threads(task: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """Yield ``task(item)`` in order. Only a few run ahead, so the caller can stop at any time."""
    items = list(items)
    if len(items) <= 1 or own_cores() == 1:
        yield from map(task, items)
        return
    pending: deque[Future[T]] = deque()
    # Tasks that start tasks of their own share out the cores.
    state = {"cores": max(own_cores() // len(items), 1), "abandoned": (done := threading.Event())}
    pool = Pool(own_cores(), initializer=lambda: vars(_this_thread).update(state))
    with _serial_blas():
        try:
            for item in items:
                pending.append(pool.submit(task, item))
                if len(pending) > 4 * own_cores():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            done.set()
            pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """End a long task whose caller has stopped, as Ctrl-C reaches only the main thread."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


@contextmanager
def mapping_in_threads() -> Iterator[Callable[..., Any]]:
    """Yield a parallel ``map``, for a loop that needs one at every step."""
    with _serial_blas(), Pool(own_cores()) as pool:
        yield pool.map if own_cores() > 1 else map


@contextmanager
def on_one_core() -> Iterator[None]:
    """Start no threads from this one, as the other cores have tasks of their own."""
    before, _this_thread.cores = own_cores(), 1
    try:
        with _serial_blas():
            yield
    finally:
        _this_thread.cores = before


def for_slices(task: Callable[[slice], Any], size: int, step: int) -> None:
    """Run ``task`` on consecutive slices of ``range(size)``."""
    deque(in_threads(task, slices(size, step)), maxlen=0)


def slices(size: int, step: int) -> list[slice]:
    """Cut ``range(size)`` into consecutive slices of length ``step``."""
    step = max(int(step), 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def blas_for(n: int) -> AbstractContextManager[None]:
    """Run work on n x n matrices on one core if they are small.

    NumPy and SciPy each bring a BLAS, whose waiting threads hold up the other's for milliseconds.
    """
    return _serial_blas() if 50 <= n <= MOST_SERIAL_NODES else nullcontext()


def own_cores() -> int:
    """Return how many cores this thread may keep busy."""
    return getattr(_this_thread, "cores", 0) or (1 if is_dask_task() else _n_cores())


def is_dask_task() -> bool:
    """Tell whether this thread runs a task of a Dask worker, which allots it one core."""
    with suppress(KeyError, AttributeError, ValueError):
        return sys.modules["distributed"].get_worker() is not None
    return False


@cache
def _n_cores() -> int:
    from joblib import cpu_count

    # This is how joblib and batch systems tell a process its share of the cores.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min(cpu_count(), int(share) if share.isdecimal() and int(share) else sys.maxsize)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads the BLAS that compiled loops call)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _serial_blas() -> Iterator[None]:
    """Keep BLAS from starting threads of its own, until the last overlapping caller is done."""
    global _users, _limits
    with _lock:
        _limits = _limits if _users else _blas().limit(limits=1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.restore_original_limits()


def _renew_locks() -> None:
    """Give a forked child new locks, since the threads that held the old ones are not in it."""
    global _lock
    _lock = threading.Lock()
    if sys.version_info >= (3, 12):  # from then on, cached_property has no lock
        return
    modules = [module for name, module in sys.modules.items() if name.startswith("graphcvx.")]
    classes = {x for module in modules for x in vars(module).values() if isinstance(x, type)}
    for member in (member for cls in classes for member in vars(cls).values()):
        if isinstance(member, cached_property):
            vars(member)["lock"] = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_locks)
