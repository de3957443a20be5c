"""Neighbourhood selection: a lasso of each node on the others.

Meinshausen and Bühlmann (2006), High-dimensional graphs and variable selection with the lasso.
Annals of Statistics.

    minimise  ||x_j - X b||^2 / 2m + alpha ||b||_1   for each node j
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.gmrf_signals(truth, 2000, ridge=0.3, random_state=0)

graph = gc.recipes.neighborhood_lasso(X).solve()
score = gc.metrics.f_score(graph, truth)
print(graph.summary())
print(f"F-score {score:.2f}")
assert score > 0.85
