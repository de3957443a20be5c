"""Three graphs that differ in a few edges are easier to learn together than apart.

Segarra, Wang, Uhler and Marques (2017), Joint inference of networks from stationary graph
signals. Asilomar. Navarro, Wang, Marques, Uhler and Segarra (2022), Joint inference of multiple
graphs from matrix polynomials. JMLR.

    minimise sum_k ||W_k||_1 + strength sum_{k<l} ||W_k - W_l||_1
    subject to each W_k having about the eigenvectors of its own covariance, and W_k 1 >= 1
"""

import numpy as np

import graphcvx as gc

together, apart = [], []
for seed in range(4):
    rng = np.random.default_rng(seed)
    shared = gc.simulate.erdos_renyi(20, 0.2, connected=True, random_state=rng)
    truths = [shared.maximum(gc.simulate.erdos_renyi(20, 0.015, random_state=rng)) for _ in "abc"]
    data = [
        gc.simulate.stationary_signals(W, 400, filter=rng.uniform(0.5, 1.5, 3), random_state=rng)
        for W in truths
    ]
    graphs = gc.recipes.joint_templates(data).solve().graphs
    together += map(gc.metrics.f_score, graphs, truths)
    graphs = [gc.recipes.spectral_templates(X).solve() for X in data]
    apart += map(gc.metrics.f_score, graphs, truths)

print(f"Mean F from 400 samples each: {np.mean(together):.2f} together, {np.mean(apart):.2f} apart")
assert np.mean(together) > np.mean(apart)
