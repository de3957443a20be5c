"""The shared conjugate-gradient routine."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from graphcvx.linalg.conjugate_gradient import conjugate_gradient

A = np.array([[4.0, 1, 0], [1, 3, 1], [0, 1, 2]])
B = np.array([1.0, 2, 3])


def test_n_steps_solve_a_system_of_n_unknowns():
    right = B.copy()
    x = conjugate_gradient(A.dot, right, lambda r: r / A.diagonal(), max_steps=3)
    assert_allclose(A @ x, B)
    assert_array_equal(right, B)


def test_unknowns_that_the_preconditioner_drops_stay_zero():
    x = conjugate_gradient(A.dot, B, lambda r: r * [1, 1, 0], max_steps=9, rtol=1e-12)
    assert_allclose(x, [*np.linalg.solve(A[:2, :2], B[:2]), 0])


def test_it_stops_without_curvature_without_a_residual_and_without_time():
    assert not conjugate_gradient(np.zeros_like, B, max_steps=3).any()
    assert not conjugate_gradient(A.dot, 0 * B, max_steps=3).any()
    assert not conjugate_gradient(A.dot, B, max_steps=3, is_out_of_time=lambda: True).any()
