"""A Laplacian plus a ridge.

Lake and Tenenbaum (2010), Discovering structure by learning sparse graphs. CogSci.

    minimise  tr(C (L + t I)) - log det (L + t I) + beta ||W||_1   over w >= 0 and t >= 0
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.gmrf_signals(truth, 2000, ridge=0.3, random_state=0)

graph = gc.recipes.lake_tenenbaum(X).solve()
score = gc.metrics.f_score(graph, truth)
print(graph.summary())
print(f"F-score {score:.2f}")
assert score > 0.85
print(f"Ridge {graph.variables['ridge'][0]:.2f}, against 0.3 in the model")
