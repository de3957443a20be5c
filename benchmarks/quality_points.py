"""Quality on real points with classes, beside k-NN, UMAP's graph and Poisson learning.

    GRAPHCVX_DATA=FOLDER python -m benchmarks.quality_points [SET ...]

prints Markdown tables. The peers are in requirements.txt.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

import graphcvx as gc

from .points import real

SETS = ("pbmc", "worm", "banking", "cora", "agnews", "digits", "coil20", "mnist")
SEED, DRAWS, UMAP_NEIGHBOURS = 4177, 20, 15
OURS, PLAIN = "`neighbor_graph`", "`connect=0`"


def load(name):
    """Return a set's points, its classes from 0, and its metric."""
    folder, metric = Path(os.environ["GRAPHCVX_DATA"]) / "points", "euclidean"
    if name == "digits":
        X, y = load_digits(return_X_y=True)
    elif name in ("coil20", "mnist"):
        X, y = (part[:10_000] for part in real(name))
    elif "X" in (archive := np.load(folder / f"{name}.npz")):
        X, y = archive["X"], archive["y"]
    else:
        X, y, metric = sparse.load_npz(folder / f"{name}_sparse.npz"), archive["y"], "cosine"
    return X.astype(float), np.unique(y, return_inverse=True)[1], metric


def learned(X, k=10, **settings):
    return gc.recipes.neighbor_graph(X, k, **settings).solve().adjacency


def knn(X, k=10, metric="euclidean"):
    arcs = kneighbors_graph(X, k, metric=metric)
    return sparse.csr_array(arcs + arcs.T) / 2


def fuzzy(X, metric="euclidean"):
    """UMAP's graph at its defaults, from exact neighbours."""
    from umap.umap_ import fuzzy_simplicial_set

    search = NearestNeighbors(n_neighbors=UMAP_NEIGHBOURS, metric=metric).fit(X)
    distances, others = search.kneighbors(X)
    given = {"knn_indices": others, "knn_dists": distances.astype(np.float32)}
    W = fuzzy_simplicial_set(X, UMAP_NEIGHBOURS, np.random.RandomState(SEED), metric, **given)[0]
    return sparse.csr_array(W, dtype=float)


def leiden_ari(W, y):
    import igraph
    import leidenalg

    edges = sparse.triu(W, format="coo")
    graph = igraph.Graph(len(y), np.c_[edges.row, edges.col].tolist())
    find = partial(leidenalg.find_partition, graph, leidenalg.ModularityVertexPartition)
    found = (find(weights=edges.data.tolist(), seed=SEED + run) for run in range(10))
    return 100 * np.mean([adjusted_rand_score(y, parts.membership) for parts in found])


def spectral_ari(W, y):
    method = SpectralClustering(
        y.max() + 1, affinity="precomputed", eigen_solver="lobpcg", random_state=SEED
    )
    return 100 * adjusted_rand_score(y, method.fit_predict(W))


def poisson(W, labels):
    import graphlearning

    # Its default, conjugate gradients, does not converge on a graph of several components.
    solver = "conjugate_gradient" if connected_components(W)[0] == 1 else "gradient_descent"
    known = np.flatnonzero(labels >= 0)
    model = graphlearning.ssl.poisson(sparse.csr_matrix(W), solver=solver)
    return model.fit_predict(known, labels[known])


def accuracy(method, W, y, amount):
    """The percentage right, from so many labels a class, or one each and this share of all."""
    rates = []
    for draw in range(DRAWS if amount >= 1 else 5):
        rng, labels = np.random.default_rng(SEED + draw), np.full(y.size, -1)
        for name in range(y.max() + 1):
            members = rng.permutation(np.flatnonzero(y == name))
            labels[members[: min(max(int(amount), 1), members.size // 2)]] = name
        if amount < 1:
            labels = np.where(rng.random(y.size) < amount, y, labels)
        rates.append(np.mean((method(W, labels) == y)[labels < 0]))
    return 100 * np.mean(rates)


def measure(name):
    """Yield the table, the row and the value of each figure for one set."""
    X, y, metric = load(name)
    ours, propagate = learned(X, metric=metric), gc.signal.propagate_labels
    plain = learned(X, metric=metric, connect=0)
    for row, W in {OURS: ours, PLAIN: plain, "k-NN": knn(X, metric=metric)}.items():
        yield "Components at k = 10", row, connected_components(W)[0]

    umap = fuzzy(X, metric)
    degree = umap.nnz / len(y)
    graphs = {
        OURS: learned(X, degree, metric=metric),
        PLAIN: learned(X, degree, metric=metric, connect=0),
        "k-NN": knn(X, UMAP_NEIGHBOURS - 1, metric),
        "UMAP": umap,
    }
    for row, W in graphs.items():
        yield "Leiden ARI (%), at UMAP's mean degree", row, leiden_ari(W, y)
        yield "Spectral clustering ARI (%), at UMAP's mean degree", row, spectral_ari(W, y)
        for count in (1, 5):
            table = f"Right (%) from {count} a class, at UMAP's mean degree"
            yield table, row, accuracy(propagate, W, y, count)
            if row in (OURS, "UMAP"):
                yield table, f"{row}, Poisson learning", accuracy(poisson, W, y, count)

    methods = {
        "`propagate_labels`": propagate,
        '`method="harmonic"`': partial(propagate, method="harmonic"),
        "Poisson learning": poisson,
    }
    for amount, text in {1: "1 a class", 20: "20 a class", 0.1: "10% of the points"}.items():
        for row, method in methods.items():
            table = f"Right (%) on `neighbor_graph` at k = 10, from {text}"
            yield table, row, accuracy(method, ours, y, amount)


def with_near_copies(size, seed):
    """Four normal clusters of 1,000 points in 200 dimensions, with three groups of near copies."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=1000)
    X = rng.standard_normal((1000, 200)) + 4.2 * np.eye(200)[y]
    for first in range(0, 3 * size, size):
        X[first : first + size] = X[first] + 0.05 * rng.standard_normal((size, 200))
        y[first : first + size] = y[first]
    return X, y


def near_copies(size):
    samples = [with_near_copies(size, SEED + draw) for draw in range(5)]
    builders = {
        f"{OURS}, k = 10": learned,
        f"{PLAIN}, k = 10": partial(learned, connect=0),
        "k-NN, k = 10": knn,
        f"{OURS}, k = 23": partial(learned, k=23),
        "UMAP": fuzzy,
    }
    for row, build in builders.items():
        value = np.mean([spectral_ari(build(X), y) for X, y in samples])
        yield "Spectral clustering ARI (%), by the size of three groups of near copies", row, value


def print_tables(columns, figures, with_mean):
    tables = {}
    for column in columns:
        for table, row, value in figures(column):
            tables.setdefault(table, {}).setdefault(row, []).append(value)
    for table, rows in tables.items():
        heads = [*map(str, columns), *["Mean"] * with_mean]
        print(f"**{table}**\n\n| | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
        for row, values in rows.items():
            values = [*values, *[np.mean(values)] * with_mean]
            cells = (f"{v:.1f}" if isinstance(v, float) else str(v) for v in values)
            print(f"| {row} | {' | '.join(cells)} |")
        print()


if __name__ == "__main__":
    if "GRAPHCVX_DATA" not in os.environ:
        print("Skipped: GRAPHCVX_DATA does not name the folder of real data.")
        sys.exit()
    warnings.filterwarnings("ignore", module="sklearn")  # of graphs with several components
    print_tables(sys.argv[1:] or SETS, measure, with_mean=True)
    print_tables((1, 2, 3, 5, 8), near_copies, with_mean=False)
