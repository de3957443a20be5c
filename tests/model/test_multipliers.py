"""Result.multipliers, against the duals of plain CVXPY and against finite differences."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc

from .. import plain
from ..expressions.random_code import base

N, SOME = 8, np.arange(8) % 3 == 0
SOLVERS = {
    "log_degree": ["auto", "interior_point", "primal_dual", "cvxpy"],
    "no squares": ["auto", "cvxpy"],
    "precision": ["auto", "newton", "admm", "cvxpy"],
    "laplacian": ["auto", "admm"],
}
ROUTES = [(kind, solver) for kind, solvers in SOLVERS.items() for solver in solvers]
UNREAD = gc.Custom(lambda g: cp.geo_mean(g.degrees[:2] + 10) >= 1)


def both(kind, code, solver="auto", atom=None, more=()):
    """Return our multipliers and CVXPY's. ``code`` also gets the unconstrained weights."""
    problem, g, cost, constraints, _ = base(kind, N, 1)
    plain.solved(cost, constraints)
    free = g.adjacency.value.copy()
    atom = atom(free) if atom else gc.Custom(lambda g: code(g, free))
    plain.solved(cost, [*constraints, theirs := code(g, free)])
    result = problem.subject_to(atom, *more).solve(solver, tol=1e-7)
    assert np.abs(theirs.dual_value).max() > 1e-3
    return result.multipliers[atom], theirs.dual_value


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, atol=5e-3 * np.abs(theirs).max())


def as_matrix(by_pair):
    matrix = np.zeros((N, N))
    matrix[tuple(map(by_pair.index.get_level_values, ("source", "target")))] = by_pair
    return matrix


def median_degree(W):
    return np.median(W.sum(axis=1))


@pytest.mark.parametrize(("kind", "solver"), ROUTES)
def test_a_cap_on_the_degrees_has_a_price_for_each_node(kind, solver):
    ours, theirs = both(
        kind,
        lambda g, W: g.degrees <= median_degree(W),
        solver,
        lambda W: gc.DegreeBounds(upper=median_degree(W)),
    )
    assert list(ours.index) == list(range(N))
    assert_close(ours, theirs)


@pytest.mark.parametrize(("kind", "solver"), ROUTES)
def test_a_cap_on_the_weights_has_a_price_for_each_pair(kind, solver):
    ours, theirs = both(
        kind,
        lambda g, W: g.adjacency <= W.max() / 2,
        solver,
        lambda W: gc.EdgeBounds(upper=W.max() / 2),
    )
    assert_close(as_matrix(ours), np.triu(theirs + theirs.T, 1))


@pytest.mark.parametrize(("kind", "solver"), ROUTES)
@pytest.mark.parametrize("factor", [0.8, 1.2])
def test_a_total_is_priced_with_its_sign(kind, solver, factor):
    ours, theirs = both(
        kind,
        lambda g, W: cp.sum(g.adjacency) == factor * W.sum(),
        solver,
        lambda W: gc.TotalWeight(factor * W.sum()),
    )
    assert isinstance(ours, float)
    assert_close(ours, theirs)
    assert (ours > 0) == (factor < 1)


CODE = {
    "a budget": lambda g, W: cp.sum(g.adjacency[SOME][:, ~SOME]) <= W[SOME][:, ~SOME].sum() / 2,
    "a scaled floor": lambda g, W: 3 * g.degrees >= 3 * median_degree(W),
    "an equation": lambda g, W: g.degrees[0] - 2 * g.degrees[1] == 0.1,
    "a few sums": lambda g, W: np.eye(3, N) @ g.degrees + g.degrees[-1] <= median_degree(W),
    "the largest degree": lambda g, W: 2 * cp.max(g.degrees) <= 2 * median_degree(W),
    "a norm": lambda g, W: cp.norm(g.adjacency, "fro") <= 0.7 * np.linalg.norm(W),
    "squares": lambda g, W: cp.sum_squares(g.degrees) <= 0.7 * np.sum(W.sum(axis=1) ** 2),
    "each square": lambda g, W: cp.square(g.degrees) <= median_degree(W) ** 2,
    "an eigenvalue": lambda g, W: cp.lambda_max(g.laplacian) <= 1.1 * median_degree(W),
    "one weight": lambda g, W: g.adjacency[0, 1] >= W.max(),
    "semidefinite": lambda g, W: 1.1 * median_degree(W) * np.eye(N) - g.laplacian >> 0,
}


@pytest.mark.parametrize("name", CODE)
@pytest.mark.parametrize("kind", ["log_degree", "precision"])
def test_custom_constraints_have_cvxpys_multipliers(kind, name):
    ours, theirs = both(kind, CODE[name])
    assert np.shape(ours) == np.shape(np.squeeze(theirs))
    assert_close(ours, theirs)


@pytest.mark.parametrize("name", ["a budget", "a scaled floor", "a norm"])
def test_code_that_is_not_read_has_them_too(name):
    assert_close(*both("log_degree", CODE[name], more=[UNREAD]))


def test_an_atom_beside_unread_code_has_them():
    ours, theirs = both(
        "log_degree",
        lambda g, W: g.adjacency <= W.max() / 2,
        atom=lambda W: gc.EdgeBounds(upper=W.max() / 2),
        more=[UNREAD],
    )
    assert_close(as_matrix(ours), np.triu(theirs + theirs.T, 1))


def test_pairs_that_are_held_at_zero_are_priced():
    problem = base("log_degree", N, 1)[0]
    shut, ajar = (gc.Custom(lambda g, t=t: g.adjacency[0, 1:4] <= t) for t in (0.0, 1e-4))
    at_zero, above = (problem.subject_to(atom).solve(tol=1e-10) for atom in (shut, ajar))
    gain = (at_zero.objective - above.objective) / 1e-4
    assert gain > 0.1
    assert at_zero.multipliers[shut].sum() == pytest.approx(gain, rel=1e-2)


def slope(problem, atom_at, at):
    low, high = (
        problem.subject_to(atom_at(at + h)).solve(tol=1e-8).objective for h in (-1e-3, 1e-3)
    )
    return (high - low) / 2e-3


@pytest.mark.parametrize(
    ("atom_at", "at", "sign"),
    [
        (lambda t: gc.AlgebraicConnectivity(t), 0.8, 1),
        (lambda t: gc.LaplacianSet(trace=t), 3.0, -1),
        (lambda t: gc.DegreeBounds(lower=t), 1.0, -1),
    ],
)
def test_a_multiplier_is_the_slope_of_the_optimal_value(atom_at, at, sign):
    X = np.random.default_rng(0).standard_normal((5, N))
    problem = gc.Problem(0.2 * gc.Smoothness(X) + gc.SquaredFrobenius())
    found = problem.subject_to(atom := atom_at(at)).solve(tol=1e-8).multipliers[atom]
    assert np.sum(found) == pytest.approx(sign * slope(problem, atom_at, at), rel=2e-3)


def test_arcs_are_priced_by_source_and_target():
    X = np.random.default_rng(0).standard_normal((200, 4)).cumsum(axis=0)
    problem = gc.recipes.causal_graph_process(X, order=1, alpha=0.05)
    cap = gc.EdgeBounds(upper=0.3)
    found = problem.subject_to(cap).solve(tol=1e-8).multipliers[cap]
    rate = slope(problem, lambda t: gc.EdgeBounds(upper=t), 0.3)
    assert found.sum() == pytest.approx(-rate, rel=2e-3)
    weights = problem.subject_to(cap).solve().to_frame()
    assert all(weights.loc[arc] == pytest.approx(0.3) for arc in found.index)


@pytest.fixture
def labelled():
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((9, 5)), columns=list("abcde"))
    return gc.recipes.log_degree(frame, k=2)


def test_labels_lists_and_bounds_that_do_not_bind(labelled):
    loose, tight = gc.DegreeBounds(upper=0.2), gc.DegreeBounds(upper=[0.1, 9, 9, 9, 9])
    two = gc.Custom(lambda g: [g.weights <= 100, cp.sum(g.degrees) <= 100])
    multipliers = labelled.subject_to(loose, tight, two).solve().multipliers
    assert list(multipliers) == [loose, tight, two]
    assert multipliers[loose]["a"] == 0 < multipliers[tight]["a"]
    assert (multipliers[loose][1:] > 0).all()
    assert not multipliers[tight][1:].any()
    assert multipliers[two][0].empty
    assert multipliers[two][1] == 0


def test_each_graph_and_the_coupling_have_their_own(labelled):
    cap = gc.DegreeBounds(upper=0.2)
    more = gc.Custom(lambda gs: cp.sum(gs[0].weights) >= 2 * cp.sum(gs[1].weights))
    result = gc.JointProblem([labelled.subject_to(cap), labelled], more).solve()
    assert result.multipliers[more] > 0
    assert (result.graphs[0].multipliers[cap] > 0).all()
    assert not result.graphs[1].multipliers


def test_an_atom_that_is_not_in_the_problem_is_named(labelled):
    result = labelled.subject_to(gc.DegreeBounds(upper=0.2)).solve()
    with pytest.raises(KeyError, match="Pass the atom itself"):
        result.multipliers[gc.DegreeBounds(upper=0.2)]
    assert not result.threshold(0.01).multipliers


def test_a_result_with_code_pickles_without_its_problem(labelled):
    budget = gc.Custom(lambda g: g.degrees[0] + g.adjacency[1, 2] <= 0.1)
    result = labelled.subject_to(budget).solve()
    copied = pickle.loads(pickle.dumps(result))
    assert_allclose(plain.dense(copied), plain.dense(result))
    with pytest.raises(gc.UnsupportedError, match="pickled"):
        copied.multipliers[budget]
