"""What Custom code is read into, and what stays on the conic route."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.extend import Constraint

from .. import plain
from ..plain import assert_same_graph, dense
from .random_code import base

N = 8
PRIOR = plain.symmetric(np.random.default_rng(0), N, 0, 0.3)
COSTS = plain.symmetric(np.random.default_rng(1), N, -0.2, 0.4)
CONIC = ("clarabel", "scs")

AS_ATOMS = [
    (gc.DegreeBounds(upper=0.5), lambda g: g.degrees <= 0.5),
    (gc.DegreeBounds(lower=1.0), lambda g: cp.sum(g.adjacency, axis=0) >= 1),
    (gc.DegreeBounds(upper=0.5), lambda g: cp.max(cp.diag(g.laplacian)) <= 0.5),
    (gc.EdgeBounds(upper=0.1), lambda g: g.adjacency <= 0.1),
    (gc.TotalWeight(3), lambda g: cp.trace(g.laplacian) == 3),
    (gc.L1Sparsity(), lambda g: cp.norm1(g.adjacency)),
    (gc.SquaredFrobenius(of="laplacian"), lambda g: cp.norm(g.laplacian, "fro") ** 2),
    (gc.PriorGraph(PRIOR), lambda g: cp.sum_squares(g.adjacency - PRIOR)),
    (gc.LogDegree(), lambda g: -cp.sum(cp.log(g.adjacency @ np.ones(N)))),
    (gc.EdgeCost(COSTS), lambda g: cp.trace(COSTS @ g.adjacency)),
]


@pytest.mark.parametrize(("atom", "code"), AS_ATOMS)
def test_code_that_says_what_an_atom_says_takes_the_same_route(atom, code):
    problem = base("log_degree", N, 1)[0]
    add = problem.subject_to if isinstance(atom, Constraint) else problem.__add__
    built_in, written = add(atom).solve(), add(gc.Custom(code)).solve()
    assert written.objective == pytest.approx(built_in.objective, rel=1e-9)
    assert "Solver: dual_ascent (dual coordinate ascent);" in add(gc.Custom(code)).explain()
    assert_same_graph(written, built_in)


@pytest.mark.parametrize("kind", ["log_degree", "precision"])
def test_an_edge_cost_of_either_sign_matches_its_formula(kind):
    problem, g, cost, constraints, _ = base(kind, N, 1)
    optimum = plain.solved(cost + cp.sum(cp.multiply(COSTS, g.adjacency)) / 4, constraints)
    result = (problem + gc.EdgeCost(COSTS / 4)).solve()
    assert result.objective == pytest.approx(optimum, rel=1e-5)
    assert result.solver not in CONIC


def test_explain_names_the_part_that_cannot_be_read():
    code = gc.Custom(lambda g: cp.sum_squares(g.degrees) - cp.geo_mean(g.weights[:3] + 1))
    problem = base("log_degree", N, 1)[0] + code
    line = next(x for x in problem.explain().splitlines() if "needs the conic route for" in x)
    assert "geo_mean" in line
    assert "degrees" not in line
    assert problem.solve().solver in CONIC


def test_a_parameter_is_read_anew_at_each_solve():
    cap = cp.Parameter(nonneg=True)
    problem = base("log_degree", N, 1)[0]
    capped = problem.subject_to(gc.Custom(lambda g: g.degrees <= cap))
    for cap.value in (0.3, 0.5):
        assert_same_graph(
            capped.solve(), problem.subject_to(gc.DegreeBounds(upper=cap.value)).solve()
        )


def level(g, variable):
    t = variable("t", ())
    return 2 * t, [g.degrees <= t]


def target(g, variable):
    c = variable("c", N, nonneg=True)
    return cp.sum_squares(g.degrees - c) + cp.norm1(c), []


def columns(g, variable):
    V = variable("V", (N, N))
    return cp.sum_squares(g.adjacency - V - V.T) + 0.1 * cp.sum(cp.norm(V, 2, axis=0)), []


def low_rank(g, variable):
    P = variable("P", (N, N), PSD=True)
    return cp.sum_squares(g.laplacian - P) + 0.5 * cp.trace(P), []


@pytest.mark.parametrize("kind", ["log_degree", "precision"])
@pytest.mark.parametrize("model", [level, target, columns, low_rank])
def test_extra_variables_stay_off_the_conic_route(kind, model):
    problem, g, cost, constraints, _ = base(kind, N, 1)
    theirs = {}

    def variable(name, shape, **attributes):
        return theirs.setdefault(name, cp.Variable(shape, **attributes))

    more, limits = model(g, variable)
    optimum = plain.solved(cost + more, constraints + limits)
    problem += gc.Custom(lambda g: model(g, g.variable)[0])
    if limits:
        problem = problem.subject_to(gc.Custom(lambda g: model(g, g.variable)[1]))
    result = problem.solve()
    assert result.solver not in CONIC
    assert result.objective == pytest.approx(optimum, rel=2e-5)
    for name, x in theirs.items():
        assert_allclose(result.variables[name], x.value, atol=2e-3)
    ours, theirs = dense(result), g.adjacency.value
    assert not ours[np.abs(theirs) < 1e-8].any()  # zeros are exact


@pytest.mark.parametrize("kind", ["log_degree", "precision"])
def test_a_coupling_may_share_a_variable(kind):
    problems, gs, costs, constraints, _ = zip(*(base(kind, N, k) for k in (1, 2, 4)), strict=True)

    def near(graphs, shared):
        return 0.2 * sum(cp.norm1(g.weights - shared) for g in graphs)

    shared = cp.Variable(N * (N - 1) // 2)
    optimum = plain.solved(sum(costs) + near(gs, shared), [c for own in constraints for c in own])
    coupling = gc.Custom(lambda graphs: near(graphs, graphs.variable("c", shared.size)))
    result = gc.JointProblem(problems, coupling).solve()
    assert result.solver not in CONIC
    assert result.objective == pytest.approx(optimum, rel=2e-5)
    assert_allclose(result.variables["c"], shared.value, atol=2e-3)


def test_a_coupling_finds_graphs_by_key_and_may_constrain_them():
    problems = {"before": base("log_degree", N, 1)[0], "after": base("log_degree", N, 2)[0]}
    grows = gc.Custom(lambda graphs: graphs["after"].adjacency >= graphs["before"].adjacency)
    before, after = map(dense, gc.JointProblem(problems, grows).solve().graphs)
    assert (after >= before - 1e-5).all()
    assert (after > before + 0.01).any()


def test_squared_differences_as_code_match_the_built_in_coupling():
    problems = [base("log_degree", N, k)[0] for k in (1, 2)]
    code = gc.Custom(lambda graphs: cp.sum_squares(graphs[0].adjacency - graphs[1].adjacency))
    built_in, written = (gc.JointProblem(problems, c).solve() for c in (gc.SquaredCoupling(), code))
    assert written.objective == pytest.approx(built_in.objective, rel=1e-5)


@pytest.mark.parametrize(
    "code",
    [
        lambda g: cp.sum(g.adjacency[:2, 2:]) <= -1,
        lambda g: [g.degrees[0] + g.degrees[1] >= 3, cp.sum(g.adjacency) <= 1],
        lambda g: [cp.norm(g.weights) <= 0.1, g.adjacency[0, 1] >= 1],
    ],
)
@pytest.mark.parametrize("kind", ["log_degree", "no squares", "laplacian"])
def test_code_that_cannot_be_met_is_infeasible(kind, code):
    with pytest.raises(gc.InfeasibleError, match="Custom"):
        base(kind, N, 1)[0].subject_to(gc.Custom(code)).solve()


@pytest.mark.parametrize(
    "code",
    [
        lambda g: cp.sum(g.adjacency[:2, 2:]) <= 0.1,
        lambda g: cp.sum(g.adjacency, axis=0) <= 0.4,
        lambda g: cp.norm(g.adjacency, "fro") <= 0.5,
    ],
)
def test_regressions_keep_their_solver(code):
    X = np.random.default_rng(0).standard_normal((100, 5)).cumsum(axis=1)
    problem = gc.recipes.neighborhood_lasso(X, alpha=0.05).subject_to(gc.Custom(code))
    result = problem.solve()
    assert result.solver == "regression"
    assert result.objective == pytest.approx(problem.solve("cvxpy").objective, rel=1e-5)
