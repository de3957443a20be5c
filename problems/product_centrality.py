"""Finding the central nodes of a product graph, without learning it.

Zhang, He and Wai (2023), Product graph learning from multi-attribute graph signals with
inter-layer coupling. ICASSP.

    centrality = the factors of the covariance's eigenvector that is nearest to having one sign

The physical graph has a dense core of 10 nodes among 50, and there are 5 layers. The error is the
share of the 10 most central nodes that is missed. The figure goes to
product_centrality.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import graphcvx as gc

counts, seeds = [10, 30, 100, 300, 1000], range(6)
methods = {"nkd": {}, "nkd, unrefined": {"refine": False}, "unfold": {"method": "unfold"}}
errors = {name: np.zeros((len(seeds), len(counts))) for name in methods}
for seed in seeds:
    drawn = {"weights": (0.5, 1.5), "connected": True, "random_state": np.random.default_rng(seed)}
    C, G = gc.simulate.erdos_renyi(5, 0.6, **drawn), gc.simulate.erdos_renyi(50, 0.1, **drawn)
    G = G.toarray()
    G[:10, :10] += gc.simulate.erdos_renyi(10, 0.7, **drawn)
    central = np.argsort(-np.abs(np.linalg.eigh(G)[1][:, -1]))[:10]
    X = gc.simulate.product_signals(C, G, counts[-1], noise=0.1, random_state=seed)
    for place, n_samples in enumerate(counts):
        for name, options in methods.items():
            layers, nodes = gc.recipes.product_graph(X[:n_samples], **options).centrality()
            errors[name][seed, place] = 1 - nodes.nlargest(10).index.isin(central).mean()

figure, axes = plt.subplots()
for (name, table), marker in zip(errors.items(), "os^", strict=True):
    print(f"{name:<15} error at {counts} samples: {table.mean(axis=0).round(2)}")
    axes.semilogx(counts, table.mean(axis=0), marker=marker, label=name)
axes.set(xlabel="samples", ylabel="share of the central nodes missed")
axes.legend()
figure.savefig("product_centrality.png")
assert all(table[:, -1].mean() < 0.1 < table[:, 0].mean() for table in errors.values())
