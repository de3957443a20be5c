import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import graphcvx as gc
from graphcvx.recipes import rbf_graph
from graphcvx.signal import propagate_labels

from ..plain import assert_same_graph, dense, manifold


@pytest.mark.parametrize(("n", "m"), [(40, 5), (1500, 3), (1500, 60)])
@pytest.mark.parametrize("symmetrize", ["union", "intersection"])
@pytest.mark.parametrize("local", [False, True])
def test_rbf_graph_is_the_kernel_on_scikit_learns_neighbours(n, m, symmetrize, local):
    points = manifold(np.random.default_rng(0), n, m)
    picked = kneighbors_graph(points, 7, mode="distance").toarray()
    radii, Z = picked.max(axis=1), cdist(points, points, "sqeuclidean")
    mask = (np.maximum if symmetrize == "union" else np.minimum)(picked, picked.T) > 0
    width = np.outer(radii, radii) if local else 2 * radii.mean() ** 2

    result = rbf_graph(points.T, 7, symmetrize=symmetrize, local_scaling=local).solve()

    assert_allclose(dense(result), mask * np.exp(-Z / width), atol=1e-9)
    assert_same_graph(rbf_graph(points, nodes="rows", **result.params).solve(), result)


@pytest.mark.parametrize("copies", [3, 500])
def test_rbf_graph_gives_repeated_points_k_neighbours_and_no_loop(copies):
    points = np.repeat(np.random.default_rng(0).random((1500 // copies, 2)), copies, axis=0)
    W = dense(rbf_graph(points.T, 5, sigma=1).solve())
    Z = cdist(points, points, "sqeuclidean") + np.diag(np.full(1500, np.inf))
    assert not W.diagonal().any()
    assert np.count_nonzero(W) <= 2 * 5 * 1500
    assert_allclose(-np.sort(-W, axis=1)[:, :5], np.exp(-np.sort(Z, axis=1)[:, :5] / 2))


def test_rbf_graph_extends_like_any_recipe(frame):
    balanced = rbf_graph(frame, 5).subject_to(gc.DegreeBounds(1, 1)).solve()
    assert_allclose(balanced.degrees, 1, atol=1e-6)
    reordered = gc.Problem(rbf_graph(frame, 5).objective, nodes=frame.columns[::-1]).solve()
    assert_allclose(dense(reordered)[::-1, ::-1], dense(rbf_graph(frame, 5).solve()))


def test_scores_on_a_path_are_linear_in_position():
    labels, scores = propagate_labels(
        gc.simulate.path(6), [7, -1, -1, -1, -1, 3], return_scores=True
    )
    assert labels.tolist() == [7, 7, 7, 3, 3, 3]
    assert_allclose(scores, np.linspace([0, 1], [1, 0], 6), atol=1e-9)


def test_scores_solve_the_harmonic_equations():
    W = gc.simulate.erdos_renyi(
        80, 0.1, weights=(0.01, 5), connected=True, random_state=0
    ).toarray()
    labels = np.r_[np.arange(9) % 3, np.full(71, -1)]
    L = np.diag(W.sum(axis=1)) - W
    expected = np.linalg.solve(L[9:, 9:], W[9:, :9] @ np.eye(3)[labels[:9]])
    scores = propagate_labels(W, labels, return_scores=True, method="harmonic")[1]
    assert_allclose(scores[9:], expected, atol=1e-8)


def test_a_cluster_that_hangs_by_a_thread_gets_that_threads_class():
    W = np.zeros((6, 6))
    W[2:, 2:], W[1, 2], W[0, 1] = np.triu(np.ones(4), 1), 1e-13, 1
    assert propagate_labels(W + W.T, [0, 1, -1, -1, -1, -1]).tolist() == [0, 1, 1, 1, 1, 1]


def test_labels_are_aligned_and_a_component_without_any_stays_unlabelled():
    graph = nx.Graph(["ab", "bc", "cd", "xy"])
    expected = {"a": "cat", "b": "cat", "c": "dog", "d": "dog", "x": -1, "y": -1}
    assert propagate_labels(graph, {"d": "dog", "a": "cat"}).to_dict() == expected
    assert propagate_labels(graph, ["cat", -1, -1, "dog", -1, -1]).tolist() == [*expected.values()]
    gaps = propagate_labels(
        graph, pd.Series([np.nan, np.nan, 1, np.nan, np.nan, 0], list("yxdcba"))
    )
    assert gaps.fillna(9).tolist() == [0, 0, 1, 1, 9, 9]


@pytest.mark.parametrize(
    ("graph", "labels", "message"),
    [
        (gc.simulate.path(3), [0, -1, 0], "two classes"),
        (gc.simulate.path(3), [0, 1], "covers 2 nodes"),
        (-gc.simulate.path(3), [0, -1, 1], "negative"),
        (np.eye(3, k=1), [0, -1, 1], "symmetric"),
    ],
)
def test_bad_arguments_are_named(graph, labels, message):
    with pytest.raises(gc.InputError, match=message):
        propagate_labels(graph, labels)


@pytest.mark.parametrize("n", [40, 900])
@pytest.mark.parametrize("options", [{}, {"sigma": 0.3}, {"local_scaling": True}])
def test_a_threshold_keeps_every_pair_that_the_dense_kernel_does(n, options):
    points = np.random.default_rng(n).standard_normal((n, 3))
    squares = cdist(points, points, "sqeuclidean")
    radii = np.sqrt(np.sort(squares)[:, 3])
    width = 2 * options.get("sigma", radii.mean()) ** 2
    kernel = np.exp(-squares / (np.outer(radii, radii) if "local_scaling" in options else width))
    expected = kernel * (kernel >= 0.05) * (1 - np.eye(n))

    result = rbf_graph(points.T, 3, threshold=0.05, **options).solve()

    assert_allclose(dense(result), expected, atol=1e-6)
    assert result.n_edges == np.count_nonzero(expected) / 2
    assert_same_graph(rbf_graph(points.T, **result.params).solve(), result)


def test_a_threshold_that_no_pair_meets_gives_no_edges(X):
    assert rbf_graph(X, threshold=1).solve().n_edges == 0


@pytest.mark.parametrize("atom", [gc.AllowedEdges, gc.ForbiddenEdges])
@pytest.mark.parametrize("share", [0.08, 0.5, 0.98])
@pytest.mark.parametrize(
    "options", [{}, {"local_scaling": True}, {"symmetrize": "intersection"}, {"threshold": 0.5}]
)
def test_under_a_mask_the_neighbours_are_the_nearest_allowed_ones(atom, share, options):
    n, k, rng = 60, 4, np.random.default_rng(2)
    points = pd.DataFrame(rng.standard_normal((3, n))).add_prefix("n")
    allowed = np.triu(rng.random((n, n)) < share, 1)
    allowed |= allowed.T
    squares = np.square(points.to_numpy().T[:, None] - points.to_numpy().T).sum(axis=2)
    squares[~allowed] = np.inf
    picks = allowed & (squares <= np.sort(squares, axis=1)[:, [k - 1]])
    radii = np.sqrt(np.where(picks, squares, 0).max(axis=1))
    radii[radii == 0] = radii[radii > 0].mean()
    widths = np.outer(radii, radii) if "local_scaling" in options else 2 * radii.mean() ** 2
    kernel = np.exp(-squares / widths)
    kept = picks & picks.T if "symmetrize" in options else picks | picks.T
    expected = kernel * (kernel >= 0.5 if "threshold" in options else kept)

    mask = pd.DataFrame(allowed ^ (atom is gc.ForbiddenEdges), points.columns, points.columns)
    recipe = gc.recipes.rbf_graph(points, k, **options)
    reordered = gc.Problem(recipe.objective, nodes=list(rng.permutation(points.columns)))
    for problem in (recipe, reordered):
        found = problem.subject_to(atom(mask)).solve().to_frame()
        assert np.abs(found.loc[mask.index, mask.index].to_numpy() - expected).max() < 1e-6
