"""Formulations that users type, each with Custom and as a well-written model in plain CVXPY.

A model is a function of the number of nodes. It returns the two problems as functions.
"""

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import pdist, squareform

import graphcvx as gc

from .core import incidence, smooth_data


def groups(n, count):
    return [np.arange(n) % count == k for k in range(count)]


def distances(n, seed=2127):
    """Return squared distances, scaled so that the log-degree model has 10 neighbours."""
    X = smooth_data(n, seed)
    theta = gc.recipes.log_degree(X, k=10).solve().params["theta"]
    return X, theta, theta * pdist(X.T, "sqeuclidean")


def covariance(n):
    graph = gc.simulate.erdos_renyi(n, 4 / n, weights=(0.5, 1.5), random_state=0)
    return np.corrcoef(gc.simulate.gmrf_signals(graph, 5 * n, ridge=0.5, random_state=1).T)


def minimise(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


def extended(problem, addition):
    if addition is None:
        return problem
    is_constraint, code = addition
    return problem.subject_to(gc.Custom(code)) if is_constraint else problem + gc.Custom(code)


def log_degree_plus(what):
    def model(n):
        X, theta, z = distances(n)
        W = gc.recipes.log_degree(X, theta=theta).solve().adjacency.toarray()
        (a, b), (rows, cols) = groups(n, 2), np.triu_indices(n, 1)
        budget, cap, crosses = W[a][:, b].sum() / 2, 0.7 * W.sum(), 1.0 * (a[rows] != a[cols])
        ours, plain = {
            "a group budget": (
                (True, lambda g: cp.sum(g.adjacency[a][:, b]) <= budget),
                lambda w, d: crosses @ w <= budget,
            ),
            "a Huber penalty": (
                (False, lambda g: cp.sum(cp.huber(g.adjacency, 0.1))),
                lambda w, d: 2 * cp.sum(cp.huber(w, 0.1)),
            ),
            "the degrees to the power 1.5": (
                (False, lambda g: cp.sum(cp.power(g.degrees, 1.5))),
                lambda w, d: cp.sum(cp.power(d, 1.5)),
            ),
            "the largest degree": (
                (False, lambda g: n / 10 * cp.max(g.degrees)),
                lambda w, d: n / 10 * cp.max(d),
            ),
            "a cap on the trace": (
                (True, lambda g: cp.trace(g.laplacian) <= cap),
                lambda w, d: 2 * cp.sum(w) <= cap,
            ),
        }[what]

        def by_hand():
            w = cp.Variable(z.size, nonneg=True)
            d = incidence(n) @ w
            cost, more = 2 * z @ w - cp.sum(cp.log(d)) + cp.sum_squares(w), plain(w, d)
            return minimise(cost, more) if ours[0] else minimise(cost + more)

        return lambda: extended(gc.recipes.log_degree(X, theta=theta), ours), by_hand

    return model


def graphical_lasso_plus(what):
    def model(n):
        C, (a, b) = covariance(n), groups(n, 2)

        def recipe():
            return gc.recipes.graphical_lasso(covariance=C, n_samples=5 * n, alpha=0.1)

        S = recipe().solve().precision
        W = np.diag(np.diag(S)) - S
        budget, cap, most = W[a][:, b].sum() / 2, 0.8 * np.trace(S), np.median(W.sum(axis=1))
        is_constraint, code = {
            "a group budget": (True, lambda g: cp.sum(g.adjacency[a][:, b]) <= budget),
            "a Huber penalty": (False, lambda g: cp.sum(cp.huber(g.adjacency, 0.1))),
            "the degrees' squares": (False, lambda g: 0.1 * cp.sum_squares(g.degrees)),
            "the largest degree": (False, lambda g: n / 20 * cp.max(g.degrees)),
            "a cap on the trace": (True, lambda g: cp.trace(g.precision) <= cap),
            "a cap on the degrees": (True, lambda g: g.degrees <= most),
        }[what]

        def by_hand():
            S = cp.Variable((n, n), symmetric=True)
            W = cp.diag(cp.diag(S)) - S
            g = type("Plain", (), {"adjacency": W, "precision": S, "degrees": cp.sum(W, axis=1)})
            cost = cp.vdot(C, S) - cp.log_det(S) + 0.2 * cp.norm1(cp.upper_tri(S))
            return minimise(cost, code(g)) if is_constraint else minimise(cost + code(g))

        return lambda: extended(recipe(), (is_constraint, code)), by_hand

    return model


def robust(n):
    """Wang, Pun and So: smoothness at the worst covariance within a Frobenius ball."""
    X, theta, z = distances(n)

    def ours():
        worst = gc.Custom(lambda g: n**0.5 * cp.norm(g.laplacian, "fro"))
        return gc.Problem(theta * gc.Smoothness(X) + gc.LogDegree() + worst)

    def by_hand():
        w = cp.Variable(z.size, nonneg=True)
        d = incidence(n) @ w
        return minimise(z @ w - cp.sum(cp.log(d)) + n**0.5 * cp.norm(cp.hstack([2**0.5 * w, d])))

    return ours, by_hand


def fair(n):
    """Navarro et al. (2024): the mean weight within each group should be that between groups."""
    C, sides = covariance(n), [np.arange(n) < n // 3, np.arange(n) >= n // 3]
    within = [np.outer(a, a) * ~np.eye(n, dtype=bool) for a in sides]
    between = np.not_equal.outer(sides[0], sides[0])
    biases = [pairs / pairs.sum() - between / between.sum() for pairs in within]

    def penalty(S):
        return n**3 * sum(cp.square(cp.sum(cp.multiply(B, S))) for B in biases)

    def ours():
        recipe = gc.recipes.graphical_lasso(covariance=C, n_samples=5 * n, alpha=0.1)
        return recipe + gc.Custom(lambda g: penalty(g.precision))

    def by_hand():
        S = cp.Variable((n, n), symmetric=True)
        return minimise(
            cp.vdot(C, S) - cp.log_det(S) + 0.2 * cp.norm1(cp.upper_tri(S)) + penalty(S)
        )

    return ours, by_hand


def hub(n):
    """Tan et al. (2014): the precision is Z + V + V', and V has few columns."""
    graph = gc.simulate.erdos_renyi(n, 2 / n, weights=(0.5, 1.5), random_state=0).toarray()
    graph[:3, 3:] = 0.5 * (np.random.default_rng(0).random((3, n - 3)) < 60 / n)
    graph = np.triu(graph) + np.triu(graph).T
    S = np.eye(n) * (0.1 - np.linalg.eigvalsh(graph)[0]) + graph
    X = np.random.default_rng(1).multivariate_normal(
        np.zeros(n), np.linalg.inv(S), 5 * n, method="eigh"
    )
    C, off = np.corrcoef(X.T), 1 - np.eye(n)

    def penalty(S, V):
        V = cp.multiply(off, V)
        rest = cp.norm1(cp.multiply(off, S) - V - V.T)
        return 0.2 * rest + 0.1 * cp.norm1(V) + 0.8 * cp.sum(cp.norm(V, 2, axis=0))

    def ours():
        hubs = gc.Custom(lambda g: penalty(g.precision, g.variable("V", (n, n))))
        return gc.Problem(gc.GaussianLikelihood(covariance=C) + hubs, [gc.PrecisionSet()])

    def by_hand():
        S = cp.Variable((n, n), symmetric=True)
        return minimise(cp.vdot(C, S) - cp.log_det(S) + penalty(S, cp.Variable((n, n))))

    return ours, by_hand


def concord(n):
    """Khare et al. (2015): a pseudo-likelihood, which needs no semidefinite constraint."""
    R = np.linalg.cholesky(covariance(n)).T

    def loss(S):
        return -cp.sum(cp.log(cp.diag(S))) + cp.sum_squares(R @ S) / 2

    def ours():
        cost = gc.Custom(lambda g: loss(g.precision)) + 0.1 * gc.L1Sparsity()
        return gc.Problem(cost, [gc.PrecisionSet()], nodes=n)

    def by_hand():
        S = cp.Variable((n, n), symmetric=True)
        return minimise(loss(S) + 0.2 * cp.norm1(cp.upper_tri(S)))

    return ours, by_hand


def consensus(n):
    """Karaaslanli and Aviyente: three views of the nodes, each near one shared graph."""
    X, theta, _ = distances(n)
    views = [X[k::3] for k in range(3)]

    def near(graphs):
        shared = graphs.variable("consensus", graphs[0].weights.size)
        return 0.3 * sum(cp.norm1(g.weights - shared) for g in graphs)

    def ours():
        return gc.JointProblem(
            [gc.recipes.log_degree(V, theta=3 * theta) for V in views], gc.Custom(near)
        )

    def by_hand():
        shared, cost = cp.Variable(n * (n - 1) // 2), 0
        for V in views:
            w, z = cp.Variable(shared.size, nonneg=True), 3 * theta * pdist(V.T, "sqeuclidean")
            cost += 2 * z @ w - cp.sum(cp.log(incidence(n) @ w)) + cp.sum_squares(w)
            cost += 0.3 * cp.norm1(w - shared)
        return minimise(cost)

    return ours, by_hand


def hidden(n):
    """Buciulea et al. (2022): K, with few columns, takes the hidden nodes' share of smoothness."""
    X, theta, z = distances(n)
    Z = squareform(z)

    def more(smoothness, K):
        return 2 * cp.trace(K) + 1.5 * cp.sum(cp.norm(K, 2, axis=0)), smoothness + 2 * cp.trace(
            K
        ) >= 0

    def parts(g):
        return more(cp.sum(cp.multiply(Z, g.adjacency)), g.variable("K", (n, n)))

    def ours():
        problem = gc.recipes.log_degree(X, theta=theta) + gc.Custom(lambda g: parts(g)[0])
        return problem.subject_to(gc.Custom(lambda g: parts(g)[1]))

    def by_hand():
        w = cp.Variable(z.size, nonneg=True)
        cost, constraint = more(2 * z @ w, cp.Variable((n, n)))
        return minimise(
            cost + 2 * z @ w - cp.sum(cp.log(incidence(n) @ w)) + cp.sum_squares(w), constraint
        )

    return ours, by_hand


_ADDED = ["a group budget", "a Huber penalty", "the largest degree", "a cap on the trace"]
#: By title: the model, its nodes, and the target for plain CVXPY's time over ours.
MODELS = {
    **{
        f"`log_degree` plus {what}": (log_degree_plus(what), 300, 50)
        for what in (*_ADDED, "the degrees to the power 1.5")
    },
    **{
        f"`graphical_lasso` plus {what}": (graphical_lasso_plus(what), 80, 50)
        for what in (*_ADDED, "the degrees' squares", "a cap on the degrees")
    },
    "robust smoothness": (robust, 300, 20),
    "the fair graphical lasso": (fair, 100, 20),
    "the hub graphical lasso": (hub, 100, 20),
    "CONCORD": (concord, 100, 20),
    "a consensus of three views": (consensus, 300, 20),
    "smoothness with hidden nodes": (hidden, 300, 20),
}
