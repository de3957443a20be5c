"""Learning a graph from signals that are a few known polynomial filters, centred on its nodes.

Petric Maretic, Thanou and Frossard (2017), Graph learning under sparsity priors. ICASSP.

    minimise  ||X - sum_s H_s g_s(normalised L)||_F^2   with at most T non-zeros in a row of H

One of the authors' two kernels is high-pass, so the signals are not smooth.
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(20, 0.2, weights=(0.5, 1.5), connected=True, random_state=0)
X = gc.simulate.polynomial_signals(truth, 200, noise=0.01, n_atoms=4, random_state=1)

graph = gc.recipes.polynomial_dictionary(X).solve()
score, error = gc.metrics.f_score(graph, truth), gc.metrics.relative_error(graph, truth)
smooth = gc.metrics.f_score(gc.recipes.log_degree(X, k=truth.nnz / 20).solve(), truth)
print(f"F-score {score:.2f}, against {smooth:.2f} for log_degree; weights off by {error:.0%}")
assert score > max(0.95, smooth)
assert error < 0.15
