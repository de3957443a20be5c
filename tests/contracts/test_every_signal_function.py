"""What must hold for every function of ``gc.signal``, and for every plot."""

import pickle
import time

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import sparse

import graphcvx as gc
from graphcvx import display
from graphcvx import signal as sg
from graphcvx.simulate import grid, path

from ..signal.test_filters import assert_near, noise, weighted

HEAT = sg.heat(0.5)


def classes(x):
    return 1 * (x > 0.8) + 2 * (x < -0.8) - 1 * (abs(x) <= 0.8)


def features(x):
    return pd.DataFrame({"a": x, "b": x**2}) if hasattr(x, "index") else np.c_[x, x**2]


def scores(method):
    return lambda g, x, i: sg.propagate_labels(g, classes(x), -1, True, method=method)[1].T


#: Each takes a graph, a signal and a node. If the answer has nodes, they are on its last axis.
CALLS = {
    "apply_filter": lambda g, x, i: sg.apply_filter(g, x, HEAT),
    "choose_gamma": lambda g, x, i: sg.choose_gamma(g, x),
    "denoise": lambda g, x, i: sg.denoise(g, x, 2),
    "denoise, power 2": lambda g, x, i: sg.denoise(g, x, 0.1, power=2, laplacian="normalized"),
    "fill_gaps": lambda g, x, i: sg.fill_gaps(g, x + np.where(x > 0, 0, np.nan)),
    "filter_bank": lambda g, x, i: sg.filter_bank(g, [HEAT, sg.mexican_hat]).analyze(x),
    "fourier": lambda g, x, i: sg.fourier(g).filter(x, HEAT),
    "fourier, lowest": lambda g, x, i: sg.fourier(g, 3).frequencies.sum(),
    "FourierBasis": lambda g, x, i: (basis := sg.fourier(g)).inverse(basis.transform(x)),
    "heat_localization_bound": lambda g, x, i: sg.heat_localization_bound(g, 0.1, i),
    "localization_bound": lambda g, x, i: sg.localization_bound(g, HEAT, i),
    "propagate_labels": scores("balanced"),
    "propagate_labels, harmonic": scores("harmonic"),
    "propagate_labels, soft": scores("soft"),
    "propagate_labels, spreading": scores("spreading"),
    "ridge": lambda g, x, i: sg.ridge(g, features(x), x**3).fitted,
    "smoothness": lambda g, x, i: sg.smoothness(g, x),
    "tight_wavelets": lambda g, x, i: sg.tight_wavelets(g, 2).atoms(i),
    "transduce": lambda g, x, i: sg.transduce(g, classes(x * (abs(x) < 0.9))).scores.T,
    "translate": lambda g, x, i: sg.translate(g, HEAT, i),
    "wavelets": lambda g, x, i: (bank := sg.wavelets(g, 2)).adjoint(bank.analyze(x)),
    "FilterBank": lambda g, x, i: sg.wavelets(g, 2).denoise(x),
}
EVERY_CALL = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
IGNORE_THE_SIGNAL = ("heat_local", "local", "tight", "translate")


def signal(n):
    return np.r_[0.85, -0.85, noise(n - 2)]


def test_the_table_is_complete():
    others = {"RidgeFit", "Transduction", "heat", "mexican_hat", "plot", "spline"}
    assert {name.split(",")[0] for name in CALLS} | others == set(sg.__all__)


@EVERY_CALL
@pytest.mark.parametrize("n", [6, 320])
def test_hard_graphs_give_finite_answers(call, n):
    x, pieces = signal(n), sparse.block_diag([path(n - 4), [[0]], path(2), [[0]]])
    star = nx.to_scipy_sparse_array(nx.star_graph(n - 1))
    for W in (sparse.csr_array((n, n)), pieces, star, 1e-25 * grid(2, n // 2)):
        answer = call(W, x, 1)
        assert np.isfinite(answer[x > 0] if call is CALLS["fill_gaps"] else answer).all()


@EVERY_CALL
def test_every_form_of_a_graph_gives_the_same_answer_and_is_left_alone(call):
    W, x = sparse.csr_array((3 * weighted(20)).ceil()), signal(20)
    x.flags.writeable = False
    backward = sparse.csr_array((W.data[::-1], W.indices[::-1], W.nnz - W.indptr[::-1]))[::-1]
    expected = call(W, x, 1)
    for form in (
        W,
        backward,
        sparse.coo_matrix(W, dtype=np.uint8),
        np.asfortranarray(W.toarray(), np.float32),
        W.toarray().tolist(),
        W + sparse.eye_array(20),
        W + 1e-15 * sparse.triu(W),
    ):
        before = pickle.dumps(form)
        assert_near(call(form, x, 1), expected, 1e-7)
        assert pickle.dumps(form) == before
    assert_near(call(nx.from_scipy_sparse_array(W), x, 1), expected, 1e-7)


@EVERY_CALL
def test_labels_align_the_signal_with_the_graph(call):
    W, x, names = weighted(20), signal(20), [f"<b>{k}" for k in range(20)]
    expected, table = call(W, x, 1), pd.DataFrame(W.toarray(), names, names)
    for graph in (table.iloc[::-1, ::-1], nx.from_pandas_adjacency(table), gc.Result(W, names)):
        found = call(graph, pd.Series(x, names).sample(frac=1, random_state=0), names[1])
        assert_near(found[names] if np.ndim(found) else found, expected, 1e-6)


@pytest.mark.parametrize("name", CALLS)
def test_bad_input_raises_our_own_error(name):
    W, x = path(4).toarray(), signal(4)
    directed = gc.Result(path(4), [0, 1, 2, 3], directed=True)
    holed = [np.where(W > 0, value, 0) for value in (np.nan, np.inf, -1)]
    for graph in (*holed, np.triu(W), directed, W[:3], W[:0, :0], "abcd", None, 1j * W):
        with pytest.raises(gc.InputError):
            CALLS[name](graph, x, 1)
    if name == "fourier, lowest":  # takes only a graph
        return
    for wrong in (x[:3], x[:0], pd.Series(x, [0, 1, 2, 2]), pd.Series(x, [0, 1, 2, 7])):
        with pytest.raises(gc.InputError):
            CALLS[name](W, wrong, [4] if name.startswith(IGNORE_THE_SIGNAL) else 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda W, X: sg.apply_filter(W, X, HEAT),
        sg.choose_gamma,
        sg.denoise,
        sg.fill_gaps,
        sg.smoothness,
        sg.plot,
        lambda W, X: sg.fourier(W),
        lambda W, X: sg.fourier(W, 15_000),
        lambda W, X: sg.wavelets(W).analyze(X),
        lambda W, X: sg.wavelets(W).denoise(X),
        lambda W, X: sg.wavelets(W).frame_bounds(sharp=True),
        lambda W, X: sg.ridge(W, X.T, X[:1]),
        lambda W, X: sg.propagate_labels(W, np.arange(W.shape[0])),
        lambda W, X: sg.transduce(W, np.arange(W.shape[0]) % 2),
    ],
)
def test_what_cannot_fit_is_refused_at_once(call, monkeypatch):
    monkeypatch.setattr("graphcvx.runtime.memory._memory", lambda: 2e9)
    W, X = path(50_000), np.broadcast_to(np.float32(1), (10_000, 50_000))
    sg.wavelets(path(400))  # loads the kernels
    started = time.process_time()
    with pytest.raises(gc.TooLargeError):
        call(W, X)
    assert time.process_time() - started < 1


def test_a_bank_is_unmoved_by_later_changes_to_its_graph():
    W = sparse.csr_array(weighted(20))
    bank, expected = sg.wavelets(W, order=9), sg.wavelets(W, order=9).frame_bounds(sharp=True)
    W.data *= 5
    assert bank.frame_bounds(sharp=True) == expected


NAMES = ["$x_$", "<b>", "=1+1", "_d"]
TABLE = pd.DataFrame(noise(60, 4).cumsum(axis=1), columns=NAMES)
SIGNALS = TABLE[:2].set_axis(NAMES[:2])
LASSO = gc.recipes.graphical_lasso
PLOTS = {
    "signal": lambda g, ax: sg.plot(g, SIGNALS, ax=ax),
    "atom": lambda g, ax: sg.wavelets(g).plot_atom("$x_$", 1, ax=ax),
    "plot_graph": lambda g, ax: display.plot_graph(g, color=NAMES, ax=ax),
    "shaded": lambda g, ax: display.plot_graph(g, color=SIGNALS.iloc[0], ax=ax),
    "plot_against": lambda g, ax: display.plot_against(g.with_graphs({"$x_$": g}), g, ax=ax),
    "plot_adjacency": lambda g, ax: display.plot_adjacency(g, NAMES, ax),
    "stability": lambda g, ax: gc.select.stability(LASSO, TABLE, n_resamples=4).plot(ax=ax),
    "comparison": lambda g, ax: gc.compare({"$x_$": LASSO}, TABLE).plot(ax=ax),
}


@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_plots_keep_labels_as_text_and_check_their_axes(plot):
    graph, figure = gc.Result(path(4), NAMES), plt.figure(dpi=30)
    plot(graph, figure)
    figure.canvas.draw()
    shown = [text for text in figure.findobj(Text) if "$x_$" in text.get_text()]
    assert shown
    assert not any(text.get_parse_math() for text in shown)
    with pytest.raises(gc.InputError, match="ax must be"):
        plot(graph, "left")
    plt.close("all")
