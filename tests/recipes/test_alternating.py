"""sigrep, fill_gaps, edge_selection and graph_regression."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import pdist, squareform

import graphcvx as gc
from graphcvx.algebra.matrix_functions import PowerTrace, ResolventTrace
from graphcvx.cli import main
from graphcvx.linalg.tikhonov import smoothed
from graphcvx.recipes import edge_selection, fill_gaps, graph_regression, heat_diffusion, sigrep

from ..plain import Graph, assert_same_graph, dense, solved, squared_distances
from ..rounds import laplacian, never_rises

CALLS = {
    "sigrep": sigrep,
    "fill_gaps": fill_gaps,
    "sorting": edge_selection,
    "alternation": lambda X, **more: edge_selection(X, **{"method": "alternation", **more}),
    "relaxation": lambda X, **more: edge_selection(X, **{"method": "relaxation", **more}),
    "regression": graph_regression,
    "not convex": lambda X, **more: graph_regression(X, **{"s": 2.5, **more}),
}
each_call = pytest.mark.parametrize("recipe", CALLS.values(), ids=CALLS)


def with_gaps(X, share, seed=0):
    return X + np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, 0)


@each_call
def test_default_edges_ignore_unit_offset_and_order(recipe, frame):
    expected = recipe(frame).solve()
    assert 0 < expected.n_edges < 66
    for unit in (1e-8, 1e8):
        found = recipe(unit * (frame.iloc[:, ::-1] + 1e4)).solve()
        assert_allclose(dense(found)[::-1, ::-1], dense(expected), atol=2e-3)
        assert found.n_edges == expected.n_edges


@each_call
def test_params_reproduce_the_graph(recipe, frame):
    result = recipe(frame, standardize=True).solve()
    assert_same_graph(recipe(frame.T, nodes="rows", **result.params).solve(), result, atol=1e-4)


@each_call
def test_added_atoms_apply(recipe, frame):
    first = recipe(frame).solve().edges().iloc[0]
    problem = recipe(frame).subject_to(
        gc.ForbiddenEdges([(first.source, first.target)]), gc.DegreeBounds(lower=0.8)
    )
    result = (problem + 0.1 * gc.SquaredFrobenius()).solve()
    assert result.to_frame().loc[first.source, first.target] == 0
    assert result.degrees.min() >= 0.8 - 1e-5
    assert "DegreeBounds" in problem.explain()
    assert problem._repr_latex_()
    with pytest.raises(gc.InfeasibleError, match="DegreeBounds"):
        problem.subject_to(gc.DegreeBounds(upper=0.5)).solve()


@each_call
def test_awkward_data_gives_a_valid_graph(recipe, X):
    twins, far = np.repeat(X[:, :4], 3, axis=1), X + 1e6 * (np.arange(12) == 0)
    for data in (twins, far, np.ones((5, 4)), X[:, :2], X[:1], sparse.csr_array(X), X > 0):
        result = recipe(data).solve()
        assert result.converged
        assert result.n_edges
        assert np.isfinite(dense(result)).all()


@each_call
def test_a_few_gaps_change_little_and_bar_pairs_never_seen_together(recipe):
    truth = gc.simulate.path(10)
    X = gc.simulate.smooth_signals(truth, 1000, random_state=0) + 100
    complete = recipe(X).solve()
    assert gc.metrics.f_score(recipe(with_gaps(X, 0.02)).solve(), complete) > 0.85
    X[::2, 0] = X[1::2, 1] = np.nan
    assert recipe is fill_gaps or recipe(X).solve().adjacency[0, 1] == 0


@pytest.mark.parametrize("name", ["sigrep", "fill_gaps", "alternation", "relaxation", "regression"])
def test_a_time_limit_warns_and_still_gives_a_graph(name, X):
    with pytest.warns(gc.ConvergenceWarning):
        result = CALLS[name](X).solve(time_limit=1e-6)
    assert not result.converged
    assert result.n_edges


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("sigrep --alpha 0.5 --k 4", {"alpha": 0.5, "k": 4}),
        ("fill_gaps --n-rounds 2", {"n_rounds": 2}),
        ("edge_selection --n-edges 9 --method relaxation", {"n_edges": 9, "method": "relaxation"}),
        ("graph_regression --s 2 --beta 30", {"s": 2, "beta": 30}),
    ],
)
def test_the_command_line_runs_them(arguments, options, frame, tmp_path):
    frame.to_csv(source := tmp_path / "in.csv", index=False)
    name, *flags = arguments.split()
    assert main(["run", name, str(source), *flags, "-o", str(tmp_path / "out.csv")]) == 0
    expected = getattr(gc.recipes, name)(frame, **options).solve().edges()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: sigrep(X, alpha=0), "alpha must be above 0"),
        (lambda X: sigrep(X, beta=1, k=3), "either k, or beta"),
        (lambda X: sigrep(X, n_rounds=0), "n_rounds must be at least 1"),
        (lambda X: fill_gaps(X, gaps="em"), "gaps must be one of"),
        (lambda X: edge_selection(X, 67), "n_edges must be at most 66"),
        (lambda X: graph_regression(X, s=0), "s must be above 0"),
    ],
)
def test_bad_input_names_its_cause(call, cause, X):
    with pytest.raises(gc.InputError, match=cause):
        call(X)


def test_sigrep_is_the_alternation_in_plain_cvxpy(X):
    alpha, beta, Y = 0.7, 9.0, X
    for _ in range(3):
        g = Graph(12)
        cost = alpha * cp.trace(Y @ g.L @ Y.T) + beta * cp.sum_squares(g.L)
        solved(cost, [*g.constraints, cp.trace(g.L) == 12])
        Y = X @ np.linalg.inv(np.eye(12) + alpha * g.L.value)
    result = sigrep(X, alpha, beta, n_rounds=3).solve()
    assert_allclose(dense(result), g.W.value, atol=1e-4)
    assert_allclose(result.variables["signals"], Y, atol=1e-4)
    assert result.history[-1] == {"round": 3, "stopped": "n_rounds was reached"}


def test_sigrep_descends_to_the_objective_without_the_signals(X):
    result = sigrep(X, 0.7, 9.0).solve()
    L = laplacian(dense(result))
    eliminated = np.sum(X**2) - np.trace(X @ np.linalg.solve(np.eye(12) + 0.7 * L, X.T))
    assert never_rises(result)
    assert np.trace(L) == pytest.approx(12)
    assert result.objective == pytest.approx(eliminated + 9.0 * np.sum(L**2))
    assert result.history[-1]["stopped"] == "the objective settled"


def test_signals_come_back_like_the_data(frame):
    data = 10 * frame.set_axis(pd.date_range("2020", periods=30)) + np.arange(12)
    for given, nodes in ((data, "columns"), (data.T, "rows")):
        result = sigrep(given, alpha=1e-9, standardize=True, nodes=nodes).solve()
        pd.testing.assert_frame_equal(result.variables["signals"], given, atol=1e-6)


@pytest.mark.parametrize("recipe", [sigrep, fill_gaps])
def test_joint_filling_descends_and_solves_each_signal(recipe, X):
    data = with_gaps(X, 0.3)
    result = recipe(data, alpha=0.5, k=6, gaps="joint").solve()
    W, Y = dense(result), result.variables["signals"]
    assert never_rises(result)
    assert_allclose(0.5 * Y @ laplacian(W), np.nan_to_num(data - Y), atol=1e-8)
    if recipe is sigrep:
        rest = result.params["beta"] * np.sum(laplacian(W) ** 2)
    else:
        rest = 0.25 / result.params["theta"] * (np.sum(W**2) / 2 - np.log(W.sum(axis=1)).sum())
    fit = np.nansum((data - Y) ** 2) + 0.5 * np.trace(Y @ laplacian(W) @ Y.T)
    assert result.objective == pytest.approx(fit + rest)


def test_without_gaps_the_joint_route_is_the_ordinary_method(X):
    assert_same_graph(sigrep(X, gaps="joint").solve(), sigrep(X).solve())
    assert_same_graph(fill_gaps(X, 4, alpha=1e-8).solve(), gc.recipes.log_degree(X, 4).solve())


def test_a_component_that_a_signal_misses_gets_the_signals_mean():
    W = sparse.csr_array(np.kron(np.eye(2), [[0, 1], [1, 0]]))
    values = np.array([[0, 3, np.nan, np.nan], [np.nan] * 4, [6, np.nan, np.nan, 3]])
    expected = [[1, 2, 1.5, 1.5], [3] * 4, [6, 6, 3, 3]]
    assert_allclose(smoothed(values.T, W).T, expected)


def test_a_large_graph_is_smoothed_without_dense_matrices():
    points = np.random.default_rng(0).random((3, 3000))
    result = sigrep(points, alpha=1, n_rounds=2).solve()
    Y = result.variables["signals"]
    assert_allclose(Y + Y @ result.laplacian, points, atol=1e-8)
    assert np.mean(result.degrees == 0) < 0.01


@pytest.mark.parametrize(
    ("graphs", "setting", "published", "by_default"),
    [
        (lambda s: gc.simulate.random_geometric(20, random_state=s), (0.01, 10**-0.2), 0.86, 0.78),
        (lambda s: gc.simulate.erdos_renyi(20, 0.2, random_state=s), (0.0032, 0.1), 0.74, 0.69),
        (lambda s: gc.simulate.barabasi_albert(20, random_state=s), (0.0025, 0.05), 0.88, 0.82),
    ],
    ids=["rbf", "er", "ba"],
)
def test_sigrep_recovers_the_graphs_of_dong_et_al(graphs, setting, published, by_default):
    scores = []
    for seed in range(1000, 1200):
        truth = graphs(seed)
        X = gc.simulate.smooth_signals(truth * 20 / truth.sum(), 100, 0.5, random_state=seed + 500)
        scores.append([gc.metrics.f_score(sigrep(X, *s).solve(), truth) for s in (setting, ())])
    given, default = np.mean(scores, axis=0)
    assert given >= published - 0.03
    assert default >= by_default


@pytest.fixture(scope="module")
def molene(real_data):
    table = pd.read_csv(real_data / "molene/temperature.csv", index_col=0)
    stations = pd.read_csv(real_data / "molene/stations.csv")
    places = np.c_[stations.latitude, stations.longitude * np.cos(np.radians(48))]
    return table - table.mean(), squareform(pdist(places))


@pytest.mark.parametrize("recipe", [*CALLS.values(), heat_diffusion], ids=[*CALLS, "heat"])
def test_molene_stations_are_joined_to_near_ones(recipe, molene):
    table, distances = molene
    W = dense(recipe(table).solve())
    ratio = np.average(distances, weights=W) / squareform(distances).mean()
    assert ratio < (0.4 if recipe is sigrep else 0.6)
    assert np.count_nonzero(W) >= 2.4 * 37
    assert recipe is not sigrep or np.mean(W.sum(axis=1) == 0) < 0.1


def test_molene_is_denoised_and_filled(molene):
    table = molene[0]
    noisy = table + 1.5 * np.random.default_rng(0).standard_normal(table.shape)
    cleaned = sigrep(noisy, alpha=1).solve().variables["signals"]
    assert np.std((cleaned - table).values) < 0.75 * 1.5

    holed = with_gaps(table, 0.3)
    filled = fill_gaps(holed).solve().variables["signals"]
    hourly = holed.T.fillna(holed.mean(axis=1)).T
    assert np.std((filled - table).values) < 0.8 * np.std((hourly - table).values)


def binary_graphs(n, n_edges):
    size = n * (n - 1) // 2
    for chosen in combinations(range(size), n_edges):
        yield squareform(1.0 * np.isin(np.arange(size), chosen))


def relaxed_cost(X, W, gamma):
    L = laplacian(W)
    inverse = np.linalg.inv(np.eye(len(L)) + gamma * L)
    return np.trace(X @ (inverse + gamma * L) @ X.T) - np.sum(X**2)


@pytest.mark.parametrize("seed", range(3))
def test_sorting_and_relaxation_against_brute_force(seed):
    X, K = np.random.default_rng(seed).standard_normal((8, 5)), 3 + seed
    best = min(binary_graphs(5, K), key=lambda W: np.sum(W * squared_distances(X)))
    for solver in ("auto", "cvxpy"):
        result = edge_selection(X, K).solve(solver)
        assert_array_equal(dense(result), best)
        assert result.objective == pytest.approx(np.trace(X @ laplacian(best) @ X.T))

    result = edge_selection(X, K, method="relaxation", gamma=0.5).solve()
    bound = result.variables["relaxed_objective"]
    assert bound <= min(relaxed_cost(X, W, 0.5) for W in binary_graphs(5, K))
    assert result.objective == pytest.approx(relaxed_cost(X, dense(result), 0.5))
    g = Graph(5)
    cost = cp.matrix_frac(X.T, np.eye(5) + 0.5 * g.L) + 0.5 * cp.trace(X @ g.L @ X.T)
    limits = [*g.constraints, g.W <= 1, cp.sum(g.W) == 2 * K]
    assert bound == pytest.approx(solved(cost, limits) - np.sum(X**2), rel=1e-5)
    relaxation = edge_selection(X, K, method="relaxation", gamma=0.5).problem
    assert relaxation.to_cvxpy().solve("CLARABEL") == pytest.approx(bound, rel=1e-5)


def test_sorting_breaks_ties_by_index():
    edges = edge_selection([np.arange(6.0)], 3).solve().edges()
    assert list(zip(edges.source, edges.target, strict=True)) == [(0, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize("dimension", [2, 40])
def test_sorting_many_nodes_finds_the_closest_pairs_of_all(dimension):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((1500, dimension)) * rng.choice([0.01, 1], (1500, 1), p=[0.1, 0.9])
    result = edge_selection(points, 9000, nodes="rows").solve()
    assert result.exact
    assert result.objective == pytest.approx(np.sort(pdist(points, "sqeuclidean"))[:9000].sum())


def test_the_alternation_descends_until_the_edges_repeat():
    X = np.random.default_rng(1).standard_normal((10, 40))
    result = edge_selection(X, 60, method="alternation").solve()
    assert never_rises(result)
    assert_same_graph(edge_selection(result.variables["signals"], 60).solve(), result)


def test_rounding_keeps_the_constraints():
    # Two far triangles: the best fractional matching has six halves.
    X = [[0, 1, 0.5, 9, 10, 9.5], [0, 0, 0.9, 0, 0, 0.9]]
    result = edge_selection(X, 3).subject_to(gc.DegreeBounds(upper=1)).solve()
    assert_allclose(result.variables["relaxed"].data, 0.5, atol=1e-5)
    assert_array_equal(result.degrees, np.ones(6))
    assert_array_equal(result.adjacency.data, np.ones(6))
    with pytest.raises(gc.InfeasibleError, match="Rounding found no 3 edges"):
        edge_selection(X, 3).subject_to(gc.EdgeBounds(upper=0.5)).solve()


@pytest.mark.parametrize("table", [np.asarray, sparse.csr_array])
def test_fractional_bounds_count_as_whole_ones(table, X):
    path = np.eye(12, k=1)
    found, expected = (
        edge_selection(X, 20).subject_to(gc.DegreeBounds(*d), gc.EdgeBounds(table(w))).solve()
        for d, w in (((1.5, np.full(12, 4.9)), 0.1 * path), ((2, 4), path))
    )
    assert_same_graph(found, expected)
    assert found.history[-1] == expected.history[-1]


@pytest.mark.parametrize("method", ["sorting", "relaxation"])
def test_rounding_can_keep_the_graph_connected(method):
    X = np.random.default_rng(0).standard_normal((3, 9)) + 10 * (np.arange(9) // 3)
    problem = edge_selection(X, 9, method=method)
    assert len(problem.solve().components()) == 3
    result = problem.subject_to(gc.AlgebraicConnectivity(0.05)).solve()
    assert (len(result.components()), result.n_edges) == (1, 9)


def test_the_relaxation_is_certified_where_identical_nodes_bring_it_to_zero():
    result = edge_selection([np.repeat([0.0, 1.0, 3.0], 8)], 30, method="relaxation").solve()
    assert result.solver == "proximal_gradient"
    assert result.variables["relaxed_objective"] < 1e-8
    assert len(result.components()) >= 3


def test_a_mask_limits_the_number_of_edges(X):
    chain = gc.AllowedEdges(gc.simulate.path(12))
    assert edge_selection(X).subject_to(chain).solve().params["n_edges"] == 6
    with pytest.raises(gc.InfeasibleError, match="AllowedEdges"):
        edge_selection(X, 12).subject_to(chain).solve()


@pytest.mark.parametrize("tied", [False, True], ids=["distinct", "tied"])
@pytest.mark.parametrize(
    ("kind", "setting"),
    [(PowerTrace, 0.5), (PowerTrace, 1.5), (PowerTrace, 3), (ResolventTrace, 2)],
)
def test_gradients_match_finite_differences(kind, setting, tied, X):
    rng = np.random.default_rng(0)
    f = kind(X - X.mean(axis=1, keepdims=True), setting)
    L = laplacian(squareform(np.ones(66) if tied else rng.random(66)))
    step = laplacian(squareform(1e-5 * rng.standard_normal(66)))
    change = (f.value(L + step) - f.value(L - step)) / 2
    assert np.vdot(f.expansion(L, 1e-9).gradient, step) == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize("s", [0.5, 1, 1.3, 1.5, 2, 3])
def test_regression_is_a_local_minimum_of_the_matrix_formula(s, X):
    def cost(W):
        power = fractional_matrix_power(laplacian(W) + 1 / 12, s).real - 1 / 12
        return np.trace(X @ power @ X.T) + 200 * np.sum(W**2)

    result = graph_regression(X, s, 200).solve()
    W, rng = dense(result), np.random.default_rng(0)
    assert W.sum() == pytest.approx(12)
    assert result.objective == pytest.approx(cost(W))
    for _ in range(10):
        other = squareform(6 * rng.dirichlet(np.full(66, 0.1)))
        assert cost(0.998 * W + 0.002 * other) >= result.objective * (1 - 1e-7)
    assert ("local optimum" in result.summary()) == (not 1 <= s <= 2)


@pytest.mark.parametrize(("s", "beta"), [(1.25, 5), (1.3, 5), (1.5, 0), (2, 0), (2, 5)])
def test_convex_powers_agree_with_their_cone_programs(s, beta, X):
    problem = graph_regression(X[:, :6], s, beta).subject_to(gc.EdgeBounds(upper=0.4))
    result = problem.solve()
    assert result.solver == "proximal_gradient"
    assert problem.to_cvxpy().solve("CLARABEL") == pytest.approx(result.objective, rel=1e-5)
    assert problem.solve("cvxpy").objective == pytest.approx(result.objective, rel=1e-5)
    with pytest.warns(gc.ConvergenceWarning):
        early = problem.solve(max_iter=2)
    assert 0 < early.objective - result.objective <= 1.01 * early.gap * early.objective


@pytest.mark.parametrize("s", [1.5, 3])
def test_regression_takes_cvxpy_code(s, X):
    problem = graph_regression(X[:, :5], s, 5)
    result = problem.subject_to(gc.Custom(lambda g: g.degrees <= 1.01)).solve()
    expected = problem.subject_to(gc.DegreeBounds(upper=1.01)).solve()
    assert result.objective == pytest.approx(expected.objective, rel=1e-5)


def test_powers_that_are_not_convex_refuse_the_conic_route(X):
    with pytest.raises(gc.UnsupportedError, match="not convex"):
        graph_regression(X, 3).solve("cvxpy")
    with pytest.raises(gc.UnsupportedError, match="not convex"):
        graph_regression(X, 3).problem.to_cvxpy()


@pytest.mark.parametrize("s", [0.5, 1, 1.5, 2, 3])
def test_a_huge_penalty_gives_the_uniform_graph(s, X):
    assert_allclose(squareform(dense(graph_regression(X, s, 1e9).solve())), 1 / 11, rtol=1e-4)


@pytest.mark.parametrize(("s", "n_far"), [(1.05, 1), (1.2, 1), (1.05, 15), (1.5, 1)])
def test_far_nodes_leave_the_others_alone(s, n_far):
    X, is_far = np.random.default_rng(0).standard_normal((5, 30)), np.arange(30) < n_far
    found, expected = (
        graph_regression(X + distance * is_far, s, 1).solve("proximal_gradient")
        for distance in (1e6, 1e3)
    )
    assert dense(found)[is_far][:, ~is_far].max() < 1e-9
    assert_allclose(dense(found), dense(expected), atol=5e-3)
    assert found.objective == pytest.approx(expected.objective, rel=1e-3)


def test_far_groups_converge_when_their_eigenvalues_lie_at_round_off():
    rng = np.random.default_rng(20)
    X, centres = rng.normal(size=(30, 100)), rng.normal(size=(3, 100))
    groups = rng.integers(0, 3, 30)
    result = graph_regression(X + 2e6 * centres[groups], nodes="rows").solve("proximal_gradient")
    assert result.converged
    assert dense(result)[groups[:, None] != groups].max() < 1e-9


@pytest.mark.parametrize("apart", ["groups", "levels"])
def test_high_powers_converge_where_one_direction_dominates(apart):
    rng = np.random.default_rng(3)
    offsets = np.arange(16) < 6 if apart == "groups" else rng.standard_normal(16)
    X = rng.standard_normal((20, 16)) + 1e4 * offsets
    result = graph_regression(X, 2, 5).solve("proximal_gradient", max_iter=100)
    objective = gc.Reconstruction(X) + 5 * gc.SquaredFrobenius()
    expected = gc.Problem(objective, [gc.LaplacianSet(trace=16)]).solve()
    assert result.objective == pytest.approx(expected.objective, rel=1e-5)


def test_the_model_of_2015_is_the_first_step_of_sigrep(X):
    first = sigrep(X, 0.5, 10).problem.solve()
    assert_same_graph(graph_regression(X, 1, 20, penalty="laplacian").solve(), first)


@pytest.mark.parametrize("s", [1, 1.5])
def test_regression_meets_k(s):
    X = np.random.default_rng(0).standard_normal((10, 40))
    assert 2 * graph_regression(X, s, k=8).solve().n_edges / 40 == pytest.approx(8, rel=0.05)
