"""The regression solver's short cuts for many nodes, against plain formulas."""

import time

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.algebra.losses import LogisticLoss, SquaredLoss
from graphcvx.data import series
from graphcvx.solvers.regression.direct import least_squares
from graphcvx.solvers.regression.fits import fit_nodes


@pytest.mark.parametrize("copy", [None, 10, 55])
def test_least_squares_on_nearly_the_same_features_is_that_of_each_alone(copy):
    rng = np.random.default_rng(0)
    A, Y = rng.standard_normal((200, 56)) * np.logspace(-3, 3, 56), rng.standard_normal((200, 6))
    if copy:
        A[:, copy] = 3 * A[:, 20]
    used = np.hstack([~np.eye(6, 50, dtype=bool), np.eye(6, dtype=bool)])
    fits = least_squares(A.T @ A, Y.T @ A, used)
    for y, own, beta in zip(Y.T, used, fits, strict=True):
        if beta is None:
            assert copy
            assert own[copy]
        else:
            assert not beta[~own].any()
            assert_allclose(A @ beta, A[:, own] @ np.linalg.lstsq(A[:, own], y)[0], atol=1e-8)


def test_the_closed_form_is_exact_on_many_nodes():
    truth = gc.simulate.random_digraph(60, 0.05, random_state=0)
    X, U = gc.simulate.sem_signals(truth, 200, random_state=0)
    found = gc.recipes.sem(X, U, method="closed_form").solve()
    assert found.n_edges == truth.nnz
    assert_allclose(found.adjacency.toarray(), truth.toarray(), atol=1e-9)


def test_the_losses_of_sparse_coefficients_are_those_of_their_formulas():
    rng = np.random.default_rng(0)
    X = np.sign(rng.standard_normal((400, 150)))
    B = rng.standard_normal((150, 150)) * (rng.random((150, 150)) < 0.02)
    assert SquaredLoss(X.T @ X / 400).value(B) == pytest.approx(np.sum((X - X @ B) ** 2) / 800)
    loss = LogisticLoss(np.vstack([X, X[:50]]))
    assert loss.value(B) == pytest.approx(loss.to_cvxpy(cp.Constant(B)).value)


def test_moments_in_tiles_are_those_of_the_whole(monkeypatch):
    monkeypatch.setattr(series, "_TILE_WORK", 1e3)
    values = np.random.default_rng(0).standard_normal((300, 20))
    assert_allclose(series.Moments.of(values).covariance, np.cov(values, bias=True), atol=1e-12)


def test_the_time_limit_holds_where_cpu_clocks_are_too_coarse_to_time_a_node(monkeypatch):
    for clock in ("thread_time", "process_time"):
        monkeypatch.setattr(f"time.{clock}", lambda: 0.0)
    sizes = []

    def counted(data, job):
        sizes.append(job.nodes.stop - job.nodes.start)
        time.sleep(0.001)
        return fit_nodes(data, job)

    monkeypatch.setattr("graphcvx.solvers.regression.solver.fit_nodes", counted)
    gc.recipes.neighborhood_lasso(np.random.default_rng(0).normal(size=(50, 80)), 0.2).solve()
    assert sum(sizes) == 80 and max(sizes) <= 10  # the limit is checked between blocks
