"""A few wild cells change the graph near them, and cost only a few times the usual iterations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc

from ..plain import dense


def iterations(result):
    """Return the iterations of each solve, the trials of default parameters included."""
    counts = np.array([step["iteration"] for step in result.history])
    is_last_of_a_solve = np.r_[counts[1:] < counts[:-1], True]
    return counts[is_last_of_a_solve]


@pytest.mark.parametrize("seed", range(3))
def test_a_wild_cell_does_not_couple_all_windows_into_one(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((120, 8)) + rng.standard_normal((120, 1))
    wild = X.copy()
    wild[5, 2], wild[70] = 1e4, -999

    clean, result = (gc.recipes.time_varying(table).solve() for table in (X, wild))

    assert {step["solver"] for step in result.history} == {"coupled_ascent"}
    assert iterations(result).sum() <= 10 * iterations(clean).sum()
    assert result.params["strength"] == pytest.approx(clean.params["strength"], rel=0.5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(1000, 20), (1000, 50), (500, 200), (100, 1000)])
def test_wild_cells_leave_the_graph_of_the_other_nodes_as_it_is(shape, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal(shape)
    wild = X.copy()
    wild.flat[rng.choice(X.size, X.size // 1000, replace=False)] = 1e20
    is_clean = (wild == X).all(axis=0)

    clean, result = (gc.recipes.log_degree(table).solve() for table in (X, wild))

    assert {step["solver"] for step in result.history} == {"dual_ascent"}
    # Where most nodes are wild, the search for theta needs more trials. Each must be quick.
    assert iterations(result).max() <= 10 * iterations(clean).max()
    alone = gc.recipes.log_degree(X[:, is_clean], theta=result.params["theta"]).solve()
    assert_allclose(dense(result)[np.ix_(is_clean, is_clean)], dense(alone), atol=1e-5)
