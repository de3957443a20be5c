"""The dedicated solvers of likelihoods, each forced, against formulas in plain CVXPY."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.algebra.spectral import LogDetLoss
from graphcvx.data.statistics import read_covariance, require_semidefinite
from graphcvx.recipes import graphical_lasso, laplacian_mle, latent_graphical_lasso, m_matrix

from ..plain import Graph, assembled, solved, some, symmetric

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
def test_other_terms_stay_off_the_conic_route(seed):
    case = random_case(seed, with_others=True)
    value = case.reference()[0]
    assert assert_solves(case, "auto", value).solver in ("column_sweep", "newton", "admm")
    assert_solves(case, "admm", value)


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
    for solver in ("hidden_nodes", "admm", "cvxpy"):
        result = latent_graphical_lasso(X, 0.1, 0.2).solve(solver)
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


def chain(rng, m, n, correlation):
    X = rng.standard_normal((m, n))
    for j in range(1, n):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X


@pytest.mark.parametrize(
    "kind", ["driven", "short", "twins", "chain", "units", "small", "large", "tiny", "band"]
)
def test_sweeps_that_start_in_single_precision_end_in_double(kind):
    rng, n = np.random.default_rng(3), 410
    X, band = chain(rng, 500, n, 0.5), np.abs(np.subtract.outer(range(n), range(n))) <= 2
    X, alpha = {
        "driven": (X + 3 * rng.standard_normal((500, 1)), 1.0),
        "short": (X[:10], 0.3),
        "twins": (X[:, np.arange(n) % 390], 0.15),
        "chain": (chain(rng, 500, n, 0.95), 0.3),
        "units": (X * 10 ** rng.uniform(-3, 1, n), 0.15),
        "small": (X * 2e-5, 0.15 * 4e-10),
        "large": (X * 5e4, 0.15 * 25e8),
        "tiny": (X * 1e-25, 0.15e-50),
        "band": (chain(rng, 500, n, 0.9), np.where(band, 0, 1e9)),
    }[kind]
    problem = (
        graphical_lasso(X, 0).subject_to(gc.AllowedEdges(band))
        if kind == "band"
        else graphical_lasso(X, alpha)
    )
    precision = problem.solve("column_sweep").precision
    assert optimality_residual(np.cov(X.T, bias=True), precision, alpha) < 1e-5


@pytest.mark.parametrize("laplacian", [False, True])
@pytest.mark.parametrize("degree", [0, 6])
def test_a_large_sparse_determinant_is_the_dense_one(laplacian, degree):
    rng, n = np.random.default_rng(degree), 1510
    W = np.eye(n, k=1)  # a path is eliminated whole; random edges leave a dense core
    W[tuple(rng.integers(n, size=(2, degree * n // 2)))] = 1
    W = np.triu(W * rng.lognormal(0, 2, (n, n)), 1)
    S = np.diag((W + W.T).sum(axis=1) + 0.1 * (not laplacian)) - W - W.T
    loss, before = LogDetLoss(np.zeros((n, n)), laplacian), S.copy()
    assert -loss.value(S) == pytest.approx(np.linalg.slogdet(S + laplacian / n)[1], rel=1e-9)
    assert np.array_equal(S, before)
    assert loss.value(S - 0.2 * np.eye(n)) == np.inf


@pytest.mark.parametrize("unit", [1e-30, 1e-4, 1, 1e4, 1e30])
@pytest.mark.parametrize("driver", [0, 30])
def test_a_large_singular_covariance_is_told_from_an_indefinite_one(unit, driver):
    rng, n = np.random.default_rng(0), 300
    C = np.corrcoef(rng.standard_normal((n, 50)) + driver * rng.standard_normal(50))
    null, scales = np.linalg.eigh(C)[1][:, 0], unit * rng.lognormal(0, 0.3, n)
    require_semidefinite(read_covariance(C * np.outer(scales, scales)), "it fails")
    indefinite = read_covariance((C - 4e-5 * np.outer(null, null)) * np.outer(scales, scales))
    with pytest.raises(gc.InputError, match="eigenvalue"):
        require_semidefinite(indefinite, "it fails")


def indefinite_correlations(kind):
    X = np.random.default_rng(4).standard_normal((9, 14))
    signs = np.sign(X[:, None] - X).reshape(-1, 14)
    C = np.corrcoef(X.T).round(4) if kind == "rounded" else np.sin(np.pi / 2 * np.corrcoef(signs.T))
    assert np.linalg.eigvalsh(C)[0] < -5e-5
    return C


@pytest.mark.parametrize("kind", ["rounded", "Kendall"])
@pytest.mark.parametrize("solver", ["auto", "newton", "admm"])
def test_an_indefinite_covariance_gives_the_optimum_of_plain_cvxpy(kind, solver):
    C, S = indefinite_correlations(kind), cp.Variable((14, 14), symmetric=True)
    penalty = 0.3 * cp.sum(cp.abs(cp.multiply(1 - np.eye(14), S)))
    cp.Problem(cp.Minimize(cp.trace(C @ S) - cp.log_det(S) + penalty)).solve("CLARABEL")
    result = graphical_lasso(covariance=C, alpha=0.3).solve(solver)
    assert_allclose(result.precision, S.value, atol=2e-3)


@pytest.mark.parametrize("solver", ["auto", "admm"])
def test_an_optimum_exists_just_where_the_penalty_reaches_a_definite_matrix(solver):
    # With every correlation at -0.5, five nodes need them raised to -0.25.
    C = 1.5 * np.eye(5) - 0.5
    result = graphical_lasso(covariance=C, alpha=0.26).solve(solver)
    assert_allclose(np.linalg.inv(result.precision), 1.24 * np.eye(5) - 0.24, atol=1e-4)
    with pytest.raises(gc.UnboundedError, match="negative eigenvalue, and the penalty is too"):
        graphical_lasso(covariance=C, alpha=0.24).solve(solver)
    with pytest.raises(gc.InputError, match="eigenvalue -1, so there are no partial"):
        gc.recipes.partial_correlation(covariance=C, n_samples=50)
    with pytest.raises(gc.InputError, match="eigenvalue -1, so some node's regression has no"):
        gc.recipes.neighborhood_lasso(covariance=C, alpha=0.3)


def standardized_table(seed, m=60, n=12):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((m, n)) @ (np.eye(n) + 0.3 * rng.random((n, n))))
    return (X / X.std(ddof=0)).add_prefix("n")


@pytest.fixture(scope="module")
def earlier_results():
    X = standardized_table(0)
    tables = [standardized_table(1), standardized_table(2, m=4), standardized_table(3, n=15)]
    tables += [1e6 * X, 1e-6 * X, X * np.logspace(-3, 3, 12), X.iloc[:, :4:-1], X.to_numpy()]
    results = [
        graphical_lasso(table, 0.2 * np.median(np.var(table, axis=0))).solve(solver)
        for table in tables
        for solver in ("column_sweep", "newton", "admm")
    ]
    others = [laplacian_mle(X, alpha=0), latent_graphical_lasso(X), gc.recipes.correlation(X)]
    others += [gc.JointProblem([graphical_lasso(X, 0.1)] * 2, 0.1 * gc.GroupCoupling())]
    return results + [problem.solve() for problem in others]


@pytest.mark.parametrize(
    ("recipe", "solver"),
    [(graphical_lasso, s) for s in ("column_sweep", "newton", "admm")]
    + [(m_matrix, "column_sweep"), (laplacian_mle, "newton"), (laplacian_mle, "admm")],
)
def test_any_warm_start_ends_at_the_same_graph(recipe, solver, earlier_results):
    problem = recipe(standardized_table(0), alpha=0.1)
    cold = problem.solve(solver)
    for earlier in earlier_results:
        warm = problem.solve(solver, warm_start=earlier)
        assert_allclose(warm.precision, cold.precision, atol=1e-4)
    again = problem.solve(solver, warm_start=cold)
    assert again.history[-1]["iteration"] < cold.history[-1]["iteration"] / 2


def latent_at_the_noise_level(X):
    """One penalty for all pairs: 2 sqrt(log n / m), times the variance that factors leave."""
    (m, n), values = X.shape, np.linalg.eigvalsh(np.corrcoef(X.T))
    left = values[values < 3 * (1 + np.sqrt(n / m)) ** 2].mean()
    return latent_graphical_lasso(X, 2 * left * np.sqrt(np.log(n) / m))


@pytest.mark.parametrize(
    ("recipe", "coupling", "most_steps"),
    [
        (lambda X: graphical_lasso(X, 20 / len(X)), gc.GroupCoupling(), 50),
        (lambda X: graphical_lasso(X, 20 / len(X)), gc.SquaredCoupling(), 80),
        (latent_at_the_noise_level, gc.GroupCoupling(), 150),
    ],
)
def test_unlike_groups_converge_in_few_steps(recipe, coupling, most_steps):
    graph = gc.simulate.random_geometric(30, connected=True, random_state=1)
    parts = [gc.simulate.gmrf_signals(graph, m, ridge=0.3, random_state=m) for m in (150, 200, 300)]
    result = gc.JointProblem([recipe(X / X.std()) for X in parts], 0.05 * coupling).solve("admm")
    assert result.history[-1]["iteration"] < most_steps


@pytest.mark.parametrize("recipe", [graphical_lasso, m_matrix, laplacian_mle])
def test_default_recipes_are_tuned_apart_and_then_coupled(recipe):
    graph = gc.simulate.random_geometric(30, connected=True, random_state=1)
    parts = [gc.simulate.gmrf_signals(graph, 200, ridge=0.3, random_state=s) for s in range(3)]
    problems = [recipe(X / X.std()) for X in parts]
    joint = gc.JointProblem(problems, 0.02 * gc.SquaredCoupling()).solve(max_iter=600)
    assert joint.converged
    for found, problem in zip(joint.graphs, problems, strict=True):
        assert found.params["alpha"] == pytest.approx(problem.solve().params["alpha"])


@pytest.mark.parametrize("alpha", [2**-11, 2**-15, 2**-20])
def test_sweeps_reach_tiny_penalties_on_a_singular_covariance(alpha):
    X = np.random.default_rng(0).standard_normal((10, 30))
    precision = graphical_lasso(X, alpha).solve("column_sweep").precision
    assert optimality_residual(np.cov(X.T, bias=True), precision, alpha) < 1e-2 * alpha


@pytest.mark.parametrize("n", [20, 160])
@pytest.mark.parametrize("tol", [1e-1, 1e-2, 1e-4])
def test_the_gap_of_a_rough_sweep_bounds_its_error(n, tol):
    X = chain(np.random.default_rng(n), 100, n, 0.7) * np.geomspace(0.3, 3, n)
    problem = graphical_lasso(X, 0.1)
    rough, best = problem.solve("column_sweep", tol=tol), problem.solve("newton", tol=1e-9)
    # The scale is n, plus the trace and the penalty, which add up to about n.
    assert 0 < rough.objective - best.objective <= rough.gap * 2.01 * n


@pytest.mark.parametrize("strength", [0, 1, 5])
@pytest.mark.parametrize(
    "extra",
    [[], [gc.EdgeBounds(lower=0)], [gc.EdgeBounds(upper=0.2)], [gc.DegreeBounds(upper=0.3)]],
)
def test_hidden_nodes_by_turns_agree_with_the_splitting(strength, extra):
    rng = np.random.default_rng(strength)
    X = chain(rng, 200, 12, 0.6) + strength * rng.standard_normal((200, 1)) * rng.normal(size=12)
    problem = latent_at_the_noise_level(X).subject_to(*extra)
    result, expected = problem.solve(), problem.solve("admm")
    assert result.solver == "hidden_nodes"
    assert_allclose(result.precision, expected.precision, atol=1e-4)


@pytest.mark.parametrize("kind", ["far", "twins", "tiny ridge"])
def test_newton_alone_solves_ill_conditioned_laplacians(kind):
    graph = gc.simulate.grid(*((10, 10) if kind == "tiny ridge" else (2, 4)))
    X = gc.simulate.gmrf_signals(graph, 300, ridge=0.03, random_state=1)
    X[:, 2] = {"far": 1e6 * X[:, 2], "twins": X[:, 1]}.get(kind, X[:, 2])
    history = gc.recipes.lake_tenenbaum(X, standardize=False).solve().history
    assert {step["solver"] for step in history} == {"newton"}
    assert max(step["iteration"] for step in history) < 50


@pytest.mark.parametrize("kind", ["squared", "fused"])
def test_coupled_windows_of_one_row_converge(kind):
    # Each covariance has rank one, and a small entry of x makes a huge one in its precision.
    X = np.random.default_rng(0).standard_normal((60, 6))
    X -= X.mean(axis=0)
    coupling = (gc.SquaredCoupling if kind == "squared" else gc.FusedCoupling)("consecutive")
    windows = [graphical_lasso(covariance=np.outer(x, x), alpha=0.1) for x in X]
    result = gc.JointProblem(windows, 5 * coupling).solve(max_iter=600)
    assert result.solver == "admm" and result.converged
    few = gc.JointProblem(windows[:5], 5 * coupling)
    assert few.solve("admm").objective == pytest.approx(few.solve("cvxpy").objective, abs=1e-3)
