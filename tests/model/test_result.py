import csv
import json

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse

import graphcvx as gc

from ..plain import dense

HOSTILE = ["<b>", "$x_$", "=1+1", "-5", 'é,"q"']


def known(labels="abcde"):
    """A path with weights 3, 1, 2, and a node apart."""
    W = np.diag([3.0, 1, 2, 0], 1)
    return gc.Problem(gc.PriorGraph(W + W.T), nodes=list(labels)).solve()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_views_of_the_graph_agree():
    result = known()
    assert type(result.adjacency) is type(result.laplacian) is sparse.csr_array
    assert result.edges().values.tolist() == [["a", "b", 3], ["b", "c", 1], ["c", "d", 2]]
    assert result.to_frame("laplacian").loc["b"].tolist() == [-3, 4, -1, 0, 0]
    assert_allclose(nx.to_numpy_array(result.to_networkx(), list("abcde")), dense(result))
    assert_allclose(result.to_pygsp().L.toarray(), result.laplacian.toarray())
    assert result.components() == [list("abcd"), ["e"]]
    with pytest.raises(gc.InputError, match="'adjacency', 'laplacian'"):
        result.to_frame("precision")


def test_derived_graphs_carry_no_certificate():
    result = known()
    assert result.threshold(weight=2).edges().weight.tolist() == [3, 2]
    assert result.threshold(n_edges=1).edges().weight.tolist() == [3]
    assert result.subgraph("b").edges().values.tolist() == [["a", "b", 3], ["b", "c", 1]]
    assert result.subgraph("a", hops=3).nodes == list("abcd")
    assert np.isnan(result.threshold(n_edges=1).gap)
    assert result.n_edges == 3


def test_signs_can_be_dropped(X):
    result = gc.Problem(gc.GaussianLikelihood(X[:, :5]), gc.PrecisionSet()).solve()
    assert dense(result).min() < 0
    assert_allclose(dense(result.positive()), np.maximum(dense(result), 0))
    assert_allclose(dense(result.absolute()), np.abs(dense(result)))
    assert result.positive().adjacency.nnz == (dense(result) > 0).sum()


def test_saved_graphs_read_back_exactly(frame, tmp_path):
    result = gc.recipes.log_degree(frame).solve()
    for name in ("g.csv", "g.graphml", "g.mtx"):
        result.save(tmp_path / name)
    assert pd.read_csv(tmp_path / "g.csv", converters={"weight": float}).equals(result.edges())
    assert np.array_equal(nx.to_numpy_array(nx.read_graphml(tmp_path / "g.graphml")), dense(result))
    assert np.array_equal(io.mmread(tmp_path / "g.mtx").toarray(), dense(result))
    with pytest.raises(gc.InputError, match=r"\.csv, \.graphml, \.mtx"):
        result.save(tmp_path / "g.npz")


def test_a_failed_save_leaves_the_old_file(X, tmp_path, monkeypatch):
    graph = gc.recipes.log_degree(X, theta=0.02).solve()
    (tmp_path / "g.mtx").write_text("old")
    monkeypatch.setattr("scipy.io.mmwrite", lambda *arguments, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        graph.save(tmp_path / "g.mtx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_labels_stay_text(tmp_path):
    result = known(HOSTILE)
    result.save(tmp_path / "g.csv")
    ax = result.plot(color=dict(zip(HOSTILE, HOSTILE, strict=True)))
    ax.figure.canvas.draw()  # "$x_$" would fail here if it were read as mathematics

    assert pd.read_csv(tmp_path / "g.csv").target.tolist() == ["$x_$", "'=1+1", "-5"]
    assert "<b>" not in result._repr_html_()
    assert "&lt;b&gt;" in result._repr_html_()
    assert [text.get_text() for text in ax.texts] == HOSTILE
    joint = gc.JointProblem({"<b>": gc.Problem(gc.LogDegree(), nodes=3)}, gc.GroupCoupling())
    assert "<b>" not in joint._repr_latex_() + joint.explain()._repr_html_()


def test_saved_files_obey_their_formats_whatever_the_labels(tmp_path):
    names = ["a\r=1+1", "bell\x07", 'say "b", c', "long " * 300, *(f"n {k}" for k in range(200))]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, len(names))), columns=names)
    graph = gc.recipes.log_degree(X, k=3).solve()
    for suffix in ("csv", "graphml", "mtx"):
        graph.save(tmp_path / f"g.{suffix}")

    with (tmp_path / "g.csv").open(newline="") as stream:
        _, *rows = csv.reader(stream)
    assert [[a, b, float(weight)] for a, b, weight in rows] == graph.edges().to_numpy().tolist()
    assert list(nx.read_graphml(tmp_path / "g.graphml")) == [names[0], r"bell\x07", *names[2:]]
    lines = (tmp_path / "g.mtx").read_text().splitlines()
    assert max(map(len, lines)) < 1024
    assert json.loads("".join(x[9:] for x in lines if x.startswith("% nodes: "))) == names
    assert np.array_equal(io.mmread(tmp_path / "g.mtx").toarray(), dense(graph))
