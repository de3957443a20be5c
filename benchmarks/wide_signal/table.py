"""The inputs, and the table of cases: each takes an ``Input`` and returns a ``Match``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import cg, eigsh, splu

from graphcvx import signal as sg

from ..filtering import distance, neighbours, pygsp_bank, pygsp_graph

SEED, SPARSE, DENSE = 2089, (30, 2000, 20_000), (30, 200, 600)
CASES = {}


@dataclass
class Match:
    """Without ``error``, the two answers must be within ``slack`` of each other."""

    ours: Callable
    peers: dict[str, Callable]
    error: Callable | None = None
    slack: float = 1e-8

    def is_as_accurate(self, ours, theirs):
        if self.error is None:
            return distance(ours, theirs) <= self.slack
        return self.error(ours) <= self.error(theirs) + self.slack


class Input:
    def __init__(self, n, dimension):
        self.n, self.W = n, neighbours(n, dimension, SEED)
        self.L, self.rng = laplacian(self.W).tocsr(), np.random.default_rng(SEED)
        self.x, self.other = self.rng.standard_normal((2, n))
        self.top = eigsh(self.L, 1, tol=1e-6)[0][0]
        # Order 30 follows these closely, so that both sides must give the same numbers.
        hats = [lambda v, t=t: sg.mexican_hat(t * v / self.top) for t in (16, 8, 4, 2, 1)]
        self.kernels = [sg.heat(8 / self.top), *hats]
        self.is_factorable = dimension == 2 or n < 100
        walk = sparse.diags_array(1 / self.L.diagonal()) @ self.W
        self.smooth = self.rng.standard_normal((n, 4))
        for _ in range(12):
            self.smooth = (self.smooth + walk @ self.smooth) / 2
        self.smooth /= self.smooth.std()
        self.classes = self.smooth.argmax(axis=1)
        self.is_known = np.arange(n) < max(n // 100, 10)
        self.classes[:4] = range(4)
        self.labels = np.where(self.is_known, self.classes, -1)

    @staticmethod
    @cache
    def of(n, dimension):
        return Input(n, dimension)

    @cached_property
    def banks(self):
        return sg.filter_bank(self.W, self.kernels, 30), pygsp_bank(self.W, self.kernels)

    @cached_property
    def bases(self):
        """Ours, and a PyGSP graph whose modes have the same signs."""
        basis, graph = sg.fourier(self.W), pygsp_graph(self.W)
        graph.compute_fourier_basis()
        graph.U[:] *= np.sign(np.einsum("ki,ik->k", basis.modes, graph.U))
        return basis, graph

    def solvers(self, system, then=lambda solution: solution):
        """Return SciPy's ways to solve ``system()``, which gives a matrix and a table."""

        def iterate(is_scaled):
            A, B = system()
            M = sparse.diags_array(1 / A.diagonal()) if is_scaled else None
            return then(np.column_stack([cg(A, b, rtol=1e-10, M=M)[0] for b in B.T]))

        def factor():
            A, B = system()
            return then(splu(A.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True}).solve(B))

        ways = {"SciPy cg": partial(iterate, False), "SciPy Jacobi cg": partial(iterate, True)}
        return ways | ({"SciPy splu": factor} if self.is_factorable else {})


def case(title, sizes=SPARSE):
    return lambda function: CASES.setdefault(title, (function, sizes))[0]
