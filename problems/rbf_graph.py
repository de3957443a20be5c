"""The Gaussian kernel graph on nearest neighbours, which separates two interleaved half circles.

von Luxburg (2007), A tutorial on spectral clustering. Statistics and Computing.

A weight falls as a Gaussian of the distance between its ends. Keeping only each point's nearest
neighbours follows the curves, so that each becomes a connected component.
"""

from scipy.sparse.csgraph import connected_components
from sklearn.datasets import make_moons

import graphcvx as gc

points, sides = make_moons(200, noise=0.04, random_state=0)

graph = gc.recipes.rbf_graph(points, k=8, nodes="rows").solve()
count, components = connected_components(graph.adjacency)
print(f"{graph.n_edges} edges in {count} components")
assert count == 2
assert ((components == components[0]) == (sides == sides[0])).all()
