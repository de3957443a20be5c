"""The certificates, against the published formulas with their matrices of order n^2."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import graphcvx as gc
from graphcvx import recovery


def graph(seed, n=8, **options):
    W = gc.simulate.erdos_renyi(n, 0.35, connected=True, random_state=seed, **options).toarray()
    return W, np.linalg.eigh(W)[1]


def complement(V):
    U = np.stack([np.kron(v, v) for v in V.T], axis=1)
    return np.eye(len(U)) - U @ U.T


def published(P, on, off, delta):
    inverse = np.linalg.inv(P @ P.T / delta**2 + np.diag(off * 1.0))
    return np.abs(inverse[np.ix_(off, on)]).sum(axis=1).max()


def published_psi(W, V, delta):
    n = len(W)
    pairs = ~np.eye(n, dtype=bool).ravel()
    R = np.c_[complement(V)[pairs], np.kron(np.eye(n)[0], np.ones(n - 1))]
    on = W.ravel()[pairs] > 0
    return published(R, on, ~on, delta) if np.linalg.matrix_rank(R[on]) == on.sum() else np.inf


def published_eta(W, V, delta):
    (n, k), unit, Pi = V.shape, np.eye(W.size), complement(V)
    i, j = np.triu_indices(n, 1)
    E, A = unit[:: n + 1], unit[i * n + j] - unit[j * n + i]
    first = np.vstack([Pi, E, A, np.zeros((n * k, n * n)), np.kron(np.eye(n)[0], np.ones(n))])
    second = np.vstack([-Pi, 0 * E, 0 * A, np.kron(np.eye(n), V.T), np.zeros(n * n)])
    P, edges = np.vstack([first.T, second.T]), W.ravel() > 0
    on, off = np.r_[edges, np.zeros(n * n, bool)], np.r_[~edges, np.zeros(n * n, bool)]
    return published(P, on, off, delta) if np.linalg.matrix_rank(P[~off]) == sum(~off) else np.inf


def is_recovered(W, V):
    S, values = cp.Variable(W.shape, symmetric=True), cp.Variable(V.shape[1])
    rules = [S >= 0, cp.diag(S) == 0, cp.sum(S[0]) == 1, V @ cp.diag(values) == S @ V]
    cp.Problem(cp.Minimize(cp.sum(S)), rules).solve(cp.HIGHS)
    return np.allclose(S.value, W / W[0].sum(), atol=1e-4)


@pytest.mark.parametrize("delta", [0.01, 1.0, 10.0])
@pytest.mark.parametrize("seed", range(8))
def test_certificates_equal_the_published_formulas(seed, delta):
    W, V = graph(seed)
    close = {"rel": 1e-4, "abs": 1e-7}
    assert recovery.psi_r(W, V, delta) == pytest.approx(published_psi(W, V, delta), **close)
    for some in (V, V[:, 2:], V[:, ::2]):
        assert recovery.eta_p(W, some, delta) == pytest.approx(
            published_eta(W, some, delta), **close
        )


def test_a_certified_graph_is_recovered_and_the_verdicts_agree_on_all_templates():
    graphs = [graph(seed) for seed in range(120)]
    unique = np.array([recovery.is_unique(V) for _, V in graphs])
    certified = np.array([recovery.psi_r(W) < 1 for W, _ in graphs])
    assert 60 <= unique.sum() < certified.sum() <= 105
    assert certified[unique].all()
    assert recovery.psi_r(graphs[108][0]) == 1  # a tie, so round-off decides if it is recovered
    assert all(is_recovered(*graphs[k]) for k in np.flatnonzero(certified & ~unique))
    assert [recovery.eta_p(W, V) < 1 for W, V in graphs[:40]] == certified[:40].tolist()


def test_more_templates_certify_more_graphs_and_each_is_recovered():
    rng, counts = np.random.default_rng(0), []
    for k in (5, 7):
        cases = [(W, V[:, rng.permutation(8)[:k]]) for W, V in map(graph, range(25))]
        certified = [case for case in cases if recovery.eta_p(*case) < 1]
        assert all(is_recovered(*case) for case in certified[:8])
        counts.append(len(certified))
    assert counts[0] <= 6 and counts[1] >= 13


@pytest.mark.parametrize("k", [8, 7, 5, 2])
@pytest.mark.parametrize("seed", range(4))
def test_degrees_of_freedom_count_the_solutions_of_the_linear_equations(seed, k):
    V = graph(seed)[1][:, :k]
    i, j = np.triu_indices(8, 1)
    unit = np.eye(64)
    lift = np.kron(np.eye(8), V @ V.T) @ complement(V) @ (unit[i * 8 + j] + unit[j * 8 + i]).T
    assert recovery.degrees_of_freedom(V) == i.size - np.linalg.matrix_rank(lift, 1e-9)


def test_estimated_templates_fit_no_graph_exactly():
    X = gc.simulate.stationary_signals(graph(0)[0], 1000, random_state=0)
    V = np.linalg.eigh(np.cov(X.T))[1]
    assert recovery.degrees_of_freedom(V) == 0
    with pytest.raises(gc.InputError, match="must be eigenvectors"):
        recovery.psi_r(graph(0)[0], V)


def test_templates_are_aligned_by_label():
    (W, V), names = graph(3), list("abcdefgh")
    found = recovery.eta_p(pd.DataFrame(W, names, names), pd.DataFrame(V[:, 1:], names)[::-1])
    assert found == pytest.approx(recovery.eta_p(W, V[:, 1:]), abs=1e-8)


def test_bad_input_is_named():
    W, V = graph(0)
    with pytest.raises(gc.InputError, match="Use eta_p"):
        recovery.psi_r(W, V[:, :3])
    with pytest.raises(gc.InputError, match="orthonormal"):
        recovery.is_unique(2 * V)
    with pytest.raises(gc.InputError, match="first node"):
        recovery.psi_r(np.pad(W, (1, 0)))
    with pytest.raises(gc.TooLargeError):
        recovery.psi_r(gc.simulate.path(5000))
