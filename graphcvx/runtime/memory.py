"""How much memory the machine offers, and the error for a job that needs more."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import TooLargeError

#: Bytes that any machine is assumed to have, so that small jobs need not ask the system.
_ALWAYS_FITS = 2**28
#: An allowance for the address space that the libraries and their threads map.
_RESERVED = 2**30
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_shortfall(n_bytes: float) -> str | None:
    """Say why ``n_bytes`` is too much to ask for, or return None if it fits."""
    if n_bytes <= _ALWAYS_FITS or n_bytes <= (memory := _memory()) / 2:
        return None
    return f"needs about {_gigabytes(n_bytes)}, over half of the {_gigabytes(memory)} at hand"


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise ``TooLargeError`` if ``n_bytes`` is too much to ask for."""
    if shortfall := memory_shortfall(n_bytes):
        raise TooLargeError(f"{what} {shortfall}. {remedy}")


def _memory() -> float:
    """Return the machine's memory, or any lower cap from a control group or from ``ulimit``.

    It is the total rather than what is free, so that the route does not change from run to run.
    """
    caps = [_installed_memory()]
    if sys.platform != "win32":
        import resource

        limits = (resource.getrlimit(k)[0] for k in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        caps += [limit - _RESERVED for limit in limits if limit != resource.RLIM_INFINITY]
    return max(min(caps), 2 * _ALWAYS_FITS)


@cache
def _installed_memory() -> int:
    import psutil

    caps = [psutil.virtual_memory().total]
    for path in _cgroup_caps():
        with suppress(OSError, ValueError):
            caps.append(int(path.read_text()))
    return int(min(caps))


def _cgroup_caps() -> Iterator[Path]:
    """Yield the files that may hold a cap, for this process's control group and those above it.

    Slurm and systemd set it on a group of their own; a container sees its group as the root.
    """
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:  # version 2
                    yield _CGROUPS / folder / "memory.max"
                elif "memory" in controllers.split(","):
                    yield _CGROUPS / "memory" / folder / "memory.limit_in_bytes"


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.{0 if n_bytes >= 1e10 else 1}f} GB"


def require_room(n_numbers: float, what: str) -> None:
    """Raise ``TooLargeError`` unless so many numbers fit, which a table's size determines."""
    require_memory(8 * n_numbers, what, "Use fewer nodes or fewer samples.")
