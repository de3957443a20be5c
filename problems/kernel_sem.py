"""Nonlinear effects with a lag, by a group lasso over kernels.

Shen, Baingana and Giannakis (2016), Nonlinear structural vector autoregressive models for inferring
effective brain network connectivity.

    minimise  ||x_j - sum_li K_li a_li||^2 / 2m + alpha sum_li sqrt(a_li' K_li a_li)

for each node j, over the nodes i and the lags l. The true links are tanh, sin and cos.
"""

import graphcvx as gc

truth = gc.simulate.random_digraph(20, 0.1, weights=(0.5, 1), max_radius=None, random_state=0)
X = gc.simulate.kernel_sem_signals(truth, 500, lag=1, random_state=0)

scores = {}
for kernel in ("linear", "rbf"):
    graph = gc.recipes.kernel_sem(X, lags=1, kernel=kernel).solve()
    scores[kernel] = gc.metrics.f_score(graph, truth)
    print(f"{kernel}: directed F-score {scores[kernel]:.2f}; {graph.summary()}")
assert scores["rbf"] > max(0.8, scores["linear"])
