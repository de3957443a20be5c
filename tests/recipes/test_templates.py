"""The template recipes: exact recovery, the published programs, and the defaults."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import graphcvx as gc
from graphcvx.cli import main
from graphcvx.metrics import f_score, relative_error
from graphcvx.recipes import joint_templates, log_spect, spectral_templates

WEIGHTED = (0.5, 1.5)


def random_graph(n, p, seed, weights=WEIGHTED):
    graph = gc.simulate.erdos_renyi(n, p, weights=weights, connected=True, random_state=seed)
    return graph.toarray()


def shift_of(W, shift):
    d = W.sum(axis=1)
    if shift == "normalized":
        return np.eye(len(W)) - W / np.sqrt(np.outer(d, d))
    return W if shift == "adjacency" else (np.diag(d) - W) * len(W) / d.sum()


def signals(W, n_samples, seed, shift="adjacency"):
    S = shift_of(W, shift)
    H = expm((1 if shift == "adjacency" else -2) * S / np.linalg.norm(S, 2))
    return np.random.default_rng(seed).standard_normal((n_samples, len(W))) @ H


def templates_of(S):
    return np.linalg.eigh(S)[1]


def is_recovered(result, W):
    return relative_error(result, W) < 1e-3


def has_one_point(V):
    return np.linalg.matrix_rank(V * V, tol=1e-9) == len(V) - 1


TRUTH = random_graph(12, 0.3, 0)
DATA = signals(TRUTH, 5000, 0)
V_HAT = templates_of(np.cov(DATA.T))


# Exact templates


@pytest.mark.parametrize("objective", ["sparsity", "energy"])
@pytest.mark.parametrize(
    "options", [{}, {"tolerance": 0}, {"published": True}, {"n_templates": 29}]
)
def test_a_rank_of_n_minus_one_recovers_the_graph_without_iterating(objective, options):
    W = random_graph(30, 0.2, 1, weights=(0.001, 1))
    V = templates_of(W)
    assert has_one_point(V)
    options = {**options, "tolerance": 0} if "n_templates" in options else options
    result = spectral_templates(templates=V, objective=objective, **options).solve()
    assert f_score(result, W) == 1
    assert relative_error(result, W) < 1e-9
    assert result.params["tolerance"] == 0
    assert not any("iteration" in step for step in result.history)


def test_an_exact_normalized_laplacian_comes_back_with_its_spectrum():
    S = shift_of(TRUTH, "normalized")
    values, V = np.linalg.eigh(S)
    result = spectral_templates(templates=V, shift="normalized").solve()
    assert_allclose(result.variables["shift"], S, atol=1e-9)
    assert_allclose(result.variables["eigenvalues"], values, atol=1e-9)


@pytest.mark.parametrize(
    "graph", [gc.simulate.path(12), gc.simulate.barabasi_albert(20, 1, random_state=1)]
)
def test_among_exact_fits_the_order_of_the_eigenvalues_decides(graph):
    # A tree shares its templates with sparser graphs, but not their order.
    result = spectral_templates(covariance=expm(graph.toarray() / 2)).solve()
    assert f_score(result, graph) == 1
    assert result.notes


def test_an_isolated_node_stays_isolated():
    W = np.pad(TRUTH, (0, 1))
    assert f_score(spectral_templates(templates=templates_of(W)).solve(), W) == 1
    assert f_score(spectral_templates(signals(W, 20_000, 1)).solve(), W) == 1
    assert f_score(spectral_templates(np.c_[DATA, np.ones(5000)]).solve(), W) > 0.95


@pytest.mark.parametrize("digits", [6, 8, 10])
def test_templates_rounded_in_a_file_still_give_the_graph(digits):
    result = spectral_templates(templates=templates_of(TRUTH).round(digits)).solve()
    assert f_score(result, TRUTH) == 1


def test_the_published_program_recovers_most_small_graphs_and_every_single_point():
    graphs = [random_graph(8, 0.35, seed, None) for seed in range(60)]
    single, recovered = np.zeros((2, 60), bool)
    for k, W in enumerate(graphs):
        single[k] = has_one_point(V := templates_of(W))
        result = spectral_templates(templates=V, tolerance=0, published=True).solve()
        recovered[k] = is_recovered(result, W)
    assert recovered[single].all()
    assert 0.5 < single.mean() < recovered.mean()
    assert recovered.mean() > 0.75


@pytest.mark.parametrize(("k", "share"), [(5, 0.7), (7, 0.75)])
def test_incomplete_templates_recover_most_small_graphs(k, share):
    recovered = []
    for seed in range(20):
        W = random_graph(8, 0.35, seed, None)
        V = templates_of(W)[:, np.random.default_rng(seed).permutation(8)[:k]]
        result = spectral_templates(templates=V, tolerance=0, published=True).solve()
        recovered.append(is_recovered(result, W))
    assert np.mean(recovered) >= share


@pytest.mark.parametrize("objective", ["energy", "mixing"])
def test_energy_and_mixing_give_the_complete_combinatorial_laplacian_and_say_so(objective):
    V = templates_of(shift_of(TRUTH, "combinatorial"))
    options = {"shift": "combinatorial", "objective": objective}
    result = spectral_templates(templates=V, tolerance=0, **options).solve()
    assert_allclose(result.adjacency.toarray(), (1 - np.eye(12)) / 11, atol=1e-4)
    assert "complete graph" in result.notes[0]


@pytest.mark.parametrize("low_pass", [True, False])
def test_reweighting_recovers_combinatorial_laplacians(low_pass):
    for seed in range(10):
        W = random_graph(10, 0.4, seed)
        C = expm(-shift_of(W, "combinatorial"))
        result = spectral_templates(covariance=C, shift="combinatorial", low_pass=low_pass).solve()
        assert is_recovered(result, W)
        assert result.laplacian.trace() == pytest.approx(10, rel=1e-5)


# The published programs, typed by hand


@pytest.mark.parametrize(
    ("shift", "objective"),
    [
        ("adjacency", "sparsity"),
        ("adjacency", "energy"),
        ("normalized", "sparsity"),
        ("normalized", "energy"),
        ("normalized", "mixing"),
    ],
)
def test_the_published_noisy_program(shift, objective):
    X = signals(TRUTH, 5000, 0, shift)
    V, n = templates_of(np.cov(X.T)), len(TRUTH)
    S, values = cp.Variable((n, n), symmetric=True), cp.Variable(n)
    W = S if shift == "adjacency" else np.eye(n) - S
    constraints = [W >= 0, cp.diag(W) == 0, cp.norm(S - V @ cp.diag(values) @ V.T, "fro") <= 0.15]
    scale = [cp.sum(S[0]) == 1] if shift == "adjacency" else [W <= 1, S >> 0, values[-1] == 0]
    costs = {
        "sparsity": cp.sum(W),
        "energy": cp.sum_squares(W),
        "mixing": -cp.min(cp.diag(V.T @ S @ V)[:-1]),
    }
    best = cp.Problem(cp.Minimize(costs[objective]), constraints + scale).solve("CLARABEL")
    problem = spectral_templates(X, 0.15, shift=shift, objective=objective, published=True)
    assert problem.solve().objective == pytest.approx(best, rel=1e-5)


def test_a_given_tolerance_is_one_program_on_the_unweighted_residual():
    problem = spectral_templates(DATA, 0.2)
    W = (result := problem.solve()).adjacency.toarray()
    rotated = V_HAT.T @ W @ V_HAT
    assert np.linalg.norm(rotated - np.diag(np.diag(rotated))) == pytest.approx(0.2, rel=1e-4)
    assert W.sum(axis=1).min() == pytest.approx(1, rel=1e-5)
    assert problem.to_cvxpy().solve("CLARABEL") == pytest.approx(result.objective, rel=1e-5)


@pytest.mark.parametrize(("n_samples", "least"), [(1000, [0.87, 0.8, 0.6]), (100_000, [0.98] * 3)])
def test_the_published_program_by_tolerance(n_samples, least):
    scores = []
    for seed in range(20 if n_samples == 1000 else 4):
        W = random_graph(10, 0.3, seed)
        X = np.random.default_rng(seed).standard_normal((n_samples, 10)) @ expm(0.4 * W)
        C = np.cov(X.T)
        smallest = (
            spectral_templates(covariance=C, published=True).solve().params["tolerance"] / 1.05
        )
        for factor in (1.001, 1.5, 3):
            found = spectral_templates(
                None, factor * smallest, covariance=C, published=True
            ).solve()
            scores.append(f_score(found.threshold(weight=0.1 * found.adjacency.max()), W))
    assert (np.reshape(scores, (-1, 3)).mean(axis=0) >= least).all()


# The defaults


@pytest.mark.parametrize(("n_samples", "least"), [(1000, 0.78), (10_000, 0.95)])
def test_the_default_under_a_general_filter(n_samples, least):
    scores = []
    for seed in range(700, 706):
        W, rng = random_graph(20, 0.2, seed, None), np.random.default_rng(seed)
        h = rng.uniform(0.5, 1.5, 3)
        X = gc.simulate.stationary_signals(W, n_samples, filter=h, random_state=rng)
        scores.append(f_score(spectral_templates(X).solve(), W))
    assert np.mean(scores) >= least


@pytest.mark.parametrize("shift", ["normalized", "combinatorial"])
def test_the_default_finds_laplacians_and_params_reproduce_them(shift):
    X = signals(TRUTH, 10_000, 1, shift)
    result = spectral_templates(X, shift=shift).solve()
    assert f_score(result, TRUTH) > 0.97
    again = spectral_templates(X, **result.params).solve()
    assert_allclose(again.adjacency.toarray(), result.adjacency.toarray(), atol=1e-5)


@pytest.mark.parametrize("shift", ["adjacency", "normalized"])
def test_a_diffusion_that_hides_the_signs_of_the_eigenvalues(shift):
    for seed in range(941, 944):
        W = random_graph(40, 0.125, seed)
        X = gc.simulate.diffused_signals(W, 30_000, random_state=seed)
        assert f_score(spectral_templates(X, shift=shift).solve(), W) > 0.97


def test_a_larger_graph_is_not_mistaken_for_its_square():
    W = random_graph(100, 0.06, 1, None)
    X = gc.simulate.stationary_signals(W, 10_000, filter=[1.0, 0.8, 1.2], random_state=1)
    assert f_score(spectral_templates(X).solve(), W) > 0.97


def test_a_search_that_ends_in_a_dense_graph_says_so():
    W = random_graph(40, 0.125, 7005)
    result = spectral_templates(gc.simulate.diffused_signals(W, 30_000, random_state=7005)).solve()
    assert (f_score(result, W) < 0.9) == ("survive pruning" in result.summary())


@pytest.mark.parametrize("shift", ["adjacency", "combinatorial"])
def test_a_star_whose_eigenvalues_are_nearly_all_tied(shift):
    W = np.zeros((20, 20))
    W[0, 1:] = W[1:, 0] = 1
    assert f_score(spectral_templates(signals(W, 5000, 0, shift), shift=shift).solve(), W) == 1


@pytest.mark.parametrize("recipe", [spectral_templates, log_spect])
def test_the_edges_of_a_laplacian_are_found_without_naming_the_shift(recipe):
    W = random_graph(150, 0.04, 3, None)
    result = recipe(gc.simulate.gmrf_signals(W, 2000, random_state=3)).solve()
    assert f_score(result, W) > 0.9


@pytest.mark.parametrize("shift", ["adjacency", "normalized", "combinatorial"])
def test_brain_regions_are_joined_to_their_counterparts_and_few_others(shift):
    W = spectral_templates(gc.datasets.fmri().signals, shift=shift).solve().adjacency.toarray()
    assert np.count_nonzero(W) / 2 < 378 / 5
    assert np.count_nonzero(W.diagonal(14)) >= 10


def test_a_filter_that_removes_the_constant_still_gives_the_laplacian():
    X = gc.simulate.smooth_signals(TRUTH, 10_000, random_state=0)
    assert f_score(spectral_templates(X, shift="combinatorial").solve(), TRUTH) > 0.95


def test_light_edges_survive_pruning_once_they_stand_above_the_noise():
    W = TRUTH.copy()
    W[0, np.flatnonzero(W[0] == 0)[1]] = 0.05
    W = np.maximum(W, W.T)
    error = 1e-4 * np.random.default_rng(0).standard_normal(W.shape)
    result = spectral_templates(covariance=expm(W / 2) + error + error.T).solve()
    assert f_score(result, W) == 1


def test_pruning_ends_in_a_least_squares_refit():
    result = spectral_templates(DATA, weights="equal").solve()
    kept = [gc.AllowedEdges(result), gc.DegreeBounds(lower=1)]
    refit = gc.Problem(gc.TemplateDistance(V_HAT), kept).solve("cvxpy")
    assert_allclose(result.adjacency.toarray(), refit.adjacency.toarray(), atol=1e-3)


def test_added_atoms_hold_in_the_end_and_stay_on_the_fast_solver():
    i, j = np.argwhere(np.triu(TRUTH == 0, 1))[0]
    needed, banned = np.zeros((2, 12, 12))
    needed[i, j], banned[tuple(np.argwhere(TRUTH)[0])] = 0.01, 1
    extra = [gc.EdgeBounds(needed, 0.8), gc.ForbiddenEdges(banned), gc.DegreeBounds(upper=2.5)]
    for more in (0, 0.1 * gc.SquaredFrobenius()):
        result = (spectral_templates(DATA).subject_to(*extra) + more).solve()
        W = result.adjacency.toarray()
        assert {step.get("solver") for step in result.history} == {"templates", None}
        assert (needed <= W).all()
        assert not W[banned > 0].any()
        assert W.max() <= 0.8
        assert W.sum(axis=1).max() <= 2.5 + 1e-5


@pytest.mark.parametrize(
    ("code", "solvers"),
    [
        (lambda g: cp.sum(g.adjacency) <= 100, ["templates"]),
        (lambda g: cp.geo_mean(g.degrees + 1) >= 1, ["clarabel", "scs"]),
    ],
)
def test_a_custom_atom_holds_in_the_whole_procedure(code, solvers):
    W = random_graph(7, 0.4, 2)
    result = spectral_templates(signals(W, 20_000, 0)).subject_to(gc.Custom(code)).solve()
    assert result.solver in solvers
    assert f_score(result, W) == 1


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 1e-6}])
def test_limits_stop_the_procedure_with_a_warning(limit):
    with pytest.warns(gc.ConvergenceWarning):
        assert not spectral_templates(DATA).solve(**limit).converged


# What the user is told


def test_notes_say_when_the_data_cannot_identify_the_graph():
    assert not spectral_templates(DATA).solve().notes
    assert "too few" in spectral_templates(DATA[:40]).solve().notes[0]
    assert "too few" in spectral_templates(DATA[:8]).solve().notes[0]
    path = gc.simulate.path(6).toarray()  # its eigenvalues come in pairs that an even filter merges
    assert "tied" in spectral_templates(None, 0.1, covariance=path @ path).solve().notes[0]
    assert "degrees of freedom" in spectral_templates(templates=templates_of(path)).solve().notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"templates": 2 * V_HAT}, "orthonormal.*qr"),
        ({"templates": V_HAT[:, :4].T}, "transpose"),
        ({"templates": V_HAT, "eigenvalues": [1, 2]}, "12 finite numbers"),
        ({"templates": V_HAT, "weights": "gaps"}, "needs the eigenvalues"),
        ({"templates": V_HAT, "standardize": True}, "cannot be standardized"),
        ({"templates": V_HAT[:, :3], "shift": "normalized"}, "share one sign"),
        ({"X": DATA, "templates": V_HAT}, "exactly one"),
        ({"X": DATA, "objective": "mixing"}, "needs a Laplacian"),
        ({"X": DATA, "objective": "energy", "n_rounds": 2}, "reweighted"),
        ({"X": DATA, "shift": "normalized", "scale": "first"}, "scale of its own"),
        ({"X": DATA, "shift": "normalized", "weights": 1 - np.eye(12)}, "positive diagonal"),
        ({"X": DATA, "n_templates": 13}, "at most 12"),
        ({"X": DATA, "tolerance": -1}, "at least 0"),
        ({"X": np.ones((5, 3))}, "constant"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(gc.InputError, match=message):
        spectral_templates(**options)


@pytest.mark.parametrize("options", [{}, {"n_rounds": 2, "prune": 0.1}])
def test_too_tight_a_tolerance_is_refused(options):
    with pytest.raises(gc.InfeasibleError, match="Use tolerance="):
        spectral_templates(DATA, 1e-3, **options).solve()


def test_too_many_nodes_are_refused_before_the_covariance_is_taken():
    with pytest.raises(gc.TooLargeError, match="200,000 nodes"):
        spectral_templates(np.random.default_rng(0).random((3, 200_000)))


def test_contradictory_bounds_are_blamed():
    with pytest.raises(gc.InfeasibleError, match="DegreeBounds"):
        spectral_templates(DATA).subject_to(gc.DegreeBounds(upper=0.5)).solve()


# The barrier, and several graphs


def test_log_spect_agrees_with_its_formula_and_scales_with_alpha():
    C, W = np.cov(DATA.T, bias=True), cp.Variable((12, 12), symmetric=True)
    cost = cp.sum(W) - 2 * cp.sum(cp.log(cp.sum(W, 1)))
    constraints = [W >= 0, cp.diag(W) == 0, cp.norm(C @ W - W @ C, "fro") <= 0.1]
    best = cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")
    result = log_spect(DATA, 0.1, alpha=2).solve()
    assert result.objective == pytest.approx(best, abs=1e-4)
    assert result.adjacency.sum() <= 2 * 12
    assert_allclose(result.degrees, 2 * log_spect(DATA, 0.05).solve().degrees, rtol=1e-3)


def test_log_spect_on_exact_covariances():
    recovered = 0
    for seed in range(20):
        W = random_graph(10, 0.4, seed)
        recovered += is_recovered(log_spect(covariance=expm(W / 2), tolerance=1e-7).solve(), W)
        if has_one_point(templates_of(W)):
            exact = log_spect(covariance=expm(W / 2), tolerance=0, alpha=3).solve()
            assert_allclose(exact.adjacency.toarray(), 3 * 10 * W / W.sum(), atol=1e-8)
    assert recovered >= 17


def test_log_spect_refuses_an_exact_fit_to_samples():
    with pytest.raises(gc.InfeasibleError, match="Any positive tolerance"):
        log_spect(DATA, 0)


def test_a_loose_log_spect_has_every_degree_at_alpha():
    assert_allclose(log_spect(DATA, 100.0, alpha=2).solve().degrees, 2, rtol=2e-3)


def test_joint_templates_agree_with_their_formula():
    Cs, bounds = [np.cov(DATA[k::2].T) for k in (0, 1)], [0.2, 0.3]
    Ws = [cp.Variable((12, 12), symmetric=True) for _ in Cs]
    constraints = []
    for C, W, bound in zip(Cs, Ws, bounds, strict=True):
        commutes = cp.norm(C @ W - W @ C, "fro") <= bound
        constraints += [W >= 0, cp.diag(W) == 0, cp.sum(W, 1) >= 1, commutes]
    cost = cp.sum(Ws[0] + Ws[1]) + 0.5 * cp.sum(cp.abs(Ws[0] - Ws[1]))
    best = cp.Problem(cp.Minimize(cost), constraints).solve("CLARABEL")
    result = joint_templates(covariance=Cs, tolerance=bounds, strength=0.5).solve()
    assert result.solver == "templates"
    assert result.objective == pytest.approx(best, rel=1e-5)


def test_uncoupled_or_identical_graphs_add_up():
    halves = {"even": DATA[::2], "odd": DATA[1::2]}
    alone = [spectral_templates(X, 0.2, weights="commutator").solve() for X in halves.values()]
    apart = joint_templates(halves, 0.2, strength=0).solve()
    assert apart.keys == ["even", "odd"]
    assert apart.objective == pytest.approx(alone[0].objective + alone[1].objective, rel=1e-5)
    copies = joint_templates([DATA[::2]] * 3, 0.2).solve()
    assert copies.objective == pytest.approx(3 * alone[0].objective, rel=1e-5)


def test_coupling_finds_edges_that_few_samples_miss():
    W = random_graph(30, 0.15, 4)
    tables = [signals(W, 150, seed) for seed in range(4)]
    together, apart = (
        np.mean([f_score(g, W) for g in joint_templates(tables, strength=s).solve().graphs])
        for s in (None, 0)
    )
    assert together > apart + 0.03


def test_the_barrier_gives_way_to_a_bound_on_the_degrees():
    result = log_spect(DATA).subject_to(gc.DegreeBounds(upper=0.7)).solve()
    assert result.degrees.max() <= 0.7 + 1e-5
    assert f_score(result, TRUTH) > 0.9


def test_joint_tables_are_aligned_by_label():
    frame = pd.DataFrame(DATA, columns=list("abcdefghijkl"))
    for n_rounds in (0, 2):
        result = joint_templates([frame[::2], frame.iloc[1::2, ::-1]], n_rounds=n_rounds).solve()
        assert all(f_score(graph.adjacency, TRUTH) > 0.95 for graph in result.graphs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((DATA,), "one table per graph"), (([DATA] * 2, [1, 2, 3]), "each of the 2 graphs")],
)
def test_bad_joint_input_is_named(arguments, message):
    with pytest.raises(gc.InputError, match=message):
        joint_templates(*arguments)


@pytest.mark.parametrize(
    "words", ["spectral_templates --weights equal --n-rounds 2", "log_spect --alpha 2"]
)
def test_the_command_line(words, tmp_path, capsys):
    pd.DataFrame(DATA, columns=list("abcdefghijkl")).to_csv(tmp_path / "x.csv", index=False)
    recipe, *options = words.split()
    assert main(["run", recipe, str(tmp_path / "x.csv"), *options]) == 0
    assert abs(len(capsys.readouterr().out.splitlines()) - 1 - np.count_nonzero(TRUTH) / 2) <= 3


# Real graphs, with simulated diffusion


@pytest.fixture(scope="module")
def students(real_data):
    arcs = pd.read_csv(real_data / "ljubljana_students" / "edges.csv").to_numpy() - 1
    layers = np.zeros((12, 32, 32))
    layers[tuple(arcs.T)] = 1
    return np.maximum(layers, layers.transpose(0, 2, 1)) * (1 - np.eye(32))


def test_student_networks_come_back_from_their_templates_or_the_result_says_why_not(students):
    for W in students:
        result = spectral_templates(templates=(V := templates_of(W))).solve()
        assert bool(result.notes) != has_one_point(V)
        assert f_score(result, W) >= (0.9 if result.notes else 1)


def test_the_error_on_student_networks_falls_with_samples_and_templates(students):
    def error(n_samples, k):
        found = [
            (spectral_templates(signals(W, n_samples, 0), n_templates=k).solve(), W)
            for W in students[[0, 4, 8]]
        ]
        return np.mean([1 - f_score(*pair) for pair in found])

    assert error(300, 32) > 0.1 > 0.03 > error(30_000, 32)
    assert error(30_000, 4) > 0.05 > error(30_000, 12)


def test_log_spect_stays_sparse_on_data_with_one_strong_factor(weather):
    result = gc.recipes.log_spect(weather.signals.iloc[:, ::2]).solve()
    assert 0 < result.n_edges < 72 * 71 / 2 / 4


def test_joint_templates_take_a_tolerance_for_all_graphs_or_none(X):
    with pytest.raises(gc.InputError, match="for every graph, or for none"):
        gc.recipes.joint_templates([X, X[::2]], tolerance=[None, 0.2])
