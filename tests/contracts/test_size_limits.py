"""Past a size limit, the refusal comes before the memory is taken. Each probe runs under a cap."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import graphcvx as gc
from graphcvx import cli, extend

from ..any_recipe import RECIPES, build, taking

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
N, CAP, MOST_TAKEN = 40_000, 4 * 2**30, 200e6
# These grow with the edges, so their limit is on the density that is asked for.
SPARSE = {name: {"k": N // 2} for name in taking("k") if name != "product_graph"}
SPARSE["edge_selection"] = {"n_edges": N**2 // 4}


def _recipe(name):
    X = np.random.default_rng(0).standard_normal((6, N))
    X = np.r_[X, -X]  # no column has a single sign
    build(name, np.sign(X) if name == "ising" else X, **SPARSE.get(name, {})).solve()


def _plane():
    return np.random.default_rng(0).standard_normal((2, N))


def _smooth():
    return gc.recipes.log_degree(np.arange(N)[None] ** 0.5, theta=1e4)


def _on_a_path(atom):
    return _smooth().subject_to(gc.AllowedEdges(gc.simulate.path(N)), atom).solve()


class _Spread(extend.Function, extend.Objective):
    """The largest eigenvalue of the Laplacian."""

    has_prox, prox = False, None

    def value(self, x):
        return np.linalg.eigvalsh(x)[-1]

    def to_cvxpy(self, x):
        return cp.lambda_max(x)

    def terms(self, graph):
        return [extend.Term(self, graph.laplacian)]


def _custom_product():
    X = np.random.default_rng(0).standard_normal((300, 300))
    fit = gc.Custom(lambda g: cp.sum_squares(X @ g.precision))
    gc.Problem(fit, [gc.PrecisionSet()], nodes=300).solve("cvxpy")


OTHERS = {
    "custom product": _custom_product,
    "a function's cone": lambda: (gc.recipes.log_degree(np.eye(200), theta=1) + _Spread()).solve(
        "clarabel"
    ),
    "conic route": lambda: (_smooth() + gc.Entropy()).solve("cvxpy"),
    "to_cvxpy": lambda: _smooth().to_cvxpy(),
    "entropy": lambda: (_smooth() + gc.Entropy()).solve(),
    "connectivity": lambda: _on_a_path(gc.AlgebraicConnectivity(1e-9)),
    "custom matrix": lambda: _on_a_path(
        gc.Custom(lambda g: cp.geo_mean(g.adjacency[0, 1:3] + 1) >= 1)
    ),
    "clarabel": lambda: gc.recipes.graphical_lasso(covariance=np.eye(200), alpha=0.1).solve(
        "clarabel"
    ),
    "dense optimum": lambda: gc.recipes.log_degree(_plane(), theta=1e-9).solve(),
    "dense kernel": lambda: gc.recipes.rbf_graph(_plane(), threshold=1e-9, sigma=100).solve(),
    "dense frame": lambda: _on_a_path(gc.AdjacencySet()).to_frame(),
    "sparse covariance": lambda: gc.GaussianLikelihood(covariance=sparse.eye_array(N)),
    "standardized sparse data": lambda: gc.recipes.log_degree(
        sparse.eye_array(N), standardize=True
    ),
    "random graph": lambda: gc.simulate.erdos_renyi(N, 0.5),
    "random signals": lambda: gc.simulate.gmrf_signals(gc.simulate.path(N), 10),
}


def _impose_the_cap():
    import resource

    _on_a_path(gc.AdjacencySet())  # loads the kernels
    gc.recipes.log_degree(np.eye(3)).solve("cvxpy")
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


def _bytes_taken_before_the_refusal(name):
    import tracemalloc

    tracemalloc.start()
    try:
        OTHERS[name]() if name in OTHERS else _recipe(name)
    except gc.TooLargeError:
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return np.inf


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _impose_the_cap) as pool:
        yield pool


# daitch has no setting that makes its graph dense.
@pytest.mark.parametrize("name", [*(name for name in RECIPES if name != "daitch"), *OTHERS])
def test_too_large_a_problem_is_refused_before_it_is_allocated(capped, name):
    assert capped.submit(_bytes_taken_before_the_refusal, name).result() < MOST_TAKEN


def test_the_command_line_refuses_a_file_too_large_to_read(tmp_path, capsys):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**40)  # a hole, which takes no room on the disk
    assert cli.main(["run", "log_degree", str(path)]) == 1
    assert "huge.csv needs about" in capsys.readouterr().err


def test_an_objective_has_a_value_at_a_large_sparse_graph():
    X = np.arange(N)[None] * 2.0
    assert gc.Smoothness(X).value(gc.simulate.path(N)) == 4 * (N - 1)
