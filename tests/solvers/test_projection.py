"""The nearest signed graph, against its formula in plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.atoms.sets import SignedSet

from ..plain import dense, solved, some, symmetric


@pytest.mark.parametrize("seed", range(40))
def test_projection_agrees_with_the_formula(seed):
    rng = np.random.default_rng(seed)
    n, unit = int(rng.integers(3, 12)), 10.0 ** rng.integers(-8, 9)
    prior, W = symmetric(rng, n, -1, 1), cp.Variable((n, n), symmetric=True)
    mask, degrees = symmetric(rng, n, 0, 1) > 0.3, cp.sum(W, axis=1)
    mask[0, 1] = mask[1, 0] = True
    price, cap = rng.choice([0, 0.4]), rng.uniform(0.1, 1, n)
    options = [
        (gc.DegreeBounds(-0.2 * unit, unit * cap), [degrees >= -0.2, degrees <= cap]),
        (gc.EdgeBounds(upper=0.5 * unit), [W <= 0.5]),
        (gc.TotalWeight(0.1 * unit), [cp.sum(W) == 0.1]),
        (gc.AllowedEdges(mask), [cp.multiply(~mask, W) == 0]),
    ]
    chosen = some(rng, options, 0.6)
    cost = cp.sum_squares(W - prior) + price * cp.sum(cp.abs(W))
    solved(cost, [cp.diag(W) == 0, *(c for _, plain in chosen for c in plain)])

    objective = gc.PriorGraph(unit * prior) + price * unit * gc.L1Sparsity()
    result = gc.Problem(objective, [SignedSet(), *(atom for atom, _ in chosen)]).solve()

    assert {step["solver"] for step in result.history} == {"projection"}
    assert_allclose(dense(result) / unit, W.value, atol=1e-4)


def test_degrees_that_no_signed_graph_has_are_named():
    mask = gc.simulate.path(3)
    constraints = [SignedSet(), gc.AllowedEdges(mask), gc.DegreeBounds(1, 1)]
    with pytest.raises(gc.InfeasibleError, match="DegreeBounds"):
        gc.Problem(gc.PriorGraph(mask), constraints).solve()
