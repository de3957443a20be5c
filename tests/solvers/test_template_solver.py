"""The template splitting against the matrix formulas in plain CVXPY."""

import re

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc

N = 7
SETS = {
    "adjacency": gc.AdjacencySet(),
    "combinatorial": gc.LaplacianSet(),
    "normalized": gc.LaplacianSet("normalized"),
}


def shift_of(W, kind, diag=np.diag):
    if kind == "adjacency":
        return W
    return np.eye(N) - W if kind == "normalized" else diag(W @ np.ones(N)) - W


class Case:
    """A random problem that ``witness`` meets, both as atoms and typed by hand."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.kind = kind = list(SETS)[seed % 3]
        drawn = {"weights": (0.5, 1.5), "connected": True, "random_state": rng}
        witness = gc.simulate.erdos_renyi(N, 0.5, **drawn).toarray()
        if kind == "normalized":
            witness /= np.sqrt(np.outer(witness.sum(0), witness.sum(0)))
        self.witness, self.W = witness, cp.Variable((N, N), symmetric=True)
        self.S = shift_of(self.W, kind, cp.diag)
        noise = 0.05 * rng.standard_normal((N, N))
        self.spectrum, self.V = np.linalg.eigh(shift_of(witness, kind) + noise + noise.T)
        self.limits = [(SETS[kind], [self.W >= 0, cp.diag(self.W) == 0])]
        self.limits[0][1].extend([self.S >> 0, self.W <= 1] if kind == "normalized" else [])
        self.costs = []
        self._add_templates()
        self._add_others()
        self.problem = gc.Problem(sum(a for a, _ in self.costs), [a for a, _ in self.limits])
        self.objective = sum(cost for _, cost in self.costs)
        self.constraints = [c for _, some in self.limits for c in some]

    def _add_templates(self):
        rng, S, k = self.rng, self.S, self.rng.choice([N, N, N - 2])
        V, C = self.V[:, :k], (self.V * np.exp(-self.spectrum / 3)) @ self.V.T
        weights = rng.uniform(0.1, 1, (k, k)) if rng.random() < 0.4 else None
        null = 0 if self.kind != "adjacency" and rng.random() < 0.5 else None
        values = cp.Variable(k)
        inside = cp.multiply(1 if weights is None else weights, V.T @ S @ V - cp.diag(values))
        residual = cp.vstack([inside, self.V[:, k:].T @ S @ V]) if k < N else inside
        self.limits[0][1].extend([] if null is None else [values[null] == 0])
        distance = gc.TemplateDistance(V, weights, null)
        match rng.integers(4):
            case 0:
                self.costs.append((3 * distance, 3 * cp.sum_squares(residual)))
            case 1:
                radius = gc.Commutator(C).value(self.witness, SETS[self.kind]) ** 0.5
                bound = cp.norm(C @ S - S @ C, "fro") <= radius
                self.limits.append((gc.CommutatorBound(C, radius), [bound]))
            case _:
                radius = np.linalg.norm(
                    shift_of(self.witness, self.kind) @ V - V * self.spectrum[:k]
                )
                radius += abs(self.spectrum[0]) * (null is not None)
                atom = gc.SpectralTemplate(V, radius, weights, null=null)
                self.limits.append((atom, [cp.norm(residual, "fro") <= radius]))

    def _add_others(self):
        rng, W, witness, V = self.rng, self.W, self.witness, self.V
        d, total, prices = cp.sum(W, 1), witness.sum(), rng.uniform(0.5, 1.5, (N, N))
        L, quotients = cp.diag(d) - W, cp.diag(V.T @ self.S @ V)
        allowed = (witness > 0) | (np.add.outer(range(N), range(N)) % 2 == 0)
        self.costs.append((gc.L1Sparsity(prices), cp.sum(cp.multiply(prices, W))))
        scales = [
            (gc.DegreeBounds(lower=witness.sum(0).min()), [d >= witness.sum(0).min()]),
            (gc.TotalWeight(total), [cp.sum(W) == total]),
        ]
        self.limits.append(scales[rng.integers(2)])
        pairs = np.triu_indices(N, 1)
        costs = [
            (gc.LogDegree(), -cp.sum(cp.log(d))),
            (gc.SquaredFrobenius("laplacian"), cp.sum_squares(L)),
            (gc.PriorGraph(witness), cp.sum_squares(W - witness)),
            (gc.Entropy(), -2 * cp.sum(cp.entr(W[pairs]) + W[pairs])),
            (0.3 * gc.TemplateMixing(V[:, 1:]), -0.3 * cp.min(quotients[1:])),
        ]
        limits = [
            (gc.EdgeBounds(upper=witness.max()), [witness.max() >= W]),
            (gc.DegreeBounds(upper=witness.sum(0) + 0.1), [d <= witness.sum(0) + 0.1]),
            (gc.AllowedEdges(allowed), [cp.multiply(~allowed, W) == 0]),
            (gc.EigenvalueOrder(V, 0.01, 3), [quotients[3:] >= quotients[:-3] + 0.01]),
        ]
        self.costs += [cost for cost in costs if rng.random() < 0.2]
        self.limits += [limit for limit in limits if rng.random() < 0.3]


@pytest.mark.parametrize("seed", range(36))
def test_the_splitting_agrees_with_the_formula(seed):
    case = Case(seed)
    result = case.problem.solve("templates")
    best = cp.Problem(cp.Minimize(case.objective), case.constraints).solve("CLARABEL")
    assert result.gap <= 1e-6
    assert result.objective == pytest.approx(best, rel=2e-5, abs=2e-5)


@pytest.mark.parametrize("seed", range(100, 112))
def test_the_conic_route_agrees_with_the_splitting(seed):
    problem = Case(seed).problem
    assert problem.solve("cvxpy").objective == pytest.approx(problem.solve().objective, abs=1e-4)


@pytest.mark.parametrize(
    ("coupling", "by_hand"),
    [
        (gc.FusedCoupling(), lambda A, B: cp.sum(cp.abs(A - B))),
        (gc.SquaredCoupling(), lambda A, B: cp.sum_squares(A - B)),
        (
            gc.GroupCoupling(),
            lambda A, B: cp.sum(cp.norm(cp.vstack([A.flatten("C"), B.flatten("C")]), 2, 0)),
        ),
    ],
)
def test_couplings_agree_with_the_formula(coupling, by_hand):
    first, second = Case(6), Case(7)
    result = gc.JointProblem([first.problem, second.problem], 0.4 * coupling).solve("templates")
    objective = first.objective + second.objective + 0.4 * by_hand(first.W, second.W)
    plain = cp.Problem(cp.Minimize(objective), first.constraints + second.constraints)
    assert result.objective == pytest.approx(plain.solve("CLARABEL"), rel=2e-5)


def noisy_templates(n, noise):
    graph = gc.simulate.erdos_renyi(n, 6 / n, connected=True, random_state=0).toarray()
    error = noise * np.random.default_rng(0).standard_normal((n, n))
    return np.linalg.eigh(graph + error + error.T)[1]


def sparsest(V, tolerance, least=1.0, price=1.0, weights=None):
    constraints = [gc.SpectralTemplate(V, tolerance, weights), gc.DegreeBounds(lower=least)]
    return gc.Problem(price * gc.L1Sparsity(), constraints)


@pytest.mark.parametrize("weights", [None, 0.999])
@pytest.mark.parametrize(("unit", "price"), [(1e-8, 1.0), (1e8, 1e-6), (1.0, 1e8)])
def test_units_only_rescale_the_graph(unit, price, weights):
    V = noisy_templates(15, 0.02)
    usual = sparsest(V, 0.2, weights=weights).solve("templates").adjacency.toarray()
    scaled = sparsest(V, 0.2 * unit, unit, price, weights).solve("templates").adjacency.toarray()
    assert_allclose(scaled / unit, usual, atol=1e-3)


def test_zeros_are_exact_and_those_of_an_interior_point_solve():
    prices = gc.L1Sparsity(np.random.default_rng(0).random((15, 15)))
    problem = sparsest(noisy_templates(15, 0.02), 0.4) + prices
    ours, conic = (problem.solve(s, tol=1e-8).adjacency.toarray() for s in ("templates", "cvxpy"))
    assert np.array_equal(ours > 0, conic > 0)
    assert np.count_nonzero(ours == 0) > 30


@pytest.mark.parametrize("weights", [None, 0.999])
@pytest.mark.parametrize("tolerance", [0.0, 0.01])
def test_too_tight_a_tolerance_is_told_one_that_works(tolerance, weights):
    V = noisy_templates(15, 0.02)
    least = gc.Problem(gc.TemplateDistance(V), gc.DegreeBounds(lower=1)).solve("cvxpy")
    with pytest.raises(gc.InfeasibleError, match="smallest feasible tolerance") as error:
        sparsest(V, tolerance, weights=weights).solve()
    advice = float(re.search(r"Use tolerance=(\S+) or", str(error.value))[1])
    assert 1 < advice / least.objective**0.5 < 1.1
    assert sparsest(V, advice, weights=weights).solve().converged


def test_a_small_tolerance_on_a_large_graph_takes_hundreds_of_steps():
    result = sparsest(noisy_templates(120, 1e-4), 0.02).solve()
    assert result.solver == "templates"
    assert result.history[-1]["iteration"] < 1000


def test_limits_return_an_unconverged_graph():
    with pytest.warns(gc.ConvergenceWarning):
        result = sparsest(noisy_templates(15, 0.02), 0.2).solve(max_iter=3)
    assert not result.converged
    assert result.history[-1]["iteration"] == 3


def test_refusals_name_the_atom():
    V = noisy_templates(8, 0.02)
    problem = gc.Problem(gc.L1Sparsity(), gc.SpectralTemplate(V, 0.1, norm="max"))
    assert "templates declines: it has no step for SpectralTemplate" in problem.explain()
    with pytest.raises(gc.UnsupportedError, match="needs a template"):
        gc.Problem(gc.L1Sparsity(), nodes=3).solve("templates")
