"""The dedicated solver and the conic route, against LTS4's code and hand-written CVXPY."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import graphcvx as gc

from .harness import Job

BACKENDS = {
    "clarabel": {"solver": "CLARABEL"},
    "clarabel with qdldl": {"solver": "CLARABEL", "direct_solve_method": "qdldl"},
    "scs": {"solver": "SCS", "eps": 1e-7},  # the accuracy that a gap of 1e-6 needs
    "scs at its defaults": {"solver": "SCS"},
}


def smooth_data(n, seed):
    """Return 100 noisy smooth signals on a random geometric graph of about 10 neighbours."""
    graph = gc.simulate.random_geometric(n, sigma=2.4 / n**0.5, random_state=seed)
    return gc.simulate.smooth_signals(graph, 100, 0.1, kind="tikhonov", random_state=seed)


def incidence(n, sign=1.0):
    rows, cols = np.triu_indices(n, 1)
    pairs = np.arange(rows.size)
    entries = (np.repeat([1.0, sign], rows.size), (np.r_[rows, cols], np.r_[pairs, pairs]))
    return sparse.csr_array(entries)


def dense(answer):
    return answer.adjacency.toarray() if isinstance(answer, gc.Result) else answer


class LogDegree(Job):
    """The error is the objective's excess, per node, over a solve to 1e-10."""

    peer_name, target, slack = "LTS4", 100, 1e-12

    def __init__(self, n, by_k):
        self.n, self.by_k = n, by_k
        self.title = f"`log_degree`, {n:,} nodes, " + ("k = 10" if by_k else "θ given")

    def prepare(self):
        self.X = smooth_data(self.n, seed=2127)
        self.theta = gc.recipes.log_degree(self.X, k=10).solve().params["theta"]

    def ours(self):
        setting = {"k": 10} if self.by_k else {"theta": self.theta}
        return gc.recipes.log_degree(self.X, **setting).solve()

    def peers(self):
        def lts4():
            from graph_learn.smooth_learning import gsp_learn_graph_log_degrees

            z = self.theta * pdist(self.X.T, "sqeuclidean")
            return gsp_learn_graph_log_degrees(z, 1, 1, edge_tol=0)  # pruning would isolate nodes

        return [lts4]

    def objective(self, W):
        w = squareform(W, checks=False) if W.ndim == 2 else W
        z = self.theta * pdist(self.X.T, "sqeuclidean")
        return 2 * z @ w - np.log(squareform(w).sum(axis=1)).sum() + w @ w

    def error(self, answer):
        best = gc.recipes.log_degree(self.X, theta=self.theta).solve(tol=1e-10)
        return abs(self.objective(dense(answer)) - self.objective(dense(best))) / self.n


class AgainstCvxpy(Job):
    """The error is the distance from a solve to 1e-9, relative to its norm."""

    peer_name = "CVXPY"
    solver = "cvxpy"
    backends = ("clarabel", "clarabel with qdldl", "scs")
    target = 1 / 1.2
    slack = 1e-5

    def problem(self):
        raise NotImplementedError

    def by_hand(self, cp):
        """Return the CVXPY problem, and the expression of its answer."""
        raise NotImplementedError

    def answer(self, result):
        return squareform(result.adjacency.toarray(), checks=False)

    def ours(self):
        return self.answer(self.problem().solve(self.solver))

    def peers(self):
        return [partial(self.peer, backend) for backend in self.backends]

    def peer(self, backend):
        import cvxpy as cp

        problem, answer = self.by_hand(cp)
        problem.solve(**BACKENDS[backend])
        return answer.value

    def error(self, answer):
        best = self.answer(self.problem().solve(tol=1e-9))
        return np.linalg.norm(answer - best) / np.linalg.norm(best)


class Bounded(AgainstCvxpy):
    def __init__(self, n, solver):
        self.n, self.solver = n, solver
        self.title = f"Log-degree with degree and edge bounds, {n} nodes"
        if solver == "auto":
            self.target = 50
        else:
            self.title = "Conic route: l" + self.title[1:]

    def prepare(self):
        self.X = smooth_data(self.n, seed=2128)
        free = gc.recipes.log_degree(self.X, k=10).solve()
        self.theta = free.params["theta"]
        self.degree = np.quantile(free.degrees, 0.6)
        self.weight = np.quantile(free.adjacency.max(axis=1).toarray(), 0.6)

    def problem(self):
        bounds = gc.DegreeBounds(upper=self.degree), gc.EdgeBounds(upper=self.weight)
        return gc.recipes.log_degree(self.X, theta=self.theta).subject_to(*bounds)

    def by_hand(self, cp):
        z = self.theta * pdist(self.X.T, "sqeuclidean")
        w = cp.Variable(z.size, nonneg=True)
        d = incidence(self.n) @ w
        cost = 2 * z @ w - cp.sum(cp.log(d)) + cp.sum_squares(w)
        return cp.Problem(cp.Minimize(cost), [d <= self.degree, w <= self.weight]), w

    def remark(self, answer):
        W = squareform(answer)
        shares = W.sum(axis=1) > self.degree * (1 - 1e-5), W.max(axis=1) > self.weight * (1 - 1e-5)
        return "bounds bind on {:.0%} and {:.0%} of nodes".format(*map(np.mean, shares))


class GraphicalLasso(AgainstCvxpy):
    def __init__(self, n):
        self.n, self.title = n, f"Conic route: graphical lasso, {n} nodes"
        self.backends = ("clarabel", "scs") if n <= 20 else ("scs",)

    def prepare(self):
        graph = gc.simulate.erdos_renyi(self.n, 4 / self.n, random_state=2129)
        self.C = np.corrcoef(gc.simulate.gmrf_signals(graph, 500, random_state=2129).T)

    def problem(self):
        cost = gc.GaussianLikelihood(covariance=self.C) + 0.1 * gc.L1Sparsity()
        return gc.Problem(cost, [gc.PrecisionSet()])

    def answer(self, result):
        return result.precision

    def by_hand(self, cp):
        S = cp.Variable((self.n, self.n), symmetric=True)
        penalty = 0.2 * cp.norm1(cp.upper_tri(S))
        cost = cp.sum(cp.multiply(self.C, S)) - cp.log_det(S) + penalty
        return cp.Problem(cp.Minimize(cost)), S


class Templates(AgainstCvxpy):
    slack = 1e-4

    def __init__(self, n):
        self.n, self.title = n, f"Conic route: noisy spectral templates, {n} nodes"

    def prepare(self):
        graph = gc.simulate.erdos_renyi(self.n, 4 / self.n, connected=True, random_state=2130)
        X = gc.simulate.stationary_signals(graph, 100_000, random_state=2130)
        self.V = np.linalg.eigh(np.cov(X.T))[1]
        nearest = gc.Problem(gc.TemplateDistance(self.V), [gc.DegreeBounds(lower=1)]).solve()
        self.tolerance = 1.2 * nearest.objective**0.5

    def problem(self):
        constraints = [gc.SpectralTemplate(self.V, self.tolerance), gc.DegreeBounds(lower=1)]
        return gc.Problem(gc.L1Sparsity(), constraints)

    def by_hand(self, cp):
        rows, cols = np.triu_indices(self.n, 1)
        w, spectrum = cp.Variable(rows.size, nonneg=True), cp.Variable(self.n)
        off_diagonal = np.sqrt(2) * (w - (self.V[rows] * self.V[cols]) @ spectrum)
        residual = cp.norm(cp.hstack([off_diagonal, self.V**2 @ spectrum]))
        constraints = [residual <= self.tolerance, incidence(self.n) @ w >= 1]
        return cp.Problem(cp.Minimize(2 * cp.sum(w)), constraints), w


JOBS = [
    LogDegree(1000, by_k=True),
    LogDegree(1000, by_k=False),
    Bounded(300, "auto"),
    Bounded(300, "cvxpy"),
    Bounded(40, "cvxpy"),
    GraphicalLasso(60),
    GraphicalLasso(15),
    Templates(50),
]
