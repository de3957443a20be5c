"""Denoising, gaps, ridge, transduction and label propagation, against the formulas."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.semi_supervised import LabelSpreading

import graphcvx as gc
from graphcvx import signal as sg
from graphcvx.simulate import grid, path

from .test_filters import KINDS, assert_near, dense_laplacian, noise, weighted

GRAPHS = pytest.mark.parametrize(
    "W", [weighted(30), weighted(1100), grid(3, 150)], ids=["dense", "iterated", "factored"]
)


def few_labels(n, n_classes=3):
    return np.where(np.arange(n) < 9, np.arange(n) % n_classes, -1)


@GRAPHS
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("gamma", "power"), [(0.3, 1), (1e4, 1), (0.3, 2)])
def test_denoising_is_the_closed_form(W, kind, gamma, power):
    y, L = (
        50 + noise(9 if kind == "normalized" else 2, W.shape[0]),
        np.linalg.matrix_power(dense_laplacian(W, kind), power),
    )
    expected = np.linalg.solve(np.eye(len(L)) + gamma * L, y.T).T
    assert_near(sg.denoise(W, y, gamma, power=power, laplacian=kind), expected, 1e-7)


def test_denoising_solves_the_papers_program_and_keeps_each_components_mean():
    W, y, f = sparse.block_diag([weighted(15), path(4), [[0]]]), noise(20), cp.Variable(20)
    roughness = cp.quad_form(f, cp.psd_wrap(dense_laplacian(W)))
    cp.Problem(cp.Minimize(5 / 2 * cp.sum_squares(f - y) + roughness)).solve()
    found = sg.denoise(W, y, 2 / 5)
    assert_near(found, f.value, 1e-6)
    assert_near(np.add.reduceat(found, [0, 15, 19]), np.add.reduceat(y, [0, 15, 19]))


@pytest.mark.parametrize("side", [15, 30])
@pytest.mark.parametrize("power", [1, 2])
def test_the_default_gamma_is_near_the_best_in_any_unit(side, power):
    W, wave = grid(side, side), np.cos(np.linspace(0, 5, side))
    clean = np.outer(wave, wave).ravel()
    y = clean + 0.3 * noise(side**2)
    found = sg.denoise(W, y, power=power)
    best = min(np.std(sg.denoise(W, y, g, power=power) - clean) for g in np.geomspace(0.1, 300, 9))
    assert np.std(found - clean) < 1.4 * best
    assert_near(sg.denoise(1e6 * W, 1e-9 * y, power=power) / 1e-9, found, 1e-7)
    assert_near(sg.denoise(W, y, sg.choose_gamma(W, y, power=power), power=power), found)


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_smoothness_is_the_sobolev_seminorm(power):
    W, x = weighted(30), noise(2, 30)
    values, U = np.linalg.eigh(dense_laplacian(W))
    assert_near(sg.smoothness(W, 1e4 + x, power), (x @ U[:, 1:]) ** 2 @ values[1:] ** power, 1e-6)


@GRAPHS
@pytest.mark.parametrize("gamma", [0, 0.5])
def test_filled_gaps_solve_their_equations(W, gamma):
    L, x = dense_laplacian(W), noise(3, W.shape[0])
    x[:2, 5:] = x[2, ::3] = np.nan
    for given, found in zip(x, sg.fill_gaps(W, x, gamma), strict=True):
        known = ~np.isnan(given)
        assert_near((L @ found)[~known], np.zeros((~known).sum()), 1e-8)
        assert_near((given - found)[known], gamma * (L @ found)[known], 1e-8 * gamma)


def test_gaps_are_filled_by_label_and_stay_where_nothing_is_known():
    x = pd.Series({"c": 4, "z": None, "b": None, "a": 0})
    graph = nx.Graph({"a": "b", "b": "c", "z": ""})
    pd.testing.assert_series_equal(sg.fill_gaps(graph, x), x.fillna({"b": 2}))


@pytest.mark.parametrize("thread", [1e-7, 1e-13, 1e-40])
@pytest.mark.parametrize("cluster", [weighted(20, 1), grid(40, 40)], ids=["small", "large"])
def test_a_cluster_that_hangs_by_a_thread_takes_that_threads_value(thread, cluster):
    W = sparse.block_diag([weighted(700), cluster], format="lil")
    W[3, 700] = W[700, 3] = thread
    x = np.r_[noise(100), np.full(W.shape[0] - 100, np.nan)]
    assert_near(sg.fill_gaps(W, x)[700:], np.full(cluster.shape[0], x[3]), 1e-6)


def test_threads_far_below_round_off_still_share_in_proportion():
    # Resistances in series: 1e40 from the left end to the first pair, then 1e30, then 3e40.
    W = np.diag([1e-40, 1, 1e-30, 1, 1e-40 / 3], 1)
    assert_near(sg.fill_gaps(W + W.T, [0, *[np.nan] * 4, 4]), [0, 1, 1, 1, 1, 4], 1e-9)


def test_ridge_solves_the_papers_program():
    W, F, y = weighted(30), 3 + noise(30, 4), np.r_[np.arange(10.0), np.full(20, np.nan)]
    b, offset = cp.Variable(4), cp.Variable()
    roughness = cp.quad_form(b, cp.psd_wrap(F.T @ dense_laplacian(W) @ F))
    cost = cp.sum_squares(F[:10] @ b + offset - y[:10]) + 2 * cp.sum_squares(b) + 0.1 * roughness
    cp.Problem(cp.Minimize(cost)).solve()
    fit = sg.ridge(W, F, y, 2, 0.1)
    assert_near(np.r_[fit.coefficients, fit.intercept], np.r_[b.value, offset.value], 1e-6)
    assert_near(fit.predict(F), fit.fitted)


def test_ridge_without_the_graph_is_scikit_learns_and_keeps_labels(frame):
    features = frame.iloc[:3].T.set_axis(list("uvw"), axis=1)
    y = frame.iloc[3:5].assign(a=np.nan, e=np.nan)
    fit = sg.ridge(nx.path_graph(frame.columns[::-1]), features, y, 0.5, gamma=0)
    known = y.columns.drop(["a", "e"])
    peer = Ridge(0.5).fit(features.loc[known], y[known].T)
    assert_near(fit.coefficients[["u", "v", "w"]], peer.coef_)
    assert_near(fit.fitted, peer.predict(features).T)
    pd.testing.assert_frame_equal(fit.predict(features[["w", "u", "v"]]), fit.fitted)


def test_ridge_on_the_identity_is_soft_propagation():
    W, labels = weighted(30), few_labels(30)
    Y = np.where(labels < 0, np.nan, labels == np.arange(3)[:, None])
    scores = sg.propagate_labels(W, labels, return_scores=True, method="soft", gamma=0.4)[1]
    assert_near(sg.ridge(W, np.eye(30), Y, 0, 0.4, intercept=False).fitted, scores.T)


@GRAPHS
def test_propagation_solves_its_equations(W):
    labels, L = few_labels(W.shape[0]), dense_laplacian(W)
    Y, M = 1.0 * (labels[:, None] == np.arange(3)), np.diag(1.0 * (labels >= 0))
    S = np.eye(len(L)) - dense_laplacian(W, "normalized")

    def scores(**options):
        return sg.propagate_labels(W, labels, return_scores=True, **options)[1]

    harmonic = scores(method="harmonic")
    assert harmonic.min() >= 0
    assert_near(harmonic.sum(axis=1), np.ones(len(L)), 1e-8)
    assert_near(harmonic[9:], np.linalg.solve(L[9:, 9:], -L[9:] @ Y), 1e-8)
    assert_near(scores(method="soft", gamma=2), np.linalg.solve(M + 2 * L, Y), 1e-8)
    spread = 0.1 * np.linalg.solve(np.eye(len(L)) - 0.9 * S, Y)
    assert_near(scores(method="spreading", alpha=0.9), spread, 1e-8)


def test_flat_scores_from_lopsided_labels_still_tell_the_classes():
    truth = np.arange(1500) % 3
    W = gc.recipes.neighbor_graph(noise(1500, 10) + 3 * np.eye(10)[truth]).solve().adjacency
    labels = np.where((np.arange(1500) < 6) | ((np.arange(1500) < 30) & (truth == 0)), truth, -1)
    plain, scores = sg.propagate_labels(W, labels, return_scores=True, method="harmonic")
    found = sg.propagate_labels(W, labels, center=True)
    assert plain.tolist() == scores.argmax(axis=1).tolist()
    assert np.mean(found != truth) < 0.15 < 0.5 < np.mean(plain != truth)
    beside = sg.propagate_labels(
        sparse.block_diag([W, path(900)]), np.r_[labels, [2] * 900], center=True
    )
    assert beside[:1500].tolist() == found.tolist()


def test_scores_that_are_the_same_everywhere_go_to_the_largest():
    labels = np.r_[-1, 0, 1, 1, np.full(4997, -1)]
    for center in (False, True):
        found = sg.propagate_labels(nx.star_graph(5000), labels, center=center)
        assert set(found[labels < 0]) == {1}


def test_spreading_predicts_as_scikit_learn_does():
    W, labels = weighted(60), few_labels(60)
    peer = LabelSpreading(lambda *_: W.toarray(), alpha=0.8, max_iter=500, tol=1e-10)
    found = sg.propagate_labels(W, labels, method="spreading", alpha=0.8)
    assert found.tolist() == peer.fit(np.zeros((60, 1)), labels).transduction_.tolist()


def test_a_small_alpha_still_gives_far_nodes_the_nearer_class():
    labels = np.r_[0, np.full(398, -1), 1]
    found = sg.propagate_labels(path(400), labels, method="spreading", alpha=0.5)
    assert found.tolist() == [0] * 200 + [1] * 200


@pytest.mark.parametrize("method", ["balanced", "harmonic", "soft", "spreading", "wavelets"])
def test_isolated_nodes_keep_their_label_or_stay_without(method):
    graph = nx.Graph({"a": "b", "c": "d", "p": "", "q": "", "x": "y"})
    labels = {"a": "cat", "d": "dog", "p": "dog"}
    if method == "wavelets":
        found = sg.transduce(graph, labels).labels
    else:
        found = sg.propagate_labels(graph, labels, method=method)
    assert found.to_dict() == {**labels, "b": "cat", "c": "dog", "q": -1, "x": -1, "y": -1}


@pytest.mark.parametrize(("n_classes", "alpha"), [(2, 0.01), (3, 0.5)])
def test_transduction_solves_the_papers_program(n_classes, alpha):
    bank, labels = sg.wavelets(weighted(25), 3), few_labels(25, n_classes)
    found = sg.transduce(bank, labels, alpha=alpha, ridge=0.3, tol=1e-9)
    b = cp.Variable((4, 25))
    f = sum(Phi @ b[j] for j, Phi in enumerate(bank.analyze(np.eye(25))))
    cost = cp.sum_squares(np.where(labels[:9] == 1, 1, -1) - f[:9]) + 0.3 * cp.sum_squares(b[0])
    cost += alpha * cp.sum(cp.norm(b[1:], axis=0))
    best = cp.Problem(cp.Minimize(cost)).solve()
    assert_near(found.scores[:, 1], f.value, 1e-3)
    b.value = found.coefficients[:, 1]
    assert cost.value == pytest.approx(best, rel=1e-6)
    assert found.gap <= 1e-9


def test_transduction_reaches_nodes_far_from_any_label():
    labels, truth = np.full((100, 4), -1), np.repeat([0, 1], 200)
    labels[25, 1], labels[74, 2] = 0, 1
    assert np.mean(sg.transduce(grid(100, 4), labels.ravel()).labels == truth) > 0.95


def test_all_wavelets_vanish_exactly_from_the_threshold_on():
    bank, labels = sg.wavelets(weighted(25), 3), few_labels(25, 2)
    Phi, y = bank.analyze(np.eye(25))[:, :9], 2.0 * labels[:9] - 1
    r = y - Phi[0] @ np.linalg.solve(Phi[0].T @ Phi[0] + np.eye(25), Phi[0].T @ y)
    threshold = 2 * np.linalg.norm(r @ Phi[1:], axis=0).max()
    for factor, n_groups in ((1.001, 0), (0.99, 1)):
        found = sg.transduce(bank, labels, alpha=factor * threshold, ridge=1)
        assert found.coefficients[1:, 0].any(axis=0).sum() == n_groups


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sg.transduce(path(3), [1, -1, -1]), "two classes.*unlabelled="),
        (lambda: sg.propagate_labels(path(3), [0, -1, 1], alpha=0.5), 'method="spreading"'),
        (lambda: sg.propagate_labels(path(3), [0, -1, 1], method="spreading", alpha=1), "alpha"),
        (lambda: sg.denoise(path(3), [0, 1, 2], -1), "gamma"),
        (lambda: sg.ridge(path(3), np.eye(3), [np.nan] * 3), "known value"),
        (lambda: sg.ridge(path(3), np.eye(4), [0, 1, 2]), "features covers 4 nodes"),
    ],
)
def test_bad_input_is_told_what_to_do(call, message):
    with pytest.raises(gc.InputError, match=message):
        call()


def test_wavelets_denoise_brittanys_temperatures(real_data):
    hours = pd.read_csv(real_data / "molene" / "temperature.csv", index_col="time")
    graph, clean = gc.recipes.log_degree(hours[:372], k=5).solve(), hours[372:]
    noisy = clean + 1.5 * noise(*clean.shape)
    for bank in (sg.wavelets(graph), sg.wavelets(graph, order=30), sg.tight_wavelets(graph)):
        for level in (1.5, None):
            assert np.std((bank.denoise(noisy, level) - clean).to_numpy()) < 2 / 3 * 1.5
