"""With data alone: no edges where there are none, and the true ones on the tables people have."""

from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from benchmarks.tables import (
    DISTORTIONS,
    behind,
    league,
    remembered,
    rolled,
    strong_pairs,
    unrelated,
)
from graphcvx import recipes
from graphcvx.metrics import f_score

from ..plain import dense, solved
from ..recipe_data import example

LASSOS = ["graphical_lasso", "m_matrix", "neighborhood_lasso", "latent_graphical_lasso"]
MAY_BE_EMPTY = {
    **{name: getattr(recipes, name) for name in [*LASSOS, "covariance_selection", "correlation"]},
    "lake_tenenbaum": recipes.lake_tenenbaum,
    "diagonally_dominant": partial(recipes.laplacian_mle, kind="diagonally_dominant"),
}
NEED_COMPLETE_ROWS = {
    "partial_correlation": recipes.partial_correlation,
    "ising": lambda X: recipes.ising(np.median(X, axis=0) < X),
}
DIRECTED = {
    "causal_graph_process": recipes.causal_graph_process,
    "sem": lambda X: recipes.sem(X[:, ::2], X[:, 1::2]),
    "kernel_sem": lambda X: recipes.kernel_sem(X[:, :20], lags=1),
}


def share_of_pairs(result):
    n = len(result.nodes)
    return result.without_loops().adjacency.nnz / n / (n - 1)


@pytest.mark.parametrize("kind", DISTORTIONS)
def test_unrelated_columns_get_next_to_no_edge(kind):
    X = unrelated(kind, 11)
    for name, recipe in (MAY_BE_EMPTY | ({} if "gaps" in kind else NEED_COMPLETE_ROWS)).items():
        assert share_of_pairs(recipe(X).solve()) <= 0.01, name


@pytest.mark.parametrize("name", DIRECTED)
@pytest.mark.parametrize(
    "kind",
    [
        "none",
        "AR(1) at 0.8",
        "random walks",
        "seasons",
        "slow waves",
        "stacked twice",
        "t rows, 3 degrees",
        "spells of volatility",
        "one row times 30",
        "exp(1.5 x)",
        "rare events",
    ],
)
def test_unrelated_columns_get_next_to_no_arc(name, kind):
    assert share_of_pairs(DIRECTED[name](unrelated(kind, 11)).solve()) <= 0.01


@pytest.mark.parametrize("name", [*LASSOS, "partial_correlation", "causal_graph_process"])
def test_columns_that_are_seldom_seen_get_no_edge(name):
    X = np.random.default_rng(0).normal(size=(500, 10))
    X[25:, :2] = np.nan
    assert share_of_pairs(getattr(recipes, name)(X).solve()) == 0


@pytest.mark.parametrize("name", LASSOS)
@pytest.mark.parametrize(
    "kind",
    ["AR(1) at 0.8", "random walks", "exp(1.5 x)", "t rows, 3 degrees", "five rows times 30"],
)
def test_a_graph_is_found_behind_memory_skew_and_wild_rows(name, kind):
    X, graph = behind(kind, 12)
    assert f_score(getattr(recipes, name)(X).solve(), graph) >= 0.9


@pytest.mark.parametrize("inputs", ["AR(1) at 0.8", "random walks", "exp(1.5 x)"])
def test_memory_and_skew_of_the_inputs_cost_a_structural_model_nothing(inputs):
    rng, graph = np.random.default_rng(1), gc.simulate.random_digraph(20, 0.1, random_state=1)
    U = DISTORTIONS[inputs](rng.standard_normal((500, 20)), rng)
    X = (U / U.std() + 0.3 * rng.standard_normal(U.shape)) @ np.linalg.inv(np.eye(20) - graph)
    assert f_score(recipes.sem(X, U).solve(), graph) >= 0.9


@pytest.mark.parametrize("name", [*LASSOS, "covariance_selection"])
@pytest.mark.parametrize("n_rows", [15, 20])
def test_strong_pairs_are_found_from_few_rows(name, n_rows):
    X, graph = strong_pairs(n_rows, 13)
    assert f_score(getattr(recipes, name)(X).solve(), graph) >= 0.8


def test_columns_that_are_all_alike_are_joined():
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(60, 1)) + rng.normal(size=(60, 20))
    X[rng.random(X.shape) < 0.3] = np.nan
    months = gc.datasets.us_temperatures().signals.resample("MS").mean()
    for table in (X, months):
        assert len(recipes.graphical_lasso(table).solve().components()) <= 2


@pytest.mark.parametrize("name", LASSOS[:3])
def test_tiny_effects_are_left_out_however_many_rows_there_are(name):
    rng, graph = np.random.default_rng(0), gc.simulate.path(20)
    tiny = np.triu(0.015 * rng.choice([-1, 1], (20, 20)), 1)
    covariance = np.linalg.inv(np.eye(20) - 0.3 * graph.toarray() + tiny + tiny.T)
    result = getattr(recipes, name)(covariance=covariance, n_samples=10**7).solve()
    assert f_score(result, graph) == 1


def test_given_weights_stay_and_the_bic_chooses_their_factor():
    X, graph = behind("none", 0)
    weights = np.where(graph.toarray() > 0, 1.0, 3.0)
    result = recipes.graphical_lasso(X, weights=weights).solve()
    assert result.params["weights"] is weights
    assert f_score(result, graph) > 0.9


@pytest.mark.parametrize("unit", [1e-3, 1e3])
@pytest.mark.parametrize("name", ["lake_tenenbaum", "diagonally_dominant"])
def test_a_column_in_another_unit_does_not_spoil_a_laplacian(name, unit):
    graph = gc.simulate.erdos_renyi(30, 0.1, weights=(0.5, 1.5), connected=True, random_state=1)
    X = gc.simulate.gmrf_signals(graph, 1000, ridge=0.5, random_state=0) * np.r_[unit, np.ones(29)]
    result = MAY_BE_EMPTY[name](X).solve()
    assert f_score(result, graph) >= 0.9
    assert result.notes == ["standardized, as 0 seems to be in another unit"]


COUPLINGS = [0.1 * gc.GroupCoupling(), 0.1 * gc.FusedCoupling(), gc.SquaredCoupling()]
IN_ANY_UNITS = [*LASSOS, "covariance_selection", "causal_graph_process"]


@pytest.mark.parametrize("coupling", COUPLINGS, ids=repr)
@pytest.mark.parametrize(
    "name", [*IN_ANY_UNITS, "laplacian_mle", "l2_degree", "log_degree", "daitch"]
)
def test_couplings_between_default_recipes_act_the_same_in_any_unit(name, coupling):
    def graphs(units):
        problems = [getattr(recipes, name)(X * units) for X in np.split(example(name, 480)[0], 2)]
        return np.array([*map(dense, gc.JointProblem(problems, coupling).solve().graphs)])

    plain, small = graphs(1), graphs(0.01)
    assert_allclose(small / np.abs(small).max(), plain / np.abs(plain).max(), atol=1e-3)
    if name in IN_ANY_UNITS:
        assert np.array_equal(graphs(np.logspace(-2, 2, 8)) != 0, plain != 0)


def test_such_a_coupling_is_the_formula_on_standardized_precisions():
    tables = np.split(behind("none", 0, 400, 6)[0] * np.logspace(-0.5, 0.5, 6), 2)
    joint = gc.JointProblem([*map(recipes.graphical_lasso, tables)], 0.1 * gc.FusedCoupling())
    result, off = joint.solve(), 1 - np.eye(6)
    precisions, cost = [cp.Variable((6, 6), PSD=True) for _ in tables], 0
    for X, S, graph in zip(tables, precisions, result.graphs, strict=True):
        rates = graph.params["alpha"] * graph.params["weights"] * np.outer(*[X.std(axis=0)] * 2)
        cost += cp.trace(np.cov(X.T, bias=True) @ S) - cp.log_det(S)
        cost += cp.sum(cp.multiply(rates, cp.abs(S)))
    units = np.sqrt(tables[0].std(axis=0) * tables[1].std(axis=0))
    differences = cp.abs(precisions[0] - precisions[1])
    cost += 0.1 * cp.sum(cp.multiply(off * np.outer(units, units), differences))
    assert result.objective == pytest.approx(solved(cost, []), rel=1e-5)
    assert joint.to_cvxpy().solve() == pytest.approx(result.objective, rel=1e-4)


@pytest.mark.parametrize("coupling", ["squared", "fused"])
@pytest.mark.parametrize("name", ["graphical_lasso", "causal_graph_process", "l2_degree"])
def test_causal_windows_are_coupled_alike_in_any_unit(name, coupling):
    settings = {"model": name, "coupling": coupling, "strength": 0.1, "causal": True}
    plain, small = (
        dense(recipes.time_varying(u * example(name, 480)[0], 160, **settings).solve().graphs[2])
        for u in (1, 0.01)
    )
    assert_allclose(small, plain, atol=1e-3)


def test_resampling_picks_blocks_for_rows_with_memory():
    X = remembered(unrelated("none", 0, (500, 50)), 0.9)
    for found in (
        gc.select.stability(recipes.graphical_lasso, X, n_resamples=40),
        gc.select.stability(recipes.log_degree, X, k=2),
    ):
        assert 30 <= found.block_size <= 50  # five times (1 + 0.81) / (1 - 0.81), if it fits
        assert found.graph.n_edges == 0
    assert gc.select.stability(recipes.log_degree, unrelated("none", 0), k=2).block_size == 1


@pytest.mark.parametrize("kind", ["random walks", "one row times 30", "exp(1.5 x)"])
@pytest.mark.parametrize("tool", [gc.select.extended_bic, gc.select.cross_validate])
def test_the_tools_choose_a_penalty_on_prepared_data(tool, kind):
    assert share_of_pairs(tool(recipes.graphical_lasso, unrelated(kind, 0)).graph) <= 0.01
    X, graph = behind(kind, 0)
    found = tool(recipes.graphical_lasso, X).graph
    assert gc.metrics.recall(found, graph) > 0.9
    assert tool is gc.select.cross_validate or f_score(found, graph) > 0.9
    again = recipes.graphical_lasso(X, **found.params).solve()
    assert_allclose(dense(again), dense(found), atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"block_size": 10, "n_resamples": 20}])
def test_the_brain_has_stable_edges(settings):
    found = gc.select.stability(recipes.graphical_lasso, gc.datasets.fmri().signals, **settings)
    assert found.graph.to_frame().loc["LPCC", "RPCC"] > 0
    assert found.graph.n_edges >= 20


def test_the_summary_counts_the_components_if_there_are_several():
    X = strong_pairs(50, 0, n_pairs=3)[0]
    assert ", 3 components;" in recipes.graphical_lasso(X).solve().summary()
    assert "component" not in recipes.log_degree(X, k=4).solve().summary()


def test_the_league_of_real_tables(real_data):
    least = {"sim3": 0.79, "sim4": 0.66, "netsim_small": 0.71, "sachs": 0.56, "dream4": 0.26}
    least |= {"molene": 0.42, "us_states": 0.33, "los_loop": 0.17}
    scores = {
        name: np.mean([f_score(recipes.graphical_lasso(X).solve().adjacency, G) for X, G in tables])
        for name, tables in league(real_data).items()
    }
    assert [name for name in least if scores[name] < least[name]] == []
    assert np.mean([*scores.values()]) >= 0.63


def test_rolled_brain_regions_are_unrelated(real_data):
    X = rolled(pd.read_csv(real_data / "hcp/timeseries.csv.gz"), 0)
    for name in ("graphical_lasso", "neighborhood_lasso", "correlation"):
        assert share_of_pairs(getattr(recipes, name)(X).solve()) <= 0.01


def test_raw_returns_and_prices_join_within_sectors(real_data):
    prices = pd.read_csv(real_data / "sp500/prices.csv.gz")
    sectors = pd.read_csv(real_data / "sp500/stocks.csv").sector.to_numpy()
    returns = np.log(prices).diff()[1:]
    for X in (prices, returns):
        strongest = recipes.graphical_lasso(X).solve().threshold(n_edges=10)
        assert gc.metrics.edge_accuracy(strongest, sectors) == 1
    latent = recipes.latent_graphical_lasso(returns).solve().absolute()
    assert np.mean(latent.degrees == 0) < 0.1


def test_genes_are_joined_from_22_samples(real_data):
    genes = pd.read_csv(real_data / "arth800/expression.csv")
    assert recipes.graphical_lasso(genes).solve().n_edges > 200
