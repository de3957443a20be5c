"""A directed graph from a time series whose lags are polynomials in it.

Mei and Moura (2017), Signal processing on graphs: causal modeling of unstructured data. IEEE
Transactions on Signal Processing.

    x[t] = x[t - 1] W + x[t - 2] (c_0 I + c_1 W + c_2 W^2) + noise

Each node is regressed on the past of all, under an adaptive lasso. Then c is fitted, given W.
"""

import numpy as np

import graphcvx as gc

truth, c = gc.simulate.random_digraph(30, 0.1, max_radius=0.6, random_state=1), [-0.2, 0.1, 0.2]
X = gc.simulate.causal_process_signals(truth, 5000, coefficients=[[0, 1], c], random_state=1)

graph = gc.recipes.causal_graph_process(X, order=2).solve()
score, found = gc.metrics.f_score(graph, truth), graph.variables["coefficients"][1]
print(graph.summary())
print(f"Directed F-score {score:.2f}; c is {found.round(2)}, against {c}")
print("The first node's next three values:", graph.forecast(X, steps=3)[:, 0].round(2))
assert score > 0.95
assert np.allclose(found, c, atol=0.05)
