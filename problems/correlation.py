"""Correlation against partial correlation, both with control of false discoveries.

Benjamini and Hochberg (1995), Controlling the false discovery rate. JRSS B.

    keep r_ij if t = r sqrt(nu / (1 - r^2)) is significant

Correlation also joins nodes that are linked only through others. Partial correlation does not.
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.gmrf_signals(truth, 2000, ridge=0.3, random_state=0)

precision = {}
for recipe in (gc.recipes.correlation, gc.recipes.partial_correlation):
    graph = recipe(X, fdr=0.05).solve()
    precision[recipe] = gc.metrics.precision(graph, truth)
    print(f"{recipe.__name__}: {graph.n_edges} edges, {precision[recipe]:.0%} of them true")
assert precision[gc.recipes.correlation] < 0.5 < 0.85 < precision[gc.recipes.partial_correlation]
