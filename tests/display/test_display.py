import base64
import io
import re

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import graphcvx as gc
from graphcvx import display

from ..model.test_result import HOSTILE, known


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_plot_puts_labelled_coordinates_on_a_map(weather):
    result = gc.recipes.log_degree(weather.signals.iloc[:, :100], k=4).solve()
    ax = result.plot(positions=weather.node_info[::-1], color=weather.signals.mean())
    edges, nodes = ax.collections
    assert len(edges.get_segments()) == result.n_edges
    assert_allclose(nodes.get_offsets(), weather.coordinates[:100])
    assert_allclose(nodes.get_array(), weather.signals.mean()[:100])
    assert ax.get_xlabel() == "longitude"


def test_automatic_layout_keeps_neighbours_close():
    result = gc.Problem(gc.PriorGraph(gc.simulate.grid(6, 6))).solve()
    lengths = [np.linalg.norm(a - b) for a, b in result.plot().collections[0].get_segments()]
    assert max(lengths) < 1.3 * min(lengths)


def test_joint_and_empty_graphs_plot(X):
    joint = gc.JointProblem([gc.recipes.log_degree(X, theta=0.02)] * 2, gc.GroupCoupling()).solve()
    assert [ax.get_title()[:2] for ax in joint.plot()] == ["0:", "1:"]
    assert known().threshold(n_edges=0).plot().get_title() == "5 nodes, 0 edges"


def test_colours_are_colours_and_not_class_names():
    faces = known().plot(color=["red", "blue", "red", "red", "red"]).collections[1].get_facecolors()
    assert faces[:2, :3].tolist() == [[1, 0, 0], [0, 0, 1]]
    assert known().plot(color=(0, 1, 0)).collections[1].get_facecolors().tolist() == [[0, 1, 0, 1]]
    with pytest.raises(gc.InputError, match="color must be"):
        known().plot(color="degree")


def test_any_kind_of_graph_is_drawn():
    for graph in (nx.path_graph(4), gc.simulate.path(4), gc.simulate.path(4).toarray()):
        assert display.plot_graph(graph).get_title() == "4 nodes, 3 edges"


def test_an_arrow_points_from_the_row_to_the_column():
    ax = display.plot_graph([[0, 0], [1, 0]], positions=[[0, 0], [0, 1]])
    heads, arcs, _ = ax.collections
    assert_allclose(arcs.get_segments()[0][[0, -1]], [[0, 1], [0, 0]])
    tip = heads.get_paths()[0].vertices[0]
    assert tip[1] < -5 * abs(tip[0])
    assert ax.get_title() == "2 nodes, 1 arcs"


def test_a_signal_of_both_signs_is_centred_on_zero():
    dots = known().plot(color=[-1.0, 0, 1, 4, None]).collections[1]
    assert dots.get_clim() == (-4, 4)


def test_many_graphs_show_a_dozen_or_as_many_as_there_are_axes():
    many = known().with_graphs({k: known() for k in range(50)})
    axes = many.plot()
    assert (len(axes), axes[0].figure.get_suptitle()) == (12, "12 of 50 graphs")
    two = many.plot_adjacency(ax=plt.subplots(1, 2)[1])
    assert [ax.get_title().split(":")[0] for ax in two] == ["0", "49"]
    with pytest.raises(gc.InputError, match="ax must be"):
        known().plot(ax=two)


def test_positions_go_to_the_graphs_that_they_fit():
    both = known().with_graphs({"first": known("vwxyz"), "second": known()})
    positions = {label: (k, k**2) for k, label in enumerate("abcde")}
    first, second = both.plot(positions)
    assert_allclose(second.collections[1].get_offsets(), list(positions.values()))
    assert [text.get_text() for text in first.texts] == list("vwxyz")
    with pytest.raises(gc.InputError, match="not nodes"):
        both.plot({"q": (0, 0)})


def test_found_edges_are_judged_by_label():
    truth = nx.Graph([("b", "a"), ("c", "b"), ("a", "e"), ("d", "e")])
    positions = {label: (k, k**2) for k, label in enumerate("abcde")}
    ax = known().plot_against(truth, positions)
    assert [text.get_text() for text in ax.get_legend().texts] == ["2 true", "1 false", "2 missed"]
    assert_allclose(ax.collections[1].get_segments(), [[positions["c"], positions["d"]]])
    assert ax.get_title() == "F-score 0.57"
    with pytest.raises(gc.InputError, match="one for each"):
        known().with_graphs({0: known(), 1: known()}).plot_against([truth])


def test_adjacency_is_sorted_by_class():
    result = known()
    ax = result.plot_adjacency(order=dict(zip("abcde", "$<$<$", strict=True)))
    order = [0, 2, 4, 1, 3]
    assert_allclose(ax.images[0].get_array(), result.adjacency.toarray()[np.ix_(order, order)])
    assert [text.get_text() for text in ax.get_xticklabels()] == ["$", "<"]


def test_a_large_graph_is_summed_in_blocks_and_laid_out_by_its_clusters():
    graph = gc.simulate.stochastic_block([700] * 3, 0.015, 0.0002, random_state=0)
    cells = display.plot_adjacency(graph).images[0].get_array()
    assert (cells.shape, cells.sum()) == ((250, 250), graph.sum())

    groups = display.node_positions(graph).to_numpy().reshape(3, 700, 1, 2)
    nearest = np.linalg.norm(groups - groups.mean(axis=1)[:, 0], axis=3).argmin(axis=2)
    assert np.mean(nearest == np.arange(3)[:, None]) > 0.98


def test_thousands_of_components_get_places_of_their_own():
    pieces = sparse.block_diag([gc.simulate.path(3)] * 500 + [sparse.csr_array((2000, 2000))])
    assert not display.node_positions(pieces).duplicated().any()


def test_convergence_shows_every_recorded_error(X):
    result = gc.recipes.graphical_lasso(X, alpha=0.1).solve()
    line = result.plot_convergence().lines[0].get_ydata()
    assert_allclose(line[~np.isnan(line)], [max(s["error"], 1e-16) for s in result.history])
    assert "No iterations" in result.positive().plot_convergence().texts[0].get_text()


def test_a_method_that_alternates_shows_its_falling_objective(X):
    result = gc.recipes.sigrep(X, alpha=1, beta=1).solve()
    assert np.all(np.diff(result.plot_convergence().lines[0].get_ydata()) <= 1e-6)
    assert result.plot_convergence().get_xlabel() == "round"
    assert result.plot_convergence(of="error").get_ylabel() == "error"


def test_a_result_shows_a_picture_and_opens_no_figure():
    result = known(HOSTILE).with_graphs({"<i>": known(HOSTILE), "$x_$": known(HOSTILE)})
    html = result._repr_html_()
    picture = base64.b64decode(re.search('base64,([^"]*)', html)[1])
    assert plt.imread(io.BytesIO(picture)).std() > 0
    assert "<i>" not in html
    assert not plt.get_fignums()
    known(HOSTILE).plot_adjacency().figure.canvas.draw()
    known().plot(color=pd.Series(np.arange(5.0), name="$x_$")).figure.canvas.draw()


def test_the_slider_solves_again_and_reports_errors(X):
    handle, picture, summary = display.slider(gc.recipes.log_degree, X, "k", [2, 4, 6, 50]).children
    before = bytes(picture.value)
    handle.value = 6
    assert bytes(picture.value) != before
    assert re.search(r"\((5\.[7-9]|6\.[0-3]) per node\)", summary.value)
    handle.value = 50
    assert "at most 11 neighbours" in summary.value


def test_a_formula_is_typeset_with_its_signs_and_brackets(X):
    cost = 3 * gc.LogDegree() + 2 * gc.GaussianLikelihood(X) + 1e-5 * gc.Entropy()
    latex = gc.Problem(cost, [gc.LaplacianSet(trace=4), gc.DegreeBounds(upper=2)])._repr_latex_()
    assert r"-3\, \textstyle\sum_i \log d_i" in latex
    assert r"+2\, \Big(\operatorname{tr}(C S) - \log\det S\Big)" in latex
    assert r"+10^{-5}\, \textstyle\sum" in latex
    assert r"d_i \le 2" in latex


def test_an_atom_without_latex_of_its_own_shows_its_formula():
    class Mine(gc.LogDegree):
        formula = "my_barrier"

    latex = gc.Problem(Mine())._repr_latex_()
    assert r"\text{my}\_\text{barrier}" in latex
    assert r"\log" not in latex


def test_like_graphs_share_one_formula_and_their_names_stay_text(X):
    problems = dict.fromkeys([r"$$\href{", "b"], gc.recipes.log_degree(X))
    latex = gc.JointProblem(problems, gc.FusedCoupling("consecutive"))._repr_latex_()
    assert (latex.count("minimise"), latex.count("$$")) == (1, 2)
    assert r"\href" not in latex
    assert "W_{t+1} - W_t" in latex
    assert "rounds" in gc.Reweighted(gc.recipes.laplacian_mle(X, alpha=0.1))._repr_latex_()
