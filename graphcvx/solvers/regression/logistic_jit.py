"""Compiled proximal Newton steps for l1-penalised logistic regression (Friedman et al., 2010)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...arrays import Array
from ...runtime.jit import vector_kernel
from .lasso_jit import boxed_lasso, violations


@vector_kernel
def _logistic_cost(margins: Array, shares: Array, beta: Array, penalties: Array) -> float:
    total = 0.0
    for s in range(margins.size):
        total += shares[s] * (max(-margins[s], 0.0) + math.log1p(math.exp(-abs(margins[s]))))
    for k in np.flatnonzero(beta):
        total += penalties[int(beta[k] < 0), k] * abs(beta[k])
        total += (penalties[2, k] * beta[k] / 2 + penalties[3, k]) * beta[k]
    return total


@vector_kernel
def logistic_steps(
    spins: Array,
    shares: Array,
    nodes: Array,
    roots: Array,
    descents: Array,
    penalties: Array,
    boxes: Any,
    tol: float,
    betas: Array,
    margins: Array,
) -> Array:
    """Return each node's KKT violation, and take a Newton step if it exceeds ``tol``.

    A step is a lasso on the features that are nonzero or violate the KKT conditions. ``roots``
    are the square roots of each sample's curvature, and ``descents`` are minus the gradients.
    A node's four rows of ``penalties`` multiply positive b, negative b, b^2 / 2 and b.
    """
    errors, m = np.empty(nodes.size), shares.size
    for j, node in enumerate(nodes):
        beta, box, root = betas[j], None if boxes is None else boxes[j], roots[j]
        excess = violations(descents[j], beta, penalties[j, 0], penalties[j, 1], box)
        errors[j] = worst = max(excess.max(), 0.0)
        if worst <= tol:
            continue
        # The step's cost is quadratic in its features, so only the most violated enter.
        most = 16 + np.count_nonzero(beta)
        least = max(np.sort(excess)[-most], 0.0) if most < excess.size else 0.0
        is_entering = (excess > 0) & (excess >= least)
        active = np.flatnonzero((beta != 0) | (penalties[j, 0] == 0) | is_entering)
        weighted = np.empty((active.size, m))
        for a in range(active.size):
            row, out = spins[active[a]], weighted[a]
            for s in range(m):  # a node's own place is its field's
                out[s] = root[s] if active[a] == node else row[s] * root[s]
        start, own = beta[active], np.ascontiguousarray(penalties[j][:, active])
        sides = None if box is None else np.ascontiguousarray(box[:, active])
        gram, goal = weighted @ weighted.T + np.diag(own[2]), start.copy()
        target = descents[j][active] + gram @ start
        boxed_lasso(gram, target, own[0], own[1], sides, min(1e-2, worst) * worst, goal)
        shift, length = 2 * np.trunc(spins[node]) * ((goal - start) @ weighted) / root, 1.0
        # Backtracking line search.
        # While no margin moves by more than 1, the curvature changes too little to undo the gain.
        longest = np.abs(shift).max()
        value = _logistic_cost(margins[j], shares, start, own) if longest > 1 else 0.0
        while length * longest > 1:
            trial = start + length * (goal - start)
            if _logistic_cost(margins[j] + length * shift, shares, trial, own) <= value:
                break
            length /= 2
        margins[j] += length * shift
        beta[active] = goal if length == 1 else start + length * (goal - start)
    return errors
