"""Wavelets on large graphs against PyGSP, and labels on MNIST. ``wide_signal`` has the rest."""

import logging
import os
import time
import tracemalloc

import numpy as np
from scipy import sparse

import graphcvx as gc

from . import points
from .harness import Job

SEED, N_SCALES, ORDER = 2091, 5, 30


def neighbours(n, dimension=2, seed=SEED):
    """Join uniform points to their 10 nearest, in no particular order."""
    from scipy.spatial import KDTree

    places = np.random.default_rng(seed).random((n, dimension))
    lengths, others = KDTree(places).query(places, range(2, 12), eps=dimension // 3, workers=-1)
    weights = np.exp(-((lengths / lengths.mean()) ** 2)).ravel()
    ends = np.arange(n, dtype=np.int32).repeat(10), others.ravel().astype(np.int32)
    arcs = sparse.csr_array((weights, ends), shape=(n, n))
    return arcs.maximum(arcs.T)


def pygsp_graph(W):
    from pygsp.graphs import Graph

    logging.disable(logging.WARNING)
    return Graph(W)


def pygsp_bank(W, kernels=None):
    from pygsp import filters

    graph = pygsp_graph(W)
    graph.estimate_lmax()
    return filters.Filter(graph, kernels) if kernels else filters.Abspline(graph, N_SCALES + 1)


def distance(found, expected):
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


class OnGraph(Job):
    peer_name = "PyGSP"

    def __init__(self, what, n=100_000, dimension=2, target=1, n_signals=1):
        self.title = f"Signals: {what}, {n:,} nodes in {dimension} dimensions"
        self.size, self.target, self.n_signals = (n, dimension), target, n_signals

    def prepare(self):
        self.W = neighbours(*self.size)
        self.x = np.random.default_rng(SEED).standard_normal((self.n_signals, self.size[0]))
        self.x = self.x.squeeze()

    def peers(self):
        return [self.peer]


class SetUp(OnGraph):
    def ours(self):
        return gc.signal.wavelets(self.W, N_SCALES, ORDER)

    def peer(self):
        return pygsp_bank(self.W)


class Analysis(OnGraph):
    """Both sides get the same kernels. The error is the distance from order 1,000."""

    def prepare(self):
        super().prepare()
        # PyGSP errs most at low frequencies, of which a graph in many dimensions has few. There
        # we need six more terms to be as accurate on white noise. In the plane it is nearly a tie.
        self.bank = gc.signal.wavelets(self.W, N_SCALES, ORDER + (6 if self.size[1] > 2 else 2))
        self.theirs = pygsp_bank(self.W, self.bank.kernels)
        self.columns = self.x.T.copy()

    def ours(self):
        return self.bank.analyze(self.x)

    def peer(self):
        return self.theirs.filter(self.columns, order=ORDER).T

    def error(self, c):
        first = np.atleast_2d(self.x)[0]
        exact = gc.signal.wavelets(self.W, N_SCALES, 1000).analyze(first)
        return distance(c if c.ndim == 2 else c[:, 0], exact)


class Adjoint(Analysis):
    def prepare(self):
        super().prepare()
        self.c = self.bank.analyze(self.x)
        self.columns = self.c.T.copy()

    def ours(self):
        return self.bank.adjoint(self.c)

    def peer(self):
        return self.theirs.filter(self.columns, order=ORDER)

    def error(self, x):
        return distance(x, gc.signal.wavelets(self.W, N_SCALES, 1000).adjoint(self.c))


class RoundTrip(Analysis):
    def ours(self):
        return self.bank.inverse(self.bank.analyze(self.x))

    def peer(self):
        return self.theirs.inverse().filter(super().peer().T, order=ORDER)

    def error(self, x):
        return distance(x, self.x)


class Growth(OnGraph):
    def ours(self):
        return self.whole(self.W)

    def peers(self):
        return []

    def whole(self, W):
        started = time.perf_counter()
        bank = gc.signal.wavelets(W, N_SCALES, ORDER)
        ready = time.perf_counter()
        bank.analyze(self.x[: W.shape[0]])
        return ready - started, time.perf_counter() - ready

    def remark(self, answer):
        costs = []
        for W in (self.W, neighbours(self.size[0] // 10)):
            tracemalloc.start()
            self.whole(W)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            costs.append([*np.median([self.whole(W) for _ in range(3)], axis=0), peak])
        set_up, analysis, memory = np.divide(*costs)
        return (
            f"over a tenth of the nodes: set-up {set_up:.1f} times, analysis {analysis:.1f}, "
            f"memory {memory:.1f} (target: at most 15)"
        )


class Propagation(Job):
    def __init__(self, method):
        self.title, self.method = f"Signals: {method} labels on MNIST (target: 3 s)", method

    def prepare(self):
        X, self.classes = points.real("mnist")
        self.graph = gc.recipes.neighbor_graph(X, search="approximate").solve()
        self.labels = np.r_[self.classes[:100], np.full(len(X) - 100, -1)]

    def ours(self):
        return gc.signal.propagate_labels(self.graph, self.labels, method=self.method)

    def remark(self, found):
        text = f"{np.mean(found != self.classes):.1%} wrong from 100 labels"
        if self.method == "spreading":
            return text
        found = gc.signal.propagate_labels(self.graph, self.labels, method=self.method, center=True)
        return f"{text}; {np.mean(found != self.classes):.1%} with `center=True`"


JOBS = [
    *(
        job
        for dimension in (2, 10)
        for job in (
            SetUp("wavelet set-up", dimension=dimension),
            Analysis("wavelet analysis of one", dimension=dimension, target=2.5),
            Analysis("wavelet analysis of 32", dimension=dimension, target=5, n_signals=32),
            Adjoint("wavelet adjoint", dimension=dimension, target=8),
        )
    ),
    RoundTrip("wavelet analysis and inverse", target=None),
    Growth("wavelet growth", 1_000_000),
    *(map(Propagation, ("harmonic", "soft", "spreading")) if "GRAPHCVX_DATA" in os.environ else ()),
]
