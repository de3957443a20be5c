"""The ADMM iteration that all the splitting solvers share (Boyd et al., 2011).

It is written in Douglas-Rachford form. To minimise f(z) + g(x) subject to x = z, it keeps one
array, ``state = z + u``, where u is the multiplier of the constraint divided by rho:

    z = prox of f / rho at state
    u = state - z
    x = prox of g / rho at z - u
    state = state + relaxation * (x - z)

That is a fixed-point iteration on ``state``, to which Anderson acceleration applies directly.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...algebra.functions import ProxFailed
from ...arrays import Array
from ...linalg.anderson import Anderson
from ...runtime.budget import Budget
from ..base import Solution

#: Boyd et al. (2011, section 3.4.3) report that values from 1.5 to 1.8 speed up convergence.
OVER_RELAXATION = 1.6
# A safeguard, for when one of the two residuals is all but 0.
_MAX_RHO_FACTOR = 10.0
# A new rho discards Anderson's memory, which a smaller change than this is not worth.
_MIN_RHO_FACTOR = 2.0


class Settings(NamedTuple):
    """What differs from one solver's iteration to another's."""

    #: The solver's name, for the history.
    name: str
    relaxation: float = 1.0
    #: How many past steps Anderson acceleration combines; 0 turns it off.
    anderson_memory: int = 8
    max_iter: float = np.inf
    #: Give up after this many iterations in which the gap has not halved.
    patience: float = np.inf
    #: Compute the certificate at least this often, even if the residual is still large.
    check_every: float = np.inf
    #: Between checks, add the residual to the history this often.
    record_every: float = 20
    #: After a failed check, wait at most until the residual has fallen by this factor.
    max_reduction: float = 3.0
    #: A residual this small is round-off, so further iterations cannot help.
    min_residual: float = 1e-15


class ADMM(ABC):
    """A subclass supplies the two proximal steps, a measure of the residual, and a certificate."""

    def __init__(self, settings: Settings, state: Array, rho: float = 1.0) -> None:
        self.settings, self.n_iter = settings, 0
        #: The last step's relative residual, and its ``||x - z||``.
        self.residual = self.step_length = np.inf
        self.restart(state, rho)

    @abstractmethod
    def prox_f(self, state: Array) -> Array:
        """Return z, the prox of f / rho. ``state`` must be left as it is."""

    @abstractmethod
    def prox_g(self, target: Array) -> Array:
        """Return x, the prox of g / rho. ``target`` may be overwritten, and so will x be."""

    @abstractmethod
    def relative_residual(self, difference: Array) -> float:
        """Return the size of ``difference = x - z``, free of units."""

    @abstractmethod
    def certify(self) -> Solution:
        """Return the last step's point, with its gap."""

    def imbalance(self) -> float:
        """Return the primal residual over the dual one, or 1 to leave rho as it is.

        It is called in every iteration, between the two proximal steps.
        """
        return 1.0

    def set_rho(self, rho: float) -> None:
        self.rho = rho
        self._anderson: Anderson | None = None

    def restart(self, state: Array, rho: float) -> None:
        """Take the next step from ``state``."""
        self.state = state
        self.next_state: Array | None = None
        self.set_rho(rho)

    def solve(self, budget: Budget, first_check: float) -> Solution | None:
        """Iterate until the gap reaches the tolerance, and return the best solution found."""
        for found in self.checks(budget, budget.tol, first_check):
            if found.gap <= budget.tol or found.is_rough:
                return found
        return self.best

    def checks(self, budget: Budget, tol: float, first_check: float) -> Iterator[Solution]:
        """Iterate, and yield a solution whenever its gap may have reached ``tol``.

        The first is due when the residual reaches ``first_check``. The iteration ends when the
        budget does, or when the gap stalls. ``best`` then holds the solution with the least gap.
        """
        settings, threshold = self.settings, first_check
        last_check, last_halving, gap_then = 0, 0, np.inf
        self.best: Solution | None = None
        while True:
            try:
                self.step()
            except ProxFailed:
                return
            self.n_iter += 1
            is_cut_short = budget.iterations_left(self.n_iter) <= 0
            is_last = is_cut_short or self.n_iter >= settings.max_iter
            is_last |= not settings.min_residual < self.residual < np.inf
            is_due = self.residual <= threshold or self.n_iter >= last_check + settings.check_every
            if not (is_last or is_due):
                if self.n_iter % settings.record_every == 0:
                    budget.record(settings.name, self.n_iter, self.residual)
                continue

            found, last_check = self.certify(), self.n_iter
            budget.record(
                settings.name, self.n_iter, self.residual if found.is_rough else found.gap
            )
            if self.best is None or found.gap <= self.best.gap:
                self.best = found
            if is_cut_short:
                found, self.best = (replace(s, cut_short=True) for s in (found, self.best))
            yield found
            if found.gap < gap_then / 2:
                last_halving, gap_then = self.n_iter, found.gap
            if is_last or self.n_iter - last_halving > settings.patience:
                return
            # The gap falls about in proportion to the residual, which costs nothing to watch.
            reduction = np.clip(1.25 * found.gap / tol, 2.0, settings.max_reduction)
            threshold = self.residual / reduction

    def step(self) -> None:
        """Take one iteration."""
        if self.next_state is not None:
            self.state = self._accelerated(self.next_state)
        self.z = self.prox_f(self.state)
        self.u = self.state - self.z
        if (imbalance := self.imbalance()) != 1:
            self._balance(imbalance)
        difference = self.prox_g(self.z - self.u)
        difference -= self.z
        self.step_length = float(np.vdot(difference, difference)) ** 0.5
        self.residual = self.relative_residual(difference)
        difference *= self.settings.relaxation
        difference += self.state
        self.next_state = difference

    def _balance(self, imbalance: float) -> None:
        """Residual balancing: raise rho if the primal residual is the larger, or else lower it."""
        factor = float(np.clip(imbalance**0.5, 1 / _MAX_RHO_FACTOR, _MAX_RHO_FACTOR))
        if self.settings.anderson_memory and 1 / _MIN_RHO_FACTOR < factor < _MIN_RHO_FACTOR:
            return
        self.u /= factor  # the multiplier, rho * u, stays the same
        self.state = self.z + self.u
        self.set_rho(self.rho * factor)

    def _accelerated(self, plain: Array) -> Array:
        """Return the next state, given the one that the last step leads to by itself."""
        if not (memory := self.settings.anderson_memory):
            return plain
        if self._anderson is None:
            # Plain steps never grow longer, so a longer one shows a failed extrapolation. The
            # closure must not hold self: the cycle would keep every array until a collection.
            length = self._last_length = [0.0]
            self._anderson = Anderson(plain.size, lambda _: -length[0], memory)
        self._last_length[0] = self.step_length
        return self._anderson.next_input(self.state.ravel(), plain.ravel()).reshape(plain.shape)
