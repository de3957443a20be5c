"""What a user's own atoms may do, and the mistakes in them that are caught."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.extend import Constraint, Function, Objective, Separable, Term

N = 9
X = np.random.default_rng(0).standard_normal((20, N))
ROWS, COLS = np.triu_indices(N, 1)
DISTANCES = np.square(X[:, ROWS] - X[:, COLS]).sum(axis=0)
BASE = gc.Problem(0.05 * gc.Smoothness(X) + gc.LogDegree() + 0.5 * gc.SquaredFrobenius())


class Own(Objective, Constraint):
    def __init__(self, function, view="edges", weight=1.0):
        self._term = function, view, weight

    def terms(self, graph):
        function, view, weight = self._term
        return [Term(function, getattr(graph, view), weight)]


class Written(Function):
    def __init__(self, value, to_cvxpy, prox):
        self._forms = value, to_cvxpy, prox

    def value(self, x):
        return self._forms[0](x)

    def to_cvxpy(self, x):
        return self._forms[1](x)

    def prox(self, v, step):
        return self._forms[2](v, step)


class Capped(Written):
    def __init__(self, prox):
        super().__init__(lambda x: 0.0, lambda x: x <= 0.15, prox)

    def violation(self, x, typical):
        return max(x.max() / 0.15 - 1, 0.0)


def squares(prox, form=cp.sum_squares):
    return Written(lambda x: np.sum(x**2), form, prox)


def plain(more, allowed=slice(None)):
    """Solve BASE in plain CVXPY, with more costs and constraints on the allowed weights."""
    rows, cols = ROWS[allowed], COLS[allowed]
    w = cp.Variable(rows.size, nonneg=True)
    degrees = (np.eye(N)[rows] + np.eye(N)[cols]).T @ w
    cost, constraints = more(w, degrees)
    cost += 0.05 * DISTANCES[allowed] @ w - cp.sum(cp.log(degrees)) + cp.sum_squares(w)
    least = cp.Problem(cp.Minimize(cost), constraints).solve(cp.CLARABEL)
    W = np.zeros((N, N))
    W[rows, cols] = w.value
    return least, W + W.T


def assert_optimal(result, reference):
    assert result.objective == pytest.approx(reference[0], rel=1e-5, abs=1e-5)
    assert_allclose(result.adjacency.toarray(), reference[1], atol=2e-3)


@pytest.mark.parametrize("view", ["edges", "degrees", "laplacian"])
@pytest.mark.parametrize(
    "prox",
    [
        lambda v, step: v,
        lambda v, step: 0 * v,
        lambda v, step: v / (1 + step),
        lambda v, step: v / (1 + 2.1 * step),
        lambda v, step: v / 3,
        lambda v, step: np.minimum(v / (1 + 2 * step), 0.1),
        lambda v, step: np.nan * v,
    ],
)
def test_a_prox_that_does_not_match_its_value_is_named(prox, view):
    with pytest.raises(gc.InputError, match=r"prox of Written, in Own\(\)"):
        (BASE + Own(squares(prox), view)).solve(max_iter=300)


@pytest.mark.parametrize("cap", [0.1, 0.2])
def test_a_projection_on_another_set_is_named(cap):
    with pytest.raises(gc.InputError, match="prox of Capped"):
        BASE.subject_to(Own(Capped(lambda v, step: np.minimum(v, cap)))).solve(max_iter=300)


def test_a_cvxpy_form_that_does_not_match_its_value_is_named():
    twice = squares(lambda v, step: v / (1 + 2 * step), lambda x: 2 * cp.sum_squares(x))
    with pytest.raises(gc.InputError, match="CVXPY form of Written"):
        (BASE + Own(twice)).solve("cvxpy")


RIGHT = {
    "squares": squares(lambda v, step: v / (1 + 2 * step)),
    "cubes, for positive weights only": Written(
        lambda x: np.sum(x**3),
        lambda x: cp.sum(x**3),
        lambda v, step: 2 * np.maximum(v, 0) / (1 + np.sqrt(1 + 12 * step * np.maximum(v, 0))),
    ),
    "norm": Written(
        np.linalg.norm, cp.norm, lambda v, step: v * (1 - step / max(np.linalg.norm(v), step))
    ),
    "logarithms": Written(
        lambda x: -np.log(x).sum(),
        lambda x: -cp.sum(cp.log(x)),
        lambda v, step: (v + np.sqrt(v**2 + 4 * step)) / 2,
    ),
    "cap": Capped(lambda v, step: np.minimum(v, 0.15)),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_prox_gives_the_optimum(name):
    form = RIGHT[name].to_cvxpy
    reference = plain(lambda w, d: (0, [form(w)]) if name == "cap" else (form(w), []))
    assert_optimal((BASE + Own(RIGHT[name])).solve("primal_dual"), reference)


@pytest.mark.parametrize(
    "atom",
    [
        Own(Separable(log=-0.01)),
        Own(Separable(quadratic=-2)),
        Own(Separable(entropy=-1.0), "degrees"),
        Own(Separable(absolute=np.linspace(-1, 1, ROWS.size))),
        Own(Separable(quadratic=1), weight=-2),
    ],
)
def test_a_separable_that_is_not_convex_is_refused(atom):
    for call in ("solve", "explain", "to_cvxpy"):
        with pytest.raises(gc.UnsupportedError, match=r"Own\(\) is not convex"):
            getattr(BASE + atom, call)()


@pytest.mark.parametrize("allowed", [slice(None), np.arange(ROWS.size) % 4 > 0])
@pytest.mark.parametrize("solver", ["auto", "primal_dual", "cvxpy"])
@pytest.mark.parametrize(
    "name", ["linear", "quadratic", "absolute", "log", "entropy", "lower", "upper"]
)
def test_a_separable_takes_one_coefficient_per_edge(name, solver, allowed):
    c = np.random.default_rng(1).uniform(0.05, 0.3, ROWS[allowed].size)
    caps = np.where(c > 0.2, np.inf, c)
    settings, more = {
        "linear": ({name: list(c - 0.2)}, lambda w, d: ((c - 0.2) @ w, [])),
        "quadratic": ({name: c}, lambda w, d: (c @ w**2, [])),
        "absolute": ({name: c, "centre": c}, lambda w, d: (c @ (cp.abs(w - c) - c), [])),
        "log": ({name: c}, lambda w, d: (-c @ cp.log(w), [])),
        "entropy": ({name: c}, lambda w, d: (-c @ cp.entr(w), [])),
        "lower": ({name: c / 3}, lambda w, d: (0, [w >= c / 3])),
        "upper": ({name: caps}, lambda w, d: (0, [w <= np.minimum(caps, 100)])),
    }[name]
    mask = gc.AllowedEdges(list(zip(ROWS[allowed].tolist(), COLS[allowed].tolist(), strict=True)))
    result = (BASE + Own(Separable(**settings))).subject_to(mask).solve(solver)
    assert_optimal(result, plain(more, allowed))


@pytest.mark.parametrize("linear", [np.ones(N), np.full(ROWS.size, np.nan)])
def test_unusable_coefficients_are_named(linear):
    with pytest.raises(gc.InputError, match=r"Own\(\), Separable's linear"):
        (BASE + Own(Separable(linear=linear))).solve()


CAPS = np.r_[0.5, np.full(N - 1, np.inf)]


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize(
    "bound",
    [
        lambda g: g.degrees <= CAPS,
        lambda g: 2 * (CAPS - g.degrees) >= 0,
        lambda g: [g.degrees[0] <= 0.5, g.weights >= -np.inf, cp.norm(g.degrees) <= np.inf],
    ],
)
def test_an_infinite_bound_in_custom_is_no_bound(bound, solver):
    result = BASE.subject_to(gc.Custom(bound)).solve(solver)
    assert_optimal(result, plain(lambda w, d: (0, [d[0] <= 0.5])))


def test_other_infinities_in_custom_are_refused():
    with pytest.raises(gc.InfeasibleError, match="infinite bound"):
        BASE.subject_to(gc.Custom(lambda g: g.degrees >= CAPS)).solve()
    with pytest.raises(gc.InputError, match="infinity"):
        BASE.subject_to(gc.Custom(lambda g: CAPS @ g.degrees <= 1)).solve()


class Huber(Function):
    def value(self, x):
        return np.where(np.abs(x) <= 0.1, x**2, 0.2 * np.abs(x) - 0.01).sum()


class HuberByGradient(Huber):
    def gradient(self, x):
        return 2 * np.clip(x, -0.1, 0.1)


class HuberByProx(Huber):
    def prox(self, v, step):
        return v - 2 * step * np.clip(v / (1 + 2 * step), -0.1, 0.1)


@pytest.mark.parametrize("function", [HuberByGradient(), HuberByProx()])
@pytest.mark.parametrize(
    ("view", "formula"),
    [
        ("edges", lambda w, d: cp.sum(cp.huber(w, 0.1))),
        ("adjacency", lambda w, d: 2 * cp.sum(cp.huber(w, 0.1))),
        ("degrees", lambda w, d: cp.sum(cp.huber(d, 0.1))),
        ("laplacian", lambda w, d: 2 * cp.sum(cp.huber(w, 0.1)) + cp.sum(cp.huber(d, 0.1))),
    ],
)
def test_a_value_and_a_gradient_or_a_prox_are_enough(function, view, formula):
    result = (BASE + Own(function, view, 3.0)).solve()
    assert result.solver == "dual_ascent"
    assert_optimal(result, plain(lambda w, d: (3 * formula(w, d), [])))


def test_a_smooth_function_need_not_act_on_each_entry():
    class SoftMaximum(Function):
        def value(self, x):
            return np.log(np.exp(5 * x).sum())

        def gradient(self, x):
            return 5 * np.exp(5 * x) / np.exp(5 * x).sum()

    result = (BASE + Own(SoftMaximum(), "degrees")).solve()
    assert_optimal(result, plain(lambda w, d: (cp.log_sum_exp(5 * d), [])))


@pytest.mark.parametrize("wrong", [lambda x: np.clip(x, -0.1, 0.1), lambda x: 2 * x, np.sum])
def test_a_gradient_that_does_not_match_its_value_is_named(wrong):
    class Mistaken(Huber):
        def gradient(self, x):
            return wrong(x)

    with pytest.raises(gc.InputError, match="gradient of Mistaken"):
        (BASE + Own(Mistaken())).solve()


def test_a_value_alone_is_refused_with_what_to_add():
    with pytest.raises(gc.InputError, match="gradient, a prox or to_cvxpy"):
        (BASE + Own(Huber())).solve()


def test_the_conic_route_names_a_function_without_a_cvxpy_form():
    with pytest.raises(gc.UnsupportedError, match="no to_cvxpy"):
        (BASE + Own(HuberByGradient())).solve("cvxpy")
