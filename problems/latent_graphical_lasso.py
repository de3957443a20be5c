"""The graphical lasso with hidden nodes.

Chandrasekaran, Parrilo and Willsky (2012), Latent variable graphical model selection via convex
optimization. Annals of Statistics.

    minimise  tr(C (S - R)) - log det (S - R) + alpha sum_{i != j} |S_ij| + beta tr R,  R >= 0

Two unobserved factors act on a chain. The plain graphical lasso explains them with false edges.
"""

import numpy as np

import graphcvx as gc

rng, truth = np.random.default_rng(0), gc.simulate.path(40)
X = gc.simulate.gmrf_signals(truth, 2000, ridge=1, random_state=rng)
X += rng.standard_normal((2000, 2)) @ rng.normal(0, 0.5, (2, 40))

latent = gc.recipes.latent_graphical_lasso(X).solve()
plain = gc.recipes.graphical_lasso(X, latent.params["alpha"], standardize=True).solve()
rank = np.linalg.matrix_rank(latent.variables["low_rank"], rtol=1e-6)
scores = [gc.metrics.f_score(graph, truth) for graph in (latent, plain)]
print(f"F-score {scores[0]:.2f} with {rank} hidden nodes, and {scores[1]:.2f} with none")
assert scores[0] > scores[1] + 0.2
