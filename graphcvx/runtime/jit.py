"""Compiles loops with Numba, and keeps the machine code between runs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any
from zlib import crc32


def kernel(function: Callable[..., Any], **more: Any) -> Any:
    """Compile a loop with Numba. It is serial and releases the GIL: threads and forks are safe."""
    from numba import njit

    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", **more}
    # Numba names its cache after the function. By itself it would miss a change in a callee's file,
    # and reuse the names of outdated code, which a second process can then load.
    function.__qualname__ = f"{function.__name__}_{_digest(function.__module__):x}"
    compiled = njit(**options)(function)
    with suppress(RuntimeError):  # a read-only install with no writable cache folder
        compiled._cache = _optional_cache()(function)  # as cache=True does with Numba's own
    return compiled


@cache
def _optional_cache() -> Any:
    """Return Numba's cache, changed so that a damaged file or a full disk only costs time."""
    from numba.core.caching import FunctionCache

    class OptionalCache(FunctionCache):
        def load_overload(self, *args: Any) -> Any:
            with suppress(Exception):  # unpickling a damaged file can raise anything
                return super().load_overload(*args)
            with suppress(OSError):
                self.flush()  # or the damaged index would also keep the new code from being saved
            return None

        def save_overload(self, *args: Any) -> None:
            with suppress(Exception):
                super().save_overload(*args)

    return OptionalCache


@cache
def _digest(module: str) -> int:
    """Hash a module's source, with those of its package's functions that it imports."""
    package = module.partition(".")[0]
    functions = (getattr(x, "__wrapped__", x) for x in vars(sys.modules[module]).values())
    callees = {f.__module__ for f in functions if isinstance(f, FunctionType)} - {module}
    inner = [_digest(callee) for callee in sorted(callees) if callee.startswith(f"{package}.")]
    return crc32(Path(sys.modules[module].__file__ or "").read_bytes() + repr(inner).encode())


def leaf_kernel(function: Callable[..., Any]) -> Any:
    """Compile a loop that allocates nothing, without the cost of counting references."""
    return kernel(function, _nrt=False)


def vector_kernel(function: Callable[..., Any], **more: Any) -> Any:
    """Compile a loop whose sums may be reordered for SIMD. NaN and infinity still work."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"}, **more)
