"""Hard and soft graphs (Daitch, Kelner and Spielman, 2009).

minimise ||X L||_F^2  subject to  d >= 1 (hard),  or  sum_i max(0, 1 - d_i)^2 <= alpha n (soft)

They have no setting for the density. The score is that of classifying wines from a few labels.
"""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import graphcvx as gc

points, classes = load_wine(return_X_y=True)
labels = np.where(np.arange(len(classes)) % 10 == 0, classes, -1)
for kind in ("hard", "soft"):
    graph = gc.recipes.daitch(scale(points), kind, nodes="rows").solve()
    accuracy = np.mean(gc.signal.propagate_labels(graph, labels) == classes)
    print(f"{kind}: {graph.summary()}; {accuracy:.0%} right from {np.sum(labels >= 0)} labels")
    assert accuracy > 0.85
