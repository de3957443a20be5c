"""The diffusion polytope, on white noise diffused for one, two or three steps.

Pasdeloup, Gripon, Mercier, Pastor and Rabbat (2018), Characterization and inference of graph
diffusion processes from observations of stationary signals. IEEE TSIPN.

    minimise  tr T  ("simple")  or  sum_ij T_ij  ("sparse")
    over      T = V diag(lambda) V' >= 0,  |lambda| <= lambda_1 = 1

From samples nearly every pair gets some weight, so the score is that of their ranking.
"""

import numpy as np

import graphcvx as gc

graphs = [
    gc.simulate.erdos_renyi(10, 0.4, weights=(0.5, 1.5), connected=True, random_state=seed)
    for seed in range(10)
]
for n_samples in (100, 1000, 30_000):
    data = [gc.simulate.diffused_signals(W, n_samples, random_state=0) for W in graphs]
    for objective in ("sparse", "simple"):
        found = [gc.recipes.diffusion_polytope(X, objective).solve() for X in data]
        score = np.mean([*map(gc.metrics.average_precision, found, graphs)])
        print(f"{n_samples:>6} samples, {objective}: average precision {score:.2f}")
assert score > 0.9
