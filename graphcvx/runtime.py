"""What the machine offers: compilation and memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

_ALWAYS_FITS = 2**28


def kernel(function: Callable[..., Any], **more: Any) -> Any:
    """Compile with Numba. Kernels are serial and drop the GIL, so threads and forks are safe."""
    from numba import njit

    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", **more}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install with no writable cache folder
        return njit(**options)(function)


def leaf_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that allocates nothing, without the cost of counting references."""
    return kernel(function, _nrt=False)


def vector_kernel(function: Callable[..., Any], **more: Any) -> Any:
    """Compile a kernel whose sums may be reordered for SIMD. NaN and infinity still work."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"}, **more)


def memory_shortfall(n_bytes: float) -> str | None:
    """Say why ``n_bytes`` is too much to ask for, or return None if it fits."""
    if n_bytes <= _ALWAYS_FITS:
        return None
    import psutil

    # Total rather than free memory, so that the route does not change from run to run.
    limit = psutil.virtual_memory().total / 2
    if n_bytes <= limit:
        return None
    return f"needs about {n_bytes / 1e9:,.0f} GB, more than half of this machine's memory"
