"""A structural equation model, whose directions are told by an input at each node.

Baingana and Giannakis (2017), Tracking switched dynamic network topologies from information
cascades. IEEE Transactions on Signal Processing.

    minimise  ||X - X W - U diag(b)||^2 / 2m + alpha ||W||_1   with a zero diagonal

The noise is part of X on both sides, which biases that lasso however much data there is. The
default first projects X on the inputs.
"""

import graphcvx as gc

truth = gc.simulate.random_digraph(30, 0.1, random_state=0)
X, U = gc.simulate.sem_signals(truth, 5000, noise=0.3, random_state=0)

scores = {}
for method in ("lasso", "two_stage"):
    graph = gc.recipes.sem(X, inputs=U, method=method).solve()
    scores[method] = gc.metrics.f_score(graph, truth)
    print(f"{method}: directed F-score {scores[method]:.2f}; {graph.summary()}")
assert scores["two_stage"] > max(0.95, scores["lasso"])
