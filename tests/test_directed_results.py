"""Results that are directed, or that hold graphs on different nodes."""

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
