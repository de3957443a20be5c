"""The loops around the solvers: on side terms' multipliers, and on a working set of pairs."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

import graphcvx as gc

from .. import plain
from ..any_recipe import build
from ..expressions.random_code import base

N = 90  # enough for a working set
LEFT = np.arange(N) % 2 == 0
POINTS = np.random.default_rng(0).random((2, N))

# Each is code on g, and the same on the weights and degrees of a plain model.
ADDED = {
    "a budget": (
        lambda g: cp.sum(g.adjacency[LEFT][:, ~LEFT]) <= 5,
        lambda w, d, i, j: cp.sum(w[LEFT[i] != LEFT[j]]) <= 5,
    ),
    "far pairs that must be joined": (
        lambda g: cp.sum(g.adjacency[POINTS[0] < 0.1][:, POINTS[0] > 0.9]) >= 1,
        lambda w, d, i, j: (
            cp.sum(w[(POINTS[0, [i, j]].min(0) < 0.1) & (POINTS[0, [i, j]].max(0) > 0.9)]) >= 1
        ),
    ),
    "Huber": (
        lambda g: cp.sum(cp.huber(g.adjacency, 0.1)),
        lambda w, d, i, j: 2 * cp.sum(cp.huber(w, 0.1)),
    ),
    "the largest degree": (lambda g: 9 * cp.max(g.degrees), lambda w, d, i, j: 9 * cp.max(d)),
    "a norm": (
        lambda g: 9 * cp.norm(g.laplacian, "fro"),
        lambda w, d, i, j: 9 * cp.norm(cp.hstack([2**0.5 * w, d])),
    ),
    "unread code on the degrees": (
        lambda g: -9 * cp.geo_mean(g.degrees[:4]),
        lambda w, d, i, j: -9 * cp.geo_mean(d[:4]),
    ),
}


def with_code(problem, code, is_constraint):
    return problem.subject_to(gc.Custom(code)) if is_constraint else problem + gc.Custom(code)


@pytest.fixture(scope="module", params=ADDED)
def composed(request):
    """A problem, and its optimal value over all pairs by plain CVXPY."""
    code, by_hand = ADDED[request.param]
    (i, j), w = np.triu_indices(N, 1), cp.Variable(N * (N - 1) // 2, nonneg=True)
    ends = sparse.csr_array((np.ones(2 * w.size), (np.r_[i, j], np.tile(np.arange(w.size), 2))))
    cost = 60 * pdist(POINTS.T, "sqeuclidean") @ w - cp.sum(cp.log(ends @ w)) + cp.sum_squares(w)
    more = by_hand(w, ends @ w, i, j)
    is_constraint = isinstance(more, cp.Constraint)
    optimum = plain.solved(cost, [more]) if is_constraint else plain.solved(cost + more, [])
    return with_code(gc.recipes.log_degree(POINTS, theta=30), code, is_constraint), optimum


@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
def test_a_working_set_gives_the_optimum_over_all_pairs(composed, solver):
    problem, optimum = composed
    assert "on a working set of pairs" in problem.explain(solver)
    result = problem.solve(solver)
    assert result.exact
    assert result.objective == pytest.approx(optimum, rel=1e-5, abs=1e-4)


def test_the_general_solver_works_on_a_working_set_too():
    problem = with_code(gc.recipes.log_degree(POINTS, theta=30), ADDED["Huber"][0], False)
    assert "on a working set of pairs" in problem.explain("primal_dual")
    assert problem.solve("primal_dual").objective == pytest.approx(problem.solve().objective, 1e-5)


@pytest.mark.parametrize("is_constraint", [False, True])
def test_a_large_composed_problem_never_holds_all_pairs(is_constraint):
    n = 8000
    points = np.random.default_rng(0).random((2, n))
    left = points[0] < 0.5

    def code(g):
        if is_constraint:
            return cp.sum(g.adjacency[left][:, ~left]) <= 1
        return cp.sum(cp.huber(g.adjacency, 0.1))

    problem = with_code(gc.recipes.log_degree(points, theta=3000), code, is_constraint)
    tracemalloc.start()
    result = problem.solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.exact
    assert peak < 8 * n * (n - 1) / 2 / 2
    if is_constraint:
        assert 0.999 < result.adjacency[left][:, ~left].sum() <= 1 + 1e-6


@pytest.mark.parametrize(
    ("atom", "code"),
    [
        (gc.DegreeBounds(0.2, 0.3), lambda g: [g.degrees >= 0.2, g.degrees <= 0.3]),
        (gc.TotalWeight(2.0), lambda g: [cp.sum(g.adjacency) == 2]),
    ],
)
def test_degrees_and_totals_stay_on_the_graphical_lassos_solver(atom, code):
    problem, g, cost, constraints, _ = base("precision", 10, 1)
    result = problem.subject_to(atom).solve()
    assert result.solver == "column_sweep"
    assert result.objective == pytest.approx(plain.solved(cost, constraints + code(g)), rel=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        "daitch",
        "graph_regression",
        "laplacian_mle",
        "latent_graphical_lasso",
        "log_spect",
        "spectral_templates",
        "time_varying",
    ],
)
def test_a_budget_stays_on_the_solver_of_each_family(name):
    graph, left = gc.simulate.erdos_renyi(10, 0.4, random_state=0), np.arange(10) % 2 == 0
    problem = build(name, gc.simulate.gmrf_signals(graph, 300, ridge=0.5, random_state=1))
    free = problem.solve()

    def across(result):
        first = result.graphs[0]
        W = -first.variables["shift"] if name.startswith("latent") else plain.dense(first)
        return W[left][:, ~left].sum()

    most = 0.8 * across(free)
    result = problem.subject_to(gc.Custom(lambda g: cp.sum(g.adjacency[left][:, ~left]) <= most))
    assert (result := result.solve()).solver == free.solver
    assert across(result) <= most * (1 + 1e-5)


def test_new_points_are_not_attached_as_if_there_were_no_side_terms():
    problem = with_code(gc.recipes.log_degree(POINTS, theta=30), ADDED["Huber"][0], False)
    with pytest.raises(gc.UnsupportedError, match="attach"):
        problem.solve().attach(POINTS[:, :2] + 0.01)


def test_a_warm_start_from_other_nodes_gives_the_same_graph():
    def solved(points, **settings):
        problem = gc.recipes.log_degree(points, theta=30)
        return with_code(problem, ADDED["Huber"][0], False).solve(**settings)

    warm = solved(POINTS, warm_start=solved(POINTS[:, :-5]))
    assert_allclose(plain.dense(warm), plain.dense(solved(POINTS)), atol=1e-4)
