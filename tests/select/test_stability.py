"""Stability selection: its frequencies, and its promise about false edges."""

import joblib
import numpy as np
import pandas as pd
import pytest

import graphcvx as gc
from graphcvx.select import stability
from graphcvx.select.method import Method
from graphcvx.select.resampling import false_rates

from ..recipe_data import ARCS, CHAIN, example
from .test_select import rows_seen

LASSO = gc.recipes.graphical_lasso


def test_halves_come_in_complementary_pairs():
    halves = rows_seen(stability, n_resamples=6)
    assert [len(rows) for rows in halves] == [30] * 6
    assert all(sorted([*a, *b]) == [*range(60)] for a, b in zip(*[iter(halves)] * 2, strict=True))
    assert len({tuple(rows) for rows in halves}) == 6


def test_frequencies_and_weights_are_those_of_the_fits():
    X, fits = pd.DataFrame(example("graphical_lasso", 80)[0], columns=[*"hgfedcba"]), []

    def spy(half):
        if len(half) < len(X):
            fits.append(LASSO(half, 0.15).solve().edges())
        return LASSO(half, 0.15)

    found = stability(spy, X, n_resamples=10, threshold=0.6)
    edges = pd.concat(fits).groupby(["source", "target"])["weight"]
    table = found.table.set_index(["source", "target"]).sort_index()
    assert np.allclose(table["frequency"], edges.size() / 10)
    assert np.allclose(table["weight"], edges.mean())
    assert found["frequency"].is_monotonic_decreasing
    kept = found.graph.edges().set_index(["source", "target"]).sort_index()
    assert kept["weight"].equals(table["weight"][table["frequency"] >= 0.6])


@pytest.mark.parametrize("chance", [0.001, 0.02, 0.1, 0.4])
def test_the_bound_covers_distributions_of_its_class_and_is_nearly_reached(chance):
    # Each is shaped like (1 + slope * convex(x)) ** -4, with the slope that gives the right mean.
    rng, x, worst = np.random.default_rng(0), np.arange(21), np.zeros(21)
    for bend in rng.integers(5, 21, 300):
        convex = x + 10 ** rng.uniform(-2, 4) * np.maximum(x - bend, 0)
        slopes = np.geomspace(1e-6, 1e3, 2000)[:, None]
        masses = (1 + slopes * convex) ** -4.0
        masses /= masses.sum(axis=1, keepdims=True)
        mass = masses[np.argmax(masses @ x <= 20 * chance)]
        worst = np.maximum(worst, mass[::-1].cumsum()[::-1])
    rates = false_rates(chance, 20)
    assert (worst[:11] <= rates[:11] * (1 + 1e-6)).all()
    assert rates[10] == 1 or worst[10] > 0.9 * rates[10]
    # Above one half, it is never weaker than the bound of Meinshausen and Bühlmann.
    assert (rates[11:] <= chance**2 / (2 * x[11:] / 20 - 1) + 1e-12).all()


@pytest.mark.parametrize("ridge", [0.05, 1.0])
@pytest.mark.parametrize("seed", [10, 11])
def test_few_edges_are_false_and_most_true_ones_are_found(seed, ridge):
    truth = gc.simulate.erdos_renyi(50, 3 / 49, random_state=seed)
    X = gc.simulate.gmrf_signals(truth, 500, ridge=ridge, random_state=seed)
    found = stability(LASSO, X, fdr=0.1)
    assert gc.metrics.precision(found.graph, truth) >= 0.9
    assert gc.metrics.recall(found.graph, truth) >= 0.7
    assert found.expected_false <= 0.1 * found.graph.n_edges


def test_noise_has_no_stable_edge():
    found = stability(LASSO, np.random.default_rng(0).standard_normal((200, 30)))
    assert len(found) > 30
    assert found.graph.n_edges == found.expected_false == 0


def test_groups_stop_repeated_measurements_from_making_noise_look_stable():
    rng = np.random.default_rng(0)
    subjects = np.arange(400) // 10
    X = rng.standard_normal((40, 30))[subjects] + 0.2 * rng.standard_normal((400, 30))
    order = rng.permutation(400)  # in runs, the repeats would show as memory
    X, subjects = X[order], subjects[order]
    naive, sound = (stability(LASSO, X, g, n_edges=20).graph for g in (None, subjects))
    assert naive.n_edges >= 3
    assert sound.n_edges == 0


def test_a_mask_leaves_fewer_candidates_and_so_a_weaker_bound():
    X, near = example("graphical_lasso")[0], np.abs(np.subtract.outer(*[np.arange(8)] * 2)) < 4
    free, masked = (
        stability(lambda X, c=c: LASSO(X, 0.25).subject_to(c), X, threshold=0.9, n_resamples=20)
        for c in ([], gc.AllowedEdges(near))
    )
    assert masked.graph.n_edges == free.graph.n_edges
    assert masked.expected_false > 1.4 * free.expected_false


def test_a_function_with_an_open_parameter_is_tuned_on_a_half():
    X = example("graphical_lasso")[0]
    found = stability(lambda X, penalty: LASSO(X, penalty), 1e4 * X, n_edges=9, n_resamples=20)
    assert found["frequency"].sum() == pytest.approx(9, rel=0.25)


def test_a_process_is_resampled_in_blocks_that_keep_its_lags():
    X = example("causal_graph_process", 600)[0]
    found = stability(lambda X: gc.recipes.causal_graph_process(X, order=2), X, n_resamples=40)
    assert found.graph.directed
    assert gc.metrics.f_score(found.graph, ARCS) == 1
    assert found.graph.adjacency.data.mean() > 0.4  # of 0.5, which dropping rows would halve


def test_states_keep_their_own_edges_whether_batches_are_listed_or_cut():
    X, settings = example("switched_sem")
    listed = stability("switched_sem", X, n_resamples=8, threshold=0.9, **settings)
    cut = {"inputs": np.vstack(settings["inputs"]), "batch_size": len(X[0])}
    assert stability(
        "switched_sem", np.vstack(X), n_resamples=8, threshold=0.9, **cut
    ).table.equals(listed.table)
    scores = [[gc.metrics.f_score(g, t) for t in (ARCS, ARCS.T)] for g in listed.graph.graphs]
    assert sorted(scores) == [[0, 1], [1, 0]]


def test_windows_keep_their_place_in_time():
    X = example("graphical_lasso", 400)[0]
    shuffle = [3, 0, 5, 2, 7, 4, 1, 6]
    X[200:] = X[200:, shuffle]
    frame = pd.DataFrame(X, pd.date_range("2020-01-01", periods=400))
    settings = {"window": "200D", "k": 2, "strength": 0, "n_resamples": 10, "threshold": 0.9}
    found = stability("time_varying", frame, **settings).graph
    assert found.keys == list(frame.index[::200])
    assert gc.metrics.f_score(found.graphs[0], CHAIN) > 0.9
    assert gc.metrics.f_score(found.graphs[1], CHAIN[shuffle][:, shuffle]) > 0.9


def test_results_repeat_in_threads_and_in_processes_and_the_data_is_untouched():
    X = example("graphical_lasso", 60)[0]
    X.flags.writeable = False
    first, other = (stability("correlation", X, n_resamples=10, random_state=s) for s in (0, 1))
    with joblib.parallel_config(n_jobs=2):
        assert stability("correlation", X, n_resamples=10).table.equals(first.table)
    assert not other.table.equals(first.table)


def test_a_count_that_only_jitters_ends_the_search_for_the_density():
    values = []

    def tied(X, alpha):
        values.append(alpha)
        n_edges = 700 + np.random.default_rng(len(values)).integers(12)
        return gc.recipes.rbf_graph(X, 79).solve().threshold(n_edges=n_edges)

    stability(tied, np.random.default_rng(0).normal(size=(24, 80)), n_resamples=4)
    assert len(values) <= 5 * 4
    assert 1e-7 < min(values) <= max(values) < 1e7


@pytest.mark.parametrize("recipe", ["graphical_lasso", "m_matrix", "neighborhood_lasso"])
def test_sparse_counts_on_few_rows_need_few_fits(recipe, monkeypatch):
    X, solve, fits = np.random.default_rng(0).poisson(0.3, (24, 80)), Method.solve, []

    def counted(*arguments):
        fits.append(solve(*arguments))
        return fits[-1]

    monkeypatch.setattr(Method, "solve", counted)
    stability(recipe, X, n_resamples=4)
    assert len(fits) <= 5 * 4
    assert max(fit.n_edges for fit in fits) < 4 * 80  # dense fits to 12 rows are the slow ones
