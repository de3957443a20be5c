"""Classes as sparse sums of wavelets (Shuman, Faraji and Vandergheynst 2011)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.numbers import number
from ..errors import ConvergenceError, InputError
from ..linalg.group_lasso import group_lasso
from ..runtime.threads import blas_for, slices
from .bank import FilterBank
from .designs import standard_bank
from .domain import Domain
from .kernels import spline
from .labels import KnownLabels
from .layout import check_room


@dataclass(frozen=True, eq=False)
class Transduction:
    """The answer of ``transduce``.

    Attributes
    ----------
    labels : vector or Series
    scores : table
        One row per node, one column per class in order. The largest wins.
    coefficients : array
        (band, class, node), so that ``bank.adjoint`` gives the scores.
    gap : float
        The largest relative duality gap among the classes.
    params : dict
        The penalties that were used.
    bank : FilterBank
    """

    labels: Any
    scores: Any
    coefficients: Array
    gap: float
    params: dict[str, float]
    bank: FilterBank


def transduce(
    graph: Any,
    labels: Any,
    unlabelled: Any = -1,
    *,
    alpha: float | None = None,
    ridge: float | None = None,
    tol: float = 1e-6,
) -> Transduction:
    """Fit each class against the rest by a smooth part and the wavelets of a few nodes.

    With y = 1 on the class and -1 on the other labelled nodes, and f = bank.adjoint(b), minimise

        sum over labelled i of (y_i - f_i)^2 + alpha sum_i ||b[1:, i]|| + ridge ||b[0]||^2

    The smooth part does most of the classifying, and ``propagate_labels`` is usually more accurate.

    Parameters
    ----------
    graph : a graph, or a ``FilterBank`` on one whose first band is low-pass
        A graph gets the standard wavelets, at a width that suits the labels and the classes.
    labels, unlabelled
        As in ``propagate_labels``.
    alpha : float, optional
        By default, 70% of the least value at which all wavelets vanish.
    ridge : float, optional
        By default, a tenth of the mean squared norm of the labelled nodes' low-pass atoms.
    """
    domain = graph._domain if isinstance(graph, FilterBank) else Domain(graph)
    known, tol = KnownLabels(domain, labels, unlabelled), number(tol, "tol", above=0)
    places = np.flatnonzero(known.is_known)
    if isinstance(graph, FilterBank):
        bank, (smooth, atoms) = graph, _atoms(graph, places)
    else:
        bank, smooth, atoms = _default_bank(domain, places, len(known.classes))
    gram, targets = smooth @ smooth.T, 2 * known.one_hot[:, places] - 1
    ridge = number(0.1 * gram.diagonal().mean() if ridge is None else ridge, "ridge", above=0)
    # The low-pass coefficients have a closed form, which leaves a weighted error.
    base = np.eye(places.size) + gram / ridge
    if alpha is None:
        correlations = atoms.reshape(-1, places.size) @ np.linalg.solve(base, targets.T)
        sizes = np.linalg.norm(correlations.reshape(domain.n, -1, len(targets)), axis=1)
        alpha = 0.7 * 2 * sizes.max() or 1.0
    alpha = number(alpha, "alpha", above=0)

    is_binary = len(targets) == 2
    coefficients, gap = np.empty((len(bank), len(targets), domain.n)), 0.0
    with blas_for(places.size):
        for k, y in enumerate(targets[: 1 if is_binary else None]):
            residual, groups, its_gap = group_lasso(atoms, base, y, alpha, tol)
            coefficients[:, k] = np.vstack([residual @ smooth / ridge, groups.T])
            gap = max(gap, its_gap)
    if is_binary:
        coefficients[:, 1] = -coefficients[:, 0]
    predicted, scores = known.decide(bank._synthesize(coefficients) * known.is_reached)
    params = {"alpha": alpha, "ridge": ridge}
    result = Transduction(predicted, scores, coefficients, gap, params, bank)
    if gap > tol:
        raise ConvergenceError(f"The gap stalled at {gap:.0e}. Raise tol, alpha or ridge.", result)
    return result


def _atoms(bank: FilterBank, places: Array) -> tuple[Array, Array]:
    """Return the low-pass atoms of some nodes as rows, and their wavelets by node and band."""
    if len(bank) < 2:
        raise InputError("The bank needs a low-pass band and at least one more, as in wavelets().")
    n = bank._domain.n
    check_room(len(bank), places.size, n, remedy="Use propagate_labels(), or fewer labels.")
    smooth, atoms = np.empty((places.size, n)), np.empty((n, len(bank) - 1, places.size))
    for some in slices(places.size, 32):
        bands = bank._analyze(bank._domain.impulses(places[some]))
        smooth[some], atoms[..., some] = bands[0], bands[1:].transpose(2, 0, 1)
    return smooth, atoms


def _default_bank(domain: Domain, places: Array, n_classes: int) -> tuple[FilterBank, Array, Array]:
    """Make the atoms wide enough to reach most nodes, but narrow enough to tell classes apart."""
    hops = domain.hops_from(places)
    # The atoms' radius grows as the root of the span.
    span = np.clip(2.5 * np.quantile(hops[hops >= 0], 0.9) ** 2, 20, 1e5)
    while True:
        bank = standard_bank(domain, 5, None, spline, span, 1e-3)
        smooth, atoms = _atoms(bank, places)
        # An atom's sum is the gain at frequency 0. This estimates how many frequencies pass.
        n_passed = domain.n * np.mean(np.square(smooth).sum(axis=1) / smooth.sum(axis=1) ** 2)
        if n_passed >= n_classes or span < 4:
            return bank, smooth, atoms
        span /= 1.5
