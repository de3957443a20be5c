"""Product graphs, the diffusion polytope against plain CVXPY, and the defaults on samples."""

import numpy as np

import graphcvx as gc

from .harness import Job


def weighted(n, p, rng):
    if p is None:
        return gc.simulate.path(n, weights=(0.5, 1.5), random_state=rng)
    return gc.simulate.erdos_renyi(n, p, weights=(0.5, 1.5), connected=True, random_state=rng)


class Product(Job):
    """The error is 1 minus the mean F-score of the worse factor, at gamma_1 = 0.01."""

    def __init__(self, layers, nodes, n_samples, n_graphs):
        self.factors, self.n_samples, self.n_graphs = (layers, nodes), n_samples, n_graphs
        source = f"{n_samples:,} samples" if n_samples else "the exact covariance"
        self.title = f"`product_graph`, {layers[0]} layers x {nodes[0]} nodes, from {source}"
        self.title += f", {n_graphs} graphs" * (n_graphs > 1)

    def prepare(self):
        self.truths, self.data = [], []
        for seed in range(1000, 1000 + self.n_graphs):
            rng = np.random.default_rng(seed)
            truth = [weighted(n, p, rng) for n, p in self.factors]
            if self.n_samples:
                data = {"X": gc.simulate.product_signals(*truth, self.n_samples, random_state=rng)}
            else:
                H = gc.simulate.product_filter(*truth)
                data = {"covariance": H @ H, "n_layers": self.factors[0][0]}
            self.truths.append(truth)
            self.data.append(data)

    def warm_up(self, side):
        gc.recipes.product_graph(np.random.default_rng(0).random((100, 3, 10))).solve()

    def ours(self):
        return [gc.recipes.product_graph(**data).solve() for data in self.data]

    def scores(self, answer):
        pairs = zip(answer, self.truths, strict=True)
        return np.array([[*map(gc.metrics.f_score, found.graphs, truth)] for found, truth in pairs])

    def error(self, answer):
        return 1 - self.scores(answer).mean(axis=0).min()

    def remark(self, answer):
        scores = self.scores(answer)
        text = "F {:.3f} (coupling), {:.3f} (physical)".format(*scores.mean(axis=0))
        if self.n_samples:
            return text
        bases = ([np.linalg.eigh(W.toarray())[1] for W in truth] for truth in self.truths)
        is_unique = [all(map(gc.recovery.is_unique, pair)) for pair in bases]
        exact = (scores[is_unique] == 1).all(axis=1)
        return f"{text}; exact on {exact.sum()} of {exact.size} identifiable"


class Polytope(Job):
    """The error is the trace of the diffusion matrix, which both sides minimise."""

    peer_name, slack = "CVXPY", 1e-5

    def __init__(self, n):
        self.n, self.title = n, f"`diffusion_polytope`, {n} nodes"

    def prepare(self):
        truth = weighted(self.n, max(0.08, 4 / self.n), 0)
        self.C = np.cov(gc.simulate.diffused_signals(truth, 10_000, random_state=0).T)

    def ours(self):
        return gc.recipes.diffusion_polytope(covariance=self.C).solve().objective

    def peers(self):
        import cvxpy as cp

        def plain(solver):
            V, values = np.linalg.eigh(self.C)[1], cp.Variable(self.n)
            i, j = np.triu_indices(self.n)
            rules = [(V[i] * V[j]) @ values >= 0, cp.abs(values) <= 1, values[-1] == 1]
            return cp.Problem(cp.Minimize(cp.sum(values)), rules).solve(solver)

        return [lambda: plain(cp.CLARABEL), lambda: plain(cp.HIGHS)]

    def error(self, answer):
        return answer


class Sampled(Job):
    """The error is 1 minus the mean F-score, with data alone."""

    def __init__(self, recipe, draw, n, n_samples, n_graphs=10, **options):
        self.recipe, self.draw, self.options = recipe, getattr(gc.simulate, draw), options
        self.sizes = n, n_samples, n_graphs
        graphs = f"{n_graphs} graphs" if n_graphs > 1 else "a graph"
        self.title = f"`{recipe}`, data alone, {graphs} of {n} nodes, {n_samples:,} samples"

    def prepare(self):
        (n, n_samples, n_graphs), rng = self.sizes, np.random.default_rng(4000)
        self.truths = [weighted(n, max(4, np.log(n)) / n, rng) for _ in range(n_graphs)]
        self.data = [self.draw(W, n_samples, **self.options, random_state=rng) for W in self.truths]

    def warm_up(self, side):
        getattr(gc.recipes, self.recipe)(self.data[0][:, :10]).solve()

    def ours(self):
        return [getattr(gc.recipes, self.recipe)(X).solve() for X in self.data]

    def error(self, answer):
        return 1 - np.mean([*map(gc.metrics.f_score, answer, self.truths)])

    def remark(self, answer):
        return f"mean F {1 - self.error(answer):.3f}"


class Bipartite(Sampled):
    """Weighted paths, trees and grids, whose two sides a diffusion leaves uncorrelated."""

    def __init__(self, recipe):
        self.recipe = recipe
        self.title = (
            f"`{recipe}`, data alone, 30 weighted paths, trees and grids of 30 nodes, "
            "20,000 diffused samples"
        )

    def prepare(self):
        draw, rng = gc.simulate, np.random.default_rng(4000)
        drawn = {"weights": (0.5, 1.5), "random_state": rng}
        shapes = (draw.path, [30]), (draw.barabasi_albert, [30, 1]), (draw.grid, [5, 6])
        self.truths = [shape(*sizes, **drawn) for shape, sizes in 10 * shapes]
        self.data = [draw.diffused_signals(W, 20_000, random_state=rng) for W in self.truths]


SMALL, LARGE = ((3, None), (10, 0.4)), ((10, 0.4), (200, 0.03))
JOBS = [
    Product(*SMALL, None, 50),
    Product(*SMALL, 10_000, 50),
    Product(*LARGE, None, 1),
    Product(*LARGE, 10_000, 1),
    Polytope(10),
    Polytope(100),
    Sampled("diffusion_polytope", "diffused_signals", 50, 500),
    Sampled("diffusion_polytope", "diffused_signals", 500, 25_000, 1),
    Bipartite("diffusion_polytope"),
    Bipartite("spectral_templates"),
    Sampled("network_deconvolution", "gmrf_signals", 50, 2000),
    Sampled("bandlimited", "bandlimited_signals", 50, 500, noise=0.05, bandwidth=25),
]
