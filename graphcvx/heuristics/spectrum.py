"""Spectral templates, the eigenvectors of a covariance, and how far each of them can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..data.graphs import read_templates
from ..data.labels import PerNode
from ..data.numbers import count, numeric
from ..data.preparation.table import UNPREPARED, Model, Preparation
from ..data.sample import read_sample
from ..data.signals import read_signals
from ..data.statistics import correlations, deviations, only_one, usual_count
from ..errors import InputError
from ..runtime.memory import require_memory
from ..solvers.admm.templates.solver import BYTES_PER_ENTRY
from .sampling import NEARLY_EXACT, has_one_sign
from .sides import two_sides

# Eigenvalues closer than this share of the largest leave their eigenvectors to round-off.
_TIED = 1e-9
# The share of pairs of templates that may mix, before wrong edges become common.
_MOST_MIXED = 0.08
# The bytes needed for each entry of the matrix: room for eight dense copies in double precision.
_EIGH_BYTES = 64
# How often each of two tests takes unrelated nodes for related ones.
_FALSE_ALARM = 0.001
UNRELATED = (
    "the data support no graph: no node is related to any other, or the samples are too few to "
    "tell that from chance"
)
TWO_SIDED = (
    "the nodes form two uncorrelated sides with equal eigenvalues, as on a bipartite graph, whose "
    "edges this program cannot identify: the recipe's default, a search from samples, can"
)


class Moments(NamedTuple):
    covariance: PerNode
    mean: Array
    n_samples: int | None
    #: The keywords that repeat the preparation, and what the summary says about it.
    params: dict[str, Any]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Spectrum:
    """Templates by falling eigenvalue or, if those are unknown, in the order given."""

    templates: PerNode
    eigenvalues: Array | None = None
    n_samples: int | None = None
    covariance: PerNode | None = None
    #: Flags the pairs that can be edges, if the covariance shows two sides.
    across: PerNode | None = None
    #: The table's rows, of which ``n_samples`` counts the effective ones.
    n_rows: int | None = None
    #: As in ``Moments``.
    params: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def with_sides(self) -> Spectrum:
        """Give two uncorrelated sides the eigenvectors of a bipartite graph, if they match."""
        C, V = self.covariance, self.templates
        if C is None or V.values.shape != C.values.shape:
            return self
        if (sides := two_sides(C.values, self.n_samples or NEARLY_EXACT)) is None:
            return self
        templates, across = replace(V, values=sides.V), replace(C, values=sides.possible)
        return replace(self, templates=templates, eigenvalues=sides.variances, across=across)

    def with_even_null(self, null: int) -> Spectrum:
        """Rotate template ``null``, among those that sampling mixes it with, towards a constant.

        On a long graph the smoothest eigenvalues are nearly tied. Their mixture vanishes on a part
        of the graph, where it would not hold the scale of a normalized Laplacian.
        """
        if self.eigenvalues is None or not self.n_samples:
            return self
        V = self.templates.values
        mixed = relative_gaps(self.eigenvalues)[null] < 2 / np.sqrt(self.n_samples)
        normal = V.sum(axis=0) * mixed
        normal /= np.linalg.norm(normal) or 1.0
        normal[null] += np.copysign(1, normal[null])  # Householder's reflection
        turned = V - np.outer(V @ normal, 2 * normal / (normal @ normal))
        if not has_one_sign(turned[:, null]):  # so no Laplacian has it, mixed or not
            return self
        return replace(self, templates=replace(self.templates, values=turned))

    def doubts(self) -> list[str]:
        """Say why the templates may not identify the graph."""
        if self.eigenvalues is None or self.across is not None:  # two sides tie by design
            return []
        return doubts(relative_gaps(self.eigenvalues), self.n_samples)

    def is_unrelated(self) -> bool:
        """Tell whether no node is related to any other: exactly, or but for sampling error."""
        if self.covariance is None or not self.n_samples:
            return bool(self.unlinked(by_chance=False).all())
        return is_unrelated(self.covariance.values, self.n_samples)

    def leading(self, k: int) -> Spectrum:
        """Keep the first ``k`` templates."""
        k = count(k, "n_templates", 1, self.templates.values.shape[1])
        templates = replace(self.templates, values=self.templates.values[:, :k])
        eigenvalues = None if self.eigenvalues is None else self.eigenvalues[:k]
        return replace(self, templates=templates, eigenvalues=eigenvalues)

    def unlinked(self, by_chance: bool) -> Array:
        """Flag the nodes that are unrelated to all others: exactly, or but for sampling error."""
        if self.covariance is None:
            return (self.templates.values**2).max(axis=1) > 1 - 1e-12
        squares = correlations(self.covariance.values) ** 2
        level, m = 1e-20, self.n_rows or self.n_samples
        if by_chance and m:  # the mean of a sum of squared chance correlations, plus 3 deviations
            level = (len(squares) + 3 * np.sqrt(2 * squares.sum())) / m
        np.fill_diagonal(squares, 0.0)
        return squares.sum(axis=1) <= level


def read_spectrum(
    X: Any = None,
    *,
    covariance: Any = None,
    templates: Any = None,
    eigenvalues: Any = None,
    n_samples: int | None = None,
    standardize: bool = False,
    nodes: str = "columns",
    preparation: Preparation = UNPREPARED,
    is_choosing: bool = False,
) -> Spectrum:
    """Take the templates from exactly one of the data, its covariance, or ``templates``."""
    if only_one(X=X, covariance=covariance, templates=templates) == "templates":
        if standardize:
            raise InputError("templates= cannot be standardized. Pass the data or covariance=.")
        if preparation.without_auto() != UNPREPARED:
            raise InputError("templates= cannot be ranked or filtered. Pass the data itself.")
        V, m = read_templates(templates, "templates"), n_samples
        require_dense_room(len(V), BYTES_PER_ENTRY)
        m = None if m is None else count(m, "n_samples", 1)
        if eigenvalues is None:
            return Spectrum(V, None, m)
        values = numeric(eigenvalues, "eigenvalues").astype(float)
        if values.shape != V.values.shape[1:] or not np.isfinite(values).all():
            raise InputError(
                f"eigenvalues must be {V.values.shape[1]} finite numbers, one for each template."
            )
        return Spectrum(V, values, m)
    if eigenvalues is not None:
        raise InputError("eigenvalues= goes with templates=. Leave it out.")
    signals = None if X is None else read_signals(X, nodes)
    C, _, m, params, notes = read_moments(
        signals,
        covariance,
        n_samples,
        nodes,
        standardize,
        preparation,
        is_choosing,
        BYTES_PER_ENTRY,
    )
    values, vectors = np.linalg.eigh(C.values)
    if values[-1] <= 0:
        raise InputError("Every node is constant, so the data has no templates.")
    V = replace(C, values=vectors[:, ::-1], name="templates", square=False)
    return Spectrum(
        V,
        values[::-1],
        m,
        C,
        params=params,
        notes=notes,
        n_rows=None if signals is None else usual_count(signals),
    )


def read_moments(
    X: Any,
    covariance: Any,
    n_samples: int | None,
    nodes: str,
    standardize: bool,
    preparation: Preparation = UNPREPARED,
    is_choosing: bool = False,
    bytes_per_entry: int = _EIGH_BYTES,
    model: Model = Model.LINEAR,
) -> Moments:
    """Read data or its covariance. The mean is 0 unless it is known."""
    signals = None if X is None else read_signals(X, nodes)
    require_dense_room(len(signals or ()), bytes_per_entry)
    sample = read_sample(signals, covariance, n_samples, nodes, preparation, is_choosing, model)
    C = sample.covariance
    require_dense_room(len(C), bytes_per_entry)
    if standardize:
        sizes = deviations(C).values
        C = replace(C, values=C.values / np.outer(sizes, sizes))
    mean = np.zeros(len(C)) if standardize or sample.mean is None else sample.mean.values
    return Moments(C, mean, sample.n_samples, sample.params, sample.notes)


def is_unrelated(C: Array, n_samples: int) -> bool:
    """Tell whether chance explains the largest correlation, and the sum of their squares."""
    from scipy.special import betainc, chdtrc

    squares, m = np.minimum(correlations(C)[np.triu_indices(len(C), 1)] ** 2, 1), max(n_samples, 3)
    if not squares.size:
        return True
    of_sum = chdtrc(squares.size, (m - 1) * squares.sum())
    of_largest = squares.size * betainc(m / 2 - 1, 0.5, 1 - squares.max())
    return bool(min(of_sum, of_largest) > _FALSE_ALARM)


def require_dense_room(n: int, bytes_per_entry: int = _EIGH_BYTES) -> None:
    require_memory(
        bytes_per_entry * n**2,
        f"This method works on dense matrices, and a graph of {n:,} nodes",
        'Use fewer nodes; if they are the rows, pass nodes="rows".',
    )


def eigenvalue_gaps(eigenvalues: Array) -> Array:
    """Return the distance between each two eigenvalues, which is 0 if they are tied."""
    gaps = np.abs(eigenvalues[:, None] - eigenvalues)
    return np.where(gaps > _TIED * np.abs(eigenvalues).max(), gaps, 0.0)


def relative_gaps(eigenvalues: Array) -> Array:
    """Return ``|a - b| / (|a| + |b|)`` for each two eigenvalues.

    With m samples, their eigenvectors mix by an angle of about 1 / (2 sqrt(m) gap).
    """
    sums = np.abs(eigenvalues[:, None]) + np.abs(eigenvalues)
    return eigenvalue_gaps(eigenvalues) / np.where(sums > 0, sums, 1.0)


def ranked_kernel(V: Array) -> Array:
    """Return a matrix with these eigenvectors, whose eigenvalues are evenly spaced in order.

    Under a monotone filter it resembles the adjacency. Of the two directions, it takes the one
    in which a few entries stand out above the rest, as the edges of a sparse graph do.
    """
    kernel = (V * np.linspace(1, -1, V.shape[1])) @ V.T
    entries = kernel[np.triu_indices(len(V), 1)]
    return (kernel + kernel.T) * (0.5 if np.sum((entries - entries.mean()) ** 3) >= 0 else -0.5)


def doubts(gaps: Array | None, n_samples: int | None) -> list[str]:
    """Say why templates with these relative gaps may not identify the graph."""
    if gaps is None:
        return []
    k, apart = len(gaps), np.where(np.eye(len(gaps), dtype=bool), np.inf, gaps)
    n_tied = np.count_nonzero((apart <= _TIED).any(axis=1))
    mixed_share = np.count_nonzero(apart < 2 / np.sqrt(n_samples or np.inf)) / max(k * (k - 1), 1)
    if n_samples and mixed_share > _MOST_MIXED:
        return [
            f"{n_samples:,} samples may be too few to identify the graph: they cannot tell the "
            f"eigenvalues apart in {mixed_share:.0%} of the pairs of templates"
        ]
    if n_tied:
        return [
            f"{n_tied} of the {k} eigenvalues are tied, so their eigenvectors are arbitrary and "
            "the data may not identify the graph"
        ]
    return []


def absolute_gaps(eigenvalues: Array) -> Array:
    """Return |a - b| over twice the spectral radius, for errors that are alike everywhere."""
    return eigenvalue_gaps(eigenvalues) / (2 * np.abs(eigenvalues).max())
