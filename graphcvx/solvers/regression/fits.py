"""Fits a block of nodes, and measures how far each fit is from optimal. It can run anywhere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...algebra.directed_views import group_lengths
from ...algebra.support import Array


class Squares(NamedTuple):
    """The data of squared losses, with one row of ``cross`` per node."""

    gram: Array
    cross: Array
    variances: Array
    widths: Array | None


class Spins(NamedTuple):
    """The distinct samples, one per column, and the share of the data that each makes up."""

    values: Array
    shares: Array
    #: A ridge's curvature for each feature, and its slope at zero with one row per node.
    ridge: Array
    slopes: Array


class Job(NamedTuple):
    """Some nodes, with one row each: the prices of positive and negative values, and a start."""

    nodes: slice
    up: Array
    down: Array
    #: The lower and upper bounds, unless the prices say all.
    box: Array | None
    start: Array
    tol: float
    most_steps: int


class Fit(NamedTuple):
    """One row or entry per node. ``errors`` are relative violations of optimality."""

    betas: Array
    objectives: Array
    errors: Array


def fit_nodes(data: Squares | Spins, job: Job) -> Fit:
    """Solve the regressions of ``job``."""
    betas = job.start.copy()
    if isinstance(data, Spins):
        return _logistic(data, job, betas)
    cross, variances = data.cross[job.nodes], data.variances[job.nodes]
    solve = _lassos if data.widths is None else _group_lassos
    slack, errors = solve(data, job, betas, cross, np.sqrt(variances) + 1e-150)
    sizes = betas if data.widths is None else group_lengths(betas, data.widths)
    rows, cols = np.divmod(np.flatnonzero(sizes != 0), sizes.shape[1])
    paid = np.abs(sizes[rows, cols]) * np.minimum(job.up[rows, cols], job.down[rows, cols])
    losses = (variances - np.einsum("ij,ij->i", betas, cross + slack)) / 2
    return Fit(betas, losses + np.bincount(rows, paid, len(betas)), errors)


def _logistic(data: Spins, job: Job, betas: Array) -> Fit:
    from .kernels import logistic

    features, scores = 2 * data.values, []
    for k, j in enumerate(range(len(features))[job.nodes]):
        prices = np.array([job.up[k], job.down[k], data.ridge, data.slopes[j]])
        features[j], prices[2, j], signs = 2.0, 0.0, data.values[j]  # its own place is the field's
        limits = None if job.box is None else job.box[k], job.tol, job.most_steps
        scores += [logistic(features, signs, data.shares, prices, *limits, betas[k])]
        features[j] = 2 * signs
    return Fit(betas, *np.transpose(scores))


def _lassos(
    data: Squares, job: Job, betas: Array, cross: Array, scales: Array
) -> tuple[Array, Array]:
    from .kernels import lassos

    slacks, units = cross.copy(), np.sqrt(np.diag(data.gram)) + 1e-150
    tols = job.tol / 100 * scales if job.most_steps else np.full(len(betas), np.inf)
    for j in np.flatnonzero((job.up.min(axis=1) == 0) & np.isfinite(tols) & (job.box is None)):
        used = np.flatnonzero(np.isfinite(job.up[j]) | np.isfinite(job.down[j]))
        if job.up[j, used].any() or job.down[j, used].any():
            continue
        if (beta := _least_squares(data.gram[np.ix_(used, used)], cross[j, used])) is not None:
            is_round_off = np.abs(beta) * units[used] < tols[j] / len(units)
            betas[j, used], tols[j] = np.where(is_round_off, 0.0, beta), np.inf
    slacks[np.isinf(tols)] -= betas[np.isinf(tols)] @ data.gram
    return slacks, lassos(data.gram, slacks, job.up, job.down, job.box, tols, betas) / scales


def _least_squares(gram: Array, cross: Array) -> Array | None:
    """Solve directly, unless the features are nearly dependent."""
    from scipy.linalg.lapack import dposv

    factor, beta, failed = dposv(gram, cross)
    return None if failed or (np.diag(factor) ** 2 < 1e-11 * np.diag(gram)).any() else beta


def _group_lassos(
    data: Squares, job: Job, betas: Array, cross: Array, scales: Array
) -> tuple[Array, Array]:
    from .groups import improve_groups

    gram, widths = data.gram, data.widths
    assert widths is not None
    units = np.sqrt(np.add.reduceat(np.diag(gram), np.cumsum(widths) - widths)) + 1e-150
    slacks, errors = np.empty_like(betas), np.empty(len(betas))
    for j, (beta, penalty) in enumerate(zip(betas, job.up, strict=True)):
        for step in range(job.most_steps + 1):
            used, lengths = np.flatnonzero(beta), group_lengths(beta, widths)
            slacks[j], active = cross[j] - beta[used] @ gram[used], lengths > 0
            rates = np.divide(penalty, lengths, out=np.zeros_like(lengths), where=active)
            excess = group_lengths(slacks[j] - np.repeat(rates, widths) * beta, widths)
            excess = np.maximum(excess - np.where(active, 0.0, penalty), 0.0) / units / scales[j]
            errors[j] = worst = excess.max()
            if worst <= job.tol / 2 or step == job.most_steps:
                break
            # Correlated groups all want to enter at once, and the first few satisfy the rest.
            keenest = np.argsort(np.where(active, 0.0, -excess))[: max(4, active.sum())]
            active[keenest] |= excess[keenest] > 0
            accuracy = max(worst / 300, job.tol / 100) * scales[j]
            improve_groups(gram, widths, penalty, active, accuracy, beta, slacks[j])
    return slacks, errors
