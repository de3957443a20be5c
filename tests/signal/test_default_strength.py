"""The strength of denoising that is chosen from the data, against the best one in hindsight."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx import signal as sg
from graphcvx.recipes import fill_gaps, log_degree, rbf_graph, sigrep
from graphcvx.tuning.noise import noise_range

from ..plain import assert_same_graph, dense
from ..rounds import laplacian


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def size(values):
    return np.sqrt(np.mean(np.square(values)))


def least_error(graph, noisy, clean):
    L = laplacian(dense(graph))
    gammas = np.geomspace(0.01, 1000, 21) / L.diagonal().mean()
    return min(size(np.linalg.solve(np.eye(len(L)) + g * L, noisy.T).T - clean) for g in gammas)


def of_places(places):
    return rbf_graph(np.asarray(places), k=6, nodes="rows").solve()


@pytest.fixture(scope="module", params=["temperatures", "molene", "los_loop"])
def measured(request):
    """A graph of the places, and 120 signals whose spread over them is 1."""
    if request.param == "temperatures":
        weather = gc.datasets.us_temperatures()
        table, places = weather.signals.dropna(), weather.coordinates
    else:
        folder = request.getfixturevalue("real_data") / request.param
        names = {"molene": ("temperature.csv", "stations.csv")}
        files = names.get(request.param, ("speed.csv.gz", "sensors.csv"))
        table, places = (pd.read_csv(folder / name) for name in files)
    values = np.random.default_rng(5).permutation(table.iloc[:, -len(places) :].to_numpy())[:120]
    graph = of_places(places[["latitude", "longitude"]])
    return graph, values / size(values - values.mean(axis=1, keepdims=True))


@pytest.mark.parametrize("shape", [(40, 400), (150, 150), (1000, 60), (1200, 1100)])
def test_the_noise_is_measured_beside_a_few_strong_components(shape):
    signal = normal(shape[0], 3, seed=1) @ normal(3, shape[1], seed=2) + normal(shape[1], seed=3)
    least, most = noise_range(signal + 0.5 * normal(*shape))
    assert most == pytest.approx(0.25, rel=0.05)
    assert 0.75 * 0.25 < least <= most
    assert noise_range(signal) == (0, 0)


def test_a_few_signals_say_nothing_of_their_noise():
    assert noise_range(normal(4, 100)) == (0, np.inf)


@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_measured_signals_are_denoised_nearly_as_well_as_can_be(measured, noise):
    given, clean = measured
    noisy = clean + noise * normal(*clean.shape)
    for graph in given, log_degree(noisy, k=6).solve():
        assert size(sg.denoise(graph, noisy) - clean) < 1.2 * least_error(graph, noisy, clean)
    result = sigrep(noisy).solve()
    assert size(result.variables["signals"] - clean) < 1.2 * least_error(result, noisy, clean)
    assert size(result.variables["signals"] - clean) < (0.95 if noise < 1 else 0.7) * noise


def test_measured_signals_without_added_noise_barely_change(measured):
    given, clean = measured
    assert size(sg.denoise(given, clean) - clean) < 0.1
    assert size(sg.wavelets(given).denoise(clean) - clean) < 0.2
    assert size(sigrep(clean).solve().variables["signals"] - clean) < 0.02


def test_gaps_are_filled_better_than_jointly_and_the_rest_is_denoised(measured):
    clean = measured[1]
    is_lost = np.random.default_rng(1).random(clean.shape) < 0.2
    holed = np.where(is_lost, np.nan, clean + 0.5 * normal(*clean.shape))
    errors, joint = (
        fill_gaps(holed, **settings).solve().variables["signals"] - clean
        for settings in ({}, {"alpha": 0.01, "gaps": "joint", "n_rounds": 5})
    )
    assert size(errors[is_lost]) < size(joint[is_lost])
    assert size(errors[~is_lost]) < 0.93 * 0.5


@pytest.mark.parametrize("n", [150, 500])
@pytest.mark.parametrize("m", [1, 40])
def test_very_smooth_signals_are_smoothed_enough(n, m):
    graph = of_places(np.random.default_rng(n).random((n, 2)))
    clean = sg.apply_filter(graph, normal(m, n, seed=1), sg.heat(4.0))
    noisy = clean + 0.4 * clean.std() * normal(m, n)
    assert size(sg.denoise(graph, noisy) - clean) < 1.1 * least_error(graph, noisy, clean)


@pytest.mark.parametrize("n", [60, 400])
def test_the_priors_own_signals_are_not_taken_for_noise(n):
    graph = gc.simulate.erdos_renyi(n, 8 / n, random_state=0)
    clean = gc.simulate.smooth_signals(graph, 50, random_state=1)
    assert size(sg.denoise(graph, clean) - clean) < 0.1 * size(clean)


def test_pure_noise_is_removed_even_on_a_graph_that_was_learned_from_it():
    noise = normal(200, 100)
    assert size(sg.denoise(gc.simulate.grid(10, 10), noise)) < 0.12
    assert size(sg.denoise(log_degree(noise).solve(), noise)) < 0.35
    assert size(sigrep(noise).solve().variables["signals"]) < 0.35


@pytest.mark.parametrize("recipe", [sigrep, fill_gaps])
def test_gamma_denoises_the_signals_and_leaves_the_graph_alone(recipe):
    X = normal(60, 2, seed=1) @ normal(2, 30, seed=2) + normal(60, 30)
    result, slight = recipe(X).solve(), recipe(X, alpha=0.01).solve()
    Y, gamma = result.variables["signals"], result.params["gamma"]
    assert_same_graph(result, slight)
    assert_allclose(Y + gamma * Y @ result.laplacian, X, atol=1e-9)
    assert_allclose(recipe(X, **result.params).solve().variables["signals"], Y, atol=1e-3)
    assert recipe(1e-9 * X[:, ::-1]).solve().params["gamma"] == pytest.approx(gamma, rel=1e-4)
    Y = slight.variables["signals"]
    assert_allclose(Y + 0.01 * Y @ slight.laplacian, X, atol=1e-9)
    with pytest.raises(gc.InputError, match="gamma must be above 0"):
        recipe(X, gamma=0)
