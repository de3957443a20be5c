"""The regression solver's short cuts for many nodes, against plain formulas."""

import time

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.algebra.losses import LogisticLoss, SquaredLoss
from graphcvx.data import series
from graphcvx.solvers.regression.fits import fit_nodes
from graphcvx.solvers.regression.least_squares import least_squares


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


@pytest.mark.parametrize(("m", "n", "alpha"), [(5, 250, 1e-4), (3, 100, 1e-5), (40, 120, 1e-3)])
def test_a_light_lasso_on_few_samples_meets_the_kkt_conditions(m, n, alpha):
    X = np.random.default_rng(0).standard_normal((m, n))
    B = gc.recipes.neighborhood_lasso(X, alpha).solve("regression").variables["coefficients"]
    X -= X.mean(axis=0)
    pulls = (X.T @ (X - X @ B) / m / alpha) * (1 - np.eye(n))
    assert np.abs(pulls).max() < 1.001
    assert np.abs(pulls - np.sign(B))[B != 0].max() < 0.001
    assert np.count_nonzero(B, axis=0).max() < m


def chain_of_spins(m, n, seed):
    flips = np.where(np.random.default_rng(seed).random((m, n)) < 0.25, -1.0, 1.0)
    flips[:, 0] = np.random.default_rng(seed + 100).choice([-1, 1], m)
    return flips.cumprod(axis=1)


def test_each_column_of_ising_has_its_own_coding():
    spins = chain_of_spins(300, 5, 0)
    coded = (spins > 0) * np.array([1, 1, 5, 1, 2]) + np.array([0, 1, -9, 0, 3])
    first, second = (gc.recipes.ising(X).solve().adjacency for X in (spins, coded))
    assert first.nnz
    assert abs(first - second).max() == 0


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_ising_finds_a_chain_through_gaps(share):
    spins = chain_of_spins(1000, 12, 1)
    spins[np.random.default_rng(2).random(spins.shape) < share] = np.nan
    result = gc.recipes.ising(spins).solve()
    assert gc.metrics.f_score(result, gc.simulate.path(12)) > 0.9
    assert ("left out" if share < 0.1 else "filled") in result.summary()


def test_with_many_gaps_ising_regresses_each_node_where_it_is_seen():
    spins = chain_of_spins(120, 5, 3)
    spins[np.random.default_rng(4).random(spins.shape) < 0.3] = np.nan
    filled = np.where(np.isnan(spins), np.nanmean(spins, 0), spins)
    B, total = cp.Variable((5, 5)), 0
    A = cp.multiply(1 - np.eye(5), B)
    for j, seen in enumerate(np.isfinite(spins.T)):
        sums = filled[seen] @ A[:, j] + B[j, j]
        total += cp.sum(cp.logistic(cp.multiply(-2 * spins[seen, j], sums))) / 120
    least = cp.Problem(cp.Minimize(total + 0.03 * cp.sum(cp.abs(A)))).solve(cp.CLARABEL)
    problem = gc.recipes.ising(spins, 0.03)
    coupled = gc.JointProblem([problem, problem], 0.1 * gc.FusedCoupling()).solve()
    assert np.abs(coupled.graphs[0].variables["coefficients"] - A.value).max() < 1e-3
    for result in map(problem.solve, ("regression", "cvxpy")):
        assert np.abs(result.variables["coefficients"] - A.value).max() < 1e-3
        assert result.objective == pytest.approx(least, rel=1e-5)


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


def test_a_warm_start_on_a_feature_that_is_now_constant_needs_no_other_solver():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 6)).cumsum(1) > 0) * 1.0
    X[:, 5], X[[3, 10], 5] = 0, 1  # constant in every batch but the first
    inputs = X + rng.normal(size=X.shape)
    result = gc.recipes.switched_sem(X, inputs, alpha=1e-4, batch_size=50, standardize=True).solve()
    assert result.solver == "regression" and result.converged
