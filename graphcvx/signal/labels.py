"""Learning the classes of all nodes from a few."""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from ..algebra.support import Array
from ..data.graphs import read_classes
from ..data.labels import pandas_index
from ..data.numbers import choice, number
from ..errors import InputError
from ..solvers.linear.anchored import smoothest
from ..solvers.linear.factoring import factored, factoring_cost
from ..solvers.linear.search import components, reached_from
from .domain import Domain
from .layout import check_room
from .tikhonov import fitted

_METHODS = {"harmonic": None, "soft": "gamma", "spreading": "alpha"}


def propagate_labels(
    graph: Any,
    labels: Any,
    unlabelled: Any = -1,
    return_scores: bool = False,
    *,
    method: str = "harmonic",
    gamma: float | None = None,
    alpha: float | None = None,
    center: bool = False,
) -> Any:
    """Give every node a class, from the known classes of a few.

    The nodes of a component without any label stay ``unlabelled``.

    Parameters
    ----------
    graph : an undirected graph with non-negative weights
    labels : vector, Series or dict
        A class for each node, or ``unlabelled`` (or NaN). A Series or a dict is aligned by label,
        may leave nodes out, and gives a Series back.
    return_scores : bool
        Also return the scores F: one row per node, one column per class in order. The largest wins.
    method : {"harmonic", "soft", "spreading"}
        With Y the one-hot labels, "harmonic" minimises tr(F'LF) and keeps the known labels (Zhu,
        Ghahramani and Lafferty 2003): F is the chance that a random walk meets a class first.
        The others may overrule a label. "soft" minimises the squared error at the labelled nodes
        plus gamma tr(F'LF). "spreading" is (1 - alpha) inv(I - alpha D^-1/2 W D^-1/2) Y (Zhou et
        al. 2004).
    gamma : float, optional
        For "soft". By default, 1 over the mean degree.
    alpha : float, optional
        For "spreading", between 0 and 1. By default, 0.99.
    center : bool
        For "harmonic" and "soft": where the scores are nearly constant, as from very few labels,
        measure each class against its mean score. It suits classes of about equal size.

    Examples
    --------
    >>> from graphcvx.simulate import path
    >>> propagate_labels(path(4), [0, -1, -1, 1])
    array([0, 0, 1, 1])
    """
    setting = _METHODS[choice(method, "method", _METHODS)]
    for name, value in (("gamma", gamma), ("alpha", alpha)):
        if value is not None and name != setting:
            owner = next(key for key in _METHODS if _METHODS[key] == name)
            raise InputError(f'{name} has no part in method="{method}". Pass method="{owner}".')
    if center and method == "spreading":
        raise InputError('center has no part in method="spreading", whose scores fade instead.')
    domain = Domain(graph, "normalized" if method == "spreading" else "combinatorial")
    known = KnownLabels(domain, labels, unlabelled)
    if method == "spreading":
        alpha = number(0.99 if alpha is None else alpha, "alpha", above=0, most=1 - 1e-9)
        scores = _spread(domain, known, alpha)
    else:
        if gamma is None:
            gamma = 1 / (domain.degrees.mean() or 1.0) if method == "soft" else 0.0
        scores = fitted(domain, known.one_hot, known.is_known, number(gamma, "gamma", least=0))
    scores = np.fmax(scores, 0.0)
    predicted, scores = known.decide(scores, _bias(domain, scores) if center else 0)
    return (predicted, scores) if return_scores else predicted


def _bias(domain: Domain, scores: Array) -> Array:
    """Return the part of harmonic scores that says nothing about a node.

    From few labels, a walk forgets where it began. The scores are then nearly constant, and the
    class with the best-connected labels would win everywhere (Calder et al. 2020). So the flatter
    they are on a component, the more of their means is taken off.
    """
    component = components(domain.adjacency)[0]
    sizes = np.bincount(component)
    means = np.array([np.bincount(component, row) for row in scores]) / sizes
    purity = np.bincount(component, np.einsum("ki,ki->i", scores, scores)) / sizes
    flatness = np.maximum(1 - purity, 0) / (1 + 1e-6 - np.einsum("kc,kc->c", means, means))
    return (flatness**4 * means).take(component, axis=1)


def _spread(domain: Domain, known: KnownLabels, alpha: float) -> Array:
    """Scores fade with distance, so solve again for those that drown in the error of the rest."""
    trust, sources = (1 / alpha - 1) * domain.roots**2, known.one_hot / domain.roots
    values, is_faint, level = np.zeros(sources.shape), known.is_reached, 1.0
    for n_rounds in count():
        if not is_faint.any() or level <= 1e-290:
            break
        # Elimination keeps every digit of the smallest scores, and ends a long series of rounds.
        if n_rounds == 2 and factoring_cost(domain.weights) < 5000 * is_faint.mean():
            factors = factored(domain.weights, np.full(domain.n, 1 / alpha))
            return (1 / alpha - 1) * factors.solve(known.one_hot.T).T
        targets = np.where(is_faint, sources, values)
        values = smoothest(domain.adjacency, np.where(is_faint, trust, np.inf), targets)
        sizes = np.abs(values).max(axis=0)
        level = sizes[is_faint].max()
        is_faint = is_faint & (sizes < 1e-6 * level)
    return values * np.where(domain.degrees > 0, domain.roots, 1 - alpha)


class KnownLabels:
    """The caller's labels, in the order of the graph's nodes. ``one_hot`` has a row per class."""

    def __init__(self, domain: Domain, labels: Any, unlabelled: Any) -> None:
        given, self._index = read_classes(labels, "labels"), None
        if given.labels is not None and domain.is_named_by(given.labels):
            self._index = pandas_index(given.labels)
            given = replace(given, labels=None)
        elif given.labels is not None:
            self._index, present = domain.index, set(given.labels)
            if present < domain.nodes.index.keys():
                missing = [label for label in domain.nodes.labels if label not in present]
                values = np.array([*given.values.tolist(), *[unlabelled] * len(missing)], object)
                given = replace(given, values=values, labels=[*given.labels, *missing])
        self._values = values = domain.nodes.align(given)
        if values.dtype.kind in "iuf" and isinstance(unlabelled, (int, float)):
            self.is_known = (values != unlabelled) & (values == values)
            self.classes = np.unique(values[self.is_known])
            codes = self.classes.searchsorted(values[self.is_known])
        else:
            import pandas as pd

            self.is_known = ~pd.Series(values).isin([unlabelled]).to_numpy() & ~pd.isna(values)
            codes, self.classes = pd.factorize(values[self.is_known], sort=True)
        if len(self.classes) < 2:
            raise InputError(
                f"labels must hold at least two classes beside {unlabelled!r}, not "
                f"{len(self.classes)}. Label a node of another class or, if {unlabelled!r} is a "
                "class, pass another value as unlabelled=."
            )
        check_room(12, len(self.classes), domain.n, remedy="For numbers, use fill_gaps().")
        self.one_hot = np.zeros((len(self.classes), domain.n))
        self.one_hot[codes, self.is_known] = 1.0
        self._adjacency = domain.adjacency

    @property
    def is_reached(self) -> Array:
        return reached_from(self._adjacency, self.is_known)

    def decide(self, scores: Array, bias: Array | float = 0) -> tuple[Any, Any]:
        """Return each node's best class, and the scores with a row per node."""
        best = self.classes[(scores - bias).argmax(axis=0)]
        predicted, scores = np.where(scores.any(axis=0), best, self._values), scores.T
        if self._index is None:
            return predicted, scores
        import pandas as pd

        table = pd.DataFrame(scores, self._index, self.classes.tolist())
        return pd.Series(predicted, self._index).infer_objects(), table
