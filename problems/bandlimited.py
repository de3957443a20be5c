"""Noisy signals in the span of the 8 lowest eigenvectors of a Laplacian on 20 nodes.

Sardellitti, Barbarossa and Di Lorenzo (2019), Graph topology inference based on sparsifying
transform learning. IEEE Transactions on Signal Processing.

    minimise  tr(X L X') + mu ||L||_F^2   with  tr L = n,  ||(I - U U') L U||_F <= tolerance

U spans the data. Without that constraint, this is the l2-degree model.
"""

import numpy as np

import graphcvx as gc

errors = []
for seed in range(5):
    truth = gc.simulate.erdos_renyi(20, 0.2, weights=(0.5, 1.5), connected=True, random_state=seed)
    X = gc.simulate.bandlimited_signals(truth, 300, noise=0.1, bandwidth=8, random_state=seed)
    graph = gc.recipes.bandlimited(X).solve()
    smooth = gc.recipes.l2_degree(X, alpha=2 * graph.params["mu"]).solve()
    assert graph.params["bandwidth"] == 8
    errors.append([gc.metrics.relative_error(found, truth) for found in (graph, smooth)])
ours, plain = np.mean(errors, axis=0)
print(graph.summary())
print(f"Mean relative error {ours:.2f}; without the constraint, {plain:.2f}")
assert ours < 0.85 * plain
