"""Learning the graph over which heat has spread from a few nodes, and finding those nodes.

Thanou, Dong, Kressner and Frossard (2017), Learning heat diffusion graphs. IEEE Transactions on
Signal and Information Processing over Networks.

    minimise  ||X - sum_s H_s exp(-tau_s L)||_F^2 + alpha ||H||_1 + beta ||L||_F^2,   tr L = n

With few signals it does better than a model that sees only their smoothness.
"""

import numpy as np

import graphcvx as gc

truth = gc.simulate.erdos_renyi(30, 0.15, weights=(0.5, 1.5), connected=True, random_state=0)
X, codes = gc.simulate.heat_signals(truth, 100, noise=0.01, return_codes=True, random_state=1)

graph = gc.recipes.heat_diffusion(X).solve()
score = gc.metrics.f_score(graph, truth)
smooth = gc.metrics.f_score(gc.recipes.log_degree(X, k=truth.nnz / 30).solve(), truth)
strongest = np.abs(graph.variables["codes"]).sum(axis=1).argmax(axis=1)
hits = codes.any(axis=1)[np.arange(100), strongest].mean()
print(f"F-score {score:.2f}, against {smooth:.2f} for log_degree at the true mean degree")
print(f"The strongest source found is a true one in {hits:.0%} of the signals")
assert score > max(0.9, smooth)
assert hits > 0.9
