"""Two graphs, one on layers and one on nodes, from signals on their product."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Array
from ...atoms.constraints import DegreeBounds
from ...atoms.objectives import L1Sparsity
from ...atoms.templates import TemplateDistance
from ...data.labels import PerNode, Role
from ...data.layers import Layered, read_layered, unfoldings
from ...data.numbers import choice, number
from ...data.preparation.table import Preparation
from ...data.signals import Signals
from ...errors import InputError
from ...heuristics import kronecker
from ...heuristics.spectrum import Moments, read_moments, relative_gaps
from ...model.drivers import Step
from ...model.problem import Problem
from ...procedures.product import FACTORS, Findings, ProductGraph
from ..settings import recipe
from ..smoothness.degree_models import l2_degree
from .common import refuse_unused, template_step

_TEXTS = {
    "nkd": "Splits the covariance's eigenvectors into Kronecker products, for templates.",
    "unfold": "Takes templates from the covariances of the layers and of the nodes.",
    "flatten": "Learns one graph on all the nodes, and reads the factors off its blocks.",
    "pgl": "Learns each factor from the smoothness of one unfolding of the data.",
}
_REFINED = " Then rotates them to maximise the likelihood."
_SCARCE = (
    "too few samples to identify the graphs: {:,} for {:,} nodes in all, so expect wrong edges"
)
_MISFIT = (
    "the covariance is far from that of a product graph: "
    "check n_layers, and that the nodes come layer after layer"
)


@recipe
def product_graph(
    X: Any = None,
    n_layers: int | None = None,
    *,
    method: str = "nkd",
    refine: bool | None = None,
    tolerance: float | tuple[float, float] | None = None,
    n_rounds: int | None = None,
    prune: float | None = None,
    rho: float | None = None,
    k: float | tuple[float, float] | None = None,
    alpha: float | tuple[float, float] | None = None,
    standardize: bool = False,
    transform: str = "auto",
    whiten: int | str = "auto",
    outliers: str = "auto",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> ProductGraph:
    """Learn a graph on layers and a graph on nodes, from signals filtered on their product.

    The result's ``graphs`` are the coupling graph and the physical graph. Each has the variables
    "templates" and "centrality". ``product_graph(X).centrality()`` gives the latter without
    learning any graph. A setting may be a pair: for the coupling graph, then the physical one.

    Parameters
    ----------
    X : array or DataFrame
        An array of shape (samples, layers, nodes); a DataFrame whose two column levels are the
        layer and the node; or a table whose columns come layer after layer, with n_layers.
        Gaps are handled pairwise.
    n_layers : int
        How many layers the columns hold, one after the other.
    method : str
        "nkd" (nearest Kronecker decomposition), "unfold", or a baseline: "flatten" ignores the
        layers, and "pgl" assumes smoothness on a Cartesian product.
    refine : bool
        Whether to rotate the templates to maximise the likelihood. By default, only for "nkd".
    tolerance, n_rounds, prune
        As in ``spectral_templates``. The residual is weighted by the gaps between variances.
    rho : float
        In place of these three: the published penalty, rho / 2 times the squared residual.
    k, alpha
        For "pgl", as in ``l2_degree``.
    standardize : bool
        Give every node of every layer mean 0 and variance 1 first.
    transform, whiten, outliers
        As in ``spectral_templates``.
    nodes : str
        Whether the nodes of a table are its "columns" or its "rows".
    covariance, n_samples
        In place of X.

    References
    ----------
    Zhang, He and Wai (2023), Product graph learning from multi-attribute graph signals with
    inter-layer coupling. Kadambari and Chepuri (2020), Learning product graphs from multidomain
    signals.
    """
    choice(method, "method", _TEXTS)
    layout = read_layered(X, covariance, n_layers, nodes)
    params = {"n_layers": layout.shape[0], "method": method, "standardize": standardize}
    settings = {"tolerance": tolerance, "n_rounds": n_rounds, "prune": prune, "rho": rho}
    preparation = Preparation(transform, whiten, outliers)
    if method == "pgl":
        refuse_unused(method, **preparation.requested)
        refuse_unused(method, refine=refine or None, **settings)
        each = _per_factor({"k": k, "alpha": alpha})
        data = _unfolded_data(layout, n_samples, standardize)
        steps: list[Step] = [l2_degree(**x, **own) for x, own in zip(data, each, strict=True)]
        findings, params = Findings(_TEXTS[method]), params | {"alpha": alpha}
        return ProductGraph(dict(zip(FACTORS, steps, strict=True)), layout, findings, params)

    refuse_unused(method, k=k, alpha=alpha)
    is_choosing = tolerance is None
    C, (_, _, m, done, notes) = _covariance(
        layout, n_samples, standardize, preparation, is_choosing
    )
    params |= done
    if method == "flatten":
        refuse_unused(method, refine=refine or None)
        variances, V = np.linalg.eigh(kronecker.flattened(C))
        step = _step(V, layout.data.labels, np.maximum(variances, 0), m, settings)
        central = kronecker.most_one_signed(V).reshape(layout.shape)
        sums = [total / np.linalg.norm(total) for total in (central.sum(1), central.sum(0))]
        findings = Findings(_TEXTS[method], centrality=(sums[0], sums[1]), notes=notes)
        return ProductGraph({"whole": step}, layout, findings, params | settings)

    params["refine"] = refine = method == "nkd" if refine is None else refine
    bases, spectra, findings = _eigenvectors(C, m, method, refine)
    findings = replace(findings, notes=(*notes, *findings.notes))
    factors = zip(bases, (layout.layers, layout.nodes), spectra, _per_factor(settings), strict=True)
    # A sample counts once for each member of the other factor.
    steps = [
        _step(V, labels, s, m and m * len(layout.data) // len(V), own)
        for V, labels, s, own in factors
    ]
    return ProductGraph(dict(zip(FACTORS, steps, strict=True)), layout, findings, params | settings)


def _covariance(
    layout: Layered, n_samples: int | None, standardize: bool, *how: Any
) -> tuple[Array, Moments]:
    """Return the covariance, of shape (layers, nodes, layers, nodes), beside the other moments."""
    X, given = (layout.data, None) if isinstance(layout.data, Signals) else (None, layout.data)
    moments = read_moments(X, given, n_samples, "columns", standardize, *how)
    if not (C := moments.covariance).values.any():
        raise InputError(f"{layout.data.name} does not vary, so it says nothing of the graphs.")
    return C.values.reshape(layout.shape * 2), moments


def _unfolded_data(layout: Layered, n_samples: int | None, standardize: bool) -> list[Any]:
    """Return the data arguments of ``l2_degree`` for each factor."""
    if isinstance(signals := layout.data, Signals):
        signals = signals.standardized() if standardize else signals
        return [{"X": table} for table in unfoldings(signals, layout)]
    C, moments = _covariance(layout, n_samples, standardize)
    m = moments.n_samples
    return [
        {"covariance": replace(layout.data, values=values, labels=labels), "n_samples": m or 1}
        for values, labels in zip(
            kronecker.partial_traces(C), (layout.layers, layout.nodes), strict=True
        )
    ]


def _eigenvectors(
    C: Array, n_samples: int | None, method: str, refine: bool
) -> tuple[kronecker.Bases, kronecker.Bases, Findings]:
    """Return both bases, and for each the spectra that tell its vectors apart."""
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
    # Under the model, sampling alone gives a mean squared correlation of 1 / n_samples.
    is_far = refine and correlation > 3 / min(n_samples or 1000, 10**6)
    notes = [_MISFIT] if is_far else []
    if n_samples and n_samples <= variances.size:
        notes.append(_SCARCE.format(n_samples, variances.size))
    return (
        bases,
        spectra,
        Findings(_TEXTS[method] + _REFINED * refine, bases, centrality, tuple(notes)),
    )


def _per_factor(settings: dict[str, Any]) -> list[dict[str, Any]]:
    pairs = {k: v if isinstance(v, (tuple, list)) else (v, v) for k, v in settings.items()}
    for name in (name for name, pair in pairs.items() if len(pair) != 2):
        raise InputError(f"{name} must be a number, or one for each of the two factors.")
    return [{name: pair[side] for name, pair in pairs.items()} for side in (0, 1)]


def _step(
    V: Array, labels: Any, variances: Array, n_samples: int | None, settings: dict[str, Any]
) -> Step:
    if settings["rho"] is None:
        # Each row of variances is a spectrum with the same eigenvectors, and adds its evidence.
        spectra = np.atleast_2d(variances)
        gaps = np.sqrt(sum(relative_gaps(row) ** 2 for row in spectra) / len(spectra))
        return template_step(V, labels, gaps, n_samples, settings)
    if sum(value is not None for value in settings.values()) > 1:
        raise InputError("Pass either rho, or tolerance, n_rounds and prune.")
    distance = TemplateDistance(PerNode(V, labels, "templates", Role.DATA))
    penalty = number(settings["rho"], "rho", above=0) / 2 * distance
    return Problem(L1Sparsity() + penalty, [DegreeBounds(lower=1.0)])
