"""The Ising model, by a sparse logistic regression per node.

Ravikumar, Wainwright and Lafferty (2010), High-dimensional Ising model selection using
l1-regularized logistic regression. Annals of Statistics.

    minimise  mean log(1 + exp(-2 x_j (b + X theta))) + alpha ||theta||_1   for each node j

The data comes from Gibbs sampling on a grid.
"""

import numpy as np

import graphcvx as gc

rng, truth = np.random.default_rng(0), 0.25 * gc.simulate.grid(5, 5).toarray()
X = rng.choice([-1.0, 1.0], (2000, 25))
for node in np.tile(np.arange(25), 50):
    X[:, node] = np.where(2 * rng.random(2000) - 1 < np.tanh(X @ truth[node]), 1, -1)

graph = gc.recipes.ising(X).solve()
score = gc.metrics.f_score(graph, truth)
print(graph.summary())
print(f"F-score {score:.2f}; mean coupling {graph.adjacency.data.mean():.2f}, against 0.25")
assert score > 0.9
