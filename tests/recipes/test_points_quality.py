"""The defaults for points: a graph without islands, and classes from a few labels."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import graphcvx as gc
from graphcvx.recipes import neighbor_graph
from graphcvx.signal import propagate_labels, transduce

from ..neighbors.test_large import cap_of, connected_distances
from ..plain import dense


def mixture(sizes, dimension=200, copies=1, seed=0):
    """Return normal clusters and their classes. Three points get some near copies."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = rng.standard_normal((classes.size, dimension)) + 4.2 * np.eye(dimension)[classes]
    for first in range(0, 3 * copies, copies):
        group = slice(first, first + copies)
        points[group] = points[first] + 0.05 * rng.standard_normal((copies, dimension))
        classes[group] = classes[first]
    return points, classes


def n_components(graph):
    return connected_components(graph, directed=False)[0]


def some_labels(classes, count, seed):
    rng, labels = np.random.default_rng(seed), np.full(classes.size, -1)
    for name in np.unique(classes):
        labels[rng.permutation(np.flatnonzero(classes == name))[:count]] = name
    return labels


def poisson_learning(W):
    """Return the method of Calder et al. (2020), by a dense inverse."""
    degrees = W.sum(axis=1)
    green = np.linalg.inv(np.diag(degrees) - W.toarray() + np.outer(degrees, degrees))

    def predict(labels):
        one_hot = np.eye(labels.max() + 1)[labels[labels >= 0]]
        return (green[:, labels >= 0] @ (one_hot - one_hot.mean(axis=0))).argmax(axis=1)

    return predict


def accuracy(method, classes, count, draws=10):
    trials = (some_labels(classes, count, seed) for seed in range(draws))
    return np.mean([np.mean((method(labels) == classes)[labels < 0]) for labels in trials])


@pytest.mark.parametrize("copies", [2, 3])
def test_near_copies_do_not_mislead_spectral_clustering(copies):
    points, classes = mixture([250] * 4, copies=copies)
    clustering = SpectralClustering(4, affinity="precomputed", n_init=2, random_state=0)
    found = clustering.fit_predict(neighbor_graph(points).solve().adjacency)
    assert adjusted_rand_score(classes, found) > 0.85
    assert n_components(neighbor_graph(points, connect=0).solve().adjacency) == 4


@pytest.mark.parametrize("k", [4, 10, 20])
@pytest.mark.parametrize("copies", [3, 8, 30])
def test_the_graph_joins_whatever_the_nearest_neighbours_join(copies, k):
    points = mixture([100] * 4, copies=copies, seed=k)[0]
    W = neighbor_graph(points, k).solve().adjacency
    assert W.nnz / 400 == pytest.approx(k, rel=0.05)
    assert n_components(W) == n_components(W + kneighbors_graph(points, k))


@pytest.mark.parametrize("name", ["pbmc", "worm", "banking", "cora", "agnews"])
def test_real_points_form_one_component(real_data, name):
    if name in ("cora", "agnews"):
        points = sparse.load_npz(real_data / f"points/{name}_sparse.npz")
        problem = neighbor_graph(points, metric="cosine")
    else:
        problem = neighbor_graph(np.load(real_data / f"points/{name}.npz")["X"])
    result = problem.solve()
    assert (result.solver, result.exact, n_components(result.adjacency)) == ("dual_ascent", True, 1)


def test_the_graph_is_the_optimum_of_its_formula_in_plain_cvxpy():
    points = mixture([20, 20], dimension=10, copies=3)[0]
    result = neighbor_graph(points, 5).solve()
    W, Z = cp.Variable((40, 40), symmetric=True), connected_distances(points, 5)
    cost = result.params["theta"] * cp.sum(cp.multiply(Z, W)) + cp.sum_squares(W) / 2
    limits = [W >= 0, cap_of(result) >= W, cp.diag(W) == 0]
    cp.Problem(cp.Minimize(cost - cp.sum(cp.log(cp.sum(W, axis=1)))), limits).solve(cp.CLARABEL)
    assert_allclose(dense(result), W.value, atol=1e-3)
    assert_allclose(dense(neighbor_graph(points, **result.params).solve()), W.value, atol=1e-3)


@pytest.mark.parametrize("k", [10, 20])
def test_tied_distances_give_k_neighbours_whatever_the_order_and_the_unit(k):
    rng = np.random.default_rng(1)
    points, order = rng.integers(2, size=(1000, 11)), rng.permutation(1000)
    result = neighbor_graph(points, k).solve()
    assert result.adjacency.nnz / 1000 == pytest.approx(k, rel=0.05)
    moved = neighbor_graph(0.37 * points[order], **result.params).solve()
    assert_allclose(dense(moved), dense(result)[np.ix_(order, order)], atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_equidistant_groups_of_repeats_get_few_edges_at_a_moderate_theta(seed):
    points = np.eye(100)[np.random.default_rng(seed).integers(100, size=300)]
    result = neighbor_graph(points, 3).solve()
    assert result.n_edges < 1.1 * neighbor_graph(points, 3, connect=0).solve().n_edges
    assert result.params["theta"] < 1000


@pytest.mark.parametrize("extension", ["degrees", "total", "barrier", "edge", "mask"])
def test_the_cap_follows_the_atoms_that_are_added(extension):
    points = mixture([100] * 3, copies=3)[0]
    problem, required = neighbor_graph(points), sparse.coo_array(([5.0], ([7], [99])), (300, 300))
    result = {
        "degrees": problem.subject_to(gc.DegreeBounds(3, 3)),
        "total": problem.subject_to(gc.TotalWeight(30)),
        "barrier": problem + 9 * gc.LogDegree(),
        "edge": problem.subject_to(gc.EdgeBounds(lower=required + required.T)),
        "mask": problem.subject_to(gc.AllowedEdges(kneighbors_graph(points, 30))),
    }[extension].solve()
    W = dense(result)
    assert W.astype(bool).sum() / 300 == pytest.approx(10, rel=0.05)
    assert n_components(result.adjacency) == 1
    assert W[0, 1] < 0.25 * np.median(result.degrees)
    assert extension != "edge" or W[7, 99] == pytest.approx(5)


def test_the_cap_lets_few_allowed_pairs_meet_a_degree():
    ring = sparse.eye_array(31, k=1) + sparse.eye_array(31, k=30)
    problem = neighbor_graph(mixture([31], dimension=5)[0])
    result = problem.subject_to(gc.AllowedEdges(ring), gc.DegreeBounds(1, 1)).solve()
    assert_allclose(result.adjacency.data, 0.5, atol=1e-5)


def test_the_cap_lets_a_few_nodes_have_much_larger_degrees():
    degrees = np.r_[[100.0] * 4, np.ones(96)]
    problem = neighbor_graph(mixture([100], dimension=5)[0])
    result = problem.subject_to(gc.DegreeBounds(degrees, degrees)).solve()
    assert_allclose(result.degrees, degrees, rtol=1e-4)


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csr_array.toarray])
def test_the_cap_lets_a_strong_prior_have_its_weights(convert):
    ring = sparse.csr_array(sparse.eye_array(150, k=1) + sparse.eye_array(150, k=149))
    problem = neighbor_graph(mixture([150], dimension=5)[0])
    result = (problem + 1e4 * gc.PriorGraph(convert(ring + ring.T))).solve()
    assert_allclose(dense(result), (ring + ring.T).toarray(), atol=0.02)


def test_a_conflict_with_the_cap_says_how_to_remove_it():
    points = mixture([20], dimension=5)[0]
    heavy = gc.Custom(lambda g: g.adjacency[0, 1] - g.adjacency[0, 2] >= 50)
    with pytest.raises(gc.InfeasibleError, match="connect=0"):
        neighbor_graph(points, 5).subject_to(heavy).solve()
    assert dense(neighbor_graph(points, 5, connect=0).subject_to(heavy).solve())[0, 1] > 49.9


@pytest.mark.parametrize("dimension", [2, 7, 30])
def test_the_chosen_theta_does_not_follow_the_order_of_the_points(dimension):
    points = np.random.default_rng(dimension).standard_normal((1200, dimension))
    forward, backward = (neighbor_graph(x).solve() for x in (points, points[::-1]))
    assert forward.params == backward.params
    assert_allclose(dense(backward)[::-1, ::-1], dense(forward), atol=1e-5)


@pytest.mark.parametrize("connect", [None, 0])
def test_a_point_that_gaps_make_equal_to_many_gets_the_usual_scale(connect):
    points = np.random.default_rng(2).standard_normal((300, 4))
    points[:30, 0], points[0, 1:], points[-1] = 0.0, np.nan, 1e6
    result = neighbor_graph(points, connect=connect).solve()
    assert np.count_nonzero(dense(result)[0]) < 150  # with the outlier's scale, it has them all
    alone = result.attach(points[:1]).toarray()
    assert_allclose(result.attach(points[[0, -1]]).toarray()[:1], alone)
    tiny = neighbor_graph(1e-6 * points, **result.params).solve()
    assert_allclose(tiny.attach(1e-6 * points[:1]).toarray(), alone, atol=1e-5)


@pytest.mark.parametrize("connect", [-1, 2.5, True, "auto"])
def test_connect_is_a_count(connect):
    with pytest.raises(gc.InputError, match="connect"):
        neighbor_graph(np.eye(5), connect=connect)


@pytest.mark.parametrize("name", ["digits", "mixture", "unequal"])
def test_one_label_a_class_does_as_well_as_poisson_learning(name):
    points, classes = {
        "digits": lambda: [part[:1000] for part in load_digits(return_X_y=True)],
        "mixture": lambda: mixture([250] * 4),
        "unequal": lambda: mixture([700, 200, 100], dimension=50),
    }[name]()
    W = neighbor_graph(points).solve().adjacency
    rival = accuracy(poisson_learning(W), classes, 1)
    assert accuracy(lambda labels: propagate_labels(W, labels), classes, 1) > rival - 0.02


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
def test_unequal_classes_lose_nothing_against_harmonic_scores(share):
    points, classes = mixture([700, 250, 50], dimension=100)
    W = neighbor_graph(points).solve().adjacency
    labels = np.where(np.arange(1000) < 1000 * share, classes, some_labels(classes, 1, 0))
    found, scores = propagate_labels(W, labels, return_scores=True)
    harmonic = propagate_labels(W, labels, method="harmonic")
    assert np.mean(found == classes) >= np.mean(harmonic == classes) - 0.005
    assert found.tolist() == scores.argmax(axis=1).tolist()
    assert_allclose(scores.sum(axis=1), 1)
    assert_allclose(scores[labels >= 0], np.eye(3)[labels[labels >= 0]])


def test_each_component_is_balanced_by_itself():
    points, classes = mixture([100] * 3, dimension=20)
    W, labels = neighbor_graph(points).solve().adjacency, some_labels(classes, 2, 0)
    others = np.r_[[2] * 50, 3, [-1] * 349]
    graph = sparse.block_diag([W, gc.simulate.path(200), gc.simulate.path(200)])
    found, scores = propagate_labels(graph, np.r_[labels, others], return_scores=True)
    assert_allclose(scores[:300, :3], propagate_labels(W, labels, -1, True)[1], atol=1e-6)
    assert found[300:].tolist() == [2] * 50 + [3] * 150 + [-1] * 200


def test_transduction_works_on_a_graph_without_low_frequencies():
    points, classes = mixture([250] * 4, dimension=400)
    W = neighbor_graph(points).solve().adjacency
    rival = accuracy(poisson_learning(W), classes, 5, draws=3)
    assert accuracy(lambda labels: transduce(W, labels).labels, classes, 5, draws=3) > rival - 0.05
