"""Partial correlations, with the share of false edges held at a chosen rate.

Benjamini and Hochberg (1995), Controlling the false discovery rate. JRSS B.

    r_ij = -S_ij / sqrt(S_ii S_jj), where S is the inverse of the covariance

A higher rate finds more of the true edges, and lets in more false ones.
"""

import numpy as np

import graphcvx as gc

truth = gc.simulate.erdos_renyi(40, 0.08, weights=(0.5, 1.5), connected=True, random_state=0)
draws = [gc.simulate.gmrf_signals(truth, 200, ridge=0.3, random_state=seed) for seed in range(20)]

for fdr in (0.05, 0.2):
    graphs = [gc.recipes.partial_correlation(X, fdr=fdr).solve() for X in draws]
    false = 1 - np.mean([gc.metrics.precision(graph, truth) for graph in graphs])
    found = np.mean([gc.metrics.recall(graph, truth) for graph in graphs])
    print(f"fdr={fdr}: {false:.0%} of the edges are false, and {found:.0%} of the true are found")
    assert false < 1.25 * fdr
