"""Fits a block of nodes, and measures how far each fit is from optimal. It can run anywhere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...algebra.directed_views import group_lengths
from ...algebra.losses import logistic_losses, observed, spin_margins
from ...arrays import Array
from .direct import least_squares


class Squares(NamedTuple):
    """The data of squared losses, with one row of ``cross`` per node."""

    #: Its rows may run on beyond the features, if these are grouped.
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
    """Step all the nodes together, as one product of matrices then gives their gradients."""
    from .logistic_jit import logistic_steps

    spins, shares, nodes = data.values, data.shares, np.arange(len(data.values))[job.nodes]
    ridge = data.ridge * (np.arange(len(spins)) != nodes[:, None])
    prices = np.stack([job.up, job.down, ridge, data.slopes[nodes]], axis=1)

    def objectives() -> Array:
        paid = np.where(betas > 0, job.up, np.where(betas < 0, job.down, 0.0)) * np.abs(betas)
        paid += (ridge * betas / 2 + prices[:, 3]) * betas
        return logistic_losses(margins, shares) + paid.sum(axis=1)

    margins = spin_margins(spins, nodes, betas)
    if job.box is None and betas.any():
        is_poor = objectives() > np.log(2)  # the start is worse than none
        betas[is_poor], margins[is_poor] = 0.0, 0.0
    errors, left = np.empty(len(betas)), np.arange(len(betas))
    for step in range(job.most_steps + 1):
        beta, margin, own = betas[left], margins[left], prices[left]
        wrong = 1 / (1 + np.exp(np.minimum(margin, 700)))
        targets = observed(spins[nodes[left]])
        pulls = wrong * (2 * shares) * targets
        slacks = pulls @ spins.T
        slacks[np.arange(left.size), nodes[left]] = pulls.sum(axis=1)
        slacks -= own[:, 2] * beta + own[:, 3]
        roots = np.sqrt(np.maximum(wrong * (1 - wrong) * np.abs(targets), 1e-12) * (4 * shares))
        limits = (
            None if job.box is None else job.box[left],
            job.tol if step < job.most_steps else np.inf,
        )
        errors[left] = logistic_steps(
            spins, shares, nodes[left], roots, slacks, own, *limits, beta, margin
        )
        betas[left], margins[left] = beta, margin
        if not (left := left[errors[left] > job.tol]).size:
            break
    return Fit(betas, objectives(), errors)


def _lassos(
    data: Squares, job: Job, betas: Array, cross: Array, scales: Array
) -> tuple[Array, Array]:
    from .lasso_jit import lassos

    slacks, units = cross.copy(), np.sqrt(np.diag(data.gram)) + 1e-150
    tols = job.tol / 100 * scales if job.most_steps else np.full(len(betas), np.inf)
    is_free = np.isfinite(tols) & (job.box is None) & (job.up.min(axis=1) == 0)
    if is_free.any():  # a node's entries must each be unpenalised, or ruled out
        is_free &= ((job.up == job.down) & ((job.up == 0) | np.isinf(job.up))).all(axis=1)
        fits = least_squares(data.gram, cross[is_free], job.up[is_free] == 0)
        for j, beta in zip(np.flatnonzero(is_free), fits, strict=True):
            if beta is not None:
                is_round_off = np.abs(beta) * units < tols[j] / len(units)
                betas[j], tols[j] = np.where(is_round_off, 0.0, beta), np.inf
    slacks[np.isinf(tols)] -= betas[np.isinf(tols)] @ data.gram
    return slacks, lassos(data.gram, slacks, job.up, job.down, job.box, tols, betas) / scales


def _group_lassos(
    data: Squares, job: Job, betas: Array, cross: Array, scales: Array
) -> tuple[Array, Array]:
    from .group_lasso_jit import group_lassos

    slacks, steps = np.empty_like(betas), job.most_steps
    arguments = data.gram, data.widths, cross, job.up, job.tol * scales, steps, betas, slacks
    return slacks, group_lassos(*arguments) / scales
