"""Laplacian-constrained likelihoods, and how to make them sparse.

Egilmez, Pavez and Ortega (2017), Graph learning from data under Laplacian and structural
constraints. IEEE JSTSP.

    minimise  tr(C L) - log det (L + 11'/n) + alpha ||W||_1

A larger alpha makes this graph denser. Reweighting, or the default adaptive penalty, prunes it.
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.smooth_signals(truth, 1000, random_state=0)

problems = {
    "alpha = 0": gc.recipes.laplacian_mle(X, alpha=0),
    "alpha = 0.02": gc.recipes.laplacian_mle(X, alpha=0.02),
    "reweighted": gc.Reweighted(gc.recipes.laplacian_mle(X, alpha=0.02)),
    "default": gc.recipes.laplacian_mle(X),
}
scores = {}
for name, problem in problems.items():
    graph = problem.solve()
    scores[name] = gc.metrics.f_score(graph, truth)
    print(f"{name:<13}{graph.n_edges:>4} edges, F-score {scores[name]:.2f}")
assert scores["alpha = 0.02"] < scores["alpha = 0"] < min(scores["reweighted"], scores["default"])
