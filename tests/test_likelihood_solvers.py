"""The dedicated solvers of likelihoods, each forced, against formulas in plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.recipes import graphical_lasso, laplacian_mle

from .plain import Graph, assembled, solved, some, symmetric

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
KINDS = ["precision", "generalized", "diagonally_dominant", "combinatorial"]


def random_case(seed, with_others=False):
    rng = np.random.default_rng(seed)
    g = Graph(int(rng.integers(4, 10)), KINDS[seed % 4])
    X = rng.standard_normal((25, g.n)) @ (np.eye(g.n) + 0.4 * rng.standard_normal((g.n, g.n)))
    X *= rng.lognormal(0, 0.3, g.n)
    costs, prior = symmetric(rng, g.n, 0, 0.3), symmetric(rng, g.n, 0, 0.5)
    ring = np.roll(np.eye(g.n, dtype=bool), 1, axis=1)
    mask = (symmetric(rng, g.n, 0, 1) > 0.4) | ring | ring.T
    objectives = [
        (0.1 * gc.L1Sparsity(), 0.1 * cp.sum(cp.abs(g.W))),
        (gc.L1Sparsity(costs), cp.sum(cp.multiply(costs, cp.abs(g.W)))),
        (0.001 * gc.Smoothness(X), 0.001 * cp.trace(X @ g.L @ X.T)),
        (gc.PriorGraph(prior), cp.sum_squares(g.W - prior)),
    ]
    constraints = [
        (gc.AllowedEdges(mask), [g.W[~mask] == 0]),
        (gc.EdgeBounds(lower=0), [g.W >= 0]),
        (gc.EdgeBounds(-0.1, 0.2), [g.W >= -0.1, g.W <= 0.2]),
        (gc.EdgeBounds(lower=0.05 * ring), [0.05 * ring <= g.W]),
    ]
    if g.kind == "precision":  # where weights can be negative, smoothness has no least value
        del objectives[2]
    objectives, constraints = some(rng, objectives, 0.35), some(rng, constraints, 0.25)
    if with_others:
        extras = [
            (gc.DegreeBounds(upper=0.4), [g.d <= 0.4]),
            (gc.TotalWeight(0.15 * g.n), [cp.sum(g.W) == 0.15 * g.n]),
        ]
        constraints.append(extras[seed % 3 % 2])
        objectives += some(rng, [(gc.SquaredFrobenius("laplacian"), cp.sum_squares(g.L))], 0.4)
    likelihood = (gc.GaussianLikelihood(X), g.likelihood(np.cov(X.T, bias=True)))
    return assembled(rng, g, [likelihood, *objectives], constraints)


def assert_solves(case, solver, value):
    result = case.problem.solve(solver)
    assert result.objective == pytest.approx(value, rel=1e-5, abs=1e-5)
    assert_allclose(
        result.precision, case.graph.S.value, atol=2e-3 * np.abs(result.precision).max()
    )
    reference, found = np.abs(case.graph.W.value), result.adjacency.toarray() != 0
    assert found[reference > 1e-3].all()
    assert not found[reference < 1e-8].any()
    return result


@pytest.mark.parametrize("seed", range(80))
def test_terms_on_edges_stay_on_a_dedicated_solver(seed):
    case = random_case(seed)
    value = case.reference()[0]
    assert assert_solves(case, "auto", value).solver in ("column_sweep", "newton")
    assert_solves(case, "newton", value)
    assert_solves(case, "admm", value)


@pytest.mark.parametrize("seed", range(24))
def test_other_terms_go_to_the_splitting(seed):
    case = random_case(seed, with_others=True)
    assert assert_solves(case, "auto", case.reference()[0]).solver == "admm"


@pytest.mark.parametrize("kind", ["precision", "generalized", "combinatorial"])
@pytest.mark.parametrize("coupling", ["all", "consecutive", "group", "squared"])
@pytest.mark.parametrize("alike", [True, False])
def test_joint_likelihoods_match_plain_cvxpy(kind, coupling, alike):
    rng = np.random.default_rng(0)
    mixing = np.eye(6) + 0.4 * rng.random((6, 6))
    parts, graphs = (
        [rng.standard_normal((30, 6)) @ mixing for _ in range(4)],
        [Graph(6, kind) for _ in range(4)],
    )
    alphas = [0.05] * 4 if alike else [0.02, 0.05, 0.1, 0.0]
    cost = sum(
        g.likelihood(np.cov(x.T, bias=True)) + a * cp.norm1(g.W)
        for g, x, a in zip(graphs, parts, alphas, strict=True)
    )
    steps = [
        graphs[s].W - graphs[t].W
        for t in range(4)
        for s in range(t)
        if coupling != "consecutive" or t == s + 1
    ]
    atom, formula = {
        "group": (
            gc.GroupCoupling(),
            cp.sum(cp.norm(cp.vstack([g.W[g.off] for g in graphs]), axis=0)),
        ),
        "squared": (gc.SquaredCoupling(), sum(map(cp.sum_squares, steps))),
    }.get(coupling) or (gc.FusedCoupling(coupling), sum(map(cp.norm1, steps)))
    expected = solved(cost + 0.04 * formula, [c for g in graphs for c in g.constraints])
    problems = [
        gc.Problem(gc.GaussianLikelihood(x) + a * gc.L1Sparsity(), graphs[0].atom)
        for x, a in zip(parts, alphas, strict=True)
    ]

    result = gc.JointProblem(problems, 0.04 * atom).solve()

    assert result.solver == "admm"
    assert result.objective == pytest.approx(expected, abs=1e-4)
    for found, g in zip(result.graphs, graphs, strict=True):
        assert_allclose(found.precision, g.S.value, atol=2e-3)
        assert not found.adjacency.toarray()[np.abs(g.W.value) < 1e-9].any()


def test_hidden_nodes_match_plain_cvxpy():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 1)) + gc.simulate.gmrf_signals(
        gc.simulate.path(8), 300, ridge=0.3, random_state=0
    )
    C = np.cov(X.T, bias=True)
    S, R = cp.Variable((8, 8), symmetric=True), cp.Variable((8, 8), PSD=True)
    cost = cp.trace(C @ (S - R)) - cp.log_det(S - R) + 0.1 * cp.norm1(S - cp.diag(cp.diag(S)))
    expected = solved(cost + 0.2 * cp.trace(R), [])
    for solver in ("admm", "cvxpy"):
        result = gc.recipes.latent_graphical_lasso(X, 0.1, 0.2).solve(solver)
        assert result.objective == pytest.approx(expected, abs=1e-5)
        assert_allclose(result.precision, S.value - R.value, atol=1e-3)
        assert_allclose(result.variables["low_rank"], R.value, atol=1e-3)
        assert np.array_equal(result.variables["shift"] != 0, np.abs(S.value) > 1e-5)


def optimality_residual(C, precision, alpha):
    slack, off = np.linalg.inv(precision) - C, 1 - np.eye(len(C))
    wrong = np.where(
        precision != 0, np.abs(slack - alpha * off * np.sign(precision)), np.abs(slack) - alpha
    )
    return (wrong / np.sqrt(np.outer(np.diag(C), np.diag(C)))).max()


@pytest.mark.parametrize("solver", ["column_sweep", "newton", "admm"])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("kind", ["driven", "short", "twins"])
def test_inputs_that_crash_other_tools(solver, unit, kind):
    rng = np.random.default_rng(1)
    X, alpha = {
        "driven": (
            (3 * rng.standard_normal((200, 1)) + rng.standard_normal((200, 20))) / 10**0.5,
            0.1,
        ),
        "short": (rng.standard_normal((10, 30)), 0.01),
        "twins": (rng.standard_normal((50, 6))[:, [0, 1, 2, 3, 4, 5, 0, 1]], 0.02),
    }[kind]
    precision = graphical_lasso(unit * X, alpha * unit**2).solve(solver).precision * unit**2
    assert np.linalg.eigvalsh(precision)[0] > 0
    assert optimality_residual(np.cov(X.T, bias=True), precision, alpha) < 1e-4


@pytest.mark.parametrize("solver", ["column_sweep", "newton", "admm"])
def test_a_result_cut_short_is_still_definite(solver):
    rng = np.random.default_rng(2)
    X = 3 * rng.standard_normal((20, 1)) + rng.standard_normal((20, 40))
    with pytest.warns(gc.ConvergenceWarning):
        result = graphical_lasso(X, 0.02).solve(solver, max_iter=1)
    assert np.linalg.eigvalsh(result.precision)[0] > 0


@pytest.mark.parametrize("kind", KINDS[1:])
def test_laplacians_of_many_nodes_meet_their_conditions(kind):
    graph = gc.simulate.random_geometric(300, sigma=0.15, connected=True, random_state=0)
    X = gc.simulate.gmrf_signals(graph, 200, ridge=0.05, random_state=0)
    C, S = np.cov(X.T, bias=True), laplacian_mle(X, kind, 0).solve().precision
    excess = C - np.linalg.pinv(S, hermitian=True, rtol=1e-10)
    slopes = np.diag(excess)[:, None] + np.diag(excess) - 2 * excess
    slopes /= np.add.outer(np.diag(C), np.diag(C))  # the conditions are relative to the variances
    assert slopes.min() > -1e-4
    assert np.abs(slopes[S < 0]).max() < 1e-4
    assert np.vdot(C, S) == pytest.approx(300 - (kind == "combinatorial"))
