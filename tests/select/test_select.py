"""Paths, and the choice of a parameter by a count of edges, the BIC or cross-validation."""

import subprocess
import sys
from functools import partial

import cvxpy as cp
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.covariance import GraphicalLassoCV, graphical_lasso
from sklearn.model_selection import KFold

import graphcvx as gc
from graphcvx.recipes import causal_graph_process, log_degree
from graphcvx.runtime.reuse import Reuse
from graphcvx.select import cross_validate, edge_count, extended_bic, path, stability

from ..plain import solved
from ..recipe_data import ARCS, example

LASSO, TRUTH = gc.recipes.graphical_lasso, gc.simulate.path(12)
ALPHAS, TIGHT = [0.5, 0.2, 0.08, 0.03, 0.01], {"tol": 1e-10, "enet_tol": 1e-12, "max_iter": 1000}


@pytest.fixture(scope="module")
def chain():
    return gc.simulate.gmrf_signals(TRUTH, 400, ridge=0.5, random_state=0)


def rows_seen(tool, m=60, **settings):
    """Return the rows of each table that the tool fits, which holds its row numbers."""
    X, seen = np.random.default_rng(0).standard_normal((m, 4)), []
    X[:, 0] = np.arange(m)

    def spy(X, alpha=0.1):
        seen.append(X[:, 0].astype(int))
        return LASSO(X, alpha)

    with joblib.parallel_config(n_jobs=1):
        tool(spy, X, **settings)
    return [rows for rows in seen if len(rows) < m]


def test_importing_graphcvx_loads_neither_scikit_learn_nor_pandas():
    heavy = "{'sklearn', 'pandas', 'joblib', 'distributed', 'matplotlib'}"
    code = f"import sys, graphcvx; assert not {heavy} & set(sys.modules); graphcvx.estimators"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("recipe", "param", "values"),
    [(LASSO, "alpha", ALPHAS), (log_degree, "theta", [0.01, 0.001, 0.003])],
)
def test_a_path_gives_the_graphs_of_separate_solves(chain, recipe, param, values):
    found = path(recipe, chain, param, values)
    for value, result, n_edges in zip(values, found.results, found["n_edges"], strict=True):
        alone = recipe(chain, **{param: value}).solve()
        assert n_edges == alone.n_edges
        assert_allclose(result.adjacency.toarray(), alone.adjacency.toarray(), atol=1e-4)


@pytest.mark.parametrize("name", ["heat_diffusion", "polynomial_dictionary"])
def test_a_local_optimum_does_not_depend_on_the_values_before(name):
    X, settings = example(name)
    last = path(name, X, "n_edges", [3, 9], **settings).results[-1]
    alone = getattr(gc.recipes, name)(X, n_edges=9, **settings).solve()
    assert_allclose(last.adjacency.toarray(), alone.adjacency.toarray(), atol=1e-9)


@pytest.mark.parametrize("recipe", [partial(LASSO, alpha=0.1), partial(log_degree, theta=0.01)])
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_a_path_notices_data_that_is_overwritten_between_fits(chain, recipe, form):
    def overwriting(X, first):
        if isinstance(X, list):
            X[0][0] = first
        else:
            getattr(X, "iloc", X)[0, 0] = first
        return recipe(X)

    X, values = form(chain[:40]), [1.0, 5.0, 9.0]
    found = path(overwriting, X, values=values)["objective"]
    assert_allclose(found, [overwriting(X, v).solve().objective for v in values], rtol=1e-5)


def test_a_path_in_lanes_keeps_its_order(weather):
    X, values = weather.signals.iloc[:, :100], [4, 9, 2, 6, 3]
    found = path(log_degree, X, "k", values)["n_edges"].tolist()
    assert found == [log_degree(X, k).solve().n_edges for k in values]


def test_a_path_takes_fewer_iterations_than_separate_solves(chain):
    found = path(LASSO, chain, values=np.geomspace(0.3, 0.05, 20))
    cold = [LASSO(chain, alpha).solve() for alpha in found["alpha"]]
    warm, cold = (sum(r.history[-1]["iteration"] for r in rs) for rs in (found.results, cold))
    assert warm < cold


def test_a_path_too_large_to_keep_is_refused_after_its_first_solve():
    X = np.random.default_rng(0).standard_normal((20, 600))
    with pytest.raises(gc.TooLargeError, match="Use fewer values"):
        path(LASSO, X, values=[9.0] * 10**6)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
def test_statistics_are_shared_only_between_fits_to_the_same_data(chain, form):
    def covariance(X):
        return LASSO(X, 0.1).objective.summands[0].atom.covariance

    reuse, found, chain = Reuse(), [], form(chain)
    for X in (chain, chain, 2 * chain):
        with reuse.next_fit():
            found.append(covariance(X))
    assert found[0] is found[1]
    assert_allclose(found[2].values, 4 * found[0].values)
    assert covariance(chain) is not covariance(chain)


def test_default_values_run_from_no_edge_to_many_in_any_units(chain):
    found = path(LASSO, chain)
    assert len(found) == 20
    assert found["n_edges"][0] == 0 < found["n_edges"][1] < 50 < found["n_edges"][19]
    assert found["n_edges"].equals(path(LASSO, chain * np.logspace(-3, 3, 12))["n_edges"])


def test_default_values_pass_the_rush_of_edges_that_a_common_driver_causes(weather):
    alphas = path(LASSO, weather.signals.iloc[:, :60], n_values=3)["alpha"]
    assert alphas[0] > 0.9 > 0.02 > alphas[2]


def test_default_values_end_where_few_samples_allow_no_more_edges():
    found = path(LASSO, np.random.default_rng(0).standard_normal((10, 30)), n_values=3)
    assert found["alpha"][2] > 1e-3


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("n_edges", [0, 11, 30])
def test_a_count_of_edges_is_met_by_any_function_in_any_unit(chain, unit, n_edges):
    def mine(X, weight):
        cost = gc.GaussianLikelihood(X) + weight * gc.L1Sparsity()
        return gc.Problem(cost, [gc.PrecisionSet()])

    found = edge_count(mine, unit * chain, n_edges)
    assert found.graph.n_edges == mine(unit * chain, found.value).solve().n_edges == n_edges


def test_a_count_of_edges_is_met_from_a_covariance_alone(chain):
    assert edge_count(LASSO, None, 20, covariance=np.cov(chain.T)).graph.n_edges == 20


def test_a_count_that_is_out_of_reach_gives_the_nearest_and_says_so(chain):
    found = edge_count(log_degree, chain, 2)
    assert 6 <= found.graph.n_edges <= 11  # no node can be isolated
    assert "no value of theta" in found.summary()


def test_a_recipe_that_ranks_all_pairs_is_cut_to_its_strongest(chain):
    def ranking(X):
        return gc.recipes.network_deconvolution(X, radius=0.9)

    found, ranked = cross_validate(ranking, chain), ranking(chain).solve()
    assert found.param == "strongest"
    assert found.graph.edges().equals(ranked.threshold(n_edges=found.value).edges())
    assert gc.metrics.f_score(found.graph, TRUTH) > 0.85
    assert set(gc.compare(["correlation", "rbf_graph"], chain, strongest=9)["n_edges"]) == {9}


def test_the_extended_bic_is_the_published_formula(chain):
    (m, n), C, expected = chain.shape, np.cov(chain.T, bias=True), []
    for alpha in ALPHAS:
        precision, refit = graphical_lasso(C, alpha, **TIGHT)[1], cp.Variable((n, n), PSD=True)
        solved(cp.trace(C @ refit) - cp.log_det(refit), [refit[precision == 0] == 0])
        covariance = np.linalg.inv(refit.value)
        fit = stats.multivariate_normal(chain.mean(axis=0), covariance).logpdf(chain).sum()
        price = np.log(m) + 4 * 0.3 * np.log(n)
        expected.append(-2 * fit + np.count_nonzero(np.triu(precision, 1)) * price)
    for data in ({"X": chain}, {"X": None, "covariance": C, "n_samples": m}):
        found = extended_bic(LASSO, values=ALPHAS, gamma=0.3, **data)
        assert_allclose(found["bic"], expected, rtol=1e-5)
        assert found.value == ALPHAS[np.argmin(expected)]


def test_the_bic_finds_no_edge_in_noise():
    assert not extended_bic(LASSO, np.random.default_rng(0).normal(size=(200, 15))).graph.n_edges


def test_cross_validation_agrees_with_scikit_learn(chain):
    # scikit-learn centres each test fold by its own mean, so every fold is given mean 0.
    X = np.vstack([fold - fold.mean(axis=0) for fold in np.split(chain, 4)])
    theirs = GraphicalLassoCV(alphas=ALPHAS, cv=4, **TIGHT).fit(X)
    for cv in (4, KFold(4), list(KFold(4).split(X))):
        ours = cross_validate(LASSO, X, "alpha", ALPHAS, cv=cv)
        assert_allclose(ours["score"], theirs.cv_results_["mean_test_score"][:5], atol=1e-4)
        assert ours.value == theirs.alpha_
    assert_allclose(ours.graph.precision, theirs.precision_, atol=1e-4)


def test_a_graph_without_a_likelihood_is_scored_by_regressions_on_its_neighbours(chain):
    train, test = chain[:300], chain[300:]
    found = cross_validate(log_degree, chain, "k", [3], cv=[(range(300), range(300, 400))])
    expected = 0.0
    for node, row in enumerate(log_degree(train, k=3).solve().adjacency.toarray()):
        A, B = (np.column_stack([X[:, row > 0], np.ones(len(X))]) for X in (train, test))
        slopes, (squares,), *_ = np.linalg.lstsq(A, train[:, node])
        noise = np.sqrt(squares / (300 - A.shape[1]))
        expected += stats.norm(B @ slopes, noise).logpdf(test[:, node]).mean()
    assert found["score"][0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_cross_validation_finds_the_degree_of_a_chain_in_any_layout(chain, form):
    found = cross_validate(log_degree, form(chain.T), values=[6, 2, 4], cv=3, nodes="rows")
    assert found.value == 2


def test_gaps_are_scored_around(chain):
    X = np.where(np.random.default_rng(0).random(chain.shape) < 0.1, np.nan, chain)
    assert cross_validate(LASSO, X, values=[2.0, 0.05], cv=3).value == 0.05
    assert extended_bic(log_degree, X, values=[2, 8]).value == 2


def test_one_standard_error_and_a_scorer_of_your_own(chain):
    values = np.geomspace(0.1, 0.003, 12)
    best, simple = (cross_validate(LASSO, chain, values=values, pick=p) for p in ("best", "one_se"))
    assert simple.value > best.value
    fewest = cross_validate(LASSO, chain, values=ALPHAS, scoring=lambda g, test: -g.n_edges)
    assert fewest.value == ALPHAS[0]
    assert "end of the range" in cross_validate(LASSO, chain, values=ALPHAS[:3]).summary()


def test_a_value_without_an_optimum_in_a_fold_is_ruled_out(chain):
    found = cross_validate(LASSO, chain[:16], values=[0.3, 0.0], cv=2)
    assert found.value == 0.3
    assert "failed in a fold (At alpha=0.0: No optimum" in found.summary()


@pytest.mark.parametrize(
    ("tool", "settings"), [(cross_validate, {"values": [0.1]}), (stability, {"n_resamples": 6})]
)
@pytest.mark.parametrize("by", ["groups", "block_size"])
def test_groups_and_blocks_are_never_cut(tool, settings, by):
    units = np.arange(60) % 10 if by == "groups" else np.arange(60) // 6
    fitted = rows_seen(tool, **settings, **{by: units if by == "groups" else 6})
    assert len(fitted) >= 5
    assert all(set(np.bincount(units[rows])) == {0, 6} for rows in fitted)


def test_groups_stop_repeated_rows_from_leaking_into_the_test_folds(chain):
    X = pd.DataFrame(np.tile(chain[:30], (5, 1)))
    groups = pd.Series(np.arange(150) % 30).sample(frac=1, random_state=0)  # aligned by label
    leaky, sound = (cross_validate(LASSO, X, values=ALPHAS, groups=g) for g in (None, groups))
    assert leaky.value == 0.01 < 0.08 <= sound.value


def test_an_interrupt_does_not_wait_for_the_folds_that_are_running(chain):
    calls = []

    def interrupted(X, alpha):
        calls.append(alpha)
        if len(X) == len(chain) and len(calls) > 10:
            raise KeyboardInterrupt
        return LASSO(X, alpha)

    with pytest.raises(KeyboardInterrupt):
        cross_validate(interrupted, chain, values=[0.1] * 2000)
    assert len(calls) < 1000


def test_a_causal_process_is_scored_by_its_forecasts():
    X, _ = example("causal_graph_process")
    cv = [(range(200), range(200, 240))]
    found = cross_validate(lambda X, a: causal_graph_process(X, 2, a), X, values=[0.1], cv=cv)
    fit = causal_graph_process(X[:200], 2, 0.1).solve()
    errors = np.array([X[t] - fit.forecast(X[:t])[0] for t in range(2, 240)])
    expected = stats.norm(0, errors[:198].std(axis=0)).logpdf(errors[200:]).sum(axis=1).mean()
    assert found["score"][0] == pytest.approx(expected)


def test_the_bic_finds_the_order_of_a_process():
    coefficients = [[0, 1], [-0.4, 0, 0]]
    X = gc.simulate.causal_process_signals(ARCS, 800, coefficients=coefficients, random_state=0)
    assert extended_bic(causal_graph_process, X, "order", [1, 2, 3, 4], alpha=0.01).value == 2


def test_the_coupling_of_a_joint_problem_can_be_cross_validated(chain):
    def joint(tables, strength):
        problems = {name: LASSO(X, 0.05) for name, X in tables.items()}
        return gc.JointProblem(problems, strength * gc.FusedCoupling())

    # Both groups follow one model, so tying them helps.
    found = cross_validate(joint, {"a": chain[:40], "b": chain[40:80]}, values=[0, 0.3], cv=2)
    assert found.value == 0.3
    assert found.graph.keys == ["a", "b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: path(LASSO(X), X), "must be a function"),
        (lambda X: path("lasso", X), "recipe must be one of"),
        (lambda X: path(LASSO, X, "lambda"), "parameter of graphical_lasso must be one of"),
        (lambda X: path(LASSO, X, "alpha", alpha=1), "cannot also be set"),
        (lambda X: path(LASSO, X, values=[]), "one or more values"),
        (lambda X: path(LASSO, X, values=[1, -1]), "At alpha=-1: alpha must be at least 0"),
        (lambda X: path(LASSO, X, solve={"tolerance": 1}), "key of solve"),
        (lambda X: path(lambda X, a, b: None, X), "give all but one"),
        (lambda X: path(lambda X, a: None, X), "must return a problem"),
        (lambda X: path("diffusion_polytope", X, values=[1]), "Say which parameter"),
        (lambda X: path(lambda X, a: LASSO(X, 9), X), "Every value of a gives 0 edges"),
        (lambda X: path(LASSO, X * np.inf), "infinity"),
        (lambda X: edge_count(LASSO, X, 2.5), "whole number"),
        (lambda X: extended_bic(LASSO, None, covariance=np.eye(3)), "n_samples="),
        (lambda X: cross_validate(LASSO, X, cv=1), "cv must be at least 2"),
        (lambda X: cross_validate(LASSO, X, cv=[([0, 1], [999])]), "positions from 0 to 399"),
        (lambda X: cross_validate(LASSO, X, groups=[1, 2]), "each of the 400 observations"),
        (lambda X: cross_validate(LASSO, X, groups=np.arange(400) % 3), "at least 5 groups"),
        (lambda X: stability(LASSO, X, groups=[None] * 400), "no label for observation 0"),
        (lambda X: stability(LASSO, X, groups=range(400), block_size=2), "either groups or"),
        (lambda X: stability(LASSO, X, block_size=200), "at least 4 blocks"),
        (lambda X: path(LASSO, X, values=np.array(0.1)), "values must list"),
        (lambda X: stability(LASSO, X, n_resamples=5), "must be even"),
        (lambda X: stability(LASSO, X, random_state="x"), "random_state"),
        (lambda X: stability(LASSO, None, covariance=np.eye(3)), "needs the data"),
        (lambda X: gc.compare(X, [LASSO]), "recipes first"),
        (lambda X: gc.compare([LASSO], X, k=3), "None of the recipes"),
        (lambda X: gc.compare([LASSO], X, np.eye(3)), "truth covers 3 nodes"),
    ],
)
def test_bad_arguments_are_named(chain, call, message):
    with pytest.raises(gc.InputError, match=message):
        call(chain)


def test_compare_tabulates_edges_overlaps_and_scores_and_keeps_going_after_a_failure(chain):
    recipes = [LASSO, "correlation", "ising", lambda X: log_degree(X, k=2), log_degree(chain, k=4)]
    found = gc.compare(recipes, chain, TRUTH)
    names = ["graphical_lasso", "correlation", "ising", "recipe 4", "recipe 5"]
    assert list(found.table.index) == names
    assert "third value" in found["error"]["ising"]
    graphs = LASSO(chain).solve(), gc.recipes.correlation(chain).solve()
    first, second = ({(a, b) for a, b, _ in graph.edges().to_numpy()} for graph in graphs)
    assert found.overlap.iloc[0, 1] == pytest.approx(len(first & second) / len(first | second))
    assert found["n_edges"]["correlation"] == len(second)
    assert found["f_score"]["correlation"] == gc.metrics.f_score(graphs[1], TRUTH)
    assert (found["seconds"].dropna() > 0).all()


def test_every_report_plots_and_shows_labels_as_text(chain):
    X = pd.DataFrame(chain[:, :5], columns=["<b>", "$x_$", "=1+1", "d", "e"])
    reports = [
        path(LASSO, X, n_values=4),
        path(LASSO, X, values=[9.0]),
        edge_count(LASSO, X, 4),
        extended_bic("laplacian_mle", X, "kind", ["generalized", "combinatorial"], alpha=0),
        cross_validate(LASSO, X, n_values=4),
        stability(LASSO, X, n_resamples=4, threshold=0.7),
        stability(LASSO, X, n_resamples=2, alpha=9),
        gc.compare({"<b>$x_$": LASSO, "process": causal_graph_process}, X),
        gc.compare([LASSO, "time_varying"], X, gc.simulate.path(5), window=200),
    ]
    for report in reports:
        axes = np.ravel(report.plot())
        axes[0].figure.draw_without_rendering()
        plt.close(axes[0].figure)
        assert report.summary() in repr(report)
        assert "<b>" not in report._repr_html_()


def test_a_comparison_draws_every_recipe_however_many():
    graph = gc.Result(gc.simulate.path(3), list("abc"))
    assert len(gc.compare(dict.fromkeys("abcdefghijklm", graph)).plot()) == 13
    plt.close("all")
