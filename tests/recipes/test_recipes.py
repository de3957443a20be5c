import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.recipes import l2_degree, log_degree

from ..plain import Graph, assert_same_graph, dense, solved, squared_distances

both_recipes = pytest.mark.parametrize("recipe", [log_degree, l2_degree])
both_routes = pytest.mark.parametrize("solver", ["dual_ascent", "cvxpy"])


@both_routes
def test_log_degree_is_its_matrix_formula(X, solver):
    g, Z = Graph(12), squared_distances(X)
    cost = cp.sum(cp.multiply(Z, g.W)) - 30 * cp.sum(cp.log(g.d)) + 25 * cp.sum_squares(g.W)
    expected = solved(cost, g.constraints)

    result = log_degree(X, alpha=30, beta=50).solve(solver)

    assert result.objective == pytest.approx(expected)
    assert_allclose(dense(result), g.W.value, atol=1e-4)


@both_routes
def test_l2_degree_is_its_matrix_formula(X, solver):
    g, Z = Graph(12), squared_distances(X)
    cost = cp.sum(cp.multiply(Z, g.W)) + 15 * cp.sum_squares(g.L)
    expected = solved(cost, [*g.constraints, cp.sum(g.W) == 12])

    result = l2_degree(X, alpha=15).solve(solver)

    assert result.objective == pytest.approx(expected)
    assert_allclose(dense(result), g.W.value, atol=1e-4)


def test_log_degree_meets_its_optimality_conditions():
    X = np.random.default_rng(1).standard_normal((5, 400))
    W, Z = dense(log_degree(X, alpha=2, beta=3).solve()), squared_distances(X)
    inverse = 1 / W.sum(axis=1)
    expected = np.maximum(0, inverse[:, None] + inverse - Z) / 3
    assert_allclose(W, expected - np.diag(np.diag(expected)), atol=1e-6)
    assert (W * Z).sum() + 3 * (W**2).sum() == pytest.approx(2 * 400)


def test_alpha_and_beta_only_rescale_theta(X):
    scaled = dense(log_degree(X, theta=1 / np.sqrt(40 * 90)).solve()) * np.sqrt(40 / 90)
    assert_allclose(dense(log_degree(X, alpha=40, beta=90).solve()), scaled, atol=1e-6)


def test_l2_degree_runs_from_the_closest_pair_to_the_complete_graph(X):
    Z = squared_distances(X) + 1e9 * np.eye(12)
    assert_allclose(dense(l2_degree(X, alpha=0).solve()), 6 * (Z.min() == Z), atol=1e-5)
    assert_allclose(dense(l2_degree(X, alpha=1e9).solve()), (1 - np.eye(12)) / 11, atol=1e-6)


@both_recipes
@pytest.mark.parametrize("k", [2, 3, 6, 20, 143])
def test_stations_get_k_neighbours(weather, recipe, k):
    result = recipe(weather.signals, k=k).solve()
    assert result.solver == "dual_ascent"
    assert result.adjacency.nnz / 144 == pytest.approx(k, rel=0.05)


@both_recipes
@pytest.mark.parametrize("seed", range(8))
def test_k_is_met_on_varied_data(recipe, seed):
    rng = np.random.default_rng(seed)
    n, m, k = rng.integers(40, 400), rng.choice([1, 2, 10, 300]), rng.integers(3, 25)
    X = rng.standard_normal((m, n)) + 4 * rng.integers(3, size=n)
    assert recipe(X, k=k).solve().adjacency.nnz / n == pytest.approx(k, rel=0.05)


@both_recipes
def test_k_is_chosen_on_the_problem_as_extended(weather, recipe):
    mask = gc.simulate.erdos_renyi(144, 0.15, random_state=0)
    problem = recipe(weather.signals, k=6).subject_to(
        gc.AllowedEdges(mask), gc.EdgeBounds(upper=0.3)
    )
    result = problem.solve()
    assert result.solver == "dual_ascent"
    assert result.adjacency.nnz / 144 == pytest.approx(6, rel=0.05)


def test_k_is_chosen_on_the_conic_route_too(X):
    result = log_degree(X, k=4).subject_to(gc.AlgebraicConnectivity(0.1)).solve()
    assert result.adjacency.nnz / 12 == pytest.approx(4, rel=0.05)
    assert np.linalg.eigvalsh(result.laplacian.toarray())[1] >= 0.1 - 1e-6


@both_recipes
@pytest.mark.parametrize("standardize", [False, True])
def test_params_reproduce_the_graph(weather, recipe, standardize):
    result = recipe(weather.signals, k=5, standardize=standardize).solve()
    assert_same_graph(recipe(weather.signals, **result.params).solve(), result)


@both_recipes
@pytest.mark.parametrize(("unit", "offset"), [(1e-25, 0), (1e-8, 0), (1e20, 0), (1, 1e6)])
def test_default_graph_ignores_unit_offset_and_node_order(weather, recipe, unit, offset):
    changed = recipe(weather.signals.iloc[:, ::-1] * unit + offset).solve().to_frame()
    expected = recipe(weather.signals).solve().to_frame()
    changed = changed.loc[expected.index, expected.columns]
    assert (changed != 0).equals(expected != 0)
    assert_allclose(changed, expected, atol=1e-5)


def test_standardize_removes_each_nodes_unit(X):
    rescaled = X * np.logspace(-3, 3, 12) + np.arange(12)
    assert_same_graph(*(log_degree(data, standardize=True).solve() for data in (X, rescaled)))


@pytest.mark.parametrize("m", [10, 40])  # by differences, and by a Gram matrix
def test_gaps_are_handled_pairwise(m):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((m, 12)) < 0.15, np.nan, rng.standard_normal((m, 12)))
    Z = m * np.nanmean((X[:, :, None] - X[:, None, :]) ** 2, axis=0)
    assert_same_graph(log_degree(X, k=4).solve(), log_degree(squared_distances=Z, k=4).solve())


def test_nodes_never_seen_together_are_never_joined(X):
    X[:, 1] = X[:, 0]
    X[:15, 0] = X[15:, 1] = np.nan
    W = dense(log_degree(X, k=11).solve())
    assert W[0, 1] == 0
    assert np.count_nonzero(W) >= 0.95 * 130


@pytest.mark.parametrize(("k", "degree"), [(1, 3.5), (2, 3.5), (4, 4), (63, 63)])
def test_a_grid_gets_a_valid_graph_of_about_the_nearest_degree(k, degree):
    result = log_degree(np.mgrid[:8, :8].reshape(2, -1), k=k).solve()
    assert np.isfinite(result.params["theta"])
    assert result.degrees.min() > 0
    assert result.adjacency.nnz / 64 == pytest.approx(degree, rel=0.02)  # the grid itself has 3.5


def test_an_unreachable_k_is_pointed_out(X):
    result = log_degree(X, k=6).subject_to(gc.AllowedEdges(gc.simulate.path(12))).solve()
    assert result.n_edges == 11
    assert "not k=6" in result.summary()


@both_recipes
def test_identical_nodes_give_the_complete_graph(recipe):
    assert recipe(np.ones((4, 7)), k=2).solve().n_edges == 21


@pytest.mark.parametrize("distance", [1e2, 1e4, 1e6, 1e9])
def test_a_far_outlier_keeps_an_edge_to_its_nearest_point(distance):
    X = np.random.default_rng(0).random((2, 200))
    X[:, 0] = distance, 0
    result = log_degree(X, k=8).solve("dual_ascent")
    assert dense(result)[0].argmax() == 1 + X[0, 1:].argmax()
    assert result.degrees[0] == pytest.approx(0.5 / result.params["theta"] / distance**2, rel=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 3, "alpha": 1}, "either k, or alpha and beta"),
        ({"theta": 1, "beta": 1}, "either theta"),
        ({"k": 12}, "at most 11"),
        ({"k": 0}, "k must be above 0"),
        ({"k": "3"}, "k must be a finite number"),
        ({"alpha": 0}, "alpha must be above 0"),
        ({"nodes": "cols"}, "'columns', 'rows'"),
    ],
)
def test_bad_settings_are_named(X, settings, message):
    with pytest.raises(gc.InputError, match=message):
        log_degree(X, **settings)


def share_among_nearest(result, coordinates, count):
    Z = squared_distances(coordinates.to_numpy().T)
    near = np.argsort(np.argsort(Z, axis=1), axis=1) <= count
    return dense(result)[near | near.T].sum() / dense(result).sum()


def test_station_edges_join_nearby_stations(weather):
    assert (
        share_among_nearest(log_degree(weather.signals, k=6).solve(), weather.coordinates, 10) > 0.9
    )


def test_molene_edges_join_nearby_stations(real_data):
    signals = pd.read_csv(real_data / "molene/temperature_with_gaps.csv", index_col=0)
    stations = pd.read_csv(real_data / "molene/stations_with_gaps.csv")
    result = log_degree(signals - signals.mean(), k=4).solve()
    assert share_among_nearest(result, stations[["longitude", "latitude"]], 10) > 0.7
