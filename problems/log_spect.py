"""A barrier in place of the scale constraint: feasible at every positive tolerance.

Liu, Zhu and So (2023), LogSpecT: feasible graph learning model from stationary signals with
recovery guarantees. NeurIPS.

    minimise ||W||_1 - alpha sum_i log d_i   subject to   ||C W - W C||_F <= tolerance
"""

import numpy as np

import graphcvx as gc

truth = gc.simulate.erdos_renyi(20, 0.2, weights=(0.5, 1.5), connected=True, random_state=1)
X = gc.simulate.stationary_signals(truth, 30_000, random_state=1)

graph = gc.recipes.log_spect(X).solve()
score = gc.metrics.f_score(graph, truth)
print(f"F = {score:.2f} at the chosen tolerance, {graph.params['tolerance']:.3g}")
assert score > 0.9

# This is too tight for degrees of at least 1. The barrier shrinks the graph instead.
tight = gc.recipes.log_spect(X, prune=0).solve().params["tolerance"] / 10
small = gc.recipes.log_spect(X, tight).solve()
print(f"At {tight:.3g} the mean degree is {small.degrees.mean():.2f}")
assert np.all(small.degrees > 0)
try:
    gc.recipes.spectral_templates(X, tight, weights="commutator").solve()
except gc.InfeasibleError as error:
    print(error)
else:
    raise AssertionError("the scale constraint should not be feasible")
