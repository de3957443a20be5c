"""Nearest Kronecker decomposition against three other methods, as the layers couple more.

Zhang, He and Wai (2023), Product graph learning from multi-attribute graph signals with
inter-layer coupling. ICASSP.

    A = g kron(I, G) + 2 g kron(C, I) + (1 - 3 g) kron(C, G),    x = exp(A / radius) u

C is a path on 3 layers, and G a random graph on 10 nodes. The score is that of G, from 1,000
samples. The figure goes to product_graph.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import graphcvx as gc

gammas, seeds = [0.01, 0.1, 0.3], range(4)
methods = {name: {"method": name} for name in ("nkd", "unfold", "flatten", "pgl")}
methods["nkd, unrefined"] = {"refine": False}
scores = {name: np.zeros((len(seeds), len(gammas))) for name in methods}
for seed in seeds:
    drawn = {"weights": (0.5, 1.5), "random_state": np.random.default_rng(seed)}
    C, G = gc.simulate.path(3, **drawn), gc.simulate.erdos_renyi(10, 0.4, connected=True, **drawn)
    for place, g in enumerate(gammas):
        gamma = (g, 2 * g, 1 - 3 * g)
        X = gc.simulate.product_signals(C, G, 1000, gamma=gamma, random_state=seed)
        for method, table in scores.items():
            coupling, physical = gc.recipes.product_graph(X, **methods[method]).solve().graphs
            table[seed, place] = gc.metrics.f_score(physical, G)

figure, axes = plt.subplots()
means = {method: table.mean(axis=0) for method, table in scores.items()}
for (method, mean), marker in zip(means.items(), "os^vD", strict=True):
    print(f"{method:<15} mean F-score at gamma_1 = {gammas}: {mean.round(2)}")
    axes.semilogx(gammas, mean, marker=marker, label=method)
axes.set(xlabel=r"$\gamma_1$", ylabel="F-score of the physical graph", ylim=(0, 1.05))
axes.legend()
figure.savefig("product_graph.png")
assert means["nkd"].min() > 0.9
assert all(means["nkd"][0] > means[method][0] for method in ("unfold", "flatten", "pgl"))
