"""Choosing a known number of edges, in three ways.

Chepuri, Liu, Leus and Hero (2017), Learning sparse graphs under smoothness prior. ICASSP.

    sorting:      minimise  tr(X L X')
    alternation:  minimise  ||X - Y||_F^2 + gamma tr(Y L Y')
    relaxation:   minimise  tr(X inv(I + gamma L) X') + gamma tr(X L X') - ||X||_F^2

There are K weights of 1; the relaxation lets them range over [0, 1], and keeps the K largest.
The alternation reinforces the edges that it has, and finds fewer true ones than it starts with.
"""

import numpy as np

import graphcvx as gc

scores = {"alternation": [], "sorting": [], "relaxation": []}
for seed in range(12):
    truth = gc.simulate.erdos_renyi(10, 0.3, connected=True, random_state=seed)
    X = gc.simulate.smooth_signals(truth, 200, noise=0.3, random_state=seed + 500)
    for method, its_scores in scores.items():
        graph = gc.recipes.edge_selection(X, n_edges=truth.nnz // 2, method=method).solve()
        its_scores.append(gc.metrics.f_score(graph, truth))

means = {method: np.mean(its_scores) for method, its_scores in scores.items()}
for method, mean in means.items():
    print(f"{method}: mean F-score {mean:.2f}")
assert 0.6 < means["alternation"] < means["sorting"] < means["relaxation"]
