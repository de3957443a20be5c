"""Graphs over time and Daitch's graphs, against plain CVXPY."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import graphcvx as gc

from .core import incidence
from .harness import Job


class AgainstFormula(Job):
    """The error is the objective's relative distance from that of a solve to 1e-9."""

    peer_name, slack = "CVXPY", 1e-6
    backends = ("SCS", "CLARABEL")

    def ours(self):
        return self.problem().solve()

    def peers(self):
        return [partial(self.cvxpy, backend) for backend in self.backends] if self.target else []

    def warm_up(self, side):
        if self.target and side != self.ours:
            import cvxpy  # noqa: F401
        elif self.target:
            side()

    def error(self, answer):
        if not self.target:
            return 0.0
        return abs(
            getattr(answer, "objective", answer) / self.problem().solve(tol=1e-9).objective - 1
        )

    def remark(self, answer):
        return f"{2 * answer.n_edges / len(answer.nodes) / len(answer.graphs):.1f} neighbours"


class OverTime(AgainstFormula):
    """Sensors drift, and each window holds 30 smooth signals on their graph."""

    backends = ("SCS",)  # Clarabel takes at least twice as long

    def __init__(self, n, n_windows, coupling, target=None):
        self.n, self.n_windows, self.coupling, self.target = n, n_windows, coupling, target
        chosen = "" if target else ", θ and strength chosen"
        self.title = f"`time_varying`, {coupling}, {n:,} nodes, {n_windows} windows{chosen}"

    def prepare(self):
        rng, self.blocks = np.random.default_rng(2141), []
        places = rng.random((self.n, 2)) * self.n**0.5
        for _ in range(self.n_windows):
            places += 0.1 * rng.standard_normal(places.shape)
            graph = squareform(1.0 * (pdist(places) < 1.8))
            self.blocks.append(
                gc.simulate.smooth_signals(graph, 30, 0.1, kind="tikhonov", random_state=rng)
            )
        self.params = {"coupling": self.coupling}
        if self.target:
            self.params = self.problem().solve().params

    def problem(self):
        return gc.recipes.time_varying(self.blocks, **self.params)

    def cvxpy(self, backend):
        import cvxpy as cp

        z = self.params["theta"] * np.column_stack([pdist(X.T, "sqeuclidean") for X in self.blocks])
        w = cp.Variable(z.shape, nonneg=True)
        cost = (
            2 * cp.sum(cp.multiply(z, w))
            - cp.sum(cp.log(incidence(self.n) @ w))
            + cp.sum_squares(w)
        )
        changes = cp.diff(w, axis=1)
        penalty = cp.sum_squares(changes) if self.coupling == "squared" else cp.sum(cp.abs(changes))
        return cp.Problem(cp.Minimize(cost + 2 * self.params["strength"] * penalty)).solve(backend)


class Daitch(AgainstFormula):
    def __init__(self, n, dimension, kind="hard", target=None):
        self.shape, self.kind, self.target = (n, dimension), kind, target
        self.title = f"`daitch`, {kind}, {n:,} points in {dimension} dimensions"

    def prepare(self):
        self.points = np.random.default_rng(2142).standard_normal(self.shape)

    def problem(self):
        return gc.recipes.daitch(self.points, self.kind, nodes="rows")

    def cvxpy(self, backend):
        import cvxpy as cp

        n = len(self.points)
        B, w = incidence(n, -1.0), cp.Variable(n * (n - 1) // 2, nonneg=True)
        pulls, d = sparse.vstack([B * (B.T @ x) for x in self.points.T]), incidence(n) @ w
        bound = d >= 1 if self.kind == "hard" else cp.sum_squares(cp.pos(1 - d)) <= 0.1 * n
        return cp.Problem(cp.Minimize(cp.sum_squares(pulls @ w)), [bound]).solve(backend)


JOBS = [
    *(OverTime(100, 20, coupling, 30) for coupling in ("squared", "fused")),
    *(OverTime(1000, 50, coupling) for coupling in ("squared", "fused")),
    *(Daitch(200, 10, kind, 20) for kind in ("hard", "soft")),
    Daitch(200, 2, target=20),
    *(Daitch(10_000, 10, kind) for kind in ("hard", "soft")),
    *(Daitch(n, 2) for n in (2000, 10_000)),
]
