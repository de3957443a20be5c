"""The subspace that bandlimited signals span: its basis, its dimension and its sampling error."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..errors import InputError

# A power below this share of the largest is round-off.
_ROUND_OFF = 1e-12
# The weakest directions of pure noise fall steeply too. Adding this share of the mean power to
# each keeps their ratios near 1.
_OFFSET = 0.05


def principal_directions(C: Array, mean: Array) -> tuple[Array, Array, int]:
    """Return the eigenvalues, eigenvectors and rank of the second moments, without the constant.

    The eigenvalues, or powers, come in falling order.
    """
    varying = np.linalg.qr(np.ones((len(C), 1)), mode="complete").Q[:, 1:]
    mean = (mean - mean.mean()) @ varying
    powers, directions = np.linalg.eigh(varying.T @ C @ varying + np.outer(mean, mean))
    powers, directions = powers[::-1], varying @ directions[:, ::-1]
    if not (rank := int(np.count_nonzero(powers > _ROUND_OFF * max(powers[0], C.max())))):
        raise InputError("All nodes have the same data, which any graph fits.")
    powers[rank:] = 0
    return powers, directions, rank


def before_largest_drop(powers: Array, n_samples: int | None) -> int:
    """Return how many directions come before the largest fall in power."""
    # Too few samples leave zeros that say nothing about the signals.
    powers = powers if n_samples is None else powers[: max(n_samples - 1, 1)]
    if not powers.all() or powers.size == 1:
        return int(np.count_nonzero(powers))
    raised = powers + _OFFSET * powers.mean()
    return int((raised[:-1] / raised[1:]).argmax()) + 1


def noise_residual(powers: Array, k: int, n_samples: int) -> float:
    """Estimate the true graph's residual, taking its eigenvalues to differ by their mean, 1."""
    noise = powers[k:].mean() or powers[k - 1] / 2
    signal = np.maximum(powers[:k] - noise, _ROUND_OFF * noise)
    squared_angles = np.minimum((powers.size - k) * noise * powers[:k] / signal**2 / n_samples, 1)
    return float(np.sqrt(squared_angles.sum()))
