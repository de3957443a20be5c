"""The diffusion matrices that could have produced the data."""

from __future__ import annotations

from typing import Any

from ...atoms.objectives import L1Sparsity
from ...atoms.polytope import DiffusionSet, DiffusionTrace
from ...data.numbers import choice
from ...model.problem import Problem
from ..templates.spectrum import doubts, read_spectrum, relative_gaps
from .common import read_moments

_TWO_SIGNS = (
    "the leading eigenvector has both signs, so no diffusion on a connected graph fits this data, "
    "and there may be no edge: try spectral_templates"
)
_SAMPLED = (
    "sampled eigenvectors are taken as exact, so the weights are only a rough ranking: "
    "spectral_templates allows for their error"
)


def diffusion_polytope(
    X: Any = None,
    objective: str = "simple",
    *,
    standardize: bool = False,
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Problem:
    r"""Learn the matrix along which white noise was diffused, for unknown numbers of steps.

    .. math:: \min_\lambda \; \operatorname{tr} T, \quad
        T = V \operatorname{diag}(\lambda) V^T \ge 0, \quad |\lambda| \le \lambda_1 = 1

    V holds the covariance's eigenvectors, from the largest eigenvalue down. ``adjacency`` is T
    without its self-loops, ``variables["shift"]`` is T, and ``variables["unnormalized"]`` is the
    graph W, up to scale, of which T is the normalised form.

    The eigenvectors are taken as exact. From samples nearly every pair gets some weight, so follow
    it by ``threshold``, or use ``spectral_templates(X)``, which needs far fewer samples.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column. Gaps are handled pairwise.
    objective : str
        "simple" minimises the self-loops, and "sparse" the sum of all entries of T.
    standardize : bool
        Give every node mean 0 and variance 1 first.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X.

    References
    ----------
    Pasdeloup, Gripon, Mercier, Pastor and Rabbat (2018), Characterization and inference of graph
    diffusion processes from observations of stationary signals.
    """
    is_sparse = choice(objective, "objective", ("simple", "sparse")) == "sparse"
    C, _, n_samples = read_moments(X, covariance, n_samples, nodes, standardize)
    spectrum = read_spectrum(covariance=C)
    assert spectrum.eigenvalues is not None
    notes = doubts(relative_gaps(spectrum.eigenvalues), n_samples)
    leading = spectrum.templates.values[:, 0]
    if min(leading.max(), -leading.min()) > 1e-9:  # Perron and Frobenius
        notes.append(_TWO_SIGNS)
    elif n_samples:
        notes.append(_SAMPLED)
    cost = DiffusionTrace() + L1Sparsity() if is_sparse else DiffusionTrace()
    problem = Problem(cost, [DiffusionSet(spectrum.templates)]).noting(*notes)
    return problem.reporting(objective=objective, standardize=standardize)
