"""Likelihoods with terms on the degrees stay on Newton's method, and match plain CVXPY."""

import numpy as np
import pytest

import graphcvx as gc

from ..plain import Graph, assembled, separable_atoms, some


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(48))
def test_terms_on_degrees_match_the_formula(seed):
    rng = np.random.default_rng(seed)
    g = Graph(7, ["precision", "combinatorial", "generalized", "diagonally_dominant"][seed % 4])
    convex, others, constraints, _ = separable_atoms(rng, g)
    X = rng.standard_normal((30, 7)) @ (np.eye(7) + 0.3 * rng.random((7, 7)))
    atoms = [(gc.GaussianLikelihood(X), g.likelihood(np.cov(X.T, bias=True)))]
    atoms += some(rng, convex[:3] + others, 0.25)
    case = assembled(
        rng, g, atoms, [constraints[(0, 1, 2, 5)[seed // 4 % 4]], *some(rng, constraints, 0.15)]
    )
    assert case.problem.solve("newton").objective == pytest.approx(case.reference()[0], abs=1e-4)
