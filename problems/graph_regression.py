"""Graph regression with several powers of the Laplacian.

Hu, Cheng, Sepulcre, El Fakhri, Lu and Li (2013), A graph theoretical regression model for brain
connectivity learning of Alzheimer's disease. ISBI.

    minimise  tr(X L^s X') + beta ||W||_F^2   over L with tr L = n

It is convex for s from 1 to 2. A higher power spreads the weight over more edges, so each graph
is scored by how well its weights rank the true edges.
"""

import graphcvx as gc

truth = gc.simulate.random_geometric(40, sigma=0.35, connected=True, random_state=0)
X = gc.simulate.smooth_signals(truth, 500, noise=0.05, random_state=1)

for s in (1, 1.5, 2, 3):
    graph = gc.recipes.graph_regression(X, s, k=truth.nnz / 40).solve()
    score = gc.metrics.average_precision(graph, truth)
    print(f"s = {s}: average precision {score:.2f} with {graph.n_edges} edges, gap {graph.gap:.0e}")
    assert score > 0.7
