"""Every recipe can travel to a worker and back, and the selection tools take it."""

import pickle

import numpy as np
import pytest

import graphcvx as gc

from ..recipe_data import example

every_recipe = pytest.mark.parametrize("name", gc.recipes.__all__)
# These solve for long, and the search for their range is that of log_spect.
_SLOW = ("joint_templates", "nonstationary", "product_graph", "spectral_templates")
_FEW = {name: {"param": "prune", "values": [0.1, 0.4]} for name in _SLOW}


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


@every_recipe
def test_a_pickled_problem_solves_to_the_same_graph(name):
    X, settings = example(name)
    problem = getattr(gc.recipes, name)(X, **settings)
    assert copied(problem).solve().edges().equals(problem.solve().edges())


def test_a_pickled_result_still_attaches_scores_and_starts_a_solve():
    X = example("graphical_lasso")[0]
    graph, model = gc.recipes.neighbor_graph(X).solve(), gc.recipes.graphical_lasso(X).solve()
    assert (copied(graph).attach(X[:3] + 0.1) != graph.attach(X[:3] + 0.1)).nnz == 0
    assert copied(model).score(X) == model.score(X)
    assert gc.recipes.graphical_lasso(X, 0.1).solve(warm_start=copied(model)).converged


@every_recipe
def test_cross_validation_and_stability_take_it(name):
    X, settings = example(name)
    chosen = gc.select.cross_validate(name, X, cv=2, **_FEW.get(name, {"n_values": 3}), **settings)
    assert chosen["score"].max() == chosen["score"][chosen.table.iloc[:, 0] == chosen.value].item()
    settings |= {chosen.param: chosen.value}
    found = gc.select.stability(name, X, n_resamples=2, threshold=1, **settings)
    assert found.graph.keys == chosen.graph.keys
    assert np.isin(found["frequency"], [0.5, 1]).all()
