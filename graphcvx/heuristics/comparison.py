"""Compares candidate graphs by how well they explain the covariance, and notes any ambiguity."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..data.labels import Nodes
from ..runtime.budget import Budget
from .explained import Candidate, LogCovariance, n_undecided, ranked
from .roots import even_roots, lazy_root, may_be_square, two_sided_roots
from .sampling import NEARLY_EXACT
from .sides import ALIKE
from .spectrum import Spectrum, doubts, relative_gaps

OTHER_MODELS = "if the data are not filtered white noise, try graphical_lasso or m_matrix"


class Comparison:
    """Collects candidate graphs, and ranks them by a BIC on the covariance.

    Under an even filter, h(x) = h(-x), such as a diffusion, the covariance is a function of the
    shift S squared. So the graph of second neighbours has the templates too, and is the easier to
    find. It explains the covariance no better than its root S does, and has more weights.
    """

    def __init__(self, spectrum: Spectrum, nodes: Nodes, allowed: Array, budget: Budget) -> None:
        assert spectrum.eigenvalues is not None
        V, m = nodes.align(spectrum.templates), spectrum.n_samples or NEARLY_EXACT
        self.covariance = LogCovariance(spectrum.eigenvalues, V, m, spectrum.n_rows)
        self._across = None if spectrum.across is None else nodes.align(spectrum.across) > 0
        self._allowed, self._budget = allowed, budget
        self._found: list[Candidate] = []
        self._is_ambiguous = False

    @property
    def best(self) -> Candidate:
        return self._found[0]

    def add(self, start: Array) -> Candidate:
        """Fit a graph that was found in another way, and add it to the ranking."""
        candidate = self.covariance.fitted(start, self._allowed, self._budget)
        self._found = ranked([*self._found, candidate])
        return candidate

    def add_roots(self) -> None:
        """Search for graphs under an even filter, unless the best so far cannot be a square."""
        has_fit = bool(self._found) and self.best.fits
        if self._across is not None:
            self._add_two_sided(self._allowed & self._across)
        elif not has_fit or may_be_square(self.best.shift):
            found = even_roots(self.covariance, self._allowed, self._budget, is_brief=has_fit)
            self._found = ranked([*self._found, *found])

    def _add_two_sided(self, allowed: Array) -> None:
        """Compare bipartite graphs with the graph that has a component on each side."""
        known = self.covariance
        apart = self.add(lazy_root(known.variances, known.V, known.n_samples)[0])
        found = ranked([*self._found, *two_sided_roots(known, allowed, self._budget)])
        variances = np.sort(known.V**2 @ known.variances)
        spread = np.abs(np.diff(variances)[::2]) / (variances[1::2] + 1e-300)
        is_mirrored = len(allowed) % 2 == 0 and spread.max() <= ALIKE / known.n_samples**0.5
        self._found = [c for c in found if not (is_mirrored and _is_double_cover(c, apart))]
        self._is_ambiguous = found[0] is not self.best and not self.best.edges[allowed].any()

    def notes(self) -> list[str]:
        if self.best.is_poor:
            return [
                f"no sparse graph was found that explains the covariance (the best leaves "
                f"{min(self.best.unexplained, 1):.0%} of it), so expect wrong edges: {OTHER_MODELS}"
            ]
        if n_open := n_undecided(self._found):
            return [
                f"the data cannot decide {n_open:,} of these edges: another graph explains the "
                "covariance as well; ForbiddenEdges, with pairs known to be no edges, can settle it"
            ]
        if self._across is None:
            return []
        if self._is_ambiguous:
            return [
                "the data cannot decide between these two like components and a denser bipartite "
                "graph across them; ForbiddenEdges, with pairs known to be no edges, can settle it"
            ]
        if self.best.n_edges >= np.count_nonzero(np.triu(~self._across, 1)):
            return [
                "the data cannot decide the graph: it has as many edges as there are correlated "
                "pairs, so others fit as well"
            ]
        variances = self.covariance.variances
        shared = variances[1:][(variances[1:] == variances[:-1]) & (variances[1:] > 1e-9)]
        return doubts(relative_gaps(shared), int(self.covariance.n_samples)) if shared.size else []


def _is_double_cover(root: Candidate, apart: Candidate) -> bool:
    """Tell whether a bipartite graph is just two equal components, with their edges crossed over.

    Their self-loops then become further edges. A true root has no more second neighbours than the
    graph ``apart``, which was fitted within the sides, has edges.
    """
    if not apart.fits or root.n_edges <= apart.n_edges:
        return False
    edges = 1.0 * (root.edges | root.edges.T)
    n_second = np.count_nonzero(np.triu(edges @ edges, 1))
    return root.n_edges >= apart.n_edges + len(edges) / 2 or bool(n_second > 1.5 * apart.n_edges)
