"""Recovering a sphere's grid from smooth signals on it.

Kalofolias and Perraudin (2019), Large scale graph learning from smooth signals. ICLR.

    minimise  2 theta z'w - sum_i log d_i + ||w||^2   over w >= 0

The nodes are a Fibonacci lattice, and the signals are random fields on the sphere. No method sees
the coordinates. The score is the F-score against the lattice's triangulation.
"""

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

import graphcvx as gc

n, rng = 1500, np.random.default_rng(0)
height, angle = 1 - (2 * np.arange(n) + 1) / n, np.pi * (3 - np.sqrt(5)) * np.arange(n)
places = np.c_[np.sqrt(1 - height**2)[:, None] * np.c_[np.cos(angle), np.sin(angle)], height]
faces = ConvexHull(places).simplices
sides = sparse.coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
grid = sides + sides.T

X = np.cos(4 * rng.standard_normal((1000, 3)) @ places.T + rng.uniform(0, 2 * np.pi, (1000, 1)))
X += 0.05 * rng.standard_normal(X.shape)

for recipe in (gc.recipes.log_degree, gc.recipes.l2_degree, gc.recipes.rbf_graph):
    score = gc.metrics.f_score(recipe(X, k=6).solve(), grid)
    print(f"{recipe.__name__:<11} F-score {score:.2f}")
    assert score > 0.9
