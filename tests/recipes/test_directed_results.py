"""Results that are directed, or that hold graphs on different nodes."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmread

import graphcvx as gc
from graphcvx.data.graphs import symmetric_adjacency

ARCS = np.array([[0.5, 2, 0, 0], [0, 0, 0, 0], [0, -3, 0, 0], [0, 0, 0, 0]])
GRAPH = gc.Result(sparse.csr_array(ARCS), list("abcd"), directed=True)


def listed(graph):
    return list(graph.edges().itertuples(index=False, name=None))


def test_every_arc_is_listed_once_and_self_loops_count():
    assert listed(GRAPH) == [("a", "a", 0.5), ("a", "b", 2), ("c", "b", -3)]
    assert GRAPH.n_edges == 3
    assert "3 directed edges" in GRAPH.summary()
    assert isinstance(GRAPH.to_networkx(), nx.DiGraph)
    assert_array_equal(nx.to_numpy_array(GRAPH.to_networkx()), ARCS)
    assert_array_equal(GRAPH.laplacian.toarray(), np.diag(ARCS.sum(axis=1)) - ARCS)


def test_derived_graphs_keep_directions():
    assert listed(GRAPH.threshold(n_edges=1)) == [("c", "b", -3)]
    assert listed(GRAPH.positive().without_loops()) == [("a", "b", 2)]
    assert listed(GRAPH.absolute().threshold(weight=2.5)) == [("c", "b", 3)]
    assert listed(GRAPH.subgraph("b")) == listed(GRAPH)
    assert GRAPH.components() == [["a", "b", "c"], ["d"]]
    assert listed(GRAPH.undirected()) == [("a", "b", 1), ("b", "c", -1.5)]
    with pytest.raises(gc.InputError, match=r"undirected\(\)"):
        symmetric_adjacency(GRAPH)


def test_every_format_keeps_directions(tmp_path):
    for name in ("g.csv", "g.graphml", "g.mtx"):
        GRAPH.save(tmp_path / name)
    assert pd.read_csv(tmp_path / "g.csv").equals(GRAPH.edges())
    assert_array_equal(nx.to_numpy_array(nx.read_graphml(tmp_path / "g.graphml")), ARCS)
    assert_array_equal(mmread(tmp_path / "g.mtx").toarray(), ARCS)


def test_a_reversed_arc_is_wrong_and_self_loops_are_not_scored():
    truth = nx.DiGraph([("b", "c"), ("a", "b")])
    assert gc.metrics.f_score(GRAPH, truth) == 0.5


def test_graphs_on_different_nodes_list_and_save(tmp_path):
    pair, triple = (
        gc.Result(sparse.csr_array(1 - np.eye(len(nodes))), nodes) for nodes in ([0, 1], [*"xyz"])
    )
    both = gc.Result(None, list(range(6))).with_graphs({"layers": pair, "places": triple})
    assert "2 graphs on 2 and 3 nodes, 4 edges" in both.summary()
    assert both.threshold(n_edges=1).edges()["source"].tolist() == [0, "x"]
    for name in ("g.csv", "g.graphml", "g.mtx"):
        both.save(tmp_path / name)
    assert pd.read_csv(tmp_path / "g.csv")["target"].tolist() == ["1", "y", "z", "z"]
    assert nx.read_graphml(tmp_path / "g.graphml").number_of_edges() == 4
    assert mmread(tmp_path / "g.mtx").shape == (5, 5)


def delayed_series(seed, smoothness=0.0, m=1500):
    """Return a graph, and series on which it acts after two steps."""
    truth = gc.simulate.random_digraph(8, 0.2, max_radius=0.4, random_state=seed).toarray()
    series = np.random.default_rng(seed).standard_normal((m, 8))
    for t in range(2, m):
        series[t] += smoothness * series[t - 1] + series[t - 2] @ truth
    return truth, series


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("smoothness", [0.0, 0.5])
@pytest.mark.parametrize("alpha", [None, 0.1])
def test_effects_in_the_last_lag_are_edges(seed, smoothness, alpha):
    truth, series = delayed_series(seed, smoothness)
    result = gc.recipes.causal_graph_process(series, 2, alpha).solve()
    assert np.mean(result.adjacency.toarray()[truth != 0] != 0) > 0.85
    assert alpha or gc.metrics.f_score(result, truth) > 0.85  # a plain lasso adds false arcs
    assert len(result.edges()) == result.n_edges
    assert "after lag 1" in result.summary()
    rows, cols = result.adjacency.nonzero()
    effects = result.variables["lags"][result.variables["delays"][rows, cols] - 1, rows, cols]
    assert np.array_equal(result.adjacency[rows, cols], effects)
    first = gc.recipes.causal_graph_process(series, 2, alpha, arcs="first_lag").solve()
    assert np.array_equal(first.adjacency.toarray(), result.variables["lags"][0])
    assert "more pairs act only after lag 1" in first.summary()


@pytest.mark.parametrize("seed", range(3))
def test_the_graph_of_a_polynomial_process_is_its_first_lag(seed):
    truth = gc.simulate.random_digraph(10, 0.3, max_radius=0.55, random_state=seed)
    polynomials = [[0, 1], [-0.3, 0, 0.3]]
    X = gc.simulate.causal_process_signals(truth, 500, coefficients=polynomials, random_state=seed)
    result = gc.recipes.causal_graph_process(X, 2, 0.05).solve()
    assert np.array_equal(result.adjacency.toarray(), result.variables["lags"][0])


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("upper", [0.2, np.full((8, 8), 0.2)])
def test_every_listed_edge_obeys_the_bounds_and_the_mask(order, upper):
    truth, series = delayed_series(0, 0.5)
    forbidden = np.abs(truth) == np.abs(truth).max()
    problem = gc.recipes.causal_graph_process(series, order, 0.05, arcs="any_lag")
    result = problem.subject_to(gc.EdgeBounds(-0.1, upper), gc.ForbiddenEdges(forbidden)).solve()
    assert result.edges().weight.between(-0.1, 0.2).all()
    assert np.array_equal(result.adjacency.diagonal(), np.full(8, 0.2))
    assert not result.adjacency.toarray()[forbidden].any()


def test_bounds_on_self_loops_give_the_optimum_and_nan_leaves_them_free():
    series, A = delayed_series(1, 0.5, 300)[1], cp.Variable((8, 8))
    past, now = (x - x.mean(axis=0) for x in (series[:-1], series[1:]))
    cost = cp.sum_squares(now - past @ A) / 2 / len(now) + 0.05 * cp.sum(cp.abs(A))
    for upper in (np.full((8, 8), 0.2), np.where(np.eye(8), np.nan, 0.2)):
        cp.Problem(cp.Minimize(cost), [np.nan_to_num(upper, nan=9) >= A]).solve(cp.CLARABEL)
        problem = gc.recipes.causal_graph_process(series, 1, 0.05)
        result = problem.subject_to(gc.EdgeBounds(upper=upper)).solve()
        assert np.abs(result.adjacency - A.value).max() < 1e-4
