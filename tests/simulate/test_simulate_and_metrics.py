import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from sklearn import metrics as sk

import graphcvx as gc
from graphcvx import metrics, simulate

from ..plain import squared_distances

W = simulate.erdos_renyi(6, 0.5, weights=(0.5, 1.5), connected=True, random_state=0).toarray()
L, EYE = np.diag(W.sum(axis=1)) - W, np.eye(6)


def test_random_graphs_have_their_expected_edges():
    assert simulate.erdos_renyi(400, 0.1, random_state=0).nnz == pytest.approx(
        400 * 399 * 0.1, rel=0.04
    )
    blocks = simulate.stochastic_block([100, 200], 0.3, 0.05, random_state=0).toarray()
    assert blocks[:100, 100:].mean() == pytest.approx(0.05, rel=0.1)
    assert blocks[100:, 100:].mean() == pytest.approx(0.3, rel=0.05)
    assert nx.is_tree(nx.Graph(simulate.barabasi_albert(50, random_state=0)))
    assert nx.is_isomorphic(nx.Graph(simulate.grid(3, 4)), nx.grid_2d_graph(3, 4))
    with pytest.raises(gc.InputError, match="connected"):
        simulate.erdos_renyi(5, 0, connected=True)


def test_geometric_graph_has_gaussian_weights():
    graph, points = simulate.random_geometric(20, return_positions=True, random_state=0)
    kernel = np.exp(-squared_distances(points.T) / 0.5) - np.eye(20)
    assert_allclose(graph.toarray(), kernel * (kernel >= 0.75))


@pytest.mark.parametrize(
    ("draw", "settings", "covariance"),
    [
        (simulate.smooth_signals, {"noise": 0.5}, np.linalg.pinv(L) + 0.25 * EYE),
        (simulate.smooth_signals, {"kind": "heat", "strength": 0.3}, expm(-0.6 * L)),
        (simulate.smooth_signals, {"kind": "tikhonov"}, np.linalg.matrix_power(EYE + L, -2)),
        (simulate.gmrf_signals, {"ridge": 2}, np.linalg.inv(L + 2 * EYE)),
        (simulate.stationary_signals, {"filter": [1, 0.3]}, (EYE + 0.3 * W) @ (EYE + 0.3 * W)),
        (simulate.stationary_signals, {}, expm(2 * W / np.linalg.norm(W, 2))),
    ],
)
def test_signals_have_their_models_covariance(draw, settings, covariance):
    X = draw(W, 100_000, **settings, random_state=0)
    assert_allclose(np.cov(X.T), covariance, atol=0.02 * covariance.max())
    assert np.array_equal(X, draw(W, 100_000, **settings, random_state=0))


def test_signals_keep_labels_and_refuse_bad_models():
    assert list(simulate.smooth_signals(nx.path_graph("abc"), 3).columns) == list("abc")
    with pytest.raises(gc.InputError, match="symmetric"):
        simulate.smooth_signals(np.triu(W), 3)
    with pytest.raises(gc.InputError, match="positive definite"):
        simulate.gmrf_signals(precision=L)


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_scikit_learn_over_pairs(seed):
    truth = simulate.erdos_renyi(20, 0.3, random_state=seed).toarray()
    found = simulate.erdos_renyi(20, 0.4, weights=(1, 9), random_state=9).toarray().round()
    t, f = truth[np.triu_indices(20, 1)], found[np.triu_indices(20, 1)]
    assert metrics.scores(found, truth) == pytest.approx(
        {
            "f_score": sk.f1_score(t, f > 0),
            "precision": sk.precision_score(t, f > 0),
            "recall": sk.recall_score(t, f > 0),
            "average_precision": sk.average_precision_score(t, f),
            "relative_error": np.linalg.norm(f * t.sum() / f.sum() - t) / np.linalg.norm(t),
        }
    )


def test_scores_align_labels():
    assert metrics.f_score(nx.path_graph("abcd"), nx.Graph(["cd", "ab", "cb"])) == 1
    assert metrics.f_score(nx.Graph(["ab", "cd"]), nx.Graph(["ab", "ed"])) == 0.5
    classes = {"d": 1, "a": 0, "b": 0, "c": 0}
    assert metrics.edge_accuracy(nx.path_graph("abcd"), classes) == pytest.approx(2 / 3)


def test_log_degree_recovers_a_geometric_graph_from_smooth_signals():
    truth = simulate.random_geometric(40, sigma=0.35, connected=True, random_state=0)
    X = simulate.smooth_signals(truth, 1000, kind="tikhonov", random_state=0)
    assert metrics.f_score(gc.recipes.log_degree(X, k=truth.nnz / 40).solve(), truth) > 0.8


def test_bundled_data_comes_with_its_credit(weather):
    assert weather.signals.shape == (365, 144)
    assert weather.signals.isna().sum().sum() == 44
    assert list(weather.coordinates.index) == list(weather.signals.columns)
    assert "without warranty" in weather.credit
    brain = gc.datasets.fmri()
    assert brain.signals.shape == (250, 28)
    assert brain.node_info.counterpart["APHG"] == "RAntPHG"
    assert "NIPY" in brain.credit


def test_a_table_of_edges_is_as_directed_as_the_other_graph():
    table = pd.DataFrame({"source": ["b", "b", "a"], "target": ["a", "c", "c"]})
    arcs = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")]
    assert metrics.f_score(nx.Graph(arcs), table) == pytest.approx(2 * 2 / 7)
    assert metrics.f_score(nx.DiGraph(arcs), table) == pytest.approx(2 * 1 / 7)
    assert metrics.precision(table, nx.to_pandas_adjacency(nx.Graph(arcs))) == pytest.approx(2 / 3)
    assert metrics.recall(table[1:], table) == pytest.approx(2 / 3)
    with pytest.raises(gc.InputError, match="opposite directions"):
        metrics.f_score(pd.DataFrame(arcs, columns=["source", "target"]), table)
    with pytest.raises(gc.InputError, match="not nodes: 'b'"):
        metrics.f_score(W, table)


def test_a_graph_scores_perfectly_against_its_own_edges(frame):
    directed = gc.recipes.causal_graph_process(frame, alpha=0.2)
    for problem in (gc.recipes.log_degree(frame), directed):
        graph = problem.solve()
        assert_allclose(list(metrics.scores(graph, graph.edges()).values()), [1, 1, 1, 1, 0])
    one_edge = pd.DataFrame({"source": [3], "target": [2]})
    assert metrics.recall(one_edge, simulate.path(6)) == pytest.approx(1 / 5)
