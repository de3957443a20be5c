"""Graphs over images of digits: edge accuracy, and label propagation from few labels.

Kalofolias and Perraudin (2019), Large scale graph learning from smooth signals. ICLR.
Zhu, Ghahramani and Lafferty (2003), Semi-supervised learning using Gaussian fields and harmonic
functions. ICML.

    neighbor_graph:  minimise  2 theta sum w_ij z_ij / (s_i s_j) - sum_i log d_i + ||w||^2,
                     with a cap on w, and z = 0 on a spanning forest of the nearest neighbours
    propagation:     minimise  tr(F' L F)  with F fixed at the labelled nodes; rescale each class

All graphs have about 10 neighbours per node. A node that no label reaches counts as an error.
"""

import numpy as np
from sklearn.datasets import load_digits

import graphcvx as gc

points, digits = load_digits(return_X_y=True)
problems = {
    "k-NN": gc.recipes.rbf_graph(points, k=7, nodes="rows"),
    "self-tuning k-NN": gc.recipes.rbf_graph(points, k=7, local_scaling=True, nodes="rows"),
    "l2_degree": gc.recipes.l2_degree(points, k=10, nodes="rows"),
    "log_degree": gc.recipes.log_degree(points, k=10, nodes="rows"),
    "neighbor_graph": gc.recipes.neighbor_graph(points, k=10),
}

print(f"{'graph':<17}{'degree':>7}{'edge accuracy':>15}{'errors, 3 labels per class':>28}")
accuracy = {}
for name, problem in problems.items():
    graph, errors = problem.solve(), []
    for rng in map(np.random.default_rng, range(10)):
        labels = np.full(digits.size, -1)
        for digit in range(10):
            labels[rng.choice(np.flatnonzero(digits == digit), 3, replace=False)] = digit
        errors.append(np.mean((gc.signal.propagate_labels(graph, labels) != digits)[labels < 0]))
    accuracy[name] = gc.metrics.edge_accuracy(graph, digits)
    degree = 2 * graph.n_edges / digits.size
    print(f"{name:<17}{degree:>7.1f}{accuracy[name]:>15.1%}{np.mean(errors):>28.1%}")
assert accuracy["log_degree"] > accuracy["k-NN"]
