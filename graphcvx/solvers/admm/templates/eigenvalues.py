"""BFGS on the eigenvalues, for one unweighted term with all the templates.

At a small tolerance only about 2n of the n**2 entries are at a bound, and each has little say in
the eigenvalues, so ADMM converges slowly. As a function of the eigenvalues alone, the same problem
is smooth and merely has a small scale, which a quasi-Newton method learns at once.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np

from ....algebra.template_views import quotients
from ....arrays import Array
from .graph_step import GraphStep

# How far rho may move from its first guess. Beyond, the bound seems inactive or infeasible.
_RHO_RANGE = 1e-2, 1e8
# Safe caps. If either is reached, ADMM takes over.
_MAX_STEPS = 3000
_MAX_LINE_SEARCH_STEPS = 20


class EigenvalueDescent:
    """Minimises the graph's terms plus ``rho / 2 * ||S - V diag(eigenvalues) V'||**2``.

    With a ``radius``, it also seeks the value of rho at which the residual has that norm.
    """

    def __init__(
        self, step: GraphStep, V: Array, shift: Array, rho: float, radius: float | None
    ) -> None:
        self._step, self._V, self._radius = step, V, radius
        self.rho, self._shift, self._misfit = rho, shift, 0 * shift
        self._V_single = V.astype(np.float32)
        self._unit = float(np.linalg.norm(shift)) or 1.0
        self._gradient, self._misfit_norm = np.full(V.shape[1], self._unit / len(V)), self._unit

    def state(self) -> Array:
        """Return the state of ADMM that matches the last step, at the same rho."""
        return self._shift + self._misfit + (self._V * self._gradient) @ self._V.T

    def steps(self) -> Iterator[float]:
        """Take graph steps, and yield the relative error after each, until it can do no more."""
        x, (least, most) = quotients(self._shift, self._V), np.multiply(_RHO_RANGE, self.rho)
        inverse_hessian, last = np.eye(x.size), None
        self._step.set_rho(self.rho)
        yield self._evaluate(x)
        for _ in range(_MAX_STEPS):
            gradient, log_excess = self._gradient, self._log_excess()
            direction = -inverse_hessian @ gradient
            # What further descent could take off the squared residual, by two estimates.
            possible_gain = (
                max(-gradient @ direction, x.size * gradient @ gradient) / self._misfit_norm**2
            )
            if log_excess and possible_gain <= 0.1 * min(log_excess**2, 1.0):
                # The secant method on logarithms. The residual falls at most like 1 / rho.
                here = np.log(self.rho)
                rate = 1.0 if last is None else (last[1] - log_excess) / (here - last[0])
                factor = np.exp(np.clip(log_excess / np.clip(rate, 0.02, 1.0), -1.1, 1.1))
                if factor == 1 or not least < factor * self.rho < most:
                    return
                last, self.rho = (here, log_excess), float(factor * self.rho)
                self._step.set_rho(self.rho)
                yield self._evaluate(x)
                continue
            if not (length := (yield from self._line_search(x, direction))):
                return
            moved, gradient_change = length * direction, self._gradient - gradient
            x, curvature, image = (
                x + moved,
                moved @ gradient_change,
                inverse_hessian @ gradient_change,
            )
            half = (1 + gradient_change @ image / curvature) * moved / 2 - image
            pair = np.array([half, moved / curvature])
            inverse_hessian += pair.T @ pair[::-1].copy()  # the BFGS update

    def _line_search(self, x: Array, direction: Array) -> Generator[float, None, float]:
        """Line search for a step that shrinks the directional derivative; 0 if there is none.

        It compares no values of the objective, since their differences are lost in round-off.
        """
        first = float(self._gradient @ direction)
        length, low, high = 1.0, (0.0, first), None
        for _ in range(_MAX_LINE_SEARCH_STEPS if first < -((1e-14 * self._unit) ** 2) else 0):
            yield self._evaluate(x + length * direction)
            if 0.9 * first <= (derivative := float(self._gradient @ direction)) <= -0.5 * first:
                return length
            low, high = (
                ((length, derivative), high) if derivative < 0 else (low, (length, derivative))
            )
            if high is None:
                length *= 10
            else:
                share = float(np.clip(low[1] / (low[1] - high[1]), 0.1, 0.9))
                length = low[0] + share * (high[0] - low[0])
        return 0.0

    def _evaluate(self, x: Array) -> float:
        fitted = self._with_eigenvalues(x)
        self._shift = fitted.copy()
        accuracy = 1e-4 * np.linalg.norm(self._gradient) / len(fitted) ** 0.5
        self._step.run(self._shift[None], max(float(accuracy), 1e-14 * self._unit))
        self._misfit = self._shift - fitted
        # Until the gradient is tiny beside the misfit, single precision has digits to spare.
        V = self._V_single if np.linalg.norm(self._gradient) > 1e-5 * self._misfit_norm else self._V
        products = (self._misfit / self._unit).astype(V.dtype, copy=False) @ V
        self._gradient = gradient = -self._unit * (products * V).sum(axis=0, dtype=float)
        squares = np.vdot(self._misfit, self._misfit) - gradient @ gradient
        self._misfit_norm = max(float(squares), (1e-15 * self._unit) ** 2) ** 0.5
        return max(float(np.linalg.norm(gradient)) / self._misfit_norm, abs(self._log_excess()))

    def _with_eigenvalues(self, x: Array) -> Array:
        V = self._V
        if len(V) > x.size:
            return (V * x) @ V.T
        root = V * np.sqrt(x - x.min())  # a matrix times its own transpose takes half the work
        matrix = root @ root.T
        matrix.flat[:: len(V) + 1] += x.min()
        return matrix

    def _log_excess(self) -> float:
        """Return the logarithm of the residual's norm over the radius."""
        return 0.0 if self._radius is None else float(np.log(self._misfit_norm / self._radius))
