"""A network that switches among three states, and the state of each batch of data.

Baingana and Giannakis (2017), Tracking switched dynamic network topologies from information
cascades. IEEE Transactions on Signal Processing.

    X_t = X_t W_s + U_t diag(b_s) + noise,   where s is the state of batch t
"""

import pandas as pd

import graphcvx as gc

truths = [gc.simulate.random_digraph(30, 0.1, random_state=seed) for seed in range(3)]
X, U, states = gc.simulate.switched_sem_signals(truths, 30, 50, noise=0.3, random_state=0)
states, in_order = pd.factorize(states)  # a result numbers the states as they first appear

for online in (False, True):
    result = gc.recipes.switched_sem(X, inputs=U, n_states=3, online=online).solve()
    worst = min(map(gc.metrics.f_score, result.graphs, (truths[s] for s in in_order)))
    right = (result.variables["states"] == states).mean()
    print(f"online={online}: {right:.0%} of batches placed; worst directed F-score {worst:.2f}")
    assert right > 0.95
    assert worst > 0.9
