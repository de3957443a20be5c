"""Fourier bases, filters and wavelets, against dense linear algebra and PyGSP."""

import math
import pickle

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import expm
from scipy.sparse.csgraph import laplacian, shortest_path
from scipy.sparse.linalg import expm_multiply

import graphcvx as gc
from graphcvx import signal as sg
from graphcvx.simulate import erdos_renyi, grid, path

KINDS = ["combinatorial", "normalized"]


def weighted(n, seed=0):
    return erdos_renyi(n, 8 / n, weights=(0.2, 2), random_state=seed)


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape)


def dense_laplacian(W, kind="combinatorial"):
    return laplacian(W.toarray(), normed=kind == "normalized")


def exactly(W, kernels, x, kind="combinatorial"):
    values, U = np.linalg.eigh(dense_laplacian(W, kind))
    return np.array([(x @ U * g(np.maximum(values, 0))) @ U.T for g in kernels])


def assert_near(found, expected, atol=1e-10):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=atol)


@pytest.mark.parametrize("kind", KINDS)
def test_fourier_transform_keeps_the_norm_and_diagonalises_the_laplacian(kind):
    W, x = sparse.block_diag([weighted(30), path(4), [[0]]]), noise(3, 35)
    basis, L = sg.fourier(W, laplacian=kind), dense_laplacian(W, kind)
    assert_near(basis.modes.T * basis.frequencies @ basis.modes, L)
    assert_near(np.linalg.norm(basis.transform(x), axis=1), np.linalg.norm(x, axis=1))
    assert_near(basis.inverse(basis.transform(x)), x)
    assert_near(basis.filter(x, sg.heat(0.7)), x @ expm(-0.7 * L))
    assert basis.frequencies[:3].tolist() == [0, 0, 0]
    assert (basis.modes.max(axis=1) >= -basis.modes.min(axis=1) - 1e-6).all()


def test_convolution_and_translation_obey_their_identities():
    W, (f, g) = weighted(25), noise(2, 25)
    basis, L = sg.fourier(W), dense_laplacian(W)
    assert_near(basis.convolve(f, basis.modes.sum(axis=0)), f)
    assert_near(L @ basis.convolve(f, g), basis.convolve(L @ f, g))
    assert_near(basis.translate(f, 3), 5 * basis.convolve(f, np.eye(25)[3]))
    for order in (None, 4):
        assert sg.translate(W, lambda x: 3 / (1 + x), 3, order).sum() == pytest.approx(5 * 3)
    assert_near(sg.translate(W, sg.heat(1), 3), 5 * expm(-L)[3])


@pytest.mark.parametrize("least_products", [0, np.inf], ids=["polynomial", "inverted"])
@pytest.mark.parametrize(
    "W",
    [weighted(400), grid(20, 20), sparse.block_diag([grid(9, 9)] * 5 + [[[0]]])],
    ids=["random", "double eigenvalues", "tenfold eigenvalues"],
)
def test_lowest_modes_are_those_of_the_dense_solver(W, least_products, monkeypatch):
    monkeypatch.setattr("graphcvx.linalg.eigenvectors._LEAST_PRODUCTS", least_products)
    basis, L = sg.fourier(W, 18), dense_laplacian(W)
    assert_near(basis.frequencies, np.linalg.eigvalsh(L)[:18])
    assert_near(basis.modes @ basis.modes.T, np.eye(18))
    assert_near(basis.modes @ L, basis.frequencies[:, None] * basis.modes, 1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
def test_the_order_chosen_meets_the_tolerance(kind, tol):
    W, x, kernels = weighted(350), noise(5, 350), [sg.heat(3), sg.mexican_hat, np.cos]
    bank = sg.filter_bank(W, kernels, tol=tol, laplacian=kind)
    errors = np.linalg.norm(bank.analyze(x) - exactly(W, kernels, x, kind), axis=2)
    assert (errors <= (bank.error + 1e-14) * np.linalg.norm(x, axis=1)).all()
    assert tol / 1000 < bank.error <= tol


@pytest.mark.parametrize("n_signals", [1, 6])
def test_a_graph_large_enough_for_threads_matches_the_matrix_exponential(n_signals):
    W, x = grid(260, 260, weights=(0.5, 1), random_state=0), noise(n_signals, 260**2)
    bank = sg.filter_bank(W, sg.heat(0.5), tol=1e-12)
    expected = expm_multiply(-0.5 * laplacian(W).tocsr(), x.T).T
    assert_near(bank.analyze(x)[0], expected)
    assert_near(bank.adjoint(x[None]), expected)


def test_filters_agree_with_pygsp():
    pygsp = pytest.importorskip("pygsp")
    G, x = pygsp.graphs.Sensor(200, seed=0), noise(200)
    G.compute_fourier_basis()
    kernels = [sg.heat(1), sg.mexican_hat]
    ours, theirs = sg.filter_bank(G, kernels, 30), pygsp.filters.Filter(G, kernels)
    c = ours.analyze(x)
    assert_near(c, theirs.filter(x, order=30).T)
    assert_near(ours.adjoint(c), theirs.filter(c.T, order=30))
    standard = pygsp.filters.Abspline(G, 6).filter(x, method="exact")
    assert_near(sg.wavelets(G).analyze(x), standard.T, 1e-6)


@pytest.mark.parametrize("order", [0, 1, 2, 3, 4, 7, 30])
@pytest.mark.parametrize("n_signals", [1, 6, 90])
def test_any_order_applies_its_polynomials_and_has_a_true_adjoint_and_inverse(order, n_signals):
    W, x, c = weighted(40), noise(n_signals, 40), noise(6, n_signals, 40)
    bank = sg.wavelets(W, 5, order)
    applied = [lambda values, j=j: bank.response(values)[j] for j in range(6)]
    assert_near(bank.analyze(x), exactly(W, applied, x))
    assert np.vdot(bank.analyze(x), c) == pytest.approx(np.vdot(x, bank.adjoint(c)), rel=1e-11)
    assert_near(bank.inverse(bank.analyze(x)), x)


@pytest.mark.parametrize("order", [None, 12])
def test_inverse_is_least_squares(order):
    bank, c = sg.wavelets(weighted(20), 3, order), noise(4, 20)
    frame = np.vstack(bank.analyze(np.eye(20)))
    assert_near(bank.inverse(c), np.linalg.lstsq(frame, c.ravel())[0])


@pytest.mark.parametrize("make", [sg.wavelets, sg.tight_wavelets])
def test_default_banks_on_a_large_graph_follow_their_kernels_and_invert(make):
    W, x = weighted(350), noise(350)
    bank = make(W)
    assert_near(bank.analyze(x), exactly(W, bank.kernels, x), 2e-3)
    assert_near(bank.inverse(bank.analyze(x)), x)


def test_a_polynomial_reaches_exactly_as_many_hops_as_its_order():
    atoms = sg.wavelets(path(30), order=6).atoms(0)
    assert atoms[:, 6].all()
    assert not atoms[:, 7:].any()


@pytest.mark.parametrize("order", [None, 5, 30])
def test_each_wavelet_sums_to_zero(order):
    assert_near(sg.wavelets(weighted(40), 4, order).atoms(7)[1:].sum(axis=1), np.zeros(4))


def test_frame_bounds_are_the_known_ones_and_sharp_over_the_eigenvalues():
    bank = sg.wavelets(weighted(40), 4)
    assert_near(bank.frame_bounds(), (0.687, 1.994), 1e-3)
    singular = np.linalg.svd(np.vstack(bank.analyze(np.eye(40))), compute_uv=False)
    assert_near(bank.frame_bounds(sharp=True), singular[[-1, 0]] ** 2)


@pytest.mark.parametrize("kernel", [sg.mexican_hat, sg.spline, lambda x: x / (1 + x * x)])
def test_a_tight_frame_is_parseval(kernel):
    bank, x = sg.tight_wavelets(weighted(40), 4, kernel=kernel), noise(40)
    assert_near(bank.frame_bounds(), (1, 1), 1e-12)
    assert_near(bank.adjoint(bank.analyze(x)), x)


def test_tight_kernels_by_quadrature_match_the_closed_form():
    closed = sg.tight_wavelets(path(9), 2)
    summed = sg.tight_wavelets(path(9), 2, kernel=lambda x: 7 * x * np.exp(-x))
    x = np.linspace(0, 1, 50)
    shares = np.array(
        [0 * x, *((2 * t * x + 1) * np.exp(-2 * t * x) for t in (4, 2, 1)), 1 + 0 * x]
    )
    for bank in (closed, summed):
        assert_near(bank.response(x * bank.largest_frequency), np.diff(shares, axis=0) ** 0.5, 1e-8)


@pytest.mark.parametrize(
    "graph",
    [
        nx.path_graph(900),
        nx.star_graph(400),
        nx.complete_graph(9),
        nx.complete_bipartite_graph(3, 7),
        nx.disjoint_union(nx.cycle_graph(800), nx.star_graph(4)),
        nx.path_graph(2),
    ],
    ids=str,
)
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_bound_on_the_spectrum_is_safe_and_close(graph, unit):
    W, x = unit * nx.to_scipy_sparse_array(graph), noise(len(graph))
    bank = sg.filter_bank(W, lambda values: np.abs(values / unit - 1), 2000)
    largest = np.linalg.eigvalsh(dense_laplacian(W))[-1]
    assert bank.largest_frequency == pytest.approx(largest, rel=2e-3)
    assert np.linalg.norm(bank.analyze(x)) <= largest / unit * np.linalg.norm(x)


@pytest.mark.parametrize("graph", [nx.path_graph(14), nx.cycle_graph(15), nx.balanced_tree(2, 3)])
@pytest.mark.parametrize("tau", [0.1, 1.0])
def test_the_chain_of_localisation_bounds_holds_for_every_pair(graph, tau):
    W, n = nx.to_scipy_sparse_array(graph), len(graph)
    L, kernel = dense_laplacian(W), sg.heat(tau)
    top = 1.03 * np.linalg.eigvalsh(L)[-1]
    for node, moved in enumerate(np.sqrt(n) * expm(-tau * L)):
        tight = sg.localization_bound(W, kernel, node)
        published = sg.localization_bound(W, kernel, node, derivatives=lambda d: tau**d)
        shares = sg.heat_localization_bound(W, tau, node)
        assert (moved <= tight + 1e-14).all()
        assert (tight <= published + 1e-12).all()
        assert (moved / np.linalg.norm(moved) <= shares + 1e-15).all()
        assert_near(shares, np.minimum(published, 1))
        d = shortest_path(W, unweighted=True, indices=node)
        d, shares = d[d > 0], shares[d > 0]
        growth = (tau * top * np.e / (4 * d)) ** d
        assert (shares <= np.sqrt(2 * n / (np.pi * d)) * np.exp(-1 / (12 * d + 1)) * growth).all()


@pytest.mark.parametrize("order", [None, 30])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "W",
    [
        sparse.block_diag([[[0]], weighted(20), [[0]], path(3)]),
        sparse.csr_array((6, 6)),
        sparse.csr_array((400, 400)),
        sparse.csr_array((1, 1)),
        weighted(20) + 1e-15 * sparse.eye_array(20, k=1),
    ],
    ids=["isolated nodes", "no edges", "large without edges", "one node", "round-off asymmetry"],
)
def test_awkward_graphs_are_filtered(W, kind, order):
    x, L = noise(W.shape[0]), dense_laplacian(W, kind)
    assert_near(sg.apply_filter(W, x, sg.heat(0.5), order, laplacian=kind), expm(-L / 2) @ x, 1e-7)
    for make in (sg.wavelets, sg.tight_wavelets):
        bank = make(W, 3, order, laplacian=kind)
        assert_near(bank.inverse(bank.analyze(x)), x)
        assert np.isfinite(bank.denoise(x)).all()


def test_shapes_are_never_guessed():
    bank, x = sg.wavelets(path(6), 5, 10), noise(6, 6)
    c = bank.analyze(x)
    assert c.shape == (6, 6, 6)
    assert_near(c[:, 2], bank.analyze(x[2]))
    assert bank.analyze(x[:1]).shape == (6, 1, 6)
    assert_near(bank.analyze(x[:4].T, nodes="rows"), c[:, :4].swapaxes(1, 2))
    assert_near(bank.inverse(c[:, :4].swapaxes(1, 2), nodes="rows"), x[:4].T)


def test_any_storage_gives_the_same_answer_and_is_left_alone():
    W, x = weighted(20), np.arange(60.0).reshape(3, 20) % 7
    before, frozen = W.toarray(), np.asfortranarray(x)
    frozen.flags.writeable = False
    bank = pickle.loads(pickle.dumps(sg.wavelets(W, order=9, laplacian="normalized")))
    for form in (frozen, x.astype(np.uint8), x.astype(np.float32), x.tolist(), sparse.csr_array(x)):
        assert_array_equal(bank.analyze(form), bank.analyze(x))
    assert_array_equal(W.toarray(), before)


def test_labelled_signals_are_aligned_and_come_back_as_they_were(frame):
    graph = gc.recipes.log_degree(frame, k=3).solve()
    bank, basis = sg.wavelets(graph, 3), sg.fourier(graph)
    shuffled = frame[list("dlkabcjiefgh")].set_axis(pd.date_range("2020", periods=30)[::-1])
    c = bank.analyze(shuffled)
    assert_near(c.loc[2][frame.columns], bank.analyze(frame.to_numpy())[2])
    pd.testing.assert_frame_equal(bank.inverse(c), shuffled, check_freq=False)
    pd.testing.assert_frame_equal(bank.inverse(c.loc[[3, 1, 0, 2]]), shuffled, check_freq=False)
    assert_near(bank.inverse(bank.analyze(shuffled.T, nodes="rows")), shuffled.T)
    one = shuffled.iloc[0].rename(None)
    pd.testing.assert_series_equal(bank.inverse(bank.analyze(one)), one)
    assert_near(basis.inverse(basis.transform(one)[::-1])[one.index], one)
    assert bank.atoms("c").loc[3].idxmax() == "c"
    # A graph without labels follows the signal's order.
    assert_near(sg.wavelets(graph.adjacency, 3).analyze(frame), bank.analyze(frame))


def test_a_kernel_may_be_written_for_one_number_or_have_a_jump():
    W, x = weighted(350), noise(350)
    assert_near(sg.apply_filter(W, x, lambda v: math.exp(-v)), sg.apply_filter(W, x, sg.heat(1)))
    assert_near(sg.apply_filter(W, x, lambda v: v < 5), exactly(W, [lambda v: v < 5], x)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sg.wavelets(nx.DiGraph([(0, 1)])), "symmetric.*to_undirected"),
        (lambda: sg.wavelets(gc.Result(path(2), [0, 1], directed=True)), r"undirected\(\)"),
        (lambda: sg.wavelets(-path(3)), r"negative.*absolute\(\)"),
        (lambda: sg.wavelets(path(3), 0), "n_scales"),
        (lambda: sg.wavelets(path(3), order=2.5), "order"),
        (lambda: sg.wavelets(path(3)).analyze([1, 2]), "covers 2 nodes, but the graph has 3"),
        (lambda: sg.wavelets(path(3)).analyze(np.ones((3, 2))), 'nodes="rows"'),
        (lambda: sg.wavelets(path(3)).analyze([1, np.nan, 2]), "node 1.*fill_gaps"),
        (lambda: sg.wavelets(path(3)).adjoint(np.ones((3, 6))), "6 bands"),
        (lambda: sg.wavelets(path(3)).atoms("a"), "not a node"),
        (lambda: sg.wavelets(nx.Graph(["ab", "bc"])).analyze({"a": 1, "b": 2}), "'c'"),
        (lambda: sg.tight_wavelets(path(3), kernel=sg.heat(1)), "band-pass"),
        (lambda: sg.filter_bank(path(3), sg.spline).inverse(np.ones((1, 3))), "low-pass"),
        (lambda: sg.filter_bank(path(3), lambda v: 1 / v), "inf at the frequency 0"),
        (lambda: sg.filter_bank(path(3), "heat"), "function of the frequency"),
        (lambda: sg.filter_bank(path(4000), lambda v: v < 1), "jump.*order="),
        (lambda: sg.fourier(path(3), 2).inverse([1, 2, 3]), "each of the 2 modes"),
    ],
)
def test_bad_input_is_told_what_to_do(call, message):
    with pytest.raises(gc.InputError, match=message):
        call()


def test_heat_without_its_time_is_not_taken_for_a_kernel():
    with pytest.raises(gc.InputError, match=r"such as heat\(1.0\)"):
        sg.apply_filter(weighted(30), noise(30), sg.heat)


def test_a_whole_basis_that_cannot_fit_is_refused():
    with pytest.raises(gc.TooLargeError, match="n_modes"):
        sg.fourier(path(500_000))


def test_plots_show_the_numbers_and_keep_labels_as_text():
    graph = nx.path_graph(["$x_$", "<b>", "c", "d"])
    bank, x = sg.wavelets(graph, 2), pd.Series([4, 3, 2, 1], list(graph)[::-1], name="$y_$")

    def colours(ax):
        ax.figure.canvas.draw()
        return next(c.get_array() for c in ax.collections if c.get_array() is not None)

    assert_near(colours(sg.plot(graph, x)), [1, 2, 3, 4])
    assert_near(colours(bank.plot_atom("$x_$")[2]), bank.atoms("$x_$").loc[2])
    frequencies, gain = bank.plot().lines[1].get_data()
    assert_near(gain, bank.kernels[1](frequencies))
    plt.close("all")


def test_dense_modes_avoid_or_report_the_failures_of_dsyevd(monkeypatch):
    monkeypatch.setattr("scipy.linalg.lapack.dsyevd", lambda matrix, **_: (matrix[0], matrix, 3))
    with pytest.raises(gc.ConvergenceError, match="status 3"):
        sg.fourier(path(9))
    monkeypatch.setattr("graphcvx.linalg.eigenvectors._MOST_FOR_DSYEVD", 8)
    expected = 2 - 2 * np.cos(np.pi * np.arange(9) / 9)
    assert_allclose(sg.fourier(path(9)).frequencies, expected, atol=1e-12)
