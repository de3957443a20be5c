"""Daitch's graphs, against their formula in plain CVXPY and the paper's theorems."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.linalg.cholesky_jit import Cholesky
from graphcvx.recipes import daitch

from ..plain import Graph, assembled, dense, separable_atoms, solved, some


def points(n, m, seed=0):
    return np.random.default_rng(seed).standard_normal((m, n))


@pytest.mark.parametrize("m", [1, 2, 5, 60])
@pytest.mark.parametrize("alpha", [None, 0.1])
def test_matches_the_formula_and_its_constraint_is_tight(m, alpha):
    X, g = 10 * points(25, m) / m, Graph(25)  # Clarabel's tolerance is absolute
    bound = cp.sum_squares(cp.pos(1 - g.d)) <= alpha * 25 if alpha else g.d >= 1
    expected = solved(cp.sum_squares(X @ g.L), [*g.constraints, bound])

    result = daitch(X, alpha=alpha).solve()

    assert result.solver == "proximal_newton"
    assert result.objective == pytest.approx(expected, rel=1e-5)
    assert daitch(X, alpha=alpha).solve("cvxpy").objective == pytest.approx(expected, rel=1e-5)
    if alpha:
        assert np.mean(np.maximum(1 - result.degrees, 0) ** 2) == pytest.approx(alpha, rel=1e-4)
    else:
        assert result.degrees.min() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_any_terms_on_edges_and_degrees_stay_on_its_solver(seed):
    rng, g, X = np.random.default_rng(seed), Graph(20), points(20, 3, seed)
    convex, others, constraints, _ = separable_atoms(rng, g)
    atoms = [(gc.Reconstruction(X), cp.sum_squares(X @ g.L)), *some(rng, convex[:3] + others, 0.3)]
    case = assembled(rng, g, atoms, [constraints[2], *some(rng, constraints, 0.3)])
    expected = pytest.approx(case.reference()[0], rel=1e-5, abs=1e-5)
    assert case.problem.solve("proximal_newton").objective == expected


def test_pricing_finds_the_long_edges():
    X = points(70, 2)
    result = daitch(X).solve()
    assert result.objective == pytest.approx(daitch(X).solve("cvxpy").objective, rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_points_in_the_plane_get_a_planar_graph(seed):
    assert nx.is_planar(daitch(points(12, 2, seed)).solve().to_networkx())
    assert daitch(points(60, 4, seed)).solve().n_edges <= 5 * 60


def test_a_vanishing_allowance_gives_the_hard_graph():
    X = points(30, 4)
    assert daitch(X, alpha=1e-12).solve().objective == pytest.approx(
        daitch(X).solve().objective, rel=1e-5
    )


@pytest.mark.parametrize("scale", [1e-25, 1, 1e20])
def test_shift_rotation_scale_and_order_change_nothing(scale):
    X, rotation = points(30, 6), np.linalg.qr(points(6, 6, 1)).Q
    moved = daitch(scale * (rotation @ X[:, ::-1] + 1e6)).solve()
    assert_allclose(dense(moved)[::-1, ::-1], dense(daitch(X).solve()), atol=1e-4)


def test_unmerged_copies_join_at_no_cost_and_an_outlier_keeps_an_edge():
    X = points(20, 3)
    assert daitch(np.repeat(X, 3, axis=1), merge_copies=False).solve().objective < 1e-6
    X[:, 0] *= 1e6
    assert daitch(X).solve().degrees.min() > 1 - 1e-5


@pytest.mark.parametrize("kind", ["hard", "soft"])
@pytest.mark.parametrize("shape", ["outlier", "groups", "uneven", "circle", "flat"])
def test_awkward_clouds_take_few_steps(shape, kind):
    rng, X = np.random.default_rng(11), points(90, 2, 12)
    X = {
        "outlier": X * np.where(np.arange(90) == 0, 1e6, 1.0),
        "groups": X + 1e4 * (np.arange(90) < 30),
        "uneven": X * np.exp(2 * rng.standard_normal(90)),
        "circle": X / np.linalg.norm(X, axis=0),
        "flat": points(2, 60) @ X + 0.01 * points(90, 60),
    }[shape]
    assert daitch(X, kind).solve("proximal_newton", max_iter=90).converged


@pytest.mark.parametrize("distance", [1e6, 1e7])
def test_the_pull_of_an_outlier_is_shared_along_a_line(distance):
    X = points(200, 1, 10)
    X[0, 0] = distance
    # It joins the nearest point, and all the others share the opposite residual equally.
    expected = (distance - X[0, 1:].max()) ** 2 * 200 / 199
    assert daitch(X).solve("proximal_newton").objective == pytest.approx(expected, rel=3e-6)


@pytest.mark.parametrize("kind", ["hard", "soft"])
@pytest.mark.parametrize("m", [1, 2])
def test_repeated_points_beside_an_outlier_keep_modest_weights(kind, m):
    X = np.round(2 * points(80, m, 3))
    X[:, 0] = 2e5
    result = daitch(X, kind, merge_copies=False).solve("proximal_newton")
    is_repeat = (X[:, :, None] == X[:, None]).all(axis=0)
    assert result.converged
    assert dense(result)[is_repeat].max() <= 80


@pytest.mark.parametrize("kind", ["hard", "soft"])
def test_a_kink_at_the_graph_before_stays_on_its_solver(kind):
    options = {"model": daitch, "kind": kind, "coupling": "fused", "strength": 0.3, "causal": True}
    problem = gc.recipes.time_varying([points(14, 3), points(14, 3, 1)], **options)
    problem = problem.subject_to(gc.EdgeBounds(upper=0.6))
    expected = problem.solve("cvxpy").objective
    assert problem.solve("proximal_newton").objective == pytest.approx(expected, rel=1e-4)


def with_copies(X, sizes, jitter=0.0):
    """Repeat the first points, and return the matrix that sums the copies' rows."""
    source = np.r_[np.arange(X.shape[1]), np.repeat(np.arange(len(sizes)), np.subtract(sizes, 1))]
    return X[:, source] + jitter * points(source.size, len(X), 9), np.eye(X.shape[1])[source].T


def between_groups(result, groups):
    W = groups @ dense(result) @ groups.T
    return W - np.diag(W.diagonal())


@pytest.mark.parametrize("kind", ["hard", "soft"])
@pytest.mark.parametrize("jitter", [0, 1e-7])
@pytest.mark.parametrize("sizes", [[3], [2, 5, 20], [3] * 40], ids=["one", "some", "all"])
def test_copies_share_the_edges_of_the_distinct_points(sizes, jitter, kind):
    X, g = points(40, 5), Graph(40)
    bound = cp.sum_squares(cp.pos(1 - g.d)) <= 4 if kind == "soft" else g.d >= 1
    solved(cp.sum_squares(X @ g.L), [*g.constraints, bound])
    data, groups = with_copies(X, sizes, jitter)

    result = daitch(data, kind).solve()

    assert_allclose(between_groups(result, groups), g.W.value, atol=2e-3)
    assert kind == "soft" or result.degrees.min() > 1 - 1e-5
    assert (
        f"{sum(sizes)} repeated or nearly repeated points count as {len(sizes)}" in result.notes[0]
    )


def test_copies_keep_their_labels_and_their_edges_in_any_order_and_unit():
    frame = pd.DataFrame(with_copies(points(30, 8), [2, 4], 0.02)[0]).add_prefix("p")
    result = daitch(frame).solve()
    found = daitch(1e9 * frame.iloc[:, ::-1], **result.params).solve().to_frame()
    assert_allclose(found.iloc[::-1, ::-1], expected := result.to_frame(), atol=1e-4)
    assert expected.loc["p0", "p30"] == 0.5
    assert_allclose(expected["p0"].drop(["p0", "p30"]), expected["p30"].drop(["p0", "p30"]))


def test_a_crowd_of_copies_gets_few_edges():
    X = points(30, 4)
    data, groups = with_copies(X, [500])
    result = daitch(data).solve()
    assert result.n_edges < 3000
    assert result.degrees.min() > 1 - 1e-5
    assert nx.is_connected(result.to_networkx())
    assert_allclose(between_groups(result, groups), dense(daitch(X).solve()), atol=1e-4)


@pytest.mark.parametrize("kind", ["hard", "soft"])
def test_with_added_atoms_copies_still_take_their_share_from_the_others(kind):
    data, groups = with_copies(points(20, 5), [3] * 20)
    problem = daitch(data, kind).subject_to(gc.ForbiddenEdges([(0, 20)]), gc.EdgeBounds(upper=0.3))
    result = problem.solve()
    assert result.solver == "proximal_newton"
    assert result.objective == pytest.approx(problem.solve("cvxpy").objective, rel=1e-4)
    assert result.adjacency[0, 20] == 0
    assert between_groups(result, groups).sum(axis=1).min() > (0.999 if kind == "hard" else 0.68)


def test_close_pairs_by_chance_and_far_clusters_are_not_copies():
    clouds = [points(200, m, seed) for m in (1, 2, 3) for seed in range(10)]
    clouds += [points(2, 20) @ points(200, 2), points(90, 2) + 1e4 * (np.arange(90) < 30)]
    assert sum("SharedDegrees" in repr(daitch(X)) for X in clouds) <= 1
    assert "SharedDegrees" not in repr(daitch(clouds[-1]))


def test_the_loss_alone_gives_the_empty_graph():
    assert gc.Problem(gc.Reconstruction(points(20, 3))).solve().n_edges == 0


@pytest.mark.parametrize(("size", "density"), [(1, 0.02), (3, 0.03), (11, 0.5)])
def test_the_sparse_factor_solves_its_system(size, density):
    rng, n = np.random.default_rng(size), 80
    upper = np.triu(rng.random((n, n)) < density, 1)
    matrix = np.kron(upper, np.ones((size, size))) * rng.standard_normal((n * size,) * 2)
    matrix += matrix.T + np.diag(np.abs(matrix + matrix.T).sum(axis=1) + 1)
    places = np.array(np.nonzero(upper | np.eye(n, dtype=bool))).copy()
    right, x = rng.standard_normal((2, n, size))

    factor = Cholesky.planned(n, places, size, np.inf)
    factor.factor(places, matrix.reshape(n, size, n, size)[places[0], :, places[1]].copy())
    factor(right, x)

    assert_allclose(matrix @ x.ravel(), right.ravel(), atol=1e-10)
    assert Cholesky.planned(n, places, size, 10.0) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [({"alpha": 1}, "empty graph"), ({"kind": "hard", "alpha": 0.1}, "soft")],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(gc.InputError, match=message):
        daitch(points(9, 2), **options)
