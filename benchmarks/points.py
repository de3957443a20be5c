"""Inputs for the large jobs, one point per row."""

import os
from pathlib import Path

import numpy as np


def real(name):
    """Return the images and classes of a data set in the folder that GRAPHCVX_DATA names."""
    archive = np.load(Path(os.environ["GRAPHCVX_DATA"]) / name / f"{name}.npz")
    return archive["X"], archive["y"]


def manifold(n, m, dimension, rng):
    """A curved sheet, with a little noise in every direction."""
    waves = rng.standard_normal((dimension, m), np.float32)
    phases = rng.uniform(0, 6, m).astype(np.float32)
    points = np.empty((n, m), np.float32)
    for block in np.array_split(points, 1 + points.size // 2**22):
        np.sin(rng.random((len(block), dimension), np.float32) @ waves + phases, out=block)
        block += 0.01 * rng.standard_normal(block.shape, np.float32)
    return points


def embeddings(n, m, rng):
    """Like word vectors: many loose topics, and a spectrum that is almost flat."""
    topics = rng.standard_normal((n // 200, m), np.float32)
    points = topics[rng.integers(len(topics), size=n)] + rng.standard_normal((n, m), np.float32)
    return points * np.arange(1, m + 1, dtype=np.float32) ** -0.2


def clusters(n, m, rng):
    """Fifty clusters whose sizes fall by a factor of 2,500, and whose widths vary."""
    shares = 1 / np.arange(1, 51) ** 2
    which = rng.choice(50, n, p=shares / shares.sum())
    spread = manifold(n, m, 10, rng) * rng.lognormal(0, 0.5, (50, 1)).astype(np.float32)[which]
    return 3 * rng.standard_normal((50, m), np.float32)[which] + spread


def even(n, m, rng):
    return rng.random((n, m))


def uneven(n, m, rng):
    """Normal points times a log-normal radius."""
    return rng.standard_normal((n, m)) * rng.lognormal(size=(n, 1))
