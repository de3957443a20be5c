"""Even filters: bipartite graphs, the choice between a graph and its square, and no graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, expm

import graphcvx as gc
from graphcvx import recipes
from graphcvx.heuristics.explained import LogCovariance
from graphcvx.metrics import f_score, relative_error
from graphcvx.recipes import diffusion_polytope, spectral_templates
from graphcvx.runtime.budget import Budget

both = pytest.mark.parametrize("recipe", [spectral_templates, diffusion_polytope])


def weighted(graph, seed=0):
    W = np.triu(nx.to_numpy_array(graph, weight=None))
    W *= np.random.default_rng(seed).uniform(0.5, 1.5, W.shape)
    return W + W.T


def normalized(W):
    return W / np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))


def diffused(W, seed=0):
    return gc.simulate.diffused_signals(W, 20_000, random_state=seed)


def tree(n, seed):
    return gc.simulate.barabasi_albert(n, 1, weights=(0.5, 1.5), random_state=seed).toarray()


GRID = weighted(nx.grid_2d_graph(4, 5))
IDENTIFIABLE = {
    "path": weighted(nx.path_graph(25)),
    "unweighted path": gc.simulate.path(12).toarray(),
    "tree": tree(30, 1),
    "grid": GRID,
    "cycle": weighted(nx.cycle_graph(14)),
    "star": weighted(nx.star_graph(9)),
    "forest": block_diag(tree(9, 2), weighted(nx.path_graph(8))),
    "regular": nx.to_numpy_array(nx.random_regular_graph(3, 20, seed=0)),
    "lollipop": weighted(nx.lollipop_graph(3, 12)),
}


@both
@pytest.mark.parametrize("name", IDENTIFIABLE)
def test_a_diffusion_gives_the_graph_and_not_its_square(recipe, name):
    W = IDENTIFIABLE[name]
    result = recipe(diffused(W)).solve()
    assert f_score(result, W) == 1 and not result.notes
    if name != "forest":  # whose trees each have their own scale
        assert relative_error(result, normalized(W)) < 0.1


def test_every_template_recipe_recovers_a_grid():
    X = diffused(GRID)
    for problem in (
        spectral_templates(X, shift="normalized"),
        spectral_templates(X, shift="combinatorial"),
        spectral_templates(X) + 0.1 * gc.SquaredFrobenius(),
        spectral_templates(covariance=GRID @ GRID + np.eye(20)),
        recipes.log_spect(X),
        recipes.joint_templates([X[::2], X[1::2]]),
        recipes.network_deconvolution(X, method="templates"),
    ):
        assert all(f_score(graph, GRID) == 1 for graph in problem.solve().graphs)


def test_a_normalized_laplacian_keeps_all_of_a_long_path():
    W = weighted(nx.path_graph(50))
    assert f_score(spectral_templates(diffused(W), shift="normalized").solve(), W) > 0.98


@both
def test_two_sides_give_the_same_edges_in_any_unit_or_order(recipe):
    X = pd.DataFrame(diffused(GRID), columns=list("abcdefghijklmnopqrst"))
    result = recipe(X).solve()
    for problem in (recipe(1e-8 * X.iloc[:, ::-1]), recipe(X, **result.params)):
        assert relative_error(problem.solve(), result) < 1e-3


@both
@pytest.mark.parametrize("graph", [gc.simulate.path(9), gc.simulate.grid(3, 5)])
def test_a_symmetry_of_one_side_leaves_two_graphs_and_the_summary_says_so(recipe, graph):
    W = graph.toarray()
    order = np.arange(len(W))
    order[::2] = order[::2][::-1]
    other = W[np.ix_(order, order)]
    assert f_score(other, W) < 0.5
    assert_allclose(normalized(other) @ normalized(other), normalized(W) @ normalized(W))
    result = recipe(diffused(W)).solve()
    assert "cannot decide" in result.summary() and nx.is_isomorphic(
        result.to_networkx(), nx.Graph(W)
    )


@both
def test_one_forbidden_pair_settles_a_symmetry(recipe):
    W = gc.simulate.path(9)
    result = recipe(diffused(W)).subject_to(gc.ForbiddenEdges([(0, 7)])).solve()
    assert f_score(result, W) == 1 and not result.notes


@both
@pytest.mark.parametrize("shift", ["adjacency", "laplacian"])
def test_two_like_components_are_not_taken_for_two_sides(recipe, shift):
    W = block_diag(*[weighted(nx.petersen_graph())] * 2)
    X = gc.simulate.stationary_signals(W, 20_000, shift=shift, random_state=0)
    assert f_score(recipe(X).solve(), W) == 1


@both
def test_a_graph_with_as_many_edges_as_correlated_pairs_is_not_claimed(recipe):
    assert "cannot decide" in recipe(diffused(weighted(nx.cycle_graph(6)))).solve().summary()


def test_the_convex_programs_say_that_they_cannot_recover_two_sides():
    X = diffused(GRID)
    for problem in (
        spectral_templates(X, published=True),
        recipes.log_spect(X, 0.1),
        diffusion_polytope(X, "simple"),
    ):
        assert "bipartite" in problem.solve().summary()


def test_fitting_the_covariance_restores_a_missing_edge_and_drops_a_false_one():
    variances, V = np.linalg.eigh(expm(GRID / 2))
    start = 1.0 * (GRID > 0)
    start[0, 1] = start[1, 0] = 0
    start[0, 19] = start[19, 0] = 0.5
    known = LogCovariance(variances[::-1], V[:, ::-1], 1e6)
    found = known.fitted(start, ~np.eye(20, dtype=bool), Budget())
    assert found.fits and f_score(found.shift, GRID) == 1
    assert relative_error(found.shift, GRID) < 0.01


def test_white_noise_gives_no_edge():
    for seed in range(10):
        X = np.random.default_rng(seed).standard_normal((400, 30)) * np.linspace(1, 2, 30)
        for problem in (
            spectral_templates(X),
            diffusion_polytope(X),
            recipes.network_deconvolution(X, method="templates"),
        ):
            result = problem.solve()
            assert not result.n_edges and "support no graph" in result.summary()


@pytest.mark.parametrize(
    "name", ["log_spect", "bandlimited", "heat_diffusion", "polynomial_dictionary"]
)
def test_a_recipe_that_must_have_edges_says_that_white_noise_supports_none(name):
    X = np.random.default_rng(0).standard_normal((100, 8))
    assert "support no graph" in getattr(recipes, name)(X).solve().summary()


def test_white_noise_in_one_table_does_not_spoil_the_others():
    white = np.random.default_rng(0).standard_normal((500, 20))
    X = gc.simulate.stationary_signals(GRID, 10_000, random_state=0)
    found, empty = recipes.joint_templates([X, white]).solve().graphs
    assert f_score(found, GRID) > 0.95 and not empty.n_edges
