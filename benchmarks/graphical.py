"""Graphical models, against R's glassoFast, gglasso, scikit-learn and plain CVXPY."""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

import graphcvx as gc

from .core import AgainstCvxpy, incidence
from .harness import Job, Timed

RSCRIPT = Path(sys.prefix) / "r/bin/Rscript"
GLASSO_FAST = """
library(glassoFast); a <- commandArgs(TRUE); p <- as.integer(a[2])
S <- matrix(readBin(a[1], "double", p * p), p); rho <- as.numeric(a[3]) * (1 - diag(p))
times <- c()
while (sum(times) < 1) {
  started <- Sys.time(); fit <- glassoFast(S, rho)
  times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
}
writeBin(as.vector(fit$wi), a[1]); cat(median(times))
"""


def real(name):
    import pandas as pd

    return pd.read_csv(Path(os.environ["GRAPHCVX_DATA"]) / name)


def sparse_model(graph, m, seed):
    """Sample a precision on ``graph``, of mixed signs and a condition number near 10."""
    rng = np.random.default_rng(seed)
    upper = sparse.triu(graph, 1).tocoo()
    upper.data = rng.uniform(0.5, 1, upper.nnz) * rng.choice([-1, 1], upper.nnz)
    W = (upper + upper.T).tocsr()
    top = sparse.linalg.eigsh(W, 1, which="LA", tol=1e-6, v0=np.ones(W.shape[0]))[0][0]
    factor = np.linalg.cholesky(1.25 * top * np.eye(W.shape[0]) - W.toarray())
    return solve_triangular(factor.T, rng.standard_normal((W.shape[0], m))).T


def lasso_residual(slack, solution, alpha):
    """Return the largest violation of the conditions of an l1 penalty off the diagonal."""
    penalty = alpha * (1 - np.eye(len(slack)))
    on_support = np.abs(slack - penalty * np.sign(solution))
    return np.where(solution != 0, on_support, np.abs(slack) - penalty).max()


class Lasso(Job):
    """The error is the largest violation of the optimality conditions."""

    peer_name, target = "glassoFast", 3

    def __init__(self, p, degree):
        # The loosest power of ten that is still as accurate as the peer.
        self.p, self.degree, self.tol = p, degree, {200: 1e-7, 452: 1e-4}.get(p, 1e-6)
        what = f"{p:,} nodes, {degree} neighbours" if degree else "S&P 500 correlations"
        self.title = f"`graphical_lasso`, {what}"

    def prepare(self):
        if not self.degree:
            returns = np.log(real("sp500/prices.csv.gz")).diff()[1:].clip(-0.2, 0.2)
            self.C, self.alpha = np.corrcoef(returns.T), 0.1
            return
        graph = gc.simulate.erdos_renyi(self.p, self.degree / 2 / self.p, random_state=2131)
        self.C = np.corrcoef(sparse_model(graph, min(2 * self.p, 2000), 2131).T)
        self.alpha = np.quantile(np.abs(self.C[:200]), 1 - (1.15 * self.degree + 1) / self.p)

    def ours(self):
        problem = gc.recipes.graphical_lasso(covariance=self.C, alpha=self.alpha)
        return problem.solve(tol=self.tol).precision

    def peers(self):
        return [self.glasso_fast] if RSCRIPT.exists() else []

    def glasso_fast(self):
        with tempfile.TemporaryDirectory() as folder:
            self.C.tofile(path := f"{folder}/matrix")
            Path(script := f"{folder}/run.R").write_text(GLASSO_FAST)
            command = [RSCRIPT, script, path, str(len(self.C)), str(self.alpha)]
            seconds = float(subprocess.check_output(command))
            return Timed(seconds, np.fromfile(path).reshape(self.C.shape))

    def error(self, precision):
        return lasso_residual(np.linalg.inv(precision) - self.C, precision, self.alpha)

    def remark(self, precision):
        return (
            f"{np.count_nonzero(precision) / len(precision) - 1:.0f} neighbours, `tol={self.tol:g}`"
        )


class AgainstGglasso(Job):
    """The error is the relative distance of the precisions from a solve to 1e-10."""

    peer_name, target, slack = "gglasso", 2, 0.0

    def prepare(self):
        graph = gc.simulate.erdos_renyi(100, 0.04, random_state=2132)
        self.groups = np.split(sparse_model(graph, 2000, 2132), 10)

    def precisions(self, tol=1e-6):
        return np.array([graph.precision for graph in self.problem().solve(tol=tol).graphs])

    def ours(self):
        return self.precisions()

    def peers(self):
        return [self.gglasso]

    def error(self, answer):
        best = self.precisions(1e-10)
        return np.linalg.norm(answer - best) / np.linalg.norm(best)


class Joint(AgainstGglasso):
    def __init__(self, kind):
        self.kind, self.title = kind, f"Joint graphical lasso, {kind}, 10 groups of 100 nodes"

    def problem(self):
        problems = [
            gc.recipes.graphical_lasso(covariance=np.corrcoef(x.T), alpha=0.05) for x in self.groups
        ]
        coupling = gc.GroupCoupling() if self.kind == "group" else gc.FusedCoupling("consecutive")
        return gc.JointProblem(problems, 0.1 * coupling)

    def gglasso(self):
        from gglasso.solver.admm_solver import ADMM_MGL

        C, start = np.array([np.corrcoef(x.T) for x in self.groups]), np.array([np.eye(100)] * 10)
        with redirect_stdout(None):
            return ADMM_MGL(
                C, 0.05, 0.1, "GGL" if self.kind == "group" else "FGL", start, tol=1e-8, rtol=1e-7
            )[0]["Theta"]


class Latent(AgainstGglasso):
    title = "`latent_graphical_lasso`, 100 nodes"

    def prepare(self):
        super().prepare()
        rng, X = np.random.default_rng(2133), np.vstack(self.groups[:5])
        self.C = np.corrcoef(
            (X / X.std() + rng.standard_normal((1000, 3)) @ rng.normal(0, 0.4, (3, 100))).T
        )

    def problem(self):
        return gc.recipes.latent_graphical_lasso(covariance=self.C, alpha=0.08, beta=0.6)

    def gglasso(self):
        from gglasso.solver.single_admm_solver import ADMM_SGL

        with redirect_stdout(None):
            fit = ADMM_SGL(self.C, 0.08, np.eye(100), latent=True, mu1=0.6, tol=1e-8, rtol=1e-7)[0]
        return (fit["Theta"] - fit["L"])[None]


class Laplacian(AgainstCvxpy):
    solver, target, backends = "auto", 300, ("scs at its defaults",)

    def __init__(self, kind, n):
        self.kind, self.n, self.title = kind, n, f"`laplacian_mle`, {kind}, {n:,} nodes"
        self.backends = self.backends if n <= 100 else ()

    def prepare(self):
        graph = gc.simulate.erdos_renyi(
            self.n, 8 / self.n, weights=(0.1, 3), connected=True, random_state=2134
        )
        draw = (
            gc.simulate.smooth_signals if self.kind == "combinatorial" else gc.simulate.gmrf_signals
        )
        self.C = np.cov(draw(graph, 5 * self.n, random_state=2134).T)

    def problem(self):
        return gc.recipes.laplacian_mle(kind=self.kind, alpha=0, covariance=self.C)

    def by_hand(self, cp):
        n, (rows, cols) = self.n, np.triu_indices(self.n, 1)
        w, B = cp.Variable(rows.size, nonneg=True), incidence(n, -1.0).tocsc()
        ends = np.r_[rows * n + cols, cols * n + rows, rows * (n + 1), cols * (n + 1)]
        lift = sparse.csr_array(
            (np.repeat([-1.0, -1, 1, 1], rows.size), (ends, np.tile(np.arange(B.shape[1]), 4)))
        )
        S = cp.reshape(lift @ w, (n, n), order="C")
        if self.kind != "combinatorial":
            S = S + cp.diag(cp.Variable(n, nonneg=self.kind != "generalized"))
        J = np.full((n, n), (self.kind == "combinatorial") / n)
        return cp.Problem(cp.Minimize(cp.sum(cp.multiply(self.C, S)) - cp.log_det(S + J))), w

    def error(self, answer):
        return super().error(answer) if self.backends else 0.0


class Neighborhoods(Job):
    """The error is the largest violation of the optimality conditions."""

    title, peer_name, target, alpha = "`neighborhood_lasso`, 500 nodes", "scikit-learn", 5, 0.08

    def prepare(self):
        X = sparse_model(gc.simulate.erdos_renyi(500, 0.02, random_state=2135), 1000, 2135)
        self.X = (X - X.mean(axis=0)) / X.std(axis=0)

    def ours(self):
        return gc.recipes.neighborhood_lasso(self.X, self.alpha).solve().variables["coefficients"]

    def peers(self):
        return [self.loop]

    def fit(self, others, own):
        from sklearn.linear_model import Lasso

        return Lasso(self.alpha, fit_intercept=False).fit(others, own).coef_, 0.0

    def loop(self):
        n, X = self.X.shape[1], np.asfortranarray(self.X)
        B = np.zeros((n, n))
        for j in range(n):
            B[np.arange(n) != j, j], B[j, j] = self.fit(np.delete(X, j, axis=1), X[:, j])
        return B

    def error(self, B):
        slack = self.X.T @ (self.X - self.X @ B) / len(self.X)
        return lasso_residual(slack - np.diag(np.diag(slack)), B, self.alpha)


class Ising(Neighborhoods):
    title, alpha = "`ising`, 97 senators", 0.05

    def prepare(self):
        self.X = np.where(real("senate_113/votes.csv").iloc[:, 1:].dropna(axis=1) > 0, 1.0, -1.0)

    def ours(self):
        variables = gc.recipes.ising(self.X, self.alpha).solve(tol=1e-3).variables
        return variables["coefficients"] + np.diag(variables["fields"])

    def remark(self, B):
        return "at `tol=1e-3`"

    def fit(self, others, own):
        from sklearn.linear_model import LogisticRegression

        # A large intercept_scaling leaves the field all but unpenalised.
        model = LogisticRegression(
            C=2 / self.alpha / len(own),
            l1_ratio=1,
            solver="liblinear",
            intercept_scaling=100,
            random_state=0,
        )
        model.fit(others, own)
        return model.coef_[0] / 2, model.intercept_[0] / 2

    def error(self, B):
        sums = self.X @ (B - np.diag(np.diag(B))) + np.diag(B)
        errors = (self.X - np.tanh(sums)) / len(self.X)
        slack = self.X.T @ errors
        np.fill_diagonal(slack, errors.sum(axis=0))
        return lasso_residual(slack, B, self.alpha)


class Defaults(Job):
    """The error is one minus the F-score, and must be 0.1 below the peer's."""

    peer_name, target, slack = "`GraphicalLassoCV`", 10, -0.1

    def __init__(self, name):
        self.name, self.title = name, f"Default `graphical_lasso`, {name} of 100 nodes"

    def prepare(self):
        self.graph = {
            "chain": gc.simulate.path(100),
            "random graph": gc.simulate.erdos_renyi(100, 0.04, random_state=2136),
            "hubs": gc.simulate.barabasi_albert(100, random_state=2136),
            "star": sparse.csr_array(np.logical_xor.outer(*[np.arange(100) == 0] * 2) * 1.0),
        }[self.name]
        self.X = sparse_model(self.graph, 500, 2136)

    def ours(self):
        return gc.recipes.graphical_lasso(self.X).solve().precision

    def peers(self):
        def cross_validated():
            from sklearn.covariance import GraphicalLassoCV

            with warnings.catch_warnings(action="ignore"):
                return GraphicalLassoCV().fit(self.X / self.X.std(axis=0)).precision_

        return [cross_validated]

    def error(self, precision):
        return 1 - gc.metrics.f_score(precision, self.graph)


KINDS = ("combinatorial", "generalized", "diagonally_dominant")
JOBS = [
    Lasso(200, 20),
    Lasso(1000, 20),
    Lasso(5000, 6),
    *([Lasso(452, None), Ising()] if "GRAPHCVX_DATA" in os.environ else []),
    Neighborhoods(),
    *map(Defaults, ("chain", "random graph", "hubs", "star")),
    Joint("group"),
    Joint("fused"),
    Latent(),
    *(Laplacian(kind, n) for n in (100, 1000) for kind in KINDS),
]
