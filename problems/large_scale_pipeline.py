"""The published large-scale pipeline, beside the exact optimum that it approximates.

Kalofolias and Perraudin (2019), Large scale graph learning from smooth signals. ICLR.

    1. Allow each node's 3k nearest neighbours.
    2. Take theta from the nodes' mean of u_k = 1 / sqrt(k z_k^2 - z_k (z_1 + ... + z_k)).
    3. minimise  2 theta z'w - sum_i log d_i + ||w||^2   over the allowed pairs.

The mask may lose edges, and theta may miss k. ``log_degree(X, k=k)`` rules out both.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

import graphcvx as gc

points, k = load_digits().data, 10
search = NearestNeighbors(n_neighbors=3 * k).fit(points)
z = search.kneighbors()[0] ** 2
lower, upper = (
    np.mean((r * z[:, r - 1] ** 2 - z[:, r - 1] * z[:, :r].sum(axis=1)) ** -0.5) for r in (k + 1, k)
)
model = gc.recipes.log_degree(points, theta=np.sqrt(lower * upper), nodes="rows")

published = model.subject_to(gc.AllowedEdges(search.kneighbors_graph())).solve()
optimum = model.solve()
by_k = gc.recipes.log_degree(points, k=k, nodes="rows").solve()

print(f"On the mask:    {published.summary()}")
print(f"Over all pairs: {optimum.summary()}")
print(f"With k = {k}:    {by_k.summary()}")
print(f"The mask's graph has {gc.metrics.recall(published, optimum):.1%} of the optimum's edges")
assert optimum.objective <= published.objective
