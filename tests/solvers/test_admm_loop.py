"""The shared ADMM loop, on a problem whose answer is a soft threshold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphcvx.algebra.functions import ProxFailed
from graphcvx.runtime.budget import Budget
from graphcvx.solvers.admm.loop import ADMM, Settings
from graphcvx.solvers.base import Solution

CENTRE = np.array([3.0, -0.5, -2.0])
ANSWER = [2.0, 0.0, -1.0]


class SoftThreshold(ADMM):
    """Minimises ||z||_1 + ||x - CENTRE||**2 / 2. Given ``gaps``, the checks report those."""

    def __init__(self, rho=1.0, gaps=None, **settings):
        super().__init__(Settings("toy", **settings), np.zeros(3), rho)
        self.gaps = gaps and iter(gaps)

    def prox_f(self, state):
        return np.sign(state) * np.maximum(np.abs(state) - 1 / self.rho, 0)

    def prox_g(self, target):
        return (CENTRE + self.rho * target) / (1 + self.rho)

    def relative_residual(self, difference):
        return self.step_length

    def certify(self):
        gap = next(self.gaps) if self.gaps else np.abs(self.z - ANSWER).max()
        return Solution(self.z, self.n_iter, gap, "toy")


@pytest.mark.parametrize("memory", [0, 8])
@pytest.mark.parametrize("relaxation", [1.0, 1.6])
def test_it_finds_the_answer_and_its_multipliers(relaxation, memory):
    iteration = SoftThreshold(rho=3.0, relaxation=relaxation, anderson_memory=memory)
    assert_allclose(iteration.solve(Budget(1e-9), 1e-9).point, ANSWER, atol=1e-9)
    assert_allclose(iteration.rho * iteration.u, CENTRE - ANSWER, atol=1e-7)


def test_a_new_rho_leaves_the_multipliers_as_they_are():
    iteration = SoftThreshold(anderson_memory=0)
    iteration.solve(Budget(1e-9), 1e-9)
    iteration.imbalance = lambda: 16.0
    iteration.step()
    assert iteration.rho == 4 and iteration.residual < 1e-8


def test_a_stalled_solve_returns_its_best_check():
    iteration = SoftThreshold(
        1e3, [0.5, 0.1] + [0.3] * 9, anderson_memory=0, check_every=1, patience=3
    )
    best = iteration.solve(Budget(), 0.0)
    assert (best.gap, best.cut_short, iteration.n_iter) == (0.1, False, 6)


def test_only_the_callers_limit_counts_as_cut_short():
    assert SoftThreshold().solve(Budget(max_iter=2), 0.0).cut_short
    assert not SoftThreshold(max_iter=2).solve(Budget(), 0.0).cut_short


def test_a_prox_that_fails_ends_the_solve():
    def fail(target):
        raise ProxFailed

    iteration = SoftThreshold()
    iteration.prox_g = fail
    assert iteration.solve(Budget(), 0.0) is None
