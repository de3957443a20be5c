"""heat_diffusion and polynomial_dictionary, with their coders and signal models."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import orthogonal_mp

import graphcvx as gc
from graphcvx.algebra.dictionaries import HeatKernels
from graphcvx.algebra.support import Support
from graphcvx.cli import main
from graphcvx.data.kernels import read_polynomials
from graphcvx.heuristics.coding_jit import lasso, pursuit
from graphcvx.heuristics.dictionary import DictionaryLoss, Fit
from graphcvx.recipes import heat_diffusion, polynomial_dictionary
from graphcvx.runtime.budget import Budget
from graphcvx.simulate import erdos_renyi, heat_signals, polynomial_signals

from ..plain import assert_same_graph, dense, solved
from ..rounds import laplacian, never_rises

TRUTH = erdos_renyi(10, 0.3, connected=True, random_state=100)
MODELS = {
    "heat": (heat_diffusion, heat_signals),
    "poly": (polynomial_dictionary, polynomial_signals),
}


@pytest.fixture(params=MODELS)
def case(request):
    recipe, draw = MODELS[request.param]
    return recipe, pd.DataFrame(draw(TRUTH, 200, 0.003, random_state=1), columns=list("abcdefghij"))


def heat_atoms(W, taus):
    return np.vstack([expm(-tau * laplacian(W)) for tau in taus])


def polynomial_atoms(W):
    roots = np.sqrt(W.sum(axis=1))
    L = laplacian(W) / np.outer(roots, roots)
    return np.vstack([expm(-2 * L), np.eye(len(W)) - expm(-L)])


def test_the_signals_are_their_codes_times_the_atoms():
    W = TRUTH.toarray()
    X, codes = heat_signals(W, 50, taus=[1, 3], n_atoms=4, return_codes=True, random_state=0)
    assert_array_equal(np.count_nonzero(codes, axis=(1, 2)), 4)
    assert_allclose(X, codes.reshape(50, 20) @ heat_atoms(W * 10 / W.sum(), [1, 3]), atol=1e-12)
    X, codes = polynomial_signals(W, 50, return_codes=True, random_state=0)
    assert_allclose(X, codes.reshape(50, 20) @ polynomial_atoms(W), atol=1e-3)
    X, codes = polynomial_signals(W, 5, kernels=[[1], [1, -1]], return_codes=True, random_state=0)
    assert_allclose(
        X, codes[:, 0] + codes[:, 1] @ (W / np.sqrt(np.outer(W.sum(0), W.sum(0)))), atol=1e-12
    )


@pytest.mark.parametrize("penalty", [1e-3, 0.1, 2])
@pytest.mark.parametrize("uniform", [False, True])
def test_the_lasso_is_exact_from_any_start(penalty, uniform):
    rng = np.random.default_rng(0)
    D = heat_atoms((1 - np.eye(10)) / 9 if uniform else TRUTH.toarray() / 3, [0.5, 0.6, 4])
    X, H = rng.standard_normal((6, 10)), cp.Variable((6, 30))
    best = solved(cp.sum_squares(X - H @ D) + penalty * cp.sum(cp.abs(H)), [])
    for codes in (np.zeros((6, 30)), rng.standard_normal((6, 30)) * (rng.random((6, 30)) < 0.2)):
        lasso(D @ D.T, X @ D.T, penalty, codes)
        found = np.sum((X - codes @ D) ** 2) + penalty * np.abs(codes).sum()
        assert found == pytest.approx(best, rel=1e-5)


def test_pursuit_agrees_with_scikit_learn_and_keeps_better_codes():
    X, true = polynomial_signals(TRUTH, 100, n_atoms=4, return_codes=True, random_state=0)
    D = read_polynomials(None).synthesize(TRUTH.toarray(), np.eye(20).reshape(20, 2, 10))
    noisy, codes = X + 0.01 * np.random.default_rng(0).standard_normal(X.shape), np.zeros((100, 20))
    pursuit(D @ D.T, noisy @ D.T, 4, codes)
    norms = np.linalg.norm(D, axis=1)
    assert_allclose(codes, orthogonal_mp(D.T / norms, noisy.T, n_nonzero_coefs=4).T / norms)
    pursuit(D @ D.T, X @ D.T, 4, codes := 2 * true.reshape(100, 20))
    assert_allclose(codes @ D, X, atol=1e-8)


@pytest.mark.parametrize("uniform", [False, True], ids=["distinct", "tied"])
@pytest.mark.parametrize("model", MODELS)
def test_gradients_match_finite_differences(model, uniform):
    rng, taus = np.random.default_rng(0), np.array([0.5, 2.0])
    X, w = rng.standard_normal((20, 10)), np.ones(45) / 9 if uniform else rng.random(45) / 4
    kernels, coding = (HeatKernels(taus), (0.1, 0)) if model == "heat" else (None, (0, 3))
    kernels = kernels or read_polynomials(None)
    _, gradient, fit, _ = DictionaryLoss(X, Support.complete(10), kernels, Budget(), *coding)(w)

    def error(w, taus=taus):
        D = heat_atoms(squareform(w), taus) if model == "heat" else polynomial_atoms(squareform(w))
        return np.sum((X - fit.codes @ D) ** 2)

    step = 1e-6 * rng.standard_normal(45)
    assert gradient @ step == pytest.approx((error(w + step) - error(w - step)) / 2, rel=1e-4)
    for step in 1e-6 * np.eye(2) if model == "heat" else ():
        change = (error(w, taus * (1 + step)) - error(w, taus * (1 - step))) / 2
        assert fit.dilations @ step == pytest.approx(change, rel=1e-4)


def test_the_truth_is_stationary_for_the_polynomial_model():
    X, codes = polynomial_signals(TRUTH, 50, return_codes=True, random_state=0)
    loss = DictionaryLoss(X, Support.complete(10), read_polynomials(None), Budget(), n_atoms=3)
    value, gradient, *_ = loss(squareform(TRUTH.toarray()), Fit(codes.reshape(50, 20), None))
    assert value < 1e-18
    assert_allclose(gradient, 0, atol=1e-9)


@pytest.mark.parametrize("learn_taus", [False, True])
def test_heat_diffusion_descends_on_the_formula(learn_taus):
    X = heat_signals(TRUTH, 100, 0.01, random_state=0)
    result = heat_diffusion(
        X, (1, 3), alpha=0.02, beta=0.01, prune=0, learn_taus=learn_taus
    ).solve()
    W, (codes, taus) = dense(result), (result.variables[name] for name in ("codes", "taus"))
    fitted = codes.reshape(100, 20) @ heat_atoms(W, taus)
    cost = np.sum((X - fitted) ** 2) + 0.02 * np.abs(codes).sum() + 0.01 * np.sum(laplacian(W) ** 2)
    assert never_rises(result)
    assert W.sum() == pytest.approx(10)
    assert result.objective == pytest.approx(cost)
    assert_allclose(result.variables["signals"], fitted, atol=1e-8)
    assert np.array_equal(taus, (1, 3)) != learn_taus


def test_a_count_of_sources_lets_the_times_be_learned():
    X = heat_signals(TRUTH, 200, 0.003, taus=(0.7, 2.5), random_state=0)
    result = heat_diffusion(X, (1.2, 1.5), n_atoms=3, learn_taus=True).solve()
    assert_allclose(result.variables["taus"], (0.7, 2.5), rtol=0.1)
    assert gc.metrics.f_score(result, TRUTH) > 0.9


def test_polynomial_dictionary_descends_on_the_formula():
    X = polynomial_signals(TRUTH, 100, 0.01, random_state=0)
    result = polynomial_dictionary(X, n_atoms=4, prune=0).solve()
    codes = result.variables["codes"].reshape(100, 20)
    assert never_rises(result)
    assert np.count_nonzero(codes, axis=1).max() == 4
    error = np.sum((X - codes @ polynomial_atoms(dense(result))) ** 2)
    assert result.objective == pytest.approx(error, rel=1e-2)


@pytest.mark.parametrize(("taus", "least"), [((0.5, 2), 1), ((2.5, 4), 0.79)])
def test_heat_diffusion_recovers_small_graphs_with_the_edge_count_known(taus, least):
    for seed in range(200, 205):
        truth = erdos_renyi(10, 0.3, connected=True, random_state=seed)
        X = heat_signals(truth, 200, taus=taus, random_state=seed + 500)
        found = heat_diffusion(X, taus, alpha=0.01, beta=0.01, n_edges=truth.nnz // 2).solve()
        assert gc.metrics.f_score(found, truth) >= least


@pytest.mark.parametrize("model", MODELS)
def test_defaults_recover_weighted_graphs_from_noisy_signals(model):
    (recipe, draw), scores = MODELS[model], []
    for seed in range(300, 303):
        truth = erdos_renyi(25, 0.15, weights=(0.5, 1.5), connected=True, random_state=seed)
        found = recipe(draw(truth, 300, 0.01, random_state=seed + 500)).solve()
        scores.append((gc.metrics.f_score(found, truth), gc.metrics.relative_error(found, truth)))
    score, error = np.mean(scores, axis=0)
    assert score > 0.95
    assert error < 0.2


def test_open_kernels_turn_low_pass_where_the_data_is():
    truth = erdos_renyi(25, 0.15, connected=True, random_state=400)
    X = heat_signals(truth, 300, 0.01, random_state=401)
    found = polynomial_dictionary(X).solve()
    assert gc.metrics.f_score(found, truth) > 0.85 and "low-pass" in found.summary()
    assert_same_graph(polynomial_dictionary(X, **found.params).solve(), found)


@pytest.mark.parametrize("model", MODELS)
def test_defaults_find_a_star(model):
    (recipe, draw), star = MODELS[model], np.zeros((25, 25))
    star[0, 1:] = star[1:, 0] = 1
    assert gc.metrics.f_score(recipe(draw(star, 300, 0.01, random_state=7)).solve(), star) > 0.9


def test_the_lasso_is_optimal_among_many_atoms():
    W = erdos_renyi(60, 0.08, connected=True, random_state=0).toarray()
    D, X = heat_atoms(W * 60 / W.sum(), [0.5, 2]), heat_signals(W, 20, 0.01, random_state=0)
    lasso(D @ D.T, X @ D.T, 0.01, codes := np.zeros((20, 120)))
    slopes = 2 * (X - codes @ D) @ D.T / 0.01
    assert np.abs(slopes).max() < 1 + 1e-6
    assert_allclose(slopes[codes != 0], np.sign(codes[codes != 0]), atol=1e-6)


def test_a_background_is_set_aside_only_where_there_is_one(case):
    recipe, X = case
    assert not recipe(X, n_rounds=1).solve().variables["background"].any(axis=None)
    levels = 20.0 + np.arange(10)
    result = recipe(X + levels).solve()
    assert gc.metrics.f_score(dense(result), TRUTH) == 1
    assert "each node's median" in result.summary()
    assert_allclose(result.variables["background"] - levels, 0, atol=0.1)
    assert np.abs(result.variables["signals"] - X - levels).mean(axis=None) < 0.02
    kept = recipe(X + levels, center=False, n_rounds=1).solve()
    assert not kept.variables["background"].any(axis=None)


@pytest.mark.parametrize("recipe", [heat_diffusion, polynomial_dictionary])
def test_raw_temperatures_join_few_and_near_stations(recipe, real_data):
    table = pd.read_csv(real_data / "molene/temperature.csv", index_col=0)
    stations = pd.read_csv(real_data / "molene/stations.csv")
    distances = pdist(np.c_[stations.latitude, stations.longitude * np.cos(np.radians(48))])
    weights = squareform(dense(recipe(table[::2]).solve()))
    assert np.mean(weights > 0) < 0.3
    assert np.average(distances, weights=weights) < 0.65 * distances.mean()


def test_default_edges_ignore_unit_and_order(case):
    recipe, X = case
    expected = dense(recipe(X).solve())
    for unit in (1e-8, 1e8):
        found = dense(recipe(unit * X.iloc[:, ::-1]).solve())[::-1, ::-1]
        assert_array_equal(found > 0, expected > 0)
        assert_allclose(found, expected, atol=0.01)


def test_params_reproduce_the_graph_and_signals_follow_the_data(case):
    recipe, X = case
    result = recipe(X.T, nodes="rows", standardize=True, n_rounds=20).solve()
    assert_same_graph(recipe(X, **result.params).solve(), result)
    pd.testing.assert_frame_equal(result.variables["signals"], X.T, atol=0.3)


def test_added_atoms_apply(case):
    recipe, X = case
    free = recipe(X).solve()
    first, (i, j) = free.edges().iloc[0], np.argwhere(np.triu(dense(free) == 0, 1))[0]
    lower = np.zeros((10, 10))
    lower[i, j] = 0.01
    problem = recipe(X).subject_to(
        gc.ForbiddenEdges([(first.source, first.target)]),
        gc.DegreeBounds(upper=1.2),
        gc.EdgeBounds(lower),
    )
    result = problem.solve()
    assert result.to_frame().loc[first.source, first.target] == 0
    assert result.adjacency[i, j] >= 0.01
    assert result.degrees.max() <= 1.2 + 1e-5 < free.degrees.max()
    assert "dual_ascent (" in problem.explain()
    assert problem._repr_latex_()
    ring = (np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), 1, 1)) / 2
    assert_allclose(dense((recipe(X) + 1e6 * gc.PriorGraph(ring)).solve()), ring, atol=1e-3)
    with pytest.raises(gc.InfeasibleError, match="DegreeBounds"):
        problem.subject_to(gc.DegreeBounds(upper=0.5)).solve()


def test_cvxpy_code_applies_too():
    problem = heat_diffusion(heat_signals(TRUTH, 100, random_state=0), n_rounds=8, prune=0)
    result = problem.subject_to(gc.Custom(lambda g: g.degrees <= 1.2)).solve()
    expected = problem.subject_to(gc.DegreeBounds(upper=1.2)).solve()
    assert_allclose(dense(result), dense(expected), atol=0.01)


def test_pruning_gives_way_to_the_constraints():
    X, thin = heat_signals(TRUTH, 100, random_state=0), gc.EdgeBounds(upper=0.12)
    assert "weak edges are kept" in heat_diffusion(X, prune=1).subject_to(thin).solve().summary()
    with pytest.raises(gc.InfeasibleError, match="The 9 strongest edges cannot"):
        heat_diffusion(X, n_edges=9).subject_to(thin).solve()


def test_a_warm_start_is_matched_by_label(case):
    recipe, X = case
    first = recipe(X, prune=0).solve()
    again = recipe(X.iloc[:, ::-1], prune=0, n_rounds=1).solve(warm_start=first)
    assert_allclose(dense(again)[::-1, ::-1], dense(first), atol=0.05)
    assert recipe(X.rename(columns={"a": "z"}), n_rounds=3).solve(warm_start=first).converged


def test_a_time_limit_warns_and_still_gives_a_graph(case):
    recipe, X = case
    with pytest.warns(gc.ConvergenceWarning):
        result = recipe(X).solve(time_limit=1e-6)
    assert not result.converged
    assert result.degrees.sum() == pytest.approx(10, rel=0.01)


def test_awkward_data_gives_a_valid_graph(case):
    recipe, X = case[0], case[1].to_numpy()[:40]
    twins, constant = np.repeat(X[:, :4], 2, axis=1), np.c_[X, np.zeros(40)]
    for data in (twins, constant, X + 1e6, X[:, :2], X[:1], X > 0):
        result = recipe(data, n_rounds=30).solve()
        assert result.converged
        assert result.degrees.mean() == pytest.approx(1)
    lonely = gc.ForbiddenEdges([(0, other) for other in range(1, 10)])
    assert recipe(X, n_rounds=30).subject_to(lonely).solve().degrees[0] == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda X: heat_diffusion(X, []), "list of diffusion times"),
        (lambda X: heat_diffusion(X, [1, 1]), "same time twice"),
        (lambda X: heat_diffusion(X, 0), "taus must be above 0"),
        (lambda X: heat_diffusion(X, "long"), "taus"),
        (lambda X: heat_diffusion(X, alpha=1, n_atoms=2), "either alpha, or n_atoms"),
        (lambda X: heat_diffusion(X, alpha=0), "alpha must be above 0"),
        (lambda X: heat_diffusion(np.where(X > 2, np.nan, X)), "gaps in column"),
        (lambda X: heat_diffusion(np.ones((5, 4))), "the same values"),
        (lambda X: heat_diffusion(X[:1], center=True), "all background"),
        (lambda X: heat_diffusion(X, n_edges=67), "n_edges must be at most 66"),
        (lambda X: polynomial_dictionary(X, n_atoms=12), "fit any signal"),
        (lambda X: polynomial_dictionary(X, [[1], [2]]), "all constant"),
        (lambda X: polynomial_dictionary(X, [[1, np.nan]]), "finite coefficients"),
        (lambda X: polynomial_dictionary(X, np.exp), "kernels"),
        (lambda X: heat_signals(TRUTH, 5, n_atoms=21), "n_atoms must be at most 20"),
    ],
)
def test_bad_input_names_its_cause(call, cause, X):
    with pytest.raises(gc.InputError, match=cause):
        call(X)


@pytest.mark.parametrize(
    "recipe", [heat_diffusion, polynomial_dictionary, gc.recipes.graph_regression]
)
def test_too_many_nodes_are_refused_at_once(recipe):
    with pytest.raises(gc.TooLargeError):
        recipe(np.random.default_rng(0).random((2, 200_000))).solve()


def test_the_command_line_runs_them(case, tmp_path):
    recipe, X = case
    X.to_csv(source := tmp_path / "in.csv", index=False)
    arguments = [recipe.__name__, source, "--n-edges", 12, "-o", tmp_path / "out.csv"]
    assert main(["run", *map(str, arguments)]) == 0
    expected = recipe(X, n_edges=12).solve().edges()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, atol=1e-3)
