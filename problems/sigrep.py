"""GL-SigRep, on the three families of graphs that its authors use.

Dong, Thanou, Frossard and Vandergheynst (2016), Learning Laplacian matrix in smooth graph signal
representations. IEEE Transactions on Signal Processing.

    minimise  ||X - Y||_F^2 + alpha tr(Y L Y') + beta ||L||_F^2   over Y and L with tr L = n

The rounds smooth only slightly, which suits the graph. The signals are then denoised once more,
with a strength that is chosen for their noise.
"""

from functools import partial

import numpy as np

import graphcvx as gc

FAMILIES = {
    "geometric": partial(gc.simulate.random_geometric, 20),
    "Erdős-Rényi": partial(gc.simulate.erdos_renyi, 20, 0.2),
    "Barabási-Albert": partial(gc.simulate.barabasi_albert, 20),
}

for name, draw in FAMILIES.items():
    scores = []
    for seed in range(6):
        truth = draw(random_state=seed)
        clean = gc.simulate.smooth_signals(truth * 20 / truth.sum(), 100, random_state=seed + 10)
        X = clean + 0.5 * np.random.default_rng(seed + 20).standard_normal(clean.shape)
        graph = gc.recipes.sigrep(X).solve()
        left = np.sum((graph.variables["signals"] - clean) ** 2) / np.sum((X - clean) ** 2)
        scores.append((gc.metrics.f_score(graph, truth), left))
    score, left = np.mean(scores, axis=0)
    print(f"{name}: mean F-score {score:.2f}; {left:.0%} of the noise's energy is left")
    assert score > 0.65
    assert left < 0.95
