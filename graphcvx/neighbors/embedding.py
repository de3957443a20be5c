"""Short float32 vectors whose distances bound the true ones from below."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..runtime.threads import for_slices
from .points import Points

#: The embedding is fitted to this many points. Any fit gives valid bounds, so a sample will do.
_SAMPLE = 3000
#: About this many of them try out each width.
_QUERIES = 192
#: The trial supposes that a scan's radius takes in this many neighbours.
_USUAL_NEIGHBOURS = 30
#: The numbers of dimensions that are tried: multiples of 16, which fill whole SIMD vectors.
_WIDTHS = (16, 32, 48, 64, 96, 128, 192, 256)
#: Coordinates are clipped here. That cannot lengthen a distance, and keeps float32 squares finite.
_FARTHEST = 1e15
#: Rounding moves an embedded point by at most this share of its length.
ROUNDING = 3e-7


@dataclass(frozen=True)
class Embedding:
    """Coordinates on the top principal directions, then the length of the rest; or all of them.

    Distances between embedded points, times ``unit``, are at most the true ones.
    """

    centre: Array
    unit: float
    basis: Array | None

    @classmethod
    def fit(cls, points: Points, members: Array) -> Embedding:
        rng = np.random.default_rng(0)
        sample = points.rows(
            np.sort(rng.choice(members, min(members.size, _SAMPLE), replace=False))
        )
        # Medians, and directions rather than lengths, keep outliers from deciding anything.
        centre = np.median(sample[:: 1 + len(sample) // 200], axis=0)
        sample -= centre
        lengths = np.sqrt(np.einsum("ij,ij->i", sample, sample))
        unit = float(np.median(lengths) or lengths.max() or 1.0)
        if points.dimension <= _WIDTHS[2]:
            return cls(centre, unit, None)
        sample = (sample / np.maximum(lengths, 3 * unit)[:, None] * 3).astype(np.float32)
        basis = _principal_directions(
            sample - sample.mean(axis=0), min(_WIDTHS[-1], points.dimension)
        )
        centre += sample.mean(axis=0, dtype=float) * unit
        width = _cheapest_width(
            sample - sample.mean(axis=0),
            basis.astype(np.float32),
            members.size,
            points.values.dtype.itemsize,
        )
        return cls(
            centre, unit, None if width is None else np.ascontiguousarray(basis[:, : width - 1])
        )

    def __call__(self, points: Points, which: Array) -> Array:
        from .simd import LANES

        width = points.dimension if self.basis is None else self.basis.shape[1] + 1
        embedded = np.zeros((which.size, -(-width // LANES) * LANES), np.float32)

        def fill(part: slice) -> None:
            rows = points.rows(which[part])
            rows -= self.centre
            if self.basis is not None:
                top = rows @ self.basis
                squares = np.einsum("ij,ij->i", rows, rows) - np.einsum("ij,ij->i", top, top)
                rows = np.column_stack([top, np.sqrt(np.maximum(squares, 0.0))])
            embedded[part, :width] = np.clip(rows / self.unit, -_FARTHEST, _FARTHEST)

        for_slices(fill, which.size, max(256, 2**18 // points.dimension))
        return embedded


def _principal_directions(sample: Array, count: int) -> Array:
    """Return orthonormal columns near the top directions, by one step of subspace iteration."""
    start = sample[:: max(1, len(sample) // count)][:count].T
    basis = np.linalg.qr((sample.T @ (sample @ start)).astype(float))[0]
    coordinates = sample @ basis.astype(np.float32)
    return basis @ np.linalg.eigh((coordinates.T @ coordinates).astype(float))[1][:, ::-1]


def _cheapest_width(sample: Array, basis: Array, n: int, itemsize: int) -> int | None:
    """Weigh the cost of a wider product against that of the pairs which a narrow one lets pass."""
    m, step = sample.shape[1], 1 + len(sample) // _QUERIES
    squares, top = np.einsum("ij,ij->i", sample, sample), sample @ basis
    norms = squares[::step, None] + squares
    rank = min(max(1, _USUAL_NEIGHBOURS * len(sample) // n), len(sample) - 1)
    radii = np.partition(norms - 2 * sample[::step] @ sample.T, rank, axis=1)[:, [rank]]
    # In columns of a product of bytes: a column, with its share of the index; and a full check.
    column, check = 1 + 30_000 / n, 15 * m * itemsize + 10_000
    costs: dict[int | None, float] = {None: m * column}
    for width in (w for w in _WIDTHS if w < min(m, basis.shape[1] + 1)):
        head = top[:, : width - 1]
        rest = np.sqrt(np.maximum(squares - np.einsum("ij,ij->i", head, head), 0))
        bounds = norms - 2 * (head[::step] @ head.T + np.outer(rest[::step], rest))
        costs[width] = width * column + np.mean(bounds < radii) * check
    return min(costs, key=costs.__getitem__)
