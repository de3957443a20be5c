"""Each atom beside its matrix formula in plain CVXPY, sharing no code with the package."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import graphcvx as gc


def squared_distances(X):
    return ((X[:, :, None] - X[:, None, :]) ** 2).sum(axis=0)


def symmetric(rng, n, low, high):
    upper = np.triu(rng.uniform(low, high, (n, n)), 1)
    return upper + upper.T


def solved(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    try:
        problem.solve(solver=cp.CLARABEL)
    except cp.SolverError:
        problem.solve(solver=cp.SCS, eps=1e-9)
    assert problem.status in ("optimal", "optimal_inaccurate")
    return problem.solution.opt_val


class Graph:
    """A symmetric matrix variable, constrained to one of the sets."""

    def __init__(self, n, kind="adjacency"):
        self.n, self.kind = n, kind
        self.W = W = cp.Variable((n, n), symmetric=True)
        self.d = cp.sum(W, axis=1)
        self.L = cp.diag(self.d) - W
        self.off = ~np.eye(n, dtype=bool)
        self.constraints = [cp.diag(W) == 0] + ([] if kind == "precision" else [W[self.off] >= 0])
        if kind in ("adjacency", "combinatorial"):
            self.S = W if kind == "adjacency" else self.L
        elif kind == "normalized":
            self.S = np.eye(n) - W
            self.constraints += [W <= 1, self.S >> 0]
        elif kind == "diagonally_dominant":
            self.S = self.L + cp.diag(cp.Variable(n, nonneg=True))
        else:
            self.S = cp.diag(cp.Variable(n)) - W
            self.constraints += [self.S >> 0]

    @property
    def atom(self):
        named = {"adjacency": gc.AdjacencySet, "precision": gc.PrecisionSet}
        return named[self.kind]() if self.kind in named else gc.LaplacianSet(self.kind)

    def likelihood(self, C):
        J = np.full((self.n, self.n), 1 / self.n) * (self.kind == "combinatorial")
        return cp.trace(C @ self.S) - cp.log_det(self.S + J)

    def connectivity(self):
        return cp.lambda_sum_smallest(self.L, 2)

    def template_residual(self, V, weights=None):
        spectrum = cp.diag(cp.Variable(V.shape[1]))
        if weights is None:
            return self.S @ V - V @ spectrum
        outside = (np.eye(self.n) - V @ V.T) @ self.S @ V
        return V @ cp.multiply(weights, V.T @ self.S @ V - spectrum) + outside


@dataclass
class Case:
    """One problem, written both ways."""

    problem: gc.Problem
    graph: Graph
    objective: object
    constraints: list

    def reference(self):
        value = solved(self.objective, self.graph.constraints + self.constraints)
        return value, self.graph.W.value


def separable_atoms(rng, g):
    """Return terms on edges and degrees, and constraints that one random graph meets."""
    n = g.n
    X = rng.standard_normal((5, n)) * rng.choice([0.2, 0.5, 1.0])
    costs, prior = symmetric(rng, n, 0, 1), symmetric(rng, n, 0, 1) * (rng.random((n, n)) < 0.3)
    weights = g.W[g.off]
    convex = [
        (gc.SquaredFrobenius(), cp.sum_squares(g.W)),
        (gc.SquaredFrobenius(of="laplacian"), cp.sum_squares(g.L)),
        (gc.PriorGraph(prior), cp.sum_squares(g.W - prior)),
        (gc.Entropy(), cp.sum(-cp.entr(weights) - weights)),
    ]
    others = [
        (gc.Smoothness(X), cp.trace(X @ g.L @ X.T)),
        (gc.LogDegree(), -cp.sum(cp.log(g.d))),
        (gc.L1Sparsity(), cp.sum(cp.abs(g.W))),
        (gc.L1Sparsity(costs), cp.sum(cp.multiply(costs, cp.abs(g.W)))),
    ]
    ring = np.roll(np.eye(n, dtype=bool), 1, axis=1)
    mask = (symmetric(rng, n, 0, 1) > 0.4) | ring | ring.T
    witness = symmetric(rng, n, 0.05, 0.3) * mask
    d = witness.sum(axis=1)
    constraints = [
        (gc.DegreeBounds(upper=d.max()), [g.d <= d.max()]),
        (gc.DegreeBounds(lower=0.8 * d, upper=1.1 * d), [g.d >= 0.8 * d, g.d <= 1.1 * d]),
        (gc.DegreeBounds(lower=d.min()), [g.d >= d.min()]),
        (gc.EdgeBounds(upper=0.3), [g.W <= 0.3]),
        (gc.EdgeBounds(0.1 * witness, witness + 0.1), [0.1 * witness <= g.W, witness + 0.1 >= g.W]),
        (gc.TotalWeight(d.sum()), [cp.sum(g.W) == d.sum()]),
        (gc.AllowedEdges(mask), [g.W[~mask] == 0]),
        (gc.ForbiddenEdges(~mask), [g.W[~mask] == 0]),
    ]
    return convex, others, constraints, witness


def assembled(rng, g, objectives, constraints):
    factors = rng.uniform(0.2, 2, len(objectives))
    ours = sum(c * atom for c, (atom, _) in zip(factors, objectives, strict=True))
    theirs = sum(c * formula for c, (_, formula) in zip(factors, objectives, strict=True))
    problem = gc.Problem(ours, [g.atom, *(atom for atom, _ in constraints)], nodes=g.n)
    return Case(problem, g, theirs, [c for _, formulas in constraints for c in formulas])


def some(rng, items, chance):
    return [item for item in items if rng.random() < chance]


def random_separable_case(seed, n=None, strictly_convex=True):
    rng = np.random.default_rng(seed)
    g = Graph(n or int(rng.integers(4, 12)), rng.choice(["adjacency", "combinatorial"]))
    convex, others, constraints, _ = separable_atoms(rng, g)
    first = [convex[rng.integers(4)], *some(rng, convex, 0.15)] if strictly_convex else others[:1]
    return assembled(rng, g, first + some(rng, others, 0.55), some(rng, constraints, 0.3))


def random_matrix_case(seed):
    """Mix atoms on the whole matrix, in any set, with separable ones."""
    rng = np.random.default_rng(seed)
    kinds = ["adjacency", "combinatorial", "normalized", "generalized", "diagonally_dominant"]
    kind = [*kinds, "precision"][seed % 6]
    g = Graph(int(rng.integers(4, 8)), kind)
    convex, others, constraints, witness = separable_atoms(rng, g)
    X = rng.standard_normal((20, g.n)) @ (np.eye(g.n) + 0.3 * rng.random((g.n, g.n)))
    C = np.cov(X.T, bias=True)
    laplacian = np.diag(witness.sum(axis=1)) - witness
    V = np.linalg.eigh(witness if kind in ("adjacency", "normalized") else laplacian)[1]
    V = V[:, : rng.choice([g.n, g.n - 2])]
    weights = rng.uniform(0.5, 1, (V.shape[1],) * 2) if rng.random() < 0.4 else None
    norm, radius = rng.choice(["fro", "max", "spectral"]), rng.choice([0.0, 0.1, 0.1])
    residual = g.template_residual(V, weights)
    length = {"fro": cp.norm(residual, "fro"), "max": cp.max(cp.abs(residual))}
    within = length.get(norm, cp.sigma_max(residual)) <= radius if radius else residual == 0
    objectives = [
        (gc.Reconstruction(X[:3]), cp.sum_squares(X[:3] @ g.L)),
        (gc.Commutator(C), cp.sum_squares(C @ g.S - g.S @ C)),
        (gc.TemplateDistance(V, weights), cp.sum_squares(g.template_residual(V, weights))),
    ]
    limits = [(gc.SpectralTemplate(V, radius, weights, norm), [within])]
    if kind != "precision":
        level = 0.8 * np.linalg.eigvalsh(laplacian)[1]
        objectives.append((gc.FastMixing(), -g.connectivity()))
        limits.append((gc.AlgebraicConnectivity(level), [g.connectivity() >= level]))
    chosen = [convex[rng.integers(3)], *some(rng, objectives, 0.4), *some(rng, others, 0.3)]
    if kind != "adjacency" and rng.random() < 0.7:
        chosen.append((gc.GaussianLikelihood(X), g.likelihood(C)))
    if kind == "normalized":  # the witness has degrees above 1, which this set may not allow
        constraints, limits = constraints[-2:] + constraints[3:4], limits[:1]
    return assembled(rng, g, chosen, some(rng, limits, 0.4) + some(rng, constraints, 0.2))


def dense(result):
    return result.adjacency.toarray()


def assert_same_graph(first, second, atol=1e-5):
    first, second = dense(first), dense(second)
    np.testing.assert_array_equal(first != 0, second != 0)
    np.testing.assert_allclose(first, second, atol=atol * np.abs(second).max())


def manifold(rng, n, m, dimension=4):
    """Return points near a curved sheet in m dimensions."""
    waves = rng.random((n, dimension)) @ rng.standard_normal((dimension, m)) + rng.uniform(0, 6, m)
    return np.sin(waves) + 0.01 * rng.standard_normal((n, m))
