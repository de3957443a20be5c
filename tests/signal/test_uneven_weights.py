"""Weights that span more orders of magnitude than floating point holds in one sum."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree

from graphcvx import signal as sg
from graphcvx.simulate import grid

from .test_filters import KINDS, assert_near, dense_laplacian, noise


def narrow_kernel(n, dimension, sharpness):
    points = noise(n, dimension)
    lengths, others = KDTree(points).query(points, range(2, 12))
    weights = np.exp(-sharpness * (lengths / np.median(lengths)) ** 2).ravel()
    arcs = sparse.csr_array((weights, (np.arange(n).repeat(10), others.ravel())), shape=(n, n))
    return arcs.maximum(arcs.T)


def chain(weights):
    return sparse.diags_array([weights, weights], offsets=[1, -1]).tocsr()


def first_met(W, n_known):
    """Where a random walk first meets the first nodes, by elimination that never subtracts."""
    steps = 1e100 * W.toarray()
    for k in reversed(range(n_known, len(steps))):
        steps[k, :k] /= steps[k, :k].sum() or np.nan
        linked = np.flatnonzero(steps[:k, k])
        steps[linked, :k] += np.outer(steps[linked, k], steps[k, :k])
    chances = np.eye(len(steps), n_known)
    for k in range(n_known, len(steps)):
        linked = np.flatnonzero(steps[k, :k])
        chances[k] = steps[k, linked] @ chances[linked]
    return chances


@pytest.mark.parametrize("n", [60, 600])
@pytest.mark.parametrize(("dimension", "sharpness"), [(2, 10), (2, 100), (8, 30), (8, 300)])
def test_a_narrow_kernel_gives_the_chances_of_a_random_walk(n, dimension, sharpness):
    W = narrow_kernel(n, dimension, sharpness)
    scores = sg.propagate_labels(W, np.r_[:4, np.full(n - 4, -1)], -1, True, method="harmonic")[1]
    assert_near(scores, np.nan_to_num(first_met(W, 4)), 1e-7)


@pytest.mark.parametrize(("n", "decades"), [(20_000, 60), (5000, 323), (200_000, 1)])
def test_a_long_chain_divides_like_resistances_in_series(n, decades):
    logs = decades * np.random.default_rng(0).random(n - 1)
    weights = 10.0**-logs
    resistances = np.r_[0, np.cumsum(weights.min() / weights)]
    found = sg.fill_gaps(chain(weights), np.r_[0, np.full(n - 2, np.nan), 1])
    assert_near(found, resistances / resistances[-1], 1e-7)


def test_a_large_cluster_between_two_threads_shares_in_proportion():
    W = sparse.block_diag([np.zeros((2, 2)), narrow_kernel(6000, 8, 5)], format="lil")
    W[0, 2] = W[2, 0] = 1e-200
    W[1, 3] = W[3, 1] = 3e-200
    assert_near(sg.fill_gaps(W, np.r_[0, 4, np.full(6000, np.nan)])[2:], np.full(6000, 3), 1e-7)


def test_large_clusters_between_threads_keep_their_own_values():
    W = sparse.block_diag([grid(45, 45)] * 3, format="lil")
    for end, thread in ((2025, 1e-30), (4050, 1e-90)):
        W[end - 1, end] = W[end, end - 1] = thread
    W[0, 6074] = W[6074, 0] = 1e-90
    x = np.r_[0, np.full(2023, np.nan), 2, np.full(4050, np.nan)]
    assert_near(sg.fill_gaps(W, x)[2025:], np.repeat([2, 1], 2025), 1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dimension", "sharpness"), [(2, 10), (8, 50)])
def test_frequencies_lost_in_round_off_still_have_modes(dimension, sharpness, kind):
    W = narrow_kernel(700, dimension, sharpness)
    basis, L = sg.fourier(W, 20, laplacian=kind), dense_laplacian(W, kind)
    values, modes = np.linalg.eigvalsh(L), basis.modes
    assert_near(modes @ modes.T, np.eye(20))
    assert np.abs(basis.frequencies - values[:20]).max() < 1e-11 * values[-1]
    assert np.abs(modes @ L - basis.frequencies[:, None] * modes).max() < 1e-11 * values[-1]


@pytest.mark.parametrize("cost", [0, np.inf], ids=["factored", "in rounds"])
@pytest.mark.parametrize(("dimension", "sharpness"), [(2, 30), (8, 100)])
def test_spreading_keeps_the_digits_of_faint_scores(dimension, sharpness, cost, monkeypatch):
    monkeypatch.setattr("graphcvx.signal.labels.factoring_cost", lambda weights: cost)
    W, labels = narrow_kernel(500, dimension, sharpness), np.r_[:4, np.full(496, -1)]
    roots = np.sqrt(W.sum(axis=1) + (W.sum(axis=1) == 0))
    S, Y = sparse.csr_array(W / roots / roots[:, None]), 1.0 * (labels[:, None] == range(4))
    expected = Y
    for _ in range(1500):  # a sum of positive terms loses nothing
        expected = 0.9 * (S @ expected) + 0.1 * Y
    found = sg.propagate_labels(W, labels, -1, True, method="spreading", alpha=0.9)[1]
    largest = expected.max(axis=1, keepdims=True)
    assert largest[largest > 0].min() < 1e-20
    assert (np.abs(found - expected) <= 1e-4 * largest + 1e-280).all()
