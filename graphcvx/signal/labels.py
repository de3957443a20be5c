"""Learning the classes of all nodes from a few."""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from ..arrays import Array
from ..data.graphs import read_classes
from ..data.labels import pandas_index
from ..data.numbers import choice, number
from ..errors import InputError
from ..linalg.breadth_first import components, reached_from
from ..linalg.factoring import factored, factoring_cost
from ..linalg.tikhonov import smoothest
from .domain import Domain
from .layout import check_room
from .tikhonov import fitted

_METHODS = {"balanced": None, "harmonic": None, "soft": "gamma", "spreading": "alpha"}


def propagate_labels(
    graph: Any,
    labels: Any,
    unlabelled: Any = -1,
    return_scores: bool = False,
    *,
    method: str = "balanced",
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
    method : {"balanced", "harmonic", "soft", "spreading"}
        With Y the one-hot labels, "harmonic" minimises tr(F'LF) and keeps the known labels (Zhu,
        Ghahramani and Lafferty 2003): F is the chance that a random walk meets a class first.
        From few labels, the class with the best-connected ones wins everywhere. "balanced" undoes
        that by rescaling each class's harmonic scores, and tends to "harmonic" with many labels.
        The others may overrule a label. "soft" minimises the squared error at the labelled nodes
        plus gamma tr(F'LF). "spreading" is (1 - alpha) inv(I - alpha D^-1/2 W D^-1/2) Y (Zhou et
        al. 2004).
    gamma : float, optional
        For "soft". By default, 1 over the mean degree.
    alpha : float, optional
        For "spreading", between 0 and 1. By default, 0.99.
    center : bool
        Subtract part of each class's mean score before choosing. It suits "soft" with very few
        labels, and takes the place of the rescaling in "balanced".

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
    if method == "balanced" and not center:
        scores = _balanced(_Components(domain), scores, known.is_known)
    predicted, scores = known.decide(scores, _bias(_Components(domain), scores) if center else 0)
    return (predicted, scores) if return_scores else predicted


class _Components:
    """Statistics of scores on each component of the graph, as a column for each."""

    def __init__(self, domain: Domain) -> None:
        self.of_node = components(domain.adjacency)[0]
        self.sizes = np.bincount(self.of_node)

    def means(self, rows: Array) -> Array:
        if self.sizes.size == 1:
            return rows.mean(axis=1, keepdims=True)
        return np.array([np.bincount(self.of_node, row) for row in rows]) / self.sizes

    def by_node(self, columns: Array) -> Array:
        return columns if self.sizes.size == 1 else columns.take(self.of_node, axis=1)

    def flatness(self, scores: Array, means: Array) -> Array:
        """Return 1 less the scores' variance, as a share of that of one-hot scores."""
        purity = self.means(np.einsum("ki,ki->i", scores, scores)[None])[0]
        return np.maximum(1 - purity, 0) / (1 + 1e-6 - np.einsum("kc,kc->c", means, means))


def _balanced(parts: _Components, scores: Array, is_known: Array) -> Array:
    """Rescale harmonic scores by class mass normalisation (Zhu et al. 2003), as far as is needed.

    From few labels, a random walk forgets where it began (Calder et al. 2020). The scores are
    then flat, and a class's mass, its mean score, tells how well connected its labels are, not its
    size.
    """
    masses = parts.means(scores)
    flatness, n_classes = parts.flatness(scores, masses), np.count_nonzero(masses, axis=0)
    n_labels = np.bincount(parts.of_node[is_known], minlength=parts.sizes.size)
    # The masses deserve trust if the scores vary, and each class has several labels.
    doubt = 1 - (1 - flatness**2) * (1 - n_classes / np.maximum(n_labels, 1))
    factors = np.where(masses > 0, masses, 1.0) ** -doubt
    # That treats the classes as equally large. The nodes that each then wins estimate its size,
    # which counts for as much as the scores vary.
    winners = (scores * parts.by_node(factors)).argmax(axis=0)
    won = np.bincount(winners * parts.sizes.size + parts.of_node, minlength=masses.size)
    factors *= np.maximum(won, 1).reshape(masses.shape) ** (doubt * (1 - flatness))
    scores = scores * parts.by_node(factors)
    return scores / np.maximum(scores.sum(axis=0), 1e-300)


def _bias(parts: _Components, scores: Array) -> Array:
    """Return the part of the scores that says nothing about a node: the flatter, the more."""
    means = parts.means(scores)
    return parts.by_node(parts.flatness(scores, means) ** 4 * means)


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
