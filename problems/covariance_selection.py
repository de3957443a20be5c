"""Covariance selection: keep the strongest partial correlations, and refit.

Dempster (1972), Covariance selection. Biometrics.

    minimise  tr(C S) - log det S   with S_ij = 0 off the kept pairs
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.gmrf_signals(truth, 2000, ridge=0.3, random_state=0)

graph = gc.recipes.covariance_selection(X).solve()
score = gc.metrics.f_score(graph, truth)
print(graph.summary())
print(f"F-score {score:.2f}")
assert score > 0.85
