"""Tikhonov smoothing, on each of its routes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.linalg.tikhonov import smoothed


@pytest.mark.parametrize("n", [30, 450])
@pytest.mark.parametrize("share_of_gaps", [0, 0.2])
@pytest.mark.parametrize("gamma", [1e-30, 1.0, 1e4])
def test_each_signal_solves_its_own_equations_whatever_its_unit(n, share_of_gaps, gamma):
    rng, units = np.random.default_rng(0), np.array([1e-9, 1.0, 1e9])
    W = gamma * gc.simulate.path(n)
    X = np.where(rng.random((n, 3)) < share_of_gaps, np.nan, rng.normal(size=(n, 3)))

    found = smoothed(X * units, W) / units

    for x, y in zip(X.T, found.T, strict=True):
        matrix = np.diag(np.isfinite(x) + W.sum(axis=1)) - W.toarray()
        scales = matrix.diagonal()
        expected = np.linalg.solve(matrix / scales[:, None], np.nan_to_num(x) / scales)
        assert_allclose(y, expected, atol=1e-6)
