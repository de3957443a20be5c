"""The polytope, deconvolution, non-stationary and bandlimited signals, and their simulators."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, solve_sylvester, sqrtm
from scipy.optimize import linprog

import graphcvx as gc
from graphcvx.cli import main
from graphcvx.metrics import f_score, relative_error
from graphcvx.recipes import bandlimited, diffusion_polytope, network_deconvolution, nonstationary

from ..plain import Graph, solved

NAMES = list("abcdefghij")
INDEFINITE = [0.3, 1, 0.1]


def graph(seed, n=10, p=0.4):
    drawn = {"weights": (0.5, 1.5), "connected": True, "random_state": seed}
    return gc.simulate.erdos_renyi(n, p, **drawn).toarray()


def normalized(W):
    return W / np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))


def experiments(seed, count, n_samples=1, **options):
    rng, W = np.random.default_rng(seed), graph(seed)
    runs = [
        gc.simulate.nonstationary_signals(W, n_samples, random_state=rng, **options)
        for _ in range(count)
    ]
    return zip(*runs, strict=True)


def test_simulated_signals_have_the_covariance_of_their_model():
    W, draw = graph(0), gc.simulate
    T, H = normalized(W), draw.graph_filter(W, filter=INDEFINITE)
    assert_allclose(H, 0.3 * np.eye(10) + W + 0.1 * W @ W, atol=1e-12)
    X = draw.diffused_signals(W, 50_000, 0.5, steps=(1, 3), random_state=0)
    expected = (T @ T + np.linalg.matrix_power(T, 6)) / 2 + 0.25 * np.eye(10)
    assert_allclose(np.cov(X.T), expected, atol=0.015)
    X, U, Sigma = draw.nonstationary_signals(W, 50_000, filter=INDEFINITE, random_state=0)
    assert_allclose(X, U @ H, atol=1e-10)
    assert_allclose(np.cov(U.T), Sigma, atol=0.1)
    lowest = np.linalg.eigh(np.diag(W.sum(axis=1)) - W)[1][:, :4]
    X = draw.bandlimited_signals(pd.DataFrame(W, NAMES, NAMES), 9, bandwidth=4, random_state=0)
    assert_allclose(X[NAMES] @ lowest @ lowest.T, X, atol=1e-12)


def test_the_polytope_recovers_a_diffusion_matrix_that_its_templates_fix():
    recovered = {"simple": 0, "sparse": 0}
    for W in map(graph, range(20)):
        T = normalized(W)
        covariance = T @ T + np.linalg.matrix_power(T, 4)
        for objective in ("sparse", "simple"):
            result = diffusion_polytope(covariance=covariance, objective=objective).solve()
            recovered[objective] += np.allclose(result.variables["shift"], T, atol=1e-5)
        if nx.is_bipartite(nx.Graph(W)):
            assert "identif" in result.summary()
            continue
        assert result.objective == pytest.approx(0, abs=1e-6) and not result.notes
        if gc.recovery.is_unique(np.linalg.eigh(T)[1]):
            assert f_score(result, W) == 1
            assert relative_error(result.variables["unnormalized"], W) < 1e-5
    assert recovered["simple"] >= 17 and 5 <= recovered["sparse"] < recovered["simple"]


@pytest.mark.parametrize("solver", ["polytope", "cvxpy"])
@pytest.mark.parametrize("is_extended", [False, True])
@pytest.mark.parametrize("objective", ["simple", "sparse"])
def test_the_polytope_matches_plain_cvxpy(objective, is_extended, solver):
    X = gc.simulate.diffused_signals(graph(1), 2000, random_state=1)
    V, values = np.linalg.eigh(np.cov(X.T))[1], cp.Variable(10)
    T = V @ cp.diag(values) @ V.T
    W, rules = T - cp.diag(cp.diag(T)), [T >= 0, cp.abs(values) <= 1, values[-1] == 1]
    cost = cp.trace(T) if objective == "simple" else cp.sum(T)
    problem = diffusion_polytope(X, objective)
    if is_extended:
        cost += 0.3 * cp.sum(cp.multiply(np.tri(10), W))
        rules += [W <= 0.25, W[0, 1] == 0, cp.sum(W, 1) <= 0.9, cp.sum(W) == 7]
        problem = (problem + 0.3 * gc.L1Sparsity(np.tri(10))).subject_to(
            gc.EdgeBounds(upper=0.25),
            gc.ForbiddenEdges([(0, 1)]),
            gc.DegreeBounds(upper=0.9),
            gc.TotalWeight(7),
        )
    assert problem.solve(solver).objective == pytest.approx(solved(cost, rules), abs=1e-5)


def test_the_polytope_hands_over_stops_and_fails_as_any_problem():
    X = gc.simulate.diffused_signals(graph(1, 20), 500, random_state=1)
    problem = diffusion_polytope(X, "simple")
    assert problem.solve().solver == "polytope"
    assert (problem + gc.SquaredFrobenius()).solve().solver != "polytope"
    for limit in ({"max_iter": 1}, {"time_limit": 1e-9}):
        with pytest.warns(gc.ConvergenceWarning):
            assert not problem.solve(**limit).converged
    with pytest.raises(gc.InfeasibleError, match="DegreeBounds"):
        problem.subject_to(gc.DegreeBounds(lower=5)).solve()


@pytest.mark.parametrize("seed", [5, 10, 19, 53])
def test_a_polytope_of_one_point_is_feasible_and_says_why_it_has_no_edge(seed):
    W = block_diag(graph(900 + seed, 8, 0.5), graph(909 + seed, 8, 0.5))
    X = gc.simulate.diffused_signals(W, 30_000, random_state=seed)
    result = diffusion_polytope(X, "simple").solve()
    assert result.converged and not result.n_edges and "both signs" in result.summary()


def test_the_polytope_says_that_it_takes_sampled_eigenvectors_as_exact():
    X = gc.simulate.diffused_signals(graph(1), 2000, random_state=1)
    assert "rough ranking" in diffusion_polytope(X, "simple").solve().summary()


@pytest.mark.parametrize("n", [3, 30, 60])
def test_the_simplex_method_agrees_with_highs(n):
    X = gc.simulate.diffused_signals(graph(n, n, min(6 / n, 1)), 50 * n, random_state=n)
    V, (i, j) = np.linalg.eigh(np.cov(X.T))[1], np.triu_indices(n)
    least = linprog(np.ones(n), -V[i] * V[j], 0 * i, bounds=[(-1, 1)] * (n - 1) + [(1, 1)]).fun
    result = diffusion_polytope(X, "simple").solve("polytope")
    assert result.objective == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("steps", [1, (1, 2, 3)])
def test_samples_alone_give_the_diffusion_matrix(steps):
    for seed in range(700, 703):
        W = graph(seed, 40, 0.12)
        X = gc.simulate.diffused_signals(W, 2000, 0.02, steps=steps, random_state=seed)
        result = diffusion_polytope(X).solve()
        assert f_score(result, W) > 0.95 and not result.notes
        assert relative_error(result.variables["shift"], normalized(W), rescale=False) < 0.15
        assert relative_error(result.variables["unnormalized"], W) < 0.2


@pytest.mark.parametrize(("n", "n_samples", "n_graphs"), [(50, 350, 15), (100, 800, 5)])
def test_the_search_finds_each_graph_from_a_few_samples_a_node(n, n_samples, n_graphs):
    for seed in range(n_graphs):
        W = graph(seed, n, 4.5 / n)
        X = gc.simulate.diffused_signals(W, n_samples, random_state=seed)
        assert f_score(diffusion_polytope(X).solve(), W) > 0.95


@pytest.mark.parametrize("n", [10, 40])
def test_the_search_finds_a_star_and_a_complete_graph(n):
    for W in (nx.to_numpy_array(nx.star_graph(n - 1)), 1 - np.eye(n)):
        X = gc.simulate.diffused_signals(W, 100 * n, 0.02, random_state=n)
        assert f_score(diffusion_polytope(X).solve(), W) == 1


def test_the_search_owns_up_to_white_noise_and_to_a_dense_guess():
    white = np.random.default_rng(0).standard_normal((500, 12))
    result = diffusion_polytope(white).solve()
    assert not result.n_edges and "support no graph" in result.summary()
    X = gc.simulate.diffused_signals(graph(1, 30, 0.8), 5000, random_state=3)
    assert "expect wrong edges" in diffusion_polytope(X).solve().summary()


def test_a_lazy_diffusion_keeps_its_self_loops():
    W = graph(3, 30, 0.15)
    H = np.linalg.matrix_power(0.8 * np.eye(30) + 0.2 * normalized(W), 5)
    result = diffusion_polytope(np.random.default_rng(0).standard_normal((5000, 30)) @ H).solve()
    assert f_score(result, W) > 0.95 and result.variables["shift"].diagonal().min() > 0.1


def test_the_search_takes_constraints_and_limits_and_owns_up_to_a_misfit():
    X = gc.simulate.diffused_signals(graph(700, 40, 0.12), 2000, random_state=0)
    problem = diffusion_polytope(X)
    heavy = problem.subject_to(gc.TotalWeight(60)).solve()
    assert heavy.degrees.sum() == pytest.approx(60) and f_score(heavy, problem.solve()) == 1
    thin = problem.subject_to(gc.TotalWeight(60), gc.EdgeBounds(upper=0.1)).solve()
    assert thin.n_edges >= 300
    with pytest.warns(gc.ConvergenceWarning):
        assert not problem.solve(time_limit=1e-9).converged
    mixed = X @ np.random.default_rng(0).standard_normal((40, 40))
    assert "expect wrong edges" in diffusion_polytope(mixed).solve().summary()


@pytest.mark.parametrize("n", [15, 60])
def test_the_closed_form_keeps_only_what_stands_out(n):
    W, rng = graph(800, n, 4 / n), np.random.default_rng(0)
    X = gc.simulate.gmrf_signals(W, 5000, random_state=rng)
    G, noise = gc.simulate.graph_filter(W, filter="resolvent"), rng.normal(0, 0.003, (n, n))
    for data in ({"X": X}, {"graph": G - np.diag(G.diagonal()) + noise + noise.T}):
        found = network_deconvolution(**data).solve()
        assert f_score(found, W) > 0.9
        assert network_deconvolution(**data, prune=0).solve().n_edges == n * (n - 1) / 2
        capped = network_deconvolution(**data).subject_to(gc.DegreeBounds(upper=0.3)).solve()
        assert capped.n_edges <= found.n_edges and capped.degrees.max() < 0.3 + 1e-6
    assert network_deconvolution(rng.standard_normal((500, n))).solve().n_edges < n / 4


def test_the_template_form_keeps_the_variances_of_data():
    for seed in range(900, 903):
        W = graph(seed, 20, 0.25)
        X = gc.simulate.stationary_signals(W, 10_000, filter="resolvent", random_state=seed)
        assert f_score(network_deconvolution(X, method="templates").solve(), W) > 0.95


def test_deconvolution_inverts_the_sum_of_all_paths():
    S = graph(0) / 6
    G = S @ np.linalg.inv(np.eye(10) - S)
    result = network_deconvolution(graph=G, scale=1).solve()
    assert_allclose(result.adjacency.toarray(), S, atol=1e-13)
    assert result.gap == 0 and f_score(result, S) == 1
    assert relative_error(network_deconvolution(graph=G, method="templates").solve(), S) < 1e-5


def test_a_network_without_its_diagonal_is_not_returned_as_it_is():
    scores = []
    for W in (graph(seed, 20, 0.2) for seed in range(50, 54)):
        G = gc.simulate.graph_filter(W, filter="resolvent") * (1 - np.eye(20))
        found = network_deconvolution(graph=G, method="templates").solve()
        scores.append(f_score(found, W))
    assert min(scores) > 0.9
    once = network_deconvolution(graph=G, method="templates", n_rounds=0, prune=0).solve()
    assert relative_error(network_deconvolution(graph=G, **once.params).solve(), once) < 1e-3


@pytest.mark.parametrize("sign", [1, -1])
def test_deconvolution_reaches_the_radius_in_any_unit(sign):
    G = sign * graph(1)
    result = network_deconvolution(graph=G, radius=0.7).solve()
    assert np.linalg.norm(result.variables["shift"], 2) == pytest.approx(0.7)
    other = network_deconvolution(graph=nx.Graph(1e-8 * G), radius=0.7).solve()
    assert relative_error(other, result, rescale=False) < 1e-10


def test_deconvolution_can_rescale_and_be_constrained():
    G = np.random.default_rng(0).standard_normal((10, 10))
    problem = network_deconvolution(graph=pd.DataFrame(G, NAMES, NAMES), rescale=True)
    unit = (G - G.min()) / np.ptp(G) * (1 - np.eye(10))
    S = network_deconvolution(graph=unit + unit.T).solve().variables["shift"]
    W = (S - S.min()) / np.ptp(S) * (1 - np.eye(10))
    assert_allclose(problem.solve().adjacency.toarray(), W, atol=1e-10)
    bounded = problem.subject_to(gc.EdgeBounds(upper=0.5), gc.ForbiddenEdges([("a", "b")])).solve()
    W[0, 1] = W[1, 0] = 0
    assert_allclose(bounded.adjacency.toarray(), np.minimum(W, 0.5), atol=1e-5)


def test_deconvolution_finds_more_contacts_than_mutual_information(real_data):
    information = pd.read_csv(real_data / "bpt1_bovin/mutual_information.csv")
    pairs = pd.read_csv(real_data / "bpt1_bovin/distances.csv").query("j - i >= 5")

    def contacts(W, top):
        ranked = np.argsort(-W[pairs.i - 1, pairs.j - 1], kind="stable")[:top]
        assert W[pairs.i - 1, pairs.j - 1][ranked].all()
        return pairs.contact.iloc[ranked].mean()

    closed, sparsest = (
        network_deconvolution(graph=information, **options).solve().adjacency.toarray()
        for options in ({"prune": 0}, {"method": "templates", "n_rounds": 3})
    )
    assert contacts(information.to_numpy(), 53) == pytest.approx(0.79, abs=0.01)
    assert contacts(closed, 53) > 0.9
    published = network_deconvolution(graph=information, method="templates", published=True).solve()
    assert relative_error(published, information.to_numpy()) < 1e-9
    assert "nothing was deconvolved" in published.summary()
    for method in ("closed_form", "templates"):
        found = network_deconvolution(graph=information, method=method).solve()
        assert contacts(found.adjacency.toarray(), 25) > 0.9
    assert contacts(sparsest, 53) > 0.9 and np.count_nonzero(sparsest) < 0.25 * sparsest.size
    assert contacts(sparsest, 100) > contacts(closed, 100) > contacts(information.to_numpy(), 100)


def test_paired_data_gives_the_least_squares_filter():
    (X, Y), (U, V), _ = experiments(0, 2, 100, noise=0.02, filter=INDEFINITE)
    result = nonstationary({"x": X + 5, "y": Y}, inputs={"y": V, "x": U}).solve()
    outputs, inputs = (np.vstack([a - a.mean(axis=0) for a in two]) for two in ((X, Y), (U, V)))
    G, cross = inputs.T @ inputs, inputs.T @ outputs
    assert_allclose(result.variables["filter"], solve_sylvester(G, G, cross + cross.T), atol=1e-10)
    assert f_score(result, graph(0)) == 1


@pytest.mark.parametrize(
    ("method", "count", "filter"),
    [
        ("definite", 1, None),
        ("definite", 3, "resolvent"),
        ("indefinite", 2, INDEFINITE),
        ("auto", 1, None),
        ("auto", 2, None),
        ("auto", 3, INDEFINITE),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_exact_covariances_give_the_filter(seed, method, count, filter):
    H, (_, _, sources) = (
        gc.simulate.graph_filter(graph(seed), filter=filter),
        experiments(seed, count),
    )
    outputs = [H @ Sigma @ H for Sigma in sources]
    result = nonstationary(covariance=outputs, input_covariance=sources, method=method).solve()
    assert_allclose(result.variables["filter"], H, atol=1e-7)
    assert relative_error(result, graph(seed)) < 1e-4
    assert ("semidefinite" in result.summary()) == (method == "auto" and count == 1)


def test_the_definite_fit_matches_plain_cvxpy_where_its_cone_binds():
    outputs, _, sources = experiments(0, 3, 11, filter=INDEFINITE)
    outputs = [X * np.geomspace(1e-3, 1, 10) for X in outputs]
    H, cost = cp.Variable((10, 10), PSD=True), 0
    for X, Sigma in zip(outputs, sources, strict=True):
        root = sqrtm(Sigma)
        cost += cp.sum_squares(sqrtm(root @ np.cov(X.T, bias=True) @ root).real - root @ H @ root)
    least = solved(cost, [])
    result = nonstationary(outputs, input_covariance=sources, method="definite").solve()
    assert np.linalg.eigvalsh(result.variables["filter"])[0] == pytest.approx(0, abs=1e-10)
    H.save_value(result.variables["filter"])
    assert cost.value == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "definite"])
def test_the_time_limit_covers_the_search_for_the_filter(method):
    outputs, _, sources = experiments(0, 2, 5000, filter=INDEFINITE)
    first, second = (nonstationary(outputs, input_covariance=sources, method=method) for _ in "ab")
    with pytest.warns(gc.ConvergenceWarning):
        hurried = first.solve(time_limit=1e-9)
    finished = first.solve().variables["filter"]
    assert not hurried.converged and not np.allclose(hurried.variables["filter"], finished)
    extended = (second + 0.1 * gc.SquaredFrobenius()).subject_to(gc.EdgeBounds(upper=0.5))
    assert len(extended.problem.objective.summands) == len(second.problem.objective.summands) + 1
    result = extended.solve()
    assert result.adjacency.max() < 0.5 + 1e-6
    assert_allclose(result.variables["filter"], finished)


def test_refining_improves_on_the_choice_of_signs():
    errors = []
    for seed in range(4):
        outputs, _, sources = experiments(seed, 2, 5000, filter=INDEFINITE)
        H = gc.simulate.graph_filter(graph(seed), filter=INDEFINITE)
        found = (
            nonstationary(outputs, input_covariance=sources, method=method).solve()
            for method in ("auto", "indefinite", "definite")
        )
        errors.append(
            [np.linalg.norm(r.variables["filter"] - H) / np.linalg.norm(H) for r in found]
        )
    refined, signs, definite = np.median(errors, axis=0)
    assert refined < 0.03 and refined < signs < definite / 2


def test_inputs_are_aligned_by_label():
    X, U, Sigma = gc.simulate.nonstationary_signals(
        pd.DataFrame(graph(0), NAMES, NAMES), 500, 0.1, random_state=0
    )
    for name, table in (("inputs", U), ("input_covariance", Sigma)):
        first, second = (
            nonstationary(X, **{name: t[order]}).solve()
            for t, order in ((table, NAMES), (table, NAMES[::-1]))
        )
        assert_allclose(first.to_frame("filter"), second.to_frame("filter"), atol=1e-10)


@pytest.mark.parametrize("cost", ["total_variation", "estimated_signal"])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_bandlimited_matches_plain_cvxpy(noise, cost):
    X = gc.simulate.bandlimited_signals(graph(0), 80, noise, bandwidth=5, random_state=0)
    result = bandlimited(X, mu=3, cost=cost).solve()
    assert result.params["bandwidth"] == 5 and (result.params["tolerance"] > 0) == (noise > 0)
    rest = np.linalg.svd(X - X.mean(axis=1, keepdims=True))[2][:4]
    U, g, Gamma = np.c_[np.full(10, 10**-0.5), rest.T], Graph(10), cp.Variable((5, 5), PSD=True)
    fit = X @ g.L @ X.T if cost == "total_variation" else X @ U @ U.T @ g.L @ U @ U.T @ X.T
    near = cp.norm(g.L @ U - U @ Gamma, "fro") <= result.params["tolerance"] + 1e-8
    least = solved(
        cp.trace(fit) + 3 * cp.sum_squares(g.L), [*g.constraints, cp.trace(g.L) == 10, near]
    )
    assert result.objective == pytest.approx(least, rel=1e-5)


def test_the_full_bandwidth_is_the_l2_degree_model(X):
    found, plain = bandlimited(X, 12, mu=5).solve(), gc.recipes.l2_degree(X, alpha=10).solve()
    assert relative_error(found, plain, rescale=False) < 1e-4


def test_half_the_bandwidth_says_the_most():
    scores = np.zeros((8, 3))
    for seed in range(8):
        W = graph(seed, 12, 0.3)
        for place, k in enumerate((3, 6, 11)):
            X = gc.simulate.bandlimited_signals(W, 200, bandwidth=k, random_state=seed)
            found = bandlimited(X).solve()
            scores[seed, place] = f_score(found, W)
    few, half, most = scores.mean(axis=0)
    assert half > 0.93 and half > few > 0.7 and half > most


@pytest.mark.parametrize("noise", [0, 0.05])
def test_bandlimited_drops_its_light_edges_unless_they_are_needed(noise):
    W = nx.to_numpy_array(nx.barabasi_albert_graph(24, 2, seed=30))
    X = gc.simulate.bandlimited_signals(W, 400, noise, bandwidth=12, random_state=0)
    assert f_score(bandlimited(X).solve(), W) > 0.9
    if noise:
        floor = np.where(np.eye(24, k=5), 1e-3, 0)
        assert bandlimited(X).subject_to(gc.EdgeBounds(floor)).solve().adjacency[0, 5] >= 1e-3
        problem = bandlimited(X, tolerance=1, prune=1).subject_to(gc.EdgeBounds(upper=0.2))
        assert "weak edges are kept" in problem.solve().summary()


def test_bandlimited_does_not_pile_weight_on_the_edges_that_it_keeps():
    ratios = []
    for seed in range(4):
        points = np.random.default_rng(seed).random((24, 2))
        W = np.zeros((24, 24))
        nearest = np.argsort(((points[:, None] - points) ** 2).sum(axis=2))[:, 1:5]
        np.put_along_axis(W, nearest, 1.0, axis=1)
        W = np.maximum(W, W.T)
        X = gc.simulate.bandlimited_signals(W, 300, 0.02, bandwidth=7, random_state=seed)
        pruned, plain = (bandlimited(X, prune=prune).solve() for prune in (None, 0))
        ratios.append(relative_error(pruned, W) / relative_error(plain, W))
    assert max(ratios) < 1.25


CALLS = [
    (diffusion_polytope, {}),
    (diffusion_polytope, {"objective": "simple"}),
    (network_deconvolution, {}),
    (network_deconvolution, {"method": "templates"}),
    (nonstationary, {}),
    (bandlimited, {}),
]


@pytest.mark.parametrize(("recipe", "options"), CALLS)
def test_data_alone_gives_the_same_edges_in_any_unit_or_order(recipe, options):
    X = pd.DataFrame(gc.simulate.stationary_signals(graph(3), 3000, random_state=0), columns=NAMES)
    before, result = X.copy(), recipe(X, **options).solve()
    assert result.n_edges and result.nodes == NAMES and X.equals(before)
    assert "minimise" in str(recipe(X, **options).explain())
    for problem in (
        recipe(1e-8 * X[NAMES[::-1]], **options),
        recipe(1e8 * (X.T + 1e3), nodes="rows", **options),
        recipe(X, **result.params),
    ):
        other = problem.solve()
        assert f_score(other, result) == 1 and relative_error(other, result) < 1e-3
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    assert recipe(gappy, **options, standardize=True).solve().n_edges
    with pytest.raises(gc.TooLargeError):
        recipe(np.random.default_rng(0).random((3, 200_000)), **options)


@pytest.mark.parametrize(("recipe", "options"), CALLS)
def test_the_command_line_runs_each_recipe(recipe, options, X, tmp_path, capsys):
    np.savetxt(tmp_path / "x.csv", X, delimiter=",")
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert main(["run", recipe.__name__, str(tmp_path / "x.csv"), *flags]) == 0
    assert capsys.readouterr().out.startswith("source,target,weight\n")


def test_bad_input_names_its_cause(X):
    W, eye, gappy = graph(0), np.eye(12), np.where(np.eye(30, 12, 3), np.nan, X)
    narrow = gc.simulate.bandlimited_signals(W, 50, bandwidth=3, random_state=0)
    for problem, message in [
        (lambda: network_deconvolution(W), "graph="),
        (lambda: network_deconvolution(nx.Graph(W)), "graph="),
        (lambda: network_deconvolution(graph=np.triu(W)), "symmetric"),
        (lambda: network_deconvolution(graph=[[0, 1], [1, 0]], scale=1), "pole.*above 2"),
        (lambda: network_deconvolution(graph=W, scale=1, radius=0.5), "either radius"),
        (lambda: network_deconvolution(graph=W, tolerance=1), "no use for tolerance"),
        (lambda: network_deconvolution(graph=0 * W), "no edge"),
        (lambda: nonstationary(X, input_covariance=eye, method="indefinite"), "two experiments"),
        (lambda: nonstationary([X, X], input_covariance=eye), "each experiment"),
        (lambda: nonstationary(X, input_covariance=np.ones((12, 12))), "singular"),
        (lambda: nonstationary(X, inputs=X[1:]), "same samples"),
        (lambda: nonstationary(X[:5], inputs=X[:5]), "do not span"),
        (lambda: nonstationary(X, inputs=gappy), "gaps in columns 3"),
        (lambda: nonstationary(X, method="paired"), "inputs="),
        (lambda: bandlimited(narrow, 6), "bandwidth=3"),
        (lambda: bandlimited(covariance=np.cov(X.T)), "n_samples="),
        (lambda: bandlimited(X[:, [0, 0, 0]]), "same data"),
        (lambda: gc.recipes.product_graph(X, 2, refine="junk"), "True or False"),
        (lambda: diffusion_polytope(X, np.ones(2)), "objective must be one word"),
        (lambda: diffusion_polytope(X, "dense"), "'simple', 'sparse'"),
        (lambda: gc.simulate.diffused_signals(np.pad(W, 1), 5), "Node 0 has no edge"),
    ]:
        with pytest.raises(gc.InputError, match=message):
            problem()
