"""The log-degree model, on US weather stations.

Kalofolias (2016), How to learn a graph from smooth signals. AISTATS.

    minimise  2 z'w - alpha sum_i log d_i + beta ||w||^2   over w >= 0

The model sees only temperatures. The score is how short its edges are on the map.
"""

import numpy as np

import graphcvx as gc

weather = gc.datasets.us_temperatures()
graph = gc.recipes.log_degree(weather.signals, k=6).solve()

longitude, latitude = np.radians(weather.coordinates.to_numpy().T)
cosines = np.outer(np.cos(latitude), np.cos(latitude)) * np.cos(longitude[:, None] - longitude)
kilometres = 6371 * np.arccos(
    np.clip(cosines + np.outer(np.sin(latitude), np.sin(latitude)), -1, 1)
)
edge_length = np.average(kilometres, weights=graph.adjacency.toarray())

print(graph.summary())
print(f"Mean length: {edge_length:.0f} km for edges, {kilometres.mean():.0f} km for all pairs")
assert edge_length < kilometres.mean() / 4
