"""The directed recipes against their formulas in plain CVXPY, closed forms and scikit-learn."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso

import graphcvx as gc
from graphcvx import recipes, simulate
from graphcvx.cli import main

N, LABELS = 6, list("abcdef")
W = simulate.random_digraph(N, 0.3, max_radius=0.6, random_state=3).toarray()
POLYNOMIALS = [[0, 1, 0], [-0.3, 0.2, 0.3]]
SERIES = 5 + simulate.causal_process_signals(W, 400, coefficients=POLYNOMIALS, random_state=0)
GAINS = np.linspace(0.5, 1.5, N)
X, U = simulate.sem_signals(W, 200, 0.3, gains=GAINS, random_state=0)
NEWEST_FIRST = pd.DataFrame(SERIES, pd.date_range("2000", periods=400)[::-1])
DEFAULTS = {
    "causal_graph_process": lambda X, U, **kw: recipes.causal_graph_process(
        X, **{"order": 2, **kw}
    ),
    "sem": recipes.sem,
    "switched_sem": lambda X, U, **kw: recipes.switched_sem(X, U, **{"batch_size": 100, **kw}),
    "kernel_sem": lambda X, U, **kw: recipes.kernel_sem(X, U, **{"lags": 1, **kw}),
}


def dense(result):
    return result.graphs[0].adjacency.toarray()


def centred(x):
    return x - x.mean(axis=0)


def data_for(name):
    return (SERIES[:200], U) if name in ("causal_graph_process", "kernel_sem") else (X, U)


@pytest.mark.parametrize("name", DEFAULTS)
def test_one_known_arc_runs_from_cause_to_effect(name, tmp_path, capsys):
    cause, effect, other, *inputs = np.random.default_rng(0).standard_normal((6, 400))
    if "sem" in name and name != "kernel_sem":
        cause, effect, other = 0.3 * np.array([cause, effect, other]) + inputs
        effect += 0.8 * cause
    else:
        effect[1:] += 0.8 * cause[:-1]
    table = pd.DataFrame({"effect": effect, "other": other, "cause": cause})
    inputs = pd.DataFrame(np.transpose(inputs), columns=["cause", "effect", "other"])
    (graph,) = DEFAULTS[name](table, inputs).solve().graphs
    assert list(graph.to_networkx().edges) == [("cause", "effect")]
    assert graph.adjacency[2, 0] > 0.5

    table.to_csv(tmp_path / "x.csv", index=False)
    inputs.to_csv(tmp_path / "u.csv", index=False)
    options = {
        "causal_graph_process": ["--order", "2"],
        "sem": ["--inputs", str(tmp_path / "u.csv")],
        "switched_sem": ["--inputs", str(tmp_path / "u.csv"), "--batch-size", "100"],
        "kernel_sem": ["--lags", "1", "--kernel", "polynomial"],
    }
    assert main(["run", name, str(tmp_path / "x.csv"), *options[name]]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("cause,effect,")


@pytest.mark.parametrize("name", DEFAULTS)
def test_defaults_ignore_units_and_order_and_params_reproduce_them(name):
    data, inputs = (pd.DataFrame(x, columns=LABELS) for x in data_for(name))
    result, units = DEFAULTS[name](data, inputs).solve(), 10.0 ** np.linspace(-3, 3, N)
    expected = result.graphs[0].to_frame()
    other = DEFAULTS[name]((1e6 + data * units).iloc[:, ::-1], inputs / units).solve().graphs[0]
    factor = 1 if name == "kernel_sem" else units / units[:, None]
    assert result.n_edges > 3
    assert_allclose(other.to_frame().loc[LABELS, LABELS] / factor, expected, atol=1e-4)
    again = DEFAULTS[name](data.iloc[:, ::-1].T, inputs.T, nodes="rows", **result.params).solve()
    assert_allclose(again.graphs[0].to_frame().loc[LABELS, LABELS], expected, atol=1e-4)


@pytest.mark.parametrize("name", DEFAULTS)
def test_masks_are_directed(name):
    problem = DEFAULTS[name](*data_for(name))
    i, j = np.unravel_index(np.abs(W).argmax(), W.shape)
    assert dense(problem.subject_to(gc.ForbiddenEdges([(j, i)])).solve())[i, j]
    for mask in ([(i, j)], [{i, j}]):
        assert not dense(problem.subject_to(gc.ForbiddenEdges(mask)).solve())[i, j]
    allowed = np.triu(np.ones((N, N)), 1)
    assert not np.tril(dense(problem.subject_to(gc.AllowedEdges(allowed)).solve()), -1).any()
    assert not problem.subject_to(gc.AllowedEdges([])).solve().without_loops().n_edges
    assert "Solver: regression" in problem.explain()


@pytest.mark.parametrize("name", ["causal_graph_process", "sem", "kernel_sem"])
def test_the_general_solvers_agree(name):
    options = {"kernel": "polynomial"} if name == "kernel_sem" else {}
    problem = DEFAULTS[name](*data_for(name), alpha=0.05, **options)
    problem = (problem + 0.02 * gc.L1Sparsity()).subject_to(gc.ForbiddenEdges([(0, 1)]))
    ours, conic = problem.solve(), problem.solve("cvxpy")
    assert ours.solver == "regression"
    assert_allclose(dense(conic), dense(ours), atol=1e-3)
    assert_array_equal(dense(conic) != 0, dense(ours) != 0)
    assert_allclose(dense(problem.solve("primal_dual")), dense(ours), atol=1e-3)
    assert problem.to_cvxpy().solve() == pytest.approx(ours.objective, rel=1e-5)


def test_a_process_of_order_one_is_a_lasso_per_node():
    result = recipes.causal_graph_process(SERIES, 1, 0.05).solve()
    lasso = Lasso(0.05, tol=1e-12).fit(SERIES[:-1], SERIES[1:])
    assert_allclose(dense(result), lasso.coef_.T, atol=1e-6)
    next_one = lasso.predict(SERIES[-1:])
    assert_allclose(result.forecast(SERIES, 2), [*next_one, *lasso.predict(next_one)], atol=1e-5)


def test_without_a_penalty_a_process_gives_back_its_graph_and_polynomials():
    truth = simulate.random_digraph(8, 0.4, max_radius=0.55, random_state=0)
    long = simulate.causal_process_signals(truth, 20_000, coefficients=POLYNOMIALS, random_state=0)
    result = recipes.causal_graph_process(long, 2, 0, center=False).solve()
    fit = np.linalg.lstsq(np.c_[long[1:-1], long[:-2]], long[2:])[0]
    assert_allclose(result.variables["lags"], fit.reshape(2, 8, 8), atol=1e-9)
    assert_allclose(dense(result), truth.toarray(), atol=0.025)
    assert_allclose(result.variables["coefficients"], POLYNOMIALS, atol=0.02)
    assert_allclose(result.forecast(long)[0], np.r_[long[-1], long[-2]] @ fit)


def test_no_lag_reaches_from_one_table_into_the_next():
    first, second = SERIES[:150], SERIES[250:]
    result = recipes.causal_graph_process([first, second, SERIES[:1]], 1, 0.05).solve()
    lasso = Lasso(0.05, tol=1e-12).fit(np.r_[first[:-1], second[:-1]], np.r_[first[1:], second[1:]])
    assert_allclose(dense(result), lasso.coef_.T, atol=1e-6)


@pytest.mark.parametrize("share", [0.01, 0.12])
def test_few_gaps_and_many_leave_the_graph(share):
    series = 5 + simulate.causal_process_signals(W, 3000, random_state=0)
    table, inputs = simulate.sem_signals(W, 3000, 0.3, random_state=0)
    gaps = np.where(np.random.default_rng(1).random(series.shape) < share, np.nan, 0.0)
    for problem in (recipes.causal_graph_process(series + gaps), recipes.sem(table + gaps, inputs)):
        result = problem.solve()
        assert_allclose(dense(result), W, atol=0.08)
        assert gc.metrics.f_score(result, W) > 0.9


def test_forecasts_follow_the_labels_and_the_calendar():
    table = pd.DataFrame(SERIES, pd.date_range("2000-01-01", periods=400, freq="MS"), LABELS)
    result = recipes.causal_graph_process(table, 2).solve()
    future = result.forecast(table[list("cabfed")], steps=3)
    assert list(future) == list("cabfed")
    assert future.index.equals(pd.date_range("2033-05-01", periods=3, freq="MS"))
    assert_allclose(future[LABELS], result.forecast(SERIES, 3))
    assert_allclose(result.forecast(np.r_[SERIES, np.full((1, N), np.nan)]), future[LABELS][1:2])
    assert result.forecast(pd.DataFrame(SERIES, columns=LABELS)).index.tolist() == [400]


@pytest.mark.parametrize(
    ("atom", "cost", "constraint", "solver"),
    [
        (0.3 * gc.SquaredFrobenius(), lambda A: 0.3 * cp.sum_squares(A), None, "regression"),
        (gc.PriorGraph(W), lambda A: cp.sum_squares(A - W), None, "regression"),
        (gc.EdgeBounds(lower=0), None, lambda A: A >= 0, "regression"),
        (gc.EdgeBounds(-0.1, 0.2), None, lambda A: cp.abs(A - 0.05) <= 0.15, "regression"),
        (gc.EdgeBounds(0.01), None, lambda A: A + np.eye(N) >= 0.01, "regression"),
        (gc.EdgeBounds(W / 2), None, lambda A: A >= W / 2, "regression"),
        (gc.Custom(lambda g: g.adjacency[0, 1] >= 0.3), None, lambda A: A[0, 1] >= 0.3, None),
    ],
)
def test_the_structural_lasso_takes_more_atoms(atom, cost, constraint, solver):
    A, b = cp.Variable((N, N)), cp.Variable(N)
    loss = cp.sum_squares(centred(X) - centred(X) @ A - centred(U) @ cp.diag(b)) / 400
    total = loss + 0.05 * cp.sum(cp.abs(A)) + (cost(A) if cost else 0)
    constraints = [cp.diag(A) == 0] + ([constraint(A)] if constraint else [])
    least = cp.Problem(cp.Minimize(total), constraints).solve(cp.CLARABEL)
    problem = recipes.sem(X, U, 0.05)
    result = (problem + atom if cost else problem.subject_to(atom)).solve()
    assert_allclose(dense(result), A.value, atol=1e-3)
    assert_allclose(result.variables["gains"], b.value, atol=1e-3)
    assert result.objective == pytest.approx(least, rel=1e-5)
    assert solver in (None, result.solver)


@pytest.mark.parametrize(("lower", "upper"), [(0, 9), (-0.1, 0.2), (0.02, 0.3)])
def test_ising_takes_bounds_and_a_prior(lower, upper):
    spins, B, total = np.sign(X[:60]), cp.Variable((N, N)), 0
    A = cp.multiply(1 - np.eye(N), B)
    for j, x in enumerate(spins.T):
        total += cp.sum(cp.logistic(cp.multiply(-2 * x, spins @ A[:, j] + B[j, j]))) / 60
    total += 0.03 * cp.sum(cp.abs(A)) + 0.1 * cp.sum_squares(A - W)
    between = B[~np.eye(N, dtype=bool)]
    least = cp.Problem(cp.Minimize(total), [between >= lower, between <= upper]).solve(cp.CLARABEL)
    problem = recipes.ising(spins, 0.03) + 0.1 * gc.PriorGraph(W)
    result = problem.subject_to(gc.EdgeBounds(lower, upper)).solve("regression")
    assert_allclose(result.variables["coefficients"], A.value, atol=1e-3)
    assert result.objective == pytest.approx(least, rel=1e-6)
    assert recipes.ising(spins).subject_to(gc.EdgeBounds(0)).solve("regression").n_edges


def test_ising_without_a_penalty_refuses_separable_data():
    spins = pd.DataFrame(X > 0, columns=LABELS)
    assert recipes.ising(spins, 0).solve().converged
    spins["f"] &= spins["a"]
    with pytest.raises(gc.UnboundedError, match="values of 'a' exactly"):
        recipes.ising(spins, 0).solve()
    assert recipes.ising(spins, 0).subject_to(gc.EdgeBounds(-2, 2)).solve().converged


def test_bounds_that_cannot_be_met_are_named():
    problem = recipes.sem(X, U, 0.05)
    with pytest.raises(gc.InfeasibleError, match="conflict"):
        problem.subject_to(gc.EdgeBounds(0.2), gc.EdgeBounds(upper=0.1)).solve()
    with pytest.raises(gc.InfeasibleError, match="arc from 2 to 1"):
        problem.subject_to(gc.EdgeBounds(np.full((N, N), 0.1)), gc.ForbiddenEdges([(2, 1)])).solve()


def process_loss(lags, order):
    past = np.hstack([centred(SERIES[order - s : -s]) for s in range(1, order + 1)])
    return cp.sum_squares(centred(SERIES[order:]) - past @ cp.vstack(lags)) / 2 / len(past)


def test_with_the_commutator_no_single_lag_can_improve_on_the_published_objective():
    weights = [np.ones((N, N)), np.zeros((N, N)), np.zeros((N, N))]
    result = recipes.causal_graph_process(SERIES, 3, 0.03, commutator=2, weights=weights).solve()
    found = result.variables["lags"]
    for s in range(3):
        R = [cp.Variable((N, N)) if r == s else found[r] for r in range(3)]
        total = process_loss(R, 3) + 0.03 * cp.sum(cp.abs(R[0]))
        total += 2 * sum(cp.sum_squares(A @ B - B @ A) for A, B in combinations(R, 2))
        assert cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL) == pytest.approx(result.objective)
        assert_allclose(found[s], R[s].value, atol=1e-4)


def test_the_projected_graph_and_the_penalised_coefficients_are_the_published_ones():
    result = recipes.causal_graph_process(SERIES, 3, 0.02, commutator=2, project=True, beta=0.05)
    result, A, c = result.solve(), cp.Variable((N, N)), cp.Variable((2, 4))
    first, *later = result.variables["lags"]
    total = cp.sum_squares(first - A) / 2 + 0.02 * cp.sum(cp.abs(A))
    cp.Problem(cp.Minimize(total + 2 * sum(cp.sum_squares(A @ R - R @ A) for R in later))).solve()
    assert_allclose(dense(result), A.value, atol=1e-4)

    powers = [np.linalg.matrix_power(dense(result), j) for j in range(4)]
    lags = [powers[1], *(sum(c[s, j] * powers[j] for j in range(s + 3)) for s in range(2))]
    cp.Problem(cp.Minimize(process_loss(lags, 3) + 0.05 * cp.sum(cp.abs(c)))).solve(cp.CLARABEL)
    assert_allclose(result.variables["coefficients"], [[0, 1, 0, 0], *c.value], atol=1e-4)
    assert 0 < np.count_nonzero(result.variables["coefficients"][1:]) < 7


def test_the_commutator_ignores_units_and_keeps_to_masks_and_time_limits():
    units, options = 10.0 ** np.linspace(-3, 3, N), {"commutator": 5, "project": True}
    problem = recipes.causal_graph_process(SERIES, 2, **options)
    result = problem.solve()
    other = recipes.causal_graph_process(SERIES * units, **result.params).solve()
    assert_allclose(dense(other) * units[:, None] / units, dense(result), atol=1e-4)
    allowed = gc.AllowedEdges(np.triu(np.ones((N, N)), 1))
    assert not np.tril(dense(problem.subject_to(allowed).solve()), -1).any()
    with pytest.warns(gc.ConvergenceWarning):
        assert not problem.solve(time_limit=1e-9).converged


def test_inputs_are_matched_to_the_data_by_row():
    shuffled = pd.DataFrame(U).sample(frac=1, random_state=0)
    for recipe in (DEFAULTS["sem"], DEFAULTS["switched_sem"], DEFAULTS["kernel_sem"]):
        expected = dense(recipe(X, U).solve())
        assert_allclose(dense(recipe(pd.DataFrame(X), shuffled).solve()), expected, atol=1e-6)


def test_a_default_ising_takes_a_custom_constraint():
    spins = simulate.causal_process_signals(W, 200, random_state=0) > 0
    tied = gc.Custom(lambda g: g.adjacency[0, 1] >= 0.3)
    result = recipes.ising(spins).subject_to(tied).solve(time_limit=20)
    assert result.variables["coefficients"][0, 1] == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize("name", ["neighborhood_lasso", "kernel_sem"])
@pytest.mark.parametrize("difference", [0, 0.01])
def test_a_pair_of_copies_leaves_the_other_edges_alone(name, difference):
    Z = np.random.default_rng(0).standard_normal((500, 12))
    for j in range(1, 10):
        Z[:, j] += 0.5 * Z[:, j - 1]
    Z[:, 11] = Z[:, 10] + difference * Z[:, 11]
    truth = np.diag(np.arange(11) != 9, 1)
    result = getattr(recipes, name)(Z).solve().absolute().undirected()
    assert gc.metrics.f_score(result, truth | truth.T) > 0.9


def test_processes_can_be_coupled():
    halves, As = (SERIES[:200], SERIES[200:]), [cp.Variable((N, N)) for _ in range(2)]
    total = 0.03 * cp.sum(cp.abs(As[0] - As[1]))
    for x, A in zip(halves, As, strict=True):
        total += cp.sum_squares(centred(x[1:]) - centred(x[:-1]) @ A) / 398
        total += 0.05 * cp.sum(cp.abs(A))
    cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL)
    problems = [recipes.causal_graph_process(x, 1, 0.05) for x in halves]
    joint = gc.JointProblem(problems, 0.03 * gc.FusedCoupling())
    result = joint.solve()
    assert result.directed
    for found in (result, joint.solve("primal_dual")):
        assert_allclose([*map(dense, found.graphs)], [A.value for A in As], atol=1e-3)


@pytest.mark.parametrize("options", [{"method": "closed_form"}, {"alpha": 0}, {}])
def test_without_noise_a_structural_model_is_found_exactly(options):
    result = recipes.sem(
        *simulate.sem_signals(W, 30, gains=GAINS, random_state=0), **options
    ).solve()
    assert_allclose(dense(result), W, atol=1e-7)
    assert_array_equal(dense(result) != 0, W != 0)
    assert_allclose(result.variables["gains"], GAINS, atol=1e-7)


def test_the_closed_form_is_the_published_one_and_escapes_the_bias_of_least_squares():
    noisy, inputs = simulate.sem_signals(W, 50_000, 1.0, random_state=0)
    inverse = np.linalg.inv((np.linalg.pinv(inputs) @ noisy).T)
    result = recipes.sem(noisy, inputs, method="closed_form", center=False).solve()
    assert_allclose(dense(result).T, np.eye(N) - inverse / np.diag(inverse)[:, None], atol=1e-9)
    assert np.abs(dense(result) - W).max() < 0.03
    assert np.abs(dense(recipes.sem(noisy, inputs, 0).solve()) - W).max() > 0.1


def test_the_linear_kernel_gives_the_lasso():
    options = {"kernel": "linear", "standardize": False}
    result, lasso = (
        recipes.kernel_sem(X, U, 0.05, **options).solve(),
        recipes.sem(X, U, 0.05).solve(),
    )
    assert_allclose(dense(result), np.abs(dense(lasso)), atol=1e-5)
    assert_allclose(result.variables["gains"], lasso.variables["gains"], atol=1e-5)


def test_kernel_sem_solves_the_problem_on_full_gram_matrices_and_vanishes_where_it_should():
    data, inputs = X[:40, :3], centred(U[:40, :3])
    roots = []
    for x in data.T[1:]:
        gram = centred(centred(np.exp(-(np.subtract.outer(x, x) ** 2) / 8)).T)
        values, vectors = np.linalg.eigh(gram)
        roots.append(vectors * np.sqrt(np.maximum(values, 0)))
    z, b, y, u = cp.Variable((2, 40)), cp.Variable(), centred(data[:, 0]), inputs[:, 0]
    loss = cp.sum_squares(y - roots[0] @ z[0] - roots[1] @ z[1] - b * u) / 80
    cp.Problem(cp.Minimize(loss + 0.002 * cp.sum(cp.norm(z, axis=1)))).solve(cp.CLARABEL)

    def into_first(alpha):
        problem = recipes.kernel_sem(data, inputs, alpha, bandwidth=2.0, standardize=False)
        return dense(problem.solve())[1:, 0]

    assert_allclose(into_first(0.002), np.linalg.norm(z.value, axis=1), atol=1e-3)
    top = max(np.linalg.norm(root.T @ (y - u * (u @ y) / (u @ u))) for root in roots) / 40
    assert into_first(0.99 * top).any()
    assert not into_first(1.01 * top).any()


GRAPHS = [simulate.random_digraph(N, 0.3, random_state=seed) for seed in range(3)]
BATCHES, INPUTS, STATES = simulate.switched_sem_signals(GRAPHS, 24, 50, 0.3, random_state=1)


@pytest.mark.parametrize("options", [{}, {"n_states": 3}, {"online": True}])
def test_switched_sem_finds_the_states_and_their_graphs(options):
    result = recipes.switched_sem(BATCHES, INPUTS, **options).solve()
    found, in_order = pd.factorize(STATES)
    assert_array_equal(result.variables["states"], found)
    for graph, state in zip(result.graphs, in_order, strict=True):
        assert gc.metrics.f_score(graph, GRAPHS[state]) > 0.9


def test_one_state_is_the_static_fit():
    static = recipes.sem(np.vstack(BATCHES), np.vstack(INPUTS), 0.05).solve()
    result = recipes.switched_sem(np.array(BATCHES), INPUTS, 1, 0.05).solve()
    assert_allclose(dense(result), dense(static), atol=1e-7)
    assert result.objective == pytest.approx(static.objective)


def test_the_batch_objective_is_the_published_one_and_never_rises():
    batches, inputs, _ = simulate.switched_sem_signals(GRAPHS, 60, 5, 1.0, random_state=0)
    result = recipes.switched_sem(batches, inputs, 3, 0.01, center=False).solve()
    objectives = [step["objective"] for step in result.history if "objective" in step]
    assert len(objectives) > 2
    assert np.diff(objectives).max() <= 1e-9
    total = 0.01 * sum(np.abs(dense(graph)).sum() for graph in result.graphs)
    for x, u, state in zip(batches, inputs, result.variables["states"], strict=True):
        graph = result.graphs[state]
        total += np.sum((x - x @ dense(graph) - u * graph.variables["gains"]) ** 2) / 600
    assert result.objective == pytest.approx(total)


def test_an_online_fit_goes_on_from_an_earlier_one_and_finds_a_late_state():
    order = np.argsort(STATES, kind="stable")
    batches, inputs, result = [BATCHES[t] for t in order], [INPUTS[t] for t in order], None
    for x, u in zip(batches, inputs, strict=True):
        result = recipes.switched_sem(x, u, 3, 0.02, online=True, previous=result).solve()
    at_once = recipes.switched_sem(batches, inputs, 3, 0.02, online=True).solve()
    assert_array_equal(result.variables["states"], STATES[order])
    assert_allclose(dense(result), dense(at_once), atol=1e-6)


def test_forgetting_follows_a_graph_that_changes():
    drawn = [simulate.sem_signals(GRAPHS[t >= 10], 100, 0.1, random_state=t) for t in range(20)]
    batches, inputs = zip(*drawn, strict=True)
    result = recipes.switched_sem(batches, inputs, 1, online=True, forgetting=0.5).solve()
    assert_allclose(dense(result), GRAPHS[1].toarray(), atol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: recipes.causal_graph_process(SERIES[:4], 3, 0.1), "too few rows for order=3"),
        (lambda: recipes.causal_graph_process(SERIES[:12], 2, 0), "too few rows.*needs 13"),
        (lambda: recipes.kernel_sem(SERIES[:3], lags=5), "too few rows for lags=5"),
        (lambda: recipes.kernel_sem(np.where(X > 3, np.nan, X)), "gaps in column"),
        (lambda: recipes.causal_graph_process(np.c_[X, np.ones(200)]), "constant.*column 6"),
        (lambda: recipes.causal_graph_process(X, 3, 0.1, weights=[W**2] * 2).solve(), "one, or 3"),
        (lambda: recipes.causal_graph_process(X, 2).solve().forecast(X[:1]), "too few rows"),
        (lambda: recipes.causal_graph_process(NEWEST_FIRST), "times of X are not in order"),
        (lambda: recipes.kernel_sem(NEWEST_FIRST.to_period("D"), lags=1), "not in order"),
        (lambda: recipes.causal_graph_process(X).solve().forecast(NEWEST_FIRST), "not in order"),
        (lambda: recipes.causal_graph_process(X, 2, project=True), "needs a commutator"),
        (lambda: recipes.sem(X), "Pass inputs="),
        (lambda: recipes.sem(X, U[:, :4]), "inputs has 4 columns, but there are 6 nodes"),
        (lambda: recipes.sem(X, U[:50]), "inputs has 50 samples, but X has 200"),
        (lambda: recipes.sem(X, U[:, [0, 0, 2, 3, 4, 5]]), "rank 5"),
        (lambda: recipes.sem(X[:5], U[:5], method="closed_form"), "rank 4.*5 samples"),
        (lambda: recipes.switched_sem([X, X], U, 3), "2 batches for 3 states.*empty"),
        (lambda: recipes.switched_sem([X] * 3, U, 2).solve(), "state is empty"),
        (lambda: recipes.switched_sem([X, X[:0]], U, 2), r"X\[1\] has no rows"),
        (lambda: recipes.kernel_sem(X, kernel="cubic"), "kernel must be"),
        (lambda: simulate.sem_signals([[0, 2], [2, 0]], 10), "spectral radius 2.*unstable"),
        (lambda: simulate.switched_sem_signals([W, 3 * W], 1, 5), r"graphs\[1\].*unstable"),
        (lambda: simulate.causal_process_signals(W, 9, coefficients=[[0, 1], [0.9]]), "unstable"),
        (lambda: simulate.kernel_sem_signals(3 * W, 99, lag=1, link=np.square), "unstable"),
        (lambda: simulate.kernel_sem_signals([[0, 1], [1, 0]], 9), "cycle"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(gc.InputError, match=message):
        call()


def test_too_many_features_are_refused_before_they_are_made():
    with pytest.raises(gc.TooLargeError, match="fewer nodes or lags"):
        recipes.causal_graph_process(np.random.default_rng(0).random((3000, 200)), 2000)


def test_noise_gives_no_arcs_even_from_few_samples():
    for m in (20, 300):
        noise = np.random.default_rng(m).standard_normal((m, 20))
        assert recipes.causal_graph_process(noise, 2).solve().n_edges <= 1


def test_a_warm_start_is_matched_by_label_and_a_time_limit_returns_it():
    table = pd.DataFrame(SERIES, columns=LABELS)
    first = recipes.causal_graph_process(table, 2, 0.05).solve()
    same = recipes.causal_graph_process(table.iloc[:, ::-1], 2, 0.05)
    assert same.solve(warm_start=first, time_limit=1e-9).converged
    with pytest.warns(gc.ConvergenceWarning):
        assert not same.solve(time_limit=1e-9).converged
    fewer = recipes.causal_graph_process(table.iloc[:, 1:], 2, 0.04)
    assert_allclose(dense(fewer.solve(warm_start=first)), dense(fewer.solve()), atol=1e-6)


def test_weather_travels_east(weather):
    result = recipes.causal_graph_process(weather.signals, 2).solve()
    arcs, east = (
        result.without_loops().threshold(n_edges=100).edges(),
        weather.coordinates.longitude,
    )
    assert np.mean(east[arcs.target].to_numpy() > east[arcs.source].to_numpy()) > 0.8
    assert result.forecast(weather.signals).index[0] == pd.Timestamp("2026-01-01")


def test_traffic_is_forecast_better_than_by_its_last_value_and_along_roads(real_data):
    speed = pd.read_csv(real_data / "los_loop/speed.csv.gz").iloc[:, -207:]
    values, cut = speed.to_numpy(), len(speed) * 4 // 5
    result = recipes.causal_graph_process(speed[:cut], 2).solve()
    forecasts = np.vstack([result.forecast(values[t - 2 : t]) for t in range(cut, len(values))])
    error, naive = (np.linalg.norm(values[cut:] - x) for x in (forecasts, values[cut - 1 : -1]))
    assert error < 0.96 * naive
    roads = pd.read_csv(real_data / "los_loop/edges.csv", dtype=str).iloc[:, :2].to_numpy()
    strongest = result.without_loops().threshold(n_edges=100).edges().iloc[:, :2].to_numpy()
    # Roads join 6% of all pairs.
    assert len({*map(frozenset, strongest)} & {*map(frozenset, roads)}) > 40


def test_simulated_bold_signals_give_the_true_pairs(real_data):
    table = pd.read_csv(real_data / "netsim/sim3.csv.gz")
    subjects = [part.drop(columns="subject") for _, part in table.groupby("subject")]
    arcs = pd.read_csv(real_data / "netsim/sim3_edges.csv", dtype=str).iloc[:, :2].to_numpy()
    for problem in (recipes.causal_graph_process(subjects), recipes.kernel_sem(subjects, lags=1)):
        pairs = problem.solve().absolute().undirected().threshold(n_edges=18).edges()
        shared = {*map(frozenset, pairs.iloc[:, :2].to_numpy())} & {*map(frozenset, arcs)}
        assert len(shared) >= 14
