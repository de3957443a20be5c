"""Kernels moved to a node, and how far they spread (Shuman, Ricaud and Vandergheynst 2016)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import number
from ..linalg import chebyshev_series as series
from .domain import Domain
from .engines import filtered
from .kernels import Kernel, gains
from .layout import Layout


def translate(
    graph: Any,
    kernel: Kernel,
    node: Any,
    order: int | None = None,
    *,
    tol: float = 1e-8,
    laplacian: str = "combinatorial",
) -> Any:
    """Centre a kernel at ``node``: sqrt(n) kernel(L) applied to an impulse there."""
    domain = Domain(graph, laplacian)
    impulse = np.sqrt(domain.n) * domain.impulses([domain.position(node)])
    return Layout.of_graph(domain).signals(filtered(domain, impulse, kernel, order, tol))


def localization_bound(
    graph: Any,
    kernel: Kernel,
    node: Any,
    *,
    derivatives: Callable[[int], float] | None = None,
    laplacian: str = "combinatorial",
) -> Any:
    """Bound the size of ``translate(graph, kernel, node)`` at every node.

    A polynomial of degree d - 1 cannot reach a node d hops away, so the value there is at most
    sqrt(n) times the error of any such polynomial. By default that is the kernel's own Chebyshev
    series. If ``derivatives(d)`` bounds the size of the kernel's d-th derivative, the published
    2 sqrt(n) (largest frequency / 4)^d derivatives(d) / d! is returned instead.
    """
    domain = Domain(graph, laplacian)

    def errors(hops: Array) -> Array:
        if derivatives is None:
            for size in (series.size_for(hops.size), max(2**14, series.size_for(hops.size))):
                values = gains([kernel], series.grid(size, domain.recurrence.bound))
                tails = series.tails(series.from_values(values))[0]
                if tails[size // 2] < 1e-13 * tails[0]:  # a finer grid would show no more
                    break
            return tails[hops]
        sizes = [number(derivatives(d), f"derivatives({d})", least=0) for d in hops.tolist()]
        return _interpolation_error(hops, domain.recurrence.bound) * sizes

    return _by_hops(
        domain, domain.hops_from([domain.position(node)]), lambda d: domain.n**0.5 * errors(d)
    )


def heat_localization_bound(
    graph: Any, tau: float, node: Any, *, laplacian: str = "combinatorial"
) -> Any:
    """Bound the heat kernel centred at ``node``, at every node, as a share of its norm.

    At d hops on a connected graph, this is 2 sqrt(n) (tau * largest frequency / 4)^d / d!, or 1.
    """
    domain = Domain(graph, laplacian)
    width = number(tau, "tau", least=0) * domain.recurrence.bound
    # Diffusion keeps the part of the impulse that has frequency 0, so the norm is at least that.
    hops = domain.hops_from([position := domain.position(node)])
    kept = domain.roots[position] / np.linalg.norm(domain.roots[hops >= 0])
    return _by_hops(domain, hops, lambda d: np.minimum(_interpolation_error(d, width) / kept, 1))


def _interpolation_error(hops: Array, width: float) -> Array:
    from scipy.special import gammaln, xlogy

    return 2 * np.exp(np.minimum(xlogy(hops, width / 4) - gammaln(hops + 1), 300))


def _by_hops(domain: Domain, hops: Array, bound: Callable[[Array], Array]) -> Any:
    bounds = np.append(bound(np.arange(hops.max() + 1)), 0.0)  # the last is for nodes out of reach
    return Layout.of_graph(domain).signals(bounds[None, hops])
