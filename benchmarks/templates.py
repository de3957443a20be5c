"""Spectral templates: speed against plain CVXPY, and accuracy against the published program."""

from functools import partial
from itertools import product

import numpy as np
from scipy.stats import wishart

import graphcvx as gc

from .core import BACKENDS, incidence
from .harness import Job

# Each takes the adjacency's eigenvalues and a generator, and returns the filter's gains.
FILTERS = {
    "general": lambda x, rng: np.polyval(rng.uniform(0.5, 1.5, 3), x),
    "heat": lambda x, rng: np.exp(x / x.max()),
    "resolvent": lambda x, rng: 1 / (1 - 0.5 * x / x.max()),
    "polynomial": lambda x, rng: np.polyval(rng.standard_normal(4), x / x.max()),
}


def diffused(n, degree, kind, n_samples, seed, weights=None):
    """Return a random graph, and the sample covariance of white noise filtered on it."""
    rng = np.random.default_rng(seed)
    graph = gc.simulate.erdos_renyi(
        n, degree / n, weights=weights, connected=True, random_state=rng
    )
    values, vectors = np.linalg.eigh(graph.toarray())
    H = (vectors * FILTERS[kind](values, rng)) @ vectors.T
    return graph, H @ wishart(n_samples, np.eye(n)).rvs(random_state=rng) @ H / n_samples


class Small(Job):
    def warm_up(self, side):
        C = diffused(12, 4, "heat", 1000, 0)[1]
        gc.recipes.spectral_templates(covariance=C).solve()


class Noisy(Small):
    """One convex program, at the tolerance that the recipe chooses.

    The error is the larger of the relative errors in the objective and in the residual's bound.
    """

    peer_name, slack = "CVXPY", 1e-6

    def __init__(self, n, target=None):
        self.n, self.target = n, target
        self.title = f"`spectral_templates`, noisy, tolerance given, {n:,} nodes"

    def prepare(self):
        C = diffused(self.n, min(self.n / 5, 8), "heat", 10**5, 2131)[1]
        self.V = np.linalg.eigh(C)[1]
        chosen = gc.recipes.spectral_templates(templates=self.V, n_rounds=0, prune=0)
        self.tolerance = chosen.solve(tol=1e-4).params["tolerance"]

    def warm_up(self, side):
        import cvxpy  # noqa: F401

        super().warm_up(side)

    def ours(self, tol=1e-6):
        problem = gc.recipes.spectral_templates(templates=self.V, tolerance=self.tolerance)
        return problem.solve(tol=tol).adjacency.toarray()

    def peers(self):
        if self.target is None:
            return []
        return [partial(self.peer, backend) for backend in ("scs at its defaults", "clarabel")]

    def peer(self, backend):
        import cvxpy as cp

        rows, cols = np.triu_indices(self.n, 1)
        w, spectrum = cp.Variable(rows.size, nonneg=True), cp.Variable(self.n)
        off_diagonal = np.sqrt(2) * (w - (self.V[rows] * self.V[cols]) @ spectrum)
        residual = cp.norm(cp.hstack([off_diagonal, self.V**2 @ spectrum]))
        constraints = [residual <= self.tolerance, incidence(self.n) @ w >= 1]
        cp.Problem(cp.Minimize(2 * cp.sum(w)), constraints).solve(**BACKENDS[backend])
        W = np.zeros((self.n, self.n))
        W[rows, cols] = w.value
        return W + W.T

    def error(self, W):
        if self.target is None:
            return 0.0
        excess = gc.TemplateDistance(self.V).value(W) ** 0.5 / self.tolerance - 1
        return max(abs(W.sum() / self.ours(1e-9).sum() - 1), excess)


class Exact(Small):
    title = "`spectral_templates`, exact templates, 500 nodes"

    def prepare(self):
        drawn = {"weights": (0.5, 1.5), "connected": True, "random_state": 2131}
        self.graph = gc.simulate.erdos_renyi(500, 0.02, **drawn)
        self.V = np.linalg.eigh(self.graph.toarray())[1]

    def ours(self):
        return gc.recipes.spectral_templates(templates=self.V).solve()

    def remark(self, result):
        return f"F {gc.metrics.f_score(result, self.graph):.3f}"


class Default(Small):
    """The error is 1 minus the mean F-score. The published program is cut at 10% of its top."""

    peer_name = "the published program"

    def __init__(self, n, kind, n_samples, n_graphs, weights=None, least=None):
        self.drawn, self.n_graphs = (n, 4 if n <= 20 else 8, kind, n_samples), n_graphs
        self.weights, self.least = weights, least
        self.title = (
            f"`spectral_templates`, default, {n_graphs} {'weighted ' * bool(weights)}graphs of "
            f"{n:,} nodes, {kind} filter, {n_samples:,} samples"
        )

    def prepare(self):
        seeds = range(6000, 6000 + self.n_graphs)
        self.cases = [diffused(*self.drawn, seed, self.weights) for seed in seeds]

    def ours(self, **options):
        recipe = partial(gc.recipes.spectral_templates, n_samples=self.drawn[-1], **options)
        return [recipe(covariance=C).solve() for _, C in self.cases]

    def peers(self):
        return [self.published] if self.drawn[0] <= 100 else []

    def published(self):
        return [g.threshold(weight=0.1 * g.adjacency.max()) for g in self.ours(published=True)]

    def error(self, results):
        pairs = zip(results, self.cases, strict=True)
        return 1 - np.mean([gc.metrics.f_score(found, truth) for found, (truth, _) in pairs])

    def remark(self, results):
        score = 1 - self.error(results)
        target = (
            f", target {self.least}{', MISSED' * int(score < self.least)}" if self.least else ""
        )
        return f"F {score:.3f}{target}"


class Hidden(Default):
    """A diffusion gives the eigenvalues x and -x the same gain, which hides their signs."""

    def __init__(self, n_samples):
        self.drawn, self.least = (40, n_samples), None
        self.title = (
            "`spectral_templates`, default, normalized shift, 20 weighted graphs of 40 nodes, "
            f"diffusion, {n_samples:,} samples"
        )

    def prepare(self):
        self.cases = []
        for seed in range(8000, 8020):
            drawn = {"weights": (0.5, 1.5), "connected": True, "random_state": seed}
            graph = gc.simulate.erdos_renyi(40, 0.125, **drawn)
            X = gc.simulate.diffused_signals(graph, self.drawn[-1], random_state=seed)
            self.cases.append((graph, np.cov(X.T)))

    def ours(self):
        return super().ours(shift="normalized")

    def peers(self):
        return []


JOBS = [
    Noisy(20, target=1),
    Noisy(100, target=30),
    Noisy(1000),
    Exact(),
    *(Default(20, "general", 10**k, 50, least=f) for k, f in ((3, 0.78), (4, 0.95), (5, 0.98))),
    *(
        Default(n, kind, 10**4, n_graphs, weights)
        for (n, n_graphs), kind, weights in product(
            ((20, 10), (100, 3)), ("heat", "resolvent", "polynomial"), (None, (0.5, 1.5))
        )
    ),
    Default(400, "heat", 10**6, 1),
    Default(1000, "heat", 10**4, 1),
    Hidden(3000),
]
