"""The l2-degree model, on smooth signals from known graphs.

Kalofolias (2016), How to learn a graph from smooth signals. AISTATS.

    minimise  2 z'w + alpha ||L||_F^2   over w >= 0 with sum_ij W_ij = n

It is scored beside the log-degree model, both at the true mean degree.
"""

import numpy as np

import graphcvx as gc

for recipe in (gc.recipes.l2_degree, gc.recipes.log_degree):
    scores = []
    for seed in range(10):
        truth = gc.simulate.random_geometric(100, sigma=0.25, connected=True, random_state=seed)
        X = gc.simulate.smooth_signals(truth, 1000, noise=0.1, kind="heat", random_state=seed)
        scores.append(gc.metrics.f_score(recipe(X, k=truth.nnz / 100).solve(), truth))
    print(f"{recipe.__name__}: mean F-score {np.mean(scores):.2f}")
    assert np.mean(scores) > 0.75
