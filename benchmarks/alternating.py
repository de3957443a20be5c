"""Methods that alternate, and smooth functions of the Laplacian, against plain CVXPY."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist, squareform

import graphcvx as gc

from .core import BACKENDS, dense, incidence
from .harness import Job

DONG = {
    "RBF": (partial(gc.simulate.random_geometric, 20), (0.01, 10**-0.2), 0.83, 0.78),
    "ER": (partial(gc.simulate.erdos_renyi, 20, 0.2), (0.0032, 0.1), 0.71, 0.69),
    "BA": (partial(gc.simulate.barabasi_albert, 20), (0.0025, 0.05), 0.85, 0.82),
}


def dong_signals(graph, seed):
    scaled = graph * graph.shape[0] / graph.sum()
    return gc.simulate.smooth_signals(scaled, 100, 0.5, random_state=seed)


def geometric_signals(n):
    return dong_signals(gc.simulate.random_geometric(n, 2.4 / n**0.5, random_state=2127), 2128)


def laplacian(W):
    return np.diag(W.sum(axis=1)) - W


class SigRepAccuracy(Job):
    def __init__(self, family, by_default):
        self.draw, setting, *targets = DONG[family]
        self.setting, self.least = () if by_default else setting, targets[by_default]
        how = "data alone" if by_default else "parameters given"
        self.title = f"`sigrep`, 200 {family} graphs of Dong et al., {how}"

    def prepare(self):
        self.truths = [self.draw(random_state=seed) for seed in range(5000, 5200)]
        self.data = [dong_signals(truth, 6000 + k) for k, truth in enumerate(self.truths)]

    def ours(self):
        return [gc.recipes.sigrep(X, *self.setting).solve() for X in self.data]

    def remark(self, answer):
        score = np.mean(list(map(gc.metrics.f_score, answer, self.truths)))
        return (
            f"mean F {score:.3f} (target {self.least}{'' if score >= self.least else ', MISSED'})"
        )


class SigRep(Job):
    """Both sides stop by the same rule. The error is the distance from a solve to 1e-10."""

    target, slack, alpha, beta = 100, 1e-4, 0.01, 10**-0.2

    def __init__(self, as_printed):
        self.as_printed, self.peer_name = as_printed, "CVXPY"
        form = "the paper's matrix formula" if as_printed else "a vector of weights"
        self.title = f"`sigrep`, 100 nodes, against {form}"

    def prepare(self):
        self.X = geometric_signals(100)

    def ours(self):
        return gc.recipes.sigrep(self.X, self.alpha, self.beta).solve()

    def peers(self):
        return [partial(self.peer, backend) for backend in ("clarabel with qdldl", "scs")]

    def graph_step(self, Y, backend):
        import cvxpy as cp

        n = Y.shape[1]
        if self.as_printed:
            L = cp.Variable((n, n), symmetric=True)
            cost = self.alpha * cp.sum(cp.multiply(Y.T @ Y, L)) + self.beta * cp.sum_squares(L)
            limits = [cp.trace(L) == n, cp.upper_tri(L) <= 0, cp.sum(L, axis=1) == 0]
            cp.Problem(cp.Minimize(cost), limits).solve(**BACKENDS[backend])
            return L.value
        z = pdist(Y.T, "sqeuclidean")
        w = cp.Variable(z.size, nonneg=True)
        norm = cp.sum_squares(incidence(n) @ w) + 2 * cp.sum_squares(w)
        cost = self.alpha * z @ w + self.beta * norm
        cp.Problem(cp.Minimize(cost), [cp.sum(w) == n / 2]).solve(**BACKENDS[backend])
        return laplacian(squareform(w.value))

    def peer(self, backend):
        X = Y = self.X
        objective = np.inf
        for _ in range(50):
            L = self.graph_step(Y, backend)
            Y = np.linalg.solve(np.eye(len(L)) + self.alpha * L, X.T).T
            misfit = np.vdot(X, X - Y)
            before, objective = objective, misfit + self.beta * np.sum(L**2)
            if before - objective <= 1e-6 * misfit:
                break
        return np.diag(L.diagonal()) - L

    def error(self, answer):
        best = dense(gc.recipes.sigrep(self.X, self.alpha, self.beta).solve(tol=1e-10))
        return np.linalg.norm(dense(answer) - best) / np.linalg.norm(best)


class Relaxation(Job):
    """The error is the relaxed objective's relative distance from a solve to 1e-8."""

    title = "`edge_selection` by relaxation, 30 nodes"
    peer_name, slack = "CVXPY", 1e-6

    def prepare(self):
        self.X = geometric_signals(30)

    def problem(self):
        return gc.recipes.edge_selection(self.X, 90, method="relaxation")

    def ours(self):
        return self.problem().solve().variables["relaxed_objective"]

    def peers(self):
        return [self.peer]

    def peer(self):
        import cvxpy as cp

        R, B = np.linalg.qr(self.X, mode="r"), incidence(30, -1.0)
        w = cp.Variable(B.shape[1], bounds=[0, 1])
        fit = cp.matrix_frac(R.T, np.eye(30) + B @ cp.diag(w) @ B.T)
        cost = (fit + pdist(R.T, "sqeuclidean") @ w) / np.sum(R**2) - 1
        return np.sum(R**2) * cp.Problem(cp.Minimize(cost), [cp.sum(w) == 90]).solve(
            "SCS", eps=1e-6
        )

    def error(self, answer):
        return abs(answer / self.problem().problem.solve(tol=1e-8).objective - 1)


class Regression(Job):
    """The error is the objective's relative distance from a solve to 1e-9."""

    title = "`graph_regression`, s = 2, 60 nodes"
    peer_name, slack, beta = "CVXPY", 1e-6, 20

    def prepare(self):
        self.X = geometric_signals(60)

    def ours(self):
        return gc.recipes.graph_regression(self.X, 2, self.beta).solve().objective

    def peers(self):
        return [partial(self.peer, backend) for backend in ("clarabel", "scs")]

    def peer(self, backend):
        import cvxpy as cp

        R, B = np.linalg.qr(self.X, mode="r"), incidence(60, -1.0)
        w = cp.Variable(B.shape[1], nonneg=True)
        cost = cp.sum_squares(R @ (B @ cp.diag(w) @ B.T)) + 2 * self.beta * cp.sum_squares(w)
        return cp.Problem(cp.Minimize(cost), [cp.sum(w) == 30]).solve(**BACKENDS[backend])

    def error(self, answer):
        best = gc.recipes.graph_regression(self.X, 2, self.beta).solve(tol=1e-9)
        return abs(answer / best.objective - 1)


class Dictionary(Job):
    """Weighted ER graphs of mean degree 4; signals of 3 atoms, with noise of 0.01."""

    def __init__(self, recipe, draw, n, n_samples, n_graphs):
        self.recipe, self.draw, self.sizes = recipe, draw, (n, n_samples, n_graphs)
        graphs = f"{n_graphs} graphs" if n_graphs > 1 else "a graph"
        self.title = f"`{recipe}`, data alone, {graphs} of {n} nodes, {n_samples:,} signals"

    def prepare(self):
        n, n_samples, n_graphs = self.sizes
        self.truths = [
            gc.simulate.erdos_renyi(n, 4 / n, weights=(0.5, 1.5), connected=True, random_state=seed)
            for seed in range(5000, 5000 + n_graphs)
        ]
        self.data = [
            getattr(gc.simulate, self.draw)(truth, n_samples, 0.01, random_state=6000 + k)
            for k, truth in enumerate(self.truths)
        ]

    def warm_up(self, side):
        getattr(gc.recipes, self.recipe)(self.data[0], n_rounds=2).solve()

    def ours(self):
        return [getattr(gc.recipes, self.recipe)(X).solve() for X in self.data]

    def remark(self, answer):
        return f"mean F {np.mean(list(map(gc.metrics.f_score, answer, self.truths))):.3f}"


JOBS = [
    *(SigRepAccuracy(family, by_default) for by_default in (False, True) for family in DONG),
    SigRep(as_printed=True),
    SigRep(as_printed=False),
    Relaxation(),
    Regression(),
    *(
        Dictionary(*model, *sizes)
        for model in (
            ("heat_diffusion", "heat_signals"),
            ("polynomial_dictionary", "polynomial_signals"),
        )
        for sizes in ((20, 200, 10), (100, 1000, 1))
    ),
]
