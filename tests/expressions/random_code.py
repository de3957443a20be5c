"""Random CVXPY code, as a function of g, and problems in plain CVXPY to add it to.

The code draws its choices from a seed each time that it runs, so graphcvx and the plain model get
the same expression on their own variables.
"""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from scipy import sparse

import graphcvx as gc

from .. import plain


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]()


def matrix(g, rng):
    """An affine square matrix."""
    n, M = len(g.nodes), pick(rng, lambda: g.adjacency, lambda: g.laplacian, lambda: g.shift)
    A, mask = rng.uniform(0, 0.3, (n, n)), rng.random((n, n)) < 0.3
    return pick(
        rng,
        *[lambda: M] * 4,
        lambda: M.T,
        lambda: 2 * M - 0.1,
        lambda: M - A,
        lambda: M - (A + A.T),
        lambda: M - sparse.csr_array(A * mask),
        lambda: cp.multiply(mask, M),
        lambda: cp.multiply(sparse.csr_array(A * mask), M),
        lambda: cp.multiply(A[0], M),
        lambda: M / (1 + A),
        lambda: M - cp.diag(cp.diag(M)),
        lambda: M + M.T - g.adjacency / 2,
        lambda: A @ M,
        lambda: M @ A - np.eye(n),
        lambda: np.diag(A[0]) @ M,
        lambda: A @ M @ A.T / n,
    )


def vector(g, rng):
    """An affine vector."""
    n, M = len(g.nodes), matrix(g, rng)
    v, some, size = rng.uniform(0.2, 1, n), np.arange(n) % 3 == 0, g.weights.size
    return pick(
        rng,
        *[lambda: g.degrees, lambda: g.weights] * 3,
        lambda: g.degrees - v,
        lambda: cp.multiply(v, g.degrees)[some],
        lambda: g.degrees[1:] - g.degrees[:-1],
        lambda: g.degrees - cp.mean(g.degrees),
        lambda: cp.cumsum(g.degrees) / n,
        lambda: 0.3 - g.weights,
        lambda: g.weights - rng.uniform(0, 0.3, size),
        lambda: g.weights[::2],
        lambda: cp.sum(M, axis=int(rng.integers(2))),
        lambda: M @ np.ones(n),
        lambda: v @ M,
        lambda: cp.diag(M),
        lambda: M[1],
        lambda: M[:, -1],
        lambda: M[[0, 1, 2, 1], [1, 0, 3, 1]],
        lambda: M[~np.eye(n, dtype=bool)],
        lambda: cp.vec(M, order="F"),
        lambda: cp.vec(cp.upper_tri(M), order="C"),
        lambda: cp.hstack([scalar(g, rng), scalar(g, rng), g.degrees[:2]]),
    )


def block(g, rng):
    """An affine matrix that need not be square."""
    M, some = matrix(g, rng), np.arange(len(g.nodes)) % 3 == 0
    return pick(
        rng,
        lambda: M[some][:, ~some],
        lambda: M[np.ix_(~some, ~some)],
        lambda: M[1:, :-1],
        lambda: M[[2, 0, 2]],
        lambda: M[::-1, [1, 3]],
        lambda: cp.vstack([M[0], g.degrees]),
    )


def scalar(g, rng):
    """A linear functional."""
    n, M = len(g.nodes), matrix(g, rng)
    A, (u, v) = rng.uniform(0, 1, (n, n)), rng.uniform(0, 1, (2, n))
    return pick(
        rng,
        lambda: cp.sum(block(g, rng)),
        lambda: cp.sum(M),
        lambda: cp.trace(M),
        lambda: cp.trace(A @ M) / n,
        lambda: cp.trace(A[:3] @ M @ A[:3].T),
        lambda: cp.vdot(A, M),
        lambda: cp.sum(cp.multiply(A, M)),
        lambda: u @ M @ v,
        lambda: cp.quad_form(u, g.laplacian),
        lambda: u @ cp.sum(M, axis=0),
        lambda: M[0, 1] + M[2, 2],
        lambda: u @ g.degrees,
        lambda: cp.sum(g.weights),
        lambda: cp.mean(vector(g, rng)),
    )


def array(g, rng):
    return pick(rng, *(lambda f=f: f(g, rng) for f in (matrix, vector, vector, block, scalar)))


def entrywise(x, rng):
    """A convex function of each entry, finite everywhere."""
    return pick(
        rng,
        lambda: cp.abs(x),
        lambda: cp.square(x),
        lambda: cp.huber(x, 0.1),
        lambda: cp.pos(x - 0.2),
        lambda: cp.neg(x - 0.2),
        lambda: cp.maximum(x, 0.1),
        lambda: cp.maximum(x, 0.3 - 2 * x),
        lambda: -cp.minimum(x, 0.2),
        lambda: cp.exp(x / 5),
        lambda: cp.logistic(x),
        lambda: cp.power(x / 2, 4),
        lambda: cp.power(cp.abs(x), 1.5),
        lambda: cp.square(cp.pos(x - 0.1)),
        lambda: cp.huber(2 * cp.neg(x - 0.3), 0.2),
        lambda: cp.scalene(x, 1, 2),
    )


def one_sided(g, rng):
    """A convex function with a domain."""
    x = pick(rng, lambda: g.degrees + 1, lambda: 2 * g.weights + 2, lambda: 3 - g.adjacency)
    return pick(
        rng,
        lambda: -cp.log(x),
        lambda: -cp.log1p(x),
        lambda: -cp.sqrt(x),
        lambda: cp.inv_pos(x),
        lambda: -cp.entr(x),
        lambda: cp.power(x / 2, 3),
        lambda: cp.kl_div(x, 1.2),
        lambda: cp.rel_entr(0.7, x),
    )


def convex(g, rng):
    """A convex scalar."""
    x, n = array(g, rng), len(g.nodes)
    A = rng.standard_normal((n, n)) / n
    symmetric = pick(rng, lambda: g.laplacian, lambda: 2 * g.adjacency + A + A.T, lambda: g.shift)
    flat = vector(g, rng)
    return pick(
        rng,
        *[lambda: cp.sum(entrywise(x, rng))] * 5,
        lambda: cp.sum(cp.multiply(rng.uniform(0, 1, x.shape), entrywise(x, rng))),
        lambda: cp.sum(entrywise(matrix(g, rng), rng)[1:, 0]),
        lambda: cp.sum(one_sided(g, rng)),
        lambda: cp.sum_squares(x),
        lambda: cp.norm1(x),
        lambda: cp.norm(flat),
        lambda: cp.norm(flat) ** 2,
        lambda: cp.norm(matrix(g, rng), "fro"),
        lambda: cp.norm(cp.pos(flat - 0.1)),
        lambda: cp.pnorm(flat, 3),
        lambda: cp.norm_inf(flat),
        lambda: cp.max(x),
        lambda: cp.max(cp.abs(x)),
        lambda: -cp.min(x),
        lambda: cp.sum_largest(flat, 3),
        lambda: cp.sum_largest(matrix(g, rng), 5),
        lambda: cp.log_sum_exp(flat),
        lambda: cp.quad_form(g.degrees, A @ A.T),
        lambda: cp.sum(cp.norm(block(g, rng), 2, axis=int(rng.integers(2)))),
        lambda: cp.mixed_norm(matrix(g, rng), 2, 1),
        lambda: cp.lambda_max(symmetric),
        lambda: -cp.lambda_min(symmetric),
        lambda: cp.lambda_sum_largest(symmetric, 2),
        lambda: cp.norm(block(g, rng), pick(rng, lambda: 2, lambda: "nuc")),
        lambda: -cp.log_det(g.laplacian + 3 * np.eye(n)),
        lambda: cp.tr_inv(g.laplacian + 3 * np.eye(n)),
        lambda: cp.matrix_frac(A[:, :2] * n, g.laplacian + 3 * np.eye(n)),
    )


def objective(seed):
    def code(g):
        rng = np.random.default_rng(seed)
        cost = rng.uniform(0.1, 1) * convex(g, rng)
        return pick(
            rng,
            lambda: cost,
            lambda: cost + convex(g, rng) / 3,
            lambda: 1 + cost + scalar(g, rng) / 10,
        )

    return code


def constraint(seed, at):
    """Return code whose bound ``at``, a g of constants, meets with a little room."""

    def bounded(g):
        rng = np.random.default_rng(seed)
        x = pick(
            rng,
            lambda: array(g, rng),
            lambda: scalar(g, rng),
            lambda: convex(g, rng),
            lambda: cp.abs(vector(g, rng)),
            lambda: cp.square(g.degrees),
        )
        return x, rng.integers(3)

    inside = bounded(at)[0].value
    inside = inside.toarray() if sparse.issparse(inside) else np.asarray(inside)

    def code(g):
        x, kind = bounded(g)
        if kind == 0 and x.is_affine():
            return x == inside if x.size == 1 else x >= inside - 0.02
        return x <= (inside if kind == 1 else inside.max()) + 0.02

    return code


def expressions(graph, pairs):
    """Return the g of a plain model."""
    views = {"adjacency": graph.W, "laplacian": graph.L, "shift": graph.S, "precision": graph.S}
    nodes = list(range(graph.n))
    return SimpleNamespace(
        **views, degrees=graph.d, weights=graph.W[pairs], pairs=pairs, nodes=nodes
    )


def base(kind, n, seed):
    """Return a problem; the same in plain CVXPY as g, a cost and constraints; and a feasible g."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((4 * n, n)) + rng.standard_normal((4 * n, 1)) / 2
    Z, C = plain.squared_distances(X) / len(X), np.cov(X.T, bias=True)
    allowed = ~np.eye(n, dtype=bool)
    if seed % 3 == 0:
        allowed[0, 2:4] = allowed[2:4, 0] = False
    graph = plain.Graph(
        n, {"precision": "precision", "laplacian": "combinatorial"}.get(kind, "adjacency")
    )
    W, smooth = graph.W, cp.sum(cp.multiply(Z, graph.W)) / 2
    smoothness, barrier = gc.Smoothness(squared_distances=Z), -cp.sum(cp.log(graph.d))
    atoms, cost = {
        "log_degree": (
            smoothness + gc.LogDegree() + 0.5 * gc.SquaredFrobenius(),
            smooth + barrier + 0.5 * cp.sum_squares(W),
        ),
        "no squares": (smoothness + gc.LogDegree(), smooth + barrier),
        "precision": (
            gc.GaussianLikelihood(covariance=C) + 0.05 * gc.L1Sparsity(),
            graph.likelihood(C) + 0.05 * cp.norm1(W),
        ),
        "laplacian": (gc.GaussianLikelihood(covariance=C), graph.likelihood(C)),
    }[kind]
    problem = gc.Problem(atoms, [graph.atom, gc.AllowedEdges(allowed)])
    pairs, inner = np.nonzero(np.triu(allowed)), allowed * plain.symmetric(rng, n, 0.5 / n, 1 / n)
    L = np.diag(inner.sum(axis=1)) - inner
    S = {"precision": np.eye(n) - inner, "laplacian": L}.get(kind, inner)
    W0, L0, S0, d0 = map(cp.Constant, (inner, L, S, inner.sum(axis=1)))
    inside = expressions(SimpleNamespace(W=W0, L=L0, S=S0, d=d0, n=n), pairs)
    return problem, expressions(graph, pairs), cost, [*graph.constraints, W[~allowed] == 0], inside
