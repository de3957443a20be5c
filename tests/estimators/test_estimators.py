"""The estimators, against scikit-learn's checks and its own classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import covariance
from sklearn.base import clone
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import graphcvx as gc
from graphcvx.estimators import GraphicalLasso, GraphLearner, NeighborGraph

from ..recipe_data import example

ESTIMATORS = [GraphicalLasso(), GraphLearner(), GraphLearner("log_degree", k=1), NeighborGraph()]
TIGHT = {"tol": 1e-9, "enet_tol": 1e-12, "max_iter": 1000}


@pytest.fixture
def chain():
    return pd.DataFrame(example("graphical_lasso")[0] + 0.3, columns=[*"abcdefgh"])


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(repr(estimator), estimator)


@pytest.mark.parametrize(
    "settings", [{}, {"assume_centered": True}, {"covariance": "precomputed", "mode": "lars"}]
)
def test_the_graphical_lasso_stands_in_for_scikit_learns(chain, settings):
    X = chain.cov() if "covariance" in settings else chain
    ours, theirs = (
        kind(0.1, **settings, **TIGHT).fit(X)
        for kind in (GraphicalLasso, covariance.GraphicalLasso)
    )
    for name in ("precision_", "covariance_", "location_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    assert ours.score(chain[:50]) == pytest.approx(theirs.score(chain[:50]))
    assert_allclose(ours.mahalanobis(chain), theirs.mahalanobis(chain), rtol=1e-5)
    assert ours.graph_.nodes == list(chain)


def test_it_serves_where_scikit_learn_wants_a_covariance_estimator():
    X, y = make_moons(100, noise=0.1, random_state=0)
    ours, theirs = (
        LinearDiscriminantAnalysis("lsqr", covariance_estimator=kind(0.05)).fit(X, y)
        for kind in (GraphicalLasso, covariance.GraphicalLasso)
    )
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "recipe", "param", "values"),
    [
        (GraphicalLasso(), "graphical_lasso", "alpha", [0.5, 0.05, 0.001]),
        (GraphLearner("graphical_lasso"), "graphical_lasso", "alpha", [0.5, 0.05, 0.001]),
        (GraphLearner(), "log_degree", "k", [6, 2, 4]),
        (GraphLearner("causal_graph_process"), "causal_graph_process", "alpha", [0.3, 0.001]),
    ],
)
def test_a_grid_search_scores_as_cross_validate_does(chain, estimator, recipe, param, values):
    search = GridSearchCV(estimator, {param: values}, cv=2).fit(chain)
    ours = gc.select.cross_validate(recipe, chain, param, values, cv=2)
    assert_allclose(search.cv_results_["mean_test_score"], ours["score"], atol=1e-4)
    assert search.best_estimator_.graph_.n_edges == ours.graph.n_edges


def test_a_learners_settings_clone_print_and_reach_through_a_pipeline(chain):
    learner = clone(GraphLearner("log_degree", k=4))
    assert "k=4" in repr(learner)
    pipeline = make_pipeline(StandardScaler(), learner).set_params(graphlearner__k=2).fit(chain)
    assert pipeline[-1].graph_.n_edges == 8
    with pytest.raises(gc.InputError, match="parameter of log_degree"):
        learner.set_params(penalty=1).fit(chain)


def test_the_neighbour_graph_feeds_clustering_and_classifiers():
    X, y = make_moons(400, noise=0.07, random_state=0)
    clustering = SpectralClustering(2, affinity="precomputed", random_state=0)

    def score(step):
        return adjusted_rand_score(y, make_pipeline(step, clustering).fit_predict(X))

    assert score(NeighborGraph(connect=0)) > 0.95
    # The 10 nearest neighbours join these moons, so the default graph does too.
    nearest = kneighbors_graph(X, 10)
    rival = adjusted_rand_score(y, clustering.fit_predict(nearest + nearest.T))
    assert score(NeighborGraph()) >= rival > 0.8
    pipeline = make_pipeline(NeighborGraph(), LogisticRegression())
    assert GridSearchCV(pipeline, {"neighborgraph__k": [5, 10]}, cv=2).fit(X, y).best_score_ > 0.95


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_training_points_keep_their_rows_and_new_ones_are_attached(form):
    old, new = np.split(np.random.default_rng(0).integers(0, 50, (40, 6)), [37])
    step = NeighborGraph(4).fit(old)
    expected = sparse.vstack([step.graph_.attach(new), step.graph_.adjacency[[5, 2]]])
    found = step.transform(form(np.vstack([new, old[[5, 2]]]).astype(float)))
    assert_allclose(found.toarray(), expected.toarray())


def test_mahalanobis_takes_sparse_data_and_names_a_bad_column():
    X = np.random.default_rng(0).normal(size=(40, 4)).cumsum(axis=1)
    model = GraphicalLasso().fit(X)
    expected = covariance.EmpiricalCovariance.mahalanobis(model, X)
    assert_allclose(model.mahalanobis(sparse.csr_array(X)), expected)
    assert_allclose(model.mahalanobis(X[:1]), expected[:1])
    for bad in (np.nan, np.inf):
        X[3, 2] = bad
        with pytest.raises(gc.InputError, match="column 2"):
            model.mahalanobis(X)
