"""Nodes that vary in the data, but are constant in some of its halves or folds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import graphcvx as gc
from graphcvx import select

RNG = np.random.default_rng(0)
CHAIN = RNG.normal(size=(200, 5)).cumsum(axis=1)
RARE = np.isin(np.arange(200), [3, 10]) * 1.0
ITEMS = pd.DataFrame(1.0 * (CHAIN > 0), columns=[*"abcde"]).assign(rare=RARE)
INPUTS = ITEMS + RNG.normal(size=ITEMS.shape)
# With these groups, both ones are in one half of every pair.
GROUPS = np.arange(200) // 20
REFUSING = {
    "causal_graph_process": {},
    "correlation": {},
    "covariance_selection": {},
    "graphical_lasso": {},
    "ising": {},
    "kernel_sem": {},
    "latent_graphical_lasso": {},
    "m_matrix": {},
    "neighborhood_lasso": {},
    "network_deconvolution": {},
    "partial_correlation": {},
    "sem": {"inputs": INPUTS},
    "switched_sem": {"inputs": INPUTS, "batch_size": 100, "n_states": 1},
    "laplacian_mle": {"standardize": True},
    "log_degree": {"standardize": True},
    "spectral_templates": {"standardize": True},
}


def by_hand(X, alpha):
    return gc.Problem(gc.GaussianLikelihood(X) + alpha * gc.L1Sparsity(), [gc.PrecisionSet()])


def frequency_of_rare(found):
    table = found.table
    return table["frequency"][(table[["source", "target"]] == "rare").any(axis=1)].to_numpy()


@pytest.mark.parametrize("name", REFUSING)
def test_stability_isolates_a_rare_item_in_the_halves_that_lack_it(name):
    groups = GROUPS % 5 if name == "switched_sem" else GROUPS
    found = select.stability(name, ITEMS, groups, n_resamples=4, **REFUSING[name])
    assert found.graph.nodes == [*ITEMS]
    assert (frequency_of_rare(found) <= 0.5).all()


@pytest.mark.parametrize("name", REFUSING)
def test_cross_validation_scores_every_value_despite_a_rare_item(name):
    cv = [(np.arange(40, 200), np.arange(40))] if name != "switched_sem" else 2
    choice = select.cross_validate(name, ITEMS, cv=cv, n_values=2, **REFUSING[name])
    assert np.isfinite(choice["score"]).all()


@pytest.mark.parametrize("recipe", ["graphical_lasso", "ising", "neighborhood_lasso", by_hand])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_the_other_nodes_get_the_graph_that_they_have_alone(recipe, form):
    graphs = []

    def keep(result, held_out):
        graphs.append(result.adjacency.toarray())
        return 0.0

    cv = [(np.arange(40, 200), np.arange(40))]
    for X in (ITEMS, ITEMS.drop(columns="rare")):
        select.cross_validate(recipe, form(X), "alpha", [0.002], cv, scoring=keep)
    assert graphs[1].any()
    assert_allclose(graphs[0], np.pad(graphs[1], (0, 1)), atol=1e-3)


def test_two_rare_items_do_not_become_copies_of_each_other():
    X = ITEMS.assign(other=np.isin(np.arange(200), [3, 12]) * 1.0)
    found = select.stability("partial_correlation", X, GROUPS, n_resamples=4)
    # Copies would make the covariance singular. One coincidence is no evidence, even on all rows.
    assert gc.recipes.partial_correlation(X).solve().to_frame().loc["rare", "other"] == 0
    assert found.frequencies.to_frame().loc["rare", "other"] == 0


def test_a_mask_still_holds_beside_a_rare_item():
    def masked(X, alpha):
        return by_hand(X, alpha).subject_to(gc.ForbiddenEdges([("a", "b"), ("rare", "e")]))

    found = select.stability(masked, ITEMS, GROUPS, n_resamples=4, alpha=1e-4)
    frequencies = found.frequencies.to_frame()
    assert frequencies.loc["a", "b"] == frequencies.loc["rare", "e"] == 0
    assert frequencies.loc["b", "c"] == 1
    assert frequencies["rare"].max() == 0.5


def test_a_rare_input_isolates_its_node():
    X, inputs = ITEMS.assign(rare=CHAIN[:, 0]), INPUTS.assign(rare=RARE).iloc[:, ::-1]
    found = select.stability("sem", X, GROUPS, n_resamples=4, inputs=inputs, alpha=1e-4)
    assert frequency_of_rare(found).max() == 0.5


def test_a_node_is_isolated_only_in_the_window_where_it_is_constant():
    windows = [ITEMS, ITEMS.assign(rare=ITEMS.a * ITEMS.e)]
    settings = {"model": "graphical_lasso", "alpha": 1e-4, "strength": 0.0}
    found = select.stability("time_varying", windows, [GROUPS] * 2, n_resamples=4, **settings)
    assert [g.to_frame()["rare"].max() for g in found.frequencies.graphs] == [0.5, 1]


def test_a_node_with_only_gaps_in_a_half_is_isolated_there():
    X = ITEMS.assign(rare=np.where(GROUPS == 0, CHAIN[:, 0], np.nan))
    found = select.stability("graphical_lasso", X, GROUPS, n_resamples=4, alpha=1e-3)
    assert frequency_of_rare(found).max() == 0.5


def test_a_column_that_is_always_constant_is_still_refused():
    with pytest.raises(gc.InputError, match="'c' is constant"):
        select.stability("correlation", ITEMS.assign(c=1.0), GROUPS, n_resamples=2)
