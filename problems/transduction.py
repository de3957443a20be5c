"""Classes from four labels each: wavelet transduction against ridge and label propagation.

Shuman, Faraji and Vandergheynst (2011), Semi-supervised learning with spectral graph wavelets.
SampTA.
Belkin, Niyogi and Sindhwani (2006), Manifold regularization. JMLR.
Zhou, Bousquet, Lal, Weston and Schoelkopf (2004), Learning with local and global consistency. NIPS.

    transduce:  minimise  ||M(y - sum_j g_j(L) b_j)||^2 + alpha sum_i ||b[1:, i]|| + ridge ||b_0||^2
    ridge:      minimise  ||M(y - Fb)||^2 + alpha ||b||^2 + gamma b'F'LFb

M keeps the labelled nodes. Every method that uses the graph should beat plain ridge. Transduction
comes close to propagation here. Its low-pass part does the work: a penalty so large that all
wavelets vanish gives about the same error.
"""

import numpy as np
from sklearn.datasets import load_digits

import graphcvx as gc

points, digits = (part[900:] for part in load_digits(return_X_y=True))
graph = gc.recipes.neighbor_graph(points, k=10).solve()


def by_ridge(labels, gamma):
    targets = np.where(labels < 0, np.nan, labels == np.arange(10)[:, None])
    return gc.signal.ridge(graph, points / 16, targets, 1.0, gamma).fitted.argmax(axis=0)


methods = {
    "plain ridge": lambda labels: by_ridge(labels, 0.0),
    "ridge on the graph": lambda labels: by_ridge(labels, 0.1),
    "wavelet transduction": lambda labels: gc.signal.transduce(graph, labels).labels,
    "its low-pass part alone": lambda labels: gc.signal.transduce(graph, labels, alpha=1e9).labels,
    **{
        f"propagation, {m}": lambda labels, m=m: gc.signal.propagate_labels(graph, labels, method=m)
        for m in ("balanced", "harmonic", "soft", "spreading")
    },
}
errors = dict.fromkeys(methods, 0.0)
for rng in map(np.random.default_rng, range(5)):
    labels = np.full(digits.size, -1)
    for digit in range(10):
        labels[rng.choice(np.flatnonzero(digits == digit), 4, replace=False)] = digit
    for name, method in methods.items():
        errors[name] += np.mean((method(labels) != digits)[labels < 0]) / 5

for name, error in errors.items():
    print(f"{name:<24}{error:>6.1%} wrong")
assert max(errors, key=errors.get) == "plain ridge"
assert errors["wavelet transduction"] < errors["ridge on the graph"]
