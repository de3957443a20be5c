"""Times both sides of a comparison, each in a process of its own."""

import gc
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

REPEAT_FOR_SECONDS = 2.0


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    #: What the side's answer scored; lower is better.
    error: float
    remark: str = ""


@dataclass(frozen=True)
class Timed:
    """The answer of a side that runs in a child process and times itself."""

    seconds: float
    answer: Any


class Job:
    """One comparison. Subclasses make the input in ``prepare``, and score answers in ``error``."""

    title: str
    peer_name: str = ""
    #: The least acceptable ratio of the peer's time to ours, if there is one.
    target: float | None = None
    #: How much worse our error may be, for round-off.
    slack: float = 0.0
    #: Whether the work, and so the memory, is that of a child process.
    in_subprocess = False
    #: Jobs with the same key give the peer the same work, which is then timed once.
    peer_key: Any = None

    def prepare(self) -> None:
        """Make the input, the same in every process. Not timed."""

    def warm_up(self, side: Callable[[], Any]) -> None:
        """Load code and caches. Jobs that take long do it on a smaller input."""
        side()

    def ours(self) -> Any:
        raise NotImplementedError

    def peers(self) -> list[Callable[[], Any]]:
        """Return the peer's variants; the fastest counts."""
        return []

    def error(self, answer: Any) -> float:
        return 0.0

    def remark(self, answer: Any) -> str:
        return ""


def peak_megabytes(of_children: bool = False) -> float:
    who = resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(job: Job, variant: int | None) -> Timing:
    """Time our side (``variant`` None) or one of the peer's, in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, job, variant).result()


def _measure(job: Job, variant: int | None) -> Timing:
    job.prepare()
    side = job.ours if variant is None else job.peers()[variant]
    job.warm_up(side)
    times, in_subprocess = [], job.in_subprocess
    while sum(times) < REPEAT_FOR_SECONDS:
        answer = None
        if not times or times[-1] > 0.2:  # it takes longer than a quick job, and empties the cache
            gc.collect()
        started = time.perf_counter()
        answer = side()
        times.append(time.perf_counter() - started)
        if isinstance(answer, Timed):
            times, answer, in_subprocess = [answer.seconds], answer.answer, True
            break
    megabytes = peak_megabytes(in_subprocess)
    remark = job.remark(answer) if variant is None else ""
    return Timing(sorted(times)[len(times) // 2], megabytes, job.error(answer), remark)
