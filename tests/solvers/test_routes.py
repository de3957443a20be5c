"""Random combinations of atoms, on each route, against their formulas in plain CVXPY."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ..plain import dense, random_matrix_case, random_separable_case, solved

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.mark.parametrize("seed", [*range(80), 1014, 1035, 2053])
def test_dedicated_and_conic_routes_agree_with_the_formula(seed):
    case = random_separable_case(seed)
    value, W = case.reference()

    ascent, conic = case.problem.solve("dual_ascent"), case.problem.solve("cvxpy")

    assert case.problem.solve().history[0]["solver"] == "dual_ascent"
    for result in (ascent, conic):
        assert result.gap <= 1e-6
        assert result.objective == pytest.approx(value, rel=1e-5, abs=1e-5)
        assert_allclose(dense(result), W, atol=1e-3)
    clear = (dense(ascent) == 0) | (dense(ascent) > 1e-4)
    assert np.array_equal(dense(ascent)[clear] != 0, dense(conic)[clear] != 0)


@pytest.mark.parametrize("seed", [*range(60), 87, 92, 96, 596])
def test_matrix_atoms_agree_with_the_formula(seed):
    case = random_matrix_case(seed)
    expected = pytest.approx(case.reference()[0], rel=1e-5, abs=1e-5)
    plain = case.problem.to_cvxpy()
    assert case.problem.solve("cvxpy").objective == expected
    assert solved(plain.objective.expr, plain.constraints) == expected


@pytest.mark.parametrize("seed", range(12))
def test_scs_agrees_with_the_formula(seed):
    case = random_matrix_case(100 + seed)
    result = case.problem.solve("scs")
    assert result.solver == "scs"
    assert result.objective == pytest.approx(case.reference()[0], rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("seed", range(120))
def test_interior_point_agrees_with_the_formula(seed):
    case = random_separable_case(seed, strictly_convex=seed % 2 == 0)
    if "Entropy" in repr(case.problem):
        assert "interior_point declines" in case.problem.explain()
        return
    result = case.problem.solve("interior_point")
    assert result.objective == pytest.approx(case.reference()[0], rel=1e-5, abs=1e-5)
    conic = dense(case.problem.solve("cvxpy"))
    assert_allclose(dense(result), conic, atol=1e-3)
    clear = (conic == 0) | (conic > 1e-4)
    assert not np.any((dense(result)[clear] > 1e-4) != (conic[clear] != 0))
    assert result.n_edges <= np.count_nonzero(conic) / 2 + 1


@pytest.mark.parametrize("seed", range(90))
def test_primal_dual_agrees_with_the_formula(seed):
    case = random_matrix_case(seed) if seed % 3 else random_separable_case(seed, None, seed % 2)
    if "primal_dual declines" in (text := case.problem.explain("primal_dual")):
        assert "is semidefinite" in text
        return
    result = case.problem.solve("primal_dual")
    assert result.objective == pytest.approx(case.reference()[0], rel=1e-5, abs=1e-5)
