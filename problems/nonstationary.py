"""Graphs from a filter whose inputs are coloured, so that the outputs are not stationary.

Shafipour, Segarra, Marques and Mateos (2021), Identifying the topology of undirected networks from
diffused non-stationary graph signals. IEEE Open Journal of Signal Processing.

    paired data:  minimise  ||X - U H||_F^2  over symmetric H
    covariances:  solve     C_k = H Sigma_k H  for each experiment k

The eigenvectors of H are then the templates. Those of the outputs' covariance are not.
"""

import numpy as np

import graphcvx as gc

recipe, scores = gc.recipes.nonstationary, {}
for seed in range(3):
    truth = gc.simulate.erdos_renyi(12, 0.3, weights=(0.5, 1.5), connected=True, random_state=seed)
    rng, draw = np.random.default_rng(seed), gc.simulate.nonstationary_signals
    X, U, Sigma = draw(truth, 10_000, noise=0.05, random_state=rng)
    runs = [draw(truth, 10_000, filter=[0.3, 1, 0.1], random_state=rng) for _ in range(2)]
    outputs, _, sources = zip(*runs, strict=True)
    for name, problem in {
        "taken as stationary": gc.recipes.spectral_templates(X),
        "200 pairs": recipe(X[:200], inputs=U[:200]),
        "definite filter, one covariance": recipe(X, input_covariance=Sigma),
        "indefinite filter, two covariances": recipe(outputs, input_covariance=sources),
    }.items():
        scores.setdefault(name, []).append(gc.metrics.f_score(problem.solve(), truth))
for name, values in scores.items():
    print(f"{name}: mean F-score {np.mean(values):.2f}")
plain, *others = map(np.mean, scores.values())
assert min(others) > max(0.9, plain + 0.3)
