"""The graphical lasso, on fMRI signals of 28 brain regions.

Friedman, Hastie and Tibshirani (2008), Sparse inverse covariance estimation with the graphical
lasso. Biostatistics. The joint form: Danaher, Wang and Witten (2014), JRSS B.

    minimise  tr(C S) - log det S + alpha sum_{i != j} |S_ij|

The scores are the held-out likelihood, and how many regions are joined to their mirror image.
"""

import graphcvx as gc

brain = gc.datasets.fmri()
train, test = brain.signals[:170], brain.signals[170:]

graph = gc.recipes.graphical_lasso(train).solve()
unpenalised = gc.recipes.graphical_lasso(train, alpha=0).solve()
weights = graph.to_frame()
mirrored = sum(weights.loc[a, b] > 0 for a, b in brain.node_info.counterpart[:14].items())
print(graph.summary())
print(
    f"Held-out log-likelihood {graph.score(test):.1f}; unpenalised, {unpenalised.score(test):.1f}"
)
print(f"{mirrored} of 14 regions are joined to their counterpart")
assert graph.score(test) > unpenalised.score(test)

halves = [gc.recipes.graphical_lasso(x / train.std(), alpha=0.1) for x in (train[:85], train[85:])]
print(gc.JointProblem(halves, 0.1 * gc.FusedCoupling()).solve().summary())
