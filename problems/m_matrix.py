"""A precision matrix whose partial correlations are all positive.

Slawski and Hein (2015), Estimation of positive definite M-matrices and structure learning for
attractive Gaussian Markov random fields. Linear Algebra and its Applications.

    minimise  tr(C S) - log det S   with S_ij <= 0 off the diagonal
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.gmrf_signals(truth, 2000, ridge=0.3, random_state=0)

graph = gc.recipes.m_matrix(X).solve()
score = gc.metrics.f_score(graph, truth)
print(graph.summary())
print(f"F-score {score:.2f}")
assert score > 0.85
