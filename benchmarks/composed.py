"""Problems with Custom code: against plain CVXPY, the built-in atoms, and the recipe alone."""

import warnings
from functools import partial

import cvxpy as cp
import numpy as np

import graphcvx as gc

from .composed_models import MODELS
from .harness import Job, Timed

BACKENDS = {
    "clarabel": {"solver": "CLARABEL"},
    "scs": {"solver": "SCS", "eps": 1e-6, "time_limit_secs": 15},
}


def sheet(n):
    """Return n points near a curved sheet of 4 dimensions in 32, one per column."""
    rng = np.random.default_rng(2131)
    waves = rng.random((n, 4)) @ rng.standard_normal((4, 32)) + rng.uniform(0, 6, 32)
    return (np.sin(waves) + 0.01 * rng.standard_normal((n, 32))).T


class AgainstPlainCvxpy(Job):
    """The error is the objective's relative distance from that of a solve to 1e-8."""

    peer_name, slack = "CVXPY", 1e-6

    def __init__(self, name, n=None):
        _, usual, self.target = MODELS[name]
        self.name, self.n, self.has_peer = name, n or usual, n is None
        self.title = f"Custom: {name}, {self.n:,} nodes"

    def prepare(self):
        self.problem, self.by_hand = MODELS[self.name][0](self.n)

    def warm_up(self, side):
        if self.has_peer and side == self.ours:
            side()
        else:
            MODELS[self.name][0](40)[0]().solve()

    def ours(self):
        with warnings.catch_warnings(action="ignore"):  # the remark says so
            result = self.problem().solve(time_limit=None if self.has_peer else 90)
        return result.objective if result.converged else np.nan

    def peers(self):
        has_cone = "lasso" in self.name  # Clarabel would need gigabytes for it
        backends = ["scs"] if has_cone else list(BACKENDS)
        return [partial(self.peer, backend) for backend in backends if self.has_peer]

    def peer(self, backend):
        try:
            return self.by_hand().solve(**BACKENDS[backend])
        except cp.SolverError:
            return Timed(np.inf, np.nan)

    def error(self, answer):
        return abs(answer / self.problem().solve(tol=1e-8).objective - 1) if self.has_peer else 0.0

    def remark(self, answer):
        return "stopped before it converged" * bool(np.isnan(answer))


class AgainstTheAtom(Job):
    peer_name, target = "`DegreeBounds`", 1 / 1.5

    def __init__(self, n):
        self.n, self.title = n, f"Custom: a cap on the degrees, {n:,} points"

    def prepare(self):
        self.X = sheet(self.n)
        free = gc.recipes.log_degree(self.X, k=10).solve()
        self.theta, self.cap = free.params["theta"], np.quantile(free.degrees, 0.7)

    def capped(self, atom):
        return gc.recipes.log_degree(self.X, theta=self.theta).subject_to(atom).solve()

    def ours(self):
        return self.capped(gc.Custom(lambda g: g.degrees <= self.cap))

    def peers(self):
        return [lambda: self.capped(gc.DegreeBounds(upper=self.cap))]


class AgainstTheRecipe(Job):
    """Each budget halves the weight between two neighbouring slices of the points."""

    peer_name, target = "the recipe alone", 1 / 5

    def __init__(self, what, n):
        self.what, self.n = what, n
        self.title = f"Custom: `log_degree` plus {what}, {n:,} points"

    def prepare(self):
        self.X = sheet(self.n)
        free = gc.recipes.log_degree(self.X, k=10).solve()
        slices = np.argsort(np.argsort(self.X[0])) * 6 // self.n
        sides = [(slices == k, slices == k + 1) for k in range(5)]
        self.theta = free.params["theta"]
        self.budgets = [(a, b, free.adjacency[a][:, b].sum() / 2) for a, b in sides]

    def recipe(self):
        return gc.recipes.log_degree(self.X, theta=self.theta)

    def within_budgets(self, g):
        return [cp.sum(g.adjacency[a][:, b]) <= most for a, b, most in self.budgets]

    def ours(self):
        if "budgets" in self.what:
            return self.recipe().subject_to(gc.Custom(self.within_budgets)).solve()
        return (self.recipe() + gc.Custom(lambda g: cp.sum(cp.huber(g.adjacency, 0.1)))).solve()

    def peers(self):
        return [lambda: self.recipe().solve()]

    def remark(self, answer):
        return "exact" if answer.exact else "NOT EXACT"


PUBLISHED = [name for name in MODELS if " plus " not in name]
JOBS = [
    *map(AgainstTheAtom, (100, 100_000)),
    *map(AgainstPlainCvxpy, MODELS),
    *(AgainstPlainCvxpy(name, 1000) for name in PUBLISHED),
    *(
        AgainstTheRecipe(what, n)
        for what in ("a Huber penalty", "five group budgets")
        for n in (20_000, 100_000)
    ),
]
