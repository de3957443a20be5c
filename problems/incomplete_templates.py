"""How the error falls with the number of templates, exact or estimated.

Segarra, Marques, Mateos and Ribeiro (2017), Network topology inference from spectral templates.
IEEE Transactions on Signal and Information Processing over Networks.

    minimise ||S||_1   subject to   ||S V_K - V_K diag(lambda)||_F <= tolerance,   W 1 >= 1

V_K holds the K leading eigenvectors of the covariance, on graphs of 12 nodes. The figure goes to
incomplete_templates.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import graphcvx as gc

counts, seeds, samples = [3, 6, 9, 12], range(2), [1000, 30_000, None]
errors = np.zeros((len(samples), len(seeds), len(counts)))
for line, seed in np.ndindex(errors.shape[:2]):
    truth = gc.simulate.erdos_renyi(12, 0.3, weights=(0.5, 1.5), connected=True, random_state=seed)
    if samples[line]:
        data = {"X": gc.simulate.stationary_signals(truth, samples[line], random_state=seed)}
    else:
        data = {"templates": np.linalg.eigh(truth.toarray())[1][:, ::-1]}
    for place, k in enumerate(counts):
        graph = gc.recipes.spectral_templates(**data, n_templates=k).solve()
        errors[line, seed, place] = gc.metrics.relative_error(graph, truth)

means = errors.mean(axis=1)
figure, axes = plt.subplots()
for n_samples, row, marker in zip(samples, means, "os^", strict=True):
    name = f"{n_samples:,} samples" if n_samples else "exact templates"
    print(f"{name}: the error with {counts} templates is {row.round(3)}")
    axes.plot(counts, row, marker=marker, label=name)
axes.set(xlabel="templates", ylabel="relative error in the weights")
axes.legend()
figure.savefig("incomplete_templates.png")

assert (means[:, -1] < means[:, 0] / 2).all(), "more templates help"
assert means[0, -1] > means[1, -1] > 1e-6 > means[2, -1], "and so do more samples"
