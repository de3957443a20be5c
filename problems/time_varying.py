"""Graphs over time (Kalofolias, Loukas, Thanou and Frossard, 2017; Yamada et al., 2020).

minimise  sum_t [2 z_t'w_t - sum_i log d_ti + ||w_t||^2] + strength sum_t R(W_t - W_t-1)

Sensors drift, and each window has too few signals to tell their graph alone.
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform

import graphcvx as gc

rng = np.random.default_rng(1)
places, truths, blocks = 6 * rng.random((40, 2)), [], []
for _ in range(10):
    places += 0.05 * rng.standard_normal(places.shape)
    truths.append(squareform(1.0 * (pdist(places) < 1.4)))
    blocks.append(gc.simulate.smooth_signals(truths[-1], 12, kind="tikhonov", random_state=rng))

scores = {}
for name, settings in {
    "each window alone": {"strength": 0},
    "squared": {},
    "fused": {"coupling": "fused"},
    "fused, causal": {"coupling": "fused", "causal": True},
}.items():
    graphs = gc.recipes.time_varying(blocks, k=6, **settings).solve().graphs
    scores[name] = np.mean(list(map(gc.metrics.f_score, graphs, truths)))
    print(f"{name:<18} mean F = {scores[name]:.2f}")
assert min(scores, key=scores.get) == "each window alone"
