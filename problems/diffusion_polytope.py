"""The diffusion polytope, on white noise diffused for one, two or three steps.

Pasdeloup, Gripon, Mercier, Pastor and Rabbat (2018), Characterization and inference of graph
diffusion processes from observations of stationary signals. IEEE TSIPN.

    minimise  tr T  ("simple")  or  sum_ij T_ij  ("sparse")
    over      T = V diag(lambda) V' >= 0,  |lambda| <= lambda_1 = 1

From samples that gives nearly every pair some weight, so the score is that of their ranking. The
default from samples is a search for a sparse T instead.
"""

import numpy as np

import graphcvx as gc

graphs = [
    gc.simulate.erdos_renyi(10, 0.4, weights=(0.5, 1.5), connected=True, random_state=seed)
    for seed in range(10)
]
for n_samples in (100, 1000, 30_000):
    data = [gc.simulate.diffused_signals(W, n_samples, random_state=0) for W in graphs]
    for objective in (None, "sparse", "simple"):
        found = [gc.recipes.diffusion_polytope(X, objective).solve() for X in data]
        score = np.mean([*map(gc.metrics.average_precision, found, graphs)])
        print(f"{n_samples:>6} samples, {objective or 'search'}: average precision {score:.2f}")
        assert score > 0.9 or objective == "sparse" or n_samples < 30_000
