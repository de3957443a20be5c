"""Graphs from a filter whose inputs are not white."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...algebra.spectral import is_definite
from ...arrays import Array
from ...data.labels import Nodes, PerNode, named
from ...data.numbers import choice
from ...data.preparation.table import UNPREPARED, Preparation
from ...data.series import is_several
from ...data.signals import Signals, read_signals
from ...data.statistics import correlations, only_one, read_covariance
from ...errors import InputError
from ...heuristics import filters
from ...heuristics.spectrum import Moments, read_moments, relative_gaps, require_dense_room
from ...model.procedure import Procedure
from ...procedures.estimated import AfterEstimate
from ...procedures.postponed import Postponed
from ...runtime.budget import Budget
from ...runtime.memory import require_memory
from ..settings import recipe
from .common import absolute_gaps, template_step

_TEXTS = {
    "paired": "by least squares on paired inputs and outputs",
    "definite": "from covariances, taking it to be semidefinite",
    "indefinite": "from covariances, with signs chosen by a semidefinite relaxation",
    "auto": "from covariances, whether or not it is semidefinite",
}
_SEMIDEFINITE = "the filter is taken to be semidefinite; a second input_covariance would tell"


@recipe
def nonstationary(
    X: Any = None,
    *,
    inputs: Any = None,
    input_covariance: Any = None,
    method: str = "auto",
    shift: str = "adjacency",
    tolerance: float | None = None,
    n_rounds: int | None = None,
    prune: float | None = None,
    published: bool = False,
    standardize: bool = False,
    transform: str = "auto",
    whiten: int | str = "auto",
    outliers: str = "auto",
    nodes: str = "columns",
    covariance: Any = None,
    n_samples: int | None = None,
) -> Procedure:
    """Learn a graph from the outputs of a filter on it, whose inputs are coloured.

    It estimates the symmetric filter H in x = H u, which comes back as ``variables["filter"]``,
    and gives its eigenvectors to ``spectral_templates``. For several experiments, pass lists or
    dicts as X (or covariance) and as inputs (or input_covariance).

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        The outputs: one observation per row and one node per column.
    inputs : array, DataFrame or sparse matrix
        The input that gave each row of X.
    input_covariance : square matrix
        The covariance of the inputs, if they were not observed. With neither, they are white.
    method : str
        "paired" is least squares on the inputs. From covariances, "definite" takes H to be
        semidefinite, and "indefinite" finds its signs from two experiments or more. "auto" is
        "paired" if there are inputs; otherwise it refines both of the others and keeps the better.
    shift, tolerance, n_rounds, prune, published
        As in ``spectral_templates``. Unless published, the residual is weighted by the gaps in
        the eigenvalues of H.
    standardize : bool
        Give every node mean 0 and variance 1 first, in the inputs and in the outputs.
    transform, whiten, outliers
        As in ``spectral_templates``.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    covariance, n_samples
        In place of X: the covariance of the outputs, and the samples in each experiment.

    References
    ----------
    Shafipour, Segarra, Marques and Mateos (2021), Identifying the topology of undirected networks
    from diffused non-stationary graph signals.
    """
    params = {"method": choice(method, "method", _TEXTS), "standardize": standardize}
    settings = {
        "tolerance": tolerance,
        "n_rounds": n_rounds,
        "prune": prune,
        "published": published,
        "shift": shift,
    }
    given = only_one(X=X, covariance=covariance)
    outputs = _experiments(X if given == "X" else covariance, given)
    preparation = Preparation(transform, whiten, outliers)
    if inputs is not None or method == "paired":
        if preparation.without_auto() != UNPREPARED:
            raise InputError(
                "Paired data is used as it is. Leave transform, whiten and outliers out."
            )
        is_paired = inputs is not None and X is not None and input_covariance is None
        if not is_paired or method not in ("auto", "paired"):
            raise InputError(
                'inputs= goes with X and method="paired". For the other methods, pass '
                "input_covariance= in its place."
            )
        pairs = outputs, _matched(inputs, "inputs", outputs)
        return _on_filter(*_paired(*pairs, nodes, standardize), "paired", params, settings)

    tables = [(x, None) if given == "X" else (None, x) for x in outputs.values()]
    is_choosing = tolerance is None and not published
    moments = _prepared_alike(tables, n_samples, nodes, standardize, preparation, is_choosing)
    params |= moments[0].params
    order = Nodes.among([moment.covariance for moment in moments])
    C = np.array([order.align(moment.covariance) for moment in moments])
    sources = _input_covariances(input_covariance, outputs, order, standardize)
    n_samples = sum(moment.n_samples or 0 for moment in moments) or None
    like = replace(moments[0].covariance, labels=order.labels)
    tells_signs = _tells_signs(sources, method)
    make = partial(
        _from_covariances,
        sources,
        C,
        like,
        n_samples,
        tells_signs,
        params,
        settings,
        moments[0].notes,
    )
    # Inputs of one shape give the filter in closed form. Others take many steps.
    return Postponed(make) if tells_signs else make(Budget())


def _prepared_alike(
    tables: list[tuple[Any, Any]],
    n_samples: int | None,
    nodes: str,
    standardize: bool,
    preparation: Preparation,
    is_choosing: bool,
) -> list[Moments]:
    """Give all experiments the fullest preparation that any needs, and their mean count of rows."""

    def read(m: int | None, asked: Preparation) -> list[Moments]:
        return [read_moments(x, C, m, nodes, standardize, asked, is_choosing) for x, C in tables]

    moments = read(n_samples, preparation)
    own = [x.params for x in moments]
    if all(params == own[0] for params in own):
        return moments
    drops = any(params["outliers"] == "drop" for params in own)
    order, m = max(x["whiten"] for x in own), sum(x["n_samples"] for x in own) // len(own)
    return read(m, replace(preparation, whiten=order, outliers="drop" if drops else "keep"))


def _on_filter(
    H: PerNode,
    n_samples: int | None,
    method: str,
    params: dict[str, Any],
    settings: dict[str, Any],
    notes: tuple[str, ...] = (),
) -> Procedure:
    gains, V = np.linalg.eigh(H.values)
    if not gains.any():
        raise InputError("The outputs do not vary with the inputs, so there is no filter to learn.")
    # Noise on the outputs is alike in all directions, but sampling error grows with the variance.
    gaps = absolute_gaps(gains) if method == "paired" else relative_gaps(gains * np.abs(gains))
    step = template_step(V, H.labels, gaps, n_samples, settings)
    text = f"Estimates the filter {_TEXTS[method]}, and takes its eigenvectors as templates."
    return AfterEstimate(step, text, params | settings, {"filter": H}, notes)


def _experiments(data: Any, name: str) -> dict[Any, Any]:
    """Return one table for each experiment."""
    if is_several(data):
        return dict(enumerate(data))
    if isinstance(data, Mapping) and not data:
        raise InputError(f"{name} holds no experiment.")
    return dict(data) if isinstance(data, Mapping) else {0: data}


def _matched(data: Any, name: str, outputs: Mapping[Any, Any]) -> list[Any]:
    tables = _experiments(data, name)
    if tables.keys() != outputs.keys():
        raise InputError(
            f"{name} needs one entry for each experiment ({named(outputs)}), "
            f"but has {named(tables)}."
        )
    return [tables[key] for key in outputs]


def _paired(
    outputs: Mapping[Any, Any], inputs: list[Any], nodes: str, standardize: bool
) -> tuple[PerNode, int]:
    """Return the filter, and how many stationary samples would pin it down as well."""
    pairs = [
        (read_signals(x, nodes), read_signals(u, nodes, "inputs"))
        for x, u in zip(outputs.values(), inputs, strict=True)
    ]
    order = Nodes.among([table for pair in pairs for table in pair])
    require_dense_room(len(order))

    def centred(signals: Signals) -> Array:
        gaps = np.isnan(signals.dense().sum(axis=1))
        signals.refuse(gaps, "gaps", "Paired data must be complete: drop those samples.")
        values = order.align(signals.standardized() if standardize else signals.densified())
        return values - values.mean(axis=1, keepdims=True)

    for x, u in pairs:
        is_labelled = x.samples is not None and u.samples is not None
        if x.values.shape[1] != u.values.shape[1] or (
            is_labelled and not x.samples.equals(u.samples)
        ):
            raise InputError("X and inputs must hold the same samples, in the same order.")
    X, U = (np.hstack([centred(table) for table in side]) for side in zip(*pairs, strict=True))
    if not is_definite(gram := U @ U.T, 1e-12):
        raise InputError(
            f"The inputs do not span all {len(U)} nodes, so they cannot identify the filter. "
            "Use more samples than nodes, and no input that is constant or copies others."
        )
    H = filters.from_pairs(gram, U @ X.T)
    signal, noise = np.linalg.norm(H, 2) ** 2 * np.trace(gram), np.sum((X - H @ U) ** 2)
    worth = 2 * U.shape[1] * signal / (noise + 1e-12 * signal) if signal else 1
    return PerNode(H, order.labels, "filter", square=True), max(int(worth), 1)


def _input_covariances(
    given: Any, outputs: Mapping[Any, Any], order: Nodes, standardize: bool
) -> Array:
    if given is None:
        return np.array([np.eye(len(order))] * len(outputs))
    name = "input_covariance"
    stack = [order.align(read_covariance(C, name)) for C in _matched(given, name, outputs)]
    if not all(is_definite(C, 1e-12) for C in stack):
        raise InputError(
            f"{name} is singular, so the inputs leave part of the filter unseen. "
            "It must be positive definite."
        )
    return np.array([correlations(C) if standardize else C for C in stack])


def _tells_signs(inputs: Array, method: str) -> bool:
    """Tell whether the input covariances differ in shape, and check that the method can run."""
    shapes = inputs / np.linalg.norm(inputs, axis=(1, 2), keepdims=True)
    tells_signs = np.abs(shapes - shapes[0]).max() > 1e-9
    if method == "indefinite" and not tells_signs:
        raise InputError(
            "The signs of an indefinite filter need two experiments or more, whose "
            'input covariances differ by more than a factor. Or pass method="definite".'
        )
    if tells_signs and method != "definite":
        size = len(inputs) * inputs.shape[1]
        require_memory(64 * size**2, "Choosing the filter's signs", 'Pass method="definite".')
    return bool(tells_signs)


def _from_covariances(
    inputs: Array,
    outputs: Array,
    like: PerNode,
    n_samples: int | None,
    tells_signs: bool,
    params: dict[str, Any],
    settings: dict[str, Any],
    notes: tuple[str, ...],
    budget: Budget,
) -> Procedure:
    method, auto = params["method"], filters.likeliest if tells_signs else filters.definite
    estimate = auto if method == "auto" else getattr(filters, method)
    H = replace(like, values=estimate(inputs, outputs, budget))
    notes += (_SEMIDEFINITE,) * (method == "auto" and not tells_signs)
    return _on_filter(H, n_samples, method, params, settings, notes)
