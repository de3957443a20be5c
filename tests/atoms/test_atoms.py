import tracemalloc

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import graphcvx as gc

from ..plain import Graph, assert_same_graph, dense, solved, squared_distances, symmetric

rng = np.random.default_rng(0)
DATA = rng.standard_normal((9, 6)) + 3
W = symmetric(rng, 6, 0.1, 1)
L = np.diag(W.sum(axis=1)) - W
C = np.cov(DATA.T, bias=True)
V = np.linalg.eigh(C)[1]
ANY = rng.random((6, 6))
ROTATED = V.T @ W @ V - np.diag(np.diag(V.T @ W @ V))
OFF = W[W > 0]


@pytest.mark.parametrize(
    ("atom", "expected"),
    [
        (gc.Smoothness(DATA), np.trace(DATA @ L @ DATA.T)),
        (gc.Smoothness(DATA.T, nodes="rows"), np.trace(DATA @ L @ DATA.T)),
        (gc.Smoothness(squared_distances=squared_distances(DATA)), np.trace(DATA @ L @ DATA.T)),
        (gc.Smoothness(covariance=C, n_samples=9), 9 * np.trace(C @ L)),
        (gc.LogDegree(), -np.log(W.sum(axis=1)).sum()),
        (gc.L1Sparsity(), W.sum()),
        (gc.L1Sparsity(ANY), (ANY * W).sum()),
        (gc.SquaredFrobenius(), (W**2).sum()),
        (gc.SquaredFrobenius(of="laplacian"), (L**2).sum()),
        (gc.PriorGraph(ANY), ((W - ANY) ** 2).sum()),
        (gc.PriorGraph(sparse.csr_array(ANY * (ANY > 0.5))), ((W - ANY * (ANY > 0.5)) ** 2).sum()),
        (gc.Entropy(), (OFF * (np.log(OFF) - 1)).sum()),
        (gc.Reconstruction(DATA), ((DATA @ L) ** 2).sum()),
        (gc.TemplateDistance(V), (ROTATED**2).sum()),
        (gc.TemplateDistance(V[:, :4]), (ROTATED[:, :4] ** 2).sum()),
        (gc.TemplateDistance(V, ANY), ((ANY * ROTATED) ** 2).sum()),
        (gc.Commutator(C), ((C @ W - W @ C) ** 2).sum()),
        (gc.FastMixing(), -np.linalg.eigvalsh(L)[1]),
        (np.float64(2) * gc.L1Sparsity() + gc.L1Sparsity() / 2, 2.5 * W.sum()),
    ],
    ids=repr,
)
def test_value_is_the_formula(atom, expected):
    assert atom.value(W) == pytest.approx(expected)


def test_value_of_a_signed_graph():
    assert gc.L1Sparsity().value(-W) == pytest.approx(W.sum())
    atom = gc.GaussianLikelihood(DATA)
    result = gc.Problem(atom, gc.PrecisionSet()).solve()
    assert atom.value(result, gc.PrecisionSet()) == pytest.approx(result.objective)


def test_likelihood_value_is_the_formula_in_each_set():
    atom, precision = gc.GaussianLikelihood(DATA), L + np.eye(6)
    on_laplacian = np.trace(C @ L) - np.linalg.slogdet(L + 1 / 6)[1]
    on_precision = np.trace(C @ precision) - np.linalg.slogdet(precision)[1]
    assert atom.value(W, gc.LaplacianSet()) == pytest.approx(on_laplacian)
    assert atom.value(precision, gc.PrecisionSet()) == pytest.approx(on_precision)


@pytest.mark.parametrize("solver", ["dual_ascent", "clarabel", "scs"])
def test_two_nodes_get_the_weight_worked_out_by_hand(solver):
    # One edge of weight w: 2w - 12 log w + w**2 is least at w = 2.
    objective = 2 * gc.Smoothness([[0.0, 1.0]]) + 6 * gc.LogDegree() + 0.5 * gc.SquaredFrobenius()
    assert_allclose(dense(gc.Problem(objective).solve(solver)), [[0, 2], [2, 0]], atol=1e-3)


@pytest.mark.parametrize("solver", ["dual_ascent", "cvxpy"])
def test_entropy_gives_gaussian_kernel_weights(solver):
    result = gc.Problem(2 * gc.Smoothness(DATA) + 8 * gc.Entropy()).solve(solver)
    assert_allclose(dense(result), np.exp(-squared_distances(DATA) / 8) - np.eye(6), atol=1e-4)


def test_likelihood_of_a_laplacians_pseudoinverse_returns_it():
    problem = gc.Problem(gc.GaussianLikelihood(covariance=np.linalg.pinv(L)), [gc.LaplacianSet()])
    assert_allclose(problem.solve().precision, L, atol=1e-3)


def test_graphical_lasso_matches_scikit_learn_with_exact_zeros(X):
    from sklearn.covariance import graphical_lasso

    expected = graphical_lasso(np.cov(X.T, bias=True), 0.15, tol=1e-10, enet_tol=1e-12)[1]
    result = gc.Problem(
        gc.GaussianLikelihood(X) + 0.15 * gc.L1Sparsity(), gc.PrecisionSet()
    ).solve()

    roots = np.sqrt(np.diag(expected))
    assert_allclose(result.precision, expected, atol=1e-4)
    assert_allclose(dense(result), np.eye(12) - expected / np.outer(roots, roots), atol=1e-4)
    assert np.array_equal(result.precision != 0, expected != 0)


@pytest.mark.parametrize("kind", ["combinatorial", "generalized", "diagonally_dominant"])
def test_trace_fixes_the_scale_of_every_laplacian(kind):
    result = gc.Problem(gc.GaussianLikelihood(DATA), [gc.LaplacianSet(kind, trace=6)]).solve()
    g = Graph(6, kind)
    expected = solved(g.likelihood(C), [*g.constraints, cp.trace(g.S) == 6])
    assert np.trace(result.precision) == pytest.approx(6)
    assert result.objective == pytest.approx(expected, abs=1e-5)


def test_exact_templates_recover_the_graph_and_its_spectrum():
    truth = gc.simulate.erdos_renyi(10, 0.4, weights=(0.5, 1.5), connected=True, random_state=1)
    spectrum, templates = np.linalg.eigh(truth.toarray())
    constraints = [gc.SpectralTemplate(templates), gc.TotalWeight(truth.sum())]

    result = gc.Problem(gc.L1Sparsity(), constraints).solve()

    assert gc.metrics.f_score(result, truth) == 1
    assert_allclose(result.variables["eigenvalues"], spectrum, atol=1e-6)


def test_fastest_mixing_weights_are_uniform():
    result = gc.Problem(gc.FastMixing(), [gc.LaplacianSet(trace=5)], nodes=5).solve()
    assert_allclose(dense(result), (1 - np.eye(5)) / 4, atol=1e-6)


@pytest.mark.parametrize(
    ("objective", "constraints", "message"),
    [
        (gc.GaussianLikelihood(DATA), [], "GaussianLikelihood.*needs a precision"),
        (gc.Entropy(), [gc.PrecisionSet()], "Entropy.*negative"),
        (gc.FastMixing(), [gc.PrecisionSet()], "FastMixing.*negative"),
        (None, [gc.PrecisionSet(), gc.AlgebraicConnectivity(1)], "AlgebraicConnectivity"),
        (gc.Custom(lambda g: -cp.sum_squares(g.weights)), [], "Custom.*not convex"),
        (None, [gc.Custom(lambda g: g.variable("b", boolean=True) >= 0)], "not convex"),
    ],
)
def test_atoms_undefined_or_not_convex_on_the_set_are_refused(objective, constraints, message):
    with pytest.raises(gc.UnsupportedError, match=message):
        gc.Problem(objective, constraints, nodes=6).solve()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: -1 * gc.LogDegree(), "coefficient of LogDegree.*at least 0"),
        (lambda: gc.LogDegree() - gc.Entropy(), "coefficient of Entropy"),
        (lambda: gc.LogDegree() * np.nan, "finite"),
        (lambda: gc.LogDegree() + gc.TotalWeight(1), "is a constraint"),
        (lambda: gc.Problem(gc.TotalWeight(1)), "not an objective"),
        (lambda: gc.Problem(gc.LogDegree), r"Call it: LogDegree\("),
        (lambda: gc.Problem(None, [gc.LogDegree()]), "not a constraint"),
        (lambda: gc.Problem(None, [gc.AdjacencySet(), gc.PrecisionSet()]), "one set"),
        (lambda: gc.Problem(gc.LogDegree()).solve(), "nodes="),
        (lambda: gc.L1Sparsity(-ANY), "negative.*nodes 0 and 1"),
        (lambda: gc.PriorGraph(nx.Graph([(0, 1, {"weight": "x"})])), "weight of .0, 1. is 'x'"),
        (lambda: gc.Problem(gc.Custom(lambda g: np.nan * g.weights[0]), nodes=3).solve(), "NaN"),
        (lambda: gc.DegreeBounds(), "lower=, upper="),
        (lambda: gc.DegreeBounds(upper=[1, np.nan]), "finite.*node 1"),
        (lambda: gc.LaplacianSet("signed"), "kind must be one of"),
        (lambda: gc.SpectralTemplate(2 * V), "orthonormal"),
        (lambda: gc.Problem(gc.Smoothness(DATA), gc.AllowedEdges(np.eye(4))).solve(), "4 nodes"),
        (lambda: gc.Problem(gc.Custom(lambda g: g.weights), nodes=3).solve(), "scalar"),
        (lambda: gc.Problem(None, gc.Custom(lambda g: 3), nodes=3).solve(), "CVXPY constraints"),
    ],
)
def test_modelling_mistakes_are_named(build, message):
    with pytest.raises(gc.InputError, match=message):
        build()


def test_every_form_of_a_mask_gives_the_same_graph(frame):
    from pygsp.graphs import Graph as PygspGraph

    problem, names = gc.recipes.log_degree(frame, theta=0.02), list(frame.columns)
    mask = gc.simulate.erdos_renyi(12, 0.5, connected=True, random_state=0)
    labelled = pd.DataFrame(mask.toarray(), names, names)
    pairs = [(names[i], names[j]) for i, j in zip(*mask.nonzero(), strict=True)]
    expected = problem.subject_to(gc.AllowedEdges(mask)).solve()
    assert not (dense(expected) != 0)[mask.toarray() == 0].any()

    for form in (
        mask.toarray() > 0,
        mask.toarray().tolist(),
        sparse.triu(mask),
        labelled.iloc[::-1, np.roll(np.arange(12), 5)],
        pairs,
        nx.Graph(pairs[::-1]),
        PygspGraph(sparse.csr_matrix(mask)),
        expected,
        expected.edges(),
    ):
        assert_same_graph(problem.subject_to(gc.AllowedEdges(form)).solve(), expected)
    assert_same_graph(problem.subject_to(gc.ForbiddenEdges(labelled == 0)).solve(), expected)


def test_labelled_bounds_and_second_data_are_aligned(frame):
    upper = pd.Series(np.linspace(0.2, 1, 12), frame.columns)

    def solve(order):
        problem = gc.recipes.log_degree(frame, theta=0.01) + 0.01 * gc.Smoothness(frame[order] ** 2)
        return problem.subject_to(gc.DegreeBounds(upper=upper[order])).solve()

    result = solve(frame.columns[::-1])
    assert_same_graph(result, solve(frame.columns))
    assert result.degrees[0] == pytest.approx(0.2)


def test_a_networkx_graph_is_matched_by_number_not_by_insertion_order(X):
    result = gc.Problem(gc.PriorGraph(nx.Graph([(11, 3), (2, 0)])) + 0 * gc.Smoothness(X)).solve()
    assert result.edges().values.tolist() == [[0, 2, 1], [3, 11, 1]]


def test_unknown_and_missing_labels_are_named(frame):
    problem = gc.recipes.log_degree(frame)
    with pytest.raises(gc.InputError, match="not nodes: 'zz'"):
        problem.subject_to(gc.ForbiddenEdges([("a", "zz")])).solve()
    with pytest.raises(gc.InputError, match="no entry for the nodes 'b'"):
        problem.subject_to(gc.DegreeBounds(upper={"a": 1.0})).solve()


@pytest.mark.parametrize("solver", ["dual_ascent", "cvxpy"])
def test_scalar_bounds_apply_to_allowed_pairs_only(solver):
    constraints = [gc.AllowedEdges([(0, 1)]), gc.EdgeBounds(lower=0.5)]
    result = gc.Problem(gc.SquaredFrobenius(), constraints, nodes=3).solve(solver)
    assert_allclose(result.edges().values, [[0, 1, 0.5]], atol=1e-6)


@pytest.mark.parametrize("solver", ["dual_ascent", "cvxpy"])
def test_a_mask_of_no_pairs_gives_the_empty_graph(solver):
    result = gc.Problem(gc.PriorGraph(W), gc.AllowedEdges([])).solve(solver)
    assert (result.n_edges, result.objective) == (0, pytest.approx((W**2).sum()))


def test_building_and_explaining_allocate_nothing_of_size_n_squared():
    points = np.random.default_rng(0).standard_normal((3, 50_000))
    tracemalloc.start()
    problem = gc.recipes.log_degree(points, k=5) + gc.PriorGraph(gc.simulate.path(50_000))
    text = problem.subject_to(gc.ForbiddenEdges([(0, 1)]), gc.EdgeBounds(upper=1)).explain()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "1,249,974,999 allowed pairs" in text
    assert peak < 5e7
