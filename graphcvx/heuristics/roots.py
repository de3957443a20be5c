"""A sparse square root T of a sampled covariance, by the Douglas-Rachford algorithm.

The covariance is an increasing function of T squared, as a diffusion's is. So it gives the sizes of
T's eigenvalues but not their signs, and sampling mixes the eigenvectors of eigenvalues that are
alike in size. Both are left to the search, which is not convex.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..runtime.budget import Budget
from .explained import Candidate, LogCovariance, ranked
from .strong_edges import WEAK, above_noise, strong_edges


class _Settings(NamedTuple):
    #: The power of the variances that gives the sizes of the eigenvalues.
    power: float
    #: The larger this is, the less the eigenvectors may turn.
    trust: float
    #: The relaxation parameter. Long steps leave a wrong graph sooner, and converge less well.
    relaxation: float
    #: The distance between the graph and the root at which the search ends.
    tolerance: float


# Empirical settings, which are tried in this order.
_SETTINGS = (
    _Settings(0.5, 3.0, 0.35, 0.3),
    _Settings(0.4, 3.0, 0.6, 0.15),
    _Settings(0.3, 3.0, 1.0, 0.1),
    _Settings(0.5, 6.0, 1.0, 0.2),
    _Settings(0.6, 6.0, 0.35, 0.3),
    _Settings(0.3, 2.0, 0.6, 0.3),
)
# After this many searches, any graph that fits the covariance is accepted. If none fits, the
# remaining searches run too: with few samples, each finds the true graph only about half the time.
_USUAL_SEARCHES = 4
# A safe cap on the steps from one start.
_MOST_STEPS = 100
# A denser graph can fit two sides too, and then a random start finds the sparsest about one time
# in three. Eight starts all miss it about one time in 25.
_RANDOM_STARTS = 8
# Up to this many nodes, wrong graphs fit too, so at least _USUAL_SEARCHES searches run.
_FEW_NODES = 25
# Beyond this many nodes, time counts: searches are fewer, and use single precision.
_MANY_NODES = 200


def even_roots(
    covariance: LogCovariance, allowed: Array, budget: Budget, is_brief: bool
) -> list[Candidate]:
    """Return the graphs without self-loops that the searches end in, the best first."""
    V, n = covariance.V, len(allowed)
    search = _Search(covariance, allowed, budget)
    # A search pairs a setting with one of two starts. A second round gives each the other start.
    rounds = range(1 if n > _MANY_NODES else 2)
    searches = [(each, (k + turn) % 2) for turn in rounds for k, each in enumerate(_SETTINGS)]
    found: list[Candidate] = []
    for settings, start in searches[:2] if is_brief else searches:
        # The first start has the leading eigenvector, and the second joins nodes that have similar
        # shares of each eigenvector (Umeyama, 1988). Neither depends on the unknown signs.
        sizes = search.sizes(settings) if start else np.arange(n) == 0
        found = ranked([*found, search.run((np.abs(V) * sizes) @ np.abs(V).T, settings)])
        if len(found) < _USUAL_SEARCHES:
            is_done = _is_final(found[0]) and n > _FEW_NODES
        else:
            is_done = found[0].fits
        if is_done or budget.seconds_left <= 0:
            break
    return found


def two_sided_roots(covariance: LogCovariance, allowed: Array, budget: Budget) -> list[Candidate]:
    """Do the same for a bipartite graph, and also seek other graphs that fit as well."""
    V, n, rng = covariance.V, len(allowed), np.random.default_rng(0)
    search = _Search(covariance, allowed, budget)
    found: list[Candidate] = []
    for k in range(2 + _RANDOM_STARTS):
        settings = _SETTINGS[k if k < 2 else 2 + k % 2]
        sizes = search.sizes(settings)
        left, right = (np.abs(V),) * 2 if k < 2 else (V * rng.choice([-1, 1], n), V)
        start = np.abs((left * sizes) @ right.T) * allowed
        start *= np.linalg.norm(sizes) / (np.linalg.norm(start) or 1.0)
        found = ranked([*found, search.run(start, settings)])
        is_tree = found[0].n_edges < n  # so no connected graph is sparser
        if (_is_final(found[0]) and (is_tree or n > _MANY_NODES)) or budget.seconds_left <= 0:
            break
    found[0] = search.thinned(found[0])
    mirrored = search.mirror_starts(found[0].shift) if budget.seconds_left > 0 else []
    return ranked([*found, *(search.run(start, _SETTINGS[1]) for start in mirrored)])


def lazy_root(variances: Array, V: Array, n_samples: float) -> tuple[Array, bool]:
    """Take T - I as a multiple of the covariance's logarithm, as for a lazy random walk.

    Also tell whether sampling error explains the negative entries of that logarithm.
    """
    raised = variances + 0.1 * (np.median(variances) + variances.sum() / n_samples)
    logs = np.log(raised / raised[-1])
    dense = _without_diagonal((V * logs) @ V.T)
    W, noise = _sparse(dense), np.sum(variances / raised) ** 2 / n_samples
    is_admissible = bool(np.sum(dense[dense < 0] ** 2) <= 0.75 * noise)
    W *= strong_edges(W, 0.4)  # the logarithm of other filters has light edges over two steps
    return W + np.diag(V**2 @ logs), is_admissible


def may_have_root(variances: Array, V: Array) -> bool:
    """Tell whether a vector of one sign has about the largest variance (Perron and Frobenius).

    The leading eigenvector itself may have both signs, where its eigenvalue is nearly repeated.
    """
    above = variances - variances.mean()
    return bool((np.abs(V[:, 0]) @ V) ** 2 @ above >= 0.9 * above[0])


def may_be_square(S: Array) -> bool:
    """Tell whether these edges could join the second neighbours of some graph.

    Each such edge lies in a triangle, but for one at each node that has just two neighbours.
    A forest is the square of bipartite graphs alone, which ``two_sides`` recognises.
    """
    edges = (_without_diagonal(S) > 0).astype(np.float32)
    return bool(np.count_nonzero(edges * (edges @ edges == 0)) <= 2 * len(S) <= edges.sum())


class _Search:
    """Douglas-Rachford between two sets: the sparse graphs, and the roots of the covariance."""

    def __init__(self, covariance: LogCovariance, allowed: Array, budget: Budget) -> None:
        self._covariance, self._allowed, self._budget = covariance, allowed, budget
        self._type = np.float32 if len(allowed) > _MANY_NODES else np.float64
        variances = covariance.variances.astype(self._type)
        self._V = covariance.V.astype(self._type)
        gaps = (variances[:, None] - variances) / (variances[:, None] + variances)
        self._separations = gaps**2
        # Count all rows: with the smaller effective count, the eigenvectors rotate so freely that
        # the search misses large graphs.
        self._separations *= covariance.n_rows / len(allowed)
        self._signal = (variances - 0.9 * variances[-1]) / (1 - 0.9 * variances[-1])

    def sizes(self, settings: _Settings) -> Array:
        return self._signal**settings.power

    def run(self, start: Array, settings: _Settings) -> Candidate:
        """Iterate from ``start``, and fit the graph of the iterate that was nearest both sets."""
        best = state = start.astype(self._type)
        least, sizes, mixing = np.inf, self.sizes(settings), self._mixing(settings)
        for step in range(_MOST_STEPS):
            graph = state * self._allowed
            graph *= graph > WEAK * graph.max(axis=1).mean()
            root = _nearest_root(2 * graph - state, self._V, sizes, mixing)
            state = state + settings.relaxation * (root - graph)
            if (distance := np.linalg.norm(root - graph) / (np.linalg.norm(root) + 1e-30)) < least:
                best, least = root, distance
            if least <= settings.tolerance or not self._budget.watch("signs", step / _MOST_STEPS):
                break
        return self._covariance.fitted(_sparse(best), self._allowed, self._budget, is_even=True)

    def thinned(self, found: Candidate) -> Candidate:
        """Drop the weak edges, or else the lightest, for as long as that improves the score.

        Light edges can make up for a filter that is a little off, so each alone seems needed.
        """
        while found.n_edges >= len(T := found.shift) and self._budget.seconds_left > 0:
            start = T * (strong_edges(T) & (T[T > 0].min() < T))
            thinner = self._covariance.fitted(start, self._allowed, self._budget, is_even=True)
            if thinner.n_edges >= found.n_edges or ranked([found, thinner])[0] is found:
                break
            found = thinner
        return found

    def mirror_starts(self, T: Array) -> list[Array]:
        """Return roots in which a node has the edges of the one that is most like it.

        A symmetry that is applied to one side alone gives another graph with the same covariance.
        """
        mixing, edges = self._mixing(_SETTINGS[1]), (T > 0).astype(self._type)
        profiles = self._V**2 * self._signal @ (mixing / mixing.sum(axis=0))
        sides = 1.0 * self._allowed
        distances = _squared_distances(profiles) / ((profiles**2).sum(axis=1) + 1e-30)
        # Twins, which have the same neighbours, trade places without changing the graph.
        distances[(_squared_distances(edges) < 0.5) | (sides @ sides.T == 0)] = np.inf
        starts = []
        for _ in range(2):
            i, j = np.unravel_index(distances.argmin(), T.shape)
            if np.isfinite(distances[i, j]):
                seed = 0.01 * T  # decides only where the two nodes have no say
                seed[[i, j]] = T[[j, i]]
                starts += [_nearest_root(seed + seed.T, self._V, self.sizes(_SETTINGS[1]), mixing)]
            distances[[i, j]] = distances[:, [i, j]] = np.inf
        return starts

    def _mixing(self, settings: _Settings) -> Array:
        return 1 / (1 + settings.trust * self._separations)


def _is_final(found: Candidate) -> bool:
    # A dense graph fits whatever the truth is, and graphs with a symmetry share eigenvectors.
    return found.fits and found.is_simple and not found.is_dense


def _squared_distances(rows: Array) -> Array:
    products = rows @ rows.T
    return products.diagonal()[:, None] + products.diagonal() - 2 * products


def _without_diagonal(matrix: Array) -> Array:
    return matrix - np.diag(matrix.diagonal())


def _nearest_root(matrix: Array, V: Array, sizes: Array, mixing: Array) -> Array:
    """Project on the roots: give eigenvalues of these sizes the signs that ``matrix`` suggests.

    ``mixing`` lets the eigenvectors of nearly equal eigenvalues rotate among themselves.
    """
    values, turned = np.linalg.eigh(V.T @ matrix @ V * mixing * (sizes[:, None] + sizes))
    turned = (V * np.sqrt(sizes)) @ turned
    return (turned * np.sign(values)) @ turned.T


def _sparse(dense: Array) -> Array:
    """Keep the strong edges that stand out of the noise, measured by the negative entries."""
    W = _without_diagonal(dense + dense.T) / 2
    noise = np.sqrt(np.sum(W[W < 0] ** 2) / (np.count_nonzero(W < 0) or 1))
    W = above_noise(W, 1.1 * noise)
    return W * strong_edges(W)
