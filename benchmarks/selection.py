"""Paths against cold solves, and stability selection: its speed on two workers, and its errors."""

import joblib
import numpy as np

import graphcvx as gc

from .graphical import sparse_model
from .harness import Job

SEED = 2091
MODEL_SEEDS = range(8200, 8210)  # no setting of stability selection was chosen on these


def simulated(n, m, degree=4, seed=SEED):
    truth = gc.simulate.erdos_renyi(n, degree / (n - 1), random_state=seed)
    return truth, sparse_model(truth, m, seed)


class WarmPath(Job):
    """Default values. A path uses all cores, and a loop may not. The error is the worst gap."""

    peer_name, target, slack = "20 cold solves", 2, 1e-6

    def __init__(self, recipe, what, param="alpha"):
        self.recipe, self.what, self.param = recipe, what, param
        self.title = f"Path of 20 penalties, `{recipe}`, {what}"

    def prepare(self):
        if self.what == "144 stations":
            X = gc.datasets.us_temperatures().signals.to_numpy()
        else:
            X = simulated(int(self.what.split()[0].replace(",", "")), 1000)[1]
        self.X = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0)
        self.values = gc.select.path(self.recipe, self.X, self.param)[self.param].tolist()

    def ours(self):
        return gc.select.path(self.recipe, self.X, self.param, self.values).results

    def peers(self):
        recipe = getattr(gc.recipes, self.recipe)
        return [lambda: [recipe(self.X, **{self.param: v}).solve() for v in self.values]]

    def error(self, results):
        return max(result.gap for result in results)

    def remark(self, results):
        return f"{results[0].n_edges:,} to {results[-1].n_edges:,} edges"


class TwoWorkers(Job):
    """Both sides use a Dask cluster of single-threaded processes, started beforehand."""

    peer_name, target = "one worker", 1.7

    def __init__(self, recipe, n, **settings):
        self.recipe, self.n, self.settings = recipe, n, settings
        given = "penalty given" if settings else "defaults"
        self.title = f"100 resamples on two workers, `{recipe}`, {n} nodes, {given}"

    def prepare(self):
        self.X, self.client = simulated(self.n, 1000)[1], None

    def select(self, n_workers):
        from distributed import Client

        n_resamples = 100 if self.client else 4  # the first call warms up
        if self.client is None:
            self.client = Client(
                n_workers=n_workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
            )
        with joblib.parallel_config(backend="dask"):
            return gc.select.stability(
                self.recipe, self.X, n_resamples=n_resamples, **self.settings
            )

    def ours(self):
        return self.select(2)

    def peers(self):
        return [lambda: self.select(1)]

    def error(self, answer):
        self.client.shutdown()
        return 0.0

    def remark(self, answer):
        return f"{answer.graph.n_edges} stable edges"


class FalseEdges(Job):
    """Ten models of 100 nodes and 500 samples, at the default level of 10%."""

    def __init__(self, kind):
        self.kind, self.title = kind, f"Stability selection's false edges, {kind}"

    def prepare(self):
        make = {
            "chain": lambda seed: gc.simulate.path(100),
            "random graph": lambda seed: gc.simulate.erdos_renyi(100, 4 / 99, random_state=seed),
            "hubs": lambda seed: gc.simulate.barabasi_albert(100, random_state=seed),
        }[self.kind]
        truths = {seed: make(seed) for seed in MODEL_SEEDS}
        self.models = [(truth, sparse_model(truth, 500, seed)) for seed, truth in truths.items()]

    def warm_up(self, side):
        gc.recipes.graphical_lasso(self.models[0][1]).solve()

    def ours(self):
        return [gc.select.stability("graphical_lasso", X).graph for _, X in self.models]

    def remark(self, graphs):
        pairs = list(zip(graphs, (truth for truth, _ in self.models), strict=True))
        false = [1 - gc.metrics.precision(*pair) for pair in pairs]
        found = [gc.metrics.recall(*pair) for pair in pairs]
        return (
            f"{np.mean(false):.1%} false (at most {max(false):.1%}; 10% asked); "
            f"{np.mean(found):.0%} of true edges found (at least {min(found):.0%}; target 70%)"
        )


JOBS = [
    WarmPath("graphical_lasso", "144 stations"),
    WarmPath("graphical_lasso", "500 nodes"),
    WarmPath("neighborhood_lasso", "500 nodes"),
    WarmPath("log_degree", "1,000 nodes", "theta"),
    TwoWorkers("graphical_lasso", 500),
    TwoWorkers("graphical_lasso", 1000, alpha=0.1, standardize=True),
    TwoWorkers("graphical_lasso", 500, alpha=0.1, standardize=True),
    *map(FalseEdges, ["chain", "random graph", "hubs"]),
]
