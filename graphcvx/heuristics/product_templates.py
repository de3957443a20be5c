"""The spectral templates of the two factors of a product graph (Zhang, He and Wai, 2023)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from . import kronecker
from .spectrum import relative_gaps

_SCARCE = (
    "too few samples to identify the graphs: {:,} for {:,} nodes in all, so expect wrong edges"
)
_MISFIT = (
    "the covariance is far from that of a product graph: "
    "check n_layers, and that the nodes come layer after layer"
)


# Under the model, sampling alone gives a mean squared correlation of 1 / n_samples between the
# products of templates. Over this multiple of that, the summary warns of a misfit.
_MISFIT_RATIO = 3
# For that warning: the samples assumed if their number is unknown, and the most that are counted.
_ASSUMED_SAMPLES = 1000
_MOST_SAMPLES = 10**6


class FactorTemplates(NamedTuple):
    """Each pair holds the value for the graph on layers, and then for the graph on nodes."""

    bases: kronecker.Bases
    #: The variances that tell each basis's vectors apart: one spectrum, or several in rows.
    spectra: kronecker.Bases
    centrality: kronecker.Bases
    notes: tuple[str, ...]


def factor_templates(C: Array, n_samples: int | None, method: str, refine: bool) -> FactorTemplates:
    """Estimate both bases by the method "nkd" or "unfold" of ``product_graph``."""
    if method == "nkd":
        bases, centrality = kronecker.nearest_kronecker(C)
    else:
        bases = kronecker.unfolded(C)
    if refine:
        bases = kronecker.refined(C, bases, n_samples)
    if refine or method == "unfold":
        centrality = kronecker.most_one_signed(bases[0]), kronecker.most_one_signed(bases[1])
    variances, correlation = kronecker.along_products(C, bases, n_samples)
    spectra = variances.T, variances
    if method == "unfold" and not refine:
        spectra = variances.sum(axis=1), variances.sum(axis=0)
    counted = min(n_samples or _ASSUMED_SAMPLES, _MOST_SAMPLES)
    is_far = refine and correlation > _MISFIT_RATIO / counted
    notes = [_MISFIT] if is_far else []
    if n_samples and n_samples <= variances.size:
        notes.append(_SCARCE.format(n_samples, variances.size))
    return FactorTemplates(bases, spectra, centrality, tuple(notes))


def factor_centralities(V: Array, shape: tuple[int, int]) -> kronecker.Bases:
    """Return the centralities of the layers and of the nodes, from the whole graph's templates."""
    central = kronecker.most_one_signed(V).reshape(shape)
    of_layers, of_nodes = central.sum(1), central.sum(0)
    return of_layers / np.linalg.norm(of_layers), of_nodes / np.linalg.norm(of_nodes)


def pooled_gaps(variances: Array) -> Array:
    """Return the root mean square of the relative gaps, over spectra with the same eigenvectors."""
    spectra = np.atleast_2d(variances)
    return np.sqrt(sum(relative_gaps(row) ** 2 for row in spectra) / len(spectra))
