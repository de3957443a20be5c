"""Large graphs, against the time that faiss takes just to find approximate neighbours."""

import os

import numpy as np
from scipy import sparse

import graphcvx as gc
from graphcvx.algebra.pairdata import SparsePairs
from graphcvx.algebra.support import Support
from graphcvx.extend import Objective, Separable, Term

from . import points
from .harness import Job
from .primal_dual import primal_dual

SEED = 2091


def learn(recipe, X, **settings):
    if recipe == "log_degree":
        return gc.recipes.log_degree(X, nodes="rows", **{"k": 10, **settings}).solve()
    return gc.recipes.neighbor_graph(X, **settings).solve()


def hnsw(X):
    import faiss

    X = np.asarray(X, np.float32)
    index = faiss.IndexHNSWFlat(X.shape[1], 16)
    index.hnsw.efConstruction, index.hnsw.efSearch = 40, 48
    index.add(X)
    return index.search(X, 30)


def weight_found(X, result, count=200):
    """Compare some nodes' weight with what the pairs left out would add, by brute force."""
    sample = np.random.default_rng(0).choice(len(X), count, replace=False)
    prices, queries, missed = 1 / result.degrees, X[sample].astype(float), 0.0
    for block in np.array_split(np.arange(len(X)), 1 + len(X) // 10_000):
        others = X[block].astype(float)
        Z = (queries**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * queries @ others.T
        wanted = (prices[sample, None] + prices[block]) / 2 - result.params["theta"] * Z
        left_out = (result.adjacency[sample][:, block].toarray() == 0) & (sample[:, None] != block)
        missed += np.maximum(wanted[left_out], 0).sum()
    return 1 / (1 + missed / result.degrees[sample].sum())


class Points(Job):
    """One recipe on one input. With a ``target``, HNSW is timed beside it."""

    peer_name = "HNSW"

    def __init__(self, recipe, what, make, shape, target=None, with_peer=True, search="auto"):
        self.recipe, self.make, self.shape, self.search = recipe, make, shape, search
        self.target, self.with_peer, self.peer_key = target, with_peer, (what, shape)
        self.title = f"`{recipe}`, {what}, {shape[0]:,} \N{MULTIPLICATION SIGN} {shape[1]:,}"

    def prepare(self):
        self.X = self.make(*self.shape, rng=np.random.default_rng(SEED))

    def warm_up(self, side):
        whole, self.X = self.X, self.X[:: max(1, len(self.X) // 5000)].copy()
        side()
        self.X = whole

    def ours(self):
        return learn(self.recipe, self.X, search=self.search)

    def peers(self):
        return [lambda: hnsw(self.X)] if self.with_peer else []

    def remark(self, result):
        text = f"{'exact' if result.exact else 'approximate'}, {result.solver}"
        if self.recipe == "log_degree" and self.with_peer:
            text += f"; holds {weight_found(self.X, result):.2%} of a sample's weight"
        return text


def mnist(n, m, rng):
    return points.real("mnist")[0]


def sheet(n, m, rng):
    return points.manifold(n, m, 8 if m < 100 else 20, rng)


class KnownDistances(Objective):
    def __init__(self, pairs, z):
        self._pairs, self._z = pairs, z

    def allowed_pairs(self, nodes):
        return self._pairs

    def terms(self, graph):
        return [Term(Separable(linear=SparsePairs(self._pairs, self._z)), graph.edges)]


class OnMask(Job):
    """The error is the distance from a solve to 1e-10, relative to its norm."""

    title, peer_name, target = "The solve alone on MNIST's 30-NN mask", "primal-dual", 100

    def prepare(self):
        X = mnist(0, 0, None)
        kernel = gc.recipes.rbf_graph(X, 30, sigma=1e3, nodes="rows").solve().adjacency
        upper = sparse.triu(kernel, 1, format="csr").tocoo()
        self.pairs = Support.of(len(X), upper.row, upper.col)
        self.z = -2e6 * np.log(upper.data) * learn("log_degree", X).params["theta"]
        self.best = self.solve(1e-10)

    def warm_up(self, side):
        pass

    def solve(self, tol):
        cost = 2 * KnownDistances(self.pairs, self.z) + gc.LogDegree() + gc.SquaredFrobenius() / 2
        return gc.Problem(cost, nodes=self.pairs.n).solve(tol=tol)

    def ours(self):
        return self.solve(1e-3)  # its weights are far closer than its gap

    def peers(self):
        def baseline():
            best = self.best.adjacency[self.pairs.pairs]
            limit = 1e-4 * np.linalg.norm(best)
            problem = (self.pairs.n, *self.pairs.pairs, self.z)
            return primal_dual(*problem, lambda w: np.linalg.norm(w - best) <= limit)

        return [baseline]

    def error(self, answer):
        best = self.best.adjacency[self.pairs.pairs]
        w = answer.adjacency[self.pairs.pairs] if isinstance(answer, gc.Result) else answer
        return np.linalg.norm(w - best) / np.linalg.norm(best)


class Propagation(Job):
    title = "`propagate_labels` on MNIST's `neighbor_graph`, 10 labels per class"

    def prepare(self):
        self.X, self.classes = points.real("mnist")
        self.graph = learn("neighbor_graph", self.X)

    def ours(self):
        return self.errors(self.graph, [SEED])

    def errors(self, graph, seeds):
        rates = []
        for rng in map(np.random.default_rng, seeds):
            labels = np.full(self.classes.size, -1)
            for digit in range(10):
                labels[rng.choice(np.flatnonzero(self.classes == digit), 10, replace=False)] = digit
            wrong = gc.signal.propagate_labels(graph, labels) != self.classes
            rates.append(wrong[labels < 0].mean())
        return np.mean(rates)

    def remark(self, answer):
        rival = gc.recipes.rbf_graph(self.X, 7, local_scaling=True, nodes="rows").solve()
        graphs = learn("neighbor_graph", self.X, k=2 * rival.n_edges / len(self.X)), rival
        ours, theirs = (self.errors(graph, range(10)) for graph in graphs)
        degrees = [2 * graph.n_edges / len(self.X) for graph in graphs]
        return (
            f"{ours:.1%} wrong over 10 draws, against {theirs:.1%} on self-tuning k-NN: "
            f"{1 - ours / theirs:.0%} fewer (mean degrees {degrees[0]:.1f} and {degrees[1]:.1f})"
        )


class Coil(Job):
    def __init__(self, recipe):
        self.recipe, self.title = recipe, f"`{recipe}`, COIL-20, each k from 2 to 30"

    def prepare(self):
        self.X = points.real("coil20")[0]

    def ours(self):
        return [learn(self.recipe, self.X, k=k).adjacency.nnz / 1440 / k for k in range(2, 31)]

    def remark(self, ratios):
        return f"mean degree at most {np.abs(np.array(ratios) - 1).max():.1%} from k"


BOTH = ("log_degree", "neighbor_graph")
REAL_JOBS = [
    *(Points(recipe, "MNIST", mnist, (60_000, 784), 1, search="exact") for recipe in BOTH),
    OnMask(),
    Propagation(),
    *map(Coil, BOTH),
]
JOBS = [
    *(REAL_JOBS if "GRAPHCVX_DATA" in os.environ else []),
    *(Points(recipe, "a sheet of dimension 8", sheet, (10**6, 32), 1) for recipe in BOTH),
    *(Points(recipe, "word-like", points.embeddings, (100_000, 300)) for recipe in BOTH),
    *(Points(recipe, "unequal clusters", points.clusters, (200_000, 100)) for recipe in BOTH),
    Points("log_degree", "a sheet of dimension 20", sheet, (260_000, 2000)),
    Points("log_degree", "uneven", points.uneven, (5000, 2), with_peer=False),
    *(
        Points("log_degree", make.__name__, make, (n, m), with_peer=False)
        for make in (points.even, points.uneven)
        for m in (2, 3)
        for n in (10**5, 10**6)
    ),
]
