"""Spectral templates against the graphical lasso and correlation, by the number of samples.

Segarra, Marques, Mateos and Ribeiro (2017), Network topology inference from spectral templates.
IEEE Transactions on Signal and Information Processing over Networks.

    minimise ||S||_1   subject to   ||S V - V diag(lambda)||_F <= tolerance,   W 1 >= 1

The graphs are ER(20, 0.2). Under the filter (rho I + W)^(-1/2) the precision has the graph's
pattern, which suits the graphical lasso; under a general filter only the templates work.
Correlation is told the true number of edges. The figure goes to spectral_templates.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import graphcvx as gc

counts, seeds = [300, 3000, 30_000], range(2)
filters = {
    "inverse square root filter": lambda x: (0.5 - x.min() + x) ** -0.5,
    "general filter": lambda x: 1 + 0.8 * x + 1.2 * x**2,
}
names = ["spectral templates", "templates as published", "graphical lasso", "correlation"]
scores = np.zeros((len(filters), len(seeds), len(counts), len(names)))
for panel, seed, place in np.ndindex(scores.shape[:3]):
    truth = gc.simulate.erdos_renyi(20, 0.2, connected=True, random_state=seed)
    gain = list(filters.values())[panel]
    X = gc.simulate.stationary_signals(truth, counts[place], filter=gain, random_state=seed)
    published = gc.recipes.spectral_templates(X, published=True).solve()
    graphs = [
        gc.recipes.spectral_templates(X).solve(),
        published.threshold(weight=0.1 * published.adjacency.max()),
        gc.recipes.graphical_lasso(X).solve(),
        gc.recipes.correlation(X).solve().threshold(n_edges=truth.nnz // 2),
    ]
    scores[panel, seed, place] = [gc.metrics.f_score(graph, truth) for graph in graphs]

means = scores.mean(axis=1)
figure, panels = plt.subplots(1, 2, sharey=True, figsize=(9, 4), layout="constrained")
for axes, title, table in zip(panels, filters, means, strict=True):
    for name, row, marker in zip(names, table.T, "os^v", strict=True):
        print(f"{title}, {name}: F at {counts} samples is {row.round(2)}")
        axes.semilogx(counts, row, marker=marker, label=name)
    axes.set(title=title, xlabel="samples", ylim=(0, 1.05))
panels[0].set(ylabel="F-score")
panels[0].legend()
figure.savefig("spectral_templates.png")

assert means[0, 0, 2] > means[0, 0, 1], "where its model holds, the lasso needs fewer samples"
assert means[1, -1, 0] > 0.95 > 0.7 > means[1, -1, 2:].max(), "else only templates work"
assert (means[..., 0] >= means[..., 1]).all()
