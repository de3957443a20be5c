"""Graphs over time, against their formula in plain CVXPY and the limits of the coupling."""

import io
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.algebra.columns import ColumnNorms, ColumnSquares, ColumnVariation
from graphcvx.cli import main
from graphcvx.recipes import log_degree, time_varying

from ..plain import (
    Graph,
    assert_same_graph,
    dense,
    separable_atoms,
    solved,
    some,
    squared_distances,
)

COUPLINGS = ["squared", "fused"]


@pytest.fixture
def series():
    rng = np.random.default_rng(3)
    values = np.tile(rng.standard_normal((10, 9)), (4, 1)) + 0.6 * rng.standard_normal((40, 9))
    return pd.DataFrame(values, pd.date_range("2025-01-01", periods=40), list("abcdefghi"))


def penalty(coupling, change):
    return cp.sum_squares(change) if coupling == "squared" else cp.sum(cp.abs(change))


def log_degree_cost(g, X, theta):
    z = theta * squared_distances(X)
    return cp.sum(cp.multiply(z, g.W)) - cp.sum(cp.log(g.d)) + cp.sum_squares(g.W) / 2


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_matches_the_formula_with_a_longer_last_window_scaled_to_the_first(series, coupling):
    result = time_varying(series, 12, theta=0.1, coupling=coupling, strength=0.1).solve()

    blocks, graphs = np.split(series.to_numpy(), [12, 24]), [Graph(9) for _ in range(3)]
    cost = sum(log_degree_cost(g, X, 1.2 / len(X)) for g, X in zip(graphs, blocks, strict=True))
    cost += 0.1 * sum(penalty(coupling, graphs[t].W - graphs[t - 1].W) for t in (1, 2))
    expected = solved(cost, [c for g in graphs for c in g.constraints])
    assert result.objective == pytest.approx(expected)
    assert_allclose(dense(result.graphs[2]), graphs[2].W.value, atol=1e-4)
    assert result.solver == "coupled_ascent"
    assert result.keys == list(series.index[[0, 12, 24]])


@pytest.mark.parametrize("seed", range(40))
def test_random_joint_problems_match_the_formula(seed):
    graphs, problems, cost, constraints = [Graph(6) for _ in range(3)], [], 0, []
    for t, g in enumerate(graphs):
        convex, others, limits, _ = separable_atoms(rng := np.random.default_rng(seed), g)
        atoms, limits = [convex[seed % 3], *some(rng, others, 0.6)], some(rng, limits, 0.3)
        X = np.random.default_rng([seed, t]).standard_normal((2, 6))
        objective = 0.2 * gc.Smoothness(X) + sum(atom for atom, _ in atoms)
        problems.append(gc.Problem(objective, [atom for atom, _ in limits]))
        cost += 0.2 * cp.trace(X @ g.L @ X.T) + sum(formula for _, formula in atoms)
        constraints += g.constraints + [c for _, formulas in limits for c in formulas]
    pairs, kind = ("all", "consecutive")[seed % 2], (*COUPLINGS * 2, "group")[seed % 5]
    if kind == "group":
        coupling = gc.GroupCoupling()
        cost += 0.3 * cp.sum(cp.norm(cp.vstack([cp.vec(g.W, "C") for g in graphs]), axis=0))
    else:
        coupling = (gc.SquaredCoupling if kind == "squared" else gc.FusedCoupling)(pairs)
        steps = [(0, 1), (1, 2), (0, 2)][: 3 - seed % 2]
        cost += 0.3 * sum(penalty(kind, graphs[s].W - graphs[t].W) for s, t in steps)

    expected = pytest.approx(solved(cost, constraints), rel=1e-5, abs=1e-5)
    for solver in ("coupled_ascent", "primal_dual"):
        assert gc.JointProblem(problems, 0.3 * coupling).solve(solver).objective == expected


@pytest.mark.parametrize(
    "function", [ColumnNorms(), *(f(c) for f in (ColumnSquares, ColumnVariation) for c in (0, 1))]
)
def test_a_couplings_prox_within_bounds_is_exact(function):
    rng = np.random.default_rng(0)
    v, lower, upper = rng.standard_normal((7, 30)), 0.2 * rng.integers(2, size=30), 0.6
    x = cp.Variable(v.shape)
    solved(0.4 * function.to_cvxpy(x) + cp.sum_squares(x - v) / 2, [x >= lower[None], x <= upper])
    assert_allclose(function.prox_within(v, 0.4, lower, upper), x.value, atol=2e-4)


def test_no_coupling_gives_separate_fits_and_a_strong_one_the_fit_of_the_mean(series):
    apart = time_varying(series, 10, theta=0.1, strength=0).solve()
    assert_same_graph(apart.graphs[1], log_degree(series[10:20], theta=0.1).solve())

    pooled = log_degree(series, theta=0.1 / 4).solve()
    fused = time_varying(series, 10, theta=0.1, coupling="fused", strength=20).solve()
    squared = time_varying(series, 10, theta=0.1, strength=1e4).solve()
    assert_same_graph(fused.graphs[3], pooled)
    assert_allclose(dense(squared.graphs[3]), dense(pooled), atol=1e-3)


def test_pairs_beyond_the_likely_neighbours_are_priced():
    rng = np.random.default_rng(0)
    points = rng.random((2, 900)) * np.exp(rng.standard_normal(900) / 2)
    blocks = [points + 0.003 * rng.standard_normal(points.shape) for _ in range(3)]
    searched = time_varying(blocks, theta=60, coupling="fused", strength=0.02).solve()
    listed = [log_degree(squared_distances=squared_distances(X), theta=60) for X in blocks]
    expected = gc.JointProblem(listed, 0.02 * gc.FusedCoupling("consecutive")).solve()
    assert searched.exact
    assert np.diff(searched.graphs[1].adjacency.indptr).max() > 24  # 16 are listed at first
    assert_allclose(dense(searched.graphs[1]), dense(expected.graphs[1]), atol=1e-5)


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_causal_window_is_tied_to_the_graph_before(series, coupling):
    result = time_varying(
        series, 10, theta=0.1, coupling=coupling, strength=0.2, causal=True
    ).solve()
    g = Graph(9)
    tie = 0.2 * penalty(coupling, g.W - dense(result.graphs[1]))
    expected = solved(log_degree_cost(g, series[20:30].to_numpy(), 0.1) + tie, g.constraints)
    assert result.graphs[2].objective == pytest.approx(expected)


@pytest.mark.parametrize("model", ["log_degree", "graphical_lasso"])
@pytest.mark.parametrize("cut", [10, 20, 30])
def test_causal_defaults_do_not_see_the_future(series, model, cut):
    changed = series.copy()
    changed[cut:] = np.random.default_rng(0).standard_normal((40 - cut, 9))
    first, second = (
        time_varying(X, 10, model=model, causal=True).solve() for X in (series, changed)
    )
    for t in range(cut // 10):
        assert np.array_equal(dense(first.graphs[t]), dense(second.graphs[t]))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("coupling", COUPLINGS)
def test_defaults_ignore_unit_and_order_and_params_reproduce_them(series, coupling, causal):
    result = time_varying(series, 10, coupling=coupling, causal=causal).solve()
    again = time_varying(series, **result.params).solve()
    other = time_varying(1e-8 * series.iloc[:, ::-1], 10, coupling=coupling, causal=causal).solve()
    assert result.params["strength"] > 0
    for graph, same, turned in zip(result.graphs, again.graphs, other.graphs, strict=True):
        assert_same_graph(graph, same)
        assert_allclose(dense(turned)[::-1, ::-1], dense(graph), atol=1e-4)


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize(
    "model", ["l2_degree", "daitch", "graphical_lasso", "laplacian_mle", "m_matrix"]
)
def test_any_convex_recipe_gets_steadier_without_the_conic_route(series, model, coupling):
    def change(result):
        return np.abs(dense(result.graphs[0]) - dense(result.graphs[1])).sum()

    options = {"alpha": 0.05} if model in ("graphical_lasso", "m_matrix") else {}
    problem = time_varying(series, 20, model=model, coupling=coupling, **options)
    apart = time_varying(series, 20, model=model, strength=0, **options).solve()
    assert (result := problem.solve()).solver in ("coupled_ascent", "primal_dual", "admm")
    assert change(result) < 0.9 * change(apart)


@pytest.mark.parametrize("s", [1, 2])
def test_repeating_a_window_changes_no_power_of_smoothness(series, s):
    blocks = [series[:10], pd.concat([series[:10]] * 3)]
    result = time_varying(blocks, model="graph_regression", s=s, beta=20, strength=0).solve()
    assert_allclose(dense(result.graphs[1]), dense(result.graphs[0]), atol=1e-3)


def test_a_strong_causal_fusion_keeps_the_first_arcs():
    brain = gc.datasets.fmri().signals.iloc[:, :5]
    options = {"model": "causal_graph_process", "coupling": "fused", "alpha": 0.1}
    first, second = time_varying(brain, 125, causal=True, strength=1e3, **options).solve().graphs
    assert first.n_edges
    assert_allclose(dense(second), dense(first), atol=1e-4)


def test_adaptive_penalties_on_arcs_do_not_freeze_the_windows():
    brain = gc.datasets.fmri().signals.iloc[:, :8]
    first, second = time_varying(brain, 125, model="causal_graph_process").solve().graphs
    assert np.abs(dense(first) - dense(second)).max() > 0.05


@pytest.mark.parametrize("causal", [False, True])
def test_added_atoms_hold_in_every_window(series, causal):
    problem = time_varying(series, 10, k=4, causal=causal).subject_to(gc.EdgeBounds(upper=0.2))
    result = problem.solve()
    assert [graph.adjacency.max() for graph in result.graphs] == pytest.approx([0.2] * 4)
    assert result.params["window"] == 10
    assert "EdgeBounds" in problem.explain()


def test_every_way_to_name_the_windows_agrees(series):
    settings, X = {"theta": 0.1, "strength": 0.3}, series.to_numpy()
    expected = time_varying([series[:31], series[31:]], **settings).solve()
    for data, more in [
        (series, {"window": "MS"}),
        (series[::-1], {"window": "MS"}),
        (series.T, {"window": "MS", "nodes": "rows"}),
        (series.set_axis(series.index.strftime("%Y-%m-%d")), {"window": "MS"}),
        (X, {"window": [slice(31), range(31, 40)]}),
        ({"January": X[:31], "February": X[31:]}, {}),
    ]:
        assert_same_graph(
            time_varying(data, **more, **settings).solve().graphs[1], expected.graphs[1]
        )
    assert time_varying(X, 20, 5, **settings).solve().keys == [0, 5, 10, 15, 20]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X: X.drop(X.index[7:14]), {"window": "7D"}, "window 2025-01-08.* is empty"),
        (lambda X: X, {"window": [slice(9), slice(0)]}, "window 1 is empty"),
        (lambda X: X, {"window": 41}, "only 40"),
        (lambda X: X, {"window": 30}, "at least 2 windows"),
        (lambda X: X, {"window": "monthly"}, "not a pandas frequency"),
        (lambda X: X, {"window": "MS", "step": 2}, "step goes with"),
        (lambda X: X, {"window": 10, "sigma": 2}, "does not take.*sigma"),
        (lambda X: X.to_numpy(), {"window": "MS"}, "dates"),
        (lambda X: X.assign(c=X.c[10:]), {"window": 10}, "window 2025-01-01.*only gaps.*'c'"),
    ],
)
def test_bad_windows_are_named(series, change, options, message):
    with pytest.raises(gc.InputError, match=message):
        time_varying(change(series), **options)


@pytest.mark.parametrize("window", ["MS", 10])
def test_command_line(series, window, tmp_path, capsys):
    series.to_csv(tmp_path / "X.csv")
    assert main(["run", "time_varying", str(tmp_path / "X.csv"), "--window", str(window)]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(found.weight, time_varying(series, window).solve().edges().weight, atol=1e-5)


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_coupled_days_join_nearer_weather_stations(real_data, coupling):
    hours = pd.read_csv(real_data / "molene/temperature.csv", index_col=0, parse_dates=True)
    places = pd.read_csv(real_data / "molene/stations.csv")[["latitude", "longitude"]].to_numpy()
    distances = np.sqrt(squared_distances((places * [1, np.cos(np.radians(48))]).T))

    def mean_length(**settings):
        graphs = time_varying(hours, "D", k=4, standardize=True, **settings).solve().graphs
        return np.mean([distances[dense(graph) > 0].mean() for graph in graphs])

    assert mean_length(coupling=coupling) < mean_length(strength=0) < 0.6 * distances.mean()


@pytest.mark.parametrize("distance", [1e2, 1e4, 1e6])
@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_far_node_keeps_an_edge_and_leaves_the_others_alone(series, coupling, distance):
    settings = {"theta": 0.1, "coupling": coupling, "strength": 0.2}
    result = time_varying(series.assign(z=distance), 10, **settings).solve("coupled_ascent")
    expected = time_varying(series, 10, **settings).solve()
    assert all(graph.degrees[-1] > 0 for graph in result.graphs)
    assert_allclose(dense(result.graphs[1])[:9, :9], dense(expected.graphs[1]), atol=1e-4)


@pytest.mark.parametrize("coupling", ["squared", "fused"])
@pytest.mark.parametrize(
    "options", [{"theta": 0.1}, {"model": "graph_regression", "s": 2, "beta": 3}]
)
def test_each_graphs_own_solver_agrees_with_the_cone_program(coupling, options):
    blocks = list(np.random.default_rng(5).standard_normal((3, 8, 7)))
    problem = gc.recipes.time_varying(blocks, coupling=coupling, strength=0.7, **options)
    result = problem.solve("by_graph")
    assert result.objective == pytest.approx(problem.solve("cvxpy").objective, rel=1e-5, abs=1e-4)
    with pytest.warns(gc.ConvergenceWarning):
        early = problem.solve("by_graph", max_iter=2)
    assert early.objective > result.objective and early.gap > 1e-6


@pytest.mark.parametrize("coupling", ["squared", "fused"])
@pytest.mark.parametrize("model", ["neighborhood_lasso", "ising", "causal_graph_process"])
def test_coupled_regressions_agree_with_the_cone_program(model, coupling):
    X = gc.simulate.gmrf_signals(gc.simulate.path(6), 240, random_state=4)
    X = np.sign(X) if model == "ising" else X * np.logspace(0, 1, 6)
    problem = gc.recipes.time_varying(X, 80, model=model, coupling=coupling, strength=0.05)
    problem = problem.subject_to(gc.ForbiddenEdges([(0, 1)]), gc.EdgeBounds(upper=0.5))
    result, expected = problem.solve(), problem.solve("cvxpy")
    assert result.solver == "coupled_regression"
    assert result.objective == pytest.approx(expected.objective, rel=1e-5)


@pytest.mark.parametrize(
    ("recipe", "solver", "strength"),
    [
        (lambda X: gc.recipes.neighborhood_lasso(X, alpha=0.001), "coupled_regression", 0.15),
        (lambda X: gc.recipes.log_degree(X, theta=0.01), "by_graph", 0.5),
    ],
)
def test_a_group_coupling_leaves_exact_zeros(recipe, solver, strength):
    tables = np.split(gc.simulate.gmrf_signals(gc.simulate.path(8), 240, random_state=4), 3)
    problem = gc.JointProblem(list(map(recipe, tables)), strength * gc.GroupCoupling())
    found, expected = problem.solve(solver), problem.solve("cvxpy", tol=1e-8)
    assert 0 < found.n_edges == expected.threshold(1e-5).n_edges < 3 * 28


def test_windows_of_one_row_are_centred_over_all_rows():
    half = np.random.default_rng(0).choice([-2.0, -1.0, 1.0, 2.0], (6, 4))
    X = 10 + np.r_[half, -half]
    result = gc.recipes.time_varying(X, 1, model="graphical_lasso", alpha=0.1, strength=5).solve()
    precisions, off = [cp.Variable((4, 4), PSD=True) for _ in X], 1 - np.eye(4)
    cost = sum(
        x @ S @ x - cp.log_det(S) + 0.1 * cp.sum(cp.abs(cp.multiply(off, S)))
        for x, S in zip(X - X.mean(axis=0), precisions, strict=True)
    )
    changes = (cp.multiply(off, S - T) for S, T in pairwise(precisions))
    cost += 5 * sum(map(cp.sum_squares, changes))
    assert result.objective == pytest.approx(
        cp.Problem(cp.Minimize(cost)).solve("CLARABEL"), rel=1e-4
    )
